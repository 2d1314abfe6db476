//! Stein discrepancies against their definitions, and their tests against known samplers.

mod calibration;
mod edges;
mod input;
mod tuning;
mod values;

use mc_core::{Draws, Stream};
use ndarray::Array2;

/// A stationary AR(1) chain whose coordinates are independent N(0, sd²).
fn autoregression(shape: (usize, usize), rho: f64, sd: f64, rng: &mut Stream) -> Array2<f64> {
    let mut x = Array2::from_shape_fn(shape, |_| sd * rng.normal());
    x.accumulate_axis_inplace(ndarray::Axis(0), |last, x| {
        *x = rho * last + (1.0 - rho * rho).sqrt() * *x
    });
    x
}

/// The chains, and their scores under the standard normal.
fn with_normal_scores(chains: Vec<Array2<f64>>) -> [Draws; 2] {
    let scores = chains.iter().map(|x| -x).collect();
    let names = Draws::default_names(chains[0].ncols());
    [chains, scores].map(|chains| Draws::new(names.clone(), chains).unwrap())
}

#[track_caller]
fn assert_close(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value / expected - 1.0).abs() < tolerance,
        "{value} is not {expected}"
    );
}
