//! What speaks against a run, in words that say what to do.

mod duplicates;
mod parameters;
mod sampler;
pub(crate) mod thresholds;

use std::fmt;

use mc_core::Draws;
use serde::{Deserialize, Serialize};

use crate::{ParameterSummary, printable};

pub(crate) use parameters::ess_short_of;

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// R-hat is above 1.01.
    Rhat,
    /// A bulk or tail ESS is below 400, or a bulk ESS below what was asked for.
    Ess,
    /// There are too few draws to diagnose.
    TooShort,
    /// A chain never moves.
    Stuck,
    /// Two chains have the same draws.
    DuplicateChains,
    /// Draws or log densities are NaN or infinite.
    NonFinite,
    /// The first draws are still on their way from the start.
    BurnIn,
    /// A parameter's tails are too heavy for its mean to be estimated.
    HeavyTails,
    /// Hamiltonian trajectories broke down.
    Divergences,
    /// More than 1% of NUTS's trajectories were cut short at the depth limit.
    TreeDepth,
    /// A chain's E-BFMI is below 0.3.
    Energy,
    /// The sampler's estimated bias is beyond its tolerance, or a Stein test rejects the draws.
    Bias,
    /// Counts vary more than a Poisson model allows, so its intervals are too narrow.
    Overdispersion,
    /// The prior and the data contradict each other, or could not be compared.
    Prior,
    /// A parameter wanders off as a random walk, as it does where the target is flat.
    Improper,
    /// The noise is larger in the rows that decide an estimate than a linear model allows, so its interval is too narrow.
    UnequalNoise,
    /// Leaving out a row changes the posterior too much for its prediction to be estimated.
    InfluentialRows,
    /// An evidence is less sure than its error says, or a mode may have been missed.
    Evidence,
    /// Models are compared on scales that differ, such as probabilities with densities.
    Incomparable,
}

/// One reason to distrust a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// What sort of problem it is.
    pub kind: ProblemKind,
    /// Where it is, what it means and what to do.
    pub message: String,
    /// Every parameter concerned. Empty if it concerns the run as a whole.
    pub parameters: Vec<String>,
}

/// Whether anything speaks against a run. Passing does not prove that every mode was found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// True when there are no problems.
    pub ok: bool,
    /// The problems, the most basic first.
    pub problems: Vec<Problem>,
}

impl Verdict {
    /// Adds a problem, which fails the run.
    pub fn push(&mut self, problem: Problem) {
        self.ok = false;
        self.problems.push(problem);
    }

    /// Keeps only the problems that `keep` accepts, where more is known of a run than its draws show.
    pub fn retain(&mut self, keep: impl FnMut(&Problem) -> bool) {
        self.problems.retain(keep);
        self.ok = self.problems.is_empty();
    }

    /// Whether there is a problem of this kind.
    pub fn has(&self, kind: ProblemKind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    /// `transients` holds each parameter's burn-in.
    pub(crate) fn judge(draws: &Draws, rows: &[ParameterSummary], transients: &[usize]) -> Self {
        let problems: Vec<_> = [
            parameters::non_finite(rows),
            sampler::invalid_densities(draws),
            sampler::too_short(draws),
            parameters::stuck(rows),
            parameters::improper(rows),
            duplicates::duplicate_chains(draws),
            sampler::divergences(
                draws,
                parameters::rhat(rows).or(parameters::ess(rows)).is_some(),
            ),
            parameters::burn_in(rows, transients),
            parameters::rhat(rows),
            parameters::ess(rows),
            parameters::heavy_tails(rows),
            sampler::energy(draws),
            sampler::tree_depth(draws),
            draws
                .facts
                .bias
                .as_ref()
                .and_then(|bias| parameters::bias(draws.names(), rows, bias)),
        ]
        .into_iter()
        .flatten()
        .collect();
        Self {
            ok: problems.is_empty(),
            problems,
        }
    }
}

impl Default for Verdict {
    /// The verdict with no problems.
    fn default() -> Self {
        Self {
            ok: true,
            problems: Vec::new(),
        }
    }
}

impl Extend<Problem> for Verdict {
    fn extend<I: IntoIterator<Item = Problem>>(&mut self, problems: I) {
        for problem in problems {
            self.push(problem);
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.ok {
            return f.write_str("Verdict: ok. Nothing speaks against this result.");
        }
        f.write_str("Verdict: do not trust this result yet.")?;
        (self.problems.iter())
            .try_for_each(|problem| write!(f, "\n  - {}", printable(&problem.message)))
    }
}
