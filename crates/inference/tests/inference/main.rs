//! Models of a user's own, from one call to a finished fit.

mod choice;
mod comparing;
mod folders;

use inference::Constraint::{Positive, Real};
use inference::{Model, Parameters, Subject};
use mc_core::Stream;

fn normal_data(rows: usize, seed: u64) -> Vec<f64> {
    let mut rng = Stream::new(seed, 5);
    (0..rows).map(|_| 3.0 + 2.0 * rng.normal()).collect()
}

/// y ~ N(mu, sigma²) under flat priors. A right gradient has a `slip` of 1.
fn normal(y: &[f64], slip: f64) -> impl Subject {
    let mut parameters = Parameters::new();
    let mu = parameters.scalar("mu", Real);
    let sigma = parameters.scalar("sigma", Positive);
    let prior = Model::with_gradient(parameters, |_, _| 0.0).unwrap();
    let prior = prior
        .derive("variance", move |x| x[sigma] * x[sigma])
        .unwrap();
    prior.with_rows(y.len(), move |x, row, gradient| {
        let z = (y[row] - x[mu]) / x[sigma];
        gradient[mu] += z / x[sigma];
        gradient[sigma] += (slip * z * z - 1.0) / x[sigma];
        -0.5 * z * z - x[sigma].ln()
    })
}
