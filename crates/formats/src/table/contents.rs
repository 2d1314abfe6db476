//! Named columns over one row-major matrix.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2, Axis};
use unicode_normalization::UnicodeNormalization;

use super::cell::Cell;
use super::column::Column;
use super::spelling::Label;
use crate::error::{Choice, Error, Fault, excerpt};
use crate::mapped::Mapped;
use crate::matrix::Matrix;
use crate::reading::Reading;
use crate::text::{Decimal, Unit, is_compact_date, is_row_index, thousands_note};

pub(super) fn numbered_name(column: usize) -> String {
    format!("V{}", column + 1)
}

/// Records that `row` is on `line`, unless that follows from the row before.
pub(super) fn note_line(lines: &mut Vec<(usize, u64)>, row: usize, line: u64) {
    if lines
        .last()
        .is_none_or(|&(first, start)| start + (row - first) as u64 != line)
    {
        lines.push((row, line));
    }
}

/// Refuses the first name that occurs twice. Any number of columns may be unnamed.
pub(super) fn check_names(names: &[String]) -> Result<(), String> {
    let mut seen = HashSet::new();
    match names
        .iter()
        .find(|name| !name.is_empty() && !seen.insert(*name))
    {
        Some(name) => Err(format!(
            "two columns are named {}; give each its own name",
            excerpt(name)
        )),
        None => Ok(()),
    }
}

