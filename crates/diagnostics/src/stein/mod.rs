//! Stein discrepancies: how far draws are from the target itself, judged from its scores ∇ log π.
//!
//! R-hat and ESS compare draws with each other, so they pass a sampler that converges to the wrong
//! law. A Stein discrepancy averages functions whose mean under π is zero, and sees that bias.
//! [`Check`] makes a verdict of it. Beneath that, [`Sample`] gives the kernel discrepancy in quadratic
//! time, and [`Polynomial`] a coarser one in linear time. None of them sees a missed mode.
//!
//! ```
//! use diagnostics::{Draws, ProblemKind, ndarray::Array2, stein::Check, summarize};
//!
//! let normal = mc_core::with_gradient(|x, gradient| {
//!     gradient[0] = -x[0];
//!     -0.5 * x[0] * x[0]
//! });
//! let mut rng = mc_core::Stream::new(1, 0);
//! let too_wide = Draws::new(["x"], vec![Array2::from_shape_fn((2000, 1), |_| 1.3 * rng.normal())])?;
//! let mut verdict = summarize(&too_wide).verdict;
//! assert!(verdict.ok);
//! verdict.extend(Check::against(&too_wide, &normal, 1)?.problem());
//! assert!(verdict.has(ProblemKind::Bias));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bootstrap;
mod check;
mod edges;
mod error;
mod kernel;
mod points;
mod polynomial;
mod sample;
mod scale;
mod tuning;

use mc_core::Gradient;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

pub use bootstrap::Test;
pub use check::{Check, Options};
pub use error::Error;
pub use polynomial::Polynomial;
pub use sample::Sample;
pub use scale::Scale;
pub use tuning::{Halving, Record, Tuned};

/// ∇ log π at each row of `draws`.
///
/// A row is NaN where the log density is not finite or the target has another dimension, so that
/// [`Sample::new`] refuses it.
pub fn scores(target: &(impl Gradient + Sync), draws: ArrayView2<'_, f64>) -> Array2<f64> {
    let dimension = draws.ncols();
    if dimension == 0 || target.dimension().is_some_and(|own| own != dimension) {
        return Array2::from_elem(draws.dim(), f64::NAN);
    }
    let mut values = vec![0.0; draws.len()];
    (values.par_chunks_mut(dimension).enumerate()).for_each(|(row, score)| {
        let x = draws.row(row).to_vec();
        if !target.log_density_and_gradient(&x, score).is_finite() {
            score.fill(f64::NAN);
        }
    });
    Array2::from_shape_vec(draws.dim(), values).expect("there is a score for each value")
}
