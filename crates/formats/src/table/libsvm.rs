//! A table from LIBSVM text: `label feature:value feature:value ...`, with zeros left out.

use std::collections::BTreeSet;

use ndarray::Array2;

use super::cell::MISSING;
use super::contents::{Table, note_line};
use crate::error::{Choice, Error, Fault, shown};
use crate::text::{Mark, Notation, Scanner, Value};
use crate::{LIBSVM_LABEL, MAX_COLUMNS, MAX_LIBSVM_CELLS};

pub(super) fn read(mut lines: Scanner<'_>, notation: &Notation) -> Result<Table, Error> {
    let (source, mut rows) = (lines.source().to_owned(), Rows::default());
    while let Some((line, text)) = lines.next_line()? {
        let pushed = rows.push(text, line, notation);
        pushed.map_err(|fault| Error::line(&source, line, fault))?;
    }
    rows.into_table(source)
}

/// Whether `line` is a label and at least one feature.
pub(super) fn resembles(line: &[u8]) -> bool {
    let mut rows = Rows::default();
    rows.push(line, 1, &Notation::default()).is_ok() && !rows.features.is_empty()
}

fn number(text: &[u8], notation: &Notation) -> Option<f64> {
    match notation.value(text) {
        Value::Number(number, Mark::Point) => Some(number),
        Value::Missing if !text.is_empty() => Some(MISSING),
        _ => None,
    }
}

fn pair(word: &[u8], notation: &Notation) -> Option<(u32, f64)> {
    let colon = word.iter().position(|&byte| byte == b':')?;
    let feature = str::from_utf8(&word[..colon]).ok()?.parse().ok()?;
    Some((feature, number(&word[colon + 1..], notation)?))
}

/// The cells that are written. Only features that occur get a column, whatever their numbers.
#[derive(Default)]
struct Rows {
    /// For each row its label, then its values in the order of their features.
    values: Vec<f64>,
    /// The feature of each value that is not a label.
    features: Vec<u32>,
    /// For each row, how many features it has.
    lengths: Vec<u32>,
    distinct: BTreeSet<u32>,
    lines: Vec<(usize, u64)>,
    pairs: Vec<(u32, f64)>,
}

impl Rows {
    fn push(&mut self, text: &[u8], line: u64, notation: &Notation) -> Result<(), Fault> {
        let text = &text[..memchr::memchr(b'#', text).unwrap_or(text.len())];
        let words = text.split(u8::is_ascii_whitespace);
        let mut words = words.filter(|word| !word.is_empty() && !word.starts_with(b"qid:"));
        let Some(label) = words.next() else {
            return Ok(());
        };
        self.values.push(number(label, notation).ok_or_else(|| {
            let problem = format!(
                "a LIBSVM row starts with one number, its label, not {}; start notes with #",
                shown(label)
            );
            Fault::settled_by(Choice::Csv, problem)
        })?);
        self.pairs.clear();
        for word in words {
            self.pairs.push(pair(word, notation).ok_or_else(|| {
                format!(
                    "{} is not feature:value, as in 3:0.5, with a feature number up to {}",
                    shown(word),
                    u32::MAX
                )
            })?);
        }
        self.pairs.sort_unstable_by_key(|&(feature, _)| feature);
        if let Some(twice) = self.pairs.windows(2).find(|two| two[0].0 == two[1].0) {
            return Err(format!("feature {} occurs twice; keep one", twice[0].0).into());
        }
        for &(feature, value) in &self.pairs {
            self.distinct.insert(feature);
            self.features.push(feature);
            self.values.push(value);
        }
        note_line(&mut self.lines, self.lengths.len(), line);
        self.lengths.push(self.pairs.len() as u32);
        let (rows, width) = (self.lengths.len(), self.distinct.len() + 1);
        if width > MAX_COLUMNS || rows.saturating_mul(width) > MAX_LIBSVM_CELLS {
            return Err(format!(
                "{rows} rows of {width} columns are past the limit of {MAX_COLUMNS} columns or {MAX_LIBSVM_CELLS} cells; keep fewer features or rows"
            ).into());
        }
        Ok(())
    }

    fn into_table(mut self, source: String) -> Result<Table, Error> {
        let distinct: Vec<u32> = self.distinct.into_iter().collect();
        let (rows, width) = (self.lengths.len(), distinct.len() + 1);
        if rows == 0 {
            return Err(Error::file(source, "the file holds no table"));
        }
        let (mut values, mut unplaced) = (self.values, rows + self.features.len());
        values
            .try_reserve_exact(rows * width - unplaced)
            .map_err(|_| Error::file(&source, "the table does not fit in memory"))?;
        values.resize(rows * width, 0.0);
        values.shrink_to_fit();
        // No value moves toward the start, so from the end they spread out in place.
        for (row, &length) in self.lengths.iter().enumerate().rev() {
            let features = self.features.drain(self.features.len() - length as usize..);
            let columns = features.map(|feature| distinct.partition_point(|&f| f <= feature));
            for column in columns.rev().chain([0]) {
                unplaced -= 1;
                values[row * width + column] = std::mem::take(&mut values[unplaced]);
            }
        }
        let values = Array2::from_shape_vec((rows, width), values)
            .map_err(|error| Error::file(&source, error.to_string()))?;
        let features = distinct.iter().map(|feature| format!("V{feature}"));
        let names = [LIBSVM_LABEL.into()].into_iter().chain(features).collect();
        Ok(Table {
            libsvm: true,
            lines: self.lines,
            ..Table::plain(source, names, values)
        })
    }
}
