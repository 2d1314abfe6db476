//! Successes out of trials.

use mc_core::special::logistic;
use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::ArrayView2;

use super::dispersion::{Dispersion, Variance};
use super::{Location, Rules, logistic::Logistic};
use crate::predictive::{Expected, Noise, Prediction};

pub(super) struct Binomial;

const REMEDY: &str =
    "Give each row an effect of its own, as in (1 | row), for a column that numbers the rows.";

impl Rules for Binomial {
    fn likelihood(&self, _: usize, _: LogNormal) -> AnyLikelihood {
        models::Binomial.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        Logistic.locate(observations, intercept)
    }

    /// In shares of the trials.
    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, trials: f64) -> Option<Prediction> {
        Some(Prediction::Value {
            expected: Expected::of(eta.iter().copied().map(logistic).collect())?,
            observation: noise.simulate(eta, trials.max(1.0))?,
        })
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(logistic(eta))
    }

    fn ratio(&self) -> Option<&'static str> {
        Logistic.ratio()
    }

    fn dispersion(&self) -> Option<Dispersion> {
        Some(Dispersion {
            model: "binomial",
            remedy: REMEDY,
            of_row: variance,
        })
    }
}

/// Of (y - μ)², the part that a single trial fixes is taken away, so that only rows of several trials count.
fn variance(share: f64, eta: f64, trials: f64) -> Variance {
    let (p, q) = (logistic(eta), logistic(-eta));
    let (error, variance) = (trials * (share - p), trials * p * q);
    Variance {
        error,
        variance,
        excess: error * error - (q - p) * error - variance,
        pairs: variance * (trials - 1.0) * p * q,
    }
}
