//! Constrained parameters, models and their gradients.

mod autodiff;
mod check;
mod declared;
mod model;
mod parameters;
mod pooling;
mod start;
