//! What speaks against a run, in words that say what to do.

use std::fmt;

use mc_core::{Bias, Draws};
use serde::{Deserialize, Serialize};

use crate::split::MIN_DRAWS;
use crate::{Note, ParameterSummary, printable};

const MAX_RHAT: f64 = 1.01;
/// Below this, R-hat and the standard errors are themselves too noisy to rely on.
const MIN_ESS: f64 = 400.0;
/// The most parameters that a message names.
const NAMED: usize = 5;

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// R-hat is above 1.01.
    Rhat,
    /// A bulk or tail ESS is below 400.
    Ess,
    /// There are too few draws to diagnose.
    TooShort,
    /// A chain never moves.
    Stuck,
    /// Draws or log densities are NaN or infinite.
    NonFinite,
    /// An unadjusted sampler's estimated bias is beyond its tolerance.
    Bias,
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

    /// Whether there is a problem of this kind.
    pub fn has(&self, kind: ProblemKind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    pub(crate) fn judge(draws: &Draws, rows: &[ParameterSummary]) -> Self {
        let problems: Vec<_> = [
            non_finite_draws(rows),
            invalid_densities(draws.facts.sampling.invalid_densities),
            too_short(draws.draws_per_chain()),
            stuck(rows),
            rhat(rows),
            ess(rows),
            draws
                .facts
                .bias
                .as_ref()
                .and_then(|facts| bias(rows, facts)),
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

/// A problem if `rows` is not empty. `message` is given a short list of their names.
fn among<'a>(
    kind: ProblemKind,
    rows: impl Iterator<Item = &'a ParameterSummary>,
    message: impl FnOnce(&str) -> String,
) -> Option<Problem> {
    let parameters: Vec<String> = rows.map(|row| row.name.clone()).collect();
    let names = match parameters.len() {
        0 => return None,
        1..=NAMED => parameters.join(", "),
        count => format!(
            "{} and {} more",
            parameters[..NAMED].join(", "),
            count - NAMED
        ),
    };
    Some(Problem {
        kind,
        message: message(&printable(&names)),
        parameters,
    })
}

fn non_finite_draws(rows: &[ParameterSummary]) -> Option<Problem> {
    let rows = rows.iter().filter(|row| row.note == Some(Note::NonFinite));
    among(ProblemKind::NonFinite, rows, |names| {
        format!(
            "Draws of {names} are NaN or overflow, so nothing can be estimated from them. \
         Check the model's arithmetic, or take smaller steps."
        )
    })
}

fn invalid_densities(count: u64) -> Option<Problem> {
    (count > 0).then(|| Problem {
        kind: ProblemKind::NonFinite,
        message: format!(
            "The log density was NaN or +inf at {count} of the proposals after warm-up. They were \
             rejected, so part of the target may be missing. Check the model's arithmetic, and \
             return -inf outside its support."
        ),
        parameters: Vec::new(),
    })
}

fn too_short(length: usize) -> Option<Problem> {
    (length < MIN_DRAWS).then(|| Problem {
        kind: ProblemKind::TooShort,
        message: format!(
            "R-hat and ESS need at least {MIN_DRAWS} draws in each chain, and the shortest has \
             {length}, so the errors are unknown. Take hundreds of draws or more."
        ),
        parameters: Vec::new(),
    })
}

fn stuck(rows: &[ParameterSummary]) -> Option<Problem> {
    // A constant among moving parameters is taken to be fixed by design.
    let frozen = rows.iter().all(|row| row.note == Some(Note::Constant));
    let rows = rows
        .iter()
        .filter(|row| frozen || row.note == Some(Note::Stuck));
    among(ProblemKind::Stuck, rows, |names| {
        format!(
            "At least one chain never moves in {names}, so it does not explore the target. \
         Take smaller steps, warm up for longer or start elsewhere."
        )
    })
}

fn rhat(rows: &[ParameterSummary]) -> Option<Problem> {
    let worst = rows.iter().filter_map(|row| row.rhat).fold(0.0, f64::max);
    let rows = rows.iter().filter(|row| row.rhat > Some(MAX_RHAT));
    among(ProblemKind::Rhat, rows, |names| {
        format!(
            "R-hat is above {MAX_RHAT} for {names} (at worst {worst:.3}): the chains disagree or \
         still drift. Warm up and sample for longer; if it stays high, look for several modes."
        )
    })
}

fn ess(rows: &[ParameterSummary]) -> Option<Problem> {
    let least = |row: &ParameterSummary| {
        row.ess_bulk
            .into_iter()
            .chain(row.ess_tail)
            .fold(f64::INFINITY, f64::min)
    };
    let worst = rows.iter().map(least).fold(f64::INFINITY, f64::min);
    among(
        ProblemKind::Ess,
        rows.iter().filter(|row| least(row) < MIN_ESS),
        |names| {
            format!(
                "The effective sample size is below {MIN_ESS} for {names} (at worst {}), too few to rely \
         on the estimates or their errors. Take at least {} times as many draws.",
                worst.floor(),
                (MIN_ESS / worst).ceil()
            )
        },
    )
}

fn bias(rows: &[ParameterSummary], bias: &Bias) -> Option<Problem> {
    let size = |index: usize| {
        let mean = bias.mean.as_ref().and_then(|means| means.get(index));
        // An estimate that broke down is no evidence of a small bias.
        let sizes = (bias.sd.get(index).into_iter().chain(mean)).map(|error| {
            if error.is_nan() {
                f64::INFINITY
            } else {
                error.abs()
            }
        });
        sizes.fold(0.0, f64::max)
    };
    let worst = (0..rows.len()).map(size).fold(0.0, f64::max);
    let beyond = (0..rows.len()).filter(|&index| size(index) > bias.tolerance);
    among(
        ProblemKind::Bias,
        beyond.map(|index| &rows[index]),
        |names| {
            format!(
                "The sampler's bias in the mean or sd of {names} is estimated at up to {worst:.3} sds, \
         beyond the tolerance of {}. More draws will not remove it: take smaller steps or larger \
         batches, or use an exact sampler.",
                bias.tolerance
            )
        },
    )
}
