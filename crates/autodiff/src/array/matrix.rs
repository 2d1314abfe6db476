//! A table of data times a vector that varies.

use std::sync::{Arc, OnceLock};

use mc_core::memory::{Pages, prefetch_run};
use mc_core::simd::{self, Lanes, Simd, WithSimd};
use ndarray::ArrayView2;

use super::Selection;
use super::panels::Panels;
use crate::Array;
use crate::tape::{LINE, Op, note_mistake, with_tape};

/// Rows that share each load of the vector, and hide each other's latency.
const GROUP: usize = 8;

/// Rows that are on their way from memory while a group is worked on.
const AHEAD: usize = 4 * GROUP;

/// A matrix of data, dense or sparse. Clones share it.
///
/// ```
/// let design = autodiff::Matrix::from_fn(3, 2, |row, column| (row + column) as f64);
/// let mut slopes = [0.0; 2];
/// autodiff::gradient(&[1.0, 1.0], &mut slopes, |beta| design.dot(beta).sum());
/// assert_eq!(slopes, [3.0, 6.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Matrix(Arc<Entries>);

#[derive(Debug)]
struct Entries {
    rows: usize,
    columns: usize,
    values: Pages,
    /// For a sparse matrix, where each row's entries begin and the last one's end, and each entry's column. A dense one
    /// has its rows end to end, and then a register of zeros.
    sparse: Option<(Vec<usize>, Vec<u32>)>,
    /// A dense matrix laid out for whole ranges of rows, once one is wanted.
    panels: OnceLock<Panels>,
    /// The first entry that is not finite or lies outside the matrix, in words.
    fault: Option<String>,
}

/// Room for `count` values, and a register beyond them.
fn zeros(count: usize) -> Pages {
    Pages::zeros(count + LINE).expect("a matrix must fit in memory")
}

fn describe(row: usize, column: usize, value: f64) -> String {
    format!(
        "row {}, column {} of a matrix is {value}",
        row + 1,
        column + 1
    )
}

impl Matrix {
    /// A dense matrix of `entry(row, column)`, counted from 0.
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        Self::from_rows(rows, columns, |row, out| {
            (out.iter_mut().enumerate()).for_each(|(column, out)| *out = entry(row, column));
        })
    }

    fn from_rows(rows: usize, columns: usize, mut fill: impl FnMut(usize, &mut [f64])) -> Self {
        let (mut values, mut fault) = (zeros(rows * columns), None);
        for (row, out) in values
            .chunks_exact_mut(columns.max(1))
            .take(rows * columns.min(1))
            .enumerate()
        {
            fill(row, out);
            if !out.iter().fold(true, |all, value| all & value.is_finite()) && fault.is_none() {
                let column = out.iter().take_while(|value| value.is_finite()).count();
                fault = Some(describe(row, column, out[column]));
            }
        }
        Self(Arc::new(Entries {
            rows,
            columns,
            values,
            sparse: None,
            panels: OnceLock::new(),
            fault,
        }))
    }

    /// A copy of `values`, an array of rows by columns.
    pub fn dense(values: ArrayView2<'_, f64>) -> Self {
        Self::from_rows(values.nrows(), values.ncols(), |row, out| {
            let row = values.row(row);
            match row.as_slice() {
                Some(row) => out.copy_from_slice(row),
                None => ndarray::aview_mut1(out).assign(&row),
            }
        })
    }

    /// A sparse matrix of `entries`, each a row, a column and a value, in any order. Repeats add up.
    pub fn sparse(
        rows: usize,
        columns: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        let is_sound = |&(row, column, value): &(usize, usize, f64)| {
            row < rows && column < columns && value.is_finite()
        };
        let fault = entries
            .iter()
            .find(|entry| !is_sound(entry))
            .map(|&(row, column, value)| {
                format!(
                    "{}, but it has {rows} rows and {columns} columns, of finite numbers",
                    describe(row, column, value)
                )
            });
        entries.retain(is_sound);
        entries.sort_by_key(|entry| entry.0);
        let starts = (0..=rows)
            .map(|row| entries.partition_point(|entry| entry.0 < row))
            .collect();
        let places = entries.iter().map(|entry| entry.1 as u32).collect();
        let mut values = zeros(entries.len());
        (values.iter_mut().zip(&entries)).for_each(|(value, entry)| *value = entry.2);
        Self(Arc::new(Entries {
            rows,
            columns,
            values,
            sparse: Some((starts, places)),
            panels: OnceLock::new(),
            fault,
        }))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.0.columns
    }

    /// Some of the rows.
    pub fn select<'a>(&'a self, rows: Selection<'a>) -> MatrixRows<'a> {
        MatrixRows { matrix: self, rows }
    }

    /// Each row times `vector`, as [`MatrixRows::dot`].
    pub fn dot(&self, vector: impl Into<Array>) -> Array {
        self.select(Selection::Range(0..self.rows())).dot(vector)
    }
}

