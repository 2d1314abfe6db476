//! The generator, and what it shares with a chain in discrete time.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::rounded::{ROUND_OFF, worst_balance};
use crate::sum::Sum;
use crate::{Class, Error, Stationary, TransitionMatrix};

/// The rates of a chain in continuous time, with optional labels for its states. See the [module](super).
///
/// It is held as the chain P = I + Q / Λ, whose steps come at the times of a Poisson process of rate Λ (Jensen, 1953).
/// Λ is a power of two, so no rate is rounded, and no method here reads a rounded diagonal as a rate.
#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    pub(super) chain: TransitionMatrix,
    /// Λ, which is above every state's rate of leaving.
    pub(super) clock: f64,
}

/// The fate of the transient states: a [`crate::Absorption`] with times in place of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Absorption {
    /// The transient states, ascending.
    pub states: Vec<usize>,
    /// From each of those, the probability of ending in each recurrent class.
    pub probabilities: Array2<f64>,
    /// From each, the mean time until it enters one.
    pub times: Array1<f64>,
    /// If anything was found by iteration, a bound on each error, as a share of the largest figure of its kind.
    pub error_bound: Option<f64>,
}

/// How each state reaches a set of targets: a [`crate::Hitting`] with times in place of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hitting {
    /// The probability of ever reaching it.
    pub probabilities: Array1<f64>,
    /// The mean time: 0 from a target, and ∞ where the targets may be missed.
    pub times: Array1<f64>,
    /// As in [`Absorption`].
    pub error_bound: Option<f64>,
}

impl Generator {
    /// From Q, indexed by (from, to).
    ///
    /// # Errors
    /// If it is not square, if a row's sum is further from 0 than 1e-9 of its rate of leaving, or as
    /// [`from_rates`](Self::from_rates).
    pub fn new(rates: Array2<f64>) -> Result<Self, Error> {
        let (rows, columns) = rates.dim();
        if rows != columns {
            return Err(Error::NotSquare { rows, columns });
        }
        let entries = || {
            rates
                .indexed_iter()
                .map(|((from, to), &rate)| (from, to, rate))
        };
        let generator = Self::from_rates(rows, entries())?;
        worst_balance(rows, entries(), ROUND_OFF)?;
        Ok(generator)
    }

    /// From (from, to, rate), stored sparse. Repeated pairs add up. The diagonal follows from the rest, so entries on it
    /// are passed over, and a state with no entry is absorbing.
    ///
    /// ```
    /// // A queue with room for two, whose server is twice as fast as the arrivals.
    /// let moves = (0..2).flat_map(|waiting| [(waiting, waiting + 1, 1.0), (waiting + 1, waiting, 2.0)]);
    /// let queue = markov::Generator::from_rates(3, moves)?;
    /// assert!((queue.stationary()?[0].probabilities[2] - 1.0 / 7.0).abs() < 1e-15);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no states or too many, a state is out of range, a rate is negative or not finite, or the rates span
    /// more than the range of an `f64`.
    pub fn from_rates(
        states: usize,
        rates: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        Error::check_size("a chain", states, TransitionMatrix::MAX_STATES)?;
        let mut moves = Vec::new();
        let mut leaving = vec![Sum::default(); states];
        for (from, to, rate) in rates {
            let state = from.max(to);
            if state >= states {
                return Err(Error::NoState { state, states });
            }
            if !rate.is_finite() || (rate < 0.0 && from != to) {
                return Err(Error::Rate {
                    row: from + 1,
                    entry: to + 1,
                    value: rate,
                });
            }
            if rate > 0.0 && from != to {
                leaving[from].add(rate);
                moves.push((from, to, rate));
            }
        }
        let fastest = leaving.iter().map(|sum| sum.rounded).fold(0.0, f64::max);
        // The margin gives every state a real chance to stay, so that P has no period and its powers settle.
        let clock = if fastest > 0.0 {
            (1.02 * fastest).log2().ceil().exp2()
        } else {
            1.0
        };
        if !clock.is_normal() || moves.iter().any(|entry| !(entry.2 / clock).is_normal()) {
            return Err(Error::Invalid(
                "the rates are too large, too small or too far apart to be held in numbers".into(),
            ));
        }
        let moves = moves
            .into_iter()
            .map(|(from, to, rate)| (from, to, rate / clock));
        let stays = leaving
            .iter()
            .enumerate()
            .map(|(state, sum)| (state, state, 1.0 - sum.value() / clock));
        Ok(Self {
            chain: TransitionMatrix::from_entries(states, moves.chain(stays))?,
            clock,
        })
    }

    /// Names the states.
    ///
    /// # Errors
    /// Unless there is one label for each state, and no two are the same.
    pub fn with_labels(self, labels: impl IntoIterator<Item: Into<String>>) -> Result<Self, Error> {
        Ok(Self {
            chain: self.chain.with_labels(labels)?,
            ..self
        })
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.chain.states()
    }

    /// The states that can follow `from`, ascending, with the rates of moving to them.
    pub fn rates(&self, from: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let moves = self.chain.row(from).filter(move |&(to, _)| to != from);
        moves.map(|(to, probability)| (to, probability * self.clock))
    }

    /// The chain I + Q / Λ. It has the same labels, classes, stationary laws, absorption probabilities and reversibility.
    pub fn uniformized(&self) -> &TransitionMatrix {
        &self.chain
    }

    /// The chain of the states visited, whatever the time spent in each. An absorbing state moves to itself.
    pub fn jump_chain(&self) -> TransitionMatrix {
        let jumps = (0..self.states()).flat_map(|from| {
            let stay = self.rates(from).next().is_none().then_some((from, 1.0));
            self.rates(from)
                .chain(stay)
                .map(move |(to, rate)| (from, to, rate))
        });
        let chain = TransitionMatrix::from_graph(self.states(), jumps)
            .expect("every state has a positive, finite weight");
        TransitionMatrix {
            labels: self.chain.labels.clone(),
            ..chain
        }
    }

    /// The communicating classes, ordered by their first states. None has a period.
    pub fn classes(&self) -> Vec<Class> {
        let classes = self.chain.classes().into_iter();
        classes
            .map(|class| Class {
                period: None,
                ..class
            })
            .collect()
    }

    /// For each recurrent class, the law π with π Q = 0.
    ///
    /// # Errors
    /// As [`TransitionMatrix::stationary`].
    pub fn stationary(&self) -> Result<Vec<Stationary>, Error> {
        self.chain.stationary()
    }

    /// Absorption probabilities and mean times to absorption.
    ///
    /// # Errors
    /// As [`TransitionMatrix::absorption`].
    pub fn absorption(&self) -> Result<Absorption, Error> {
        let crate::Absorption {
            states,
            probabilities,
            steps,
            error_bound,
        } = self.chain.absorption()?;
        Ok(Absorption {
            states,
            probabilities,
            times: steps / self.clock,
            error_bound,
        })
    }

    /// The probability of reaching any of `targets` from each state, and the mean time.
    ///
    /// # Errors
    /// As [`TransitionMatrix::hitting`].
    pub fn hitting(&self, targets: &[usize]) -> Result<Hitting, Error> {
        let crate::Hitting {
            probabilities,
            steps,
            error_bound,
        } = self.chain.hitting(targets)?;
        Ok(Hitting {
            probabilities,
            times: steps / self.clock,
            error_bound,
        })
    }
}
