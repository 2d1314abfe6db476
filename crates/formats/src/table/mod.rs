//! Named columns over one row-major matrix.

mod cell;
mod convert;
mod libsvm;
mod matrix;
mod sidecar;
pub(crate) mod text;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub use cell::Cell;
pub use convert::{Converted, convert_table};
pub use matrix::Mapped;
pub(crate) use matrix::Matrix;

use crate::error::excerpt;
use crate::input::Input;
use crate::{Error, npy};

/// How a table is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Text separated by commas, semicolons or tabs.
    Csv,
    /// A two-dimensional NumPy array.
    Npy,
    /// Rows of `label feature:value ...`. The columns are `label` and `V1`, `V2`, ... by number.
    Libsvm,
}

impl Format {
    /// The format that a file's name implies, as [`TableOptions::format`] describes.
    pub fn from_name(name: &str) -> Self {
        let name = name.to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.') {
            Some((_, "npy")) => Self::Npy,
            Some((_, "libsvm" | "svm" | "svmlight")) => Self::Libsvm,
            _ => Self::Csv,
        }
    }
}

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableOptions {
    /// By default `.npy` is NumPy, `.libsvm`, `.svm` and `.svmlight` are LIBSVM, and all else is CSV.
    pub format: Option<Format>,
    /// The first row is data, and the columns are `V1`, `V2`, ...
    pub no_header: bool,
    /// A WHATWG label such as `euc-kr`. By default UTF-8; a byte-order mark overrides either.
    pub encoding: Option<String>,
}

impl TableOptions {
    fn format_of(&self, source: &str) -> Format {
        self.format.unwrap_or_else(|| Format::from_name(source))
    }
}

/// Reads the table at `path`, which may be gzipped, or `-` for standard input.
///
/// A `.npy` file of native row-major `f64` is memory-mapped, and must not be written to or shortened
/// while the table or a model built on it lives. The names and levels that [`convert_table`] left
/// beside it are applied, and it is an error if they do not match it.
///
/// # Errors
/// If the file cannot be read, has no rows, is past a limit, or has a malformed or ambiguous
/// layout. Cells that are not numbers are no error until [`Table::numeric`] is asked.
pub fn read_table(path: &Path, options: &TableOptions) -> Result<Table, Error> {
    let table = read(Input::open(path)?, options)?;
    match options.format_of(&table.source) {
        Format::Npy if path != Path::new("-") => sidecar::apply(table, path),
        _ => Ok(table),
    }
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
    read(Input::new(source, reader, None)?, options)
}

fn read(input: Input<'_>, options: &TableOptions) -> Result<Table, Error> {
    match options.format_of(&input.source) {
        Format::Csv => text::read(input, options),
        Format::Libsvm => libsvm::read(input, options),
        Format::Npy => {
            let source = input.source.clone();
            let values = npy::open_matrix(input)?;
            let names = (0..values.view().ncols()).map(numbered_name).collect();
            Ok(Table {
                positional: true,
                ..Table::plain(source, names, values)
            })
        }
    }
}

fn numbered_name(column: usize) -> String {
    format!("V{}", column + 1)
}

/// Records that `row` is on `line`, unless that follows from the row before.
fn note_line(lines: &mut Vec<(usize, u64)>, row: usize, line: u64) {
    if lines
        .last()
        .is_none_or(|&(first, start)| start + (row - first) as u64 != line)
    {
        lines.push((row, line));
    }
}

/// Named columns over one row-major matrix, in which every cell that is not a number is a NaN.
#[derive(Clone, Debug)]
pub struct Table {
    source: String,
    names: Vec<String>,
    values: Matrix,
    libsvm: bool,
    positional: bool,
    /// By column, the distinct texts. Empty unless the table came from text, as are the next two.
    texts: Vec<Vec<String>>,
    /// By column, the line and the reason if its numbers are ambiguous.
    doubts: Vec<Option<(u64, String)>>,
    /// The first row of each run of consecutive lines, and its line.
    lines: Vec<(usize, u64)>,
    /// By column, the first row that is not finite: one pass serves all columns.
    first_faults: OnceLock<Vec<Option<usize>>>,
}

impl Table {
    /// Names the columns of `values`. A NaN is a missing cell.
    ///
    /// # Errors
    /// If there is not one name for each column, or a name occurs twice.
    pub fn from_matrix(
        names: impl IntoIterator<Item: Into<String>>,
        values: Array2<f64>,
    ) -> Result<Self, Error> {
        let source = "the table";
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if names.len() != values.ncols() {
            return Err(Error::file(
                source,
                format!(
                    "there are {} names for {} columns",
                    names.len(),
                    values.ncols()
                ),
            ));
        }
        match text::repeated_name(&names) {
            Some(problem) => Err(Error::file(source, problem)),
            None => Ok(Self::plain(source.into(), names, values)),
        }
    }

    fn plain(source: String, names: Vec<String>, values: impl Into<Matrix>) -> Self {
        Self {
            source,
            names,
            values: values.into(),
            libsvm: false,
            positional: false,
            texts: Vec::new(),
            doubts: Vec::new(),
            lines: Vec::new(),
            first_faults: OnceLock::new(),
        }
    }

    /// The file's name, for messages.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether `name` is a LIBSVM feature that occurs in no row: it has no column, and is 0.
    pub fn is_implicit_zero(&self, name: &str) -> bool {
        self.libsvm && libsvm::is_feature_name(name) && !self.names.iter().any(|own| own == name)
    }

