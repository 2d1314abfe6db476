//! Time series, hierarchies, Gaussian processes and mixtures.

use anyhow::Result;
use mcmc::laws::*;
use mcmc::{Array, Dual, Grid, Model, array};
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

pub(super) fn arma(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let mu = model.scalar("mu", normal(0.0, 10.0));
    let [phi, theta] = ["phi", "theta"].map(|name| model.scalar(name, normal(0.0, 2.0)));
    let sigma = model.scalar("sigma", half_cauchy(2.5));
    model.observe("y", y.clone(), move |x, rows| {
        let before = Array::from_fn(y.len(), |t| if t == 0 { x[mu] } else { y[t - 1].into() });
        let errors = (array(&y) - x[mu] - x[phi] * before).autoregression(-x[theta]);
        normal(rows.of(array(&y) - errors), x[sigma])
    });
    Ok(Box::new(model.build()?))
}

pub(super) fn eight_schools(Data { y, sigma, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let z = model.vector("z", y.len(), normal(0.0, 1.0));
    let mu = model.scalar("mu", normal(0.0, 5.0));
    let tau = model.scalar("tau", half_cauchy(5.0));
    let theta = model.transformed("theta", y.len(), move |x| x[mu] + x[tau] * &x[z]);
    model.observe("y", y, move |x, rows| {
        normal(rows.of(&x[theta]), rows.of(&sigma))
    });
    Ok(Box::new(model.build()?))
}

pub(super) fn garch(Data { y, sigma1, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let mu = model.scalar("mu", flat());
    let alpha0 = model.scalar("alpha0", flat_positive());
    // A flat prior on the triangle alpha1 + beta1 < 1, with beta1 as a share of what alpha1 leaves.
    let alpha1 = model.scalar("alpha1", beta(1.0, 2.0));
    let share = model.scalar("share", uniform(0.0, 1.0));
    model.observe("y", y.clone(), move |x, rows| {
        let news = |t: usize| x[alpha0] + x[alpha1] * (y[t - 1] - x[mu]).powi(2);
        let news = Array::from_fn(y.len(), |t| {
            if t == 0 {
                (sigma1 * sigma1).into()
            } else {
                news(t)
            }
        });
        normal(
            x[mu],
            rows.of(news.autoregression((1.0 - x[alpha1]) * x[share]))
                .sqrt(),
        )
    });
    Ok(Box::new(
        model
            .build()?
            .derive("beta1", move |x| (1.0 - x[alpha1]) * x[share])?,
    ))
}

/// The squared-exponential covariance of `inputs`.
fn covariance(inputs: &[f64], rho: Dual, alpha: Dual) -> Grid {
    let size = inputs.len();
    let squares = Array::from_fn(size * size, |k| {
        (inputs[k / size] - inputs[k % size]).powi(2).into()
    });
    Grid::new(
        (squares * (-0.5 / (rho * rho))).exp() * (alpha * alpha),
        size,
    )
}

pub(super) fn poisson_process(Data { x: inputs, k, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let rho = model.scalar("rho", gamma(25.0, 4.0));
    let alpha = model.scalar("alpha", half_normal(2.0));
    let z = model.vector("z", k.len(), normal(0.0, 1.0));
    let f = model.transformed("f", k.len(), move |x| {
        covariance(&inputs, x[rho], x[alpha])
            .add_diagonal(1e-10)
            .cholesky()
            .dot(&x[z])
    });
    model.observe("k", k, move |x, rows| poisson_log(rows.of(&x[f])));
    Ok(Box::new(model.build()?))
}

pub(super) fn gaussian_process(Data { x: inputs, y, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let rho = model.scalar("rho", gamma(25.0, 4.0));
    let alpha = model.scalar("alpha", half_normal(2.0));
    let sigma = model.scalar("sigma", half_normal(1.0));
    model.observe_vectors("y", &y, y.len(), move |x, _| {
        multi_normal(
            0.0,
            covariance(&inputs, x[rho], x[alpha]).add_diagonal(x[sigma]),
        )
    });
    Ok(Box::new(model.build()?))
}

pub(super) fn hidden_markov(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let rows = ["theta1", "theta2"].map(|name| model.vector(name, 2, dirichlet([1.0; 2])));
    let mu = model.vector(
        "mu",
        2,
        normal([3.0, 10.0], 1.0)
            .truncated(0.0, f64::INFINITY)
            .ordered(),
    );
    model.add("y", move |x| {
        let moves = rows.map(|row| [x[row][0].ln(), x[row][1].ln()]);
        let emissions = [0, 1].map(|state| normal(x[mu][state], 1.0).terms((&y).into()));
        let mut forward = emissions.map(|all| all.at(0));
        for t in 1..y.len() {
            forward = [0, 1].map(|to| {
                (forward[0] + moves[0][to]).ln_add_exp(forward[1] + moves[1][to])
                    + emissions[to].at(t)
            });
        }
        forward[0].ln_add_exp(forward[1])
    });
    Ok(Box::new(model.build()?))
}

pub(super) fn two_normals(Data { y, .. }: Data) -> Result<Box<Posterior>> {
    let mut model = Model::builder();
    let mu = model.vector("mu", 2, normal(0.0, 2.0).ordered());
    let sigma = model.vector("sigma", 2, half_normal(2.0));
    let theta = model.scalar("theta", beta(5.0, 5.0));
    model.observe("y", y, move |x, _| {
        normal(x[mu][1], x[sigma][1]).or(x[theta], normal(x[mu][0], x[sigma][0]))
    });
    Ok(Box::new(model.build()?))
}
