//! Data with a known truth, for demonstrations, tests and benchmarks.

use mc_core::Stream;
use ndarray::Array2;

/// The correlation of neighbouring predictors.
const CORRELATION: f64 = 0.4;

/// A simulated regression without an intercept.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulated {
    /// Rows by columns: standard normal, with correlation 0.4^|i - j| between columns i and j.
    pub predictors: Array2<f64>,
    /// One for each row.
    pub responses: Vec<f64>,
    /// The truth, drawn from N(0, 1 / columns).
    pub coefficients: Vec<f64>,
}

impl Simulated {
    /// Responses of 0 and 1 from a logistic regression.
    pub fn logistic(rows: usize, columns: usize, rng: &mut Stream) -> Self {
        let coefficients: Vec<f64> = (0..columns)
            .map(|_| rng.normal() / (columns as f64).sqrt())
            .collect();
        let mut predictors = Array2::zeros((rows, columns));
        let fresh = (1.0 - CORRELATION * CORRELATION).sqrt();
        let simulate_row = |mut row: ndarray::ArrayViewMut1<'_, f64>| {
            let mut neighbour = rng.normal();
            for x in &mut row {
                neighbour = CORRELATION * neighbour + fresh * rng.normal();
                *x = neighbour;
            }
            let eta = row.dot(&ndarray::aview1(&coefficients));
            f64::from(rng.uniform() * (1.0 + (-eta).exp()) < 1.0)
        };
        let responses = predictors.outer_iter_mut().map(simulate_row).collect();
        Self {
            predictors,
            responses,
            coefficients,
        }
    }
}
