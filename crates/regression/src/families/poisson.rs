//! Counts whose variance is their mean.

use diagnostics::{Problem, ProblemKind};
use models::{AnyLikelihood, Glm, LogNormal, Observations};
use ndarray::ArrayView2;

use super::{Location, Rules, counts, total};
use crate::predictive::{Noise, Prediction};

/// Up to this Pearson dispersion, sds are too narrow by less than a tenth.
const HARMLESS: f64 = 1.2;
/// The standard errors by which the variance must exceed the mean.
const EVIDENCE: f64 = 3.5;

pub(super) struct Poisson;

impl Rules for Poisson {
    fn likelihood(&self, _: usize, _: LogNormal) -> AnyLikelihood {
        models::Poisson.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        counts::locate(observations, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise) -> Option<Prediction> {
        counts::predict(eta, noise, |_, _| Some(1.0))
    }

    fn mean(&self, eta: f64) -> Option<f64> {
        Some(eta.exp())
    }

    /// Counts that vary more than this model allows.
    fn check(&self, model: &Glm, mode: &[f64]) -> Option<Problem> {
        let (observations, mut buffer) = (model.observations(), Vec::new());
        let (mut pearson, mut excess, mut variance) = (0.0, 0.0, 0.0);
        for (row, &count) in observations.responses.iter().enumerate() {
            let mut eta = [0.0];
            model.arguments(mode, row, &mut buffer, &mut eta);
            let mean = eta[0].exp().max(f64::MIN_POSITIVE);
            let (weight, square) = (observations.weight(row), (count - mean).powi(2));
            pearson += weight * square / mean;
            // (y - μ)² - y has mean 0 and variance 2 μ². Over μ + 1, no row dominates the test, as one
            // with a tiny mean can dominate Pearson's.
            excess += weight * (square - count) / (mean + 1.0);
            variance += weight * 2.0 * (mean / (mean + 1.0)).powi(2);
        }
        let dispersion = pearson / (total(observations, |_| 1.0) - mode.len() as f64).max(1.0);
        (dispersion > HARMLESS && excess > EVIDENCE * variance.sqrt()).then(|| Problem {
            kind: ProblemKind::Overdispersion,
            message: format!(
                "The counts vary {dispersion:.1} times as much as a Poisson model allows (Pearson dispersion), so the intervals are about {:.1} times too narrow. Use the family negative-binomial.",
                dispersion.sqrt()
            ),
            parameters: Vec::new(),
        })
    }
}
