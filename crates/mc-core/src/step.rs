//! The record of one transition, and running totals of such records.

use serde::{Deserialize, Serialize};

/// What happened in one transition. A kernel fills the fields that apply to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The log density of the new state.
    pub log_density: f64,
    /// The probability of accepting, or its mean over a trajectory.
    pub acceptance: f64,
    /// The step size, or the scale of the proposal.
    pub step_size: f64,
    /// The Hamiltonian at the new state.
    pub energy: f64,
    /// Evaluations of the whole log density or gradient.
    pub evaluations: u64,
    /// Rows whose terms were evaluated, for a minibatch kernel.
    pub rows: u64,
    /// How often the trajectory was doubled.
    pub tree_depth: u32,
    /// Whether the proposal was taken.
    pub accepted: bool,
    /// Whether the integrator broke down.
    pub divergent: bool,
    /// Whether a proposal was rejected because its log density was NaN or +∞.
    pub invalid_density: bool,
}

/// A field of [`Step`] that can be kept beside the draws, under its name in Stan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Statistic {
    /// `lp__`
    LogDensity,
    /// `accept_stat__`
    Acceptance,
    /// `stepsize__`
    StepSize,
    /// `treedepth__`
    TreeDepth,
    /// `n_leapfrog__`
    Evaluations,
    /// `divergent__`
    Divergent,
    /// `energy__`
    Energy,
}

impl Statistic {
    /// The column's name in [`Draws::statistics`](crate::Draws::statistics) and in Stan CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::LogDensity => "lp__",
            Self::Acceptance => "accept_stat__",
            Self::StepSize => "stepsize__",
            Self::TreeDepth => "treedepth__",
            Self::Evaluations => "n_leapfrog__",
            Self::Divergent => "divergent__",
            Self::Energy => "energy__",
        }
    }

    pub(crate) fn of(self, step: &Step) -> f64 {
        match self {
            Self::LogDensity => step.log_density,
            Self::Acceptance => step.acceptance,
            Self::StepSize => step.step_size,
            Self::TreeDepth => step.tree_depth.into(),
            Self::Evaluations => step.evaluations as f64,
            Self::Divergent => step.divergent.into(),
            Self::Energy => step.energy,
        }
    }
}

/// Totals over every step of a phase, the thinned-out ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Transitions made.
    pub steps: u64,
    /// Proposals taken.
    pub accepted: u64,
    /// Transitions whose integrator broke down.
    pub divergences: u64,
    /// Proposals rejected because their log density was NaN or +∞.
    pub invalid_densities: u64,
    /// Evaluations of the whole log density or gradient.
    pub evaluations: u64,
    /// Rows evaluated by minibatch kernels.
    pub rows: u64,
}

impl Tally {
    #[inline]
    pub(crate) fn count(&mut self, step: &Step) {
        self.steps += 1;
        self.accepted += u64::from(step.accepted);
        self.divergences += u64::from(step.divergent);
        self.invalid_densities += u64::from(step.invalid_density);
        self.evaluations += step.evaluations;
        self.rows += step.rows;
    }
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            steps: self.steps + other.steps,
            accepted: self.accepted + other.accepted,
            divergences: self.divergences + other.divergences,
            invalid_densities: self.invalid_densities + other.invalid_densities,
            evaluations: self.evaluations + other.evaluations,
            rows: self.rows + other.rows,
        }
    }
}
