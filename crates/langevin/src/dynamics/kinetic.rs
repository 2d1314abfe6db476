//! The kinetic Langevin diffusion, by the BAOAB splitting.

use mc_core::StepError;
use serde::{Deserialize, Serialize};

use super::{Dynamics, Inputs};

/// dθ = p dt, dp = -∇U dt - γ p dt + √(2 γ T) dW, to second order in h with one gradient a step.
///
/// A step kicks p by -h ∇U, drifts θ for h/2, lets friction and noise act on p exactly, and drifts for
/// h/2 again. On N(0, s²) it is stable for h < 2 s, and with gradient noise of variance v its draws have
/// variance s² (T + (h² v / 4) coth(γ h / 2) / (1 - h² / (4 s²))): with exact gradients there is no bias
/// at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kinetic {
    friction: f64,
    momentum: Vec<f64>,
}

impl Kinetic {
    /// The dynamics with friction γ. Between 1 and 2 suits a whitened target.
    pub fn new(friction: f64) -> Self {
        Self {
            friction,
            momentum: Vec::new(),
        }
    }
}

impl Dynamics for Kinetic {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        StepError::check_positive("friction", self.friction)?;
        self.momentum.resize(dimension, 0.0);
        Ok(dimension)
    }

    #[inline]
    fn advance(
        &mut self,
        Inputs {
            gradient,
            noise,
            pace,
            ..
        }: Inputs<'_>,
        displacement: &mut [f64],
    ) {
        let (h, kept) = (pace.step_size, (-self.friction * pace.step_size).exp());
        let spread = (pace.temperature * (1.0 - kept * kept)).sqrt();
        for (((change, p), slope), z) in displacement
            .iter_mut()
            .zip(&mut self.momentum)
            .zip(gradient)
            .zip(noise)
        {
            let kicked = *p - h * slope;
            *p = kept * kicked + spread * z;
            *change = 0.5 * h * (kicked + *p);
        }
    }
}
