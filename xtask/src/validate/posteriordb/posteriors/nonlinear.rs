//! Time series, hierarchies, Gaussian processes and mixtures, by automatic differentiation.

use anyhow::Result;
use mcmc::Constraint::{Interval, Ordered, Positive, PositiveOrdered, Real, Simplex};
use mcmc::{Dual, Model, Parameters};
use serde::Deserialize;

use super::Posterior;

/// The fields of any of these posteriors. Each has only some.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Data {
    x: Vec<f64>,
    y: Vec<f64>,
    k: Vec<f64>,
    sigma: Vec<f64>,
    sigma1: f64,
}

/// The log density of N(0, `sd`²), up to a constant that may depend on `sd`.
fn normal(x: Dual, sd: f64) -> Dual {
    (x / sd).powi(2) * -0.5
}

fn cauchy(x: Dual, scale: f64) -> Dual {
    -(x / scale).powi(2).ln_1p()
}

pub(super) fn arma(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let [mu, phi, theta] = ["mu", "phi", "theta"].map(|name| parameters.scalar(name, Real));
    let sigma = parameters.scalar("sigma", Positive);
    Ok(Box::new(Model::autodiff(parameters, move |x| {
        let mut error = y[0] - x[mu] * (1.0 + x[phi]);
        let mut squares = error * error;
        for pair in y.windows(2) {
            error = pair[1] - x[mu] - x[phi] * pair[0] - x[theta] * error;
            squares += error * error;
        }
        let prior = normal(x[mu], 10.0)
            + normal(x[phi], 2.0)
            + normal(x[theta], 2.0)
            + cauchy(x[sigma], 2.5);
        prior - 0.5 * squares / x[sigma].powi(2) - y.len() as f64 * x[sigma].ln()
    })?))
}

pub(super) fn eight_schools(Data { y, sigma, .. }: Data) -> Result<Box<Posterior>> {
    let (mut parameters, schools) = (Parameters::new(), y.len());
    let z = parameters.vector("z", schools, Real);
    let mu = parameters.scalar("mu", Real);
    let tau = parameters.scalar("tau", Positive);
    let model = Model::autodiff(parameters, move |x| {
        let school =
            |j: usize| normal(x[z][j], 1.0) + normal(x[mu] + x[tau] * x[z][j] - y[j], sigma[j]);
        normal(x[mu], 5.0) + cauchy(x[tau], 5.0) + (0..schools).map(school).sum::<Dual>()
    })?;
    Ok(Box::new(model.derive_vector(
        "theta",
        schools,
        move |x, theta| {
            for (theta, z) in theta.iter_mut().zip(&x[z]) {
                *theta = x[mu] + x[tau] * z;
            }
        },
    )?))
}

