//! Diffusion models: data are drowned in noise, and sampled by running that backward.
//!
//! Forward, dX = -½ β(t) X dt + √β(t) dW for t from 0 to 1, so X(t) = α(t) X(0) + σ(t) Z with α² + σ² = 1.
//! Backward, the same laws are passed through by the drift β (X / 2 + ∇log pₜ(X)), where pₜ is the law of X(t).
//! So a score function ∇log pₜ is all that sampling needs.
//!
//! ```
//! use langevin::diffusion::Noising;
//!
//! // Data from N(3, 1) stay normal with variance 1, about a shrinking mean.
//! let noising = Noising::default();
//! let score = |x: &[f64], time, out: &mut [f64]| out[0] = 3.0 * noising.signal(time) - x[0];
//! let draws = noising.sample(score, 1, 2000, 200, 1)?;
//! assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 3.0).abs() < 0.1);
//! # Ok::<(), langevin::Error>(())
//! ```

mod widths;

use mc_core::{Bias, Draws, RunError, StepError, Stream};
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::sde::{BrownianPath, Diagonal, Sde, euler_maruyama};
use crate::unadjusted::shadow::Comparison;

/// Samples that share a stream.
const BLOCK: usize = 256;
/// The bias that the verdict accepts, as for the samplers.
const TOLERANCE: f64 = 0.1;
/// With more than this left of the data at t = 1, in units of the noise, N(0, I) is the wrong start.
const MOST_SIGNAL: f64 = 0.3;
/// The standard errors by which a part's width must be off, as there are many parts.
const WIDTH_ERRORS: f64 = 2.0;

/// The forward process, with a rate β that rises in a straight line. As an [`Sde`] it gives whole noising paths.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noising {
    /// β(0). The default is 0.1.
    pub first_rate: f64,
    /// β(1). The default is 20, which leaves 0.7% of the signal; data should be scaled to a size of about 1 for
    /// that to be negligible.
    pub last_rate: f64,
}

impl Default for Noising {
    fn default() -> Self {
        Self {
            first_rate: 0.1,
            last_rate: 20.0,
        }
    }
}

impl Noising {
    fn rate(&self, time: f64) -> f64 {
        self.first_rate + (self.last_rate - self.first_rate) * time
    }

    /// α(t) = exp(-½ ∫ β), the share of the data that is left at `time`.
    pub fn signal(&self, time: f64) -> f64 {
        (-0.5 * time * self.rate(0.5 * time)).exp()
    }

    /// σ(t), the sd of the noise at `time`.
    pub fn noise(&self, time: f64) -> f64 {
        (-(-time * self.rate(0.5 * time)).exp_m1()).sqrt()
    }

    /// Moves `x` from one time to a later one, exactly: a step of the forward chain, of any length.
    pub fn advance(&self, x: &mut [f64], times: std::ops::Range<f64>, rng: &mut Stream) {
        let kept = (self.signal(times.end) / self.signal(times.start)).min(1.0);
        x.iter_mut()
            .for_each(|x| *x = kept * *x + (1.0 - kept * kept).sqrt() * rng.normal());
    }

