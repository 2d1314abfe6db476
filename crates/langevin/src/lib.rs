//! Langevin diffusions and stochastic-gradient MCMC.
