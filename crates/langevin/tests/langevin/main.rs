//! Langevin samplers against closed forms.

mod bias;
mod chains;
mod dynamics;
mod estimators;
mod extensions;
mod sde;
mod sharded;
mod trust;
mod tuning;

use langevin::{Potential, RowSum};
use mc_core::{Draws, Gradient, with_gradient};
use ndarray::ArrayView1;

fn normal(sd: f64) -> impl Gradient + Sync {
    with_gradient(move |x, gradient| {
        gradient[0] = -x[0] / (sd * sd);
        -0.5 * (x[0] / sd).powi(2)
    })
}

/// yᵢ ~ N(θ, 1) with a flat prior, and yᵢ = ±1 in turn. A batch of n has gradient noise N² / n.
fn location(rows: usize) -> impl Potential {
    RowSum::new(
        1,
        rows,
        |_, _| 0.0,
        |theta, row, weight, gradient| {
            let residual = theta[0] - [1.0, -1.0][row % 2];
            gradient[0] += weight * residual;
            0.5 * residual * residual
        },
    )
}

/// A logistic intercept with half the rows events: mode 0, curvature N / 4.
fn coin(rows: usize) -> impl Potential {
    RowSum::new(
        1,
        rows,
        |_, _| 0.0,
        |theta, row, weight, gradient| {
            let y = (row % 2) as f64;
            gradient[0] += weight * (1.0 / (1.0 + (-theta[0]).exp()) - y);
            theta[0].exp().ln_1p() - y * theta[0]
        },
    )
}

/// The logarithm of an exponential variable, whose mean is -0.577.
fn skewed() -> impl Gradient + Sync {
    with_gradient(|x, gradient| {
        gradient[0] = 1.0 - x[0].exp();
        x[0] - x[0].exp()
    })
}

/// The mean and sd of a density that lies within ±40, by the trapezoid rule.
fn quadrature(density: impl Fn(f64) -> f64) -> [f64; 2] {
    let moment = |power| {
        (-4000..=4000)
            .map(|i| f64::from(i) / 100.0)
            .map(|x| x.powi(power) * density(x))
            .sum::<f64>()
    };
    let mean = moment(1) / moment(0);
    [mean, (moment(2) / moment(0) - mean * mean).sqrt()]
}

/// Allows four standard errors on top of `bias`, provided that they are small.
#[track_caller]
fn assert_mean(
    draws: &Draws,
    quantity: impl Fn(ArrayView1<'_, f64>) -> f64,
    expected: f64,
    bias: f64,
) {
    let found = langevin::step_weighted_mean(draws, quantity).unwrap();
    let scale = if expected == 0.0 { 1.0 } else { expected.abs() };
    assert!(found.standard_error < 0.03 * scale, "{found} is too rough");
    assert!(
        (found.value - expected).abs() < bias + 4.0 * found.standard_error,
        "{found} is not {expected}"
    );
}

fn variance(draws: &Draws) -> f64 {
    draws.pooled("x[1]").unwrap().var(1.0)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, share: f64) {
    assert!(
        (found / expected - 1.0).abs() < share,
        "{found} is not {expected}"
    );
}
