//! The Metropolis-Hastings rule, for any state and any proposal.

use mc_core::{Kernel, Resumable, Statistic, Step, StepError, Stream};

/// What a [`Proposal`] reports of its move from x to y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    /// log π(y).
    pub log_density: f64,
    /// The Hastings correction, log q(x | y) - log q(y | x). It is 0 for a symmetric proposal.
    pub log_correction: f64,
}

impl Move {
    /// Draws the decision to move from a state of log density `current`, and describes it.
    #[inline(always)]
    pub(crate) fn decide(self, current: f64, rng: &mut Stream) -> Step {
        let log_ratio = self.log_density - current + self.log_correction;
        // Outside the support the correction is often undefined, and it does not matter.
        let outside = self.log_density == f64::NEG_INFINITY;
        let invalid_density = !outside && (log_ratio.is_nan() || log_ratio == f64::INFINITY);
        let log_ratio = if outside || invalid_density {
            f64::NEG_INFINITY
        } else {
            log_ratio
        };
        let accepted = log_ratio + rng.exponential() >= 0.0;
        Step {
            log_density: if accepted { self.log_density } else { current },
            acceptance: log_ratio.min(0.0).exp(),
            evaluations: 1,
            accepted,
            invalid_density,
            ..Step::default()
        }
    }
}

/// A way to suggest moves on a target `T`.
///
/// It remembers its last suggestion, and changes the state only when told to commit. So a move that
/// touches one site of a lattice can work out its log density from the neighbours, in O(1). Where
/// copying the state is cheap enough, [`Custom`](crate::Custom) needs only a closure.
pub trait Proposal<T: ?Sized> {
    /// What the chain moves.
    type State: ?Sized;

    /// Sizes buffers and returns log π(`state`).
    ///
    /// # Errors
    /// If the proposal's settings are wrong, or do not fit the state.
    fn start(&mut self, target: &T, state: &Self::State) -> Result<f64, StepError>;

    /// Suggests a move from `state`, whose log density is `current`.
    fn propose(&mut self, target: &T, state: &Self::State, current: f64, rng: &mut Stream) -> Move;

    /// Makes the move last suggested.
    fn commit(&mut self, state: &mut Self::State);

    /// As [`Kernel::as_vector`].
    fn as_vector<'s>(&self, state: &'s mut Self::State) -> Option<&'s mut [f64]> {
        let _ = state;
        None
    }
}

/// The kernel that accepts a move from x to y with probability
/// min(1, π(y) q(x | y) / (π(x) q(y | x))).
///
/// A log density of -∞ rejects. NaN and +∞ reject too, and are counted in
/// [`Tally::invalid_densities`](mc_core::Tally). [`Custom`](crate::Custom) has an example.
#[derive(Clone, Debug)]
pub struct Metropolis<P> {
    /// The proposal, as tuned so far.
    pub proposal: P,
    log_density: f64,
}

impl<P> Metropolis<P> {
    /// The kernel for `proposal`.
    pub fn new(proposal: P) -> Self {
        Self {
            proposal,
            log_density: f64::NAN,
        }
    }
}

impl<T: ?Sized, P: Proposal<T>> Kernel<T> for Metropolis<P> {
    type State = P::State;

    fn as_vector<'s>(&self, state: &'s mut P::State) -> Option<&'s mut [f64]> {
        self.proposal.as_vector(state)
    }

    fn start(&mut self, target: &T, state: &P::State) -> Result<(), StepError> {
        self.log_density = self.proposal.start(target, state)?;
        StepError::check_start("log density", &[self.log_density])
    }

    // Inlined, a step skips the exponential for its acceptance when no observer reads that.
    #[inline(always)]
    fn step(
        &mut self,
        target: &T,
        state: &mut P::State,
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let suggested = self.proposal.propose(target, state, self.log_density, rng);
        let step = suggested.decide(self.log_density, rng);
        if step.accepted {
            self.proposal.commit(state);
            self.log_density = step.log_density;
        }
        Ok(step)
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity, Statistic::Acceptance]
    }
}

impl<P: Resumable> Resumable for Metropolis<P> {
    type Saved = (P::Saved, f64);

    fn save(&self) -> Self::Saved {
        (self.proposal.save(), self.log_density)
    }

    fn restore(&mut self, (proposal, log_density): Self::Saved) {
        self.proposal.restore(proposal);
        self.log_density = log_density;
    }
}
