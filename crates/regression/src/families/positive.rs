//! Positive responses, such as costs and times. A censored time is stored as its negative.

use diagnostics::Problem;
use models::{AnyLikelihood, Glm, LogNormal, Observations};
use ndarray::{Array2, ArrayView2};

use super::{Location, Rules, linear, total};
use crate::predictive::{Noise, Prediction};

/// Where an exponential model would lie: the total time over the events.
fn locate_mean(observations: &Observations, intercept: bool) -> Result<Location, String> {
    let logs = in_logs(observations)?;
    // This refuses a constant response, whose shape would be infinite.
    linear::Linear.locate(&logs, true)?;
    let log = |row: usize| logs.responses[row] - logs.offset(row);
    let top = (0..logs.responses.len()).map(log).fold(f64::MIN, f64::max);
    let events = total(observations, |row| {
        f64::from(observations.responses[row] > 0.0)
    });
    let log_mean = top + (total(observations, |row| (log(row) - top).exp()) / events).ln();
    let origin = if intercept { log_mean } else { 0.0 };
    Ok(Location {
        origin,
        centre: origin,
        ..Location::LOGARITHMIC
    })
}

fn in_logs(observations: &Observations) -> Result<Observations, String> {
    if observations.responses.iter().all(|&time| time < 0.0) {
        return Err("is censored in every row, so nothing bounds the times from above; the event is 1 where it was seen".into());
    }
    let mut logs = observations.clone();
    logs.responses
        .iter_mut()
        .for_each(|time| *time = time.abs().ln());
    Ok(logs)
}

pub(super) struct Gamma;

impl Rules for Gamma {
    fn likelihood(&self, _: usize, shape: LogNormal) -> AnyLikelihood {
        models::Gamma { shape }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        locate_mean(observations, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        noise.predict_number(self, eta)
    }

    fn mean(&self, eta: f64, _: f64) -> Option<f64> {
        Some(eta.exp())
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("mean ratio")
    }
}

pub(super) struct Weibull;

impl Rules for Weibull {
    fn censors(&self) -> bool {
        true
    }

    fn likelihood(&self, _: usize, shape: LogNormal) -> AnyLikelihood {
        models::Weibull { shape }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        locate_mean(observations, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        noise.predict_number(self, eta)
    }

    fn mean(&self, eta: f64, shape: f64) -> Option<f64> {
        Some((eta + libm::lgamma(1.0 + shape.recip())).exp())
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("time ratio")
    }
}

pub(super) struct Lognormal;

impl Rules for Lognormal {
    fn censors(&self) -> bool {
        true
    }

    fn likelihood(&self, _: usize, sigma: LogNormal) -> AnyLikelihood {
        models::LogLinear { sigma }.into()
    }

    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String> {
        linear::Linear.locate(&in_logs(observations)?, intercept)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        noise.predict_number(self, eta)
    }

    fn mean(&self, eta: f64, sigma: f64) -> Option<f64> {
        Some((eta + 0.5 * sigma * sigma).exp())
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("mean ratio")
    }

    fn check(
        &self,
        model: &Glm,
        names: &[String],
        mode: &[f64],
        root: &Array2<f64>,
    ) -> Option<Problem> {
        linear::check_noise(model, names, mode, root)
    }
}
