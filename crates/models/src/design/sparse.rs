//! Compressed rows: the layout for categories with many levels, and for bags of features.

use mc_core::memory::prefetch;
use mc_core::simd::Simd;

use super::{BLOCK, Block, Layout};
use crate::Error;

#[derive(Debug)]
pub(crate) struct Sparse {
    /// Where each row's entries begin, and where the last one's end.
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    pub(super) fn new(
        rows: usize,
        width: usize,
        mut fill: impl FnMut(usize, &mut Vec<(usize, f64)>),
    ) -> Result<Self, Error> {
        u32::try_from(width).map_err(|_| Error::Memory {
            rows,
            columns: width,
        })?;
        let (mut sparse, mut entries) = (
            Self {
                starts: vec![0],
                columns: Vec::new(),
                values: Vec::new(),
            },
            Vec::new(),
        );
        for row in 0..rows {
            fill(row, &mut entries);
            if !entries.is_sorted_by(|a, b| a.0 < b.0) {
                entries.sort_by_key(|entry| entry.0);
                entries.dedup_by(|later, first| {
                    first.1 += if later.0 == first.0 { later.1 } else { 0.0 };
                    later.0 == first.0
                });
            }
            for (column, value) in entries.drain(..).filter(|entry| entry.1 != 0.0) {
                if column >= width {
                    return Err(Error::Size {
                        what: "columns in a row",
                        expected: width,
                        found: column.saturating_add(1),
                    });
                }
                if !value.is_finite() {
                    return Err(Error::NotFinite {
                        row: row + 1,
                        column: column + 1,
                        value,
                    });
                }
                sparse.columns.push(column as u32);
                sparse.values.push(value);
            }
            sparse.starts.push(sparse.values.len());
        }
        Ok(sparse)
    }

    pub(super) fn entries(&self) -> usize {
        self.values.len()
    }

    /// Its entries, in the order of their columns.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.starts[row]..self.starts[row + 1];
        self.columns[entries.clone()]
            .iter()
            .zip(&self.values[entries])
            .map(|(&column, &value)| (column as usize, value))
    }
}

impl Layout for Sparse {
    #[inline(always)]
    fn times<S: Simd>(
        &self,
        _: S,
        block: &Block<'_>,
        coefficients: &[f64],
        out: &mut [f64; BLOCK],
    ) {
        for (out, &row) in out[..block.used].iter_mut().zip(&block.rows) {
            *out = self
                .row(row)
                .map(|(column, value)| value * coefficients[column])
                .sum();
        }
    }

    #[inline(always)]
    fn add_combination<S: Simd>(
        &self,
        _: S,
        block: &Block<'_>,
        factors: &[f64; BLOCK],
        sum: &mut [f64],
    ) {
        for (factor, &row) in factors[..block.used].iter().zip(&block.rows) {
            self.row(row)
                .for_each(|(column, value)| sum[column] += factor * value);
        }
    }

    #[inline(always)]
    fn prefetch(&self, rows: &[usize], responses: &[f64]) {
        for &row in rows {
            let start = self.starts[row];
            prefetch(&self.columns, start);
            prefetch(&self.values, start);
            prefetch(&self.values, start + super::LINE);
            prefetch(responses, row);
        }
    }
}
