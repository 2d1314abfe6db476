//! Finite Markov chains.
//!
//! A transition matrix P is row-stochastic: P(i, j) is the probability of moving from state i to
//! state j. A distribution is a row vector p, and one step takes it to pP.
//!
//! ```
//! use markov::TransitionMatrix;
//! use ndarray::array;
//!
//! let weather = TransitionMatrix::new(array![[0.9, 0.1], [0.5, 0.5]])?;
//! let tomorrow = weather.step(array![1.0, 0.0].view())?;
//! assert!((tomorrow[1] - 0.1).abs() < 1e-15);
//! let limit = weather.power(1_000_000_000_000_000)?;
//! assert!((limit.probability(1, 0) - 5.0 / 6.0).abs() < 1e-14);
//! # Ok::<(), markov::Error>(())
//! ```
#![forbid(unsafe_code)]

mod classes;
mod counts;
mod decision;
mod eigen;
mod error;
mod evolution;
mod matrix;
mod mixing;
mod oracle;
pub mod pagerank;
mod passage;
mod probabilities;
mod reversal;
mod rounded;
mod simulation;
mod solve;
mod sparse;
mod spectrum;
mod stationary;

pub use classes::Class;
pub use counts::{Counts, Intervals};
pub use decision::{DecisionProcess, RewardChain, Value};
pub use error::Error;
pub use matrix::TransitionMatrix;
pub use passage::{Absorption, Hitting};
pub use probabilities::ProbabilityError;
pub use rounded::Rounding;
pub use simulation::{Simulator, Walk};
pub use spectrum::Spectrum;
pub use stationary::Stationary;
