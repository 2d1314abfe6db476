//! A square matrix whose rows and columns stand for the same states.

mod grid;
mod labels;
mod read;
mod totals;

pub use grid::Square;
pub(crate) use read::read_input;
pub use read::{SquareOptions, read_square, read_square_with};
