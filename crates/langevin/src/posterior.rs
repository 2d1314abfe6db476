//! A potential summed over all its rows.

use std::ops::Range;

use mc_core::{Gradient, LogDensity, with_scratch};
use rayon::prelude::*;

use crate::Potential;

/// Rows times parameters in a block: enough work to be worth handing to another thread.
const BLOCK_CELLS: usize = 1 << 18;
/// Bounds the memory for the blocks' partial sums.
const MAX_BLOCKS: usize = 128;

/// Cuts a potential's rows into blocks that do not depend on the number of threads.
pub(crate) fn blocks(
    potential: &(impl Potential + ?Sized),
) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let rows = potential.rows();
    let count = (rows.saturating_mul(potential.dimension()) / BLOCK_CELLS).clamp(1, MAX_BLOCKS);
    // Whole multiples of 64 rows suit models that work in vector registers.
    let length = rows.div_ceil(count).next_multiple_of(64).max(64);
    let block = move |index: usize| index * length..rows.min((index + 1) * length);
    (0..rows.div_ceil(length)).into_par_iter().map(block)
}

/// The log density -U of a [`Potential`], so that one model serves exact samplers too.
///
/// A large table is summed in fixed blocks on any spare threads, with the same bits however many
/// there are.
#[derive(Debug)]
pub struct Posterior<'a, P: ?Sized>(pub &'a P);

impl<P: Potential + ?Sized> Posterior<'_, P> {
    /// Adds up what `add_block` returns, and what it adds to its buffer, over all rows.
    fn sum(
        &self,
        out: &mut [f64],
        add_block: impl Fn(Range<usize>, &mut [f64]) -> f64 + Sync,
    ) -> f64 {
        let (blocks, width) = (blocks(self.0), out.len() + 1);
        if blocks.len() <= 1 || !self.0.ranges_are_separate() {
            return add_block(0..self.0.rows(), out);
        }
        with_scratch(blocks.len() * width, |parts| {
            parts
                .par_chunks_mut(width)
                .zip(blocks)
                .for_each(|(part, rows)| {
                    part[0] = add_block(rows, &mut part[1..]);
                });
            let add = |part: &[f64]| {
                out.iter_mut()
                    .zip(&part[1..])
                    .for_each(|(sum, term)| *sum += term);
                part[0]
            };
            parts.chunks(width).map(add).sum()
        })
    }

    /// Adds Σᵢ ∇Uᵢ(θ) to `gradient` and returns Σᵢ Uᵢ(θ), without the prior.
    pub(crate) fn add_rows(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.sum(gradient, |rows, part| self.0.add_range(theta, rows, part))
    }

    /// Overwrites `gradient` with ∇U(θ) and returns U(θ).
    pub(crate) fn potential(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        self.add_rows(theta, gradient) + self.0.add_prior(theta, gradient)
    }
}

impl<P: Potential + ?Sized> LogDensity for Posterior<'_, P> {
    fn log_density(&self, theta: &[f64]) -> f64 {
        let prior = with_scratch(theta.len(), |unused| self.0.add_prior(theta, unused));
        -(self.sum(&mut [], |rows, _| self.0.range_value(theta, rows)) + prior)
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.0.dimension())
    }
}

impl<P: Potential + ?Sized> Gradient for Posterior<'_, P> {
    fn log_density_and_gradient(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let potential = self.potential(theta, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        -potential
    }
}
