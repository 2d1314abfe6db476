//! Readers and writers for tables, draws and run folders.
//!
//! [`read_table`] takes a file as people save it. Where a file has two readings, the error names
//! the line, the cause and the way out. [`read_draws`] does the same for MCMC output.
//! [`write_stan_csv`] and [`RunFolder`] write results.

// Only the mapping of a file is allowed it.
#![deny(unsafe_code)]

mod checkpoint;
mod delimited;
mod draws;
mod error;
mod graph;
mod input;
mod lines;
mod matrix_market;
mod npy;
mod run_folder;
mod sequences;
mod square;
mod stan;
mod table;

pub use draws::{DrawsFile, DrawsOptions, read_draws};
pub use error::Error;
pub use graph::{EdgeList, GraphOptions, read_graph};
pub use matrix_market::{Entries, is_matrix_market, read_matrix_market};
pub use run_folder::RunFolder;
pub use sequences::{MAX_OBSERVATIONS, SequenceOptions, Sequences, read_sequences};
pub use square::{MAX_SQUARE_STATES, Square, read_square};
pub use stan::{RunHeader, decode_name, encode_name, write_stan_csv};
pub use table::{
    Cell, Converted, Format, Mapped, Table, TableOptions, convert_table, read_table,
    read_table_from,
};

/// The name of the first column of a LIBSVM table.
pub const LIBSVM_LABEL: &str = "label";
/// The most cells, zeros included, in a table from LIBSVM text.
pub const MAX_LIBSVM_CELLS: usize = 500_000_000;
/// The most columns that a file may have.
pub const MAX_COLUMNS: usize = 250_000;
/// The most bytes in one row of delimited text.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The most distinct texts that a column keeps. Further ones are [`Cell::Unread`].
pub const MAX_LEVELS: usize = 4096;
/// The most nodes in a graph, and rows or columns in a Matrix Market file.
pub const MAX_NODES: usize = 100_000_000;
/// The most entries in a Matrix Market file, or edges in a list.
pub const MAX_ENTRIES: usize = 1_000_000_000;
