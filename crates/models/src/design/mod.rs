//! The predictors of a regression, in the layouts that its passes over the data need.

mod block;
mod dense;
mod panels;
mod shared;
mod sparse;
mod summary;

use ndarray::ArrayView2;

use crate::Error;
pub use block::BLOCK;
pub(crate) use block::{Block, Layout, Rows};
use dense::Dense;
pub(crate) use panels::Panels;
use shared::Shared;
pub(crate) use sparse::Sparse;
pub use summary::ColumnSummary;

/// The `f64` in a cache line, and in the widest register.
pub(crate) const LINE: usize = 8;

/// A matrix of finite predictors, one row for each observation, stored dense or sparse.
#[derive(Debug)]
pub struct Design {
    rows: usize,
    columns: usize,
    pub(crate) storage: Storage,
}

#[derive(Debug)]
pub(crate) enum Storage {
    Dense(Dense),
    Shared(Shared),
    Sparse(Sparse),
}

impl Design {
    /// Copies `predictors`, an array of rows by columns.
    ///
    /// # Errors
    /// If an entry is not finite, or memory is short.
    pub fn new(predictors: ArrayView2<'_, f64>) -> Result<Self, Error> {
        Self::from_rows(predictors.nrows(), predictors.ncols(), |row, out| {
            ndarray::aview_mut1(out).assign(&predictors.row(row));
        })
    }

    /// A dense matrix. `fill(row, out)` is called for each row in turn, with `out` all zero.
    ///
    /// # Errors
    /// If an entry is not finite, or memory is short.
    pub fn from_rows(
        rows: usize,
        columns: usize,
        fill: impl FnMut(usize, &mut [f64]),
    ) -> Result<Self, Error> {
        Ok(Self {
            rows,
            columns,
            storage: Storage::Dense(Dense::new(rows, columns, fill)?),
        })
    }

    /// A sparse matrix, which is the quicker kind when about seven entries in eight are zero.
    /// `fill(row, out)` is called for each row in turn, and pushes (column, value) pairs. Those of one column add up.
    ///
    /// # Errors
    /// If an entry is not finite or lies outside the columns.
    pub fn from_sparse_rows(
        rows: usize,
        columns: usize,
        fill: impl FnMut(usize, &mut Vec<(usize, f64)>),
    ) -> Result<Self, Error> {
        Ok(Self {
            rows,
            columns,
            storage: Storage::Sparse(Sparse::new(rows, columns, fill)?),
        })
    }

    /// Reads the columns `used` of a row-major `matrix` that is `width` wide, without a copy.
    ///
    /// The design's columns are the matrix's from the least of `used` to the greatest. Those between that
    /// are not used may hold anything, and the [`Scaling`](crate::Scaling) must give them no coefficient.
    /// No cell is read here: a used one that is not finite makes the potential not finite.
    ///
    /// # Errors
    /// If `used` is empty or reaches past `width`, or the matrix is not whole rows.
    pub fn sharing(
        matrix: impl AsRef<[f64]> + Send + Sync + 'static,
        width: usize,
        used: &[usize],
    ) -> Result<Self, Error> {
        let start = used.iter().copied().min().unwrap_or(0);
        let end = used.iter().max().map_or(1, |last| last.saturating_add(1));
        Error::check_size("columns in use", used.len().max(1), used.len())?;
        Error::check_size("columns", width.max(end), width)?;
        let cells = matrix.as_ref().len();
        let (rows, columns) = (cells / width, end - start);
        Error::check_size("cells", rows * width, cells)?;
        let shared = Shared::new(Box::new(matrix), width, (start, columns), used);
        Ok(Self {
            rows,
            columns,
            storage: Storage::Shared(shared),
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of predictors.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The predictors of `row`, counted from 0. A sparse row is spread out in `buffer`.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn row<'a>(&'a self, row: usize, buffer: &'a mut Vec<f64>) -> &'a [f64] {
        assert!(row < self.rows);
        match &self.storage {
            Storage::Dense(dense) => dense.row(row),
            Storage::Shared(shared) => shared.row(row),
            Storage::Sparse(sparse) => {
                buffer.clear();
                buffer.resize(self.columns, 0.0);
                sparse
                    .row(row)
                    .for_each(|(column, value)| buffer[column] += value);
                buffer
            }
        }
    }

    /// The predictor `column` of `row`.
    ///
    /// # Panics
    /// If there is no such row, or a dense design has no such column.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> f64 {
        match &self.storage {
            Storage::Dense(dense) => dense.row(row)[column],
            Storage::Shared(shared) => shared.row(row)[column],
            Storage::Sparse(sparse) => sparse
                .row(row)
                .find(|entry| entry.0 == column)
                .map_or(0.0, |entry| entry.1),
        }
    }

    /// Calls `visit` with the column and the value of each predictor of `row` that is not 0.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn entries(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let values = match &self.storage {
            Storage::Dense(dense) => dense.row(row),
            Storage::Shared(shared) => shared.row(row),
            Storage::Sparse(sparse) => {
                return sparse
                    .row(row)
                    .for_each(|(column, value)| visit(column, value));
            }
        };
        (values.iter().enumerate().filter(|entry| *entry.1 != 0.0))
            .for_each(|(column, &value)| visit(column, value));
    }

    /// The entries in a row on average, if it is stored sparse.
    pub fn sparse_width(&self) -> Option<usize> {
        match &self.storage {
            Storage::Sparse(sparse) => Some(sparse.entries().div_ceil(self.rows.max(1))),
            Storage::Dense(_) | Storage::Shared(_) => None,
        }
    }

    /// A hint that `rows` are wanted soon.
    #[inline(always)]
    pub(crate) fn prefetch(&self, rows: &[usize]) {
        match &self.storage {
            Storage::Dense(dense) => dense.prefetch(rows, &[]),
            Storage::Shared(shared) => shared.prefetch(rows, &[]),
            Storage::Sparse(sparse) => sparse.prefetch(rows, &[]),
        }
    }

    /// The length to which coefficients and their gradients are padded with zeros.
    #[inline]
    pub(crate) fn padded_width(&self) -> usize {
        self.columns.max(1).next_multiple_of(LINE)
    }
}
