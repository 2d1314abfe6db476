//! Intervals for an estimated chain's transitions, stationary laws and absorption.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::Counts;
use super::posterior::{MAX_ROW_COUNT, Posterior};
use crate::{Error, TransitionMatrix};

/// Every draw of every absorption probability is kept, so they are limited.
const MAX_ABSORPTION_CELLS: usize = 20_000;

/// Equal-tailed intervals for an estimated chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Intervals {
    /// The lower end for each transition probability, indexed by (from, to).
    pub lower: Array2<f64>,
    /// The upper end.
    pub upper: Array2<f64>,
    /// The lower end for each state's probability under the stationary law of its own class, which is 0 if it is
    /// transient. Moves that were never seen may join classes, and the interval allows for that.
    pub stationary_lower: Array1<f64>,
    /// The upper end.
    pub stationary_upper: Array1<f64>,
    /// The posterior draws behind the stationary intervals.
    pub draws: usize,
    /// Those for the figures of [`TransitionMatrix::absorption`]. Absent if no state is transient, or if there are over
    /// 20,000 probabilities.
    #[serde(default)]
    pub absorption: Option<AbsorptionIntervals>,
}

/// Intervals for an [`Absorption`](crate::Absorption): for which of the estimated chain's recurrent classes is entered
/// first, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AbsorptionIntervals {
    /// The transient states, ascending.
    pub states: Vec<usize>,
    /// The two ends for each of those and each class. Absent if there is one class, which is entered for certain.
    pub probabilities: Option<Array2<[f64; 2]>>,
    /// The two ends for the mean steps from each.
    pub steps: Vec<[f64; 2]>,
}

impl Counts {
    /// Intervals of probability `level`, such as 0.95.
    ///
    /// An entry's interval spans the posteriors of all Dirichlet priors worth one count. For c of n, it runs from a
    /// quantile of Beta(c, n - c + 1) to one of Beta(c + 1, n - c), as Clopper and Pearson's does. A transition never
    /// seen thus gets an interval from 0 to about 3.7 / n at level 0.95. The others come from chains drawn from `seed`,
    /// as in [`intervals_of`](Self::intervals_of).
    ///
    /// # Errors
    /// As [`matrix`](Self::matrix); unless 0 < `level` ≤ 0.999; if a count is not whole or a row has more than
    /// 1e9; beyond 1000 states; and if the draws would take more than a minute or two.
    pub fn intervals(&self, level: f64, seed: u64) -> Result<Intervals, Error> {
        let counts = self.counts.values.iter();
        let tail_work = counts
            .map(|count| 4000.0 * count.min(MAX_ROW_COUNT).sqrt())
            .sum();
        let posterior = Posterior::new(self, level, seed, 0.0, tail_work)?;
        let [lower, upper] = self.entry_intervals(posterior.tail);
        let stationary = posterior.intervals(&self.absorbing, &laws_side_by_side)?;
        Ok(Intervals {
            lower,
            upper,
            stationary_lower: stationary.iter().map(|ends| ends[0]).collect(),
            stationary_upper: stationary.iter().map(|ends| ends[1]).collect(),
            draws: posterior.draws,
            absorption: self.absorption_intervals(&posterior)?,
        })
    }

    fn entry_intervals(&self, tail: f64) -> [Array2<f64>; 2] {
        let states = self.counts.rows();
        let mut lower = Array2::zeros((states, states));
        let mut upper = lower.clone();
        for from in 0..states {
            if self.absorbing[from] {
                lower[[from, from]] = 1.0;
                upper[[from, from]] = 1.0;
                continue;
            }
            let total: f64 = self.counts.parts(from).1.iter().sum();
            upper.row_mut(from).fill(-(tail.ln() / total).exp_m1());
            for (to, count) in self.counts.row(from) {
                lower[[from, to]] = 1.0 / (1.0 + least_odds(count, total, tail).recip());
                upper[[from, to]] = 1.0 / (1.0 + least_odds(total - count, total, tail));
            }
        }
        [lower, upper]
    }

    fn absorption_intervals(
        &self,
        posterior: &Posterior<'_>,
    ) -> Result<Option<AbsorptionIntervals>, Error> {
        let mut classes = self.matrix()?.classes();
        classes.retain(|class| class.recurrent);
        let mut home = vec![None; self.counts.rows()];
        for (index, class) in classes.iter().enumerate() {
            class
                .states
                .iter()
                .for_each(|&state| home[state] = Some(index));
        }
        let states: Vec<usize> = (0..home.len())
            .filter(|&state| home[state].is_none())
            .collect();
        let shape = (states.len(), classes.len());
        if !(1..=MAX_ABSORPTION_CELLS).contains(&(shape.0 * shape.1)) {
            return Ok(None);
        }
        // What happens after a class is entered does not matter, so its states are closed.
        let closed: Vec<bool> = home.iter().map(Option::is_some).collect();
        let mut probabilities = posterior.intervals(&closed, &|chain| {
            let fate = chain.absorption_into(&home, classes.len())?;
            Ok(fate.probabilities.into_iter().chain(fate.steps).collect())
        })?;
        let steps = probabilities.split_off(shape.0 * shape.1);
        let probabilities =
            Array2::from_shape_vec(shape, probabilities).expect("each state has every class");
        Ok(Some(AbsorptionIntervals {
            states,
            probabilities: (shape.1 > 1).then_some(probabilities),
            steps,
        }))
    }
}

/// The stationary laws of all classes in one vector.
fn laws_side_by_side(chain: &TransitionMatrix) -> Result<Vec<f64>, Error> {
    let mut vector = vec![0.0; chain.states()];
    for law in chain.stationary()? {
        for (&state, probability) in law.states.iter().zip(law.probabilities) {
            vector[state] = probability;
        }
    }
    Ok(vector)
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
