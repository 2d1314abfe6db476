//! What a model implements.

use crate::{Hierarchy, Potential};

/// A target distribution π, known up to a constant, over states of type `S`.
///
/// Any closure `|x: &[f64]| -> f64` is one, and so is a closure over a lattice or a permutation.
pub trait LogDensity<S: ?Sized = [f64]> {
    /// log π(`state`) plus any constant. Return -∞ outside the support. Samplers reject a move to
    /// NaN or +∞ too, and count it.
    fn log_density(&self, state: &S) -> f64;

    /// The length that a vector state must have, if the target knows it. Samplers then refuse a
    /// start of another length instead of passing it on.
    fn dimension(&self) -> Option<usize> {
        None
    }
}

impl<S: ?Sized, F: Fn(&S) -> f64> LogDensity<S> for F {
    #[inline]
    fn log_density(&self, state: &S) -> f64 {
        self(state)
    }
}

/// A differentiable target over real vectors.
#[diagnostic::on_unimplemented(
    message = "this sampler needs a gradient, and `{Self}` has none",
    note = "write the closure over `Dual` numbers and wrap it in `mcmc::autodiff`, or use `mcmc::random_walk()`, which needs no gradient"
)]
pub trait Gradient: LogDensity {
    /// Overwrites `gradient` with ∇ log π(`x`) and returns log π(`x`).
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64;

    /// The same target as a prior and a term for each row, if it has rows.
    fn potential(&self) -> Option<&dyn Potential> {
        None
    }

    /// The same target in coordinates without a funnel, if it has pooled parameters.
    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        None
    }
}

/// Makes a [`Gradient`] of a closure that fills the gradient and returns the log density.
///
/// ```
/// use mc_core::{Gradient, with_gradient};
///
/// let normal = with_gradient(|x, gradient| {
///     gradient[0] = -x[0];
///     -0.5 * x[0] * x[0]
/// });
/// let mut gradient = [0.0];
/// assert_eq!(normal.log_density_and_gradient(&[2.0], &mut gradient), -2.0);
/// assert_eq!(gradient, [-2.0]);
/// ```
pub fn with_gradient<F: Fn(&[f64], &mut [f64]) -> f64>(function: F) -> WithGradient<F> {
    WithGradient(function)
}

/// The target that [`with_gradient`] returns.
#[derive(Clone, Copy, Debug)]
pub struct WithGradient<F>(F);

impl<F: Fn(&[f64], &mut [f64]) -> f64> LogDensity for WithGradient<F> {
    fn log_density(&self, x: &[f64]) -> f64 {
        crate::with_scratch(x.len(), |unused| (self.0)(x, unused))
    }
}

impl<F: Fn(&[f64], &mut [f64]) -> f64> Gradient for WithGradient<F> {
    #[inline]
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        // A closure may then add its terms one by one.
        gradient.fill(0.0);
        (self.0)(x, gradient)
    }
}
