//! Unbiased estimates of ∇U.

mod minibatch;
mod selection;

use mc_core::{Gradient, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

pub use minibatch::Minibatch;
pub use selection::Selection;

/// A source of estimates of ∇U for targets of type `T`. It owns its batching.
pub trait GradientEstimator<T: ?Sized> {
    /// Sizes buffers and checks the settings against `target` and the start `theta`.
    ///
    /// # Errors
    /// If they do not fit, or the gradient at `theta` is not finite.
    fn start(&mut self, target: &T, theta: &[f64]) -> Result<(), StepError>;

    /// Overwrites `gradient` with an estimate of ∇U(θ) from the present batch. The record says what that
    /// cost.
    fn estimate(
        &mut self,
        target: &T,
        theta: &[f64],
        gradient: &mut [f64],
        rng: &mut Stream,
    ) -> Step;

    /// Overwrites `out` with the quantities whose bias matters at `theta`, and gives it their length. By default
    /// they are the coordinates.
    fn report(&self, target: &T, theta: &[f64], out: &mut Vec<f64>) {
        let _ = target;
        out.clear();
        out.extend_from_slice(theta);
    }

    /// Moves on to a fresh batch, with the chain at `theta`. The record says what that cost.
    fn next_batch(&mut self, target: &T, theta: &[f64], rng: &mut Stream) -> Step {
        let _ = (target, theta, rng);
        Step::default()
    }
}

/// The exact gradient of any differentiable target.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Exact;

impl<T: Gradient + ?Sized> GradientEstimator<T> for Exact {
    fn start(&mut self, target: &T, theta: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), theta.len())?;
        mc_core::with_scratch(theta.len(), |gradient| {
            StepError::check_start(
                "log density",
                &[target.log_density_and_gradient(theta, gradient)],
            )?;
            StepError::check_start("gradient", gradient)
        })
    }

    #[inline]
    fn estimate(
        &mut self,
        target: &T,
        theta: &[f64],
        gradient: &mut [f64],
        _: &mut Stream,
    ) -> Step {
        // Nothing is ever rejected, so a chain that has left the support can only be stopped.
        let sign = if target.log_density_and_gradient(theta, gradient).is_finite() {
            -1.0
        } else {
            f64::NAN
        };
        gradient.iter_mut().for_each(|slope| *slope *= sign);
        Step {
            evaluations: 1,
            ..Step::default()
        }
    }
}
