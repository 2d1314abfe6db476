//! Exact Markov chain Monte Carlo: samplers whose draws have the target's law in the long run.
//!
//! Declare [`Parameters`], join them to a log density in a [`Model`], and sample. The No-U-Turn sampler
//! ([`nuts`]) tunes itself, and the draws come back named and constrained:
//!
//! ```
//! use mcmc::{Constraint, Model, Parameters, Settings};
//!
//! // 7 heads and 3 tails, under a flat prior.
//! let mut parameters = Parameters::new();
//! let p = parameters.scalar("p", Constraint::Interval(0.0, 1.0));
//! let model = Model::with_gradient(parameters, |x, gradient| {
//!     gradient[p] = 7.0 / x[p] - 3.0 / (1.0 - x[p]);
//!     7.0 * x[p].ln() + 3.0 * (1.0 - x[p]).ln()
//! })?;
//! let draws = model.sample(Settings::new(1))?;
//! assert!((draws.pooled("p").unwrap().mean().unwrap() - 8.0 / 12.0).abs() < 0.02);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The feature `autodiff` supplies the gradient, and [`Model::with_rows`] adds data row by row. Without a
//! gradient, [`random_walk`] tunes its own scale and covariance:
//!
//! ```
//! use mcmc::{Settings, Start};
//!
//! let log_density = |x: &[f64]| -0.5 * ((x[0] - 3.0) / 2.0).powi(2);
//! let settings = Settings::new(1).draws(5000);
//! let draws = mcmc::sample(&log_density, mcmc::random_walk(), Start::dispersed(1), settings)?;
//! assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 3.0).abs() < 0.2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Metropolis`] works on any state with any [`Proposal`], and [`cycle`], [`mixture`] and [`Tempering`] combine
//! kernels. The crate `inference` takes a model all the way to a verdict and a run folder.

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
pub use check::{GradientError, Mismatch, check_gradient, check_potential};
pub use component_wise::{ComponentWise, component_wise, log_scale};
pub use compose::{Composed, cycle, mixture};
pub use custom::{Assign, Custom, independence};
pub use gibbs::Gibbs;
pub use hamiltonian::{
    Hamiltonian, Jittered, NoUTurn, OneStep, Trajectory, Tuned, hmc, mala, nuts,
};
pub use mc_core::{Draws, Settings, Start, sample};
pub use metric::{Metric, MetricError};
pub use metropolis::{Metropolis, Move, Proposal};
pub use model::{Model, Observed, Rows};
pub use parameters::{Constraint, ParameterError, Parameters, Scalar, Vector};
pub use random_walk::{AdaptiveWalk, RandomWalk, WalkTuner, random_walk};
pub use start::dispersed;
pub use tempering::{Ladder, Tempered, Tempering};
pub use warmup::{MetricKind, Tuner};
