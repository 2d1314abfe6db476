//! A response with outliers.

use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::{ArrayView2, aview1};

use super::{Location, Rules, linear::Linear};
use crate::predictive::{Noise, Prediction};
use crate::priors::Bulk;

/// The prior of ν puts 95% between 0.9 and 116: from Cauchy's law to one that no table tells from the normal.
const NU_MEDIAN: f64 = 10.0;
const NU_LOG_SD: f64 = 1.25;
/// Above this ν, Student's t is all but normal.
const NEARLY_NORMAL: f64 = 30.0;
/// The rows that show where the bulk lies.
const SAMPLE: usize = 4096;

pub(super) struct StudentT;

impl Rules for StudentT {
    fn likelihood(&self, _: usize, sigma: LogNormal) -> AnyLikelihood {
        models::StudentT {
            sigma,
            nu: self.extra_prior(1, sigma),
        }
        .into()
    }

    fn extra_prior(&self, place: usize, first: LogNormal) -> LogNormal {
        LogNormal::new(NU_MEDIAN, NU_LOG_SD)
            .ok()
            .filter(|_| place == 1)
            .unwrap_or(first)
    }

    /// The outliers that this family is for must not set its origin or its unit.
    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        let plain = Linear.locate(observations, intercept)?;
        let count = observations.responses.len();
        let rows = (0..count).step_by(count.div_ceil(SAMPLE));
        let (values, weights): (Vec<_>, Vec<_>) = rows
            .map(|row| {
                (
                    observations.responses[row] - observations.offset(row),
                    observations.weight(row),
                )
            })
            .unzip();
        let bulk = Bulk::of(&values, &weights, intercept);
        Ok(Location {
            origin: bulk.centre,
            centre: bulk.centre,
            unit: bulk.spread.min(plain.unit),
            ..plain
        })
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        noise.predict_number(self, eta)
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(eta)
    }

    fn remark(&self, name: &str, draws: &[f64]) -> Option<String> {
        (name == "nu" && aview1(draws).ln().mean()? > NEARLY_NORMAL.ln()).then(|| {
            "The noise could be normal: the data bound \"nu\" only from below, and its prior decides the rest.".into()
        })
    }
}
