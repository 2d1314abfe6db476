//! Bayesian regression from a table to a posterior.
