//! Counts that vary more than Poisson counts do.

use mc_core::rand_distr::{Distribution, Gamma};
use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::{ArrayView2, aview1};

use super::{Location, Rules, counts};
use crate::predictive::{Noise, Prediction};

/// With a wider posterior of ln `dispersion` than this, its upper end is the prior's.
const OPEN_ENDED: f64 = 0.8;

pub(super) struct NegativeBinomial;

impl Rules for NegativeBinomial {
    fn likelihood(&self, _: usize, dispersion: LogNormal) -> AnyLikelihood {
        models::NegativeBinomial { dispersion }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        counts::locate(observations, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        counts::predict(eta, noise, |draw, rng| {
            let dispersion = noise.extras[[0, draw]];
            Some(Gamma::new(dispersion, 1.0).ok()?.sample(rng) / dispersion)
        })
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("rate ratio")
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(eta.exp())
    }

    fn remark(&self, _: &str, draws: &[f64]) -> Option<String> {
        (aview1(draws).ln().std(0.0) > OPEN_ENDED).then(|| {
            "The counts could be Poisson: the data bound \"dispersion\" only from below, and its prior decides the rest.".into()
        })
    }
}
