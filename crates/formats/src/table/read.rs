//! Reading a table in any format.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::cell::{Cell, MISSING};
use super::contents::{Table, numbered_name};
use super::rows::{Revisions, Spill};
use super::{from_text, libsvm, sidecar};
use crate::error::Error;
use crate::format::Format;
use crate::input::Input;
use crate::npy;
use crate::text::{Content, Conventions, Delimited, Notation, Scanner, Value};

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableOptions {
    /// By default, what the file's first bytes declare, or else [its name](Format::from_name).
    pub format: Option<Format>,
    /// The first row is data, and the columns are `V1`, `V2`, ...
    pub no_header: bool,
    /// A WHATWG label such as `euc-kr`. By default UTF-8; a byte-order mark overrides either.
    pub encoding: Option<String>,
    /// How missing cells, numbers and comments are written.
    #[serde(flatten)]
    pub conventions: Conventions,
}

/// Reads the table at `path`, which may be gzipped, or `-` for standard input.
///
/// A `.npy` file of native row-major `f64` is memory-mapped, and must not be written to or shortened
/// while the table or a model built on it lives: see [`Watch`](crate::Watch) and
/// [`exit_on_truncation`](crate::exit_on_truncation). The names and levels that
/// [`convert_table`](crate::convert_table) left beside it are applied, and it is an error if they do
/// not match it.
///
/// # Errors
/// If the file cannot be read, has no rows, is past a limit, or has a malformed or ambiguous
/// layout. Cells that are not numbers are no error until [`Table::numeric`] is asked.
pub fn read_table(path: &Path, options: &TableOptions) -> Result<Table, Error> {
    read_input(
        Input::open(path)?,
        options,
        Some(path).filter(|path| *path != Path::new("-")),
    )
}

/// As [`read_table`], from any reader or byte slice. `source` stands for the file's name.
///
/// ```
/// use formats::{TableOptions, read_table_from};
///
/// let text = "Trial 4\n\ndose;cured\n0,5;0\n1,25;1\n";
/// let table = read_table_from(text.as_bytes(), "trial.csv", &TableOptions::default())?;
/// let dose = table.find("Dose")?;
/// table.numeric(dose)?;
/// assert_eq!(table.values()[[1, dose]], 1.25);
/// # Ok::<(), formats::Error>(())
/// ```
///
/// # Errors
/// As [`read_table`].
pub fn read_table_from(
    reader: impl Read,
    source: &str,
    options: &TableOptions,
) -> Result<Table, Error> {
    read_input(Input::new(source, reader, None)?, options, None)
}

/// `path` is where to look for the names of an array's columns.
pub(crate) fn read_input(
    input: Input<'_>,
    options: &TableOptions,
    path: Option<&Path>,
) -> Result<Table, Error> {
    let notation = Notation::new(&options.conventions);
    match input.format(options.format) {
        Format::Csv | Format::Parquet => Ok(stream(input, options, None)?.0),
        Format::Libsvm => {
            libsvm::read(Scanner::new(input, options.encoding.as_deref())?, &notation)
        }
        Format::Npy => {
            let source = input.source.clone();
            let values = npy::open_matrix(input)?;
            let names = (0..values.view().ncols()).map(numbered_name).collect();
            let mut table = Table::plain(source, names, values);
            table.positional = true;
            if let Some(path) = path {
                table = sidecar::apply(table, path)?;
            }
            Ok(match options.conventions.missing {
                Some(_) => without_marks_of_missing(table, &notation),
                None => table,
            })
        }
    }
}

/// Reads delimited text or Parquet. With `spill`, the table has only the rows that it was not given.
pub(super) fn stream(
    input: Input<'_>,
    options: &TableOptions,
    spill: Option<Spill<'_>>,
) -> Result<(Table, Revisions), Error> {
    if input.format(options.format) == Format::Parquet {
        #[cfg(feature = "parquet")]
        return super::from_parquet::stream_rows(input, &options.conventions, spill);
        #[cfg(not(feature = "parquet"))]
        return Err(crate::parquet::unavailable(&input));
    }
    let scanner = Scanner::new(input, options.encoding.as_deref())?;
    let mut text = Delimited::open(scanner, &options.conventions, Content::Table)?;
    from_text::stream_rows(&mut text, !options.no_header, spill)
}

/// An array with its cells that stand for a missing one made missing. It is copied only if it has any.
fn without_marks_of_missing(mut table: Table, notation: &Notation) -> Table {
    let is_mark = |&(row, column): &(usize, usize)| match table.cell(row, column) {
        Cell::Number(number) => notation.is_missing_number(number),
        Cell::Text(text) => notation.value(text.as_bytes()) == Value::Missing,
        Cell::Missing | Cell::Unread => false,
    };
    let marked: Vec<_> = ndarray::indices(table.values().dim())
        .into_iter()
        .filter(is_mark)
        .collect();
    if !marked.is_empty() {
        let mut values = table.values.into_owned();
        for cell in marked {
            values[cell] = MISSING;
        }
        table.values = values.into();
    }
    table
}
