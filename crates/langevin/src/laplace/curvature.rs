//! The Hessian of a potential.

use mcmc::Metric;
use ndarray::Array2;
use rayon::prelude::*;

use crate::{Batch, Posterior, Potential};

/// Bounds the memory for Hessians of blocks that wait to be added.
const BLOCKS_AT_ONCE: usize = 16;

/// The passes over the data that [`hessian`] takes.
pub(super) fn passes(potential: &dyn Potential, theta: &[f64]) -> u64 {
    let none = Batch {
        rows: &[],
        weights: &[],
    };
    potential
        .batch_hessian(theta, none)
        .map_or(2 * theta.len() as u64, |_| 1)
}

/// ∇²U(θ). Differences, where needed, are taken over a
/// small share of `scales`.
pub(super) fn hessian(potential: &dyn Potential, theta: &[f64], scales: &[f64]) -> Array2<f64> {
    match rows_hessian(potential, theta) {
        Some(rows) => rows + differences(theta, scales, |x, out| potential.add_prior(x, out)),
        None => differences(theta, scales, |x, out| {
            Posterior(potential).evaluate(x, out)
        }),
    }
}

fn rows_hessian(potential: &dyn Potential, theta: &[f64]) -> Option<Array2<f64>> {
    let mut total = potential.batch_hessian(
        theta,
        Batch {
            rows: &[],
            weights: &[],
        },
    )?;
    // Each block has a matrix of its own, which should cost far less than its rows do.
    let (rows, cost) = (
        potential.rows(),
        potential.bulk_cost().unwrap_or(theta.len()),
    );
    let count = Posterior(potential)
        .blocks()
        .len()
        .min(rows * cost / (8 * theta.len().pow(2)))
        .max(1);
    let blocks =
        Vec::from_iter((0..count).map(|block| block * rows / count..(block + 1) * rows / count));
    for group in blocks.chunks(BLOCKS_AT_ONCE) {
        let parts = group.par_iter().map(|rows| {
            let (rows, weights) = (rows.clone().collect::<Vec<_>>(), vec![1.0; rows.len()]);
            potential.batch_hessian(
                theta,
                Batch {
                    rows: &rows,
                    weights: &weights,
                },
            )
        });
        parts
            .collect::<Option<Vec<_>>>()?
            .iter()
            .for_each(|part| total += part);
    }
    Some(total)
}

/// Central differences of the gradient that `add_gradient` adds to its buffer.
fn differences(
    theta: &[f64],
    scales: &[f64],
    add_gradient: impl Fn(&[f64], &mut [f64]) -> f64,
) -> Array2<f64> {
    let dimension = theta.len();
    let mut hessian = Array2::zeros((dimension, dimension));
    let mut moved = theta.to_vec();
    for j in 0..dimension {
        let reach = (1e-4 * scales[j]).max(1e-12 * theta[j].abs());
        let ends = [theta[j] + reach, theta[j] - reach];
        let [above, below] = ends.map(|end| {
            let mut gradient = vec![0.0; dimension];
            moved[j] = end;
            add_gradient(&moved, &mut gradient);
            gradient
        });
        moved[j] = theta[j];
        for i in 0..dimension {
            hessian[[j, i]] = (above[i] - below[i]) / (ends[0] - ends[1]);
        }
    }
    (&hessian + &hessian.t()) * 0.5
}

/// A metric for a `hessian` that is not positive definite, from the least ridge that makes it so.
pub(super) fn ridged_metric(hessian: &Array2<f64>) -> Metric {
    let diagonal = hessian
        .diag()
        .mapv(|entry| if entry == 0.0 { 1.0 } else { entry.abs() });
    let ridged = |exponent| hessian + Array2::from_diag(&(&diagonal * 10.0_f64.powi(exponent)));
    let found = (-8..8)
        .step_by(2)
        .find_map(|exponent| Metric::from_precision(ridged(exponent).view()).ok());
    found.unwrap_or_default()
}
