//! GTH elimination of a dense system, recursively, so that nearly all its work is matrix products.

use std::ops::Range;

use faer::reborrow::Reborrow;
use faer::{Accum, MatMut, Par};
use mc_core::simd::{Simd, WithSimd, dispatch};

/// Rows or columns that are eliminated one at a time.
const SMALL: usize = 8;

/// Rows of `width` numbers: the moves to each state, and then the exit. Diagonal entries are ignored.
///
/// Eliminating state k divides the rest of its row by their sum, the pivot, which stands for
/// 1 - P(k, k) without a subtraction. Each later state then inherits k's moves in proportion to its own
/// move to k. Afterwards the right of the diagonal holds those divided rows, and the left those moves.
#[derive(Debug)]
pub(crate) struct Dense {
    pub(crate) values: Vec<f64>,
    pub(crate) width: usize,
    pub(crate) pivots: Vec<f64>,
}

impl Dense {
    /// Eliminates the first `count` states. What remains in the other rows is the chain watched only on the
    /// other states.
    pub(crate) fn eliminate(values: Vec<f64>, width: usize, count: usize) -> Self {
        let (rows, mut dense) = (
            values.len() / width,
            Self {
                values,
                width,
                pivots: Vec::with_capacity(count),
            },
        );
        dense.factor(0..count);
        dense.pass_on(0..count, count..rows);
        dense
    }

    fn factor(&mut self, states: Range<usize>) {
        if states.len() > SMALL {
            let middle = states.start + (states.len() / 2).next_multiple_of(SMALL);
            self.factor(states.start..middle);
            self.pass_on(states.start..middle, middle..states.end);
            return self.factor(middle..states.end);
        }
        dispatch(Rows {
            dense: self,
            states,
        });
    }

    /// Eliminates a few `states`, and brings only their own rows up to date.
    #[inline(always)]
    fn factor_rows(&mut self, states: Range<usize>) {
        for k in states.clone() {
            let (upper, lower) = self.values.split_at_mut((k + 1) * self.width);
            let own = &mut upper[k * self.width + k + 1..];
            let pivot = ndarray::aview1(own).sum();
            for value in own.iter_mut() {
                *value /= pivot;
            }
            self.pivots.push(pivot);
            for row in lower.chunks_exact_mut(self.width).take(states.end - k - 1) {
                let (share, rest) = (row[k], &mut row[k + 1..]);
                for (value, own) in rest.iter_mut().zip(&*own) {
                    *value += share * own;
                }
            }
        }
    }

    /// Brings `rows` up to date with the elimination of `states`.
    fn pass_on(&mut self, states: Range<usize>, rows: Range<usize>) {
        self.pass_within(states.clone(), rows.clone());
        self.add_product(states.clone(), rows, states.end..self.width);
    }

    /// The same, for the columns of `states` alone.
    fn pass_within(&mut self, states: Range<usize>, rows: Range<usize>) {
        if states.len() > SMALL {
            let middle = states.start + (states.len() / 2).next_multiple_of(SMALL);
            self.pass_within(states.start..middle, rows.clone());
            self.add_product(states.start..middle, rows.clone(), middle..states.end);
            return self.pass_within(middle..states.end, rows);
        }
        if states.len() <= 1 {
            return;
        }
        let (first, count, mut triangle) = (states.start, states.len(), [[0.0; SMALL]; SMALL]);
        for (k, line) in triangle.iter_mut().enumerate().take(count) {
            let source = &self.values[(first + k) * self.width + first..][..count];
            line[k + 1..count].copy_from_slice(&source[k + 1..]);
        }
        // Columns past the states gain only zeros, and a block of fixed size is copied much faster.
        for row in rows {
            let rest = &mut self.values[row * self.width + first..];
            let mut shares = rest
                .first_chunk()
                .copied()
                .unwrap_or_else(|| std::array::from_fn(|k| rest.get(k).copied().unwrap_or(0.0)));
            for k in 0..SMALL {
                (k + 1..SMALL).for_each(|j| shares[j] += shares[k] * triangle[k][j]);
            }
            match rest.first_chunk_mut::<SMALL>() {
                Some(block) => *block = shares,
                None => rest[..count].copy_from_slice(&shares[..count]),
            }
        }
    }

    /// A(rows, columns) += A(rows, states) A(states, columns), for rows and columns beyond the states.
    fn add_product(&mut self, states: Range<usize>, rows: Range<usize>, columns: Range<usize>) {
        let height = self.values.len() / self.width;
        let (upper, lower) = MatMut::from_row_major_slice_mut(&mut self.values, height, self.width)
            .split_at_row_mut(rows.start);
        let (left, right) = lower
            .subrows_mut(0, rows.len())
            .split_at_col_mut(columns.start);
        let (shares, moves) = (
            left.rb().subcols(states.start, states.len()),
            upper
                .rb()
                .submatrix(states.start, columns.start, states.len(), columns.len()),
        );
        // Transposed, as faer is quickest with the result in columns.
        faer::linalg::matmul::matmul(
            right.subcols_mut(0, columns.len()).transpose_mut(),
            Accum::Add,
            moves.transpose(),
            shares.transpose(),
            1.0,
            Par::Seq,
        );
    }

    /// Whether a product may have underflowed where it matters: some entry is tiny, and some pivot is small
    /// enough to magnify the loss.
    pub(super) fn lost_range(&self) -> bool {
        let least = self.pivots.iter().fold(
            1.0,
            |least: f64, &pivot| if pivot > 0.0 { least.min(pivot) } else { 0.0 },
        );
        least < 1e-150
            || (least < 1e-6
                && self
                    .values
                    .iter()
                    .any(|&value| value > 0.0 && value < 1e-150))
    }
}

/// Compiles [`Dense::factor_rows`] for each set of vector instructions.
struct Rows<'a> {
    dense: &'a mut Dense,
    states: Range<usize>,
}

impl WithSimd for Rows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.dense.factor_rows(self.states);
    }
}
