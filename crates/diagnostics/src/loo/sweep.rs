//! A pass over some rows, block by block and on all threads, with the same bits on any number.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, aview1};
use rayon::prelude::*;

use super::row::{Row, Smoother};
use super::{Error, Pointwise, Terms};
use crate::Trace;
use crate::autocovariance::pieces;

/// With fewer, the tail that is fitted has under 20 weights.
const FEWEST_DRAWS: usize = 100;
/// The jobs of a pass. Each keeps a number for every draw.
const JOBS: usize = 32;
/// The most log likelihoods that a thread holds: 8 MB.
const BLOCK_CELLS: usize = 1 << 20;
/// The parameters whose ESS tells the draws' efficiency.
const MOST_PARAMETERS: usize = 200;

/// All chains' draws, end to end.
pub(super) struct Pooled {
    pub(super) points: Array2<f64>,
    lengths: Vec<usize>,
    /// The independent draws that each is worth, in the mean over the parameters.
    pub(super) efficiency: f64,
}

impl Pooled {
    pub(super) fn new(chains: &[Array2<f64>]) -> Result<Self, Error> {
        let lengths: Vec<usize> = chains.iter().map(Array2::nrows).collect();
        let count = lengths.iter().sum();
        if count < FEWEST_DRAWS {
            return Err(Error::Draws(count));
        }
        let width = chains[0].ncols();
        if chains.iter().any(|chain| chain.ncols() != width) {
            return Err(Error::Shapes);
        }
        let values = chains.iter().flatten().copied().collect();
        let points = Array2::from_shape_vec((count, width), values).map_err(|_| Error::Shapes)?;
        let ess = |column| {
            let own: Vec<_> = chains.iter().map(|chain| chain.column(column)).collect();
            Trace::new(&own).ok()?.ess_mean().ok()
        };
        let columns = (0..width).step_by(width.div_ceil(MOST_PARAMETERS).max(1));
        let sizes: Vec<f64> = columns.filter_map(ess).collect();
        Ok(Self {
            points,
            lengths,
            efficiency: aview1(&sizes).mean().map_or(1.0, |ess| ess / count as f64),
        })
    }

    /// The Monte Carlo error of a total to which each draw adds its `influence`.
    pub(super) fn error_of(&self, influence: &[f64]) -> f64 {
        let chains: Vec<ArrayView1<'_, f64>> =
            pieces(influence, &self.lengths).map(aview1).collect();
        let correlated = Trace::new(&chains).and_then(|trace| trace.mcse_mean());
        correlated.map_or_else(
            |_| (aview1(influence).dot(&aview1(influence)) / self.efficiency).sqrt(),
            |error| error * influence.len() as f64,
        )
    }

    /// The mean of the draws, then each of `pairs` draws with its mirror image in that mean.
    pub(super) fn mirrored(&self, pairs: usize) -> Array2<f64> {
        let mean = self.points.sum_axis(Axis(0)) / self.points.nrows() as f64;
        let gap = self.points.nrows() / pairs;
        Array2::from_shape_fn((2 * pairs + 1, mean.len()), |(place, j)| {
            let Some(place) = place.checked_sub(1) else {
                return mean[j];
            };
            let draw = self.points[[place / 2 * gap, j]];
            [draw, 2.0 * mean[j] - draw][place % 2]
        })
    }
}

/// A model's rows at fixed points.
pub(super) struct Sweep<'a> {
    model: &'a dyn Pointwise,
    terms: Terms<'a>,
    points: usize,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(model: &'a dyn Pointwise, points: ArrayView2<'a, f64>) -> Self {
        Self {
            model,
            points: points.nrows(),
            terms: model.at(points),
        }
    }

    /// Cuts `rows` into jobs, and shows `visit` each job's state with each of its rows' log likelihoods.
    pub(super) fn fold<T: Send>(
        &self,
        rows: &[usize],
        begin: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, &[f64]) + Sync,
    ) -> Vec<T> {
        let room = (BLOCK_CELLS / self.points).max(1);
        // With few points, a block can be longer at no cost in memory.
        let block = self.model.block().max(room / 64).min(room).max(1);
        let length = rows.len().div_ceil(JOBS).next_multiple_of(block).max(1);
        let job = |rows: &[usize]| {
            let mut state = begin();
            let mut buffer = vec![0.0; block.min(rows.len()) * self.points];
            for rows in rows.chunks(block) {
                let values = &mut buffer[..rows.len() * self.points];
                (self.terms)(rows, values);
                for (&row, values) in rows.iter().zip(values.chunks_exact(self.points)) {
                    visit(&mut state, row, values);
                }
            }
            state
        };
        rows.par_chunks(length).map(job).collect()
    }

    /// Smooths each of `rows`, and adds to each draw's `influence`.
    pub(super) fn smooth(
        &self,
        rows: &[usize],
        efficiency: f64,
        influence: &mut [f64],
    ) -> Result<Vec<(usize, Row)>, Error> {
        let jobs = self.fold(
            rows,
            || (Smoother::new(self.points, efficiency), Vec::new()),
            |(smoother, found), row, values| {
                found.push((row, smoother.row(values, self.model.weight(row))));
            },
        );
        let mut all = Vec::with_capacity(rows.len());
        for (smoother, found) in jobs {
            for (sum, part) in influence.iter_mut().zip(smoother.influence) {
                *sum += part;
            }
            for (row, figures) in found {
                let fault = || Error::NotFinite(self.model.row_name(row));
                all.push((row, figures.ok_or_else(fault)?));
            }
        }
        Ok(all)
    }
}
