//! Ready-made targets with tuned gradients.
//!
//! ```
//! use langevin::Laplace;
//! use models::{Design, GaussianPrior, Glm, Logistic, Scaling};
//! use ndarray::array;
//!
//! let design = Design::new(array![[-2.0], [-1.0], [0.5], [1.0], [2.0]].view())?;
//! let scaling = Scaling::none(1, false);
//! let model = Glm::new(Logistic, design, vec![0.0, 1.0, 0.0, 1.0, 1.0], scaling, GaussianPrior::Raw(2.5))?;
//! assert!(Laplace::find(&model, &[0.0])?.mode[0] > 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod average;
mod densities;
mod design;
mod error;
mod factorization;
mod glm;
mod grouped;
mod hidden_markov;
mod ising;
mod likelihood;
mod network;
mod prior_law;
mod scaling;
mod simulate;

pub use average::{Average, Averaged};
pub use densities::TestDensity;
pub use design::{BLOCK, ColumnSummary, Design};
pub use error::Error;
pub use factorization::{Factorization, Rating};
pub use glm::{
    Along, At, AtPoints, Basis, Collapsed, ExtraPrior, GaussianPrior, Glm, Observations, Prior,
    PriorBlock, Scaled, Stated,
};
pub use grouped::{Effect, EffectsAt, Factor, Grouped, Varying};
pub use hidden_markov::HiddenMarkov;
pub use ising::{Flip, Ising, Lattice};
pub use likelihood::{
    AnyLikelihood, Binomial, EachRow, Gamma, Likelihood, Linear, LogLinear, LogNormal, Logistic,
    NegativeBinomial, Ordinal, Poisson, Reach, Softmax, StudentT, Terms, Weibull,
};
pub use network::Network;
pub use prior_law::PriorLaw;
pub use scaling::{Difference, Scaling};
pub use simulate::Simulated;
