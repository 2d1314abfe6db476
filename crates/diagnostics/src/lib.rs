//! Says how far MCMC draws can be trusted, whichever sampler made them.
//!
//! [`summarize`] gives each parameter's estimates, Monte Carlo standard errors, effective sample
//! sizes and R-hat, and a [`Verdict`] on the run. The definitions are those of R's `posterior`
//! package, and [`Trace`] has the rest of that set. [`burn_in()`] finds the initial transient, which
//! [`Draws::skip`] drops, and a [`StopRule`] ends a run when it is long enough.
//!
//! ```
//! use diagnostics::{Draws, ProblemKind, summarize};
//! use ndarray::Array3;
//!
//! // Four chains that stay around four separate values.
//! let mut rng = mc_core::Stream::new(1, 0);
//! let values = Array3::from_shape_fn((4, 600, 1), |(chain, _, _)| 9.0 * chain as f64 + rng.normal());
//! let summary = summarize(&Draws::from_array(values.view())?.skip(100));
//! println!("{summary}");
//! assert!(summary.verdict.has(ProblemKind::Rhat));
//! # Ok::<(), mc_core::DrawsError>(())
//! ```
#![forbid(unsafe_code)]

mod autocovariance;
mod bias;
mod burn_in;
mod chain_checks;
mod columns;
mod note;
mod parameter;
mod ranks;
mod shape;
mod split;
pub mod stein;
mod stop;
mod summary;
mod table;
mod tails;
mod trace;
mod verdict;
mod wandering;

pub use bias::ParameterBias;
pub use burn_in::burn_in;
pub use chain_checks::{autocorrelation, energy_bfmi, geweke, nested_rhat};
pub use mc_core::Draws;
/// The arrays that draws are made of, at the version in use.
pub use ndarray;
pub use note::Note;
pub use parameter::ParameterSummary;
pub use shape::{Density, density, rank_histogram};
pub use stop::StopRule;
pub use summary::{Summary, summarize};
pub use table::{magnitude, printable, rounded};
pub use trace::Trace;
pub use verdict::{Problem, ProblemKind, Verdict};
