//! Products with a few rows of a design, which stay in the first-level cache between the two.

use std::ops::Range;

use langevin::Batch;
use mc_core::simd::{Lanes, Simd};

use super::Design;

/// Rows in a block: a multiple of every register's width.
pub(crate) const BLOCK: usize = 32;
/// Rows that share each load of the coefficients, and hide each other's latency.
const GROUP: usize = 8;

/// The rows of a pass over the data.
#[derive(Clone, Debug)]
pub(crate) enum Rows<'a> {
    Range(Range<usize>),
    Batch(Batch<'a>),
}

impl Rows<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Batch(batch) => batch.rows.len(),
        }
    }
}

/// Up to [`BLOCK`] rows. Places beyond the last row repeat it with weight 0, so loops need no tail.
pub(crate) struct Block<'a> {
    design: &'a Design,
    /// Where each row begins among the design's values.
    offsets: [usize; BLOCK],
    /// The rows to fetch while these are worked on.
    upcoming: &'a [usize],
    /// The places in use, rounded up to whole groups.
    pub(crate) used: usize,
    pub(crate) weights: [f64; BLOCK],
}

impl<'a> Block<'a> {
    /// The rows of the pass from its `first` on.
    #[inline(always)]
    pub(crate) fn new(design: &'a Design, rows: &Rows<'a>, first: usize) -> Self {
        let count = (rows.len() - first).min(BLOCK);
        let (mut offsets, mut weights, mut upcoming) = ([0; BLOCK], [0.0; BLOCK], &[][..]);
        match rows {
            Rows::Range(range) => {
                for k in 0..BLOCK {
                    offsets[k] = range.start + first + k.min(count - 1);
                    weights[k] = f64::from(k < count);
                }
            }
            Rows::Batch(batch) if count == BLOCK => {
                offsets.copy_from_slice(&batch.rows[first..][..BLOCK]);
                weights.copy_from_slice(&batch.weights[first..][..BLOCK]);
                upcoming = &batch.rows[first + BLOCK..];
            }
            Rows::Batch(batch) => {
                offsets.fill(batch.rows[first + count - 1]);
                offsets[..count].copy_from_slice(&batch.rows[first..]);
                weights[..count].copy_from_slice(&batch.weights[first..]);
            }
        }
        for offset in &mut offsets {
            *offset *= design.stride;
        }
        Self {
            design,
            offsets,
            upcoming,
            used: count.next_multiple_of(GROUP),
            weights,
        }
    }

    /// Starts fetching the next block's rows.
    #[inline(always)]
    pub(crate) fn prefetch_next(&self) {
        self.design
            .prefetch(&self.upcoming[..self.upcoming.len().min(BLOCK)]);
    }

    #[inline(always)]
    fn group<S: Simd>(&self, first: usize, registers: usize) -> [&'a [S::f64s]; GROUP] {
        let (values, mut group) = (self.design.values(), [&[][..]; GROUP]);
        for (row, &offset) in group.iter_mut().zip(&self.offsets[first..first + GROUP]) {
            *row =
                &S::as_simd_f64s(&values[offset..offset + registers * S::F64_LANES]).0[..registers];
        }
        group
    }

    #[inline(always)]
    pub(crate) fn responses(&self, out: &mut [f64; BLOCK]) {
        let values = self.design.values();
        for (response, offset) in out[..self.used].iter_mut().zip(&self.offsets) {
            *response = values[offset + self.design.columns];
        }
    }

    /// Each row times the padded `coefficients`.
    #[inline(always)]
    pub(crate) fn times<S: Simd>(&self, simd: S, coefficients: &[f64], out: &mut [f64; BLOCK]) {
        let zero = Lanes::splat(simd, 0.0);
        let registers = self.design.columns.div_ceil(S::F64_LANES);
        let coefficients = &S::as_simd_f64s(coefficients).0[..registers];
        for first in (0..self.used).step_by(GROUP) {
            let (group, mut sums) = (self.group::<S>(first, registers), [zero; GROUP]);
            for (v, &coefficient) in coefficients.iter().enumerate() {
                for k in 0..GROUP {
                    sums[k] = zero
                        .with(group[k][v])
                        .mul_add(zero.with(coefficient), sums[k]);
                }
            }
            for (out, sum) in out[first..first + GROUP].iter_mut().zip(sums) {
                *out = sum.sum();
            }
        }
    }

    /// Adds the rows, times `factors`, to the padded `sum`. Its padding is left with rubbish.
    #[inline(always)]
    pub(crate) fn add_combination<S: Simd>(
        &self,
        simd: S,
        factors: &[f64; BLOCK],
        sum: &mut [f64],
    ) {
        let zero = Lanes::splat(simd, 0.0);
        let registers = self.design.columns.div_ceil(S::F64_LANES);
        let sum = &mut S::as_mut_simd_f64s(sum).0[..registers];
        for first in (0..self.used).step_by(GROUP) {
            let (group, mut by) = (self.group::<S>(first, registers), [zero; GROUP]);
            for (by, &factor) in by.iter_mut().zip(&factors[first..first + GROUP]) {
                *by = zero.constant(factor);
            }
            for (v, sum) in sum.iter_mut().enumerate() {
                let mut halves = [zero, zero];
                for k in 0..GROUP {
                    halves[k % 2] = zero.with(group[k][v]).mul_add(by[k], halves[k % 2]);
                }
                *sum = (zero.with(*sum) + (halves[0] + halves[1])).raw();
            }
        }
    }
}
