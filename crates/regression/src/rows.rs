//! Which rows of a table are used, and whether their cells are what they must be.

use formats::{Cell, Table};

use crate::error::{Choice, Error, MAY_BE_LEVEL};

/// The most levels that a category may have: as many as a model has parameters.
pub(crate) const MAX_LEVELS: usize = crate::infer::MAX_PARAMETERS;

/// The rows of a table that are in use.
pub(crate) enum Kept {
    /// As many as the table has.
    All(usize),
    /// These, in order.
    Only(Vec<usize>),
}

impl Kept {
    /// The rows with no missing cell in `columns`. Any other is an error unless `drop_missing`.
    pub(crate) fn complete(
        table: &Table,
        columns: &[usize],
        drop_missing: bool,
    ) -> Result<Self, Error> {
        let suspects: Vec<_> = columns
            .iter()
            .copied()
            .filter(|&j| table.numeric(j).is_err())
            .collect();
        let gap = |row| {
            suspects
                .iter()
                .copied()
                .find(|&j| table.cell(row, j) == Cell::Missing)
        };
        let mut gaps = (0..table.rows()).filter_map(|row| Some((row, gap(row)?)));
        let Some((row, column)) = gaps.next() else {
            return Ok(Self::All(table.rows()));
        };
        let (name, count, rows) = (&table.names()[column], 1 + gaps.count(), table.rows());
        let way_out = match (count == rows, drop_missing) {
            (false, true) => {
                return Ok(Self::Only(
                    (0..rows).filter(|&row| gap(row).is_none()).collect(),
                ));
            }
            (false, false) => {
                format!("fill it in, leave the column out, or drop {count} of {rows} rows")
            }
            (true, _) => {
                "no row is complete, so leave out the columns that are mostly empty".into()
            }
        };
        let keep = doubt_about_gaps(table, column);
        let choice = match (count < rows, keep.is_some()) {
            (true, true) => Some(Choice::DropMissingOrMissing),
            (true, false) => Some(Choice::DropMissing),
            (false, true) => Some(Choice::Missing),
            (false, false) => None,
        };
        let keep = keep.map_or(String::new(), |advice| format!("; {advice}"));
        Err(Error::at(
            table,
            row,
            format!("column {name:?} has a missing value; {way_out}{keep}"),
        )
        .settled_by(choice))
    }

    /// Keeps only the rows that are `wanted`, and gives how many others there were.
    pub(crate) fn retain(&mut self, mut wanted: impl FnMut(usize) -> bool) -> usize {
        let rows: Vec<_> = self.iter().filter(|&row| wanted(row)).collect();
        let dropped = self.len() - rows.len();
        if dropped > 0 {
            *self = Self::Only(rows);
        }
        dropped
    }

    /// Drops the rows with no exposure and no count, which say nothing, and gives how many there were.
    pub(crate) fn drop_unexposed(&mut self, table: &Table, exposure: usize, count: usize) -> usize {
        let values = table.values();
        self.retain(|row| values[[row, exposure]] != 0.0 || values[[row, count]] != 0.0)
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::All(count) => *count,
            Self::Only(rows) => rows.len(),
        }
    }

    /// The table's row that is the `index`th in use.
    #[inline]
    pub(crate) fn row(&self, index: usize) -> usize {
        match self {
            Self::All(_) => index,
            Self::Only(rows) => rows[index],
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// Checks that these rows of `column` hold finite numbers.
    pub(crate) fn check_numeric(&self, table: &Table, column: usize) -> Result<(), Error> {
        let Err(fault) = table.numeric(column) else {
            return Ok(());
        };
        if let Self::All(_) = self {
            return Err(fault.into());
        }
        // The table's first fault may lie in a row that was dropped.
        self.iter().try_for_each(|row| {
            let found = match table.cell(row, column) {
                Cell::Number(number) if number.is_finite() => return Ok(()),
                Cell::Number(number) => number.to_string(),
                Cell::Text(text) => format!("the text {text:?}"),
                Cell::Missing | Cell::Unread => return Err(unread(table, column)),
            };
            let name = &table.names()[column];
            Err(Error::at(
                table,
                row,
                format!(
                    "column {name:?} has {found} where a finite number is needed; correct the cell"
                ),
            ))
        })
    }

    pub(crate) fn weights(&self, table: &Table, name: &str) -> Result<Vec<f64>, Error> {
        numbers(
            table,
            self,
            name,
            "a weight must lie between 0 and 1e15",
            |weight| (0.0..=1e15).contains(&weight),
        )
    }
}

/// The kept cells of the column `name`. Each must be a number that is `allowed`, as `rule` says.
pub(crate) fn numbers(
    table: &Table,
    kept: &Kept,
    name: &str,
    rule: &str,
    allowed: impl Fn(f64) -> bool,
) -> Result<Vec<f64>, Error> {
    let (column, values) = (table.find(name)?, table.values());
    kept.check_numeric(table, column)?;
    let numbers: Vec<_> = kept.iter().map(|row| values[[row, column]]).collect();
    match numbers.iter().position(|&number| !allowed(number)) {
        None => Ok(numbers),
        Some(index) => Err(Error::at(
            table,
            kept.row(index),
            format!("column {name:?} has {}, but {rule}", numbers[index]),
        )),
    }
}

/// The doubt about a text such as `NA` that was taken for a missing cell, if `column` has texts that it could be one of.
pub(crate) fn doubt_about_gaps(table: &Table, column: usize) -> Option<String> {
    let mark = table.missing_text(column)?;
    let has_text = (0..table.rows()).any(|row| matches!(table.cell(row, column), Cell::Text(_)));
    has_text.then(|| format!("{mark:?} {MAY_BE_LEVEL}"))
}

/// Why `column` has a cell with no label: too many texts, or numbers that the reader gave up on.
pub(crate) fn unread(table: &Table, column: usize) -> Error {
    let mut cells = (0..table.rows()).map(|row| table.cell(row, column));
    let first_other = cells.find(|cell| matches!(cell, Cell::Text(_) | Cell::Unread));
    match table.numeric(column) {
        Err(fault) if fault.choice().is_some() || first_other == Some(Cell::Unread) => fault.into(),
        _ => too_many_levels(table, column),
    }
}

pub(crate) fn too_many_levels(table: &Table, column: usize) -> Error {
    let name = &table.names()[column];
    Error::data(
        table,
        format!(
            "column {name:?} has more than {MAX_LEVELS} levels or 1 MB of them, too many for a category; group them, or leave it out"
        ),
    ).settled_by(Choice::Exclude)
}
