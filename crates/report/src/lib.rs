//! HTML reports that need no other file: the verdict, the answers, any [`Check`] against the data, and each
//! parameter's plots.
//!
//! ```
//! use report::{Page, diagnostics};
//!
//! // Draws from any sampler, indexed by (chain, draw, parameter).
//! let draw = |(chain, i, _): (usize, usize, usize)| ((i * i + chain) as f64).sin();
//! let values = diagnostics::ndarray::Array3::from_shape_fn((4, 500, 1), draw);
//! let draws = diagnostics::Draws::from_array(values.view())?;
//! let summary = diagnostics::summarize(&draws);
//! let html = Page::new("My run", &draws, &summary).render()?;
//! assert!(html.contains("<h1>My run</h1>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With the feature `markov`, `ChainPage` does the same for a finite Markov chain. All text is escaped.

#[cfg(feature = "markov")]
mod chain;
mod chart;
mod checks;
mod draws;
mod forest;
mod frame;
mod pairs;
mod plots;
mod scale;
#[cfg(test)]
mod tests;

#[cfg(feature = "markov")]
pub use chain::ChainPage;
pub use checks::{Check, Form};
pub use diagnostics;
pub use draws::{Mismatch, Page};
