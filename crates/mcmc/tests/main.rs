//! The crate's tests, in one binary, since each binary compiles the generic code anew.

mod evidence;
mod hamiltonian;
mod modelling;
mod samplers;
