//! Monte Carlo with error bars, from the command line.

fn main() {}