/// Some rows of a [`Matrix`].
#[derive(Clone, Debug)]
pub struct MatrixRows<'a> {
    matrix: &'a Matrix,
    rows: Selection<'a>,
}

impl MatrixRows<'_> {
    /// Each row times `vector`. A vector of another length, or an entry that is not finite, is a
    /// [mistake](crate::take_mistake).
    pub fn dot(&self, vector: impl Into<Array>) -> Array {
        self.times(vector.into())
    }

    fn times(&self, vector: Array) -> Array {
        let (entries, len) = (&*self.matrix.0, self.rows.len());
        let wrong_length = (vector.len() != entries.columns).then(|| {
            format!(
                "a matrix of {} columns meets a vector of {} numbers",
                entries.columns,
                vector.len()
            )
        });
        if let Some(mistake) = wrong_length.or_else(|| entries.fault.clone()) {
            note_mistake(mistake);
            return Array::invalid(len);
        }
        if !self.rows.fits(entries.rows) {
            return Array::invalid(len);
        }
        let panels = entries.panels_for(&self.rows);
        with_tape(|tape| {
            // A copy that ends in zeros lets a row's last register run into the next row.
            let (source, input) = (vector.start_on(tape), tape.reserve(vector.len()));
            tape.values
                .copy_within(source..source + vector.len(), input);
            tape.values[input + vector.len()..][..LINE].fill(0.0);
            tape.read += len * entries.values.len() / entries.rows.max(1);
            let rows = panels.map_or(tape.indices.len(), |(_, first)| first);
            let product = Product {
                matrix: self.matrix.clone(),
                out: tape.reserve(len),
                input,
                source,
                len,
                rows,
                in_panels: panels.is_some(),
            };
            let (earlier, own) = tape.values.split_at_mut(product.out);
            if let Some((panels, first)) = panels {
                panels.times(
                    first,
                    &earlier[input..],
                    &mut own[..len.next_multiple_of(LINE)],
                );
            } else {
                tape.indices
                    .extend((0..len).map(|k| self.rows.row(k) as u32));
                simd::dispatch(Forward {
                    entries,
                    rows: &tape.indices[rows..],
                    vector: &earlier[input..],
                    out: own,
                });
            }
            let out = Array::on(tape, product.out, len, vector.is_constant());
            if !vector.is_constant() {
                tape.push(Op::Product(product));
            }
            out
        })
    }
}

/// A product on the tape.
pub(crate) struct Product {
    matrix: Matrix,
    out: usize,
    /// The first slots of the padded copy of the vector, and of the vector.
    input: usize,
    source: usize,
    len: usize,
    /// Where its rows begin: among the panels, or else among the tape's indices.
    rows: usize,
    in_panels: bool,
}

impl Entries {
    /// The panels and the first of them, if `rows` are a range that begins with one.
    fn panels_for(&self, rows: &Selection<'_>) -> Option<(&Panels, usize)> {
        let Selection::Range(range) = rows else {
            return None;
        };
        let suits = self.sparse.is_none()
            && (1..=Panels::MOST_ENTRIES).contains(&(self.rows * self.columns))
            && range.len() >= LINE
            && range.start.is_multiple_of(LINE);
        let lay_out = || Panels::new(&self.values[..self.rows * self.columns], self.columns);
        suits.then(|| (self.panels.get_or_init(lay_out), range.start / LINE))
    }

    /// Asks for dense `rows`. Of a long one the start is enough, as the processor then reads ahead by itself.
    #[inline(always)]
    fn prefetch(&self, rows: &[u32]) {
        let (values, count) = (&*self.values, self.columns.min(8 * LINE));
        for &row in rows {
            prefetch_run(values, row as usize * self.columns, count);
        }
    }

