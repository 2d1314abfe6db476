//! What the families for counts share.

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Poisson};
use models::Observations;
use ndarray::ArrayView2;

use super::{Location, total};
use crate::predictive::{Expected, Noise, Prediction, interval};

/// Above this mean, Poisson noise is less than a part in ten million.
const NOISELESS_COUNT: f64 = 1e15;

pub(super) fn locate(observations: &Observations, intercept: bool) -> Result<Location, String> {
    let exposure = total(observations, |row| observations.offset(row).exp());
    // Half a count keeps the rate positive where nothing was counted.
    let log_rate =
        (total(observations, |row| observations.responses[row]) + 0.5).ln() - exposure.ln();
    if !log_rate.is_finite() {
        return Err(
            "has exposures that are too large or small to add up; change their units".into(),
        );
    }
    let origin = if intercept { log_rate } else { 0.0 };
    Ok(Location {
        origin,
        centre: origin,
        ..Location::LOGARITHMIC
    })
}

/// A new count is Poisson, with its draw's mean times what `mixing` draws for it.
pub(super) fn predict(
    eta: ArrayView2<'_, f64>,
    noise: &Noise,
    mixing: impl Fn(usize, &mut Stream) -> Option<f64>,
) -> Option<Prediction> {
    let means: Vec<f64> = eta.iter().map(|eta| eta.exp()).collect();
    let mut rng = Stream::new(0, 0);
    let count = |draw: usize| {
        let rate = means[draw] * mixing(draw, &mut rng)?;
        if rate == 0.0 || rate > NOISELESS_COUNT {
            return rate.is_finite().then_some(rate.round());
        }
        Some(Poisson::new(rate).ok()?.sample(&mut rng))
    };
    let counts: Option<_> = (0..means.len())
        .cycle()
        .take(noise.normals.len())
        .map(count)
        .collect();
    Some(Prediction::Value {
        observation: interval(counts?),
        expected: Expected::of_unbounded(means)?,
    })
}
