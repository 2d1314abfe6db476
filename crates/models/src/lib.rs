//! Ready-made targets with tuned gradients.
//!
//! ```
//! use langevin::Laplace;
//! use models::{Design, GaussianPrior, Logistic, Scaling};
//! use ndarray::array;
//!
//! let design = Design::new(array![[-2.0], [-1.0], [0.5], [1.0], [2.0]].view())?;
//! let scaling = Scaling::none(1, false);
//! let model = Logistic::new(design, &[0.0, 1.0, 0.0, 1.0, 1.0], scaling, GaussianPrior::Raw(2.5))?;
//! assert!(Laplace::find(&model, &[0.0])?.mode[0] > 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod design;
mod error;
mod logistic;
mod scaling;
mod simulate;

pub use design::Design;
pub use error::Error;
pub use logistic::Logistic;
pub use scaling::{GaussianPrior, Scaling};
pub use simulate::Simulated;
