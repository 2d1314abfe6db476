//! Reads tables, draws, matrices, sequences and graphs as people save them, and writes runs.
//!
//! A reader gives the right reading, or an error that names the place and the cause. It never picks
//! between two readings in silence.
//!
//! # Reading a table
//!
//! [`read_table`] takes a path, and [`read_table_from`] any bytes. The separator, the decimal mark, a
//! title, units and dates are found from the file. The [`Table`] is one matrix of numbers, in which
//! a cell that is no number is a NaN.
//!
//! ```
//! use formats::{Cell, TableOptions, read_table_from};
//!
//! let text = "Trial 4\n\nsite;weight;cured\n007;71,5 kg;yes\n012;80 kg;NA\n";
//! let table = read_table_from(text.as_bytes(), "trial.csv", &TableOptions::default())?;
//!
//! // Ask for a column as numbers. A cell that is none would be an error with its line.
//! let weight = table.find("weight")?;
//! table.numeric(weight)?;
//! assert_eq!(table.values().column(weight).to_vec(), [71.5, 80.0]);
//! assert_eq!(table.notes_on_numbers(weight), [r#""weight" is read as numbers, in units of kg."#]);
//!
//! // Or take it as labels, which keep their spelling.
//! assert_eq!(table.label(0, table.find("site")?).unwrap().to_string(), "007");
//! assert_eq!(table.cell(1, table.find("cured")?), Cell::Missing);
//! # Ok::<(), formats::Error>(())
//! ```
//!
//! Where a file has two readings, the error's [`Choice`] says which option settles it.
//!
//! ```
//! use formats::{Choice, Decimal, TableOptions, read_table_from};
//!
//! let text = "dose;cured\n1.250;0\n".as_bytes();
//! let mut options = TableOptions::default();
//! let doubt = read_table_from(text, "trial.csv", &options)?.numeric(0).unwrap_err();
//! assert_eq!(doubt.choice(), Some(Choice::Decimal));
//!
//! options.conventions.decimal = Some(Decimal::Comma);
//! assert_eq!(read_table_from(text, "trial.csv", &options)?.values()[[0, 0]], 1250.0);
//! # Ok::<(), formats::Error>(())
//! ```
//!
//! # The rest
//!
//! | To | Use |
//! |---|---|
//! | Read MCMC output from any sampler | [`read_draws`] |
//! | Write draws that Stan's tools and ArviZ open | [`write_stan_csv`], [`RunFolder`] |
//! | Read a transition matrix, or observed states | [`read_square`], [`read_matrix_market`], [`read_sequences`] |
//! | Read a graph | [`read_graph`] |
//! | Use a table that is larger than memory | [`convert_table`], then [`read_table`] and [`Watch`] |
//!
//! All share the rules for text, which [`Conventions`] can override, and each gives a [`Reading`] to
//! show to the user. Parquet needs the feature `parquet`.

// Only the mapping of a file, and its guard, are allowed it.
#![deny(unsafe_code)]

mod checkpoint;
mod draws;
mod error;
mod format;
mod graph;
mod input;
mod mapped;
mod matrix;
mod matrix_market;
mod npy;
mod open;
mod parquet;
mod percent;
mod reading;
mod run_folder;
mod sequences;
mod square;
mod staged;
mod stan;
mod table;
mod text;
mod totals;

pub use draws::{Axes, DrawsFile, DrawsOptions, read_draws};
pub use error::{Choice, Error};
pub use format::Format;
pub use graph::{EdgeList, GraphForm, GraphOptions, Weights, read_graph};
pub use mapped::{Mapped, Watch, exit_on_truncation};
pub use matrix_market::{Entries, is_matrix_market, read_matrix_market};
pub use percent::{decode_name, encode_name};
pub use reading::Reading;
pub use run_folder::RunFolder;
pub use sequences::{Panel, SequenceOptions, Sequences, read_sequences};
pub use square::{Square, SquareOptions, read_square, read_square_with};
pub use stan::{RunHeader, write_stan_csv};
pub use table::{
    Cell, Converted, Label, Places, Table, TableOptions, convert_table, read_table, read_table_from,
};
pub use text::{
    Conventions, Decimal, HashLines, MISSING_TEXTS, Unit, folded, note_on_look_alikes,
    resembles_date,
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
/// The most different texts that a column keeps in a table of up to 32 columns. In a wider one it keeps fewer, down to
/// [`MAX_LEVELS`].
pub const MAX_TEXTS: usize = 1 << 20;
/// The most nodes in a graph, and rows or columns in a Matrix Market file.
pub const MAX_NODES: usize = 100_000_000;
/// The most entries in a Matrix Market file, or edges in a list.
pub const MAX_ENTRIES: usize = 1_000_000_000;
/// The most observations in a file of sequences.
pub const MAX_OBSERVATIONS: usize = 100_000_000;
/// The most states of a matrix that is written out in full.
pub const MAX_SQUARE_STATES: usize = 20_000;
