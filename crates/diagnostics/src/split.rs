//! R-hat and effective sample size of a series laid out as half-chains, end to end.

use crate::Note;
use crate::autocovariance::{autocovariance, dot};

/// Geyer's rule looks at no pair of lags in half-chains shorter than 6.
pub(crate) const MIN_DRAWS: usize = 12;

pub(crate) fn mean(values: &[f64]) -> f64 {
    ndarray::aview1(values).sum() / values.len() as f64
}

pub(crate) fn is_constant(values: &[f64]) -> bool {
    values.iter().all(|&value| value == values[0])
}

/// An effective sample size.
#[derive(Clone, Copy)]
pub(crate) struct Ess {
    pub(crate) value: f64,
    /// Whether the estimate was cut to S log10(S), for S draws.
    pub(crate) capped: bool,
}

/// Half-chains, each centred, with their variances within and between.
pub(crate) struct Halves {
    centred: Vec<f64>,
    length: usize,
    /// W, the mean of the halves' variances.
    within: f64,
    /// var⁺ = W (n - 1) / n + the variance of the halves' means.
    total: f64,
}

impl Halves {
    /// Absent if `series` is constant.
    pub(crate) fn new(mut series: Vec<f64>, length: usize) -> Option<Self> {
        if is_constant(&series) {
            return None;
        }
        let centre = |half: &mut [f64]| {
            // A rounded mean would give a constant half a variance.
            let mean = if is_constant(half) {
                half[0]
            } else {
                mean(half)
            };
            half.iter_mut().for_each(|value| *value -= mean);
            mean
        };
        let means: Vec<f64> = series.chunks_exact_mut(length).map(centre).collect();
        let grand = mean(&means);
        let between: f64 = means.iter().map(|mean| (mean - grand).powi(2)).sum();
        let biased = dot(&series, &series) / series.len() as f64;
        let total = biased + between / (means.len() - 1) as f64;
        let within = biased * length as f64 / (length - 1) as f64;
        (total > 0.0).then_some(Self {
            centred: series,
            length,
            within,
            total,
        })
    }

    /// √(var⁺ / W), unless no half moves.
    pub(crate) fn rhat(&self) -> Result<f64, Note> {
        Some((self.total / self.within).sqrt())
            .filter(|rhat| rhat.is_finite())
            .ok_or(Note::Stuck)
    }

    /// The number of halves.
    pub(crate) fn count(&self) -> usize {
        self.centred.len() / self.length
    }

    /// The variance of the halves' means, over W.
    pub(crate) fn disagreement(&self) -> f64 {
        (self.total - self.variance_within()) / self.within
    }

    fn variance_within(&self) -> f64 {
        self.within * (self.length - 1) as f64 / self.length as f64
    }

    /// S / τ, where τ sums autocorrelations over Geyer's initial monotone sequence of pairs.
    pub(crate) fn ess(&self) -> Ess {
        self.ess_against(self.total)
    }

    /// The ESS that the halves would have if their means agreed.
    pub(crate) fn ess_within(&self) -> f64 {
        if self.within > 0.0 {
            self.ess_against(self.variance_within()).value
        } else {
            0.0
        }
    }

    fn ess_against(&self, variance: f64) -> Ess {
        let mut covariance = autocovariance(&self.centred, self.length);
        let mut correlation = |lag| 1.0 - (self.within - covariance(lag)) / variance;
        let (mut lag, mut even, mut pair) = (0, 1.0, 1.0 + correlation(1));
        let (mut sum, mut smallest) = (0.0, f64::INFINITY);
        while lag + 5 < self.length && pair > 0.0 {
            smallest = smallest.min(pair);
            sum += smallest;
            lag += 2;
            even = correlation(lag);
            pair = even + correlation(lag + 1);
        }
        // The even term of the pair left out steadies the estimate for antithetic chains.
        let last = if pair >= 0.0 { even } else { even.max(0.0) };
        // When not even the first pair is positive, `posterior` takes τ = 2.
        let time = if lag == 0 {
            2.0
        } else {
            2.0 * sum - 1.0 + last
        };
        let draws = self.centred.len() as f64;
        let floor = draws.log10().recip();
        Ess {
            value: draws / time.max(floor),
            capped: time < floor,
        }
    }
}
