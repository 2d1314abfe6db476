//! A response with two values.

use mc_core::special::logistic;
use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::ArrayView2;

use super::{Location, Rules, total};
use crate::predictive::{Expected, Noise, Prediction, TAIL};

pub(super) struct Logistic;

impl Rules for Logistic {
    fn likelihood(&self, _: usize, _: LogNormal) -> AnyLikelihood {
        models::Logistic.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        let y = &observations.responses;
        // Half a row of each kind keeps the odds finite.
        let odds = (total(observations, |row| y[row]) + 0.5)
            / (total(observations, |row| 1.0 - y[row]) + 0.5);
        let origin = if intercept {
            -super::mean_offset(observations)
        } else {
            0.0
        };
        Ok(Location {
            origin,
            centre: if intercept { origin + odds.ln() } else { 0.0 },
            ..Location::LOGARITHMIC
        })
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, _: &Noise, _: f64) -> Option<Prediction> {
        let expected = Expected::of(eta.iter().copied().map(logistic).collect())?;
        let observation = [expected.mean > 1.0 - TAIL, expected.mean > TAIL].map(f64::from);
        Some(Prediction::Value {
            expected,
            observation,
        })
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("odds ratio")
    }

    fn mean(&self, _: f64, _: f64) -> Option<f64> {
        None
    }
}
