//! A diagonal preconditioner, learned from the sizes of gradients.

use mc_core::{StepError, Stream};
use mcmc::Metric;

use crate::GradientEstimator;

/// The running mean of squared gradients remembers about a hundred steps.
const MEMORY: f64 = 0.99;

/// Learns the preconditioner of RMSprop, M = 1 / √(mean squared gradient) in each coordinate, over `steps`
/// preconditioned Langevin steps that move `theta`. Give it to
/// [`Unadjusted::with_metric`](crate::Unadjusted::with_metric) for preconditioned SGLD.
///
/// M is learned and then frozen because one that goes on following the chain shifts its law by an amount
/// that shorter steps need not remove, and that the bias estimate would miss. It undoes only the square
/// root of a difference in scale, so where there is a mode, the metric of [`Laplace`](crate::Laplace) is better.
///
/// # Errors
/// If a setting or the start is unusable, the steps overflow, or some coordinate's gradient is always zero.
pub fn rmsprop_metric<T: ?Sized>(
    target: &T,
    mut estimator: impl GradientEstimator<T>,
    theta: &mut [f64],
    step_size: f64,
    steps: u64,
    rng: &mut Stream,
) -> Result<Metric, StepError> {
    StepError::check_positive("step size", step_size)?;
    StepError::check_positive("number of steps", steps as f64)?;
    estimator.start(target, theta)?;
    let [mut gradient, mut recent, mut late] = [(); 3].map(|()| vec![0.0; theta.len()]);
    let mut weight = 0.0;
    for step in 0..steps {
        estimator.estimate(target, theta, &mut gradient, rng);
        estimator.next_batch(target, theta, rng);
        if !gradient.iter().all(|slope| slope.is_finite()) {
            return Err(StepError::Unstable { step_size });
        }
        weight = MEMORY * weight + 1.0;
        for (j, slope) in gradient.iter().enumerate() {
            recent[j] += (slope * slope - recent[j]) / weight;
            // The first half is spent on the way in from the start.
            if step >= steps / 2 {
                late[j] += slope * slope / (steps - steps / 2) as f64;
            }
            let h = step_size
                / if recent[j] > 0.0 {
                    recent[j].sqrt()
                } else {
                    1.0
                };
            theta[j] += h.sqrt() * rng.normal() - 0.5 * h * slope;
        }
    }
    for square in &mut late {
        StepError::check_positive("mean squared gradient of every coordinate", *square)?;
        *square = square.powf(-0.25);
    }
    Metric::diagonal(late).map_err(|cause| StepError::Invalid(cause.to_string()))
}
