//! Tails too heavy for a mean.

use mc_core::ParetoTail;

use crate::ParameterSummary;

/// From this Pareto shape on, no practical number of draws settles a mean.
const MAX_SHAPE: f64 = 0.7;
/// Above the shape that a lognormal(1), whose moments all exist, shows in a few thousand draws.
const HARMLESS_SHAPE: f64 = 0.35;
/// The tail is fitted only if fewer independent draws than this make up the variance.
const FEW_DRAWS: f64 = 10.0;

/// Whether the Pareto shape of |x - median| is clearly beyond 0.7, for one of a run's `parameters`.
pub(crate) fn is_heavy(chains: &[&[f64]], row: &ParameterSummary, parameters: usize) -> bool {
    let (Some(median), Some(sd), Some(ess)) = (row.q50, row.sd, row.ess_tail) else {
        return false;
    };
    let distances = || {
        chains
            .iter()
            .copied()
            .flatten()
            .map(|x| (x - median).abs() / sd)
    };
    let draws = chains.iter().map(|chain| chain.len()).sum::<usize>() as f64;
    let memory = (draws / ess).max(1.0);
    let (squares, fourths) = distances().fold((0.0, 0.0), |(squares, fourths), d| {
        (squares + d * d, fourths + (d * d) * (d * d))
    });
    if squares * squares / fourths >= (FEW_DRAWS * memory).min(draws / 10.0) {
        return false;
    }
    // A small, distant mode also fits a large shape, but its draws crowd together, as those of a power law do not.
    let furthest = distances().fold(0.0, f64::max);
    if distances().filter(|&d| d > furthest / 2.0).count() as f64 > draws.sqrt() / 4.0 {
        return false;
    }
    ParetoTail::fit(&distances().collect::<Vec<_>>()).is_some_and(|tail| {
        // The noise of the fit, were the true shape `shape`.
        let noise = |shape: f64| {
            tail.standard_error() * (1.0 + shape) / (1.0 + tail.k.max(0.0)) * memory.sqrt()
        };
        let chance = (2.0 * (100.0 * parameters as f64).ln()).sqrt();
        tail.k > MAX_SHAPE + noise(MAX_SHAPE)
            && tail.k > HARMLESS_SHAPE + chance * noise(HARMLESS_SHAPE)
    })
}
