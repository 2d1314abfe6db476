//! Constrained parameters, models and their gradients.

#[cfg(feature = "autodiff")]
mod autodiff;
mod check;
mod model;
mod parameters;
mod start;
