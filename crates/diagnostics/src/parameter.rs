//! The estimates and diagnostics of one parameter.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::autocovariance::{Autocovariance, dot};
use crate::ranks::{NormalScores, Order};
use crate::split::{Halves, MIN_DRAWS, is_constant, mean};

/// Why some of a parameter's figures are absent, or need care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// A draw is NaN or infinite, or the sd overflows. Every figure is absent.
    NonFinite,
    /// A chain has fewer than 12 draws. The diagnostics are absent.
    TooShort,
    /// Every draw is the same. The diagnostics are absent.
    Constant,
    /// Some chain never moves, although the draws are not all the same.
    Stuck,
    /// So many draws are equal that some diagnostic is undefined.
    Discrete,
    /// An ESS was cut to S log10(S), for S draws, beyond which its estimate is unstable.
    Capped,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NonFinite => "not finite",
            Self::TooShort => "too few draws",
            Self::Constant => "constant",
            Self::Stuck => "stuck in a chain",
            Self::Discrete => "too few distinct values",
            Self::Capped => "ESS capped",
        })
    }
}

/// One row of a [`Summary`](crate::Summary). Where a figure is absent, `note` says why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterSummary {
    /// The parameter's name.
    pub name: String,
    /// The mean of all draws.
    pub mean: Option<f64>,
    /// Their standard deviation, with divisor S - 1.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q5: Option<f64>,
    /// The median.
    pub q50: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// The Monte Carlo standard error of the mean: sd / sqrt(ESS of x).
    pub mcse_mean: Option<f64>,
    /// That of the sd: sqrt(Var(d) / (4 E(d) ESS of d)), with d = (x - mean)².
    pub mcse_sd: Option<f64>,
    /// The effective sample size of the rank-normalised draws.
    pub ess_bulk: Option<f64>,
    /// The smaller effective sample size of the indicators x ≤ q5 and x ≤ q95.
    pub ess_tail: Option<f64>,
    /// The larger rank-normalised split R-hat of x and of |x - median|.
    pub rhat: Option<f64>,
    /// Why a figure is absent or needs care.
    pub note: Option<Note>,
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Workspace {
    /// The half-chains end to end, then the draws that belong to no half.
    values: Vec<f64>,
    series: Vec<f64>,
    order: Order,
    autocovariance: Autocovariance,
}

impl Workspace {
    /// Summarises `chains`, the shortest of which has `length` draws.
    pub(crate) fn summarize(
        &mut self,
        chains: &[&[f64]],
        length: usize,
        scores: &NormalScores,
    ) -> ParameterSummary {
        let absent = |note| ParameterSummary {
            note: Some(note),
            ..Default::default()
        };
        self.load(chains, length);
        if self.values.is_empty() {
            return absent(Note::TooShort);
        }
        if !self.values.iter().fold(true, |all, x| all & x.is_finite()) {
            return absent(Note::NonFinite);
        }
        self.order.sort(&self.values);
        // Dividing by a power of two is exact, and keeps fourth powers within range.
        let largest = self
            .order
            .quantile(0.0)
            .abs()
            .max(self.order.quantile(1.0).abs());
        let unit = libm::scalbn(1.0, libm::ilogb(largest).clamp(-1022, 1022));
        let quantiles = [0.05, 0.5, 0.95].map(|p| self.order.quantile(p));
        let [q5, q50, q95] = quantiles;
        let (scale, count) = (unit.recip(), self.values.len() as f64);

        // Going by way of the median keeps the digits of draws far from the origin.
        let mut deviations = std::mem::take(&mut self.series);
        deviations.clear();
        deviations.extend(self.values.iter().map(|x| x * scale - q50 * scale));
        let offset = mean(&deviations);
        deviations.iter_mut().for_each(|x| *x -= offset);
        let sd =
            (count > 1.0).then(|| (dot(&deviations, &deviations) / (count - 1.0)).sqrt() * unit);
        self.series = deviations;
        if sd.is_some_and(f64::is_infinite) {
            return absent(Note::NonFinite);
        }
        let mut row = ParameterSummary {
            mean: Some((q50 * scale + offset) * unit),
            sd,
            q5: Some(q5),
            q50: Some(q50),
            q95: Some(q95),
            ..Default::default()
        };
        if length < MIN_DRAWS {
            row.note = Some(Note::TooShort);
        } else if is_constant(&self.values) {
            row.note = Some(Note::Constant);
        } else {
            let half = length / 2;
            let split = 2 * half * chains.len();
            let capped = self.add_errors(&mut row, half, split, unit)
                | self.add_mixing(&mut row, half, split, quantiles, scores);
            let diagnostics = [
                row.mcse_mean,
                row.mcse_sd,
                row.ess_bulk,
                row.ess_tail,
                row.rhat,
            ];
            row.note = if chains.iter().any(|chain| is_constant(chain)) {
                Some(Note::Stuck)
            } else if diagnostics.contains(&None) {
                Some(Note::Discrete)
            } else {
                capped.then_some(Note::Capped)
            };
        }
        row
    }

