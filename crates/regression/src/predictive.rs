//! One row's posterior predictive distribution, from the draws of its linear predictors.

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, Poisson};
use mc_core::special::normal_quantile;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::Family;

/// The probability on each side of an interval.
const TAIL: f64 = 0.05;
/// New observations simulated for a row, unless there are more draws.
const SIMULATIONS: usize = 4000;
/// Above this mean, Poisson noise is less than a part in ten million.
const NOISELESS_COUNT: f64 = 1e15;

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

/// A family with the draws of its `sigma` or `dispersion`. Every row meets the same noise, so
/// that its prediction does not depend on its place in the table.
pub(crate) struct Predictive {
    family: Family,
    extra: Vec<f64>,
    /// For the linear family, a residual for each simulation.
    residuals: Vec<f64>,
}

impl Predictive {
    pub(crate) fn new(family: Family, extra: Vec<f64>) -> Self {
        let mut residuals = Vec::new();
        if family == Family::Linear {
            // Multiples of the golden ratio cover (0, 1) more evenly than random numbers.
            let golden = (5.0_f64.sqrt() - 1.0) / 2.0;
            let sigmas = extra.iter().cycle().take(simulations(extra.len()));
            residuals.extend(sigmas.zip(1_u32..).map(|(sigma, index)| {
                sigma * normal_quantile((golden * f64::from(index)).fract())
            }));
        }
        Self {
            family,
            extra,
            residuals,
        }
    }

    /// `eta` is linear predictors by draws. There is no prediction if it overflows.
    pub(crate) fn predict(&self, eta: ArrayView2<'_, f64>) -> Option<Prediction> {
        if self.family == Family::Softmax {
            let all = probabilities(eta);
            let probabilities: Vec<_> = all.outer_iter().map(|p| expected(p.to_vec())).collect();
            let likeliest = (0..probabilities.len())
                .max_by(|&a, &b| probabilities[a].mean.total_cmp(&probabilities[b].mean))?;
            return Some(Prediction::Classes {
                probabilities,
                likeliest,
            });
        }
        let means = self.means(eta);
        let centre = Some(mean(&means)).filter(|centre| centre.is_finite())?;
        let observation = match self.family {
            Family::Logistic => [centre > 1.0 - TAIL, centre > TAIL].map(f64::from),
            Family::Linear => {
                let pairs = means.iter().cycle().zip(&self.residuals);
                interval(pairs.map(|(mean, residual)| mean + residual).collect())
            }
            _ => interval(self.simulate_counts(&means)?),
        };
        Some(Prediction::Value {
            expected: expected(means),
            observation,
        })
    }

    /// The log-loss of the class `response`, or else the squared error.
    pub(crate) fn loss(&self, eta: ArrayView2<'_, f64>, response: f64) -> f64 {
        let class = response as usize;
        let probability = match self.family {
            Family::Logistic => {
                let sign = 2.0 * response - 1.0;
                eta.iter().map(|eta| logistic(sign * eta)).sum::<f64>() / eta.len() as f64
            }
            Family::Softmax => probabilities(eta).row(class).sum() / eta.ncols() as f64,
            _ => return (response - mean(&self.means(eta))).powi(2),
        };
        if probability.is_normal() {
            return -probability.ln();
        }
        // The probability underflows, but its logarithm does not.
        let logs = eta.columns().into_iter().map(|draw| {
            let all: Vec<_> = [0.0].iter().chain(draw).copied().collect();
            all[class] - log_sum_exp(&all)
        });
        (eta.ncols() as f64).ln() - log_sum_exp(&logs.collect::<Vec<_>>())
    }

    fn means(&self, eta: ArrayView2<'_, f64>) -> Vec<f64> {
        let eta = eta.iter().copied();
        match self.family {
            Family::Linear => eta.collect(),
            Family::Logistic => eta.map(logistic).collect(),
            _ => eta.map(f64::exp).collect(),
        }
    }

    fn simulate_counts(&self, means: &[f64]) -> Option<Vec<f64>> {
        let mut rng = Stream::new(0, 0);
        let count = |draw: usize| {
            let mut rate = means[draw];
            if let Some(&dispersion) = self.extra.get(draw) {
                rate *= Gamma::new(dispersion, 1.0).ok()?.sample(&mut rng) / dispersion;
            }
            if rate == 0.0 || rate > NOISELESS_COUNT {
                return rate.is_finite().then_some(rate.round());
            }
            Some(Poisson::new(rate).ok()?.sample(&mut rng))
        };
        (0..means.len())
            .cycle()
            .take(simulations(means.len()))
            .map(count)
            .collect()
    }
}

/// Each draw serves equally often.
fn simulations(draws: usize) -> usize {
    SIMULATIONS.next_multiple_of(draws)
}

fn logistic(eta: f64) -> f64 {
    1.0 / (1.0 + (-eta).exp())
}

fn log_sum_exp(values: &[f64]) -> f64 {
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    top + values
        .iter()
        .map(|value| (value - top).exp())
        .sum::<f64>()
        .ln()
}

/// Classes by draws. The first class has η = 0.
fn probabilities(eta: ArrayView2<'_, f64>) -> Array2<f64> {
    let top = eta.fold_axis(ndarray::Axis(0), 0.0, |top: &f64, &eta| top.max(eta));
    let mut odds = Array2::from_shape_fn((eta.nrows() + 1, eta.ncols()), |(class, draw)| {
        (class.checked_sub(1).map_or(0.0, |row| eta[[row, draw]]) - top[draw]).exp()
    });
    odds /= &odds.sum_axis(ndarray::Axis(0));
    odds
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    ndarray::aview1(values).sum() / values.len() as f64
}

fn expected(values: Vec<f64>) -> Expected {
    Expected {
        mean: mean(&values),
        interval: interval(values),
    }
}

/// Order statistics, not interpolated, so that counts stay whole.
fn interval(mut values: Vec<f64>) -> [f64; 2] {
    let outside = (TAIL * values.len() as f64) as usize;
    [outside, values.len() - 1 - outside]
        .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
