//! Draws from any sampler: Stan CSV, plain tables, NumPy arrays and run folders.

mod array;
mod file;
mod plain;
mod read;
mod run;
mod samplers;
mod sheet;
mod stan;

pub use array::Axes;
pub use file::DrawsFile;
pub use read::{DrawsOptions, read_draws};
