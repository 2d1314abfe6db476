//! Langevin diffusions and stochastic-gradient MCMC.
//!
//! The target is π ∝ exp(-U). The diffusion dθ = -½ ∇U dt + dW leaves it invariant, and its Euler
//! step of size h is θ - (h/2) ∇U + √h Z. (BlackJAX's step size is h/2.) Nothing is rejected, so the
//! draws are biased by an amount that grows with h and with the noise in the gradient.
//!
//! A model is a [`Potential`]: a prior term plus one term for each row of data. [`sample`] does the rest,
//! and measures the bias that remains:
//!
//! ```
//! // y_i ~ N(θ, 1) with a flat prior.
//! let y: Vec<f64> = (0..10_000).map(|i| f64::from(i % 7)).collect();
//! let model = langevin::RowSum::new(1, y.len(), |_, _| 0.0, |theta, row, weight, gradient| {
//!     gradient[0] += weight * (theta[0] - y[row]);
//!     0.5 * (theta[0] - y[row]).powi(2)
//! });
//! let draws = langevin::sample(&model, langevin::Settings::new(1))?;
//! assert!((draws.pooled("x[1]").unwrap().std(1.0) / 0.01 - 1.0).abs() < 0.1);
//! assert!(draws.facts.bias.unwrap().is_tolerable());
//! # Ok::<(), langevin::Error>(())
//! ```
//!
//! A [`Plan`] is the same tuning with every choice open. By hand, a sampler is a [`Dynamics`] times a
//! [`GradientEstimator`], joined in [`Unadjusted`].
#![forbid(unsafe_code)]

mod cir;
mod constrained;
pub mod diffusion;
mod dynamics;
mod error;
mod estimator;
mod laplace;
mod schedule;
pub mod sde;
mod sharded;
mod surrogate;
mod tuning;
mod unadjusted;

pub use cir::{CoxIngersollRoss, GammaCounts};
pub use constrained::Constrained;
pub use dynamics::{
    Dynamics, General, Inputs, Kinetic, Overdamped, Pace, Recipe, Riemannian, Sghmc, Sgnht,
    rmsprop_metric,
};
pub use error::Error;
pub use estimator::{Exact, GradientEstimator, Minibatch, Selection};
pub use laplace::{Laplace, Minimum};
pub use mc_core::{Batch, Draws, Posterior, Potential, RowSum, Settings};
pub use schedule::{Schedule, step_weighted_mean};
pub use sharded::{Sharded, ShardedMinibatch};
pub use surrogate::{Ball, Bounds, Corrected, RowBound, Slice, Subsample, Subsampled, Surrogate};
pub use tuning::{Chosen, GradientKind, Method, Plan, Wishes, sample};
pub use unadjusted::{Unadjusted, sgld, ula};
