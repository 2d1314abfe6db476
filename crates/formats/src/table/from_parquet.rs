//! A table from Parquet, with the cells that it would have as CSV.

use super::cell::{MISSING, UNREAD};
use super::column::Place;
use super::contents::{Table, check_names};
use super::rows::{Revisions, Rows, Spill};
use crate::error::Error;
use crate::input::Input;
use crate::parquet::{Datum, Parquet};
use crate::text::{Conventions, Notation, decoded};

pub(super) fn stream_rows(
    input: Input<'_>,
    conventions: &Conventions,
    spill: Option<Spill<'_>>,
) -> Result<(Table, Revisions), Error> {
    let source = input.source.clone();
    let mut file = Parquet::open(input)?;
    let names = file.names();
    check_names(&names).map_err(|problem| Error::file(&source, problem))?;
    let width = names.len();
    let mut rows = Rows::new(&source, Notation::new(conventions), width, spill);
    for (index, column) in rows.columns.iter_mut().enumerate() {
        if let Some(what) = file.foreign(index) {
            column.set_foreign(what.into());
        }
    }
    while let Some(count) = file.next_batch()? {
        rows.reserve(count)?;
        let start = rows.values.len();
        rows.values.resize(start + count * width, UNREAD);
        for (index, column) in rows.columns.iter_mut().enumerate() {
            let cells = &mut rows.values[start + index..];
            let visited = file.visit(index, |offset, datum| {
                let row = rows.count + offset;
                cells[offset * width] = match datum {
                    Datum::Number(number)
                        if !number.is_nan() && !rows.notation.is_missing_number(number) =>
                    {
                        number
                    }
                    Datum::Number(_) | Datum::Missing => MISSING,
                    Datum::Text(bytes) => {
                        // As in the CSV file, whose first line is the header.
                        let line = row as u64 + 2;
                        let field = bytes.trim_ascii();
                        column.read(
                            &rows.notation,
                            field,
                            || decoded(field),
                            Place { row, line },
                        )?
                    }
                };
                Ok(())
            });
            visited.map_err(|_| {
                Error::file(
                    &source,
                    format!("column {:?} is not UTF-8 text", names[index]),
                )
            })?;
        }
        rows.count += count;
    }
    rows.finish(names, b',')
}
