//! When R-hat and ESS are good enough.
//!
//! The usual thresholds are meant for a handful of parameters. Among thousands of healthy ones, some
//! miss them by chance. So in a large model a parameter that misses gets a second look, which asks
//! whether its chains mix well within themselves, and differ by no more than that mixing explains.

use mc_core::special::normal_quantile;

use crate::split::Halves;
use crate::trace::Series;
use crate::{ParameterSummary, Trace};

pub(crate) const MAX_RHAT: f64 = 1.01;
/// Below this, R-hat and the standard errors are themselves too noisy to rely on.
pub(crate) const MIN_ESS: f64 = 400.0;
/// Up to this many parameters, the thresholds stand as they are.
const HANDFUL: usize = 20;
/// The chance that a healthy run fails the second look somewhere.
const FALSE_ALARM: f64 = 0.01;
/// The sd of the logarithm of an estimated ESS that is near the threshold.
const ESS_NOISE: f64 = 0.13;

pub(crate) fn fails_rhat(row: &ParameterSummary) -> bool {
    row.rhat > Some(MAX_RHAT) && !row.within_chance
}

pub(crate) fn fails_ess(row: &ParameterSummary, least: f64) -> bool {
    row.least_ess() < least && !row.within_chance
}

/// Whether `row` misses a threshold, but passes the second look as one of so many `parameters`.
pub(crate) fn missed_by_chance(row: &ParameterSummary, trace: &Trace, parameters: usize) -> bool {
    if parameters <= HANDFUL || !(fails_rhat(row) || fails_ess(row, MIN_ESS)) {
        return false;
    }
    let series = [
        Series::Ranks,
        Series::FoldedRanks,
        Series::Below(0.05),
        Series::Below(0.95),
    ];
    let z = -normal_quantile(FALSE_ALARM / (series.len() * parameters) as f64);
    series
        .into_iter()
        .filter_map(|series| trace.halves(series).ok())
        .all(|halves| plausible(&halves, z))
}

/// With m halves that mix alike, the variance of their means is (m / ESS) W χ²(m - 1) / (m - 1).
/// Both it and the ESS may be `z` sds to the bad.
fn plausible(halves: &Halves<'_>, z: f64) -> bool {
    let (ess, count) = (halves.ess_within(), halves.count() as f64);
    // Wilson and Hilferty: the cube root of χ²(k) / k is nearly normal. The ESS adds its own noise.
    let variance = 2.0 / (9.0 * (count - 1.0));
    let spread = (variance + (ESS_NOISE / 3.0).powi(2) * 4.0).sqrt();
    let most = (1.0 - variance + z * spread).powi(3);
    ess >= MIN_ESS * (-z * ESS_NOISE).exp() && halves.disagreement() * ess / count <= most
}
