//! Langevin samplers against closed forms.

mod chains;
mod estimators;
mod sde;
mod tuning;

use langevin::{Potential, RowSum};
use mc_core::{Draws, Gradient, with_gradient};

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
