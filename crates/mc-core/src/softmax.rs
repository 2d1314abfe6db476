//! One draw from logits that change every time, as a language model's do.

use serde::{Deserialize, Serialize};

use crate::simd::{self, Lanes, Simd, WithSimd};
use crate::{EstimateError, Stream, WeightError};

/// Draws index i with probability proportional to exp(logitᵢ / temperature), in O(n) time.
///
/// Top-k applies first, and top-p to what it leaves. Of equal logits, the earlier ranks higher. A logit of -∞
/// is never drawn. For many draws from one law, use an [`AliasTable`](crate::AliasTable).
///
/// ```
/// let rule = mc_core::Softmax::new().temperature(0.7).top_k(2).top_p(0.95);
/// let token = rule.draw(&[2.0, f32::NEG_INFINITY, 1.5, -1.0], &mut mc_core::Stream::new(1, 0))?;
/// assert!(token == 0 || token == 2);
/// # Ok::<(), mc_core::EstimateError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Softmax {
    temperature: f64,
    top_k: Option<usize>,
    top_p: f64,
}

impl Default for Softmax {
    fn default() -> Self {
        Self {
            temperature: 1.0,
            top_k: None,
            top_p: 1.0,
        }
    }
}

impl Softmax {
    /// Temperature 1, with nothing cut off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Divides the logits by `temperature`. At 0, the largest is always drawn.
    pub fn temperature(self, temperature: f64) -> Self {
        Self {
            temperature,
            ..self
        }
    }

    /// Keeps the `count` largest logits.
    pub fn top_k(self, count: usize) -> Self {
        Self {
            top_k: Some(count),
            ..self
        }
    }

    /// Keeps the fewest of the largest logits whose probabilities add up to at least `share`.
    pub fn top_p(self, share: f64) -> Self {
        Self {
            top_p: share,
            ..self
        }
    }

    /// Draws an index of `logits`, which may be `f32` or `f64`.
    ///
    /// # Errors
    /// If a logit is NaN or +∞, all are masked, or a setting is out of range.
    pub fn draw<T: Copy + Into<f64>>(
        &self,
        logits: &[T],
        rng: &mut Stream,
    ) -> Result<usize, EstimateError> {
        let weights = self.weights(logits)?;
        let mut left = rng.uniform() * sum(&weights);
        // Whole blocks are skipped by their sums, which vectorise.
        for (block, own) in weights.chunks(64).enumerate() {
            let mass = sum(own);
            if left >= mass {
                left -= mass;
                continue;
            }
            for (index, weight) in own.iter().enumerate() {
                if left < *weight {
                    return Ok(64 * block + index);
                }
                left -= weight;
            }
        }
        // Rounding left a sliver over.
        Ok(weights
            .iter()
            .rposition(|&weight| weight > 0.0)
            .ok_or(WeightError::NoMass)?)
    }

    /// The probability with which [`draw`](Self::draw) gives each index.
    ///
    /// # Errors
    /// As [`draw`](Self::draw).
    pub fn probabilities<T: Copy + Into<f64>>(
        &self,
        logits: &[T],
    ) -> Result<Vec<f64>, EstimateError> {
        let weights = self.weights(logits)?;
        let total = sum(&weights);
        Ok(weights.into_iter().map(|weight| weight / total).collect())
    }

    fn weights<T: Copy + Into<f64>>(&self, logits: &[T]) -> Result<Vec<f64>, EstimateError> {
        let Self {
            temperature,
            top_k,
            top_p,
        } = *self;
        let invalid = |why: String| Err(EstimateError::Invalid(why));
        if !(0.0..f64::INFINITY).contains(&temperature) {
            return invalid(format!(
                "the temperature must be finite and at least 0, not {temperature}"
            ));
        }
        if !(top_p > 0.0 && top_p <= 1.0) {
            return invalid(format!("top-p must be above 0 and at most 1, not {top_p}"));
        }
        if top_k == Some(0) {
            return invalid("top-k must be at least 1".into());
        }
        let mut weights: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
        let largest = WeightError::largest_logarithm(&weights)?;
        let (scale, top_k) = if temperature.is_normal() {
            (temperature.recip(), top_k.unwrap_or(usize::MAX))
        } else {
            (1.0, 1)
        };
        simd::dispatch(Exponentiate {
            values: &mut weights,
            largest,
            scale,
        });
        if top_k >= weights.len() && top_p == 1.0 {
            return Ok(weights);
        }
        // Ranks come from the logits, as distinct ones may round to one weight. Adding 0 turns -0 into 0.
        let mut ranked: Vec<(f64, usize)> = logits
            .iter()
            .map(|&logit| logit.into() + 0.0)
            .zip(0..)
            .collect();
        let descending =
            |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let mass = |part: &[(f64, usize)]| part.iter().map(|entry| weights[entry.1]).sum::<f64>();
        let mut kept = top_k.min(ranked.len());
        if kept < ranked.len() {
            ranked.select_nth_unstable_by(kept, descending);
        }
        if top_p < 1.0 {
            // The last one kept lies in sure..kept, which each selection halves.
            let (mut sure, mut needed) = (0, top_p * mass(&ranked[..kept]));
            while kept - sure > 1 {
                let half = (kept - sure) / 2;
                ranked[sure..kept].select_nth_unstable_by(half, descending);
                let upper = mass(&ranked[sure..sure + half]);
                if upper >= needed {
                    kept = sure + half;
                } else {
                    (sure, needed) = (sure + half, needed - upper);
                }
            }
        }
        ranked[kept..]
            .iter()
            .for_each(|entry| weights[entry.1] = 0.0);
        Ok(weights)
    }
}

fn sum(values: &[f64]) -> f64 {
    ndarray::aview1(values).sum()
}

/// Replaces each value by exp((value - largest) scale).
struct Exponentiate<'a> {
    values: &'a mut [f64],
    largest: f64,
    scale: f64,
}

impl WithSimd for Exponentiate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let scale = Lanes::splat(simd, self.scale);
        let (body, tail) = S::as_mut_simd_f64s(self.values);
        for values in body {
            *values = ((scale.with(*values) - self.largest) * scale).exp().raw();
        }
        ((Lanes::load_partial(simd, tail) - self.largest) * scale)
            .exp()
            .store_partial(tail);
    }
}
