//! The search for a mode: descents, each preconditioned by the curvature where the last one ended.

use std::cell::Cell;

use mc_core::{StepError, Stream};
use mcmc::Metric;
use ndarray::Array1;

use super::descent::{Point, descend};
use super::{Laplace, curvature, low_rank};
use crate::{Error, Potential};

/// The search ends this many sds from the mode.
const TOLERANCE: f64 = 1e-3;
/// On a tall table it ends here, since each further digit takes a pass. No sampler needs its centre any nearer.
const TALL_TOLERANCE: f64 = 0.05;
const MAX_ROUNDS: u64 = 50;

/// What to make of a place where U has all but levelled off, and does not rise again just beyond.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plateau {
    /// It may go on for ever, so there is no mode.
    Refuse,
    /// A mode is known to lie further on.
    Cross,
}

/// Follows the gradient of `potential` with the curvature of `proxy`, which may be a sample of its rows.
///
/// It gives up before work that would take more than `budget` passes over `potential` in all.
pub(super) fn search(
    potential: &dyn Potential,
    proxy: &dyn Potential,
    start: &[f64],
    budget: u64,
    plateau: Plateau,
    rng: &mut Stream,
) -> Result<Laplace, Error> {
    let passes = Cell::new(0);
    let mut evaluate = |theta: Vec<f64>| {
        passes.set(passes.get() + 1);
        Point::at(potential, theta)
    };
    let mut point = evaluate(start.to_vec());
    StepError::check_start("gradient", &point.gradient)?;
    let mut scales = vec![1e-2; start.len()];
    let dense = start.len() <= Laplace::MAX_DENSE;
    let cost = if dense {
        curvature::passes(proxy, start)
    } else {
        low_rank::PASSES
    };
    let share = proxy.rows().max(1) as f64 / potential.rows().max(1) as f64;
    let is_tall = proxy.rows() < potential.rows();
    let near = if is_tall { TALL_TOLERANCE } else { TOLERANCE };
    for round in 1..=MAX_ROUNDS {
        let proxy_passes = round * cost;
        // Unless it starts at the mode, a search needs the curvature at least twice.
        if passes.get() + ((round.max(2) * cost) as f64 * share) as u64 > budget {
            return Err(Error::SlowSearch { passes: budget });
        }
        let (hessian, proper) = if dense {
            let hessian = curvature::hessian(proxy, &point.theta, &scales);
            for (scale, curvature) in scales.iter_mut().zip(hessian.diag()) {
                if curvature.is_normal() {
                    *scale = curvature.abs().sqrt().recip();
                }
            }
            let proper = Metric::from_precision(hessian.view()).ok();
            (Some(hessian), proper)
        } else {
            (
                None,
                low_rank::metric(proxy, &point.theta, &mut scales, rng),
            )
        };
        let metric = proper
            .clone()
            .or_else(|| hessian.as_ref().map(curvature::ridged_metric))
            .unwrap_or_default();
        let white = point.white_gradient(&metric);
        let level = proper.is_some() && white.dot(&white).sqrt() < near;
        // The probe is sized for a metric that fits in every direction.
        let falls_on = level
            && hessian.is_some()
            && if is_tall {
                // So near the point, the sample tells how the gradient changes.
                let here = Point::at(proxy, point.theta.clone()).gradient;
                let mut nearby = |theta| {
                    let mut there = Point::at(proxy, theta);
                    for ((slope, here), whole) in
                        there.gradient.iter_mut().zip(&here).zip(&point.gradient)
                    {
                        *slope += whole - here;
                    }
                    there
                };
                !turns_upward(&mut nearby, &point, &metric)
            } else {
                !turns_upward(&mut evaluate, &point, &metric)
            };
        if falls_on && plateau == Plateau::Refuse {
            break;
        }
        if level && !falls_on {
            let passes = passes.get();
            tracing::debug!(
                passes,
                proxy_passes,
                rows = potential.rows(),
                "found the mode"
            );
            let rows_visited =
                passes * potential.rows() as u64 + proxy_passes * proxy.rows() as u64;
            return Ok(Laplace {
                mode: point.theta,
                hessian,
                metric,
                rows_visited,
                scales,
                sensitivities: None,
            });
        }
        // The dearer the curvature is, the longer the search goes on without a new one.
        let patience = 12 + (cost as f64 * share) as usize;
        // On a plateau the curvature is about to fade, so a slope that is small beside it means nothing.
        let tolerance = if falls_on { 0.0 } else { 0.8 * near };
        if !descend(&mut evaluate, &mut point, &metric, tolerance, patience) {
            break;
        }
    }
    Err(Error::NoMode)
}

/// Whether U rises again just beyond `point`. Where it only levels off, as under a flat prior on
/// separated data, the curvature fades with the slope and any far point looks close to a mode.
fn turns_upward(
    evaluate: &mut impl FnMut(Vec<f64>) -> Point,
    point: &Point,
    metric: &Metric,
) -> bool {
    let mut downhill = |from: &Point, white: &Array1<f64>| {
        let mut change = vec![0.0; white.len()];
        metric.color(&white.to_vec(), &mut change);
        evaluate(from.theta.iter().zip(change).map(|(x, d)| x - d).collect())
    };
    // A Newton step settles the proper directions, so the slope that remains is along any other.
    let settled = downhill(point, &point.white_gradient(metric));
    let slope = settled.white_gradient(metric);
    let length = slope.dot(&slope).sqrt();
    if !length.is_normal() {
        return true;
    }
    let probe = slope * (10.0 * TOLERANCE / length);
    let descent = downhill(&settled, &probe)
        .white_gradient(metric)
        .dot(&probe);
    descent < 0.0 || descent.is_nan()
}
