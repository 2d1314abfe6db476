//! A normal response.

use diagnostics::{Problem, ProblemKind};
use models::{AnyLikelihood, Collapsed, Glm, LogNormal, Observations};
use ndarray::{Array2, ArrayView2};

use super::{Location, Rules, total};
use crate::checks::{Residual, Sandwich, too_narrow};
use crate::predictive::{Expected, Noise, Prediction, interval};

/// No real table has quite equal noise, so intervals may be too narrow by up to half again.
const TOLERATED: f64 = 1.5 * 1.5;

pub(super) struct Linear;

impl Rules for Linear {
    fn likelihood(&self, _: usize, sigma: LogNormal) -> AnyLikelihood {
        models::Linear { sigma }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        let y = |row: usize| observations.responses[row] - observations.offset(row);
        let count = total(observations, |_| 1.0);
        let origin = if intercept {
            y(0) + total(observations, |row| y(row) - y(0)) / count
        } else {
            0.0
        };
        let unit = (total(observations, |row| (y(row) - origin).powi(2)) / count).sqrt();
        if unit == 0.0 {
            return Err("is the same in every row, so there is nothing to explain".into());
        }
        // A rare level can lie many sds out, but never beyond the furthest response.
        let reach = (0..observations.responses.len())
            .fold(0.0, |most, row| (y(row) - origin).abs().max(most));
        Ok(Location {
            origin,
            unit,
            centre: origin,
            reach,
        })
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        let means: Vec<f64> = eta.iter().copied().collect();
        let pairs = means
            .iter()
            .zip(noise.extras.row(0))
            .cycle()
            .zip(&noise.normals);
        let observation = interval(
            pairs
                .map(|((mean, sigma), normal)| mean + sigma * normal)
                .collect(),
        );
        Some(Prediction::Value {
            expected: Expected::of_unbounded(means)?,
            observation,
        })
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(eta)
    }

    fn check(
        &self,
        model: &Glm,
        names: &[String],
        mode: &[f64],
        root: &Array2<f64>,
    ) -> Option<Problem> {
        check_noise(model, names, mode, root)
    }

    fn collapse(&self, model: &Glm, sigma: LogNormal) -> Option<Result<Collapsed, models::Error>> {
        Some(Collapsed::new(model, models::Linear { sigma }))
    }
}

/// Noise that is larger in the rows that decide a coefficient, for a model whose responses can be made normal.
pub(super) fn check_noise(
    model: &Glm,
    names: &[String],
    mode: &[f64],
    root: &Array2<f64>,
) -> Option<Problem> {
    let information = (-2.0 * mode[model.coefficients()]).exp();
    let failed = Sandwich::measure(model, mode, root, TOLERATED, |row, mean| {
        let response = model
            .likelihood()
            .as_normal(model.observations().responses[row]);
        // A censored row has no residual, and counts for nothing.
        let (information, error) =
            response.map_or((0.0, 0.0), |response| (information, response - mean));
        Residual {
            information,
            excess: information * (error * error * information - 1.0),
            step: information,
        }
    });
    judge_noise(failed, names)
}

/// The problem, if any of the `measured` coefficients has one.
pub(crate) fn judge_noise(mut measured: Vec<Sandwich>, names: &[String]) -> Option<Problem> {
    measured.retain(|each| each.is_surely_above(TOLERATED));
    let (parameters, clause) = too_narrow(measured, names)?;
    Some(Problem {
        kind: ProblemKind::UnequalNoise,
        message: format!(
            "The noise is far larger in some rows than the one sigma allows, so {clause}. Transform the response, as by a logarithm, or fit the noisy rows apart."
        ),
        parameters,
    })
}
