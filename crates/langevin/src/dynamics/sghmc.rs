//! Stochastic-gradient Hamiltonian Monte Carlo.

use mc_core::StepError;
use serde::{Deserialize, Serialize};

use super::{Dynamics, Inputs};

/// The diffusion of [`Kinetic`](super::Kinetic) by the semi-implicit Euler scheme:
/// p ← (1 - γ h) p - h ∇U + √(2 γ h T) Z, then θ ← θ + h p.
///
/// On N(0, s²) it is stable for h² < 2 s² (2 - γ h), and with gradient noise of variance v its draws
/// have variance s² (T + h v / (2 γ)) / (1 - h² / (2 s² (2 - γ h))).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sghmc {
    friction: f64,
    momentum: Vec<f64>,
}

impl Sghmc {
    /// The dynamics with friction γ. Between 1 and 2 suits a whitened target.
    pub fn new(friction: f64) -> Self {
        Self {
            friction,
            momentum: Vec::new(),
        }
    }
}

impl Dynamics for Sghmc {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        StepError::check_positive("friction", self.friction)?;
        self.momentum.resize(dimension, 0.0);
        Ok(dimension)
    }

    #[inline]
    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
        let h = inputs.pace.step_size;
        let lost = self.friction * h;
        let spread = (2.0 * lost * inputs.pace.temperature).sqrt();
        let forces = inputs.gradient.iter().zip(inputs.noise);
        for ((change, p), (slope, z)) in displacement.iter_mut().zip(&mut self.momentum).zip(forces)
        {
            *p = (1.0 - lost) * *p - h * slope + spread * z;
            *change = h * *p;
        }
    }
}
