//! The Stein kernel of the inverse multiquadric, a tile of pairs at a time.
//!
//! With q = (1 + |x - y|²)^(-1/2) and scores s and t at x and y,
//! k(x, y) = q s·t + q³ ((s - t)·(x - y) + d - 3 + 3q²).
//! Three matrix products give all of it: those of x, of s and of x + s with themselves.

use mc_core::memory::prefetch;
use mc_core::simd::{self, Lanes, Simd, WithSimd};
use ndarray::ArrayView2;

use super::points::Points;

/// Draws along each side of a tile.
pub(super) const TILE: usize = 64;
/// Draws stored side by side: two of the widest registers.
const PANEL: usize = 16;
/// Products lose about ε |x|² of a squared distance. Tiles that reach past this |x|² subtract first.
const PRODUCT_REACH: f64 = 1e5;

pub(super) type Tile = [[f64; TILE]; TILE];
/// One coordinate of a panel's draws, aligned so that no load straddles cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f64; PANEL]);

/// The points, laid out for products and padded with zeros to whole tiles.
pub(super) struct Kernel {
    dimension: usize,
    /// x, s and x + s, by panel and then by coordinate.
    factors: [Vec<Line>; 3],
    /// |x|² and x·s of each draw.
    own: [Vec<f64>; 2],
}

impl Kernel {
    pub(super) fn new(points: &Points) -> Self {
        let (dimension, padded) = (points.x.ncols(), points.len().next_multiple_of(TILE));
        let pack = |values: ArrayView2<'_, f64>| {
            let mut lines = vec![Line([0.0; PANEL]); padded / PANEL * dimension];
            for ((draw, column), value) in values.indexed_iter() {
                lines[draw / PANEL * dimension + column].0[draw % PANEL] = *value;
            }
            lines
        };
        let (x, scores) = (&points.x, &points.scores);
        let own = [x, scores].map(|other| {
            let pairs = x.outer_iter().zip(other.outer_iter());
            let mut dots: Vec<f64> = pairs.map(|(a, b)| a.dot(&b)).collect();
            dots.resize(padded, 0.0);
            dots
        });
        Self {
            dimension,
            factors: [x, scores, &(x + scores)].map(|values| pack(values.view())),
            own,
        }
    }

    /// Overwrites `out[i][j]` with k between draws `first_row + i` and `first_column + j`. Both
    /// firsts are multiples of [`TILE`].
    pub(super) fn tile(&self, first_row: usize, first_column: usize, out: &mut Tile) {
        simd::dispatch(Fill {
            kernel: self,
            first_row,
            first_column,
            out,
        });
    }

    /// Overwrites `out[j]` with k between draws `row` and `first_column + j`.
    pub(super) fn row(&self, row: usize, first_column: usize, out: &mut [f64; TILE]) {
        simd::dispatch(Row {
            kernel: self,
            row,
            first_column,
            out,
        });
    }

    /// The panel of `factor` that holds `draw`.
    #[inline(always)]
    fn panel(&self, factor: usize, draw: usize) -> &[Line] {
        &self.factors[factor][draw / PANEL * self.dimension..][..self.dimension]
    }

    /// k from |x - y|², (s - t)·(x - y) and s·t.
    #[inline(always)]
    fn combine<S: Simd>(&self, distance: Lanes<S>, cross: Lanes<S>, scores: Lanes<S>) -> Lanes<S> {
        let q2 = distance.constant(1.0) / (distance + 1.0);
        let inner = q2.mul_add(q2.constant(3.0), cross + (self.dimension as f64 - 3.0));
        q2.sqrt() * q2.mul_add(inner, scores)
    }

    /// Inner products of `ROWS` draws with two registers of draws.
    #[inline(always)]
    fn products<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        factor: usize,
        row: usize,
        column: usize,
    ) -> [[Lanes<S>; 2]; ROWS] {
        let width = Lanes::<S>::WIDTH;
        let (down, across) = (
            row % PANEL / ROWS * ROWS,
            column % PANEL / (2 * width) * (2 * width),
        );
        let mut sums = [[Lanes::splat(simd, 0.0); 2]; ROWS];
        for (a, b) in self
            .panel(factor, row)
            .iter()
            .zip(self.panel(factor, column))
        {
            // The next panel comes from memory while this one is used, half of each line at a time.
            prefetch(&b.0, self.dimension * PANEL + row / ROWS % 2 * (PANEL / 2));
            let left = Lanes::load(simd, &b.0[across..]);
            let right = Lanes::load(simd, &b.0[across + width..]);
            for (i, sum) in sums.iter_mut().enumerate() {
                let a = Lanes::splat(simd, a.0[down + i]);
                *sum = [a.mul_add(left, sum[0]), a.mul_add(right, sum[1])];
            }
        }
        sums
    }
}

