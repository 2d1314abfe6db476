//! Blocks of rows stored column by column: the layout for passes over a whole table that fits in the
//! cache. A register then holds one predictor of several rows, and no product sums across lanes.

use mc_core::simd::{Lanes, Simd};

use super::{BLOCK, Block, Design, LINE, Layout, Storage};

/// Beyond 32 MB a pass waits on memory in any layout, and a second copy would only cost.
const MAX_CELLS: usize = 1 << 22;
/// Registers of rows worked on at once.
const STRIP: usize = 4;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Column([f64; BLOCK]);

/// A second copy of a small dense design. Its blocks must start at multiples of [`BLOCK`].
#[derive(Debug)]
pub(crate) struct Panels {
    columns: usize,
    values: Vec<Column>,
}

impl Panels {
    pub(crate) fn of(design: &Design) -> Option<Self> {
        let (Storage::Dense(dense), rows, columns) = (&design.storage, design.rows, design.columns)
        else {
            return None;
        };
        let column = |first: usize, j| {
            Column(std::array::from_fn(|k| {
                dense.row((first + k).min(rows - 1))[j]
            }))
        };
        let values = (0..rows)
            .step_by(BLOCK)
            .flat_map(|first| (0..columns).map(move |j| column(first, j)));
        (rows * columns <= MAX_CELLS).then(|| Self {
            columns,
            values: values.collect(),
        })
    }

    #[inline(always)]
    fn panel(&self, block: &Block<'_>) -> &[Column] {
        &self.values[block.rows[0] / BLOCK * self.columns..][..self.columns]
    }
}

impl Layout for Panels {
    const PARTS: usize = LINE;

    #[inline(always)]
    fn times<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        coefficients: &[f64],
        out: &mut [f64; BLOCK],
    ) {
        let (zero, width) = (Lanes::splat(simd, 0.0), Lanes::<S>::WIDTH);
        let ((pairs, odd), (by_pairs, _)) = (
            self.panel(block).as_chunks::<2>(),
            coefficients.as_chunks::<2>(),
        );
        for top in (0..BLOCK).step_by(STRIP * width) {
            // Two columns at a time make eight independent sums, which hides their latency.
            let mut sums = [[zero; STRIP]; 2];
            for (pair, by) in pairs.iter().zip(by_pairs) {
                for side in 0..2 {
                    for (k, sum) in sums[side].iter_mut().enumerate() {
                        *sum = Lanes::load(simd, &pair[side].0[top + k * width..])
                            .mul_add(zero.constant(by[side]), *sum);
                    }
                }
            }
            for k in 0..STRIP {
                let mut sum = sums[0][k] + sums[1][k];
                if let [last] = odd {
                    sum = Lanes::load(simd, &last.0[top + k * width..])
                        .mul_add(zero.constant(coefficients[self.columns - 1]), sum);
                }
                sum.store(&mut out[top + k * width..]);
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
        let width = Lanes::<S>::WIDTH;
        let mut factors = *factors;
        factors[block.used..].fill(0.0);
        for top in (0..BLOCK).step_by(STRIP * width) {
            let mut by = [Lanes::splat(simd, 0.0); STRIP];
            for (k, by) in by.iter_mut().enumerate() {
                *by = Lanes::load(simd, &factors[top + k * width..]);
            }
            for (column, parts) in self.panel(block).iter().zip(sum.as_chunks_mut::<LINE>().0) {
                let mut total = Lanes::load(simd, parts);
                for (k, by) in by.iter().enumerate() {
                    total = Lanes::load(simd, &column.0[top + k * width..]).mul_add(*by, total);
                }
                total.store(parts);
            }
        }
    }

    #[inline(always)]
    fn prefetch(&self, _: &[usize], _: &[f64]) {}
}
