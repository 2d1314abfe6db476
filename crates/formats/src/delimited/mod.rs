//! Delimited text as people save it. Finds the separator and the first row from a sample of the
//! opening records, then streams. What the rows mean is left to each reader.

mod number;
mod scanner;

pub(crate) use number::{Marks, Value};
pub(crate) use scanner::{LastLine, Record};
use scanner::{Position, Scanner};

use crate::input::Input;
use crate::{Error, MAX_LINE_BYTES};

const SAMPLE_RECORDS: usize = 64;

/// A sampled record, reduced to what reveals the layout.
struct Shape {
    start: Position,
    fields: usize,
    /// The fields up to the last that is not empty.
    values: Vec<Value>,
}

impl Shape {
    fn has_number(&self) -> bool {
        self.values.iter().any(|value| value.is_number())
    }
}

/// The records of a table, from its header or else its first row.
pub(crate) struct Delimited<'a> {
    scanner: Scanner<'a>,
    sample: Vec<Shape>,
}

impl<'a> Delimited<'a> {
    pub(crate) fn open(
        input: Input<'a>,
        encoding: Option<&str>,
        header: bool,
    ) -> Result<Self, Error> {
        let mut scanner = Scanner::new(input.into_text(encoding)?);
        if !scanner.declared_separator()? {
            scanner.separator = choose_separator(&mut scanner)?;
        }
        let mut sample = take_sample(&mut scanner)?;
        sample.drain(..title_length(&sample, header));
        if let Some(first) = sample.first() {
            scanner.position = first.start;
        }
        scanner.retain = false;
        Ok(Self { scanner, sample })
    }

    pub(crate) fn separator(&self) -> u8 {
        self.scanner.separator
    }

    /// The first comments met so far, each with its line. Those above the table are always met.
    pub(crate) fn comments(&self) -> &[(u64, String)] {
        &self.scanner.comments
    }

    pub(crate) fn treat_last_line(&mut self, rule: LastLine) {
        self.scanner.last_line = rule;
    }

    /// The last line, if it was dropped as cut short.
    pub(crate) fn dropped_line(&self) -> Option<u64> {
        self.scanner.dropped_line
    }

    pub(crate) fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        if !self.scanner.advance()? {
            return Ok(None);
        }
        self.scanner
            .width
            .get_or_insert(self.scanner.record().len());
        Ok(Some(self.scanner.record()))
    }

    /// Appends the next row and gives its line, if it is bare numbers, one for each column.
    /// Faster than `next_record`, to which any other row is left.
    pub(crate) fn plain_row(
        &mut self,
        columns: &mut [Marks],
        values: &mut Vec<f64>,
    ) -> Option<u64> {
        values.try_reserve(columns.len()).ok()?;
        self.scanner.plain_row(columns, values)
    }

    /// Whether the first record has numbers, and no text above a column of numbers.
    pub(crate) fn opens_with_data(&self) -> bool {
        self.sample.first().is_some_and(Shape::has_number) && !heads_numbers(&self.sample)
    }
}

/// Whether the first record has text where the records below have mostly numbers.
fn heads_numbers(sample: &[Shape]) -> bool {
    let Some((first, below)) = sample.split_first() else {
        return false;
    };
    first.values.iter().enumerate().any(|(column, &value)| {
        let cells = || below.iter().filter_map(|shape| shape.values.get(column));
        value == Value::Text
            && cells().filter(|cell| cell.is_number()).count()
                > cells().filter(|&&cell| cell == Value::Text).count()
    })
}

/// Reads the opening records and returns to the start. A malformed record ends the sample: it is
/// reported when reading reaches it, if this separator is the one chosen.
fn take_sample(scanner: &mut Scanner<'_>) -> Result<Vec<Shape>, Error> {
    let origin = scanner.position;
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_RECORDS && (sample.len() < 2 || scanner.scanned() < MAX_LINE_BYTES)
    {
        let start = scanner.position;
        match scanner.advance() {
            Ok(true) => {}
            Err(error @ Error::Io { .. }) => return Err(error),
            Ok(false) | Err(_) => break,
        }
        let record = scanner.record();
        let values = (0..record.used())
            .map(|index| Value::of(record.field(index)))
            .collect();
        sample.push(Shape {
            start,
            fields: record.len(),
            values,
        });
    }
    scanner.position = origin;
    Ok(sample)
}

/// The commonest of `sizes`, the larger of equals, as (count, size).
fn commonest(sizes: impl Iterator<Item = usize> + Clone) -> (usize, usize) {
    let count = |size| sizes.clone().filter(|&other| other == size).count();
    sizes
        .clone()
        .map(|size| (count(size), size))
        .max()
        .unwrap_or((0, 0))
}

/// The separator that cuts the most records to one width. A comma loses ties, as it also occurs
/// in numbers and prose.
fn choose_separator(scanner: &mut Scanner<'_>) -> Result<u8, Error> {
    let mut best = (0, b',');
    for separator in [b'\t', b';', b','] {
        scanner.separator = separator;
        let sample = take_sample(scanner)?;
        let (count, _) = commonest(
            sample
                .iter()
                .map(|shape| shape.fields)
                .filter(|&fields| fields > 1),
        );
        if count > best.0 {
            best = (count, separator);
        }
    }
    Ok(best.1)
}

/// How many opening records are a title or notes above the table.
fn title_length(sample: &[Shape], header: bool) -> usize {
    let (_, width) = commonest(sample.iter().map(|shape| shape.values.len()));
    let short = sample
        .iter()
        .take_while(|shape| shape.values.len() < width && shape.values.contains(&Value::Text))
        .count();
    let table = &sample[short..];
    let Some(first) = table.first() else {
        return 0;
    };
    if header && !first.has_number() && heads_numbers(table) {
        return short;
    }
    // With no clear header below, only a lone text that cannot be a row is passed over.
    let above_number = first.values.first().is_some_and(|value| value.is_number());
    let lone = |shape: &&Shape| {
        shape.values.len() == 1
            && (shape.fields == 1
                || if header {
                    heads_numbers(table)
                } else {
                    above_number
                })
    };
    sample[..short].iter().take_while(lone).count()
}
