//! Convergence diagnostics and a verdict for MCMC draws.
