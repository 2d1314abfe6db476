//! How a gradient becomes a move.

use mc_core::Stream;
use serde::{Deserialize, Serialize};

/// The step size h and temperature T of one step. The target is π ∝ exp(-U / T).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// The step size h.
    pub step_size: f64,
    /// The temperature T.
    pub temperature: f64,
}

/// A discretised diffusion. It works in the whitened coordinates of the sampler's
/// [`Metric`](mcmc::Metric), and does not know where its gradients come from.
pub trait Dynamics {
    /// Overwrites `displacement` with the next move, given an estimate of ∇U at the present state.
    fn advance(&mut self, gradient: &[f64], pace: Pace, rng: &mut Stream, displacement: &mut [f64]);
}

/// The Langevin step -(h/2) ∇U + √(h T) Z.
///
/// On N(0, s²) with gradient noise of variance v, it is stable for h < 4 s², and its draws have
/// variance s² (T + h v / 4) / (1 - h / (4 s²)).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Overdamped;

impl Dynamics for Overdamped {
    #[inline]
    fn advance(
        &mut self,
        gradient: &[f64],
        pace: Pace,
        rng: &mut Stream,
        displacement: &mut [f64],
    ) {
        let (drift, spread) = (
            0.5 * pace.step_size,
            (pace.step_size * pace.temperature).sqrt(),
        );
        rng.map_normal(gradient, displacement, |slope, z| {
            spread * z - drift * slope
        });
    }
}
