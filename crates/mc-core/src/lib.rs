//! The base of Ergodic: random streams, estimators with standard errors, the traits that models
//! and samplers meet at, and the one driver that runs every sampler.
//!
//! An expectation takes a way to draw and a function, and an integral a box. Either comes with its error:
//!
//! ```
//! use mc_core::{MonteCarlo, Points};
//!
//! // E cos Z for a standard normal Z, with as many draws as an error of 0.1% takes.
//! let mean = MonteCarlo::new(1).until_relative(1e-3).expectation(|rng| rng.normal(), |z| z.cos())?;
//! println!("{mean}, in {:?}", mean.interval());
//! assert!(mean.caution.is_none() && (mean.value - 0.606_531).abs() < 4.0 * mean.standard_error);
//!
//! // Evenly placed points do far better on a smooth integrand.
//! let run = MonteCarlo::new(1).points(Points::Sobol);
//! let integral = run.integrate(&[0.0..1.0, 0.0..1.0], |x| x[0] * x[1])?;
//! assert!((integral.value - 0.25).abs() < 1e-5 && integral.standard_error < 1e-5);
//! # Ok::<(), mc_core::EstimateError>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Draw reproducible random numbers | [`Stream`] |
//! | Estimate an expectation or an integral | [`MonteCarlo`], [`Weights`] |
//! | Average with an error bar | [`Moments`], [`Covariance`], [`BatchMeans`] |
//! | Describe a model | a closure, [`with_gradient`], or [`LogDensity`] and [`Gradient`] |
//! | Write a sampler | [`Kernel`], [`Adaptation`] |
//! | Run a sampler | [`sample`], or [`Run`] with an [`Observer`] |
//!
//! A sampler needs one method. Warm-up, thinning, threads and checkpoints come from the driver:
//!
//! ```
//! use mc_core::{Kernel, Settings, Start, Step, StepError, Stream};
//!
//! /// x' = 0.6 x + 0.8 z leaves N(0, 1) invariant.
//! #[derive(Clone)]
//! struct Autoregression;
//!
//! impl Kernel<()> for Autoregression {
//!     type State = [f64];
//!     fn step(&mut self, _: &(), x: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
//!         x[0] = 0.6 * x[0] + 0.8 * rng.normal();
//!         Ok(Step::default())
//!     }
//! }
//!
//! let draws = mc_core::sample(&(), Autoregression, Start::at([5.0]), Settings::new(1))?;
//! assert!(draws.pooled("x[1]").unwrap().mean().unwrap().abs() < 0.15);
//! # Ok::<(), mc_core::RunError>(())
//! ```
#![forbid(unsafe_code)]

mod alias;
mod bias;
mod cluster;
mod draws;
mod driver;
mod estimator;
mod hierarchy;
mod importance;
mod kernel;
pub mod memory;
mod monte_carlo;
mod normals;
mod observer;
mod potential;
mod rejection;
mod resumable;
mod scratch;
pub mod simd;
mod softmax;
pub mod special;
mod step;
mod stream;
mod target;

pub use alias::{AliasRows, AliasTable, WeightError};
pub use bias::Bias;
pub use cluster::Cluster;
pub use draws::{Columns, Draws, DrawsError, RunFacts};
pub use driver::{Checkpoint, Progress, Run, RunError, Settings, Start, sample};
pub use estimator::{BatchMeans, Caution, Covariance, Estimate, EstimateError, Moments};
pub use hierarchy::{Hierarchy, Probe, Pulls};
pub use importance::{ParetoTail, Weights};
pub use kernel::{Adaptation, Adaptive, Kernel, StepError, Warmup};
pub use monte_carlo::{MonteCarlo, Points, Sobol, Vegas};
pub use observer::{Fold, Observer, Recorder};
pub use potential::{AsPotential, Batch, Generative, Outcomes, Posterior, Potential, RowSum};
pub use rejection::{Accepted, RejectionError, rejection_sample};
pub use resumable::Resumable;
pub use scratch::with_scratch;
pub use softmax::Softmax;
pub use step::{Statistic, Step, Tally};
pub use stream::Stream;
pub use target::{Gradient, LogDensity, WithGradient, with_gradient};
/// The traits that let a [`Stream`] draw from any distribution, at the version it implements.
pub use {rand, rand_distr};
