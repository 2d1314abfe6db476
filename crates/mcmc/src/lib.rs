//! Exact Markov chain Monte Carlo samplers.
