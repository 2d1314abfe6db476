//! Finite Markov chains.
//!
//! A transition matrix P is row-stochastic: P(i, j) is the probability of moving from state i to
//! state j. A distribution is a row vector p, and one step takes it to pP.
//!
//! Give the matrix, and ask what the chain does:
//!
//! ```
//! use markov::{TransitionMatrix, ndarray::array};
//!
//! let weather = TransitionMatrix::new(array![[0.9, 0.1], [0.5, 0.5]])?.with_labels(["sun", "rain"])?;
//! let tomorrow = weather.step(array![1.0, 0.0].view())?;
//! assert!((tomorrow[1] - 0.1).abs() < 1e-15);
//! // In the long run five days in six are sunny, and from one of those rain is ten days away.
//! assert!((weather.stationary()?[0].probabilities[0] - 5.0 / 6.0).abs() < 1e-15);
//! assert!((weather.hitting(&[1])?.steps[0] - 10.0).abs() < 1e-13);
//! assert_eq!(weather.mixing_time(0.25)?, Some(2));
//! # Ok::<(), markov::Error>(())
//! ```
//!
//! Or estimate it from what was observed, and get each figure with an interval:
//!
//! ```
//! let days = "sun sun sun rain rain sun sun sun sun rain sun sun".split(' ');
//! let counts = markov::Counts::from_sequences([days])?;
//! let sunny = counts.matrix()?.stationary()?[0].probabilities[0];
//! let intervals = counts.intervals(0.95, 1)?;
//! assert!(intervals.stationary_lower[0] < sunny && sunny < intervals.stationary_upper[0]);
//! # Ok::<(), markov::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Find classes, periods and where transient states end | [`TransitionMatrix::classes`], [`TransitionMatrix::absorption`] |
//! | Build a large, sparse chain | [`TransitionMatrix::from_entries`], [`TransitionMatrix::from_graph`] |
//! | Simulate paths | [`TransitionMatrix::simulator`] |
//! | Work in continuous time | [`Generator`] |
//! | Check that only the present state matters | [`SecondOrder`] |
//! | Rank the nodes of a graph | [`pagerank`] |
//! | Value a policy | [`DecisionProcess`] |
#![forbid(unsafe_code)]

mod classes;
pub mod continuous;
mod counts;
mod decision;
mod eigen;
mod error;
mod evolution;
mod matrix;
mod mixing;
mod oracle;
mod order;
pub mod pagerank;
mod passage;
mod probabilities;
mod progress;
mod reversal;
mod rounded;
mod simulation;
mod solve;
mod sparse;
mod spectrum;
mod stationary;
mod sum;

pub use classes::Class;
pub use continuous::Generator;
pub use counts::{AbsorptionIntervals, Counts, Intervals};
pub use decision::{DecisionProcess, RewardChain, Value};
pub use error::Error;
pub use matrix::TransitionMatrix;
/// The arrays that matrices and distributions are made of, at the version in use.
pub use ndarray;
pub use order::SecondOrder;
pub use passage::{Absorption, Hitting};
pub use probabilities::ProbabilityError;
pub use rounded::Rounding;
pub use simulation::{Simulator, Walk};
pub use spectrum::Spectrum;
pub use stationary::Stationary;
