//! The stochastic-gradient Nosé-Hoover thermostat.

use mc_core::StepError;
use serde::{Deserialize, Serialize};

use super::{Dynamics, Inputs};

/// Kinetic Langevin dynamics whose friction ξ adjusts itself until the momenta have the right spread:
/// dθ = p dt, dp = -∇U dt - ξ p dt + √(2 γ T) dW, dξ = (γ² / 4) (|p|² / (d T) - 1) dt.
///
/// That absorbs gradient noise which is the same in all directions and places, and leaves a bias of
/// second order in h. Uneven noise is absorbed only on average: noisy directions stay too wide, and quiet
/// ones become too narrow. The splitting is that of [`Kinetic`](super::Kinetic), with half a step of ξ on
/// either side of the friction, so on N(0, s²) it needs h < 2 s.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sgnht {
    friction: f64,
    thermostat: f64,
    momentum: Vec<f64>,
}

impl Sgnht {
    /// The dynamics with base friction γ: where ξ starts, and its mean under exact gradients. Between 1
    /// and 2 suits a whitened target.
    pub fn new(friction: f64) -> Self {
        Self {
            friction,
            thermostat: friction,
            momentum: Vec::new(),
        }
    }

    fn adjust(&mut self, time: f64, temperature: f64) {
        let squares: f64 = self.momentum.iter().map(|p| p * p).sum();
        let excess = squares / (self.momentum.len() as f64 * temperature) - 1.0;
        // ξ falls only at a bounded rate, so one violent kick, as from a far start, must not raise it
        // without bound: the chain would be frozen for the rest of the run.
        let raised = self.thermostat + time * 0.25 * self.friction.powi(2) * excess;
        self.thermostat = raised.min(Self::MOST_FRICTION * self.friction);
    }

    const MOST_FRICTION: f64 = 20.0;
}

impl Dynamics for Sgnht {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        StepError::check_positive("friction", self.friction)?;
        self.momentum.resize(dimension, 0.0);
        Ok(dimension)
    }

    #[inline]
    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
        let (h, temperature) = (inputs.pace.step_size, inputs.pace.temperature);
        for (p, slope) in self.momentum.iter_mut().zip(inputs.gradient) {
            *p -= h * slope;
        }
        self.adjust(0.5 * h, temperature);
        let decay = self.thermostat * h;
        let surviving = if decay == 0.0 {
            2.0
        } else {
            -(-2.0 * decay).exp_m1() / decay
        };
        let (kept, spread) = (
            (-decay).exp(),
            (self.friction * h * temperature * surviving).sqrt(),
        );
        for ((change, p), z) in displacement
            .iter_mut()
            .zip(&mut self.momentum)
            .zip(inputs.noise)
        {
            let kicked = *p;
            *p = kept * kicked + spread * z;
            *change = 0.5 * h * (kicked + *p);
        }
        self.adjust(0.5 * h, temperature);
    }
}
