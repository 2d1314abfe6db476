//! A table's matrix as it grows.

use ndarray::Array2;

use super::cell::MISSING;
use super::column::{ColumnReader, Place, Revision};
use super::contents::{Table, note_line};
use crate::error::Error;
use crate::text::{Marks, Notation};

/// Takes rows of the given width that are not to stay in memory.
pub(super) type Spill<'a> = &'a mut dyn FnMut(&[f64], usize) -> Result<(), Error>;

/// The cells held between spills: 1 MB.
const HELD_CELLS: usize = 1 << 17;

/// The revisions that stored rows need, each with its column.
#[derive(Default)]
pub(super) struct Revisions(Vec<(usize, Revision)>);

impl Revisions {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Revises the `cells` of this `row` of the whole table. A second time changes nothing.
    pub(super) fn apply(&self, row: usize, cells: &mut [f64]) {
        for (column, revision) in &self.0 {
            revision.apply(row, &mut cells[*column]);
        }
    }
}

pub(super) struct Rows<'a> {
    pub(super) source: String,
    pub(super) notation: Notation,
    pub(super) columns: Vec<ColumnReader>,
    /// The rows that are held.
    pub(super) values: Vec<f64>,
    /// The rows so far, and how many of them were spilled.
    pub(super) count: usize,
    spilled: usize,
    lines: Vec<(usize, u64)>,
    spill: Option<Spill<'a>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        source: &str,
        notation: Notation,
        width: usize,
        spill: Option<Spill<'a>>,
    ) -> Self {
        Self {
            source: source.into(),
            notation,
            columns: (0..width).map(|_| ColumnReader::new(width)).collect(),
            values: Vec::new(),
            count: 0,
            spilled: 0,
            lines: Vec::new(),
            spill,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.spill.is_some() && self.values.len() >= HELD_CELLS
    }

    /// Makes room for `rows` more, in memory or by spilling those held.
    pub(super) fn reserve(&mut self, rows: usize) -> Result<(), Error> {
        if self.is_full()
            && let Some(spill) = &mut self.spill
        {
            spill(&self.values, self.columns.len())?;
            self.values.clear();
            self.lines.clear();
            self.spilled = self.count;
        }
        let reserved = self.values.try_reserve(rows * self.columns.len());
        reserved.map_err(|_| Error::file(&self.source, "the table does not fit in memory"))
    }

    /// Where the next row is, if it is on `line`.
    pub(super) fn place(&self, line: u64) -> Place {
        Place {
            row: self.count,
            line,
        }
    }

    #[inline]
    pub(super) fn close_row(&mut self, line: u64) {
        note_line(&mut self.lines, self.count - self.spilled, line);
        self.count += 1;
    }

    /// Makes room for trailing columns that were empty until now.
    pub(super) fn widen(&mut self, width: usize) {
        let (old, held) = (self.columns.len(), self.count - self.spilled);
        self.values.resize(held * width, MISSING);
        for row in (0..held).rev() {
            self.values
                .copy_within(row * old..(row + 1) * old, row * width);
            self.values[row * width + old..(row + 1) * width].fill(MISSING);
        }
        self.columns.resize_with(width, || ColumnReader::new(width));
    }

    /// The table of the rows that are held, and the revisions that those spilled still need.
    pub(super) fn finish(
        mut self,
        names: Vec<String>,
        separator: u8,
    ) -> Result<(Table, Revisions), Error> {
        if self.count == 0 {
            return Err(Error::file(self.source, "there is a header but no rows"));
        }
        let marks = self.columns.iter().map(|column| &column.marks);
        let doubts = Marks::doubts(marks, &self.notation, separator);
        let (mut columns, mut revisions) = (Vec::new(), Revisions::default());
        for (index, (reader, doubt)) in self.columns.into_iter().zip(doubts).enumerate() {
            let (column, needed) = reader.finish(doubt);
            columns.push(column);
            revisions
                .0
                .extend(needed.into_iter().map(|revision| (index, revision)));
        }
        if !revisions.is_empty() {
            for (row, cells) in (self.spilled..).zip(self.values.chunks_mut(columns.len())) {
                revisions.apply(row, cells);
            }
        }
        self.values.shrink_to_fit();
        let values =
            Array2::from_shape_vec((self.count - self.spilled, columns.len()), self.values)
                .map_err(|error| Error::file(&self.source, error.to_string()))?;
        let table = Table {
            columns,
            lines: self.lines,
            ..Table::plain(self.source, names, values)
        };
        Ok((table, revisions))
    }
}
