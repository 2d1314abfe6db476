//! Uniformization: p exp(tQ) is the mean of p Pᵏ over a Poisson number k of steps (Jensen, 1953).

use ndarray::{Array1, aview1};

use super::Distribution;
use crate::TransitionMatrix;
use crate::progress::Progress;
use crate::sparse::Sparse;
use crate::sum::Sum;

/// Steps between two comparisons with the limit.
const CHECK_INTERVAL: usize = 64;
/// Probabilities below this are dropped, as subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-290;

/// About the nanoseconds of one step.
pub(super) fn work(chain: &TransitionMatrix) -> f64 {
    chain.work_of(1)[0] + 20.0
}

/// How far a Poisson number can be from its `mean`. By Bernstein's inequality, the chance of more is under 1e-21.
pub(super) fn reach(mean: f64) -> f64 {
    10.0 * mean.sqrt() + 35.0
}

/// The distribution after a Poisson number of steps with this `mean`. Absent if that takes more than `allowed` steps.
pub(super) fn after(
    chain: &TransitionMatrix,
    start: &[f64],
    mean: f64,
    allowed: f64,
    limit: Option<&Distribution>,
) -> Option<Distribution> {
    let states = chain.states();
    let inward = Sparse::from_rows((0..states).map(|from| chain.row(from))).transposed();
    let first = (mean - reach(mean)).max(0.0) as usize;
    let last = (mean + reach(mean)) as usize;
    let weights = if first as f64 <= allowed {
        poisson(mean, first, last)
    } else {
        Vec::new()
    };
    let mut now = start.to_vec();
    let mut next = now.clone();
    let mut probabilities = Array1::zeros(states);
    // The start was rescaled. A weight is rounded four times for each step from the mode, and once as it is added.
    let mut error_bound = (states + 3 * weights.len()) as f64 * f64::EPSILON;
    let mut drift = 0.0;
    let mut progress = Progress::new();
    for step in 0..=last {
        if step as f64 > allowed {
            return None;
        }
        if step % CHECK_INTERVAL == 0 {
            progress.report(format_args!(
                "Moving {states} states forward: step {step} of at most {:.0}",
                allowed.min(last as f64)
            ));
            if let Some(limit) = limit
                && let Some(distance) = limit.reached_by(&now, drift)
            {
                let rest = if step <= first {
                    1.0
                } else {
                    weights[step - first..].iter().sum()
                };
                probabilities.scaled_add(rest, &limit.probabilities);
                error_bound += distance;
                return Some(Distribution {
                    probabilities,
                    error_bound,
                });
            }
        }
        if step >= first {
            probabilities.scaled_add(weights[step - first], &aview1(&now));
        }
        // A step shrinks earlier errors. Its own are a rounding for each term, and two in the chance to stay.
        let mut roundings = 2.0;
        for (to, mass) in next.iter_mut().enumerate() {
            let inflow = inward.row_times(to, &now);
            *mass = if inflow < NEGLIGIBLE { 0.0 } else { inflow };
            roundings += inflow * (inward.starts[to + 1] - inward.starts[to]) as f64;
        }
        drift += roundings * 0.51 * f64::EPSILON;
        std::mem::swap(&mut now, &mut next);
    }
    error_bound += drift;
    Some(Distribution {
        probabilities,
        error_bound,
    })
}

/// The Poisson probabilities of `first..=last`. They are built outward from the mode, so that none underflows that
/// matters (Fox and Glynn, 1988).
fn poisson(mean: f64, first: usize, last: usize) -> Vec<f64> {
    let mode = mean as usize;
    let mut weights = vec![1.0; last - first + 1];
    for count in (first..mode).rev() {
        weights[count - first] = weights[count + 1 - first] * (count + 1) as f64 / mean;
    }
    for count in mode + 1..=last {
        weights[count - first] = weights[count - 1 - first] * mean / count as f64;
    }
    let total = Sum::of(weights.iter().copied());
    weights.into_iter().map(|weight| weight / total).collect()
}
