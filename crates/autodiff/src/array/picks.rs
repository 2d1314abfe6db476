//! Some rows of the data, and picking by index.

use std::ops::Range;

use mc_core::simd::{self, Simd, WithSimd};

use crate::tape::{LINE, Op, note_mistake, with_tape};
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
    #[inline]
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

impl Array {
    /// The elements at `indices`, unless one is out of range.
    fn picked(self, indices: &[usize]) -> Option<Self> {
        self.picked_by(|list| simd::dispatch(Narrow(indices, list)))
    }

    /// The elements at `index(0)`, `index(1)`, ..., which must be in range and must not use the tape.
    pub(crate) fn rearranged(self, len: usize, index: impl Fn(usize) -> usize) -> Self {
        self.picked_by(|list| list.extend((0..len).map(|k| index(k) as u32)))
            .expect("the caller checked the range")
    }

    #[inline]
    fn picked_by(self, append: impl FnOnce(&mut Vec<u32>)) -> Option<Self> {
        with_tape(|tape| {
            let (input, indices) = (self.start_on(tape), tape.indices.len());
            append(&mut tape.indices);
            let len = tape.indices.len() - indices;
            let out = tape.reserve(len);
            let (earlier, own) = tape.values.split_at_mut(out);
            simd::dispatch(Gather(
                &earlier[input..][..self.len()],
                &tape.indices[indices..],
                &mut own[..len],
            ))?;
            if !self.is_constant() {
                tape.push(Op::Pick {
                    out,
                    input,
                    len,
                    indices,
                });
            }
            Some(Self::on(tape, out, len, self.is_constant()))
        })
    }
}

/// Appends indices to the tape's. One too large for that stays out of range.
struct Narrow<'a>(&'a [usize], &'a mut Vec<u32>);

impl WithSimd for Narrow<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(indices, list) = self;
        list.extend(
            indices
                .iter()
                .map(|&index| index.min(u32::MAX as usize) as u32),
        );
    }
}

/// Whether each index is `step` more than the last. Sorted rows pick one element many times, or each in turn.
#[inline(always)]
fn rise_by(indices: &[u32; LINE], step: u32) -> bool {
    let gap = |k: usize| indices[k] ^ indices[0].wrapping_add(step * k as u32);
    gap(LINE - 1) == 0 && (0..LINE).fold(0, |gaps, k| gaps | gap(k)) == 0
}

/// The elements to pick from, the indices, and the result.
struct Gather<'a>(&'a [f64], &'a [u32], &'a mut [f64]);

impl WithSimd for Gather<'_> {
    type Output = Option<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Option<()> {
        let Self(from, indices, out) = self;
        let ((lines, rest), (out, out_rest)) =
            (indices.as_chunks::<LINE>(), out.as_chunks_mut::<LINE>());
        for (out, line) in out.iter_mut().zip(lines) {
            if rise_by(line, 0) {
                *out = [*from.get(line[0] as usize)?; LINE];
                continue;
            }
            if rise_by(line, 1) {
                *out = *from.get(line[0] as usize..)?.first_chunk()?;
                continue;
            }
            for (out, &index) in out.iter_mut().zip(line) {
                *out = *from.get(index as usize)?;
            }
        }
        for (out, &index) in out_rest.iter_mut().zip(rest) {
            *out = *from.get(index as usize)?;
        }
        Some(())
    }
}

/// Adds each of `terms` to the one of `sums` that its index names.
#[inline(always)]
pub(crate) fn scatter(sums: &mut [f64], indices: &[u32], terms: &[f64]) {
    let ((lines, rest), (terms, last_terms)) =
        (indices.as_chunks::<LINE>(), terms.as_chunks::<LINE>());
    for (line, t) in lines.iter().zip(terms) {
        if rise_by(line, 0) {
            sums[line[0] as usize] +=
                ((t[0] + t[4]) + (t[2] + t[6])) + ((t[1] + t[5]) + (t[3] + t[7]));
            continue;
        }
        for (&index, term) in line.iter().zip(t) {
            sums[index as usize] += term;
        }
    }
    for (&index, term) in rest.iter().zip(last_terms) {
        sums[index as usize] += term;
    }
}
