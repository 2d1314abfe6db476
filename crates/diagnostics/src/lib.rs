//! Says how far MCMC draws can be trusted, whichever sampler made them.
//!
//! Give [`summarize`] the draws. It returns each parameter's estimates, Monte Carlo standard errors,
//! effective sample sizes and R-hat, and a [`Verdict`] on the run:
//!
//! ```
//! use diagnostics::{Draws, ProblemKind, burn_in, ndarray::Array3, summarize};
//!
//! // Four chains of 1000 draws around 3, which start far away.
//! # let mut rng = mc_core::Stream::new(1, 0);
//! # let mut noise = || rng.normal();
//! let values = Array3::from_shape_fn((4, 1000, 1), |(_, draw, _)| 3.0 + 50.0 * 0.9_f64.powi(draw as i32) + noise());
//! let draws = Draws::from_array(values.view())?;
//! assert!(summarize(&draws).verdict.has(ProblemKind::BurnIn));
//!
//! // The verdict says what to do: drop the start.
//! let summary = summarize(&draws.skip(burn_in(&draws)));
//! println!("{summary}");
//! assert!(summary.verdict.ok);
//!
//! // A figure is absent if the draws cannot support it, and the row's note then says why.
//! let row = summary.parameter("x[1]").unwrap();
//! assert!((row.mean.unwrap() - 3.0).abs() < 4.0 * row.mcse_mean.unwrap());
//! # Ok::<(), diagnostics::DrawsError>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | End a run when it is long enough | [`StopRule`] |
//! | Check draws against the target's gradient, which sees a bias that R-hat cannot | [`stein::Check`] |
//! | Compare models by how well they predict rows left out | [`loo`] |
//! | Get any other figure of R's `posterior` package, whose definitions these are | [`Trace`] |
//! | Plot chains | [`density`], [`rank_histogram`], [`autocorrelation`] |
#![forbid(unsafe_code)]

mod autocovariance;
mod bias;
mod burn_in;
mod chain_checks;
mod columns;
mod interval;
pub mod loo;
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
pub use interval::quantile_of_sorted;
pub use mc_core::{Draws, DrawsError};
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