    /// `count` independent samples of `dimension` coordinates, each from N(0, I) by `steps` Euler-Maruyama steps
    /// back in time. `score(x, t, out)` writes ∇log pₜ(x).
    ///
    /// Each path is also solved in steps twice as long, and the difference is left in the draws' facts as the bias
    /// of the discretisation. It says nothing of errors in the score. If some part of a coordinate's law, such as one
    /// mode, is over 10% too wide or narrow, the check counts as broken down and the verdict objects. The bias is
    /// [not measured](Bias::unmeasured) if the samples are too few to tell, or so large that the noise does not
    /// drown them.
    ///
    /// # Errors
    /// If a count is zero, `steps` is odd, a rate is not positive, or a path stops being finite.
    pub fn sample(
        &self,
        score: impl Fn(&[f64], f64, &mut [f64]) + Sync,
        dimension: usize,
        count: usize,
        steps: usize,
        seed: u64,
    ) -> Result<Draws, Error> {
        self.check(dimension)?;
        StepError::check_positive("number of samples", count as f64)?;
        // Its own time s runs forward, with t = 1 - s.
        let drift = |x: &[f64], elapsed: f64, out: &mut [f64]| {
            score(x, 1.0 - elapsed, out);
            out.iter_mut()
                .zip(x)
                .for_each(|(out, x)| *out = self.rate(1.0 - elapsed) * (0.5 * x + *out));
        };
        let reverse = Diagonal::new(drift, |_: &[f64], elapsed: f64, out: &mut [f64]| {
            out.fill(self.rate(1.0 - elapsed).sqrt())
        });
        let block = |index: usize| {
            let mut rng = Stream::new(seed, index as u64);
            let one = |_| {
                let start: Vec<f64> = (0..dimension).map(|_| rng.normal()).collect();
                let path = BrownianPath::draw(dimension, 0.0..1.0, steps, &mut rng)?;
                let rough = euler_maruyama(&reverse, &start, &path.coarsened(2)?)
                    .map(|rough| rough.row(steps / 2).to_vec());
                Ok((
                    euler_maruyama(&reverse, &start, &path)?.row(steps).to_vec(),
                    rough.unwrap_or(vec![f64::NAN; dimension]),
                ))
            };
            (0..BLOCK.min(count - index * BLOCK))
                .map(one)
                .collect::<Vec<Result<_, Error>>>()
        };
        let ends: Vec<_> = (0..count.div_ceil(BLOCK))
            .into_par_iter()
            .flat_map_iter(block)
            .collect();
        let ends = ends.into_iter().collect::<Result<Vec<_>, _>>()?;
        let fine = Array2::from_shape_fn((count, dimension), |(sample, j)| ends[sample].0[j]);
        let rough = Array2::from_shape_fn((count, dimension), |(sample, j)| ends[sample].1[j]);
        let mut comparison = Comparison::default();
        comparison.resize(dimension);
        for (fine, rough) in &ends {
            comparison.push(fine, rough);
        }
        let overall = comparison.bias(TOLERANCE).unwrap_or_else(Bias::unmeasured);
        let bias = self.vouch_for(overall, &fine, &rough);
        let mut draws =
            Draws::new(Draws::default_names(dimension), vec![fine]).map_err(RunError::from)?;
        draws.facts.bias = Some(bias);
        Ok(draws)
    }

    /// The `overall` bias of the means and sds, unless it would be a small figure for wrong samples.
    fn vouch_for(&self, overall: Bias, fine: &Array2<f64>, rough: &Array2<f64>) -> Bias {
        if !(overall.is_measured() && overall.is_tolerable()) {
            return overall;
        }
        let mut measured = true;
        for (fine, rough) in fine.columns().into_iter().zip(rough.columns()) {
            let size = (fine.dot(&fine) / fine.len() as f64).sqrt();
            let parts = widths::log_ratios(fine, rough);
            measured &= parts.is_some() && self.signal(1.0) * size <= MOST_SIGNAL;
            for [ratio, error] in parts.into_iter().flatten() {
                if ratio.abs() - WIDTH_ERRORS * error > TOLERANCE.ln_1p() {
                    return Bias {
                        unstable: true,
                        tolerance: TOLERANCE,
                        chains: 1,
                        ..Bias::default()
                    };
                }
                measured &= error < TOLERANCE;
            }
        }
        if measured {
            overall
        } else {
            Bias::unmeasured()
        }
    }
}

impl Sde for Noising {
    fn check(&self, dimension: usize) -> Result<(), StepError> {
        StepError::check_positive("first rate of noising", self.first_rate)?;
        StepError::check_positive("last rate of noising", self.last_rate)?;
        StepError::check_dimension(None, dimension)
    }

    fn drift(&self, x: &[f64], time: f64, out: &mut [f64]) {
        out.iter_mut()
            .zip(x)
            .for_each(|(out, x)| *out = -0.5 * self.rate(time) * x);
    }

    fn diffuse(&self, _: &[f64], time: f64, increment: &[f64], out: &mut [f64]) {
        out.iter_mut()
            .zip(increment)
            .for_each(|(out, noise)| *out = self.rate(time).sqrt() * noise);
    }
}
