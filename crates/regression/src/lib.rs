//! Bayesian regression from a table to a posterior with its errors.
//!
//! ```
//! use regression::{Family, FitOptions, Prediction, Regression, Spec};
//!
//! let csv = "dose,cured\n1,0\n2,0\n3,1\n4,0\n5,1\n6,1\n7,0\n8,1\n9,1\n";
//! let table = formats::read_table_from(csv.as_bytes(), "trial.csv", &Default::default())?;
//! let model = Regression::new(table, &Spec::new(Family::Logistic, "cured"))?;
//! let fit = model.fit(&FitOptions::new(1))?;
//! println!("{}", fit.summary);
//! assert!(fit.summary.parameter("dose").unwrap().mean > Some(0.0));
//!
//! let new = formats::read_table_from("dose\n2\n8\n".as_bytes(), "new.csv", &Default::default())?;
//! for prediction in model.encoding().predict(&fit.draws, &new, false)? {
//!     let Some(Prediction::Value { expected, .. }) = prediction else { unreachable!() };
//!     assert!(expected.interval[0] < expected.mean && expected.mean < expected.interval[1]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Regression`] is a model like any other to [`inference::fit`], which adds a run folder, a progress bar and ranks.

mod bounded;
mod checks;
mod codes;
mod comparing;
mod conditioning;
mod demo;
mod derived;
mod encoding;
mod error;
mod families;
mod formula;
mod grouping;
mod groups;
mod infer;
mod layout;
mod levels;
mod model;
mod posterior;
mod predict;
mod predictive;
mod priors;
mod ratios;
mod reading;
mod responses;
mod rows;
mod source;
mod spec;
mod subject;
mod terms;

pub use codes::Level;
pub use demo::simulate_table;
pub use encoding::{Encoding, Predictor};
pub use error::{Choice, Error};
pub use families::{Family, Response};
pub use grouping::Grouping;
pub use inference::{
    Fit, GradientKind, Journal, Options as FitOptions, Order, Precondition, Sampler, Snapshot,
    Status, Supervisor,
};
pub use model::Regression;
pub use models::PriorLaw;
pub use predict::{Loss, Score};
pub use predictive::{Expected, Prediction};
pub use priors::DefaultPriors;
pub use source::{Fitted, Prepared, Source};
pub use spec::Spec;

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
