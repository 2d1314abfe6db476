//! Directions in which nothing holds the chains, as when the density never uses a parameter.
//!
//! There a chain is a random walk, whose variance over n draws is n / 6 times its mean squared step.
//! For a stationary chain that ratio is about n / (4 ESS). It is the statistic of Sargan and
//! Bhargava's (1983) test for a unit root, here on ranks, so that it holds on any scale.

use mc_core::simd::inner_product;
use mc_core::{Draws, Statistic};

use crate::Trace;
use crate::chain_checks::centred;
use crate::ranks::Order;

/// Shorter chains look like random walks even when they mix tolerably.
const LEAST_DRAWS: usize = 100;
/// A random walk's ESS in one chain, however long, stays below this.
const MOST_ESS: f64 = 20.0;
/// The ratio, over n, that four random walks exceed in all but one run in a thousand.
const WALK_RATIO: f64 = 0.03;
/// The ratio that is asked for when the log density cannot confirm that the direction is flat.
const CLEAR_WALK_RATIO: f64 = 0.05;
/// A normal parameter adds ½ to the variance of the log density. A tenth of that counts as nothing.
const FLAT_VARIANCE: f64 = 0.05;
/// A log density with a smaller ESS is itself adrift: the whole sampler is slow, not one direction.
const SETTLED_ESS: f64 = 100.0;
/// χ²(2) / 2 exceeds this once in a thousand times.
const CHANCE: f64 = 7.0;

/// The log density at each draw, chains end to end, which tells a flat direction from a slow one.
pub(crate) struct LogDensity {
    /// Less their mean.
    values: Vec<f64>,
    variance: f64,
    ess: f64,
}

impl LogDensity {
    /// Absent unless the sampler recorded it.
    pub(crate) fn of(draws: &Draws) -> Option<Self> {
        let chains = draws.statistics().column(Statistic::LogDensity.name())?;
        let trace = Trace::new(&chains).ok()?;
        Some(Self {
            values: chains.iter().flatten().map(|x| x - trace.mean()).collect(),
            variance: trace.sd().ok()?.powi(2),
            ess: trace.ess_mean().unwrap_or(0.0),
        })
    }

    /// Whether it changes with the parameter, or nothing if its noise would hide that.
    fn depends_on(&self, chains: &[&[f64]]) -> Option<bool> {
        if self.variance < FLAT_VARIANCE {
            return Some(false);
        }
        if self.ess < SETTLED_ESS {
            return Some(true);
        }
        let linear = centred(chains.iter().copied().flatten().copied()).ok()?;
        let mut square = centred(linear.iter().map(|x| x * x)).ok()?;
        let overlap = inner_product(&square, &linear) / inner_product(&linear, &linear);
        for (square, linear) in square.iter_mut().zip(&linear) {
            *square -= overlap * linear;
        }
        let share = |x: &[f64]| inner_product(x, &self.values).powi(2) / inner_product(x, x);
        let explained = (share(&linear) + share(&square)) / self.values.len() as f64;
        let by_chance = CHANCE * 2.0 * self.variance / self.ess;
        if explained > FLAT_VARIANCE + by_chance {
            Some(true)
        } else {
            (FLAT_VARIANCE + by_chance < 0.5).then_some(false)
        }
    }
}

/// Whether a parameter with the bulk ESS `ess` moves as a random walk that the density does not hold.
pub(crate) fn wanders<'a>(
    chains: &[&[f64]],
    ess: f64,
    log_density: impl FnOnce() -> Option<&'a LogDensity>,
) -> bool {
    let count = chains.len() as f64;
    if ess > MOST_ESS * count || chains.iter().any(|chain| chain.len() < LEAST_DRAWS) {
        return false;
    }
    let logarithms = chains.iter().map(|chain| libm::log(walk_ratio(chain)));
    let ratio = libm::exp(logarithms.sum::<f64>() / count);
    if ratio.is_nan() || ratio < WALK_RATIO {
        return false;
    }
    match log_density().and_then(|density| density.depends_on(chains)) {
        Some(held) => !held,
        None => ratio > CLEAR_WALK_RATIO,
    }
}

/// The variance of the ranks over the sum of their squared steps. NaN for a chain that hardly moves,
/// whose few jumps would pass for a walk.
fn walk_ratio(chain: &[f64]) -> f64 {
    let order = Order::new(chain);
    if order.counts().count() < LEAST_DRAWS / 5 {
        return f64::NAN;
    }
    let ranks = order.ranks();
    let steps: f64 = ranks.windows(2).map(|at| (at[1] - at[0]).powi(2)).sum();
    ndarray::aview1(&ranks).var(0.0) / steps
}
