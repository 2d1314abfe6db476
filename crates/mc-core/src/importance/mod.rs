//! Importance sampling: draws from a proposal, weighted toward a target.

mod pareto;
mod weights;

use std::fmt::Debug;

use crate::monte_carlo::{advance, require_finite};
use crate::{Estimate, EstimateError, MonteCarlo, Stream};
pub use pareto::ParetoTail;
pub use weights::Weights;

/// Every draw is kept, and heavy tails run to the limit, so it is lower than for other estimators.
const MOST_KEPT: u64 = 10_000_000;

impl MonteCarlo {
    /// The mean of w(X) f(X), for X from `draw` and ln w = `log_weight`: the expectation of f under the target, if
    /// both densities are normalised. See [`Weights::plain_mean`].
    ///
    /// ```
    /// // P(Z > 6), from a normal centred on 6.
    /// let run = mc_core::MonteCarlo::new(1);
    /// let tail = run.importance(|rng| 6.0 + rng.normal(), |x| 18.0 - 6.0 * x, |x| f64::from(*x > 6.0))?;
    /// assert!((tail.value / 9.8659e-10 - 1.0).abs() < 0.04 && tail.caution.is_none());
    /// # Ok::<(), mc_core::EstimateError>(())
    /// ```
    ///
    /// Both kinds of importance sampling keep two numbers for each draw, so a run for a given error stops at 10
    /// million unless [`draws`](Self::draws) says otherwise. For the normalising constant, smoothing or
    /// resampling, use [`Weights`].
    ///
    /// # Errors
    /// If a log weight is NaN or +∞, all are -∞, or see [`MonteCarlo`].
    pub fn importance<X: Debug>(
        &self,
        draw: impl Fn(&mut Stream) -> X + Sync,
        log_weight: impl Fn(&X) -> f64 + Sync,
        f: impl Fn(&X) -> f64 + Sync,
    ) -> Result<Estimate, EstimateError> {
        // A draw where f is 0 adds nothing, so its weight must not set the scale for the rest.
        let weighed = |x: &X, weight: f64| {
            let value = f(x);
            (
                if value == 0.0 {
                    f64::NEG_INFINITY
                } else {
                    weight
                },
                value,
            )
        };
        self.weighted(
            draw,
            log_weight,
            weighed,
            |log_weights, values| match Weights::new(log_weights) {
                Ok(weights) => weights.plain_mean(values),
                Err(_) => Err(EstimateError::NoVariation {
                    value: 0.0,
                    draws: values.len() as u64,
                }),
            },
        )
    }

    /// Σ w f / Σ w: the expectation of f under a target that is known only up to a constant. See
    /// [`Weights::mean`].
    ///
    /// # Errors
    /// As [`importance`](Self::importance).
    pub fn self_normalized<X: Debug>(
        &self,
        draw: impl Fn(&mut Stream) -> X + Sync,
        log_weight: impl Fn(&X) -> f64 + Sync,
        f: impl Fn(&X) -> f64 + Sync,
    ) -> Result<Estimate, EstimateError> {
        self.weighted(
            draw,
            log_weight,
            |x, weight| (weight, f(x)),
            |log_weights, values| Weights::new(log_weights)?.mean(values),
        )
    }

    /// `weighed(x, log weight)` gives the log weight and the value to keep. It is not asked outside the target's
    /// support.
    fn weighted<X: Debug>(
        &self,
        draw: impl Fn(&mut Stream) -> X + Sync,
        log_weight: impl Fn(&X) -> f64 + Sync,
        weighed: impl Fn(&X, f64) -> (f64, f64) + Sync,
        estimate: impl Fn(&[f64], &[f64]) -> Result<Estimate, EstimateError>,
    ) -> Result<Estimate, EstimateError> {
        self.require_random_points()?;
        let (mut lanes, mut log_weights, mut values) =
            (self.lanes(Vec::new), Vec::new(), Vec::new());
        let found = self.limited_to(MOST_KEPT).grow(1.2, |more, _| {
            advance(&mut lanes, more, |rng, kept, count| {
                (0..count).try_for_each(|_| {
                    let x = draw(rng);
                    let weight = log_weight(&x);
                    let (kept_weight, value) = if weight == f64::NEG_INFINITY {
                        (weight, 0.0)
                    } else {
                        weighed(&x, weight)
                    };
                    kept.push((kept_weight, value));
                    require_finite(
                        &[
                            if weight == f64::NEG_INFINITY {
                                0.0
                            } else {
                                weight
                            },
                            value,
                        ],
                        &x,
                    )
                })
            })?;
            for (weight, value) in lanes
                .iter_mut()
                .flat_map(|lane| std::mem::take(&mut lane.1))
            {
                log_weights.push(weight);
                values.push(value);
            }
            Ok(vec![estimate(&log_weights, &values)?])
        })?;
        Ok(found[0])
    }
}
