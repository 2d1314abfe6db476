//! PageRank with a guaranteed error.
//!
//! The ranks x solve x = d x S + (1 - d) v, where d is the damping, v is the teleport vector, and
//! row i of S is node i's links in proportion to their weights, or v if it has none.
//!
//! ```
//! use markov::pagerank::{Graph, Settings};
//!
//! let path = Graph::new(3, &[[0, 1], [1, 2]], None)?;
//! let found = path.pagerank(&Settings::default())?;
//! assert!((found.ranks[2] - 1029.0 / 2169.0).abs() <= found.error_bound);
//! # Ok::<(), markov::pagerank::PageRankError>(())
//! ```

mod graph;
mod iteration;
mod sweeps;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

pub use graph::Graph;

/// What to compute, and how well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The probability of following a link, at least 0 and below 1. Default 0.85.
    pub damping: f64,
    /// The most that the ranks' absolute errors may add up to. Default 1e-10.
    pub tolerance: f64,
    /// Each node's weight as the end of a jump, on any scale. Default: all equal.
    pub teleport: Option<Array1<f64>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            damping: 0.85,
            tolerance: 1e-10,
            teleport: None,
        }
    }
}

/// The ranks and their accuracy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PageRank {
    /// One for each node.
    pub ranks: Array1<f64>,
    /// A bound on the L1 distance to the exact ranks, rounding included.
    pub error_bound: f64,
    /// The sweeps and proofs made, each a pass over the edges.
    pub passes: usize,
}

/// Why a graph could not be built or ranked. Nodes and edges are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PageRankError {
    /// The graph is empty or past the limit.
    #[error(
        "a graph needs at least one node, and may have at most {} nodes and as many edges",
        u32::MAX
    )]
    Size,
    /// An edge leaves the graph.
    #[error("edge {0} names a node that the graph does not have")]
    Edge(usize),
    /// A list of weights is too long or too short.
    #[error("there are {found} {what} weights, where {expected} are needed")]
    Length {
        /// `edge` or `teleport`.
        what: &'static str,
        /// The weights given.
        found: usize,
        /// The edges or the nodes.
        expected: usize,
    },
    /// A weight is negative or not finite.
    #[error("{what} weight {index} is {value}, but must be finite and not negative")]
    Weight {
        /// `edge` or `teleport`.
        what: &'static str,
        /// Its place.
        index: usize,
        /// The weight.
        value: f64,
    },
    /// A jump has nowhere to end.
    #[error("every teleport weight is zero; give at least one node a positive weight")]
    NoTeleport,
    /// The damping is out of range.
    #[error("the damping must be at least 0 and below 1, but is {0}")]
    Damping(f64),
    /// Rounding alone could exceed the tolerance.
    #[error(
        "a tolerance of {tolerance:e} cannot be guaranteed: at this damping, rounding needs a finite one above {least:.2e}; raise the tolerance or lower the damping"
    )]
    Tolerance {
        /// The tolerance asked for.
        tolerance: f64,
        /// The least that is accepted.
        least: f64,
    },
    /// The limit on work was reached first.
    #[error(
        "the error bound is still {error_bound:.1e} at the limit of {sweeps} sweeps; lower the damping or raise the tolerance"
    )]
    Unconverged {
        /// The bound reached.
        error_bound: f64,
        /// The sweeps made.
        sweeps: usize,
    },
}

fn check_weights<'a>(
    what: &'static str,
    weights: impl ExactSizeIterator<Item = &'a f64>,
    expected: usize,
) -> Result<(), PageRankError> {
    let found = weights.len();
    if found != expected {
        return Err(PageRankError::Length {
            what,
            found,
            expected,
        });
    }
    match weights
        .enumerate()
        .find(|(_, weight)| !(0.0..f64::INFINITY).contains(*weight))
    {
        Some((index, &value)) => Err(PageRankError::Weight { what, index, value }),
        None => Ok(()),
    }
}
