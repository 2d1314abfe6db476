//! Implicit steps, for stiff rates in a chain that is too large to square.
//!
//! Let R be the resolvent of mean h, and W = I - R. The generating function of the Laguerre polynomials Lₖ gives
//!
//! ```text
//! x exp(τhQ) = Σ (Lₖ(τ) - Lₖ₋₁(τ)) x Wᵏ.
//! ```
//!
//! The first q terms solve the forward equation but for a residual of Lq₋₁(s) x W^q (I - hQ). Integrate that by parts, and
//! use that exp(sQ) is stochastic and |Lₖ(s)| ≤ exp(s / 2): their error is at most C |x W^q| in the L1 norm, with
//! C = 1 + exp(τ / 2) + 2q (exp(τ / 2) - 1). An error in any term is magnified by no more.
//!
//! The terms fall quickly once the modes faster than 1 / h have died away, so h can double as the time does.

use super::Distribution;
use crate::progress::Progress;
use crate::solve::resolvent::{Resolvent, Resolvents};

/// τ. Up to here no Lₖ(τ) is above 1 in size, so what rounding leaves in the fast modes cannot grow.
const LENGTH: f64 = 2.0;
/// The error allowed to one step, which is a hundred times what rounding makes.
const STEP_TOLERANCE: f64 = 3e-12;
/// After a step of so few terms h doubles, and one that needs more than so many is tried again at half of h.
const FEW_TERMS: usize = 11;
const MANY_TERMS: usize = 24;
/// The first h, which is short beside every rate.
const FIRST_MEAN: f64 = 0.125;
/// About how often a resolvent is applied while the time doubles, if the chain diffuses. Drift takes more.
const TERMS_A_DOUBLING: f64 = 200.0;

/// About the nanoseconds that [`after`] takes.
pub(super) fn work(resolvents: &Resolvents, steps: f64) -> f64 {
    let [making, applying] = resolvents.work();
    steps.max(2.0).log2() * (making + TERMS_A_DOUBLING * applying)
}

/// The distribution after a Poisson number of `steps`, on average. Absent if that takes more than the work `allowed`.
pub(super) fn after(
    resolvents: &Resolvents,
    start: &[f64],
    steps: f64,
    mut allowed: f64,
    limit: Option<&Distribution>,
) -> Option<Distribution> {
    let [making, applying] = resolvents.work();
    let mut now = start.to_vec();
    let mut error_bound = start.len() as f64 * f64::EPSILON;
    let mut done = 0.0;
    let mut mean = FIRST_MEAN;
    let mut resolvent = resolvents.of(mean);
    let mut progress = Progress::new();
    while done < steps {
        progress.report(format_args!(
            "Moving {} states forward: {:.1e} of the time is done",
            now.len(),
            done / steps
        ));
        if allowed < 0.0 {
            return None;
        }
        if let Some(limit) = limit
            && let Some(error_bound) = limit.reached_by(&now, error_bound)
        {
            return Some(Distribution {
                error_bound,
                ..limit.clone()
            });
        }
        let length = LENGTH.min((steps - done) / mean);
        let mut factor = 0.5;
        allowed -= MANY_TERMS as f64 * applying;
        if let Some(Step {
            after,
            error,
            terms,
        }) = step(&resolvent, &now, length)
        {
            now = after;
            error_bound += error;
            done += LENGTH * mean;
            allowed += (MANY_TERMS - terms) as f64 * applying;
            factor = if terms <= FEW_TERMS { 2.0 } else { 1.0 };
        }
        if factor != 1.0 && done < steps {
            mean *= factor;
            drop(resolvent);
            resolvent = resolvents.of(mean);
            allowed -= making;
        }
    }
    let probabilities = now.into_iter().map(|mass| mass.clamp(0.0, 1.0)).collect();
    Some(Distribution {
        probabilities,
        error_bound,
    })
}

struct Step {
    after: Vec<f64>,
    error: f64,
    terms: usize,
}

/// One step of `length` τ. Absent if its terms do not fall soon enough.
fn step(resolvent: &Resolvent, now: &[f64], length: f64) -> Option<Step> {
    let growth = (length / 2.0).exp();
    let mut after = now.to_vec();
    let mut term = now.to_vec();
    let mut laguerre = [0.0, 1.0];
    let mut rounding = 0.0;
    for terms in 1..=MANY_TERMS {
        let (moved, error) = resolvent.after(&term);
        for (term, moved) in term.iter_mut().zip(moved) {
            *term = (*term - moved.rounded) - moved.lost;
        }
        let size: f64 = term.iter().map(|term| term.abs()).sum();
        rounding += error + 4.0 * f64::EPSILON * size;
        let q = terms as f64;
        let gain = 1.0 + growth + 2.0 * q * (growth - 1.0);
        if gain * size <= STEP_TOLERANCE {
            return Some(Step {
                after,
                error: gain * (size + rounding) + q * f64::EPSILON,
                terms,
            });
        }
        let [before, last] = laguerre;
        laguerre = [
            last,
            ((2.0 * q - 1.0 - length) * last - (q - 1.0) * before) / q,
        ];
        let weight = laguerre[1] - last;
        after
            .iter_mut()
            .zip(&term)
            .for_each(|(after, term)| *after += weight * term);
    }
    None
}
