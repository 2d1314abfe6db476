//! Counts whose variance is their mean.

use diagnostics::{Problem, ProblemKind};
use models::{AnyLikelihood, Glm, LogNormal, Observations};
use ndarray::{Array2, ArrayView2};

use super::{Location, Rules, counts, total};
use crate::checks::{Residual, Sandwich, too_narrow};
use crate::predictive::{Noise, Prediction};

/// Up to this ratio of variances, sds are too narrow by less than a tenth.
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
    fn check(
        &self,
        model: &Glm,
        names: &[String],
        mode: &[f64],
        root: &Array2<f64>,
    ) -> Option<Problem> {
        let (observations, mut buffer) = (model.observations(), Vec::new());
        let (mut pearson, mut excess, mut variance, mut per_mixing) = (0.0, 0.0, 0.0, 0.0);
        for (row, &count) in observations.responses.iter().enumerate() {
            let mut eta = [0.0];
            model.arguments(mode, row, &mut buffer, &mut eta);
            let mean = eta[0].exp().max(f64::MIN_POSITIVE);
            let (weight, square) = (observations.weight(row), (count - mean).powi(2));
            pearson += weight * square / mean;
            // (y - μ)² - y has mean 0 and variance 2 μ². Over μ + 1, no row dominates the test, as one
            // with a tiny mean can dominate Pearson's.
            excess += weight * (square - count) / (mean + 1.0);
            per_mixing += weight * mean * mean / (mean + 1.0);
            variance += weight * 2.0 * (mean / (mean + 1.0)).powi(2);
        }
        let dispersion = pearson / (total(observations, |_| 1.0) - mode.len() as f64).max(1.0);
        let evident = excess > EVIDENCE * variance.sqrt();
        if evident && dispersion > HARMLESS {
            return Some(Problem {
                kind: ProblemKind::Overdispersion,
                message: format!(
                    "The counts vary {dispersion:.1} times as much as a Poisson model allows (Pearson dispersion), so the intervals are about {:.1} times too narrow, or more. Use the family negative-binomial.",
                    dispersion.sqrt()
                ),
                parameters: Vec::new(),
            });
        }
        // Pearson's dispersion counts all rows alike, but a coefficient rests on those with large means.
        let mut failed = Sandwich::measure(model, mode, root, |count, eta| {
            let mean = eta.exp();
            Residual {
                information: mean,
                excess: (count - mean).powi(2) - count,
                step: mean + 1.0,
            }
        });
        // The α of a variance μ + α μ². A ratio that it foretells needs no evidence of its own.
        let mixing = if evident { excess / per_mixing } else { 0.0 };
        failed.retain(|each| {
            each.ratio() > HARMLESS
                && (each.is_surely_above(1.0) || 1.0 + mixing * each.quadratic > HARMLESS)
        });
        let (parameters, clause) = too_narrow(failed, names)?;
        Some(Problem {
            kind: ProblemKind::Overdispersion,
            message: format!(
                "The counts that weigh most vary more than a Poisson model allows, so {clause}. Use the family negative-binomial."
            ),
            parameters,
        })
    }
}
