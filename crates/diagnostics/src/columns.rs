//! Work on each parameter of a run, in parallel.

use mc_core::Draws;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// Parameters copied out together: those that share a cache line in a row of draws.
const BLOCK: usize = 8;

pub(crate) fn views(draws: &Draws) -> Vec<ArrayView2<'_, f64>> {
    draws.chains().iter().map(|chain| chain.view()).collect()
}

/// Calls `work` with the place and the chains of each column that all of `chains` have.
pub(crate) fn each_column<T: Send>(
    chains: &[ArrayView2<'_, f64>],
    work: impl Fn(usize, &[&[f64]]) -> T + Sync,
) -> Vec<T> {
    let width = chains.iter().map(|chain| chain.ncols()).min().unwrap_or(0);
    // With few parameters, smaller blocks keep every thread busy.
    let block = (width / (4 * rayon::current_num_threads())).clamp(1, BLOCK);
    let firsts = (0..width).into_par_iter().step_by(block);
    let results = firsts.flat_map_iter(|first| {
        let count = block.min(width - first);
        let copies: Vec<_> = chains
            .iter()
            .map(|chain| transposed(chain, first, count))
            .collect();
        let column = |column: usize| {
            let slices = copies
                .iter()
                .zip(chains)
                .map(|(copy, chain)| &copy[column * chain.nrows()..][..chain.nrows()]);
            work(first + column, &slices.collect::<Vec<_>>())
        };
        (0..count).map(column).collect::<Vec<_>>()
    });
    results.collect()
}

/// `count` columns from `first` on, one after another.
fn transposed(chain: &ArrayView2<'_, f64>, first: usize, count: usize) -> Vec<f64> {
    let mut values = vec![0.0; count * chain.nrows()];
    for (draw, row) in chain
        .slice_axis(Axis(1), (first..first + count).into())
        .outer_iter()
        .enumerate()
    {
        for column in 0..count {
            values[column * chain.nrows() + draw] = row[column];
        }
    }
    values
}
