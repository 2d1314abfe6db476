//! Step sizes over time.

use mc_core::{BatchMeans, Draws, Estimate, StepError};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

/// The step size h at each step t = 0, 1, ..., warm-up included. A number converts to a constant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Schedule {
    /// The same h throughout. The bias stays in proportion to it.
    Constant(f64),
    /// h = initial × (1 + t / delay)^-decay. With 0 < decay ≤ 1 the bias vanishes in the limit,
    /// while the chain still travels without bound.
    Polynomial {
        /// The first step size.
        initial: f64,
        /// The steps before h starts to fall in earnest.
        delay: f64,
        /// The exponent. A third balances bias and variance.
        decay: f64,
    },
    /// h = peak × cos²(π (t mod period) / (2 period)): long steps to cross between modes, then short ones
    /// to explore the mode reached. Thin by a number that shares no factor with the period.
    Cyclical {
        /// The step size at the start of each cycle.
        peak: f64,
        /// The steps in a cycle.
        period: u64,
    },
}

impl From<f64> for Schedule {
    fn from(step_size: f64) -> Self {
        Self::Constant(step_size)
    }
}

impl Schedule {
    /// The step size at `step`.
    #[inline]
    pub fn at(&self, step: u64) -> f64 {
        match *self {
            Self::Constant(step_size) => step_size,
            Self::Polynomial {
                initial,
                delay,
                decay,
            } => initial * (1.0 + step as f64 / delay).powf(-decay),
            Self::Cyclical { peak, period } => {
                let phase = (step % period.max(1)) as f64 / period as f64;
                peak * (std::f64::consts::FRAC_PI_2 * phase).cos().powi(2)
            }
        }
    }

    pub(crate) fn check(&self) -> Result<(), StepError> {
        if let Self::Polynomial { delay, decay, .. } = *self {
            StepError::check_positive("schedule's delay", delay)?;
            if !(0.0..=1.0).contains(&decay) {
                let message = format!("the schedule's decay must be between 0 and 1, not {decay}");
                return Err(StepError::Invalid(message));
            }
        }
        if let Self::Cyclical { period, .. } = *self {
            StepError::check_positive("schedule's period", period as f64)?;
        }
        StepError::check_positive("step size", self.at(0))
    }
}

/// The estimate Σ h f(θ) / Σ h of the mean of f = `quantity`, with h from the draws' `stepsize__`.
///
/// Under a changing step size this averages over the diffusion's time, where a plain mean would dwell on
/// the stretches in which the chain hardly moves. The standard error is from batch means, and leaves out
/// the bias.
///
/// ```
/// use mc_core::{Settings, Start, with_gradient};
///
/// let normal = with_gradient(|x, gradient| {
///     gradient[0] = -x[0];
///     -0.5 * x[0] * x[0]
/// });
/// let kernel = langevin::ula(langevin::Schedule::Cyclical { peak: 0.5, period: 50 });
/// let draws = mc_core::sample(&normal, kernel, Start::at([0.0]), Settings::new(1).draws(20_000))?;
/// let mean = langevin::step_weighted_mean(&draws, |theta| theta[0])?;
/// assert!(mean.value.abs() < 4.0 * mean.standard_error);
/// # Ok::<(), langevin::Error>(())
/// ```
///
/// # Errors
/// If the draws have no positive step sizes or are too few, or the quantity is not finite.
pub fn step_weighted_mean(
    draws: &Draws,
    quantity: impl Fn(ArrayView1<'_, f64>) -> f64,
) -> Result<Estimate, StepError> {
    let steps = draws.statistics().column("stepsize__").ok_or_else(|| {
        StepError::Invalid("the draws have no column stepsize__ to weight by".into())
    })?;
    let values: Vec<Vec<f64>> = draws
        .chains()
        .iter()
        .map(|chain| chain.outer_iter().map(&quantity).collect())
        .collect();
    let (mut time, mut integral, mut count) = (0.0, 0.0, 0.0);
    for (&h, value) in steps.iter().flatten().zip(values.iter().flatten()) {
        StepError::check_positive("step size of every draw", h)?;
        (time, integral, count) = (time + h, integral + h * value, count + 1.0);
    }
    // To first order, the ratio errs as the plain mean of these terms does.
    let (mean, mut pooled) = (integral / time, BatchMeans::new());
    for (steps, values) in steps.iter().zip(&values) {
        let mut chain = BatchMeans::new();
        for (h, value) in steps.iter().zip(values) {
            chain.push(mean + (value - mean) * h * count / time);
        }
        pooled.merge(&chain);
    }
    pooled
        .mean()
        .map_err(|cause| StepError::Invalid(cause.to_string()))
}
