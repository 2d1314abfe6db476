//! The crate's tests, in one binary, since each binary compiles the generic code anew.

mod convergence;
mod loo;
mod stein;
