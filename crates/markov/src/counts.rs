//! A chain estimated from counts of its transitions, with intervals.

use std::collections::HashMap;

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma};
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::matrix::check_labels;
use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};

const MAX_INTERVAL_STATES: usize = 1000;
/// Draws from one stream, as opening a stream costs more than a small chain's draw.
const BLOCK: u64 = 200;
const USUAL_DRAWS: f64 = 4000.0;
/// The fewest draws that must lie beyond each end of an interval.
const TAIL_DRAWS: f64 = 10.0;
/// In about nanoseconds: what the usual draws may cost, and what the fewest may.
const USUAL_WORK: f64 = 3e9;
const MAX_WORK: f64 = 6e10;
const MAX_ROW_COUNT: f64 = 1e9;

/// How often each transition was seen.
///
/// ```
/// let counts = markov::Counts::from_sequences([["dry", "dry", "wet", "dry", "dry"]])?;
/// assert_eq!(counts.matrix()?.probability(0, 1), 1.0 / 3.0);
/// let intervals = counts.intervals(0.95, 1)?;
/// assert!(intervals.lower[[0, 1]] < 0.01 && intervals.upper[[0, 1]] > 0.9);
/// # Ok::<(), markov::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    counts: Sparse,
    labels: Option<Vec<String>>,
}

/// Equal-tailed intervals for an estimated chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Intervals {
    /// The lower end for each transition probability, indexed by (from, to).
    pub lower: Array2<f64>,
    /// The upper end.
    pub upper: Array2<f64>,
    /// The lower end for each state's probability under the stationary law of its own class; 0 if it is
    /// transient.
    pub stationary_lower: Array1<f64>,
    /// The upper end.
    pub stationary_upper: Array1<f64>,
    /// The posterior draws behind the stationary intervals.
    pub draws: usize,
}

impl Counts {
    /// From a matrix indexed by (from, to).
    ///
    /// # Errors
    /// If it is empty or not square, or a count is negative or not finite.
    pub fn new(counts: Array2<f64>) -> Result<Self, Error> {
        match counts.dim() {
            (rows, columns) if rows != columns => {
                return Err(Error::NotSquare { rows, columns });
            }
            (0, _) => return Err(Error::Empty),
            _ => {}
        }
        if let Some(((from, to), count)) = counts
            .indexed_iter()
            .find(|(_, count)| !(**count >= 0.0 && count.is_finite()))
        {
            return Err(Error::Invalid(format!(
                "row {} has {count} at entry {}, which is not a count",
                from + 1,
                to + 1
            )));
        }
        let rows = counts.outer_iter().map(|row| {
            row.into_iter()
                .copied()
                .enumerate()
                .filter(|entry| entry.1 > 0.0)
        });
        Ok(Self {
            counts: Sparse::from_rows(rows),
            labels: None,
        })
    }

    /// Counts the transitions within each sequence of labels. States are numbered as they first appear.
    ///
    /// # Errors
    /// If no sequence has two items.
    pub fn from_sequences(
        sequences: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
    ) -> Result<Self, Error> {
        let (mut labels, mut numbers, mut counts) = (Vec::new(), HashMap::new(), HashMap::new());
        for sequence in sequences {
            let mut last = None;
            for label in sequence {
                let label = label.as_ref();
                let to = numbers.get(label).copied().unwrap_or(labels.len() as u32);
                if to as usize == labels.len() {
                    labels.push(label.to_owned());
                    numbers.insert(label.to_owned(), to);
                }
                if let Some(from) = last.replace(to) {
                    *counts.entry((from, to)).or_insert(0.0) += 1.0;
                }
            }
        }
        if counts.is_empty() {
            return Err(Error::Invalid(
                "there is no transition to count: no sequence has two items".into(),
            ));
        }
        let entries = counts
            .into_iter()
            .map(|((from, to), count)| (from, to, count));
        Ok(Self {
            counts: Sparse::from_entries(labels.len(), entries.collect()),
            labels: Some(labels),
        })
    }

    /// Names the states.
    ///
    /// # Errors
    /// Unless there is one label for each state, and no two are the same.
    pub fn with_labels(self, labels: impl IntoIterator<Item: Into<String>>) -> Result<Self, Error> {
        Ok(Self {
            labels: Some(check_labels(labels, self.counts.rows())?),
            ..self
        })
    }

    /// The number of transitions.
    pub fn total(&self) -> f64 {
        self.counts.values.iter().sum()
    }

    /// The maximum-likelihood chain, stored sparse: each row of counts divided by its sum.
    ///
    /// # Errors
    /// [`Error::NeverLeft`] if a state has no transition from it.
    pub fn matrix(&self) -> Result<TransitionMatrix, Error> {
        if let Some(state) =
            (0..self.counts.rows()).find(|&state| self.counts.parts(state).0.is_empty())
        {
            let label = self.labels.as_ref().map(|labels| labels[state].clone());
            return Err(Error::NeverLeft(
                label.unwrap_or_else(|| (state + 1).to_string()),
            ));
        }
        Ok(TransitionMatrix {
            labels: self.labels.clone(),
            ..self.chain(|count| count)?
        })
    }

    fn chain(&self, mut weight: impl FnMut(f64) -> f64) -> Result<TransitionMatrix, Error> {
        let entries = (0..self.counts.rows()).flat_map(|from| {
            self.counts
                .row(from)
                .map(move |(to, count)| (from, to, count))
        });
        TransitionMatrix::from_graph(
            self.counts.rows(),
            entries.map(|(from, to, count)| (from, to, weight(count))),
        )
    }

