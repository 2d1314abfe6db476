//! Mean and variance of independent draws.

use serde::{Deserialize, Serialize};

use super::{Caution, Estimate, EstimateError, few_draws_matter, require_draws, sample_covariance};
use crate::simd::{self, Lanes, Simd, WithSimd};

/// The running mean and variance of independent numbers. For a Markov chain, use
/// [`BatchMeans`](super::BatchMeans).
///
/// It keeps sums of powers about the mean, so a large offset costs no accuracy.
///
/// ```
/// use mc_core::{Moments, Stream};
///
/// let mut rng = Stream::new(1, 0);
/// let inside = |_| if rng.uniform().hypot(rng.uniform()) < 1.0 { 4.0 } else { 0.0 };
/// let pi = (0..100_000).map(inside).collect::<Moments>().mean()?;
/// assert!((pi.value - std::f64::consts::PI).abs() < 4.0 * pi.standard_error);
/// # Ok::<(), mc_core::EstimateError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    count: u64,
    mean: f64,
    /// Σ (x - mean)ᵏ for k = 2, 3, 4.
    sums: [f64; 3],
}

impl Moments {
    /// No draws yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a draw.
    #[inline]
    pub fn push(&mut self, value: f64) {
        self.merge(&Self {
            count: 1,
            mean: value,
            sums: [0.0; 3],
        });
    }

    /// Adds all draws of `other`.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        let count = self.count + other.count;
        let gap = other.mean - self.mean;
        let shift = gap * (other.count as f64 / count as f64);
        let (ours, theirs) = (self.sums_shifted(-shift), other.sums_shifted(gap - shift));
        *self = Self {
            count,
            mean: self.mean + shift,
            sums: [0, 1, 2].map(|k| ours[k] + theirs[k]),
        };
    }

    /// Σ (x - mean + a)ᵏ, by the binomial theorem.
    #[inline]
    fn sums_shifted(&self, a: f64) -> [f64; 3] {
        let ([s2, s3, s4], na2) = (self.sums, self.count as f64 * a * a);
        [
            s2 + na2,
            s3 + a * (3.0 * s2 + na2),
            s4 + a * (4.0 * s3 + a * (6.0 * s2 + na2)),
        ]
    }

    /// The number of draws.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The moments of `values`, in two passes of vector code.
    pub fn of(values: &[f64]) -> Self {
        simd::dispatch(TwoPasses(values))
    }

    /// The mean, with standard error s / √n, and a caution if that rests on a handful of draws.
    ///
    /// # Errors
    /// With fewer than two draws, one that is not finite, or all the same; or if their spread is outside
    /// about 1e-77 to 1e77.
    pub fn mean(&self) -> Result<Estimate, EstimateError> {
        let (estimate, [squares, _, fourths]) = (self.mean_of_means()?, self.sums);
        // About a mean this small, squares vanish even though the draws differ.
        let underflow = self.mean != 0.0 && self.mean.abs() < 1e-140;
        if squares == 0.0 && !underflow {
            return Err(EstimateError::NoVariation {
                value: self.mean,
                draws: self.count,
            });
        }
        if !fourths.is_normal() {
            return Err(EstimateError::ExtremeScale);
        }
        Ok(Estimate {
            caution: self.few_draws_matter(),
            ..estimate
        })
    }

    pub(super) fn few_draws_matter(&self) -> Option<Caution> {
        few_draws_matter(self.sums[0], self.sums[2], self.count)
    }

    /// The mean of values that a variance reduction made from the draws in `plain`.
    ///
    /// If they all agree, the reduction may be perfect, or what it leaves may be too rare to have shown. The
    /// error is then that of three more draws in which it did show, by a typical large deviation.
    pub(crate) fn reduced_mean(&self, plain: &Self) -> Result<Estimate, EstimateError> {
        let (found, unreduced) = (self.mean_of_means()?, plain.mean()?);
        let round_off = 1e-10 * unreduced.standard_error + 4.0 * f64::EPSILON * self.mean.abs();
        if found.standard_error > round_off {
            return Ok(Estimate {
                caution: unreduced.caution.or(self.few_draws_matter()),
                ..found
            });
        }
        let unseen = 3.0 * (plain.sums[2] / plain.sums[0]).sqrt() / plain.count as f64;
        Ok(Estimate {
            standard_error: found.standard_error.max(unseen),
            caution: unreduced.caution,
            ..found
        })
    }

    /// The mean of values that may rightly all agree.
    pub(crate) fn mean_of_means(&self) -> Result<Estimate, EstimateError> {
        require_draws(2, self.count)?;
        let estimate = Estimate::new(
            self.mean,
            self.sums[0] / (self.count - 1) as f64,
            self.count,
        )?;
        Ok(Estimate {
            standard_error: estimate.standard_error.max(f64::EPSILON * self.mean.abs()),
            ..estimate
        })
    }

    pub(crate) fn centre(&self) -> f64 {
        self.mean
    }

    /// The variance s², with divisor n - 1. Its error comes from the fourth moment, so it does not
    /// assume normal draws. It has a caution if the tail is too long for that moment to be known.
    ///
    /// # Errors
    /// With fewer than three draws, or one that is not finite.
    pub fn variance(&self) -> Result<Estimate, EstimateError> {
        let [s2, _, s4] = self.sums;
        sample_covariance([s2, s2, s2, s4], self.count)
    }
}

struct TwoPasses<'a>(&'a [f64]);

impl WithSimd for TwoPasses<'_> {
    type Output = Moments;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Moments {
        let (Some(&origin), zero) = (self.0.first(), Lanes::splat(simd, 0.0)) else {
            return Moments::new();
        };
        let ((body, tail), count) = (S::as_simd_f64s(self.0), self.0.len());
        // About the first value, equal values give exact zeros.
        let mut sum = zero;
        for &values in body {
            sum = sum + (zero.with(values) - origin);
        }
        let mean = origin
            + (sum.sum() + tail.iter().map(|value| value - origin).sum::<f64>()) / count as f64;
        let mut powers = [zero; 3];
        for &values in body {
            let deviation = zero.with(values) - mean;
            let square = deviation * deviation;
            powers = [
                powers[0] + square,
                square.mul_add(deviation, powers[1]),
                square.mul_add(square, powers[2]),
            ];
        }
        let mut sums = [powers[0].sum(), powers[1].sum(), powers[2].sum()];
        for value in tail {
            sums.iter_mut()
                .zip(2..)
                .for_each(|(sum, power)| *sum += (value - mean).powi(power));
        }
        Moments {
            count: count as u64,
            mean,
            sums,
        }
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::new();
        values.into_iter().for_each(|value| moments.push(value));
        moments
    }
}
