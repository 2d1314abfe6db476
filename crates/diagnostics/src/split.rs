//! R-hat and effective sample size of a series laid out as half-chains, end to end.

use mc_core::simd::inner_product;

use crate::Note;
use crate::autocovariance::autocovariance;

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

/// Half-chains, each centred, with their variances within and between. Where they differ in length,
/// every draw has the same weight, as it has in a mean.
pub(crate) struct Halves<'a> {
    centred: Vec<f64>,
    lengths: &'a [usize],
    /// W, the halves' pooled variance.
    within: f64,
    /// W (n - 1) / n, for halves of n draws.
    biased: f64,
    /// The variance of the halves' means.
    between: f64,
    /// The same with every half counted alike, so that a short chain that disagrees is not drowned.
    between_equals: f64,
}

impl<'a> Halves<'a> {
    /// Absent if `series`, which holds halves of these `lengths`, is constant.
    pub(crate) fn new(mut series: Vec<f64>, lengths: &'a [usize]) -> Option<Self> {
        if is_constant(&series) {
            return None;
        }
        let draws = series.len() as f64;
        let count = lengths.len() as f64;
        let mut rest = &mut series[..];
        let mut means = Vec::with_capacity(lengths.len());
        for &length in lengths {
            let half = rest.split_off_mut(..length)?;
            // A rounded mean would give a constant half a variance.
            let mean = if is_constant(half) {
                half[0]
            } else {
                mean(half)
            };
            half.iter_mut().for_each(|value| *value -= mean);
            means.push(mean);
        }
        let spread = |weight: &dyn Fn(usize) -> f64| {
            let weighted = || {
                means
                    .iter()
                    .zip(lengths.iter().map(|&length| weight(length)))
            };
            let grand: f64 = weighted().map(|(mean, weight)| weight * mean).sum();
            let squares = weighted().map(|(mean, weight)| weight * (mean - grand).powi(2));
            squares.sum::<f64>() * count / (count - 1.0)
        };
        let between = spread(&|length| length as f64 / draws);
        let squares = inner_product(&series, &series);
        (squares + between > 0.0).then(|| Self {
            centred: series,
            lengths,
            within: squares / (draws - count),
            biased: squares / draws,
            between,
            between_equals: spread(&|_| count.recip()),
        })
    }

    /// √(var⁺ / W), where var⁺ = W (n - 1) / n + the variance of the halves' means, unless no half moves.
    pub(crate) fn rhat(&self) -> Result<f64, Note> {
        Some((self.biased / self.within + self.disagreement()).sqrt())
            .filter(|rhat| rhat.is_finite())
            .ok_or(Note::Stuck)
    }

    /// The number of halves.
    pub(crate) fn count(&self) -> usize {
        self.lengths.len()
    }

    /// The variance of the halves' means, over W.
    pub(crate) fn disagreement(&self) -> f64 {
        self.between.max(self.between_equals) / self.within
    }

    /// S / τ, where τ sums autocorrelations over Geyer's initial monotone sequence of pairs.
    pub(crate) fn ess(&self) -> Ess {
        self.ess_against(self.biased + self.between)
    }

    /// The ESS that the halves would have if their means agreed.
    pub(crate) fn ess_within(&self) -> f64 {
        if self.within > 0.0 {
            self.ess_against(self.biased).value
        } else {
            0.0
        }
    }

    fn ess_against(&self, variance: f64) -> Ess {
        let mut covariance = autocovariance(&self.centred, self.lengths);
        let longest = self.lengths.iter().copied().max().unwrap_or(0);
        let mut correlation = |lag| 1.0 - (self.within - covariance(lag)) / variance;
        let (mut lag, mut even, mut pair) = (0, 1.0, 1.0 + correlation(1));
        let (mut sum, mut smallest) = (0.0, f64::INFINITY);
        while lag + 5 < longest && pair > 0.0 {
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
