//! What can be wrong with a chain or a distribution over its states.

use crate::ProbabilityError;

/// Why a matrix or a distribution was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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
    /// A generator has a negative rate off its diagonal, or an entry that is not finite.
    #[error("row {row} of the generator has {value:?} at entry {entry}, which is not a rate")]
    Rate {
        /// Counted from 1.
        row: usize,
        /// Counted from 1.
        entry: usize,
        /// What stands there.
        value: f64,
    },
    /// A row of a generator does not sum to 0.
    #[error("row {row} of the generator sums to {sum:?}, not 0")]
    Unbalanced {
        /// Counted from 1.
        row: usize,
        /// Its sum.
        sum: f64,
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
    /// A state's number is out of range.
    #[error("there is no state {state}: the chain has {states}, numbered from 0")]
    NoState {
        /// The number given.
        state: usize,
        /// The chain's states.
        states: usize,
    },
    /// The chain is past a limit.
    #[error("{what} may have at most {limit} states, but this one has {states}")]
    TooLarge {
        /// What was asked for.
        what: &'static str,
        /// The chain's states.
        states: usize,
        /// The limit.
        limit: usize,
    },
    /// What was asked for exists only if every state leads to every other.
    #[error("the chain has more than one class, so not every state leads to every other")]
    Reducible,
    /// No answer of known accuracy could be had.
    #[error(
        "a set of {states} states is too richly connected to eliminate, and mixes too slowly for an iterative answer to be proved accurate"
    )]
    Unsolved {
        /// The states in the set.
        states: usize,
    },
    /// Elimination alone was asked for, and is past its limits of time or memory.
    #[error("a set of {states} states is too richly connected to eliminate")]
    TooFull {
        /// The states in the set.
        states: usize,
    },
    /// Round-off leaves too few digits of what was asked for.
    #[error("{0} is too sensitive to round-off to be computed reliably")]
    IllConditioned(&'static str),
    /// The chain does not tend to one law from every start.
    #[error("the chain is periodic or has several recurrent classes, so it has no single limit")]
    NoLimit,
    /// The counts say nothing of what follows the state with this label.
    #[error(
        "nothing ever follows state {0:?}, so its row cannot be estimated; give more data, or remove the state"
    )]
    NeverLeft(String),
    /// A simulation gave no estimate.
    #[error(transparent)]
    Estimate(#[from] mc_core::EstimateError),
    /// An argument makes no sense, or asks for too much.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn check_size(what: &'static str, states: usize, limit: usize) -> Result<(), Self> {
        if states <= limit {
            Ok(())
        } else {
            Err(Self::TooLarge {
                what,
                states,
                limit,
            })
        }
    }
}
