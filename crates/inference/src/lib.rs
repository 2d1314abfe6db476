//! One call from any model to a finished fit.
//!
//! [`fit`] checks the gradient, chooses a sampler and says why, runs until the effective sample size is reached, and
//! runs again if trajectories diverge or a bias is too large. Given a folder, it checkpoints, goes on after an
//! interruption, and leaves the draws, a summary and a report there.
//!
//! ```
//! use inference::{Constraint::{Positive, Real}, Model, Options, Parameters};
//!
//! let y: Vec<f64> = (0..1000).map(|i| f64::from(i % 7)).collect();
//! let mut parameters = Parameters::new();
//! let mu = parameters.scalar("mu", Real);
//! let sigma = parameters.scalar("sigma", Positive);
//! // The log prior and each row's log likelihood, with their gradients.
//! let prior = Model::with_gradient(parameters, |x, gradient| {
//!     gradient[sigma] = -1.0;
//!     -x[sigma]
//! })?;
//! let model = prior.with_rows(y.len(), |x, row, gradient| {
//!     let z = (y[row] - x[mu]) / x[sigma];
//!     gradient[mu] += z / x[sigma];
//!     gradient[sigma] += (z * z - 1.0) / x[sigma];
//!     -0.5 * z * z - x[sigma].ln()
//! });
//! # let place = tempfile::tempdir()?;
//! # let folder = place.path().join("run");
//! let fit = inference::fit(&model, Options::new(1).out(&folder))?;
//! println!("{fit}");
//! assert!(fit.summary.verdict.ok && folder.join("report.html").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Choose the sampler, the ESS or the chains | [`Options`] |
//! | Give starting values, replace a run, stop on Ctrl-C, or spread over ranks | [`Job`] |
//! | Fit a model that has no gradient | [`BlackBox`], or [`WithoutGradient`] for a bare density |
//! | Tell which model predicts best | [`Assessment`], [`compare`], [`evidence`] |
//! | Read a finished run | [`Fit::open`] |
//! | Claim the folder before the model is made | [`Session`] |
//! | Watch, save or stop a fit in your own way | [`fit_supervised`] |

mod attempt;
mod checkpoint;
mod choice;
mod compare;
mod console;
mod course;
mod error;
mod explore;
mod fit;
mod job;
mod journal;
mod options;
mod ranks;
mod record;
mod retries;
mod rounds;
mod session;
mod signals;
mod subject;
mod subsampling;
mod supervisor;
mod sweeps;
mod unrecorded;

pub use compare::{Assessment, Comparison, Data, Ranked, Response, Scoring, compare, evidence};
pub use course::fit_supervised;
pub use error::Error;
pub use explore::BlackBox;
pub use fit::{Finding, Fit, Seconds, Tuning};
pub use job::{Job, fit};
pub use journal::Journal;
pub use langevin::GradientKind;
pub use langevin::{Ball, Bounds};
pub use mc_core::{Cluster, Draws, Start};
pub use mcmc::{Constraint, Evidence, Grid, Matrix, Model, Parameters, laws};
pub use options::{Conflict, Options, Precondition, Sampler};
pub use ranks::{Ranks, leads};
pub use record::Record;
pub use report::Form;
pub use session::Session;
pub use subject::{Gradients, OwnSampler, Subject, WithoutGradient};
pub use subsampling::WithBounds;
pub use supervisor::{Order, Phase, Snapshot, Status, Supervisor};
pub use sweeps::Sweeper;
pub use unrecorded::Unrecorded;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/subsampling.md")]
struct SubsamplingGuide;
