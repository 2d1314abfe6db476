//! One row's posterior predictive distribution, from the draws of its linear predictors.

use mc_core::special::normal_quantile;
use serde::{Deserialize, Serialize};

/// The probability on each side of an interval.
pub(crate) const TAIL: f64 = 0.05;
/// New observations simulated for a row, unless there are more draws.
const SIMULATIONS: usize = 4000;

/// A posterior mean, and the 90% interval about it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The posterior mean.
    pub mean: f64,
    /// The 5% and 95% quantiles.
    pub interval: [f64; 2],
}

/// What a model says of one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Prediction {
    /// For every family but softmax.
    Value {
        /// The response's expectation; for logistic, the event's probability.
        expected: Expected,
        /// The 5% and 95% quantiles of a new observation; for logistic, each is 0 or 1.
        observation: [f64; 2],
    },
    /// For softmax, in the order of [`Encoding::classes`](crate::Encoding::classes).
    Classes {
        /// Each class's probability.
        probabilities: Vec<Expected>,
        /// The index of the class with the largest mean probability.
        likeliest: usize,
    },
}

impl Expected {
    /// That of the draws `values`, unless their mean overflows.
    pub(crate) fn of(values: Vec<f64>) -> Option<Self> {
        let mean = Some(mean(&values)).filter(|mean| mean.is_finite())?;
        Some(Self {
            mean,
            interval: interval(values),
        })
    }
}

/// What new observations are simulated from. Every row meets the same noise, so that its prediction does not depend
/// on its place in the table.
pub(crate) struct Noise {
    /// The draws of `sigma` or `dispersion`.
    pub(crate) extra: Vec<f64>,
    /// A standard normal for each simulation. Each draw serves equally often.
    pub(crate) normals: Vec<f64>,
}

impl Noise {
    pub(crate) fn new(draws: usize, extra: Vec<f64>) -> Self {
        // Multiples of the golden ratio cover (0, 1) more evenly than random numbers.
        let golden = (5.0_f64.sqrt() - 1.0) / 2.0;
        let normals = (1..=SIMULATIONS.next_multiple_of(draws))
            .map(|index| normal_quantile((golden * index as f64).fract()));
        Self {
            extra,
            normals: normals.collect(),
        }
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    ndarray::aview1(values).sum() / values.len() as f64
}

/// Order statistics, not interpolated, so that counts stay whole.
pub(crate) fn interval(mut values: Vec<f64>) -> [f64; 2] {
    let outside = (TAIL * values.len() as f64) as usize;
    [outside, values.len() - 1 - outside]
        .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
