//! Rows end to end: the layout for minibatches, and for tables that outgrow the cache.

use mc_core::memory::{Pages, prefetch};
use mc_core::simd::{Lanes, Simd};

use super::{BLOCK, Block, LINE, Layout};
use crate::Error;

/// Rows that share each load of the coefficients, and hide each other's latency.
pub(super) const GROUP: usize = 8;

/// A minibatch's time goes mostly into fetching its rows. So they are padded to whole cache lines, lie
/// on huge pages where the system offers them, and carry a copy of their response in the last line.
#[derive(Debug)]
pub(crate) struct Dense {
    memory: Pages,
    columns: usize,
    stride: usize,
}

impl Dense {
    pub(super) fn new(
        rows: usize,
        columns: usize,
        mut fill: impl FnMut(usize, &mut [f64]),
    ) -> Result<Self, Error> {
        let too_large = || Error::Memory { rows, columns };
        let stride = match columns.checked_add(1).ok_or_else(too_large)? {
            narrow @ ..=LINE => narrow.next_power_of_two(),
            wide => wide.checked_next_multiple_of(LINE).ok_or_else(too_large)?,
        };
        // A spare line lets the last narrow row be read a whole register at a time.
        let count = rows
            .checked_mul(stride)
            .and_then(|count| count.checked_add(LINE));
        let memory = count.and_then(Pages::zeros).ok_or_else(too_large)?;
        let mut dense = Self {
            memory,
            columns,
            stride,
        };
        for (row, out) in dense.rows_mut().take(rows).enumerate() {
            let out = &mut out[..columns];
            fill(row, out);
            if !out.iter().fold(true, |all, entry| all & entry.is_finite()) {
                let column = out.iter().take_while(|entry| entry.is_finite()).count();
                return Err(Error::NotFinite {
                    row: row + 1,
                    column: column + 1,
                    value: out[column],
                });
            }
        }
        Ok(dense)
    }

    /// They must be finite, as they are multiplied by the zeros that pad the coefficients.
    pub(crate) fn set_responses(&mut self, responses: &[f64]) {
        let columns = self.columns;
        self.rows_mut()
            .zip(responses)
            .for_each(|(row, response)| row[columns] = *response);
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values()[row * self.stride..][..self.columns]
    }

    #[inline(always)]
    fn values(&self) -> &[f64] {
        &self.memory
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.memory.chunks_exact_mut(self.stride)
    }

    #[inline(always)]
    fn group<S: Simd>(&self, rows: &[usize], registers: usize) -> [&[S::f64s]; GROUP] {
        let (values, mut group) = (self.values(), [&[][..]; GROUP]);
        for (slice, &row) in group.iter_mut().zip(&rows[..GROUP]) {
            let first = row * self.stride;
            *slice =
                &S::as_simd_f64s(&values[first..first + registers * S::F64_LANES]).0[..registers];
        }
        group
    }
}

impl Layout for Dense {
    #[inline(always)]
    fn times<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        coefficients: &[f64],
        out: &mut [f64; BLOCK],
    ) {
        let zero = Lanes::splat(simd, 0.0);
        let registers = self.columns.div_ceil(S::F64_LANES);
        let coefficients = &S::as_simd_f64s(coefficients).0[..registers];
        for first in (0..block.used).step_by(GROUP) {
            let (group, mut sums) = (
                self.group::<S>(&block.rows[first..], registers),
                [zero; GROUP],
            );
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

    #[inline(always)]
    fn add_combination<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        factors: &[f64; BLOCK],
        sum: &mut [f64],
    ) {
        let registers = self.columns.div_ceil(S::F64_LANES);
        let sum = &mut S::as_mut_simd_f64s(sum).0[..registers];
        for first in (0..block.used).step_by(GROUP) {
            let group = self.group::<S>(&block.rows[first..], registers);
            add_group(simd, group, &factors[first..first + GROUP], sum);
        }
    }

    #[inline(always)]
    fn responses(&self, block: &Block<'_>, _: &[f64], out: &mut [f64; BLOCK]) {
        let values = self.values();
        for (response, row) in out[..block.used].iter_mut().zip(&block.rows) {
            *response = values[row * self.stride + self.columns];
        }
    }

    #[inline(always)]
    fn prefetch(&self, rows: &[usize], _: &[f64]) {
        let values = self.values();
        if self.stride <= 2 * LINE {
            // A loop over so few lines would cost more than they do.
            return rows.iter().for_each(|row| {
                prefetch(values, row.wrapping_mul(self.stride));
                prefetch(values, row.wrapping_mul(self.stride) + self.stride - 1);
            });
        }
        for row in rows {
            for offset in (0..self.stride).step_by(LINE) {
                prefetch(values, row.wrapping_mul(self.stride) + offset);
            }
        }
    }
}

/// Adds a group of rows, times `factors`, to `sum`.
#[inline(always)]
pub(super) fn add_group<S: Simd>(
    simd: S,
    group: [&[S::f64s]; GROUP],
    factors: &[f64],
    sum: &mut [S::f64s],
) {
    let zero = Lanes::splat(simd, 0.0);
    let mut by = [zero; GROUP];
    for (by, &factor) in by.iter_mut().zip(factors) {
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
