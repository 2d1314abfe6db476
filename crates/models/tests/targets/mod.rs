//! The Ising model and the test densities, against enumeration, quadrature and closed forms.

mod densities;
mod ising;

use mc_core::{BatchMeans, Draws};

/// Checks the mean of `of` a parameter against `exact`, to four standard errors of at most `precision`.
#[track_caller]
fn assert_mean(draws: &Draws, name: &str, of: impl Fn(f64) -> f64, exact: f64, precision: f64) {
    let mut batches = BatchMeans::new();
    draws
        .pooled(name)
        .unwrap()
        .iter()
        .for_each(|&x| batches.push(of(x)));
    let mean = batches.mean().unwrap();
    assert!(
        mean.standard_error < precision && (mean.value - exact).abs() < 4.0 * mean.standard_error,
        "{name}: {mean:?}, but exactly {exact}"
    );
}
