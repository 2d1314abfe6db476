//! Problems that lie in particular parameters.

use mc_core::Bias;

use super::thresholds::{MAX_RHAT, MIN_ESS, fails_ess, fails_rhat};
use super::{Problem, ProblemKind};
use crate::{Note, ParameterSummary, printable};

/// The most parameters that a message names.
const NAMED: usize = 5;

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

pub(super) fn non_finite(rows: &[ParameterSummary]) -> Option<Problem> {
    let rows = rows.iter().filter(|row| row.note == Some(Note::NonFinite));
    among(ProblemKind::NonFinite, rows, |names| {
        format!(
            "Draws of {names} are NaN or overflow, so nothing can be estimated from them. \
         Check the model's arithmetic, or take smaller steps."
        )
    })
}

pub(super) fn burn_in(rows: &[ParameterSummary], transients: &[usize]) -> Option<Problem> {
    let longest = transients.iter().max()?;
    let rows = rows
        .iter()
        .zip(transients)
        .filter(|(_, length)| **length > 0)
        .map(|(row, _)| row);
    among(ProblemKind::BurnIn, rows, |names| {
        format!(
            "The first {longest} draws of {names} are still on their way from the start, and they \
             distort the estimates. Drop them as burn-in, or warm up for longer."
        )
    })
}

pub(super) fn stuck(rows: &[ParameterSummary]) -> Option<Problem> {
    // A constant among moving parameters is taken to be fixed by design.
    let frozen = rows
        .iter()
        .all(|row| matches!(row.note, Some(Note::Constant | Note::NearlyConstant)));
    let rows = rows
        .iter()
        .filter(|row| frozen || row.note == Some(Note::Stuck));
    among(ProblemKind::Stuck, rows, |names| {
        format!(
            "At least one chain hardly or never moves in {names}, so it does not explore the target. \
         Take smaller steps, warm up for longer or start elsewhere."
        )
    })
}

pub(super) fn improper(rows: &[ParameterSummary]) -> Option<Problem> {
    let rows = rows.iter().filter(|row| row.note == Some(Note::Improper));
    among(ProblemKind::Improper, rows, |names| {
        format!(
            "The target looks improper in {names}: the chains wander off as random walks, and nothing \
             draws them back. Check that the density uses each, and give each a proper prior. If it \
             has one, the sampler's steps are far too short for its width."
        )
    })
}

/// The rows that a longer run could mend.
fn proper(rows: &[ParameterSummary]) -> impl Iterator<Item = &ParameterSummary> {
    rows.iter().filter(|row| row.note != Some(Note::Improper))
}

pub(super) fn heavy_tails(rows: &[ParameterSummary]) -> Option<Problem> {
    let rows = rows.iter().filter(|row| row.note == Some(Note::HeavyTails));
    among(ProblemKind::HeavyTails, rows, |names| {
        format!(
            "The tails of {names} are so heavy (Pareto k above 0.7) that they have no mean or sd \
         that draws could settle. Use the quantiles, summarise a logarithm, or tighten the prior."
        )
    })
}

pub(super) fn rhat(rows: &[ParameterSummary]) -> Option<Problem> {
    let mut rows: Vec<_> = rows.iter().filter(|row| fails_rhat(row)).collect();
    rows.sort_by(|a, b| {
        b.rhat
            .partial_cmp(&a.rhat)
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let worst = rows.first()?.rhat?;
    let remedy = if rows.iter().all(|row| row.note == Some(Note::Improper)) {
        ""
    } else {
        " Warm up and sample for longer; if it stays high, look for several modes."
    };
    among(ProblemKind::Rhat, rows.into_iter(), |names| {
        format!(
            "R-hat is above {MAX_RHAT} for {names} (at worst {worst:.3}): the chains disagree or \
         still drift.{remedy}"
        )
    })
}

pub(super) fn ess(rows: &[ParameterSummary]) -> Option<Problem> {
    let mut rows: Vec<_> = proper(rows).filter(|row| fails_ess(row, MIN_ESS)).collect();
    rows.sort_by(|a, b| a.least_ess().total_cmp(&b.least_ess()));
    let worst = rows.first()?.least_ess();
    among(ProblemKind::Ess, rows.into_iter(), |names| {
        format!(
            "The effective sample size is below {MIN_ESS} for {names} (at worst {}), too few to rely \
         on the estimates or their errors. Take at least {} times as many draws.",
            worst.floor(),
            (MIN_ESS / worst).ceil()
        )
    })
}

pub(crate) fn ess_short_of(rows: &[ParameterSummary], wanted: f64) -> Option<Problem> {
    let rows = proper(rows).filter(|row| row.ess_bulk.is_some_and(|ess| ess < wanted));
    among(ProblemKind::Ess, rows, |names| {
        format!(
            "The run ended with the bulk ESS of {names} below the {wanted} asked for. Thin more, or \
             set the number of draws yourself."
        )
    })
}

pub(super) fn bias(names: &[String], rows: &[ParameterSummary], bias: &Bias) -> Option<Problem> {
    let remedy = "More draws will not remove it: take smaller steps or larger batches, or use an exact sampler.";
    let message = |names: &str| {
        if bias.unstable {
            return format!(
                "The steps are so long that the bias cannot be measured, and it must be taken to be large. {remedy}"
            );
        }
        let (worst, tolerance) = (bias.largest(0.0), bias.tolerance);
        format!(
            "The sampler's bias in the mean or sd of {names} is estimated at up to {worst:.3} sds, beyond the tolerance of {tolerance}. {remedy}"
        )
    };
    let sizes = bias.sizes(Bias::BENEFIT_OF_DOUBT);
    let named = crate::bias::is_by_column(bias, names);
    let beyond = rows
        .iter()
        .zip(sizes)
        .filter(|(_, size)| named && *size > bias.tolerance);
    among(ProblemKind::Bias, beyond.map(|(row, _)| row), message).or_else(|| {
        let problem = Problem {
            kind: ProblemKind::Bias,
            message: message("some parameter"),
            parameters: Vec::new(),
        };
        (!bias.is_tolerable()).then_some(problem)
    })
}
