//! Leave-one-out cross-validation from one fit's draws, and the ranking of models by it.
//!
//! The expected log predictive density is elpd = Σᵢ ln p(yᵢ | y₋ᵢ). Each term comes from the draws, weighted by
//! 1 / p(yᵢ | θ) with the largest weights smoothed (Vehtari, Gelman and Gabry, 2017). Rows are taken a block at a time,
//! so no matrix of draws by rows is held.
//!
//! ```
//! use diagnostics::loo::{self, ByRow, Loo};
//! use diagnostics::ndarray::Array2;
//!
//! // y ~ N(μ, 1) under a flat prior, so that μ ~ N(mean, 1 / n).
//! let y = [0.3, -1.2, 0.8, 0.1, -0.4, 1.5, -0.9, -0.2];
//! let mut rng = mc_core::Stream::new(1, 0);
//! let chains = [Array2::from_shape_fn((4000, 1), |_| rng.normal() / 8.0_f64.sqrt())];
//! let normal = |mean: f64, y: f64| -0.5 * (y - mean).powi(2) - 0.918_938_5;
//! let fitted = Loo::new(&ByRow::new(8, |draw, row| normal(draw[0], y[row])), &chains)?;
//! let shifted = Loo::new(&ByRow::new(8, |_, row| normal(2.0, y[row])), &chains)?;
//! assert!(fitted.verdict.ok && (fitted.elpd + 11.0).abs() < 0.2);
//! assert_eq!(loo::rank(&[&shifted, &fitted])?[0].index, 1);
//! # Ok::<(), loo::Error>(())
//! ```
//!
//! `inference::Assessment` does this for any model's fit, and repairs the rows at which the weights fail.

mod rank;
mod result;
mod row;
mod subsample;
mod sweep;

use ndarray::ArrayView2;

pub use rank::{Standing, rank};
pub use result::{Influential, Loo, Remedy, Subsample};
pub use row::{Smoothed, smooth};

/// Writes the log likelihood of some rows, in rising order, at every point: all points for one row, then for the next.
pub type Terms<'a> = Box<dyn Fn(&[usize], &mut [f64]) + Sync + 'a>;

/// A likelihood that is a product over rows.
pub trait Pointwise: Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// The rows' whole log likelihoods at `points`, which has a draw in each of its own rows.
    fn at<'a>(&'a self, points: ArrayView2<'a, f64>) -> Terms<'a>;

    /// How many times `row` counts. Its log likelihood is that of one copy, and one copy is left out.
    fn weight(&self, row: usize) -> f64 {
        let _ = row;
        1.0
    }

    /// What a message calls `row`.
    fn row_name(&self, row: usize) -> String {
        format!("row {}", row + 1)
    }

    /// The rows that are best asked for at once.
    fn block(&self) -> usize {
        16
    }
}

/// A [`Pointwise`] made of a closure. The [module docs](self) have an example.
#[derive(Clone, Copy, Debug)]
pub struct ByRow<F> {
    rows: usize,
    log_likelihood: F,
}

impl<F: Fn(&[f64], usize) -> f64 + Sync> ByRow<F> {
    /// So many `rows`, each with the whole `log_likelihood(draw, row)`. For draws that hold their log likelihoods as
    /// columns, as Stan's do, the closure picks the column.
    pub fn new(rows: usize, log_likelihood: F) -> Self {
        Self {
            rows,
            log_likelihood,
        }
    }
}

impl<F: Fn(&[f64], usize) -> f64 + Sync> Pointwise for ByRow<F> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn at<'a>(&'a self, points: ArrayView2<'a, f64>) -> Terms<'a> {
        by_point(points, |point, rows, out| {
            for (out, &row) in out.iter_mut().zip(rows) {
                *out = (self.log_likelihood)(point, row);
            }
        })
    }
}

/// The [`Terms`] of a model that takes one point at a time, by `write(point, rows, out)`.
pub fn by_point<'a>(
    points: ArrayView2<'a, f64>,
    write: impl Fn(&[f64], &[usize], &mut [f64]) + Sync + 'a,
) -> Terms<'a> {
    Box::new(move |rows, out| {
        let mut own = vec![0.0; rows.len()];
        for (place, point) in points.rows().into_iter().enumerate() {
            match point.as_slice() {
                Some(point) => write(point, rows, &mut own),
                None => write(&point.to_vec(), rows, &mut own),
            }
            for (row, value) in own.iter().enumerate() {
                out[row * points.nrows() + place] = *value;
            }
        }
    })
}

/// Why there is no estimate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing to leave out, or nothing would be left.
    #[error("leave-one-out needs a likelihood with two or more rows, but this has {0}")]
    Rows(usize),
    /// The weights' tail cannot be judged.
    #[error("leave-one-out needs at least 100 draws, but there are {0}")]
    Draws(usize),
    /// The chains are not those of one run.
    #[error("the chains have different numbers of parameters")]
    Shapes,
    /// A posterior's draws give every row a positive density, so these are not its draws.
    #[error("the log likelihood of {0} is not finite at some draw")]
    NotFinite(String),
    /// The estimates cannot be of the same data.
    #[error("the models have different rows, or count them differently")]
    OtherRows,
}
