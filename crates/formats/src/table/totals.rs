//! Rows that sum a table, and are no part of it.

use std::ops::Range;

use ndarray::{ArrayView1, Axis, Slice};

use super::cell::Cell;
use super::contents::Table;
use crate::totals::{is_sum, is_summary, is_total};

/// The most rows of totals, averages and the like that may stand together.
const MAX_SUMMARIES: usize = 6;

impl Table {
    /// The rows at the bottom or the top that hold totals, with any such as `Average` beside them.
    ///
    /// A row holds totals if a cell says so and a number is the sum of its column, or if most of its
    /// numbers are such sums and two of them are too large for chance.
    pub fn rows_of_totals(&self) -> Option<Range<usize>> {
        let rows = self.rows();
        let mut margins = (1..=MAX_SUMMARIES.min(rows.saturating_sub(2))).flat_map(|count| {
            [
                (rows - count..rows, 0..rows - count),
                (0..count, count..rows),
            ]
        });
        let holds_totals = |(margin, body): &(Range<usize>, Range<usize>)| {
            let is_named_sum =
                |row| self.says(row, is_total) && self.sums(row, body).next().is_some();
            (margin.clone().all(|row| self.says(row, is_summary))
                && margin.clone().any(is_named_sum))
                || (margin.len() == 1 && self.is_plainly_sums(margin.start, body))
        };
        margins.find(holds_totals).map(|found| found.0)
    }

    fn says(&self, row: usize, is_word: fn(&str) -> bool) -> bool {
        (0..self.names.len())
            .any(|column| matches!(self.cell(row, column), Cell::Text(text) if is_word(text)))
    }

    fn part(&self, column: usize, rows: &Range<usize>) -> ArrayView1<'_, f64> {
        let cells = self.values().index_axis_move(Axis(1), column);
        cells.slice_axis_move(Axis(0), Slice::from(rows.clone()))
    }

    /// The numbers of `row` other than 0, each after its column.
    fn figures(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let cells = self.values().index_axis_move(Axis(0), row);
        let figures = cells.into_iter().copied().enumerate();
        figures
            .filter(|&(column, cell)| cell.is_finite() && cell != 0.0 && !self.is_row_index(column))
    }

    /// Those that are the sum of their column in `body`.
    fn sums(&self, row: usize, body: &Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        self.figures(row)
            .filter(move |&(column, figure)| is_sum(figure, self.part(column, body)))
    }

    fn is_plainly_sums(&self, row: usize, body: &Range<usize>) -> bool {
        // The end of a doubling series is nearly the sum of the rest, but only twice the largest.
        let towers = |&(column, figure): &(usize, f64)| {
            let mut others = self.part(column, body).into_iter();
            !others.any(|other| 2.0 * other.abs() >= figure.abs())
        };
        // This usually fails within a few rows, which spares a large table the sums.
        self.figures(row).filter(towers).nth(1).is_some()
            && self.sums(row, body).filter(towers).nth(1).is_some()
            && 2 * self.sums(row, body).count() > self.figures(row).count()
    }
}
