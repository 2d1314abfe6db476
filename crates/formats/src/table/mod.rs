//! Tables: named columns over one row-major matrix, and their readers.

mod cell;
mod column;
mod contents;
mod convert;
#[cfg(feature = "parquet")]
mod from_parquet;
mod from_text;
mod libsvm;
mod places;
mod read;
mod rows;
mod sidecar;
mod spelling;
mod totals;

pub use cell::Cell;
pub use contents::Table;
pub use convert::{Converted, convert_table};
pub(crate) use from_text::read_rows;
pub use places::Places;
pub(crate) use read::read_input;
pub use read::{TableOptions, read_table, read_table_from};
pub use spelling::Label;
