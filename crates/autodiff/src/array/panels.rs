//! A dense matrix laid out so that a product over neighbouring rows needs no sum across lanes.

use mc_core::memory::Pages;
use mc_core::simd::{self, Lanes, Simd, WithSimd};

use crate::tape::LINE;

/// One column of one panel: a cache line.
type Line = [f64; LINE];

/// Panels of eight rows, each stored column by column. The last is filled up with zeros.
#[derive(Debug)]
pub(super) struct Panels {
    columns: usize,
    lines: Pages,
}

/// Sums that advance together, and hide each other's latency.
const SUMS: usize = 4;

impl Panels {
    /// 32 MB. A larger matrix waits for memory in either layout, so a second copy would gain nothing.
    pub(super) const MOST_ENTRIES: usize = 1 << 22;

    /// From `entries` in rows of `columns`.
    pub(super) fn new(entries: &[f64], columns: usize) -> Self {
        let count = (entries.len() / columns).next_multiple_of(LINE) * columns;
        let mut pages = Pages::zeros(count).expect("a matrix must fit in memory");
        let lines = pages.as_chunks_mut::<LINE>().0;
        for (row, entries) in entries.chunks_exact(columns).enumerate() {
            for (line, &entry) in lines[row / LINE * columns..].iter_mut().zip(entries) {
                line[row % LINE] = entry;
            }
        }
        Self {
            columns,
            lines: pages,
        }
    }

    fn from(&self, first: usize) -> std::slice::ChunksExact<'_, Line> {
        self.lines.as_chunks().0[first * self.columns..].chunks_exact(self.columns)
    }

    /// Overwrites `out`, a whole number of panels from the `first` on, with each row times `vector`.
    pub(super) fn times(&self, first: usize, vector: &[f64], out: &mut [f64]) {
        simd::dispatch(Times(self, first, &vector[..self.columns], out));
    }

    /// Adds to `sums` each row from the `first` panel on, times its weight.
    #[inline(always)]
    pub(super) fn add_transposed<S: Simd>(
        &self,
        simd: S,
        first: usize,
        weights: &[f64],
        sums: &mut [f64],
    ) {
        let (fours, rest) = sums[..self.columns].as_chunks_mut::<SUMS>();
        for (index, sums) in fours.iter_mut().enumerate() {
            self.add_columns(simd, first, index * SUMS, weights, sums);
        }
        for (column, sum) in (fours.len() * SUMS..).zip(rest) {
            self.add_columns(simd, first, column, weights, std::array::from_mut(sum));
        }
    }

    #[inline(always)]
    fn add_columns<S: Simd, const N: usize>(
        &self,
        simd: S,
        first: usize,
        column: usize,
        weights: &[f64],
        out: &mut [f64; N],
    ) {
        let mut sums = [Lanes::splat(simd, 0.0); N];
        for (panel, weights) in self.from(first).zip(weights.as_chunks::<LINE>().0) {
            let lines = &panel[column..][..N];
            for top in (0..LINE).step_by(S::F64_LANES) {
                let weights = Lanes::load(simd, &weights[top..]);
                for k in 0..N {
                    sums[k] = Lanes::load(simd, &lines[k][top..]).mul_add(weights, sums[k]);
                }
            }
        }
        for k in 0..N {
            out[k] += sums[k].sum();
        }
    }
}

struct Times<'a>(&'a Panels, usize, &'a [f64], &'a mut [f64]);

impl WithSimd for Times<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(panels, first, vector, out) = self;
        let (zero, (by_fours, by_rest)) = (Lanes::splat(simd, 0.0), vector.as_chunks::<SUMS>());
        for (panel, out) in panels.from(first).zip(out.as_chunks_mut::<LINE>().0) {
            let (fours, rest) = panel.as_chunks::<SUMS>();
            for top in (0..LINE).step_by(S::F64_LANES) {
                let mut sums = [zero; SUMS];
                for (lines, by) in fours.iter().zip(by_fours) {
                    for k in 0..SUMS {
                        sums[k] = Lanes::load(simd, &lines[k][top..])
                            .mul_add(zero.constant(by[k]), sums[k]);
                    }
                }
                for (line, &by) in rest.iter().zip(by_rest) {
                    sums[0] = Lanes::load(simd, &line[top..]).mul_add(zero.constant(by), sums[0]);
                }
                ((sums[0] + sums[1]) + (sums[2] + sums[3])).store(&mut out[top..]);
            }
        }
    }
}
