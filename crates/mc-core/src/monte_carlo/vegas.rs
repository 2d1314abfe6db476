//! Adaptive importance sampling with stratification, and unweighted events.

use std::ops::Range;

use rand::Rng;
use serde::Serialize;

use super::integrate::{Domain, Integrand};
use super::map::Map;
use super::{CHUNK, MonteCarlo, Points, advance};
use crate::{Accepted, Estimate, EstimateError, RejectionError, Stream, rejection_sample};

/// For each round of adaptation, the share of each axis's probability that stays evenly spread.
const EVEN_SHARES: [f64; 8] = [0.5, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.004];
const LEAST_DRAWS: u64 = 2000;

/// An integral by [`MonteCarlo::vegas`], with the density that was fitted to the integrand.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Vegas {
    /// The integral. Its draws are those made after adaptation.
    pub estimate: Estimate,
    domain: Vec<Range<f64>>,
    map: Map,
}

impl MonteCarlo {
    /// ∫ f over the box `domain` by VEGAS, for an integrand with a peak.
    ///
    /// A fifth of the draws (at most 16,384 a coordinate when an error is asked for) fit a density q that is
    /// a product over the axes. The estimate is the mean of f / q over the rest alone, so it is unbiased.
    /// Those points are stratified, unless [`points`](Self::points) asks for Sobol or antithetic ones.
    ///
    /// A peak so narrow that no draw finds it is missing from both the value and the error.
    ///
    /// ```
    /// let peak = |x: &[f64]| (-100.0 * (x[0] * x[0] + x[1] * x[1])).exp();
    /// let found = mc_core::MonteCarlo::new(1).vegas(&[-1.0..1.0, -1.0..1.0], peak)?.estimate;
    /// assert!((found.value - std::f64::consts::PI / 100.0).abs() < 4.0 * found.standard_error);
    /// # Ok::<(), mc_core::EstimateError>(())
    /// ```
    ///
    /// # Errors
    /// With fewer than 2000 draws, or as [`integrate`](Self::integrate).
    pub fn vegas(
        &self,
        domain: &[Range<f64>],
        f: impl Fn(&[f64]) -> f64 + Sync,
    ) -> Result<Vegas, EstimateError> {
        let (dimension, most) = (domain.len(), self.most_draws());
        let mut integrand = Integrand {
            domain: Domain::new(domain)?,
            outputs: 1,
            map: None,
            f: |x: &[f64], out: &mut [f64]| out[0] = f(x),
        };
        if most < LEAST_DRAWS {
            return Err(EstimateError::TooFewDraws {
                needed: LEAST_DRAWS,
                found: most,
            });
        }
        let limit = if self.absolute.or(self.relative).is_some() {
            16_384 * dimension as u64
        } else {
            u64::MAX
        };
        let rounds = EVEN_SHARES.len() as u64;
        let each = (most / 5).min(limit) / rounds;
        // The noise of the bins adds up over the axes, so more axes get fewer bins.
        let bins = (each / (12 * dimension as u64)).clamp(2, 1024) as usize;
        let mut map = Map::identity(dimension, bins);
        // Adaptation has streams of its own, which the estimate never sees.
        let seed = Stream::substream(self.seed, 0, 0).next_u64();
        let mut lanes = Self::new(seed).lanes(|| vec![0.0; dimension * bins]);
        for even in EVEN_SHARES {
            integrand.map = Some(map.clone());
            advance(&mut lanes, each, |rng, squares, count| {
                let (mut uniforms, mut points, mut weights) =
                    (Vec::new(), Vec::new(), [0.0; CHUNK]);
                for first in (0..count).step_by(CHUNK) {
                    let weights = &mut weights[..CHUNK.min((count - first) as usize)];
                    uniforms.resize(weights.len() * dimension, 0.0);
                    rng.fill_uniform(&mut uniforms);
                    points.clone_from(&uniforms);
                    integrand.evaluate(&mut points, weights)?;
                    for (point, weight) in uniforms.chunks_exact(dimension).zip(weights) {
                        for (axis, &u) in point.iter().enumerate() {
                            squares[axis * bins + map.locate(u).0] += *weight * *weight;
                        }
                    }
                }
                Ok(())
            })?;
            let mut squares = vec![0.0; dimension * bins];
            for (_, own) in &mut lanes {
                squares
                    .iter_mut()
                    .zip(own)
                    .for_each(|(sum, own)| *sum += std::mem::take(own));
            }
            map.refine(&squares, even);
        }
        integrand.map = Some(map.clone());
        let points = if self.points == Points::Random {
            Points::Stratified
        } else {
            self.points
        };
        let estimate = self
            .points(points)
            .draws(most - rounds * each)
            .estimates(&integrand)?[0];
        Ok(Vegas {
            estimate,
            domain: domain.to_vec(),
            map,
        })
    }
}

impl Vegas {
    /// `count` independent, unweighted points with a density proportional to `f`, by rejection from the fitted
    /// density q.
    ///
    /// The bound on f / q is 1.2 times the largest of 100,000 trials. If a proposal exceeds it, all events are
    /// discarded and drawn again under a higher bound, up to three times.
    ///
    /// # Errors
    /// If the bound is violated even then, as by an unbounded `f`; or as [`rejection_sample`].
    pub fn events(
        &self,
        count: usize,
        rng: &mut Stream,
        f: impl Fn(&[f64]) -> f64,
    ) -> Result<Accepted<Vec<f64>>, RejectionError> {
        let propose = |rng: &mut Stream| {
            let mut x: Vec<f64> = self.domain.iter().map(|_| rng.uniform()).collect();
            let mut jacobian = self.map.apply(&mut x);
            for (x, range) in x.iter_mut().zip(&self.domain) {
                *x = range.start + (range.end - range.start) * *x;
                jacobian *= range.end - range.start;
            }
            let weight = f(&x) * jacobian;
            (x, weight)
        };
        let trials = (0..100_000)
            .map(|_| propose(rng).1)
            .filter(|weight| weight.is_finite());
        let mut bound = 1.2 * trials.fold(f64::MIN_POSITIVE, f64::max);
        for _ in 0..3 {
            match rejection_sample(count, bound, rng, propose) {
                Err(RejectionError::BoundViolated { weight, .. }) => bound = 1.5 * weight,
                outcome => return outcome,
            }
        }
        rejection_sample(count, bound, rng, propose)
    }
}
