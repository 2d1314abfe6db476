//! Models whose evidence is known in closed form, and one that defeats a search from dispersed starts.

use std::f64::consts::TAU;

use mc_core::Stream;
use mcmc::laws::{lognormal, normal};
use mcmc::linalg::Cholesky;
use mcmc::{Declared, Matrix, Model, ModelError};
use ndarray::{Array1, Array2};

pub(crate) type Known = Model<'static, Declared<'static>>;

/// y ~ N(X β, 1) with β ~ N(0, 2²) and correlated columns, and its log evidence: y ~ N(0, I + 4 X Xᵀ).
pub(crate) fn regression(columns: usize) -> Result<(Known, f64), ModelError> {
    let (rows, mut rng) = (40 + 3 * columns, Stream::new(19, 0));
    let common = Array2::from_shape_fn((rows, 1), |_| rng.normal());
    let x = Array2::from_shape_fn((rows, columns), |_| rng.normal()) + common;
    let truth = Array1::from_shape_fn(columns, |_| 2.0 * rng.normal());
    let y = x.dot(&truth).mapv(|mean| mean + rng.normal());
    let covariance = x.dot(&x.t()) * 4.0 + Array2::<f64>::eye(rows);
    let exact = Cholesky::new(covariance.view()).map_or(f64::NAN, |factor| {
        let log_volume = factor.lower().diag().mapv(f64::ln).sum();
        -0.5 * (y.dot(&factor.solve(y.view())) + rows as f64 * TAU.ln()) - log_volume
    });
    let design = Matrix::dense(x.view());
    let mut model = Model::builder();
    let beta = model.vector("beta", columns, normal(0.0, 2.0));
    model.observe("y", y.to_vec(), move |x, rows| {
        normal(rows.of(&design).dot(&x[beta]), 1.0)
    });
    Ok((model.build()?, exact))
}

/// The weight, the centre in every coordinate and the sd of each of two modes in six dimensions.
const MODES: [[f64; 3]; 2] = [[0.7, -4.0, 1.0], [0.3, 4.0, 0.3]];
const PRIOR_SD: f64 = 5.0;

/// The mixture of those modes, each with `blur` added to its variance.
fn blurred(x: &[f64], blur: f64) -> f64 {
    let [a, b] = MODES.map(|[weight, centre, sd]| {
        let variance = sd * sd + blur;
        let squares: f64 = x.iter().map(|x| (x - centre).powi(2)).sum();
        weight.ln() - 0.5 * (squares / variance + 6.0 * (TAU * variance).ln())
    });
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// The log density of two normals at -4 and 4, with sds 1 and 0.3 and weights 0.7 and 0.3.
pub(crate) fn two_modes(x: &[f64]) -> f64 {
    blurred(x, 0.0)
}

/// A normal prior, and the log evidence that it has with [`two_modes`] as the likelihood.
pub(crate) fn prior_of_modes() -> Result<(Known, f64), ModelError> {
    let mut model = Model::builder();
    model.vector("x", 6, normal(0.0, PRIOR_SD));
    Ok((model.build()?, blurred(&[0.0; 6], PRIOR_SD * PRIOR_SD)))
}

/// Lotka and Volterra's equations, u' = (a - b v) u and v' = (d u - c) v, seen once a year over four cycles.
pub(crate) struct Predators {
    /// The logarithms of the counts of prey and of predators, year by year.
    pub(crate) observed: Vec<[f64; 2]>,
}

impl Predators {
    /// a, b, c, d and the first counts, near those of the Hudson's Bay hares and lynxes.
    pub(crate) const TRUTH: [f64; 6] = [0.55, 0.028, 0.8, 0.024, 33.0, 6.0];
    /// The median of each one's log-normal prior, and the sd of its logarithm.
    pub(crate) const PRIORS: [[f64; 2]; 6] = [
        [1.0, 0.5],
        [0.05, 1.0],
        [1.0, 0.5],
        [0.05, 1.0],
        [10.0, 1.0],
        [10.0, 1.0],
    ];
    pub(crate) const NOISE: f64 = 0.2;
    /// Runge-Kutta steps in a year.
    pub(crate) const STEPS: usize = 5;
    const YEARS: usize = 40;

    pub(crate) fn simulate() -> Self {
        let mut rng = Stream::new(1900, 0);
        let noisy = |counts: [f64; 2]| counts.map(|count| count.ln() + Self::NOISE * rng.normal());
        Self {
            observed: Self::path(&Self::TRUTH).map(noisy).collect(),
        }
    }

    fn path(x: &[f64]) -> impl Iterator<Item = [f64; 2]> {
        let step = 1.0 / Self::STEPS as f64;
        let slope = |[u, v]: [f64; 2]| [(x[0] - x[1] * v) * u, (x[3] * u - x[2]) * v];
        let moved = |at: [f64; 2], by: [f64; 2], time: f64| [0, 1].map(|k| at[k] + time * by[k]);
        let advance = move |at: [f64; 2], _| {
            let first = slope(at);
            let second = slope(moved(at, first, 0.5 * step));
            let third = slope(moved(at, second, 0.5 * step));
            let fourth = slope(moved(at, third, step));
            let mean = [0, 1].map(|k| (first[k] + 2.0 * (second[k] + third[k]) + fourth[k]) / 6.0);
            moved(at, mean, step)
        };
        let next = move |at: &[f64; 2]| Some((0..Self::STEPS).fold(*at, advance));
        std::iter::successors(Some([x[4], x[5]]), next).take(Self::YEARS)
    }

    pub(crate) fn prior() -> Result<Known, ModelError> {
        let mut model = Model::builder();
        let names = ["a", "b", "c", "d", "prey", "predators"];
        for (name, [median, sd]) in names.into_iter().zip(Self::PRIORS) {
            model.scalar(name, lognormal(median.ln(), sd));
        }
        model.build()
    }

    /// It is -∞ where the solver leaves the positive numbers.
    pub(crate) fn log_likelihood(&self, x: &[f64]) -> f64 {
        let pairs = Self::path(x).flatten().zip(self.observed.as_flattened());
        let squares: f64 = pairs.map(|(count, seen)| (count.ln() - seen).powi(2)).sum();
        let constant = Self::YEARS as f64 * (TAU * Self::NOISE.powi(2)).ln();
        (-0.5 * squares / Self::NOISE.powi(2) - constant).max(f64::NEG_INFINITY)
    }
}
