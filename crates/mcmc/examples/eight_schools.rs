//! Coaching effects in eight schools, written two ways. The centred form has a funnel that NUTS
//! cannot enter, and the verdict says so. The non-centred form is the same posterior without it.
//!
//! `cargo run --release -p mcmc --features autodiff --example eight_schools`
#![allow(clippy::print_stdout)]

use diagnostics::summarize;
use mc_core::Settings;
use mcmc::Constraint::{Positive, Real};
use mcmc::{Dual, Model, Parameters};

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

fn standard_normal(z: Dual) -> Dual {
    -0.5 * z * z
}

/// mu ~ N(0, 5²), and tau is half-Cauchy with scale 5.
fn prior(mu: Dual, tau: Dual) -> Dual {
    standard_normal(mu / 5.0) - (tau / 5.0).powi(2).ln_1p()
}

fn likelihood(school: usize, theta: Dual) -> Dual {
    standard_normal((EFFECTS[school] - theta) / ERRORS[school])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut shared = Parameters::new();
    let mu = shared.scalar("mu", Real);
    let tau = shared.scalar("tau", Positive);

    let mut parameters = shared.clone();
    let theta = parameters.vector("theta", 8, Real);
    let centred = Model::autodiff(parameters, |x| {
        let school = |j: usize| {
            standard_normal((x[theta][j] - x[mu]) / x[tau]) - x[tau].ln()
                + likelihood(j, x[theta][j])
        };
        prior(x[mu], x[tau]) + (0..8).map(school).sum::<Dual>()
    })?;
    println!("Centred\n{}", summarize(&centred.sample(Settings::new(1))?));

    let mut parameters = shared;
    let z = parameters.vector("z", 8, Real);
    let non_centred = Model::autodiff(parameters, |x| {
        let school = |j: usize| standard_normal(x[z][j]) + likelihood(j, x[mu] + x[tau] * x[z][j]);
        prior(x[mu], x[tau]) + (0..8).map(school).sum::<Dual>()
    })?
    .derive_vector("theta", 8, |x, theta| {
        for (theta, z) in theta.iter_mut().zip(&x[z]) {
            *theta = x[mu] + x[tau] * z;
        }
    })?;
    let draws = non_centred.sample(Settings::new(1))?;
    println!("\nNon-centred\n{}", summarize(&draws));
    Ok(())
}
