//! How a gradient becomes a move.

mod kinetic;
mod overdamped;
mod recipe;
mod riemannian;
mod rmsprop;
mod sghmc;
mod sgnht;

use mc_core::StepError;
use mc_core::simd::inner_product as dot;

pub use kinetic::Kinetic;
pub use overdamped::Overdamped;
pub use recipe::{General, Recipe};
pub use riemannian::Riemannian;
pub use rmsprop::rmsprop_metric;
pub use sghmc::Sghmc;
pub use sgnht::Sgnht;

/// The step size h and temperature T of one step. The target is π ∝ exp(-U / T).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// The step size h: the time by which the diffusion advances.
    pub step_size: f64,
    /// The temperature T.
    pub temperature: f64,
}

/// All that a [`Dynamics`] is given for one step.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    /// θ, in the target's coordinates.
    pub position: &'a [f64],
    /// An estimate of ∇U(θ), in whitened coordinates.
    pub gradient: &'a [f64],
    /// Independent standard normals, as many as [`Dynamics::start`] asked for.
    pub noise: &'a [f64],
    /// The step size and temperature.
    pub pace: Pace,
}

/// A discretised diffusion. It works in the whitened coordinates of the sampler's
/// [`Metric`](mcmc::Metric), and keeps any momentum itself.
///
/// It does not know where its gradients come from, and it draws no random numbers. So a clone of it can
/// follow the same noise at twice the step size, which is how bias is measured.
pub trait Dynamics: Clone {
    /// Sizes buffers for `dimension` coordinates, keeping any state that fits already, and returns the
    /// number of normals that a step needs.
    ///
    /// # Errors
    /// If a setting makes no sense.
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        Ok(dimension)
    }

    /// Overwrites `displacement` with the next move.
    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]);

    /// Whether the move depends on the position other than through the gradient. Such a dynamics brings
    /// its own geometry, and takes no metric.
    fn reads_position(&self) -> bool {
        false
    }
}
