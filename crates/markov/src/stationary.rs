//! Stationary laws: the distributions π with π P = π.
//!
//! Each recurrent class has exactly one that lives on it, and every other is a mixture of those.

use mc_core::Stream;
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::solve::wide::{Wide, total};
use crate::solve::{Places, Solution};
use crate::{Error, TransitionMatrix};

/// A class smaller than this is eliminated quickly whatever its reference state.
const SMALL_CLASS: usize = 1000;
/// The most rows' entries that the search for a reference reads, for each state of the class.
const WALK_ENTRIES: usize = 4;

/// The stationary law of one recurrent class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stationary {
    /// The class's states, ascending.
    pub states: Vec<usize>,
    /// Their probabilities.
    pub probabilities: Vec<f64>,
    /// If the law was found by iteration or as an eigenvector, a guaranteed bound on the sum of its errors. Otherwise each
    /// probability is accurate relative to its own size, however small.
    pub error_bound: Option<f64>,
}

impl Stationary {
    /// The law as a vector over all of a chain's `states`.
    pub fn to_vector(&self, states: usize) -> Array1<f64> {
        let mut vector = Array1::zeros(states);
        self.states
            .iter()
            .zip(&self.probabilities)
            .filter(|(state, _)| **state < states)
            .for_each(|(&state, &p)| vector[state] = p);
        vector
    }
}

impl TransitionMatrix {
    /// The stationary law of each recurrent class, ordered by the classes' first states.
    ///
    /// It counts the visits to each state between two visits to a reference state, by GTH elimination, which
    /// never subtracts. A sparse chain stays sparse. Where elimination would fill it, a Krylov method with
    /// aggregation takes over, and its answer stands only if its error is proved to be under 2e-7.
    ///
    /// ```
    /// // 1 - e rounds to 1, so an eigenvector could not tell this chain from the identity.
    /// let e = 1e-17;
    /// let chain = markov::TransitionMatrix::new(ndarray::array![[1.0 - e, e], [2.0 * e, 1.0 - 2.0 * e]])?;
    /// assert!((chain.stationary()?[0].probabilities[0] - 2.0 / 3.0).abs() < 1e-15);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsolved`] if a large class both fills up and mixes too slowly.
    pub fn stationary(&self) -> Result<Vec<Stationary>, Error> {
        self.laws(Places::new(self))
    }

    /// As [`stationary`](Self::stationary), but by elimination even where iteration is faster. So every probability above
    /// 1e-280 is accurate relative to its own size.
    ///
    /// # Errors
    /// [`Error::TooFull`] if that would take more than about a minute or 4 GB, which is known before either is spent.
    pub fn stationary_by_elimination(&self) -> Result<Vec<Stationary>, Error> {
        self.laws(Places::new(self).without_iteration())
    }

    fn laws(&self, mut places: Places) -> Result<Vec<Stationary>, Error> {
        let recurrent = self.classes().into_iter().filter(|class| class.recurrent);
        recurrent
            .map(|class| self.class_law(class.states, &mut places))
            .collect()
    }

    fn class_law(&self, states: Vec<usize>, places: &mut Places) -> Result<Stationary, Error> {
        let (visits, error) = self.visits(&states, places)?;
        let sum = total(&visits);
        let probabilities = visits
            .into_iter()
            .map(|count| (count / sum).value())
            .collect();
        Ok(Stationary {
            states,
            probabilities,
            error_bound: error.map(|error| 2.0 * error),
        })
    }

    /// The stationary law of a recurrent class, up to a factor.
    pub(crate) fn visits(&self, states: &[usize], places: &mut Places) -> Result<Solution, Error> {
        let (place, mut others) = (self.reference_place(states), states.to_vec());
        let reference = others.remove(place);
        let first_moves: Vec<f64> = others
            .iter()
            .map(|&to| self.probability(reference, to))
            .collect();
        let (mut visits, error) =
            places.with_solver(self, &others, |solver| solver.solve(&first_moves, true))?;
        visits.insert(place, Wide::ONE);
        Ok((visits, error))
    }

    /// The place of a likely state. The longer the way to the reference, the looser is an iterative answer's bound, and
    /// the more an underflow can matter. In a large class, a short walk with a fixed seed follows any drift.
    fn reference_place(&self, states: &[usize]) -> usize {
        if !self.is_sparse() || states.len() < SMALL_CLASS {
            return 0;
        }
        let mut rng = Stream::new(0, 0);
        let mut state = states[0];
        let mut read = 0;
        let mut path = Vec::new();
        while read < WALK_ENTRIES * states.len() {
            let from = state;
            let moves = self.row(from).filter(|&(to, _)| to != from);
            let mut rest = rng.uniform() * moves.clone().map(|(_, value)| value).sum::<f64>();
            for (to, value) in moves {
                state = to;
                rest -= value;
                if rest < 0.0 {
                    break;
                }
            }
            read += self.stored(from).1.len();
            path.push(state);
        }
        path.sort_unstable();
        let visits = path
            .chunk_by(|a, b| a == b)
            .max_by_key(|visits| visits.len());
        visits
            .and_then(|visits| self.place_among(states, visits[0]))
            .unwrap_or(0)
    }
}
