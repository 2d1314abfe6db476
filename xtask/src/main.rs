//! Project automation: checks, validation and benchmarks.

fn main() {}
