//! Exact Markov chain Monte Carlo: samplers whose draws have the target's law in the long run.
//!
//! Declare a [`Model`] by its priors and observations, with the [`laws`], and sample. The No-U-Turn sampler
//! ([`nuts`]) tunes itself, and the draws come back named and constrained:
//!
//! ```
//! use mcmc::laws::{binomial, uniform};
//!
//! // 7 heads in 10 throws.
//! let mut model = mcmc::Model::builder();
//! let p = model.scalar("p", uniform(0.0, 1.0));
//! model.observe("heads", [7], move |x, _| binomial(10.0, x[p]));
//! let draws = model.build()?.sample(mcmc::Settings::new(1))?;
//! assert!((draws.pooled("p").unwrap().mean().unwrap() - 8.0 / 12.0).abs() < 0.02);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Model::autodiff`] takes any closure over [`Parameters`], and [`Model::with_gradient`] a gradient by hand. Without a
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
//! kernels. [`Smc`] goes from the prior to the posterior and its [`Evidence`], with or without gradients, and [`Bridge`]
//! finds that from draws. The crate `inference` takes a model all the way to a verdict and a run folder.

mod approximation;
mod block;
mod check;
mod closure;
mod component_wise;
mod compose;
mod custom;
mod declared;
mod evidence;
mod gibbs;
mod hamiltonian;
pub mod linalg;
mod metric;
mod metropolis;
mod model;
mod parameters;
mod random_walk;
mod recentred;
mod smc;
mod start;
mod tempering;
mod warmup;

pub use approximation::{Approximation, Guided};
pub use autodiff::{Array, Dual, Grid, Matrix, Picks, array, laws};
pub use block::{Block, Conditional};
pub use check::{GradientError, Mismatch, check_gradient, check_potential};
pub use closure::{Autodiff, autodiff};
pub use component_wise::{ComponentWise, component_wise, log_scale};
pub use compose::{Composed, cycle, mixture};
pub use custom::{Assign, Custom, independence};
pub use declared::{Builder, Column, Datum, Declared, ModelError, Subset};
pub use evidence::{BlackBox, Bridge, Doubt, Evidence, EvidenceError, Joint, Vouched};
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
pub use recentred::Recentred;
pub use smc::{Explored, Smc};
pub use start::{dispersed, dispersed_or_prior};
pub use tempering::{Ladder, Tempered, Tempering};
pub use warmup::{MetricKind, Tuner};
