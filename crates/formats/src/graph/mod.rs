//! Graphs from edge lists and from matrices, and weights for their nodes.

mod edges;
mod layout;
mod list;
mod node_weights;
mod nodes;
mod options;
mod read;

pub use edges::EdgeList;
pub use options::{GraphForm, GraphOptions, Weights};
pub use read::read_graph;