/// Named columns over one row-major matrix, in which every cell that is not a number is a NaN.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) source: String,
    pub(super) names: Vec<String>,
    pub(super) values: Matrix,
    pub(super) libsvm: bool,
    pub(super) positional: bool,
    /// Empty for a matrix of plain numbers.
    pub(super) columns: Vec<Column>,
    /// The first row of each run of consecutive lines, and its line.
    pub(super) lines: Vec<(usize, u64)>,
    pub(super) passed_over: Vec<String>,
    /// By column, the first row that is not finite: one pass serves all columns.
    pub(super) first_faults: OnceLock<Vec<Option<usize>>>,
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
        check_names(&names).map_err(|problem| Error::file(source, problem))?;
        Ok(Self::plain(source.into(), names, values))
    }

    pub(super) fn plain(source: String, names: Vec<String>, values: impl Into<Matrix>) -> Self {
        Self {
            source,
            names,
            values: values.into(),
            libsvm: false,
            positional: false,
            columns: Vec::new(),
            lines: Vec::new(),
            passed_over: Vec::new(),
            first_faults: OnceLock::new(),
        }
    }

    /// The file's name, for messages.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether `name` is a LIBSVM feature that occurs in no row: it has no column, and is 0.
    pub fn is_implicit_zero(&self, name: &str) -> bool {
        let is_feature = name
            .strip_prefix('V')
            .is_some_and(|number| number.parse::<u32>().is_ok());
        self.libsvm && is_feature && !self.names.iter().any(|own| own == name)
    }

    /// Whether the table came from LIBSVM text, whose columns are only the features that occur.
    pub fn is_libsvm(&self) -> bool {
        self.libsvm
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
        self.values.into_owned()
    }

    /// What a cell holds. Outside the table it is missing.
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let texts = self.columns.get(column).map(|column| &column.texts[..]);
        self.values()
            .get((row, column))
            .map_or(Cell::Missing, |&value| Cell::unbox(value, texts))
    }

    /// A cell as it was spelled, for a column that turns out to hold categories.
    ///
    /// There is none for a missing cell, nor in a column with over [`MAX_TEXTS`](crate::MAX_TEXTS)
    /// texts or [`MAX_LEVELS`](crate::MAX_LEVELS) irregular spellings.
    ///
    /// ```
    /// let text = "code\n038.1\n38.1\n";
    /// let table = formats::read_table_from(text.as_bytes(), "codes.csv", &Default::default())?;
    /// assert_eq!(table.cell(0, 0), table.cell(1, 0));
    /// assert_eq!(table.label(0, 0).unwrap().to_string(), "038.1");
    /// assert_eq!(table.label(1, 0).unwrap().to_string(), "38.1");
    /// # Ok::<(), formats::Error>(())
    /// ```
    pub fn label(&self, row: usize, column: usize) -> Option<Label<'_>> {
        match (self.cell(row, column), self.columns.get(column)) {
            (Cell::Number(number), Some(column)) => column.writing.spellings.label(row, number),
            (Cell::Number(number), None) => Some(Label::of_number(number)),
            (Cell::Text(text), _) => Some(Label::of_text(self.values()[[row, column]], text)),
            (Cell::Missing | Cell::Unread, _) => None,
        }
    }

    /// Whether cells of `column` with the same bits in [`values`](Self::values) surely have the same
    /// [label](Self::label), so that the bits can stand for it.
    pub fn is_spelled_alike(&self, column: usize) -> bool {
        self.columns
            .get(column)
            .is_none_or(|column| !column.writing.spellings.has_records())
    }

    /// What every number of `column` was written with, if anything.
    pub fn unit(&self, column: usize) -> Option<&Unit> {
        self.columns.get(column)?.writing.unit.as_ref()
    }

    /// The decimal mark that `column` was read with, if any of its numbers has a point or a comma.
    pub fn decimal(&self, column: usize) -> Option<Decimal> {
        self.columns.get(column)?.writing.decimal
    }

    /// The first text in `column` that was taken for a missing cell, such as `NA`.
    pub fn missing_text(&self, column: usize) -> Option<&str> {
        self.columns.get(column)?.writing.missing.as_deref()
    }

    /// What whoever uses `column` as numbers should be told, a sentence each: that a unit was
    /// dropped, that a mark was taken for thousands, or that the numbers look like codes or dates.
    pub fn notes_on_numbers(&self, column: usize) -> Vec<String> {
        let Some(Column { writing, .. }) = self.columns.get(column) else {
            return Vec::new();
        };
        let name = excerpt(&self.names[column]);
        let unit = writing.unit.as_ref().map(|unit| match unit {
            Unit::Days => format!("The dates in {name} are read as {unit}."),
            Unit::Sign(sign) => format!("{name} is read as numbers, in units of {sign}."),
        });
        let thousands = (writing.thousands.as_ref()).map(|cell| thousands_note(&name, cell));
        let codes = (unit.is_none() && writing.spellings.has_leading_zeros()).then(|| {
            format!("{name} is read as numbers, though it has zeros in front as codes do.")
        });
        let numbers = || {
            self.values()
                .index_axis_move(Axis(1), column)
                .into_iter()
                .filter(|cell| !cell.is_nan())
        };
        let are_dates = unit.is_none() && numbers().all(|&cell| is_compact_date(cell));
        let dates = numbers().next().filter(|_| are_dates).map(|first| {
            format!("{name} is read as plain numbers, though {first} and the rest look like dates; to count days, write them as in 2024-01-31.")
        });
        [unit, thousands, codes, dates]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Whether `column` only names the rows: it comes first, and has no name or one that pandas or R
    /// give such a column.
    pub fn is_row_index(&self, column: usize) -> bool {
        column == 0 && self.names.first().is_some_and(|name| is_row_index(name))
    }

    /// Starts the line that says how the table was read: its rows, and the title that was left out.
    pub fn reading(&self) -> Reading {
        let mut reading = Reading::of(format!("{} rows", self.rows()));
        reading.leave_out(&self.passed_over);
        reading
    }

    pub(crate) fn passed_over(&self) -> &[String] {
        &self.passed_over
    }

    /// A column's name, or what it is if it has none.
    pub fn describe(&self, column: usize) -> String {
        match self.names.get(column) {
            _ if self.is_row_index(column) => "the row index".into(),
            Some(name) if !name.is_empty() => name.clone(),
            _ => format!("column {}", column + 1),
        }
    }

    /// Where `row` (counted from 0) is in the file: `line 17` in text, or else `row 16`.
    pub fn place(&self, row: usize) -> String {
        super::places::place(&self.lines, row)
    }

    /// The same for every row.
    pub fn places(&self) -> super::Places {
        super::Places(self.lines.clone())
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
        if let Some(Column { doubt, writing, .. }) = self.columns.get(column) {
            if let Some((line, doubt)) = doubt {
                let fault = Fault::settled_by(Choice::Decimal, format!("column {label} {doubt}"));
                return Err(Error::line(&self.source, *line, fault));
            }
            if let Some(what) = &writing.foreign {
                let problem =
                    format!("column {label} holds {what}, which are not read; leave it out");
                return Err(Error::file(&self.source, problem));
            }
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
            Cell::Unread => {
                "mixes numbers that have a unit with other cells; write them all alike".into()
            }
            Cell::Missing => "has a missing value; fill it in, remove the row".into(),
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
