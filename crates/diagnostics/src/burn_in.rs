//! The length of the initial transient, read from the draws.

use std::sync::Arc;

use mc_core::Draws;
use mc_core::simd::inner_product;

use crate::Trace;
use crate::columns::{each_column, views};
use crate::split::{MIN_DRAWS, mean};

/// The chance of finding a transient somewhere in a stationary run.
const FALSE_ALARM: f64 = 0.002;
/// How far a draw's squared distance must exceed the usual, in sds of that, to count as transient.
/// For normal draws this is where an offset of one sd leads.
const ALLOWANCE: f64 = 0.7;
/// The most evidence that one draw gives, so that an outlier is not taken for a transient.
const MOST_EVIDENCE: f64 = 4.0;
/// On stationary draws, evidence reaches h with probability about exp(-RATE h / τ).
const RATE: f64 = 0.6;
/// A range of more sds than this marks heavy tails.
const LIGHT_RANGE: f64 = 9.0;

/// The draws to drop from the start of every chain: 0 if there is no sign of a transient, and at most
/// half the shortest chain.
///
/// The chains' second halves stand for the target. A chain has a transient if it starts far outside
/// their range, or if its first draws stay further from their mean than chance allows. The transient
/// ends when the chain next crosses that mean. An offset below one sd is left to R-hat.
///
/// ```
/// let mut rng = mc_core::Stream::new(1, 0);
/// let decay = |draw: usize| 50.0 * 0.9_f64.powi(draw as i32);
/// let values = ndarray::Array3::from_shape_fn((4, 1000, 1), |(_, draw, _)| decay(draw) + rng.normal());
/// let draws = diagnostics::Draws::from_array(values.view())?;
/// let burn_in = diagnostics::burn_in(&draws);
/// assert!((30..80).contains(&burn_in));
/// assert!(diagnostics::summarize(&draws.skip(burn_in)).verdict.ok);
/// # Ok::<(), mc_core::DrawsError>(())
/// ```
pub fn burn_in(draws: &Draws) -> usize {
    let transients = each_column(&views(draws), |_, chains| {
        transient(chains, draws.names().len())
    });
    transients.into_iter().max().unwrap_or(0)
}

/// The burn-in of one of a run's `parameters`.
pub(crate) fn transient(chains: &[&[f64]], parameters: usize) -> usize {
    let half = chains.iter().map(|chain| chain.len()).min().unwrap_or(0) / 2;
    let late: Vec<&[f64]> = chains.iter().map(|chain| &chain[half..]).collect();
    let Some(settled) = Settled::new(late.concat()).filter(|_| half >= MIN_DRAWS) else {
        return 0;
    };
    let looks = (chains.len() * parameters) as f64;
    // Rare spikes may cluster more than the second halves show, so they need more evidence.
    let threshold = (looks / FALSE_ALARM).ln() / RATE * (settled.square_sd / 2.0).max(1.0);
    // Only worth finding when some chain has evidence enough for independent draws.
    let memory = std::cell::LazyCell::new(|| {
        // An antithetic chain forgets its side of the mean at once, but not its distance.
        let ess = Trace::sharing(&late, Arc::default()).and_then(|trace| {
            Ok(trace
                .ess_mean()?
                .min(trace.ess_sd().unwrap_or(f64::INFINITY)))
        });
        ess.map_or(f64::INFINITY, |ess| (settled.count / ess).max(1.0))
    });
    let length = |chain: &&[f64]| {
        let (peak, evidence) = settled.most_evidence(&chain[..half]);
        let from = if evidence > threshold && evidence > threshold * *memory {
            peak
        } else if settled.is_far(chain[0], looks) {
            0
        } else {
            return 0;
        };
        let above = chain[from] > settled.mean;
        (from..half)
            .find(|&draw| (chain[draw] > settled.mean) != above)
            .unwrap_or(half)
    };
    chains.iter().map(length).max().unwrap_or(0)
}

/// What the second halves look like.
struct Settled {
    count: f64,
    mean: f64,
    sd: f64,
    least: f64,
    most: f64,
    /// The sd of z², where z = (x - mean) / sd.
    square_sd: f64,
}

impl Settled {
    /// Absent for draws that are constant or not finite.
    fn new(mut values: Vec<f64>) -> Option<Self> {
        let (origin, count) = (*values.first()?, values.len() as f64);
        let extremes = |(least, most): (f64, f64), &x: &f64| {
            (
                if x < least { x } else { least },
                if x > most { x } else { most },
            )
        };
        let (least, most) = values.iter().fold((origin, origin), extremes);
        let (range, scale) = (most - least, (most - least).recip());
        values.iter_mut().for_each(|x| *x = (*x - origin) * scale);
        let centre = mean(&values);
        values.iter_mut().for_each(|x| *x = (*x - centre).powi(2));
        let variance = mean(&values);
        let square_sd = (inner_product(&values, &values) / count / (variance * variance) - 1.0)
            .max(1.0)
            .sqrt();
        let (mean, sd) = (origin + centre * range, variance.sqrt() * range);
        (sd.is_finite() && range > 16.0 * f64::EPSILON * most.abs()).then_some(Self {
            count,
            mean,
            sd,
            least,
            most,
            square_sd,
        })
    }

    /// Where the running sum of evidence for a transient peaks, and its height there.
    fn most_evidence(&self, early: &[f64]) -> (usize, f64) {
        let (mut peak, mut sum) = ((0, 0.0), 0.0);
        let (per_sd, per_square_sd) = (self.sd.recip(), self.square_sd.recip());
        for (draw, x) in early.iter().enumerate() {
            sum += ((((x - self.mean) * per_sd).powi(2) - 1.0) * per_square_sd).min(MOST_EVIDENCE)
                - ALLOWANCE;
            if sum > peak.1 {
                peak = (draw, sum);
            }
        }
        peak
    }

    /// Whether `x` is too far outside the range to be a draw of the target, in any of `looks`.
    fn is_far(&self, x: f64, looks: f64) -> bool {
        let range = self.most - self.least;
        // With tails as heavy as Cauchy's, a draw lies k ranges out with probability about 1 / (k count).
        let heavy = if range > LIGHT_RANGE * self.sd {
            looks / (FALSE_ALARM * self.count)
        } else {
            0.0
        };
        (x - self.most).max(self.least - x) > range * heavy.max(0.5)
    }
}
