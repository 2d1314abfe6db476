//! A matrix laid out for fast products with a vector.

use mc_core::simd::{self, Lanes, Simd, WithSimd};
use ndarray::{ArrayView2, Axis};

/// Rows in a panel: a multiple of every register's width.
const HEIGHT: usize = 8;

/// Strips of eight rows, each stored column by column, so that a product needs no sum across lanes.
/// A strip leaves out its leading and trailing zero columns, which halves a triangle's cost.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Panels(Vec<Panel>);

#[derive(Clone, Debug, PartialEq)]
struct Panel {
    first_column: usize,
    columns: Vec<[f64; HEIGHT]>,
}

impl Panels {
    pub(super) fn new(matrix: ArrayView2<'_, f64>) -> Self {
        let panel = |strip: ArrayView2<'_, f64>| {
            let used = |&j: &usize| strip.column(j).iter().any(|&entry| entry != 0.0);
            let first_column = (0..strip.ncols()).find(used).unwrap_or(0);
            let end = (0..strip.ncols()).rfind(used).map_or(0, |last| last + 1);
            let column = |j| std::array::from_fn(|i| strip.get((i, j)).copied().unwrap_or(0.0));
            Panel {
                first_column,
                columns: (first_column..end).map(column).collect(),
            }
        };
        Self(
            matrix
                .axis_chunks_iter(Axis(0), HEIGHT)
                .map(panel)
                .collect(),
        )
    }

    /// Overwrites `out` with the matrix times `vector`.
    pub(super) fn times(&self, vector: &[f64], out: &mut [f64]) {
        simd::dispatch(Product {
            panels: &self.0,
            vector,
            out,
        });
    }
}

struct Product<'a> {
    panels: &'a [Panel],
    vector: &'a [f64],
    out: &'a mut [f64],
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let zero = Lanes::splat(simd, 0.0);
        for (panel, out) in self.panels.iter().zip(self.out.chunks_mut(HEIGHT)) {
            let vector = &self.vector[panel.first_column..][..panel.columns.len()];
            let ((fours, rest), (by_fours, by_rest)) =
                (panel.columns.as_chunks::<4>(), vector.as_chunks::<4>());
            for (part, out) in out.chunks_mut(Lanes::<S>::WIDTH).enumerate() {
                let top = part * Lanes::<S>::WIDTH % HEIGHT;
                let mut sums = [zero; 4];
                for (columns, by) in fours.iter().zip(by_fours) {
                    for k in 0..4 {
                        let column = Lanes::load(simd, &columns[k][top..]);
                        sums[k] = column.mul_add(zero.constant(by[k]), sums[k]);
                    }
                }
                for (column, &by) in rest.iter().zip(by_rest) {
                    sums[3] = Lanes::load(simd, &column[top..]).mul_add(zero.constant(by), sums[3]);
                }
                let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
                if out.len() == Lanes::<S>::WIDTH {
                    sum.store(out)
                } else {
                    sum.store_partial(out)
                }
            }
        }
    }
}
