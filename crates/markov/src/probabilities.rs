//! Probability vectors: the rows of a transition matrix, and distributions over its states.

use ndarray::{ArrayView1, ArrayViewMut1};

/// Above the round-off of normalising a million entries, and far below a typing mistake.
const SUM_TOLERANCE: f64 = 1e-9;

/// Why numbers are not a probability vector.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ProbabilityError {
    /// An entry is negative, NaN or infinite.
    #[error("has {value:?} at entry {entry}, which is not a probability")]
    Entry {
        /// Counted from 1.
        entry: usize,
        /// What stands there.
        value: f64,
    },
    /// The sum is further than 1e-9 from 1.
    #[error("sums to {0:?}, not 1")]
    Sum(f64),
}

pub(crate) fn check(values: ArrayView1<'_, f64>) -> Result<(), ProbabilityError> {
    if let Some(index) = values.iter().position(|&p| !p.is_finite() || p < 0.0) {
        return Err(ProbabilityError::Entry {
            entry: index + 1,
            value: values[index],
        });
    }
    let sum = values.sum();
    if (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(ProbabilityError::Sum(sum));
    }
    Ok(())
}

/// Removes the round-off in the total, which would otherwise compound from product to product.
pub(crate) fn rescale(mut values: ArrayViewMut1<'_, f64>) {
    let sum = values.sum();
    values /= sum;
}