    /// The table with a column of zeros for each of `names` that [is one](Self::is_implicit_zero).
    pub fn with_zero_features<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Cow<'_, Self> {
        let absent = names.into_iter().filter(|name| self.is_implicit_zero(name));
        let all: Vec<_> = self
            .names
            .iter()
            .cloned()
            .chain(absent.map(String::from))
            .collect();
        if all.len() == self.names.len() {
            return Cow::Borrowed(self);
        }
        let cell = |place| self.values().get(place).copied().unwrap_or(0.0);
        let values = Array2::from_shape_fn((self.rows(), all.len()), cell);
        Cow::Owned(Self {
            libsvm: true,
            lines: self.lines.clone(),
            ..Self::plain(self.source.clone(), all, values)
        })
    }

    /// Whether the file had no header, so that a column's name is only its position.
    pub fn is_positional(&self) -> bool {
        self.positional
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values().nrows()
    }

    /// The columns' names: `V1`, `V2`, ... without a header, and empty where the header is.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Rows by columns, row-major.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The cells, if they were left in a memory-mapped file.
    pub fn mapped(&self) -> Option<&Mapped> {
        match &self.values {
            Matrix::Owned(_) => None,
            Matrix::Mapped(mapped) => Some(mapped),
        }
    }

    /// The row-major matrix itself, which is a copy only if it was [mapped](Self::mapped).
    pub fn into_values(self) -> Array2<f64> {
        match self.values {
            Matrix::Owned(values) => values,
            Matrix::Mapped(_) => self.values().to_owned(),
        }
    }

    /// What a cell holds. Outside the table it is missing.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let texts = self.texts.get(column).map(Vec::as_slice);
        self.values()
            .get((row, column))
            .map_or(Cell::Missing, |&value| Cell::unbox(value, texts))
    }

    /// Where `row` (counted from 0) is in the file: `line 17` in text, or else `row 16`.
    pub fn place(&self, row: usize) -> String {
        match self.lines[..self.lines.partition_point(|&(first, _)| first <= row)].last() {
            Some(&(first, line)) => format!("line {}", line.saturating_add((row - first) as u64)),
            None => format!("row {}", row.saturating_add(1)),
        }
    }

    /// How many rows come before `line`, which is not itself a row.
    pub(crate) fn rows_above(&self, line: u64) -> usize {
        let below = self.lines.iter().find(|&&(_, start)| start > line);
        below.map_or(self.rows(), |&(row, _)| row)
    }

    /// The column called `name`, or else the only one called so when case is ignored.
    ///
    /// # Errors
    /// If there is none. The message gives the nearest name.
    pub fn find(&self, name: &str) -> Result<usize, Error> {
        let named = || {
            self.names
                .iter()
                .enumerate()
                .filter(|(_, name)| !name.is_empty())
        };
        if let Some((column, _)) = named().find(|(_, other)| *other == name) {
            return Ok(column);
        }
        let lower = name.trim().nfc().collect::<String>().to_lowercase();
        let mut alike = named().filter(|(_, other)| other.to_lowercase() == lower);
        let hint = match (alike.next(), alike.next()) {
            (Some((column, _)), None) => return Ok(column),
            (Some((_, one)), Some((_, other))) => {
                format!("choose between {} and {}", excerpt(one), excerpt(other))
            }
            _ => {
                let nearest = named()
                    .min_by_key(|(_, other)| strsim::osa_distance(&lower, &other.to_lowercase()));
                nearest.map_or("its columns have no names".into(), |(_, other)| {
                    format!("the nearest name is {}", excerpt(other))
                })
            }
        };
        Err(Error::NoColumn {
            file: self.source.clone(),
            name: name.into(),
            hint,
        })
    }

    /// Checks that every cell of `column` is a finite number.
    ///
    /// # Errors
    /// Names the first cell that is not, or the number whose decimal mark is ambiguous.
    pub fn numeric(&self, column: usize) -> Result<(), Error> {
        let label = match self.names.get(column) {
            None => {
                return Err(Error::file(
                    &self.source,
                    format!("there are only {} columns", self.names.len()),
                ));
            }
            Some(name) if name.is_empty() => (column + 1).to_string(),
            Some(name) => excerpt(name),
        };
        if let Some(Some((line, doubt))) = self.doubts.get(column) {
            return Err(Error::line(
                &self.source,
                *line,
                format!("column {label} {doubt}"),
            ));
        }
        let Some(row) = self
            .first_faults
            .get_or_init(|| first_faults(self.values()))[column]
        else {
            return Ok(());
        };
        let fault = match self.cell(row, column) {
            Cell::Text(text) => format!(
                "has the text {} where a number is needed; correct the cell",
                excerpt(text)
            ),
            Cell::Number(number) => {
                format!("has {number} where a finite number is needed; correct the cell")
            }
            Cell::Missing | Cell::Unread => {
                "has a missing value; fill it in, remove the row".into()
            }
        };
        Err(Error::At {
            file: self.source.clone(),
            place: self.place(row),
            problem: format!("column {label} {fault} or leave the column out"),
        })
    }
}

fn first_faults(values: ArrayView2<'_, f64>) -> Vec<Option<usize>> {
    let mut faults = vec![None; values.ncols()];
    for (index, row) in values.rows().into_iter().enumerate() {
        // No early exit, so that the usual case runs as vector code.
        if !row.fold(true, |finite, value| finite & value.is_finite()) {
            for (fault, value) in faults.iter_mut().zip(row) {
                *fault = fault.or((!value.is_finite()).then_some(index));
            }
        }
    }
    faults
}
