//! A closure over [`Dual`] numbers as a target with a gradient.

use autodiff::Dual;
use mc_core::{Gradient, LogDensity};

use crate::{Model, ParameterError, Parameters};

/// Makes a target with a gradient of a closure over [`Dual`] numbers, by reverse-mode differentiation.
///
/// ```
/// use mcmc::{Settings, Start, autodiff, nuts};
///
/// let target = autodiff(|x| -0.5 * (x[0] - 3.0).powi(2));
/// let draws = mcmc::sample(&target, nuts(), Start::dispersed(1), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 3.0).abs() < 0.1);
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn autodiff<F: Fn(&[Dual]) -> Dual>(log_density: F) -> Autodiff<F> {
    Autodiff(log_density)
}

/// The target that [`autodiff()`] returns.
#[derive(Clone, Copy, Debug)]
pub struct Autodiff<F>(F);

impl<F: Fn(&[Dual]) -> Dual> Model<'_, Autodiff<F>> {
    /// A model from a closure over the constrained values as [`Dual`] numbers.
    ///
    /// # Errors
    /// As [`Model::new`].
    pub fn autodiff(parameters: Parameters, log_density: F) -> Result<Self, ParameterError> {
        Self::new(parameters, Autodiff(log_density))
    }
}

impl<F: Fn(&[Dual]) -> Dual> LogDensity for Autodiff<F> {
    fn log_density(&self, x: &[f64]) -> f64 {
        autodiff::evaluate(x, |x| self.0(x).value())
    }
}

impl<F: Fn(&[Dual]) -> Dual> Gradient for Autodiff<F> {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        autodiff::gradient(x, gradient, &self.0)
    }
}
