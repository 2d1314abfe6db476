//! The kernel Stein discrepancy, its trace, its test and Stein thinning.

use std::ops::Range;

use mc_core::Draws;
use mc_core::simd::{self, Simd, WithSimd};
use ndarray::{Array2, ArrayView2, AsArray};
use rayon::prelude::*;

use super::bootstrap::Blocks;
use super::kernel::{Kernel, TILE, Tile};
use super::points::Points;
use super::{Error, Scale, Test};

/// Draws with their scores, for the kernel Stein discrepancy. The [module's docs](super) have an
/// example.
///
/// The base kernel is (1 + |x - y|²)^(-1/2) on the chosen [`Scale`], and k is its Langevin Stein
/// kernel. Time is quadratic in the draws and memory linear. Results have the same bits on any
/// number of threads.
#[derive(Clone, Debug)]
pub struct Sample {
    points: Points,
}

impl Sample {
    /// The most draws that a sample takes. [`Polynomial`](super::Polynomial) has no such limit.
    pub const MAX_DRAWS: usize = 500_000;

    /// One chain as draws by parameters, and ∇ log π at each draw.
    ///
    /// # Errors
    /// If the shapes differ, there are no draws or too many, a value is not finite, or the scale is
    /// invalid or is to come from a parameter that never changes.
    pub fn new(
        draws: ArrayView2<'_, f64>,
        scores: ArrayView2<'_, f64>,
        scale: Scale,
    ) -> Result<Self, Error> {
        check_count(draws.nrows())?;
        Points::from_chain(draws, scores, scale).map(|points| Self { points })
    }

    /// Independent chains, end to end. Columns are matched by position.
    ///
    /// # Errors
    /// As [`Sample::new`], and if a name has one column in `draws` and another in `scores`.
    pub fn from_draws(draws: &Draws, scores: &Draws, scale: Scale) -> Result<Self, Error> {
        check_count(draws.chains().iter().map(Array2::nrows).sum())?;
        Points::from_draws(draws, scores, scale).map(|points| Self { points })
    }

