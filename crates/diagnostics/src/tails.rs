//! Which moments a parameter's draws can support, read from how their tail falls off.
//!
//! A tail that falls as x^(-1/γ) has a variance for γ < ½, and a fourth moment, on which the error
//! of an sd rests, for γ < ¼. A log-normal tail has every moment, but over the range that a run sees
//! it acts as a power law, and spoils the estimates in the same way.

use mc_core::ParetoTail;
use mc_core::simd::{self, Lanes, Simd, WithSimd};

use crate::Trace;

/// Midway, in standard errors, between the indices that a thousand draws show for the exponential
/// law (0.25) and for Student's t with 2 degrees of freedom (0.51). It decides in a run too short
/// to be sure.
const DIVIDING_INDEX: f64 = 0.35;
/// Above the index of an exponential tail. Beyond it, the error of an sd allows for the unseen tail.
const LONG_INDEX: f64 = 0.28;
/// How much higher the index is when read twice as far in, for tails that fall exponentially.
const INNER_EXCESS: f64 = 0.06;
/// An index needs this many draws in the tail.
const LEAST_TAIL: usize = 10;
/// With a variance or without, a power law leaves this many independent draws within a factor of
/// two of the furthest in under one run in a thousand: (¾)²⁵.
const CROWD: f64 = 25.0;
/// From this Pareto shape on, no practical number of draws settles a mean.
const MAX_SHAPE: f64 = 0.7;
/// Above the shape that a lognormal(1) shows in a few thousand draws.
const HARMLESS_SHAPE: f64 = 0.35;
/// Above the shape that a lognormal(2.5) shows.
const LOG_NORMAL_SHAPE: f64 = 1.1;
/// The sd over the mean of the logarithms' excesses in the top quarter is 1 for a power law, 0.82
/// for a log-normal law, and at most this for one that is cut off from below.
const LOG_NORMAL_VARIATION: f64 = 0.85;
/// The shape is fitted only if fewer independent draws than this make up the variance.
const FEW_DRAWS: f64 = 10.0;

/// What a tail leaves of the moments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tail {
    /// The mean and the sd hold.
    Short,
    /// They hold, but what lies beyond the furthest draw may add this much to the sd.
    Long { unseen_sd: f64 },
    /// The mean holds, and the sd does not.
    NoSd,
    /// There may be no variance, so a mean has no standard error.
    NoMean,
    /// A power law like Cauchy's.
    Heavy,
}

/// Judges the tails of one of a run's `parameters`, whose tail ESS is `ess`.
pub(crate) fn judge(trace: &Trace, ess: f64, parameters: usize) -> Tail {
    let order = trace.order();
    // Measured from the median, the long side of a skewed law would look heavier than it is.
    let mode = order.mode();
    let memory = (order.len() as f64 / ess).max(1.0);
    // A spike at the mode, as of a quantity that is mostly 0, says nothing of the tail.
    let spread = order.len() - order.count_of(mode);
    // A sampler reaches a heavy tail in rare, long excursions, whose draws crowd together. So the
    // longer its memory, the further in the tail is read.
    let size = (spread / 14).min((4.0 * (spread as f64 * memory).sqrt()) as usize);
    let Some(sd) = trace.sd().ok().filter(|&sd| sd > 0.0 && size >= LEAST_TAIL) else {
        return Tail::Short;
    };
    let distances = || order.furthest_from(mode).map(|distance| distance / sd);
    let furthest: Vec<f64> = distances().take(2 * size + 1).collect();
    let mut index = tail_index(&furthest[..=size], 0);
    let sides = [mode - order.quantile(0.02), order.quantile(0.98) - mode];
    if sides[0].min(sides[1]) > 0.5 * sides[0].max(sides[1]) {
        // Without skew to inflate it, the index can also be read from further in, and without the
        // outermost excursions. That part is explored well even where the far tail is not.
        let outermost = ((3.0 * memory) as usize).min(size / 4);
        index = index.max(tail_index(&furthest, outermost) - INNER_EXCESS);
    }
    // The relative sd of the index. Its law is nearly a gamma, whose cube root is nearly normal.
    let noise = (2.0 * memory / size as f64).sqrt();
    let off_by = |index: f64, errors: f64| index * (1.0 + errors * noise / 3.0).powi(3);
    // A mean needs an index clearly below ½. An sd stands until it is clearly above ¼, by more
    // errors, since skewed laws with light tails reach their own index only slowly.
    let most_for_mean = off_by(0.5, -3.0).max(DIVIDING_INDEX);
    let most_for_sd = off_by(0.25, 4.5).min(most_for_mean);
    if index < LONG_INDEX.min(most_for_sd) {
        return Tail::Short;
    }
    // A small, distant mode also has a large index, but its draws crowd together.
    let crowd = distances().take_while(|&d| d > furthest[0] / 2.0).count() as f64;
    if crowd > CROWD * memory {
        return Tail::Short;
    }
    let long = Tail::Long {
        unseen_sd: sd * unseen_variance(&furthest, index, noise) / (2 * order.len()) as f64,
    };
    if index < most_for_sd {
        return long;
    }
    let distances: Vec<f64> = distances().collect();
    let fit = ParetoTail::fit(&distances).map(|tail| Shape::new(&tail, memory));
    match fit {
        // The index overstates a very skewed law with a light tail. The free scale of this fit does not.
        Some(shape) if shape.is_below(0.5, 3.0) && shape.is_below(0.25, 1.0) => long,
        _ if index < most_for_mean => Tail::NoSd,
        Some(shape)
            if crowd <= (order.len() as f64).sqrt() / 4.0
                && few_draws_matter(&distances, memory)
                && is_like_cauchy(trace, &shape, parameters) =>
        {
            Tail::Heavy
        }
        _ => Tail::NoMean,
    }
}

