//! Importance weights, held in log space.

use super::ParetoTail;
use crate::{Caution, Estimate, EstimateError, Moments, Stream, WeightError};

/// The weights w = target density / proposal density of independent draws.
///
/// ```
/// let weights = mc_core::Weights::new(&[-1000.0, -1001.0])?;
/// assert!((weights.normalized()[0] - 0.7311).abs() < 1e-4);
/// # Ok::<(), mc_core::WeightError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    /// Each weight over the largest.
    relative: Vec<f64>,
    log_largest: f64,
    tail: Option<ParetoTail>,
    smoothed: bool,
}

impl Weights {
    /// From the logarithms of the weights, of which -∞ is a weight of 0.
    ///
    /// # Errors
    /// If one is NaN or +∞, or all are -∞.
    pub fn new(log_weights: &[f64]) -> Result<Self, WeightError> {
        let log_largest = WeightError::largest_logarithm(log_weights)?;
        let relative: Vec<f64> = log_weights
            .iter()
            .map(|own| (own - log_largest).exp())
            .collect();
        Ok(Self {
            tail: ParetoTail::fit(&relative),
            relative,
            log_largest,
            smoothed: false,
        })
    }

    /// The weights over their sum.
    pub fn normalized(&self) -> Vec<f64> {
        let total = ndarray::aview1(&self.relative).sum();
        self.relative.iter().map(|weight| weight / total).collect()
    }

    /// The effective sample size (Σ w)² / Σ w².
    pub fn ess(&self) -> f64 {
        self.normalized()
            .iter()
            .map(|share| share * share)
            .sum::<f64>()
            .recip()
    }

    /// The shape k of the largest weights, before any smoothing. Above 0.7 no practical number of draws is enough.
    /// Absent with 20 draws or fewer, or where the largest weights are tied.
    pub fn pareto_k(&self) -> Option<f64> {
        self.tail.as_ref().map(|tail| tail.k)
    }

    /// Pareto smoothing: the largest weights are replaced by their expected sizes under the fitted tail. That
    /// trades a little bias for a finite variance, and makes estimates usable up to k = 0.7.
    pub fn smoothed(mut self) -> Self {
        if let Some(tail) = &self.tail {
            tail.smoothed()
                .for_each(|(place, size)| self.relative[place] = size.min(1.0));
        }
        Self {
            smoothed: true,
            ..self
        }
    }

    /// The logarithm of the mean weight, which is that of the target's normalising constant if the proposal's
    /// density is normalised.
    ///
    /// # Errors
    /// With fewer than two draws.
    pub fn log_normalizer(&self) -> Result<Estimate, EstimateError> {
        let mean = Moments::of(&self.relative).mean_of_means()?;
        let caution = self.judge(self.tail.as_ref()).or(self.too_few());
        Ok(Estimate {
            value: self.log_largest + mean.value.ln(),
            standard_error: mean.standard_error / mean.value,
            caution,
            ..mean
        })
    }

    /// The plain estimate, the mean of w f, for `values` f. It needs both densities normalised, and is unbiased.
    /// The tail that is judged is that of w f, so heavy weights where f is 0 raise no alarm.
    ///
    /// # Errors
    /// If the lengths differ, a value of positive weight is not finite, or all products are the same.
    pub fn plain_mean(&self, values: &[f64]) -> Result<Estimate, EstimateError> {
        let mut products = self.products(values, 0.0)?;
        // The weights that count may be far below the largest, and their squares must not vanish.
        let size = products
            .iter()
            .fold(f64::MIN_POSITIVE, |most, product| most.max(product.abs()));
        products.iter_mut().for_each(|product| *product /= size);
        let mean = Moments::of(&products)
            .mean()?
            .scaled((self.log_largest + size.ln()).exp());
        if !(mean.value.is_finite() && mean.standard_error.is_normal()) {
            return Err(EstimateError::Invalid("the estimate is beyond the range of a number; take a constant out of the log weights".into()));
        }
        Ok(Estimate {
            caution: self.judge_sizes(products).or(mean.caution),
            ..mean
        })
    }

