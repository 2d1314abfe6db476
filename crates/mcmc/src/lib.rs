//! Exact Markov chain Monte Carlo: samplers whose draws have the target's law in the long run.
//!
//! [`Metropolis`] works on any state with any [`Proposal`]. For real vectors, [`random_walk`] tunes
//! its own scale and covariance:
//!
//! ```
//! use mc_core::{Settings, Start};
//!
//! let log_density = |x: &[f64]| -0.5 * ((x[0] - 3.0) / 2.0).powi(2);
//! let settings = Settings::new(1).draws(5000);
//! let draws = mc_core::sample(&log_density, mcmc::random_walk(), Start::dispersed(1), settings)?;
//! assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 3.0).abs() < 0.2);
//! # Ok::<(), mc_core::RunError>(())
//! ```

#[cfg(feature = "autodiff")]
mod autodiff;
mod block;
mod check;
mod component_wise;
mod compose;
mod custom;
mod gibbs;
mod hamiltonian;
pub mod linalg;
mod metric;
mod metropolis;
mod model;
mod parameters;
mod random_walk;
mod start;
mod tempering;
mod warmup;

#[cfg(feature = "autodiff")]
pub use autodiff::{Autodiff, Dual, autodiff};
pub use block::{Block, Conditional};
pub use check::{GradientError, Mismatch, check_gradient};
pub use component_wise::{ComponentWise, component_wise, log_scale};
pub use compose::{Composed, cycle, mixture};
pub use custom::{Assign, Custom, independence};
pub use gibbs::Gibbs;
pub use hamiltonian::{
    Hamiltonian, Jittered, NoUTurn, OneStep, Trajectory, Tuned, hmc, mala, nuts,
};
pub use metric::{Metric, MetricError};
pub use metropolis::{Metropolis, Move, Proposal};
pub use model::Model;
pub use parameters::{Constraint, ParameterError, Parameters, Scalar, Vector};
pub use random_walk::{AdaptiveWalk, RandomWalk, WalkTuner, random_walk};
pub use start::dispersed;
pub use tempering::{Ladder, Tempered, Tempering};
pub use warmup::{MetricKind, Tuner};
