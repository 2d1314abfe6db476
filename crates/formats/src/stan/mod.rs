//! Stan CSV: one chain a file, under a header of comments.

mod names;
mod write;

pub(crate) use names::{bracketed, restorer};
pub(crate) use write::{CONFIG, NO_DEPTH, config, key, write_rows};
pub use write::{RunHeader, write_stan_csv};