    /// Intervals of probability `level`, such as 0.95, from Dirichlet posteriors for the rows.
    ///
    /// A flat prior would swamp a sparse row with made-up counts and join classes that the data keep apart.
    /// So neither kind of interval uses one:
    ///
    /// - An entry's interval spans the posteriors of all Dirichlet priors worth one count. For c of n, it runs
    ///   from a quantile of Beta(c, n - c + 1) to one of Beta(c + 1, n - c), as Clopper and Pearson's does. A
    ///   transition never seen thus gets an interval from 0 to about 3.7 / n at level 0.95.
    /// - The stationary intervals are quantiles over chains whose rows are Dirichlet(counts), with no count
    ///   added. Those average to [`matrix`](Self::matrix) and share its classes: the intervals take it as given
    ///   that a transition never seen does not happen. There are 4000 draws from `seed`, or fewer for a large
    ///   chain, but at least ten beyond each end.
    ///
    /// # Errors
    /// As [`matrix`](Self::matrix); unless 0 < `level` ≤ 0.999; if a count is not whole or a row has more than
    /// 1e9; beyond 1000 states; and if the draws would take more than about a minute.
    pub fn intervals(&self, level: f64, seed: u64) -> Result<Intervals, Error> {
        if !(level > 0.0 && level <= 0.999) {
            return Err(Error::Invalid(format!(
                "the level must be above 0 and at most 0.999, not {level}"
            )));
        }
        let (estimate, states, tail) = (self.matrix()?, self.counts.rows(), (1.0 - level) / 2.0);
        Error::check_size("a chain with intervals", states, MAX_INTERVAL_STATES)?;
        let work = 150.0 * self.counts.values.len() as f64 + (states as f64).powi(3) / 20.0;
        let draws = (USUAL_WORK / work)
            .min(USUAL_DRAWS)
            .max(TAIL_DRAWS / tail)
            .max(400.0);
        let tail_work: f64 = self
            .counts
            .values
            .iter()
            .map(|count| 4000.0 * count.min(MAX_ROW_COUNT).sqrt())
            .sum();
        if draws * work + tail_work > MAX_WORK {
            return Err(Error::Invalid(format!(
                "intervals at level {level} for {states} states would take too long"
            )));
        }
        let (mut lower, mut upper) = (
            Array2::zeros((states, states)),
            Array2::zeros((states, states)),
        );
        for from in 0..states {
            let counts = self.counts.parts(from).1;
            let total: f64 = counts.iter().sum();
            if total > MAX_ROW_COUNT || counts.iter().any(|count| count.fract() != 0.0) {
                return Err(Error::Invalid(format!(
                    "intervals need whole counts, at most {MAX_ROW_COUNT:e} to a row, and state {} has others",
                    estimate.label(from)
                )));
            }
            upper.row_mut(from).fill(-(tail.ln() / total).exp_m1());
            for (to, count) in self.counts.row(from) {
                lower[[from, to]] = 1.0 / (1.0 + least_odds(count, total, tail).recip());
                upper[[from, to]] = 1.0 / (1.0 + least_odds(total - count, total, tail));
            }
        }
        let blocks = (0..(draws as u64).div_ceil(BLOCK)).into_par_iter();
        let laws = blocks.flat_map_iter(|block| {
            let mut rng = Stream::new(seed, block);
            (0..BLOCK).map(move |_| self.draw_law(&mut rng))
        });
        let laws: Vec<Array1<f64>> = laws.collect::<Result<_, _>>()?;
        let (mut stationary_lower, mut stationary_upper) =
            (Array1::zeros(states), Array1::zeros(states));
        let beyond = (tail * laws.len() as f64) as usize;
        for state in 0..states {
            let mut values: Vec<f64> = laws.iter().map(|law| law[state]).collect();
            values.sort_unstable_by(f64::total_cmp);
            let rank = beyond.saturating_sub(1);
            (stationary_lower[state], stationary_upper[state]) =
                (values[rank], values[values.len() - 1 - rank]);
        }
        Ok(Intervals {
            lower,
            upper,
            stationary_lower,
            stationary_upper,
            draws: laws.len(),
        })
    }

    /// The stationary laws of one chain from the posterior, side by side in one vector.
    fn draw_law(&self, rng: &mut Stream) -> Result<Array1<f64>, Error> {
        let chain =
            self.chain(|count| Gamma::new(count, 1.0).map_or(count, |gamma| gamma.sample(rng)))?;
        let mut vector = Array1::zeros(chain.states());
        for law in chain.stationary()? {
            law.states
                .iter()
                .zip(law.probabilities)
                .for_each(|(&state, p)| vector[state] = p);
        }
        Ok(vector)
    }
}

/// The odds of success at which `count` or more successes in `trials` have probability `tail`, for `tail` < ½.
fn least_odds(count: f64, trials: f64, tail: f64) -> f64 {
    if count == 0.0 {
        return 0.0;
    }
    let (mut low, mut high) = (tail / (2.0 * trials), 2.0 * trials);
    high = high.min(count / (trials - count));
    for _ in 0..40 {
        let odds = (low * high).sqrt();
        let at_least = 1.0 + terms_above(count, trials, odds);
        let fewer = terms_above(trials - count, trials, odds.recip());
        *(if at_least < tail * (at_least + fewer) {
            &mut low
        } else {
            &mut high
        }) = odds;
    }
    low
}

/// The binomial probability of more than `count` over that of exactly `count`. It stops once that is vast.
fn terms_above(mut count: f64, trials: f64, odds: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 0.0);
    while term > 1e-14 * sum && sum < 1e20 {
        term *= odds * (trials - count) / (count + 1.0);
        (sum, count) = (sum + term, count + 1.0);
    }
    sum
}
