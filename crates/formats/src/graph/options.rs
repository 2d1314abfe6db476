//! What a graph's file cannot always say about itself.

use crate::format::Format;
use crate::text::Conventions;

/// How to read a graph.
#[derive(Clone, Debug, Default)]
pub struct GraphOptions {
    /// By default, what the file's first bytes declare, or else [its name](Format::from_name).
    pub format: Option<Format>,
    /// A label such as `windows-1252`. Default: UTF-8, unless a byte-order mark says otherwise.
    pub encoding: Option<String>,
    /// Whether an edge list has a header row. Default: judged from the file.
    pub header: Option<bool>,
    /// Whether every edge also runs backwards. A self-loop stays one edge.
    pub undirected: bool,
    /// Whether to ignore an edge list's own word that it is undirected.
    pub directed: bool,
    /// What delimited text holds. Default: edges, unless it could be a matrix, which is an error.
    pub form: Option<GraphForm>,
    /// Where an edge list has its weights.
    pub weights: Weights,
    /// How missing cells, numbers and comments are written.
    pub conventions: Conventions,
}

/// How a graph is written down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphForm {
    /// A line for each edge.
    Edges,
    /// An adjacency matrix, in which a row links to a column.
    Matrix,
}

/// The column of an edge list that holds the weights.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// One with a name such as `weight`, or else the last of three. It is an error if that is in doubt.
    #[default]
    Judged,
    /// Every edge counts once.
    None,
    /// The column or the attribute of this name. Without a header, columns are `V1`, `V2`, ...
    Named(String),
}
