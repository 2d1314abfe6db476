//! Reverse-mode derivatives of ordinary Rust, and probability laws written over them.
//!
//! A function of [`Dual`] numbers may branch, loop and recurse. Its gradient costs a small multiple of its value at
//! any dimension, and allocates nothing once warm. An [`Array`] does the same for many numbers at once, in vector
//! registers:
//!
//! ```
//! use autodiff::laws::{Law, half_normal, normal};
//!
//! let (dose, response) = ([0.0, 1.0, 2.0], [0.1, 1.9, 4.2]);
//! let mut slopes = [0.0; 2];
//! let log_density = autodiff::gradient(&[2.0, 0.5], &mut slopes, |x| {
//!     let (slope, sd) = (x[0], x[1]);
//!     half_normal(1.0).log_density(sd) + normal(slope * autodiff::array(&dose), sd).log_density(&response)
//! });
//! assert!((slopes[0] - 1.2).abs() < 1e-12 && log_density.is_finite());
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Multiply by a table of data | [`Matrix`] |
//! | Pick by index | [`Picks`] |
//! | Factor a covariance, or solve with a triangle | [`Grid`] |
//! | Add a function of your own | [`Dual::chain`], [`Dual::chain_all`], [`Array::map`] |
//! | Write a model | `mcmc::Model::builder`, which keeps the [`laws`]' structure |
//!
//! Operations are noted on a tape that belongs to the thread. A number or an array is valid until the call that made
//! its inputs returns, and on that thread alone. A mistake, such as arrays of different lengths, makes the result NaN
//! and is kept in words for [`take_mistake`].

mod array;
mod dual;
mod frame;
pub mod kernel;
pub mod laws;
pub mod special;
mod tape;
mod value;

pub use array::{Array, Grid, Matrix, MatrixRows, Picks, Selection, array};
pub use dual::Dual;
pub use frame::{Inputs, contribute, differentiate, evaluate, gradient, settle, tape_length};
pub use tape::{note_mistake, take_mistake};
pub use value::Value;
