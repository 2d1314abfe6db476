//! Step sizes over time.

use mc_core::StepError;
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
        StepError::check_positive("step size", self.at(0))
    }
}
