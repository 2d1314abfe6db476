//! Counts whose variance is their mean.

use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::ArrayView2;

use super::dispersion::{Dispersion, Variance};
use super::{Location, Rules, counts};
use crate::predictive::{Noise, Prediction};

pub(super) struct Poisson;

impl Rules for Poisson {
    fn likelihood(&self, _: usize, _: LogNormal) -> AnyLikelihood {
        models::Poisson.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        counts::locate(observations, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        counts::predict(eta, noise, |_, _| Some(1.0))
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("rate ratio")
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(eta.exp())
    }

    fn dispersion(&self) -> Option<Dispersion> {
        Some(Dispersion {
            model: "Poisson",
            remedy: "Use the family negative-binomial.",
            of_row: variance,
        })
    }
}

fn variance(count: f64, eta: f64, _: f64) -> Variance {
    let mean = eta.exp();
    Variance {
        error: count - mean,
        variance: mean,
        excess: (count - mean).powi(2) - count,
        pairs: mean * mean,
    }
}
