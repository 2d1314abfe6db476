//! HTML reports that need no other file: the verdict, the estimates, and each parameter's plots.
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
mod draws;
mod frame;
mod plots;
mod scale;
#[cfg(test)]
mod tests;

#[cfg(feature = "markov")]
pub use chain::ChainPage;
pub use diagnostics;
pub use draws::{Mismatch, Page};