    /// A group of dense rows in whole registers. A short group repeats its last row.
    #[inline(always)]
    fn group<S: Simd>(&self, rows: &[u32], registers: usize) -> [&[S::f64s]; GROUP] {
        let (values, mut group) = (&*self.values, [&[][..]; GROUP]);
        for (k, row) in group.iter_mut().enumerate() {
            let first = rows[k.min(rows.len() - 1)] as usize * self.columns;
            *row =
                &S::as_simd_f64s(&values[first..first + registers * S::F64_LANES]).0[..registers];
        }
        group
    }
}

struct Forward<'a> {
    entries: &'a Entries,
    rows: &'a [u32],
    vector: &'a [f64],
    out: &'a mut [f64],
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            entries,
            rows,
            vector,
            out,
        } = self;
        if let Some((starts, columns)) = &entries.sparse {
            let values = &*entries.values;
            for (out, &row) in out.iter_mut().zip(rows) {
                let own = starts[row as usize]..starts[row as usize + 1];
                *out = own
                    .map(|at| values[at] * vector[columns[at] as usize])
                    .sum();
            }
            return;
        }
        let (zero, registers) = (
            Lanes::splat(simd, 0.0),
            entries.columns.div_ceil(S::F64_LANES),
        );
        let vector = &S::as_simd_f64s(vector).0[..registers];
        let (first, mut later) = rows.split_at(rows.len().min(AHEAD));
        entries.prefetch(first);
        for (rows, out) in rows.chunks(GROUP).zip(out.as_chunks_mut::<GROUP>().0) {
            entries.prefetch(
                later
                    .split_off(..GROUP.min(later.len()))
                    .unwrap_or_default(),
            );
            let (group, mut sums) = (entries.group::<S>(rows, registers), [zero; GROUP]);
            for (v, &part) in vector.iter().enumerate() {
                for k in 0..GROUP {
                    sums[k] = zero.with(group[k][v]).mul_add(zero.with(part), sums[k]);
                }
            }
            for k in 0..GROUP {
                out[k] = sums[k].sum();
            }
        }
    }
}

impl Product {
    #[inline(always)]
    pub(crate) fn sweep<S: Simd>(&self, simd: S, adjoints: &mut [f64], indices: &[u32]) {
        let entries = &*self.matrix.0;
        let (earlier, own) = adjoints.split_at_mut(self.out);
        if let Some(panels) = entries.panels.get().filter(|_| self.in_panels) {
            let own = &own[..self.len.next_multiple_of(LINE)];
            return panels.add_transposed(simd, self.rows, own, &mut earlier[self.source..]);
        }
        let rows = &indices[self.rows..][..self.len];
        if let Some((starts, columns)) = &entries.sparse {
            let values = &*entries.values;
            for (adjoint, &row) in own.iter().zip(rows) {
                for at in starts[row as usize]..starts[row as usize + 1] {
                    earlier[self.source + columns[at] as usize] += adjoint * values[at];
                }
            }
            return;
        }
        // The sums go to the copy first, whose padding takes what the last register picks up from the next row.
        let (earlier, copy) = earlier.split_at_mut(self.input);
        let (zero, registers) = (
            Lanes::splat(simd, 0.0),
            entries.columns.div_ceil(S::F64_LANES),
        );
        let sums = &mut S::as_mut_simd_f64s(copy).0[..registers];
        for (rows, own) in rows.chunks(GROUP).zip(own.as_chunks::<GROUP>().0) {
            let (group, mut by) = (entries.group::<S>(rows, registers), [zero; GROUP]);
            for k in 0..GROUP {
                by[k] = zero.constant(if k < rows.len() { own[k] } else { 0.0 });
            }
            for (v, sum) in sums.iter_mut().enumerate() {
                let mut halves = [zero.with(*sum), zero];
                for k in 0..GROUP {
                    halves[k % 2] = zero.with(group[k][v]).mul_add(by[k], halves[k % 2]);
                }
                *sum = (halves[0] + halves[1]).raw();
            }
        }
        simd::add_scaled(
            simd,
            &mut earlier[self.source..][..entries.columns],
            1.0,
            &copy[..entries.columns],
        );
    }
}
