//! A normal response.

use models::{AnyLikelihood, Collapsed, Glm, LogNormal, Observations};
use ndarray::ArrayView2;

use super::{Location, Rules, total};
use crate::predictive::{Expected, Noise, Prediction, interval};

pub(super) struct Linear;

impl Rules for Linear {
    fn likelihood(&self, _: usize, sigma: LogNormal) -> AnyLikelihood {
        models::Linear { sigma }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        let (y, count) = (&observations.responses, total(observations, |_| 1.0));
        let origin = if intercept {
            y[0] + total(observations, |row| y[row] - y[0]) / count
        } else {
            0.0
        };
        let unit = (total(observations, |row| (y[row] - origin).powi(2)) / count).sqrt();
        if unit == 0.0 {
            return Err("is the same in every row, so there is nothing to explain".into());
        }
        // A rare level can lie many sds out, but never beyond the furthest response.
        let reach = y.iter().fold(0.0, |most, y| (y - origin).abs().max(most));
        Ok(Location {
            origin,
            unit,
            centre: origin,
            reach,
        })
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise) -> Option<Prediction> {
        let means: Vec<f64> = eta.iter().copied().collect();
        let pairs = means.iter().zip(&noise.extra).cycle().zip(&noise.normals);
        let observation = interval(
            pairs
                .map(|((mean, sigma), normal)| mean + sigma * normal)
                .collect(),
        );
        Some(Prediction::Value {
            expected: Expected::of(means)?,
            observation,
        })
    }

    fn mean(&self, eta: f64) -> Option<f64> {
        Some(eta)
    }

    fn collapse(&self, model: &Glm, sigma: LogNormal) -> Option<Result<Collapsed, models::Error>> {
        Some(Collapsed::new(model, models::Linear { sigma }))
    }
}
