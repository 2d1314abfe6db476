//! The crate's tests, in one binary, since each binary compiles the generic code anew.

mod chains;
mod decision;
mod pagerank;
