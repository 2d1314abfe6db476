//! A local minimum alone, for potentials that no normal approximation fits.

use mc_core::StepError;
use mcmc::Metric;

use super::descent::{Point, descend};
use crate::Potential;

/// The end of a descent. Unlike [`Laplace`](crate::Laplace) it needs no curvature, so it suits models whose
/// parameters are many and not identified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minimum {
    /// Where the descent ended.
    pub theta: Vec<f64>,
    /// The length of ∇U there, which tells how nearly it converged.
    pub gradient_norm: f64,
}

impl Minimum {
    /// Descends from `start` by L-BFGS until |∇U| < `tolerance`, for at most `iterations`.
    ///
    /// ```
    /// let model = langevin::RowSum::new(1, 3, |_, _| 0.0, |theta, row, weight, gradient| {
    ///     gradient[0] += weight * (theta[0] - row as f64);
    ///     0.5 * (theta[0] - row as f64).powi(2)
    /// });
    /// assert!((langevin::Minimum::find(&model, &[0.0], 1e-8, 100)?.theta[0] - 1.0).abs() < 1e-8);
    /// # Ok::<(), mc_core::StepError>(())
    /// ```
    ///
    /// # Errors
    /// If `start` has the wrong length, or the gradient there is not finite.
    pub fn find(
        potential: &dyn Potential,
        start: &[f64],
        tolerance: f64,
        iterations: usize,
    ) -> Result<Self, StepError> {
        StepError::check_dimension(Some(potential.dimension()), start.len())?;
        let mut evaluate = |theta| Point::at(potential, theta);
        let mut point = evaluate(start.to_vec());
        StepError::check_start("gradient", &point.gradient)?;
        descend(
            &mut evaluate,
            &mut point,
            &Metric::default(),
            tolerance,
            iterations,
        );
        let gradient_norm = point
            .gradient
            .iter()
            .map(|slope| slope * slope)
            .sum::<f64>()
            .sqrt();
        Ok(Self {
            theta: point.theta,
            gradient_norm,
        })
    }
}