    /// Gives each draw a weight. The weights need not sum to 1.
    ///
    /// # Errors
    /// Unless there is one for each draw, all are finite, none is negative and some is positive.
    pub fn with_weights<'a>(mut self, weights: impl AsArray<'a, f64>) -> Result<Self, Error> {
        self.points.set_weights(weights.into())?;
        Ok(self)
    }

    /// Stretches each coordinate whose draws stop abruptly, so that its edge lies at infinity. Only then
    /// does the discrepancy of exact draws fall to 0. It finds bounds on single parameters, and those
    /// between the neighbours in an ordered vector. [`test`](Self::test) does this by itself.
    pub fn without_edges(self) -> Self {
        Self {
            points: self.points.without_edges(),
        }
    }

    /// The length used for each coordinate. [`Scale::Fixed`] of it puts another run on this scale.
    pub fn scale(&self) -> &[f64] {
        &self.points.scale
    }

    /// sqrt(Σᵢⱼ wᵢ wⱼ k(xᵢ, xⱼ)) / Σᵢ wᵢ, over all pairs, the diagonal included.
    pub fn ksd(&self) -> f64 {
        self.trace()[self.points.len() - 1]
    }

    /// The discrepancy of the first 1, 2, ... n draws, all on one scale, at the cost of one
    /// [`ksd`](Self::ksd). Entries before the first positive weight are NaN.
    pub fn trace(&self) -> Vec<f64> {
        let weights = &self.points.weights;
        let strips = self.over_triangle(
            || [0.0; TILE],
            |sums, rows, columns, tile| {
                simd::dispatch(AddRows {
                    sums: &mut sums[..rows.len()],
                    tile,
                    weights: &weights[columns],
                })
            },
        );
        self.trace_from(strips.iter().flatten())
    }

    /// The trace from each draw's weighted sum of the kernel with those up to it.
    fn trace_from<'a>(&self, sums: impl Iterator<Item = &'a f64>) -> Vec<f64> {
        let (mut total, mut mass) = (0.0, 0.0);
        let rows = sums.zip(&self.points.weights);
        rows.map(|(sum, weight)| {
            total += 2.0 * weight * sum;
            mass += weight;
            f64::max(total, 0.0).sqrt() / mass
        })
        .collect()
    }

    /// Tests whether the draws come from the target. [`Test`] gives the method.
    ///
    /// # Errors
    /// If the run is too short for its autocorrelation.
    pub fn test(&self, seed: u64) -> Result<Test, Error> {
        if self.points.edges.is_none() {
            return self.clone().without_edges().test(seed);
        }
        Ok(self.in_one_pass(seed)?.1)
    }

    /// The [`trace`](Self::trace) and the [`test`](Self::test). They share one pass, unless the test must move an edge.
    pub(super) fn trace_and_test(&self, seed: u64) -> (Vec<f64>, Result<Test, Error>) {
        let moved = self
            .points
            .edges
            .is_none()
            .then(|| self.clone().without_edges());
        let is_same = (moved.as_ref())
            .is_none_or(|moved| moved.points.edges.as_ref().is_none_or(Vec::is_empty));
        match moved.as_ref().unwrap_or(self).in_one_pass(seed) {
            Ok((trace, test)) if is_same => (trace, Ok(test)),
            outcome => (self.trace(), outcome.map(|both| both.1)),
        }
    }

    fn in_one_pass(&self, seed: u64) -> Result<(Vec<f64>, Test), Error> {
        let blocks = Blocks::choose(&self.points)?;
        let (weights, count) = (&self.points.weights, blocks.ranges.len());
        let block_of = |draw: usize| blocks.ranges.partition_point(|block| block.end <= draw);
        // A strip keeps a row of sums only for the blocks that it meets.
        let start = || (Vec::new(), [0.0; TILE]);
        let strips = self.over_triangle(start, |(sums, by_row), rows, columns, tile| {
            let first = block_of(rows.start);
            sums.resize((block_of(rows.end - 1) + 1 - first) * count, 0.0);
            for other in block_of(columns.start)..=block_of(columns.end - 1) {
                let block = &blocks.ranges[other];
                let part = block.start.max(columns.start)..block.end.min(columns.end);
                let (mut of_part, mut masked) = ([0.0; TILE], [0.0; TILE]);
                masked[part.start - columns.start..][..part.len()].copy_from_slice(&weights[part]);
                simd::dispatch(AddRows {
                    sums: &mut of_part[..rows.len()],
                    tile,
                    weights: &masked,
                });
                let mut own = first;
                for ((row, sum), by_row) in rows.clone().zip(of_part).zip(&mut *by_row) {
                    own += usize::from(row == blocks.ranges[own].end);
                    sums[(own - first) * count + other] += weights[row] * sum;
                    *by_row += sum;
                }
            }
        });
        let mut sums = Array2::zeros((count, count));
        for (strip, (values, _)) in strips.iter().enumerate() {
            let first = block_of(strip * TILE);
            for (index, value) in values.iter().enumerate() {
                sums[[first + index / count, index % count]] += value;
            }
        }
        let trace = self.trace_from(strips.iter().flat_map(|strip| &strip.1));
        Ok((trace, blocks.test(sums, seed)))
    }

    /// Stein thinning: `count` rows, counted from 0, each the one that most lowers the discrepancy
    /// of those before it. A row may recur. Weights play no part. Time is `count` times the draws.
    ///
    /// # Errors
    /// If `count` is 0 or more than the draws.
    pub fn thin(&self, count: usize) -> Result<Vec<usize>, Error> {
        let draws = self.points.len();
        if !(1..=draws).contains(&count) {
            return Err(Error::Thin {
                wanted: count,
                draws,
            });
        }
        let kernel = Kernel::new(&self.points);
        // Half of k(x, x), plus k between x and each row chosen so far.
        let scores = self.points.scores.outer_iter();
        let mut costs: Vec<f64> = scores.map(|s| (s.len() as f64 + s.dot(&s)) / 2.0).collect();
        let choices = (0..count).map(|_| {
            let best = (0..draws)
                .min_by(|a, b| costs[*a].total_cmp(&costs[*b]))
                .expect("there are draws");
            (costs.par_chunks_mut(TILE).enumerate().with_min_len(16)).for_each(|(index, costs)| {
                let mut values = [0.0; TILE];
                kernel.row(best, index * TILE, &mut values);
                costs
                    .iter_mut()
                    .zip(values)
                    .for_each(|(cost, value)| *cost += value);
            });
            best
        });
        Ok(choices.collect())
    }

    /// Folds each strip of rows over its tiles of the lower triangle, from left to right. The
    /// diagonal is halved and all above it is zero, so that twice a sum covers every pair.
    fn over_triangle<T: Send>(
        &self,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, Range<usize>, Range<usize>, &Tile) + Sync,
    ) -> Vec<T> {
        let (kernel, draws) = (Kernel::new(&self.points), self.points.len());
        let span = |index: usize| index * TILE..draws.min((index + 1) * TILE);
        // Strips differ in length, so each is a task of its own.
        let strips = (0..draws.div_ceil(TILE)).into_par_iter().with_max_len(1);
        strips
            .map(|strip| {
                let (mut sums, mut tile) = (start(), [[0.0; TILE]; TILE]);
                for index in 0..=strip {
                    kernel.tile(strip * TILE, index * TILE, &mut tile);
                    if index == strip {
                        for (i, row) in tile.iter_mut().enumerate() {
                            row[i] /= 2.0;
                            row[i + 1..].fill(0.0);
                        }
                    }
                    add(&mut sums, span(strip), span(index), &tile);
                }
                sums
            })
            .collect()
    }
}

fn check_count(draws: usize) -> Result<(), Error> {
    let limit = Sample::MAX_DRAWS;
    if draws > limit {
        return Err(Error::TooManyDraws { draws, limit });
    }
    Ok(())
}

/// sums += tile × weights.
struct AddRows<'a> {
    sums: &'a mut [f64],
    tile: &'a Tile,
    weights: &'a [f64],
}

impl WithSimd for AddRows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let mut weights = [0.0; TILE];
        weights[..self.weights.len()].copy_from_slice(self.weights);
        for (sum, row) in self.sums.iter_mut().zip(self.tile) {
            *sum += simd::dot(simd, row, &weights);
        }
    }
}
