//! GTH elimination of a dense system, recursively, so that nearly all its work is matrix products.

use std::ops::Range;

use faer::reborrow::Reborrow;
use faer::{Accum, MatMut, Par};

use super::wide::Wide;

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
        for k in states.clone() {
            let (upper, lower) = self.values.split_at_mut((k + 1) * self.width);
            let own = &mut upper[k * self.width + k + 1..];
            let pivot = ndarray::aview1(own).sum();
            own.iter_mut().for_each(|value| *value /= pivot);
            self.pivots.push(pivot);
            for row in lower.chunks_exact_mut(self.width).take(states.end - k - 1) {
                let (share, rest) = (row[k], &mut row[k + 1..]);
                rest.iter_mut()
                    .zip(&*own)
                    .for_each(|(value, own)| *value += share * own);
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
        let (first, count, mut triangle) = (states.start, states.len(), [[0.0; SMALL]; SMALL]);
        for (k, line) in triangle.iter_mut().enumerate().take(count) {
            let source = &self.values[(first + k) * self.width + first..][..count];
            line[k + 1..count].copy_from_slice(&source[k + 1..]);
        }
        for row in rows {
            let (place, mut shares) = (
                &mut self.values[row * self.width + first..][..count],
                [0.0; SMALL],
            );
            shares[..count].copy_from_slice(place);
            for k in 0..SMALL {
                (k + 1..SMALL).for_each(|j| shares[j] += shares[k] * triangle[k][j]);
            }
            place.copy_from_slice(&shares[..count]);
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

    /// The moves from state k to earlier states, and to later ones.
    fn sides(&self, k: usize) -> (&[f64], &[f64]) {
        let row = &self.values[k * self.width..][..self.pivots.len()];
        (&row[..k], &row[k + 1..])
    }

    /// Overwrites b with the x of M x = b.
    pub(crate) fn solve_right(&self, b: &mut [Wide]) {
        let dot = |moves: &[f64], x: &[Wide]| {
            moves
                .iter()
                .zip(x)
                .fold(Wide::ZERO, |sum, (&share, &x)| sum + Wide::new(share) * x)
        };
        for (k, &pivot) in self.pivots.iter().enumerate() {
            b[k] = (b[k] + dot(self.sides(k).0, b)) / Wide::new(pivot);
        }
        for k in (0..self.pivots.len()).rev() {
            let later = dot(self.sides(k).1, &b[k + 1..]);
            b[k] += later;
        }
    }

    /// Overwrites b with the x of x M = b.
    pub(super) fn solve_left(&self, b: &mut [Wide]) {
        if self.solve_left_in_range(b).is_some() {
            return;
        }
        let spread = |mass: Wide, moves: &[f64], b: &mut [Wide]| {
            moves
                .iter()
                .zip(b)
                .for_each(|(&share, b)| *b += mass * Wide::new(share))
        };
        for k in 0..self.pivots.len() {
            spread(b[k], self.sides(k).1, &mut b[k + 1..]);
        }
        for (k, &pivot) in self.pivots.iter().enumerate().rev() {
            b[k] = b[k] / Wide::new(pivot);
            spread(b[k], self.sides(k).0, b);
        }
    }

    /// The same in plain numbers, which is ten times as fast. Gives up if any is extreme.
    fn solve_left_in_range(&self, b: &mut [Wide]) -> Option<()> {
        let moderate = |value: f64| (1e-100..1e100).contains(&value).then_some(value);
        let mut x: Vec<f64> = b
            .iter()
            .map(|b| {
                if b.is_zero() {
                    Some(0.0)
                } else {
                    moderate(b.value())
                }
            })
            .collect::<Option<_>>()?;
        let spread = |mass: f64, moves: &[f64], x: &mut [f64]| {
            moves
                .iter()
                .zip(x)
                .for_each(|(share, x)| *x += mass * share)
        };
        for k in 0..self.pivots.len() {
            spread(x[k], self.sides(k).1, &mut x[k + 1..]);
        }
        for (k, &pivot) in self.pivots.iter().enumerate().rev() {
            x[k] = moderate(moderate(x[k])? / pivot)?;
            spread(x[k], self.sides(k).0, &mut x);
        }
        b.iter_mut().zip(x).for_each(|(b, x)| *b = Wide::new(x));
        Some(())
    }
}