    /// The self-normalised estimate Σ w f / Σ w, which needs the densities only up to constants. Its variance is
    /// Σ w² (f - estimate)² / (Σ w)². The tails of both w and w (f - estimate) are judged.
    ///
    /// # Errors
    /// As [`plain_mean`](Self::plain_mean).
    pub fn mean(&self, values: &[f64]) -> Result<Estimate, EstimateError> {
        let (count, total) = (
            self.relative.len() as f64,
            ndarray::aview1(&self.relative).sum(),
        );
        // About the value of the heaviest draw, a constant gives exact zeros.
        let origin = self
            .relative
            .iter()
            .zip(values)
            .max_by(|a, b| a.0.total_cmp(b.0))
            .map_or(0.0, |heaviest| *heaviest.1);
        let value = origin + ndarray::aview1(&self.products(values, origin)?).sum() / total;
        let residuals = self.products(values, value)?;
        let spread = match Moments::of(&residuals).mean() {
            Err(EstimateError::NoVariation { draws, .. }) => {
                return Err(EstimateError::NoVariation { value, draws });
            }
            outcome => outcome?.scaled(count / total),
        };
        let caution = self
            .judge(self.tail.as_ref())
            .or(self.judge_sizes(residuals))
            .or(self.too_few())
            .or(spread.caution);
        Ok(Estimate {
            value,
            caution,
            ..spread
        })
    }

    /// `count` draws' places by systematic resampling, ascending: each occurs its expected number of times, rounded
    /// up or down.
    pub fn resample(&self, count: usize, rng: &mut Stream) -> Vec<usize> {
        let (mut places, mut reached) = (Vec::with_capacity(count), rng.uniform());
        for (place, share) in self.normalized().into_iter().enumerate() {
            reached += share * count as f64;
            places.resize((reached as usize).min(count), place);
        }
        // Rounding may leave the sum just short.
        places.resize(
            count,
            self.relative
                .iter()
                .rposition(|&weight| weight > 0.0)
                .unwrap_or(0),
        );
        places
    }

    /// w (f - `centre`), with weights relative to the largest.
    fn products(&self, values: &[f64], centre: f64) -> Result<Vec<f64>, EstimateError> {
        if values.len() != self.relative.len() {
            return Err(EstimateError::Dimension {
                expected: self.relative.len(),
                found: values.len(),
            });
        }
        let product = |(place, (&weight, &value)): (usize, (&f64, &f64))| match weight {
            0.0 => Ok(0.0),
            _ if value.is_finite() => Ok(weight * (value - centre)),
            _ => Err(EstimateError::NotFiniteAt {
                value,
                point: format!("the draw at index {place}"),
            }),
        };
        self.relative
            .iter()
            .zip(values)
            .enumerate()
            .map(product)
            .collect()
    }

    fn too_few(&self) -> Option<Caution> {
        (self.ess() < 10.0).then_some(Caution::FewDrawsMatter)
    }

    fn judge_sizes(&self, mut terms: Vec<f64>) -> Option<Caution> {
        terms.iter_mut().for_each(|term| *term = term.abs());
        self.judge(ParetoTail::fit(&terms).as_ref())
    }

    /// Raw weights have no variance from k = ½ on, give or take the noise in k. Smoothed ones serve up to 0.7, or
    /// 1 - 1 / log10(n) if that is less.
    fn judge(&self, tail: Option<&ParetoTail>) -> Option<Caution> {
        let (tail, most) = (
            tail?,
            (1.0 - (self.relative.len() as f64).log10().recip()).min(0.7),
        );
        let limit = if self.smoothed {
            most
        } else {
            most.min(0.5 + tail.standard_error())
        };
        (tail.k > limit).then_some(Caution::HeavyTail { pareto_k: tail.k })
    }
}
