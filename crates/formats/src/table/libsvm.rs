//! A table from LIBSVM text: `label feature:value feature:value ...`, with zeros left out.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};

use ndarray::Array2;

use super::cell::MISSING;
use super::{Table, TableOptions};
use crate::delimited::Value;
use crate::error::excerpt;
use crate::input::Input;
use crate::{Error, LIBSVM_LABEL, MAX_COLUMNS, MAX_LIBSVM_CELLS, MAX_LINE_BYTES};

pub(super) fn read(input: Input<'_>, options: &TableOptions) -> Result<Table, Error> {
    let Input { source, reader, .. } = input.into_text(options.encoding.as_deref())?;
    let mut reader = BufReader::with_capacity(1 << 16, reader);
    let (mut rows, mut buffer, mut line) = (Rows::default(), Vec::new(), 0);
    loop {
        buffer.clear();
        let mut limited = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        let length = limited.read_until(b'\n', &mut buffer);
        match length.map_err(|cause| Error::io(&source, cause))? {
            0 => return rows.into_table(source),
            1..=MAX_LINE_BYTES => {}
            _ => {
                let limit = MAX_LINE_BYTES >> 20;
                let problem = format!("the line is longer than the limit of {limit} MiB");
                return Err(Error::line(&source, line + 1, problem));
            }
        }
        for text in buffer.trim_ascii_end().split(|&byte| byte == b'\r') {
            line += 1;
            rows.push(text, line)
                .map_err(|problem| Error::line(&source, line, problem))?;
        }
    }
}

/// Whether `line` is a label and at least one feature.
pub(super) fn resembles(line: &[u8]) -> bool {
    let mut rows = Rows::default();
    rows.push(line, 1).is_ok() && !rows.features.is_empty()
}

/// Whether a feature could be called `name`.
pub(super) fn is_feature_name(name: &str) -> bool {
    let number = name.strip_prefix('V').map(str::parse::<u32>);
    number.is_some_and(|number| number.is_ok())
}

fn number(text: &[u8]) -> Option<f64> {
    match Value::of(text) {
        Value::Plain(number) => Some(number),
        Value::Missing if !text.is_empty() => Some(MISSING),
        _ => None,
    }
}

fn pair(word: &[u8]) -> Option<(u32, f64)> {
    let colon = word.iter().position(|&byte| byte == b':')?;
    let feature = str::from_utf8(&word[..colon]).ok()?.parse().ok()?;
    Some((feature, number(&word[colon + 1..])?))
}

fn shown(word: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(word))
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
    fn push(&mut self, text: &[u8], line: u64) -> Result<(), String> {
        let text = &text[..memchr::memchr(b'#', text).unwrap_or(text.len())];
        let words = text.split(u8::is_ascii_whitespace);
        let mut words = words.filter(|word| !word.is_empty() && !word.starts_with(b"qid:"));
        let Some(label) = words.next() else {
            return Ok(());
        };
        self.values.push(number(label).ok_or_else(|| {
            format!(
                "a LIBSVM row starts with one number, its label, not {}; start notes with #, or pass --format csv for a table",
                shown(label)
            )
        })?);
        self.pairs.clear();
        for word in words {
            self.pairs.push(pair(word).ok_or_else(|| {
                format!(
                    "{} is not feature:value, as in 3:0.5, with a feature number up to {}",
                    shown(word),
                    u32::MAX
                )
            })?);
        }
        self.pairs.sort_unstable_by_key(|&(feature, _)| feature);
        if let Some(twice) = self.pairs.windows(2).find(|two| two[0].0 == two[1].0) {
            return Err(format!("feature {} occurs twice; keep one", twice[0].0));
        }
        for &(feature, value) in &self.pairs {
            self.distinct.insert(feature);
            self.features.push(feature);
            self.values.push(value);
        }
        super::note_line(&mut self.lines, self.lengths.len(), line);
        self.lengths.push(self.pairs.len() as u32);
        let (rows, width) = (self.lengths.len(), self.distinct.len() + 1);
        if width > MAX_COLUMNS || rows.saturating_mul(width) > MAX_LIBSVM_CELLS {
            return Err(format!(
                "{rows} rows of {width} columns are past the limit of {MAX_COLUMNS} columns or {MAX_LIBSVM_CELLS} cells; keep fewer features or rows"
            ));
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
