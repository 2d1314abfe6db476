//! The densities that lead from a law that can be drawn from to the posterior.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mc_core::Stream;

use crate::{Approximation, Joint};

/// A point's log density under the first law, and what the posterior's adds to that.
pub(super) type Terms = [f64; 2];

const OUTSIDE: Terms = [f64::NEG_INFINITY; 2];

/// The log density at the inverse temperature `beta`, which is positive.
pub(super) fn tempered([base, rest]: Terms, beta: f64) -> f64 {
    base + beta * rest
}

/// Counts of a model's evaluations, from all threads.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) calls: AtomicU64,
    /// Those that gave NaN or +∞.
    pub(super) invalid: AtomicU64,
}

/// π_β ∝ f^(1 - β) (prior × likelihood)^β, where f is the prior or a `reference` close to the posterior.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub(super) model: &'a dyn Joint,
    pub(super) reference: Option<&'a Approximation>,
    pub(super) tally: &'a Tally,
}

impl Path<'_> {
    pub(super) fn has_gradient(&self) -> bool {
        self.reference.is_none() && self.model.has_gradient()
    }

    pub(super) fn draw(&self, rng: &mut Stream, theta: &mut [f64]) {
        match self.reference {
            Some(reference) => reference.draw(rng, theta),
            None => self.model.draw_prior(rng, theta),
        }
    }

    pub(super) fn terms(&self, theta: &[f64]) -> Terms {
        self.terms_and_slopes(theta, [&mut [], &mut []])
    }

    /// Adds the gradient of each term to its `slopes`, unless those are empty.
    pub(super) fn terms_and_slopes(&self, theta: &[f64], slopes: [&mut [f64]; 2]) -> Terms {
        let [of_prior, of_likelihood] = slopes;
        if !theta.iter().all(|x| x.is_finite()) {
            return OUTSIDE;
        }
        let prior = self.model.log_prior(theta, of_prior);
        if !prior.is_finite() {
            return OUTSIDE;
        }
        let likelihood = self.model.log_likelihood(theta, of_likelihood);
        self.tally.calls.fetch_add(1, Relaxed);
        if !likelihood.is_finite() {
            let is_invalid = likelihood != f64::NEG_INFINITY;
            self.tally.invalid.fetch_add(is_invalid.into(), Relaxed);
            return OUTSIDE;
        }
        match self.reference.map(|reference| reference.log_density(theta)) {
            Some(base) => [base, prior + likelihood - base],
            None => [prior, likelihood],
        }
    }
}