/// γ from the `furthest` m + 1 distances, falling: the mean of i ln(dᵢ / dᵢ₊₁) with weights
/// ln((m + 1) / i), for i beyond `skip`. With equal weights it would be Hill's (1975) estimate. These weights
/// best tell a power law from an exponential tail.
fn tail_index(furthest: &[f64], skip: usize) -> f64 {
    simd::dispatch(TailIndex(furthest, skip))
}

struct TailIndex<'a>(&'a [f64], usize);

impl WithSimd for TailIndex<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(furthest, skip) = self;
        let (zero, count) = (Lanes::splat(simd, 0.0), furthest.len() as f64);
        let lanes = Lanes::load(simd, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
        let (mut sum, mut weights) = (zero, zero);
        for first in (skip..furthest.len() - 1).step_by(Lanes::<S>::WIDTH) {
            let rank = lanes + first as f64;
            let ratio = Lanes::load_partial(simd, &furthest[first..])
                / Lanes::load_partial(simd, &furthest[first + 1..]);
            let weight = rank.if_below(count, (zero.constant(count) / rank).ln(), zero);
            sum = sum + rank.if_below(count, weight * rank * ratio.ln(), zero);
            weights = weights + weight;
        }
        sum.sum() / weights.sum()
    }
}

/// The sum of squares that a run expects from beyond its furthest draw D: D² / (1 - 2γ), with γ one
/// standard error above `index`. D is extrapolated from the sixth draw, which is steadier.
fn unseen_variance(furthest: &[f64], index: f64, noise: f64) -> f64 {
    let reach = furthest[5] * libm::pow(5.5, index.min(0.5));
    // The cap keeps the allowance finite.
    reach * reach / (1.0 - 2.0 * (index * (1.0 + noise)).min(0.45))
}

/// The shape k of a generalised Pareto law that was fitted to correlated draws.
#[derive(Clone, Copy)]
struct Shape {
    k: f64,
    /// Its standard error if the true shape is 0.
    noise: f64,
    memory: f64,
}

impl Shape {
    fn new(tail: &ParetoTail, memory: f64) -> Self {
        Self {
            k: tail.k,
            noise: tail.standard_error() / (1.0 + tail.k.max(0.0)) * memory.sqrt(),
            memory,
        }
    }

    fn is_above(&self, shape: f64, errors: f64) -> bool {
        self.k > shape + errors * (1.0 + shape) * self.noise
    }

    fn is_below(&self, shape: f64, errors: f64) -> bool {
        self.k < shape - errors * (1.0 + shape) * self.noise
    }
}

/// (Σ d²)² / Σ d⁴ counts the draws that make up the variance.
fn few_draws_matter(distances: &[f64], memory: f64) -> bool {
    let squares: f64 = distances.iter().map(|d| d * d).sum();
    let fourths: f64 = distances.iter().map(|d| d.powi(4)).sum();
    squares * squares / fourths < (FEW_DRAWS * memory).min(distances.len() as f64 / 10.0)
}

/// Whether the shape is clearly beyond 0.7, and no log-normal tail explains it.
fn is_like_cauchy(trace: &Trace, shape: &Shape, parameters: usize) -> bool {
    // The errors that one healthy run in a hundred exceeds somewhere.
    let chance = (2.0 * (100.0 * parameters as f64).ln()).sqrt();
    shape.is_above(MAX_SHAPE, 1.0)
        && shape.is_above(HARMLESS_SHAPE, chance)
        && (shape.is_above(LOG_NORMAL_SHAPE, chance) || rejects_log_normal(trace, shape.memory))
}

/// The test of Pareto against log-normal by Malevergne, Pisarenko and Sornette (2011), on the top
/// quarter of the longer side. The far end of the other side stands in for the origin.
fn rejects_log_normal(trace: &Trace, memory: f64) -> bool {
    let order = trace.order();
    let median = order.quantile(0.5);
    let last = order.len() - 1;
    let upward = order.value(last) - median > median - order.value(0);
    let from_far_end = |rank: usize| order.value(if upward { last - rank } else { rank });
    let origin = from_far_end(last - last / 20);
    let size = last / 4;
    let excesses: ndarray::Array1<f64> = (0..size)
        .map(|rank| libm::log((from_far_end(rank) - origin) / (from_far_end(size) - origin)))
        .collect();
    let variation = excesses.std(1.0) * size as f64 / excesses.sum();
    variation > LOG_NORMAL_VARIATION * (1.0 + 3.0 * (memory / size as f64).sqrt())
}
