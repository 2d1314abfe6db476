//! A file's opening records, from which its layout is judged.

use super::notation::{Notation, Value};
use super::scanner::{Position, Scanner};
use super::split::Record;
use crate::MAX_LINE_BYTES;
use crate::error::Error;

const SAMPLE_RECORDS: usize = 64;

/// Maps the opening records and returns to the start. A malformed record ends the sample: it is
/// reported when reading reaches it.
pub(super) fn sample_with<T>(
    scanner: &mut Scanner<'_>,
    mut reduce: impl FnMut(Position, Record<'_>) -> T,
) -> Result<Vec<T>, Error> {
    let origin = scanner.position;
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_RECORDS
        && (sample.len() < 2 || scanner.position.offset < MAX_LINE_BYTES)
    {
        let start = scanner.position;
        match scanner.advance() {
            Ok(true) => sample.push(reduce(start, scanner.record())),
            Err(error @ Error::Io { .. }) => return Err(error),
            Ok(false) | Err(_) => break,
        }
    }
    scanner.position = origin;
    Ok(sample)
}

/// A cell of a sampled record.
pub(crate) struct Sampled {
    pub(crate) text: Box<str>,
    pub(crate) value: Value,
    pub(crate) quoted: bool,
}

/// A sampled record.
pub(crate) struct Shape {
    pub(super) start: Position,
    pub(crate) line: u64,
    pub(crate) text: String,
    pub(crate) fields: usize,
    /// The cells up to the last that is not empty, and so at least one.
    pub(crate) cells: Vec<Sampled>,
}

impl Shape {
    pub(super) fn of(start: Position, record: Record<'_>, notation: &Notation) -> Self {
        let cell = |index| Sampled {
            text: match record.text(index) {
                Ok(text) => text.into(),
                Err(_) => String::from_utf8_lossy(record.field(index)).into(),
            },
            value: notation.value(record.field(index)),
            quoted: record.is_quoted(index),
        };
        Self {
            start,
            line: record.line,
            text: String::from_utf8_lossy(record.bytes.trim_ascii()).into(),
            fields: record.len(),
            cells: (0..record.used()).map(cell).collect(),
        }
    }

    pub(crate) fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.value.is_number())
    }

    pub(crate) fn has_text(&self) -> bool {
        self.cells.iter().any(|cell| cell.value == Value::Text)
    }
}

/// The commonest of `sizes`, the larger of equals, as (count, size).
pub(super) fn commonest(sizes: impl Iterator<Item = usize> + Clone) -> (usize, usize) {
    let count = |size| sizes.clone().filter(|&other| other == size).count();
    sizes
        .clone()
        .map(|size| (count(size), size))
        .max()
        .unwrap_or((0, 0))
}

/// The commonest number of cells in a record.
pub(crate) fn usual_width(sample: &[Shape]) -> usize {
    commonest(sample.iter().map(|shape| shape.cells.len())).1
}

/// Whether the first record has text where the records below have mostly numbers.
pub(crate) fn heads_numbers(sample: &[Shape]) -> bool {
    let Some((first, below)) = sample.split_first() else {
        return false;
    };
    first.cells.iter().enumerate().any(|(column, heading)| {
        let cells = || below.iter().filter_map(|shape| shape.cells.get(column));
        heading.value == Value::Text
            && cells().filter(|cell| cell.value.is_number()).count()
                > cells().filter(|cell| cell.value == Value::Text).count()
    })
}
