//! What can be wrong with a chain or a distribution over its states.

use crate::ProbabilityError;

/// Why a matrix or a distribution was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MarkovError {
    /// The matrix has no states.
    #[error("a transition matrix needs at least one state")]
    Empty,
    /// The matrix is not square.
    #[error("a transition matrix must be square, but this one is {rows} by {columns}")]
    NotSquare {
        /// Its rows.
        rows: usize,
        /// Its columns.
        columns: usize,
    },
    /// A row is not a probability vector.
    #[error("row {row} of the transition matrix {fault}")]
    Row {
        /// Counted from 1.
        row: usize,
        /// What is wrong with it.
        fault: ProbabilityError,
    },
    /// A distribution is not a probability vector.
    #[error("the distribution {0}")]
    Distribution(ProbabilityError),
    /// A distribution does not have one entry for each state.
    #[error("the distribution has {length} entries, but the chain has {states} states")]
    Length {
        /// The distribution's entries.
        length: usize,
        /// The chain's states.
        states: usize,
    },
}
