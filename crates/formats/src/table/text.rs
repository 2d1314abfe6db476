//! A table from delimited text.

use std::collections::HashSet;

use ndarray::Array2;

use super::cell::{Interner, MISSING, UNREAD};
use super::{Table, TableOptions, libsvm, note_line, numbered_name};
use crate::Error;
use crate::delimited::{Delimited, Marks, Record, Value};
use crate::error::excerpt;
use crate::input::Input;

pub(super) fn read(input: Input<'_>, options: &TableOptions) -> Result<Table, Error> {
    let source = input.source.clone();
    let header = !options.no_header;
    let mut text = Delimited::open(input, options.encoding.as_deref(), header)?;
    read_rows(&mut text, &source, header)
}

pub(crate) fn read_rows(
    text: &mut Delimited<'_>,
    source: &str,
    header: bool,
) -> Result<Table, Error> {
    stream_rows(text, source, header, usize::MAX, &mut |_, _| Ok(()))
}

/// Hands `spill` the rows held, and their width, whenever they reach `limit` cells. The table has the
/// rows that are left.
pub(super) fn stream_rows(
    text: &mut Delimited<'_>,
    source: &str,
    header: bool,
    limit: usize,
    spill: &mut impl FnMut(&[f64], usize) -> Result<(), Error>,
) -> Result<Table, Error> {
    let opens_with_data = text.opens_with_data();
    let first = text
        .next_record()?
        .ok_or_else(|| Error::file(source, "the file holds no table"))?;
    if first.used() == 1 && libsvm::resembles(first.field(0)) {
        let problem = "this looks like LIBSVM text; fit it with --format libsvm";
        return Err(Error::line(source, first.line, problem));
    }
    let mut rows = Rows::shaped_like(source, first);
    let mut names = Vec::new();
    if !header {
        rows.push(first)?;
    } else if opens_with_data {
        return Err(Error::line(
            source,
            first.line,
            "the header looks like a row of data; pass --no-header if it is one, or else name the columns with words, on a line that does not start with #",
        ));
    } else {
        names = column_names(source, first)?;
    }
    while let Some(record) = text.next_record()? {
        if rows.values.len() >= limit {
            spill(&rows.values, rows.marks.len())?;
            rows.values.clear();
            rows.lines.clear();
            rows.count = 0;
        }
        rows.push(record)?;
        rows.push_plain_run(text, limit);
    }
    let width = rows.marks.len();
    if rows.count == 0 {
        return Err(Error::file(source, "there is a header but no rows"));
    }
    names.extend((names.len()..width).map(|column| {
        if header {
            String::new()
        } else {
            numbered_name(column)
        }
    }));

    rows.values.shrink_to_fit();
    let doubts = Marks::doubts(&rows.marks, text.separator());
    if doubts.iter().any(Option::is_some) {
        rows.values
            .chunks_mut(width)
            .for_each(|row| blank_doubts(row, &doubts));
    }
    let values = Array2::from_shape_vec((rows.count, width), rows.values)
        .map_err(|error| Error::file(source, error.to_string()))?;
    let texts = rows.texts.into_iter().map(Interner::into_texts).collect();
    Ok(Table {
        texts,
        doubts,
        positional: !header,
        lines: rows.lines,
        ..Table::plain(source.into(), names, values)
    })
}

/// Withdraws a row's numbers in the columns whose marks are ambiguous.
pub(super) fn blank_doubts(row: &mut [f64], doubts: &[Option<(u64, String)>]) {
    for (value, doubt) in row.iter_mut().zip(doubts) {
        if doubt.is_some() && !value.is_nan() {
            *value = UNREAD;
        }
    }
}

fn column_names(source: &str, header: Record<'_>) -> Result<Vec<String>, Error> {
    let error = |problem: &str| Error::line(source, header.line, problem);
    let names = (0..header.used()).map(|index| header.text(index).map(String::from));
    let names: Vec<String> = names.collect::<Result<_, _>>().map_err(error)?;
    match repeated_name(&names) {
        Some(problem) => Err(error(&problem)),
        None => Ok(names),
    }
}

/// The complaint about the first name that occurs twice. Any number of columns may be unnamed.
pub(super) fn repeated_name(names: &[String]) -> Option<String> {
    let mut seen = HashSet::new();
    let name = names
        .iter()
        .find(|name| !name.is_empty() && !seen.insert(*name))?;
    Some(format!(
        "two columns are named {}; give each its own name",
        excerpt(name)
    ))
}

/// The matrix as it grows.
struct Rows<'a> {
    source: &'a str,
    first_line: u64,
    /// The fields of the first record, with and without its trailing empty ones.
    first_fields: usize,
    first_used: usize,
    count: usize,
    values: Vec<f64>,
    marks: Vec<Marks>,
    texts: Vec<Interner>,
    lines: Vec<(usize, u64)>,
}

impl<'a> Rows<'a> {
    fn shaped_like(source: &'a str, first: Record<'_>) -> Self {
        let width = first.used();
        Self {
            source,
            first_line: first.line,
            first_fields: first.len(),
            first_used: width,
            count: 0,
            values: Vec::new(),
            marks: vec![Marks::default(); width],
            texts: vec![Interner::default(); width],
            lines: Vec::new(),
        }
    }

    fn push(&mut self, record: Record<'_>) -> Result<(), Error> {
        let (line, used) = (record.line, record.used());
        if record.len() < self.first_used
            || (used > self.first_used && record.len() != self.first_fields)
        {
            return Err(Error::line(
                self.source,
                line,
                format!(
                    "there are {} fields, but line {} has {}; give every row the same number, put quotes round cells that hold the separator, and start notes with #",
                    record.len(),
                    self.first_line,
                    self.first_fields
                ),
            ));
        }
        if used > self.marks.len() {
            self.widen(used);
        }
        self.values
            .try_reserve(self.marks.len())
            .map_err(|_| Error::line(self.source, line, "the table does not fit in memory"))?;
        for (column, marks) in self.marks.iter_mut().enumerate() {
            self.values
                .push(match marks.read(record.field(column), line) {
                    Value::Plain(number) | Value::Comma(number) => number,
                    Value::Missing => MISSING,
                    Value::Text => {
                        let text = record
                            .text(column)
                            .map_err(|problem| Error::line(self.source, line, problem))?;
                        self.texts[column].boxed(&text)
                    }
                });
        }
        self.close_row(line);
        Ok(())
    }

    /// After a row of numbers, takes those that follow by the fast path, up to `limit` cells.
    fn push_plain_run(&mut self, text: &mut Delimited<'_>, limit: usize) {
        let width = self.marks.len();
        let last_row = &self.values[self.values.len() - width..];
        // A widened table needs its rows' field counts checked against the first record's.
        if width == self.first_used && !last_row.iter().any(|value| value.is_nan()) {
            while self.values.len() < limit
                && let Some(line) = text.plain_row(&mut self.marks, &mut self.values)
            {
                self.close_row(line);
            }
        }
    }

    fn close_row(&mut self, line: u64) {
        note_line(&mut self.lines, self.count, line);
        self.count += 1;
    }

    /// Makes room for trailing columns that were empty until now.
    fn widen(&mut self, width: usize) {
        let old = self.marks.len();
        self.values.resize(self.count * width, MISSING);
        for row in (0..self.count).rev() {
            self.values
                .copy_within(row * old..(row + 1) * old, row * width);
            self.values[row * width + old..(row + 1) * width].fill(MISSING);
        }
        self.marks.resize_with(width, Marks::default);
        self.texts.resize_with(width, Interner::default);
    }
}
