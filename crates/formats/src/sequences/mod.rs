//! Observed states: one a line, one history a row or a column, long panels, paths, or runs of letters.

mod cells;
mod grid;
mod lines;
mod panel;
mod read;
mod spacing;
mod states;
mod timeline;

pub use panel::Panel;
pub use read::{SequenceOptions, read_sequences};
pub use states::Sequences;
