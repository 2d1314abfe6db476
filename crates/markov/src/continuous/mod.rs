//! Chains in continuous time.
//!
//! Off its diagonal, a generator Q holds the rate of moving from each state to each other, and its rows sum to 0.
//! After a time t, a distribution p has become p exp(tQ).
//!
//! ```
//! use markov::{Generator, ndarray::array};
//!
//! // A machine fails once in 100 hours, and a repair takes 4.
//! let machine = Generator::new(array![[-0.01, 0.01], [0.25, -0.25]])?.with_labels(["up", "down"])?;
//! assert!((machine.stationary()?[0].probabilities[1] - 1.0 / 26.0).abs() < 1e-15);
//! assert!((machine.hitting(&[1])?.times[0] - 100.0).abs() < 1e-12);
//! let shift = machine.distribution_after(array![1.0, 0.0].view(), 8.0)?;
//! let down = (1.0 - (-0.26 * 8.0_f64).exp()) / 26.0;
//! assert!((shift.probabilities[1] - down).abs() <= shift.error_bound);
//! # Ok::<(), markov::Error>(())
//! ```

mod evolution;
mod generator;
mod implicit;
mod jumps;
mod relaxation;
mod squaring;
mod stepping;

pub use evolution::Distribution;
pub use generator::{Absorption, Generator, Hitting};
pub use jumps::Simulator;
pub use relaxation::Relaxation;
