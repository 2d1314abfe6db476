//! Whether two solutions of the same paths differ in the width of any part of their law.
//!
//! The overall sd of a mixture hardly depends on the widths of its modes. The spacing of the sorted
//! samples around a path's end does: it is the inverse of the density there, as in Vasicek's (1976)
//! estimate of entropy.

use ndarray::{Array1, ArrayView1};

/// The samples are judged in at most this many slices by rank, so a mode of 5% has one to itself.
const MOST_SLICES: usize = 20;
/// A slice has at least this many samples, unless there is only one.
const SLICE: usize = 400;
/// Independent parts of the samples, whose spread gives the standard errors.
const BATCHES: usize = 8;
/// The fewest samples in a batch from which spacings mean anything.
const LEAST_BATCH: usize = 16;

/// For each slice, the logarithm of the `rough` ends' width over the `fine` ends', and its standard error.
/// Absent if there are too few samples, or ties among them.
pub(super) fn log_ratios(
    fine: ArrayView1<'_, f64>,
    rough: ArrayView1<'_, f64>,
) -> Option<Vec<[f64; 2]>> {
    let slices = (fine.len() / SLICE).clamp(1, MOST_SLICES);
    let size = Some(fine.len() / BATCHES).filter(|&size| size >= LEAST_BATCH)?;
    let batches = fine
        .exact_chunks(size)
        .into_iter()
        .zip(rough.exact_chunks(size));
    let batches: Vec<_> = batches
        .map(|(fine, rough)| by_slice(fine, rough, slices))
        .collect();
    let with_error = |(slice, ratio): (usize, f64)| {
        let parts: Array1<f64> = batches.iter().map(|batch| batch[slice]).collect();
        let error = parts.std(1.0) / (parts.len() as f64).sqrt();
        (ratio + error).is_finite().then_some([ratio, error])
    };
    by_slice(fine, rough, slices)
        .into_iter()
        .enumerate()
        .map(with_error)
        .collect()
}

fn by_slice(fine: ArrayView1<'_, f64>, rough: ArrayView1<'_, f64>, slices: usize) -> Vec<f64> {
    // Slicing by one solution's ranks alone would let the other regress toward the middle.
    let mut paths: Vec<(usize, f64)> = (spacings(fine).into_iter().zip(spacings(rough)))
        .map(|(fine, rough)| (fine.0 + rough.0, (rough.1 / fine.1).ln()))
        .collect();
    paths.sort_by_key(|path| path.0);
    let mean = |slice: usize| {
        let part = &paths[slice * paths.len() / slices..(slice + 1) * paths.len() / slices];
        part.iter().map(|path| path.1).sum::<f64>() / part.len() as f64
    };
    (0..slices).map(mean).collect()
}

/// Each value's rank, and the mean gap between the √n nearest to it in rank.
fn spacings(values: ArrayView1<'_, f64>) -> Vec<(usize, f64)> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let reach = order.len().isqrt() / 2;
    let mut found = vec![(0, 0.0); order.len()];
    for (rank, &place) in order.iter().enumerate() {
        let low = rank.saturating_sub(reach);
        let high = (rank + reach).min(order.len() - 1);
        found[place] = (
            rank,
            (values[order[high]] - values[order[low]]) / (high - low) as f64,
        );
    }
    found
}