pub(super) fn garch(Data { y, sigma1, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let mu = parameters.scalar("mu", Real);
    let alpha0 = parameters.scalar("alpha0", Positive);
    let alpha1 = parameters.scalar("alpha1", Interval(0.0, 1.0));
    // The bound on beta1 moves with alpha1, so beta1 is sampled as a share of it.
    let share = parameters.scalar("share", Interval(0.0, 1.0));
    let model = Model::autodiff(parameters, move |x| {
        let bound = 1.0 - x[alpha1];
        let (beta1, mut total) = (bound * x[share], bound.ln());
        let mut variance = Dual::from(sigma1 * sigma1);
        for &y in &y {
            let square = (x[mu] - y).powi(2);
            total -= (square / variance + variance.ln()) * 0.5;
            variance = x[alpha0] + x[alpha1] * square + beta1 * variance;
        }
        total
    })?;
    Ok(Box::new(
        model.derive("beta1", move |x| (1.0 - x[alpha1]) * x[share])?,
    ))
}

/// The rows of the Cholesky factor of a squared-exponential covariance with `nugget` on its diagonal.
fn covariance_factor(inputs: &[f64], rho: Dual, alpha: Dual, nugget: Dual) -> Vec<Vec<Dual>> {
    let (variance, decay) = (alpha * alpha, -0.5 / (rho * rho));
    let mut rows: Vec<Vec<Dual>> = Vec::with_capacity(inputs.len());
    for &input in inputs {
        let mut row = Vec::with_capacity(rows.len() + 1);
        for (j, earlier) in rows.iter().enumerate() {
            let covariance = variance * (decay * (input - inputs[j]).powi(2)).exp();
            row.push((covariance - dot(&row, earlier)) / earlier[j]);
        }
        row.push((variance + nugget - dot(&row, &row)).sqrt());
        rows.push(row);
    }
    rows
}

/// Over the length of the shorter.
fn dot(a: &[Dual], b: &[Dual]) -> Dual {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// Gamma(25, 4) on the length scale, and half-normal on the amplitude.
fn process_prior(rho: Dual, alpha: Dual) -> Dual {
    24.0 * rho.ln() - 4.0 * rho + normal(alpha, 2.0)
}

pub(super) fn poisson_process(Data { x: inputs, k, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let [rho, alpha] = ["rho", "alpha"].map(|name| parameters.scalar(name, Positive));
    let count = inputs.len();
    let z = parameters.vector("z", count, Real);
    let latent = move |x: &[Dual]| -> Vec<Dual> {
        let factor = covariance_factor(&inputs, x[rho], x[alpha], 1e-10.into());
        factor.iter().map(|row| dot(row, &x[z])).collect()
    };
    let recorded = latent.clone();
    let model = Model::autodiff(parameters, move |x| {
        let counts: Dual = latent(x)
            .into_iter()
            .zip(&k)
            .map(|(f, &k)| k * f - f.exp())
            .sum();
        process_prior(x[rho], x[alpha]) - 0.5 * dot(&x[z], &x[z]) + counts
    })?;
    Ok(Box::new(model.derive_vector(
        "f",
        count,
        move |x, out| {
            let constants: Vec<Dual> = x.iter().copied().map(Dual::from).collect();
            for (out, f) in out.iter_mut().zip(recorded(&constants)) {
                *out = f.value();
            }
        },
    )?))
}

pub(super) fn gaussian_process(Data { x: inputs, y, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let [rho, alpha, sigma] =
        ["rho", "alpha", "sigma"].map(|name| parameters.scalar(name, Positive));
    Ok(Box::new(Model::autodiff(parameters, move |x| {
        let mut total = process_prior(x[rho], x[alpha]) + normal(x[sigma], 1.0);
        let mut whitened = Vec::with_capacity(y.len());
        for (i, row) in covariance_factor(&inputs, x[rho], x[alpha], x[sigma])
            .iter()
            .enumerate()
        {
            whitened.push((y[i] - dot(row, &whitened)) / row[i]);
            total += normal(whitened[i], 1.0) - row[i].ln();
        }
        total
    })?))
}

pub(super) fn hidden_markov(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let rows = ["theta1", "theta2"].map(|name| parameters.vector(name, 2, Simplex));
    let mu = parameters.vector("mu", 2, PositiveOrdered);
    Ok(Box::new(Model::autodiff(parameters, move |x| {
        let moves = rows.map(|row| [x[row][0].ln(), x[row][1].ln()]);
        let emission = |state: usize, y: f64| normal(x[mu][state] - y, 1.0);
        let mut forward = [emission(0, y[0]), emission(1, y[0])];
        for &y in &y[1..] {
            forward = [0, 1].map(|to| {
                (forward[0] + moves[0][to]).ln_add_exp(forward[1] + moves[1][to]) + emission(to, y)
            });
        }
        forward[0].ln_add_exp(forward[1])
            + normal(x[mu][0] - 3.0, 1.0)
            + normal(x[mu][1] - 10.0, 1.0)
    })?))
}

pub(super) fn mixture(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut parameters = Parameters::new();
    let mu = parameters.vector("mu", 2, Ordered);
    let sigma = parameters.vector("sigma", 2, Positive);
    let theta = parameters.scalar("theta", Interval(0.0, 1.0));
    Ok(Box::new(Model::autodiff(parameters, move |x| {
        let weights = [x[theta].ln(), (-x[theta]).ln_1p()];
        let heights = [0, 1].map(|k| weights[k] - x[sigma][k].ln());
        let decays = [0, 1].map(|k| -0.5 / x[sigma][k].powi(2));
        let part = |k: usize, y: f64| heights[k] + decays[k] * (x[mu][k] - y).powi(2);
        let likelihood: Dual = y.iter().map(|&y| part(0, y).ln_add_exp(part(1, y))).sum();
        let prior = |k: usize| normal(x[mu][k], 2.0) + normal(x[sigma][k], 2.0) + 4.0 * weights[k];
        likelihood + prior(0) + prior(1)
    })?))
}
