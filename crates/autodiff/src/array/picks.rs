//! Some rows of the data, and picking by index.

use std::ops::Range;

use crate::tape::note_mistake;
use crate::{Array, Dual};

/// Some of a table's rows, counted from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection<'a> {
    /// Neighbours.
    Range(Range<usize>),
    /// Any, and perhaps the same one twice.
    Listed(&'a [usize]),
}

impl Selection<'_> {
    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `k`th of them.
    ///
    /// # Panics
    /// If they are listed, and there are not so many.
    #[inline]
    pub fn row(&self, k: usize) -> usize {
        match self {
            Self::Range(range) => range.start + k,
            Self::Listed(rows) => rows[k],
        }
    }

    /// Whether a table of `rows` rows has them all. If not, that is a [mistake](crate::take_mistake).
    #[inline]
    pub(crate) fn fits(&self, rows: usize) -> bool {
        let end = match self {
            Self::Range(range) => range.end,
            Self::Listed(listed) => listed
                .iter()
                .fold(0, |end, row| end.max(row.saturating_add(1))),
        };
        if end > rows {
            note_mistake(format!("row {end} is wanted of data that have only {rows}"));
        }
        end <= rows
    }

    /// These rows of a column of data.
    pub fn of_data(&self, column: &[f64]) -> Array {
        match self {
            _ if !self.fits(column.len()) => Array::invalid(self.len()),
            Self::Range(range) => column[range.clone()].into(),
            Self::Listed(rows) => Array::constants(rows.len(), |out| {
                out.iter_mut()
                    .zip(*rows)
                    .for_each(|(out, &row)| *out = column[row]);
            }),
        }
    }

    /// These rows of a column that varies.
    pub fn of_numbers(&self, column: &[Dual]) -> Array {
        match self {
            _ if !self.fits(column.len()) => Array::invalid(self.len()),
            Self::Range(range) => column[range.clone()].into(),
            Self::Listed(rows) => Array::gather(rows.iter().map(|&row| &column[row])),
        }
    }

    /// These elements of `array`.
    pub fn of_array(&self, array: Array) -> Array {
        match self {
            _ if !self.fits(array.len()) => Array::invalid(self.len()),
            Self::Range(range) => array.slice(range.clone()),
            Self::Listed(rows) => array.rearranged(rows.len(), |k| rows[k]),
        }
    }
}

/// Indices, counted from 0, with which to pick: each row's group, say.
///
/// ```
/// let county = [0, 1, 1];
/// let mut slopes = [0.0; 2];
/// autodiff::gradient(&[5.0, 7.0], &mut slopes, |effects| autodiff::Picks::new(&county).pick(effects).sum());
/// assert_eq!(slopes, [1.0, 2.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Picks<'a> {
    indices: &'a [usize],
    rows: Selection<'a>,
}

impl<'a> Picks<'a> {
    /// All of `indices`.
    pub fn new(indices: &'a [usize]) -> Self {
        Self::among(indices, Selection::Range(0..indices.len()))
    }

    /// Those of `indices` in the given `rows`.
    pub fn among(indices: &'a [usize], rows: Selection<'a>) -> Self {
        Self { indices, rows }
    }

    /// Whether every index is below `count`.
    #[inline]
    fn fit(&self, count: usize) -> bool {
        if !self.rows.fits(self.indices.len()) {
            return false;
        }
        let stray = match &self.rows {
            Selection::Range(range)
                if self.indices[range.clone()]
                    .iter()
                    .fold(true, |all, &index| all & (index < count)) =>
            {
                None
            }
            rows => (0..rows.len())
                .map(|k| rows.row(k))
                .find(|&row| self.indices[row] >= count),
        };
        if let Some(row) = stray {
            let index = self.indices[row];
            note_mistake(format!(
                "row {} has the index {index}, but there are {count} numbers to pick from, counted from 0",
                row + 1
            ));
        }
        stray.is_none()
    }

    /// The number of `from` that each index names. An index out of range is a [mistake](crate::take_mistake).
    pub fn pick(&self, from: &[Dual]) -> Array {
        if let Some(array) = crate::frame::mirrored(from) {
            return self.pick_from(array);
        }
        match &self.rows {
            rows if !self.fit(from.len()) => Array::invalid(rows.len()),
            Selection::Range(range) => Array::gather(
                self.indices[range.clone()]
                    .iter()
                    .map(|&index| &from[index]),
            ),
            Selection::Listed(rows) => {
                Array::gather(rows.iter().map(|&row| &from[self.indices[row]]))
            }
        }
    }

    /// As [`pick`](Self::pick), from an array.
    pub fn pick_from(&self, from: Array) -> Array {
        if let Selection::Range(range) = &self.rows
            && let Some(picked) = self
                .indices
                .get(range.clone())
                .and_then(|indices| from.picked(indices))
        {
            return picked;
        }
        if !self.fit(from.len()) {
            return Array::invalid(self.rows.len());
        }
        from.rearranged(self.rows.len(), |k| self.indices[self.rows.row(k)])
    }
}