    fn load(&mut self, chains: &[&[f64]], length: usize) {
        let half = length / 2;
        self.values.clear();
        for chain in chains {
            self.values.extend_from_slice(&chain[..half]);
            self.values.extend_from_slice(&chain[length - half..length]);
        }
        for chain in chains {
            self.values.extend_from_slice(&chain[half..length - half]);
            self.values.extend_from_slice(&chain[length..]);
        }
    }

    /// Adds the standard errors, from `series` holding (x - mean) / `unit`. True if an ESS is capped.
    fn add_errors(
        &mut self,
        row: &mut ParameterSummary,
        half: usize,
        split: usize,
        unit: f64,
    ) -> bool {
        let mut squares: Vec<f64> = self.series.iter().map(|x| x * x).collect();
        let variance = mean(&squares);
        squares.iter_mut().for_each(|square| *square -= variance);
        let spread = dot(&squares, &squares) / squares.len() as f64;
        let [of_mean, of_squares] = [&mut self.series, &mut squares].map(|series| {
            Some(Halves::new(&mut series[..split], half)?.ess(&mut self.autocovariance))
        });
        row.mcse_mean = row.sd.zip(of_mean).map(|(sd, ess)| sd / ess.value.sqrt());
        row.mcse_sd = of_squares.map(|ess| (spread / (4.0 * variance * ess.value)).sqrt() * unit);
        of_mean.is_some_and(|ess| ess.capped)
    }

    /// Adds R-hat and the bulk and tail ESS. True if either ESS is capped.
    fn add_mixing(
        &mut self,
        row: &mut ParameterSummary,
        half: usize,
        split: usize,
        [q5, q50, q95]: [f64; 3],
        scores: &NormalScores,
    ) -> bool {
        let series = &mut self.series[..split];
        self.order.keep_first(split);
        self.order.normalize(scores, series);
        let Some(ranks) = Halves::new(series, half) else {
            return false;
        };
        let (rhat, bulk) = (ranks.rhat(), ranks.ess(&mut self.autocovariance));
        self.order.normalize_folded(q50, scores, series);
        // Two equally common values fold to a constant, which says nothing against the bulk R-hat.
        let rhat = Halves::new(series, half).map_or(rhat, |folded| rhat.max(folded.rhat()));
        let [lower, upper] = [q5, q95].map(|quantile| {
            for (indicator, &value) in series.iter_mut().zip(&self.values) {
                *indicator = f64::from(value <= quantile);
            }
            Some(Halves::new(series, half)?.ess(&mut self.autocovariance))
        });
        let tail = lower
            .zip(upper)
            .map(|(a, b)| if a.value < b.value { a } else { b });
        row.rhat = rhat.is_finite().then_some(rhat);
        row.ess_bulk = Some(bulk.value);
        row.ess_tail = tail.map(|ess| ess.value);
        bulk.capped || tail.is_some_and(|ess| ess.capped)
    }
}