struct Fill<'a> {
    kernel: &'a Kernel,
    first_row: usize,
    first_column: usize,
    out: &'a mut Tile,
}

impl Fill<'_> {
    #[inline(always)]
    fn by_products<S: Simd, const ROWS: usize>(self, simd: S) {
        let (kernel, width) = (self.kernel, Lanes::<S>::WIDTH);
        let [squares, slopes] = &kernel.own;
        for across in (0..TILE).step_by(2 * width) {
            for down in (0..TILE).step_by(ROWS) {
                let (row, column) = (self.first_row + down, self.first_column + across);
                let xx = kernel.products::<S, ROWS>(simd, 0, row, column);
                let ss = kernel.products::<S, ROWS>(simd, 1, row, column);
                let both = kernel.products::<S, ROWS>(simd, 2, row, column);
                for half in 0..2 {
                    let square = Lanes::load(simd, &squares[column + half * width..]);
                    let slope = Lanes::load(simd, &slopes[column + half * width..]);
                    for i in 0..ROWS {
                        let (xx, ss) = (xx[i][half], ss[i][half]);
                        let distance = xx.mul_add(xx.constant(-2.0), square + squares[row + i]);
                        let cross = slope + slopes[row + i] - (both[i][half] - ss - xx);
                        kernel
                            .combine(distance, cross, ss)
                            .store(&mut self.out[down + i][across + half * width..]);
                    }
                }
            }
        }
    }
}

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self {
            kernel,
            first_row,
            first_column,
            ..
        } = self;
        let squares = |first: usize| kernel.own[0][first..][..TILE].iter();
        if squares(first_row)
            .chain(squares(first_column))
            .any(|square| *square > PRODUCT_REACH)
        {
            for (row, out) in (first_row..).zip(self.out) {
                Row {
                    kernel,
                    row,
                    first_column,
                    out,
                }
                .with_simd(simd);
            }
        } else if Lanes::<S>::WIDTH == 8 {
            // AVX-512 has the registers for twice the sums.
            self.by_products::<S, 8>(simd);
        } else {
            self.by_products::<S, 4>(simd);
        }
    }
}

/// One row of a tile from differences, which are accurate however far apart the draws lie.
struct Row<'a> {
    kernel: &'a Kernel,
    row: usize,
    first_column: usize,
    out: &'a mut [f64; TILE],
}

impl WithSimd for Row<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (kernel, down) = (self.kernel, self.row % PANEL);
        for across in (0..TILE).step_by(Lanes::<S>::WIDTH) {
            let column = self.first_column + across;
            let [mut distance, mut cross, mut scores] = [Lanes::splat(simd, 0.0); 3];
            let own = kernel
                .panel(0, self.row)
                .iter()
                .zip(kernel.panel(1, self.row));
            let others = kernel.panel(0, column).iter().zip(kernel.panel(1, column));
            for ((x, s), (y, t)) in own.zip(others) {
                let gap = Lanes::load(simd, &y.0[across % PANEL..]) - x.0[down];
                let t = Lanes::load(simd, &t.0[across % PANEL..]);
                distance = gap.mul_add(gap, distance);
                cross = gap.mul_add(t - s.0[down], cross);
                scores = t.mul_add(t.constant(s.0[down]), scores);
            }
            kernel
                .combine(distance, cross, scores)
                .store(&mut self.out[across..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stein::Scale;

    #[derive(Clone)]
    struct Corner<'a>(&'a Kernel);

    impl WithSimd for Corner<'_> {
        type Output = Box<Tile>;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> Box<Tile> {
            let mut out = Box::new([[0.0; TILE]; TILE]);
            Fill {
                kernel: self.0,
                first_row: TILE,
                first_column: 0,
                out: &mut out,
            }
            .with_simd(simd);
            out
        }
    }

    #[test]
    fn products_match_differences_on_every_instruction_set() {
        let mut rng = mc_core::Stream::new(1, 0);
        let [x, s] = [(); 2].map(|()| ndarray::Array2::from_shape_fn((120, 5), |_| rng.normal()));
        let kernel = Kernel::new(&Points::from_chain(x.view(), s.view(), Scale::Raw).unwrap());
        let mut expected = [0.0; TILE];
        for tile in simd::dispatch_each(Corner(&kernel)) {
            for (row, values) in (TILE..).zip(*tile) {
                kernel.row(row, 0, &mut expected);
                assert!(
                    values
                        .iter()
                        .zip(expected)
                        .all(|(a, b)| (a - b).abs() < 1e-12)
                );
            }
        }
    }
}
