//! A table from delimited text.

use super::contents::{Table, check_names, numbered_name};
use super::libsvm;
use super::rows::{Revisions, Rows, Spill};
use crate::error::{Choice, Error, Fault};
use crate::text::{Delimited, Record};

/// Reads all of `text`, whose title has not been skipped yet.
pub(crate) fn read_rows(text: &mut Delimited<'_>, header: bool) -> Result<Table, Error> {
    Ok(stream_rows(text, header, None)?.0)
}

pub(super) fn stream_rows(
    text: &mut Delimited<'_>,
    header: bool,
    spill: Option<Spill<'_>>,
) -> Result<(Table, Revisions), Error> {
    let source = text.source().to_owned();
    if let Some(first) = text
        .sample()
        .first()
        .filter(|first| libsvm::resembles(first.text.as_bytes()))
    {
        let fault = Fault::settled_by(Choice::Libsvm, "this looks like LIBSVM text");
        return Err(Error::line(&source, first.line, fault));
    }
    text.skip_title(Some(header));
    let Some(first) = text.sample().first() else {
        // Reading on names the fault of a record that could not be sampled.
        text.next_record()?;
        return Err(Error::file(source, "the file holds no table"));
    };
    let row_names = usize::from(text.has_row_names());
    let widths = Widths {
        line: first.line,
        fields: first.fields + row_names,
        used: first.cells.len() + row_names,
    };
    let mut names = if header {
        column_names(text, widths.line)?
    } else {
        Vec::new()
    };
    if !header {
        text.check_first_row()?;
    }

    let mut rows = Rows::new(&source, text.notation.clone(), widths.used, spill);
    while let Some(record) = text.next_record()? {
        widths
            .check(record)
            .map_err(|problem| Error::line(&source, record.line, problem))?;
        push(&mut rows, record)?;
        // A widened table needs its rows' field counts checked against the first record's.
        if rows.columns.len() == widths.used {
            push_plain_run(&mut rows, text);
        }
    }
    let unnamed = |column| {
        if header {
            String::new()
        } else {
            numbered_name(column)
        }
    };
    names.extend((names.len()..rows.columns.len()).map(unnamed));
    let (mut table, revisions) = rows.finish(names, text.separator())?;
    table.positional = !header;
    table.passed_over = text.passed_over();
    Ok((table, revisions))
}

/// The names in the first record, which is on `line`, or else in the comment above it.
fn column_names(text: &mut Delimited<'_>, line: u64) -> Result<Vec<String>, Error> {
    let names = if text.opens_with_data() {
        text.commented_header().ok_or_else(|| {
            let problem = "the header looks like a row of data; name the columns with words";
            Error::line(
                text.source(),
                line,
                Fault::settled_by(Choice::NoHeader, problem),
            )
        })?
    } else {
        text.header()?
    };
    check_names(&names).map_err(|problem| Error::line(text.source(), line, problem))?;
    Ok(names)
}

/// The first record's line, and its fields with and without the empty ones at its end.
struct Widths {
    line: u64,
    fields: usize,
    used: usize,
}

impl Widths {
    fn check(&self, record: Record<'_>) -> Result<(), String> {
        if record.len() == self.fields || (record.len() >= self.used && record.used() <= self.used)
        {
            return Ok(());
        }
        Err(format!(
            "there are {} fields, but line {} has {}; give every row the same number, put quotes round cells that hold the separator, and start notes with #",
            record.len(),
            self.line,
            self.fields
        ))
    }
}

fn push(rows: &mut Rows<'_>, record: Record<'_>) -> Result<(), Error> {
    if record.used() > rows.columns.len() {
        rows.widen(record.used());
    }
    rows.reserve(1)?;
    let place = rows.place(record.line);
    let is_plain = rows.notation.is_plain();
    for (index, column) in rows.columns.iter_mut().enumerate() {
        if let Some(found) = record
            .short_number(index)
            .filter(|_| is_plain && !column.has_unit())
        {
            column.note_leading(found, record.field(index), place);
            rows.values.push(found.number);
            continue;
        }
        let value = column.read(
            &rows.notation,
            record.field(index),
            || record.text(index),
            place,
        );
        rows.values
            .push(value.map_err(|fault| Error::line(&rows.source, record.line, fault))?);
    }
    rows.close_row(record.line);
    Ok(())
}

/// After a row of bare numbers, takes those that follow by the fast path.
fn push_plain_run(rows: &mut Rows<'_>, text: &mut Delimited<'_>) {
    let last_row = &rows.values[rows.values.len() - rows.columns.len()..];
    let mut cells = last_row.iter().zip(&rows.columns);
    if !rows.notation.is_plain() || cells.any(|(value, column)| value.is_nan() || column.has_unit())
    {
        return;
    }
    while !rows.is_full() {
        let place = rows.place(text.line());
        let read = text.plain_row(
            &mut rows.columns,
            &mut rows.values,
            |column, found, field| {
                column.note_leading(found, field, place);
            },
        );
        if !read {
            return;
        }
        rows.close_row(place.line);
    }
}
