//! A potential summed over all its rows.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Gradient, Hierarchy, LogDensity, Potential, with_scratch};

/// Rows times parameters in a block: enough work to be worth handing to another thread.
const BLOCK_CELLS: usize = 1 << 18;
/// Bounds the memory for the blocks' partial sums.
const MAX_BLOCKS: usize = 128;

/// The log density -U of a [`Potential`], so that one model serves exact samplers too.
///
/// A large table is summed in fixed blocks on any spare threads, with the same bits however many
/// there are.
#[derive(Clone, Copy)]
pub struct Posterior<'a>(pub &'a dyn Potential);

impl Posterior<'_> {
    /// Cuts the rows into blocks that do not depend on the number of threads.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (rows, length) = (self.0.rows(), self.block_length());
        (0..rows)
            .step_by(length)
            .map(move |first| first..rows.min(first + length))
    }

    fn block_length(&self) -> usize {
        let rows = self.0.rows();
        let cost = self.0.bulk_cost().unwrap_or_else(|| self.0.dimension());
        let count = (rows.saturating_mul(cost) / BLOCK_CELLS).clamp(1, MAX_BLOCKS);
        // Whole multiples of 64 rows suit models that work in vector registers.
        rows.div_ceil(count).next_multiple_of(64).max(64)
    }

    fn is_one_piece(&self) -> bool {
        self.0.rows() <= self.block_length() || !self.0.ranges_are_separate()
    }

    /// Adds up what `add_block` returns, and what it adds to its buffer, over all rows.
    fn sum(
        &self,
        out: &mut [f64],
        add_block: &(dyn Fn(Range<usize>, &mut [f64]) -> f64 + Sync),
    ) -> f64 {
        let (rows, length) = (self.0.rows(), self.block_length());
        let width = out.len() + 1;
        if self.is_one_piece() {
            return add_block(0..self.0.rows(), out);
        }
        with_scratch(rows.div_ceil(length) * width, |parts| {
            parts
                .par_chunks_mut(width)
                .enumerate()
                .for_each(|(index, part)| {
                    let first = index * length;
                    part[0] = add_block(first..rows.min(first + length), &mut part[1..]);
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
    pub fn add_rows(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.sum(gradient, &|rows, part| self.0.add_range(theta, rows, part))
    }

    /// Overwrites `gradient` with ∇U(θ) and returns U(θ).
    pub fn evaluate(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        if self.is_one_piece() {
            return self.0.add_whole(theta, gradient);
        }
        self.add_rows(theta, gradient) + self.0.add_prior(theta, gradient)
    }
}

impl LogDensity for Posterior<'_> {
    fn log_density(&self, theta: &[f64]) -> f64 {
        let prior = with_scratch(theta.len(), |unused| self.0.add_prior(theta, unused));
        -(self.sum(&mut [], &|rows, _| self.0.range_value(theta, rows)) + prior)
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.0.dimension())
    }
}

impl Gradient for Posterior<'_> {
    fn log_density_and_gradient(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let potential = self.evaluate(theta, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        -potential
    }

    fn potential(&self) -> Option<&dyn Potential> {
        Some(self.0)
    }

    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        self.0.hierarchy()
    }
}
