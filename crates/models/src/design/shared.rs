//! Rows read where they lie in another's matrix, such as a memory-mapped file.

use std::fmt;

use mc_core::memory::{prefetch, prefetch_run};
use mc_core::simd::{Lanes, Simd};

use super::dense::{self, GROUP};
use super::{BLOCK, Block, LINE, Layout};

/// The columns from the first predictor to the last. The others may hold anything, NaN too.
pub(crate) struct Shared {
    matrix: Box<dyn AsRef<[f64]> + Send + Sync>,
    stride: usize,
    /// Where the first row's predictors start.
    start: usize,
    columns: usize,
    /// All bits set for each predictor, and none for other columns and the padding.
    mask: Vec<f64>,
    /// A padded copy of the matrix from `tail_start` on, for rows whose registers would overrun it.
    tail: Vec<f64>,
    tail_start: usize,
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared")
            .field("stride", &self.stride)
            .field("columns", &self.columns)
            .finish_non_exhaustive()
    }
}

impl Shared {
    /// `used` lie in `start..start + columns`, which lies within a row.
    pub(super) fn new(
        matrix: Box<dyn AsRef<[f64]> + Send + Sync>,
        stride: usize,
        (start, columns): (usize, usize),
        used: &[usize],
    ) -> Self {
        let mut mask = vec![0.0; columns.next_multiple_of(LINE)];
        for column in used {
            mask[column - start] = f64::from_bits(u64::MAX);
        }
        let values = (*matrix).as_ref();
        let tail_start = values.len().saturating_sub(mask.len());
        let tail = [&values[tail_start..], &[0.0; LINE]].concat();
        Self {
            matrix,
            stride,
            start,
            columns,
            mask,
            tail,
            tail_start,
        }
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values()[self.start + row * self.stride..][..self.columns]
    }

    #[inline(always)]
    fn values(&self) -> &[f64] {
        (*self.matrix).as_ref()
    }

    #[inline(always)]
    fn group<'a, S: Simd>(
        &'a self,
        values: &'a [f64],
        rows: &[usize],
        registers: usize,
    ) -> [&'a [S::f64s]; GROUP] {
        let mut group = [&[][..]; GROUP];
        for (slice, &row) in group.iter_mut().zip(&rows[..GROUP]) {
            let first = self.start + row * self.stride;
            let rest = match first.checked_sub(self.tail_start) {
                None => &values[first..],
                Some(first) => &self.tail[first..],
            };
            *slice = &S::as_simd_f64s(rest).0[..registers];
        }
        group
    }
}

/// Sums run in the order of [`Dense`](dense::Dense), so neighbouring predictors give its bits.
impl Layout for Shared {
    #[inline(always)]
    fn times<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        coefficients: &[f64],
        out: &mut [f64; BLOCK],
    ) {
        let (values, zero) = (self.values(), Lanes::splat(simd, 0.0));
        let registers = self.columns.div_ceil(S::F64_LANES);
        let coefficients = &S::as_simd_f64s(coefficients).0[..registers];
        let mask = &S::as_simd_f64s(&self.mask).0[..registers];
        for first in (0..block.used).step_by(GROUP) {
            let group = self.group::<S>(values, &block.rows[first..], registers);
            let mut sums = [zero; GROUP];
            for (v, &coefficient) in coefficients.iter().enumerate() {
                for k in 0..GROUP {
                    sums[k] = zero
                        .with(simd.and_f64s(group[k][v], mask[v]))
                        .mul_add(zero.with(coefficient), sums[k]);
                }
            }
            for (out, sum) in out[first..first + GROUP].iter_mut().zip(sums) {
                *out = sum.sum();
            }
        }
    }

    /// Columns that are no predictors are left with rubbish, like the padding.
    #[inline(always)]
    fn add_combination<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        factors: &[f64; BLOCK],
        sum: &mut [f64],
    ) {
        let (values, registers) = (self.values(), self.columns.div_ceil(S::F64_LANES));
        let sum = &mut S::as_mut_simd_f64s(sum).0[..registers];
        for first in (0..block.used).step_by(GROUP) {
            let group = self.group::<S>(values, &block.rows[first..], registers);
            dense::add_group(simd, group, &factors[first..first + GROUP], sum);
        }
    }

    #[inline(always)]
    fn prefetch(&self, rows: &[usize], responses: &[f64]) {
        let values = self.values();
        for &row in rows {
            let first = row.wrapping_mul(self.stride).wrapping_add(self.start);
            prefetch_run(values, first, self.columns);
            prefetch(responses, row);
        }
    }
}
