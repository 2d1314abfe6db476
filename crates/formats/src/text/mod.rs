//! The one way from text to cells, for tables, draws, matrices, sequences and edge lists.
//!
//! [`Scanner`] cuts the stream into records and comments. [`Delimited`] finds the separator, the
//! title and the row names from a sample of the opening records, and then streams. [`Notation`]
//! says whether a field is a number, missing or text. What the rows mean is left to each reader.

mod conventions;
mod delimited;
mod likeness;
mod marks;
mod measure;
mod notation;
mod number;
mod opening;
mod sample;
mod scanner;
mod separator;
mod split;

pub use conventions::{Conventions, Decimal, HashLines, MISSING_TEXTS};
pub(crate) use delimited::{Content, Delimited, words};
pub use likeness::{folded, note_on_look_alikes};
pub(crate) use marks::{Marks, Witness, thousands_note};
pub use measure::{Unit, resembles_date};
pub(crate) use measure::{days, is_compact_date, without_unit};
pub(crate) use notation::{Mark, Notation, Value};
pub(crate) use number::{Form, Forms, Leading, whole_number};
pub(crate) use opening::is_row_index;
pub(crate) use sample::{Shape, heads_numbers, usual_width};
pub(crate) use scanner::{LastLine, Scanner};
pub(crate) use split::{Record, decoded};
