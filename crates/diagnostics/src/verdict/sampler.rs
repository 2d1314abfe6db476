//! Problems of the run as a whole, read from the sampler's own statistics.

use mc_core::{Draws, Statistic};

use super::{Problem, ProblemKind};
use crate::energy_bfmi;
use crate::split::MIN_DRAWS;

const MIN_BFMI: f64 = 0.3;
/// With fewer draws, E-BFMI is mostly noise.
const BFMI_DRAWS: usize = 50;
/// A few trajectories at the depth limit cost time, but do no harm.
const MAX_SHARE_AT_DEPTH_LIMIT: f64 = 0.01;

fn problem(kind: ProblemKind, message: String) -> Problem {
    Problem {
        kind,
        message,
        parameters: Vec::new(),
    }
}

/// How many draws have a `statistic` of `least` or more, and how many draws there are.
fn count(draws: &Draws, statistic: Statistic, least: f64) -> (u64, u64) {
    let values = draws
        .statistics()
        .column(statistic.name())
        .into_iter()
        .flatten()
        .flatten();
    values.fold((0, 0), |(found, all), &value| {
        (found + u64::from(value >= least), all + 1)
    })
}

pub(super) fn invalid_densities(draws: &Draws) -> Option<Problem> {
    let count = draws.facts.sampling.invalid_densities;
    let message = format!(
        "The log density was NaN or +inf at {count} of the proposals after warm-up. They were \
         rejected, so part of the target may be missing. Check the model's arithmetic, and \
         return -inf outside its support."
    );
    (count > 0).then(|| problem(ProblemKind::NonFinite, message))
}

pub(super) fn too_short(draws: &Draws) -> Option<Problem> {
    let length = draws.draws_per_chain();
    let message = format!(
        "R-hat and ESS need at least {MIN_DRAWS} draws in each chain, and the shortest has \
         {length}, so the errors are unknown. Take hundreds of draws or more."
    );
    (length < MIN_DRAWS).then(|| problem(ProblemKind::TooShort, message))
}

/// Shorter steps can hide a funnel's divergences, but the run then `mixes_badly`.
pub(super) fn divergences(draws: &Draws, mixes_badly: bool) -> Option<Problem> {
    let tally = draws.facts.sampling;
    let (found, all) = match count(draws, Statistic::Divergent, 1.0) {
        (_, 0) => (tally.divergences, tally.steps),
        counted => counted,
    };
    if found == 0 && mixes_badly && draws.facts.diverged_runs > 0 {
        let message = "Trajectories diverged at longer steps, and at these shorter ones the chains mix badly: the \
                       target has a sharply curved part. Reparameterise the model (non-centred, if it is hierarchical).";
        return Some(problem(ProblemKind::Divergences, message.into()));
    }
    let message = format!(
        "{found} of {all} transitions diverged: the sampler cannot enter some sharply curved part \
         of the target, so the estimates may be biased. Reparameterise the model (non-centred, if \
         it is hierarchical), or raise the target acceptance rate."
    );
    (found > 0).then(|| problem(ProblemKind::Divergences, message))
}

pub(super) fn tree_depth(draws: &Draws) -> Option<Problem> {
    let limit = draws.facts.max_tree_depth?;
    let (found, all) = count(draws, Statistic::TreeDepth, limit.into());
    let message = format!(
        "{found} of {all} trajectories reached the depth limit of {limit}, so the chains move \
         slowly for their cost. Rescale or reparameterise the model, and look for stray values in the data."
    );
    (found as f64 > MAX_SHARE_AT_DEPTH_LIMIT * all as f64)
        .then(|| problem(ProblemKind::TreeDepth, message))
}

pub(super) fn energy(draws: &Draws) -> Option<Problem> {
    let chains = draws
        .statistics()
        .column(Statistic::Energy.name())?
        .into_iter()
        .zip(1..);
    let (worst, chain) = chains
        .filter(|(energies, _)| energies.len() >= BFMI_DRAWS)
        .filter_map(|(energies, chain)| Some((energy_bfmi(energies).ok()?, chain)))
        .min_by(|a, b| a.0.total_cmp(&b.0))?;
    let message = format!(
        "E-BFMI is {worst:.2} in chain {chain}, below {MIN_BFMI}: fresh momenta change the energy \
         too little for the sampler to reach the tails. Reparameterise the model, or use priors \
         with lighter tails."
    );
    (worst < MIN_BFMI).then(|| problem(ProblemKind::Energy, message))
}
