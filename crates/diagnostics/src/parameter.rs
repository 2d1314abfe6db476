//! The estimates and diagnostics of one parameter.

use std::sync::{Arc, OnceLock};

use mc_core::Bias;
use serde::{Deserialize, Serialize};

use crate::ranks::NormalScores;
use crate::split::is_constant;
use crate::tails::{self, Tail};
use crate::trace::Series;
use crate::verdict::thresholds::{self, MIN_ESS};
use crate::{Note, ParameterBias, Trace};

/// A chain that never moves is stuck if the other chains make this many moves each.
const FREE_MOVES: usize = 20;
/// The most values of a quantity that is called discrete although they are not whole numbers.
const FEW_VALUES: usize = 50;
/// What an unseen tail may add to an sd is left to its usual error, up to this many times that error.
const COVERED_ERRORS: f64 = 1.5;

/// One row of a [`Summary`](crate::Summary). Where a figure is absent, `note` says why.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterSummary {
    /// The parameter's name.
    pub name: String,
    /// The mean of all draws.
    pub mean: Option<f64>,
    /// Their standard deviation, with divisor S - 1.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q5: Option<f64>,
    /// The median.
    pub q50: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// The central interval of the summary's `level`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// The Monte Carlo standard error of the mean: sd / sqrt(ESS of x).
    pub mcse_mean: Option<f64>,
    /// That of the sd: sqrt(Var(d) / (4 E(d) ESS of d)), with d = (x - mean)². Where the tail beyond
    /// the furthest draw may add well more than that to the sd, it is that much instead.
    pub mcse_sd: Option<f64>,
    /// The effective sample size of the rank-normalised draws.
    pub ess_bulk: Option<f64>,
    /// The smaller effective sample size of the indicators x ≤ q5 and x ≤ q95.
    pub ess_tail: Option<f64>,
    /// The larger rank-normalised split R-hat of x and of |x - median|.
    pub rhat: Option<f64>,
    /// Why a figure is absent or needs care.
    pub note: Option<Note>,
    /// Whether R-hat or an ESS misses its threshold by no more than chance explains among so many
    /// parameters. The note says so too, unless it has to say why a figure is absent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub within_chance: bool,
    /// The bias of the mean and the sd, if the sampler measured it. It comes on top of their Monte
    /// Carlo errors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bias: Option<ParameterBias>,
}

impl ParameterSummary {
    /// Summarises `chains`, one of a run's `parameters`, and leaves the name empty. `bias` comes with
    /// this parameter's place in it.
    pub(crate) fn new(
        chains: &[&[f64]],
        parameters: usize,
        scores: &Arc<OnceLock<NormalScores>>,
        bias: Option<(&Bias, usize)>,
    ) -> Self {
        let trace = match Trace::sharing(chains, scores.clone()) {
            Ok(trace) if trace.sd() != Err(Note::NonFinite) => trace,
            outcome => {
                return Self {
                    note: Some(outcome.err().unwrap_or(Note::NonFinite)),
                    ..Self::default()
                };
            }
        };
        let [q5, q50, q95] = [0.05, 0.5, 0.95].map(|probability| trace.quantile(probability).ok());
        let mut row = Self {
            mean: Some(trace.mean()),
            sd: trace.sd().ok(),
            q5,
            q50,
            q95,
            bias: (bias.zip(trace.sd().ok()))
                .and_then(|((bias, column), sd)| ParameterBias::new(bias, column, sd)),
            ..Self::default()
        };
        if let Err(note) = trace.diagnosable() {
            return Self {
                note: Some(note),
                ..row
            };
        }
        let ranks = trace.halves(Series::Ranks).ok();
        let bulk = ranks.as_ref().map(|ranks| ranks.ess());
        let tail = trace.tail().ok();
        row.rhat = ranks
            .and_then(|ranks| ranks.rhat().ok())
            .map(|bulk| trace.with_folded(bulk));
        row.ess_bulk = bulk.map(|ess| ess.value);
        row.ess_tail = tail.map(|ess| ess.value);
        row.mcse_mean = trace.mcse_mean().ok();
        row.mcse_sd = trace.mcse_sd().ok();
        let ties = ties(chains, &trace);
        if ties == Some(Note::Stuck) || (row.rhat.is_none() && bulk.is_some()) {
            row.note = Some(Note::Stuck);
            return row;
        }
        row.within_chance = thresholds::missed_by_chance(&row, &trace, parameters);
        let undefined = [row.mcse_mean, row.mcse_sd, row.ess_bulk, row.ess_tail].contains(&None);
        row.note = match ties {
            _ if row.within_chance => Some(Note::WithinChance),
            None if undefined => Some(Note::Discrete),
            None if bulk.iter().chain(&tail).any(|ess| ess.capped) => Some(Note::Capped),
            note => note,
        };
        if let Some(ess) = row.ess_tail.or(row.ess_bulk) {
            match tails::judge(&trace, ess, parameters) {
                Tail::Short => {}
                Tail::Long { unseen_sd } => {
                    // With a lower ESS the verdict objects already, and the allowance is mostly noise.
                    let matters = |error: f64| ess >= MIN_ESS && unseen_sd > COVERED_ERRORS * error;
                    if row.mcse_sd.is_some_and(matters) {
                        row.mcse_sd = Some(unseen_sd);
                    }
                }
                Tail::NoSd => row.withhold(Note::NoSd),
                Tail::NoMean => row.withhold(Note::NoMean),
                Tail::Heavy => row.withhold(Note::HeavyTails),
            }
        }
        row
    }

    /// Drops the moments that `reason` rules out, with their errors.
    pub(crate) fn withhold(&mut self, reason: Note) {
        self.note = Some(reason);
        self.sd = None;
        self.mcse_sd = None;
        if reason != Note::NoSd {
            self.mean = None;
            self.mcse_mean = None;
            self.bias = None;
        }
    }

    /// The smaller of the bulk and tail ESS, or ∞ if neither is defined.
    pub(crate) fn least_ess(&self) -> f64 {
        self.ess_bulk
            .into_iter()
            .chain(self.ess_tail)
            .fold(f64::INFINITY, f64::min)
    }
}

/// What repeated values say of a quantity that is not constant, if anything.
fn ties(chains: &[&[f64]], trace: &Trace) -> Option<Note> {
    let draws: usize = chains.iter().map(|chain| chain.len()).sum();
    let (distinct, commonest) = trace
        .order()
        .counts()
        .fold((0, 0), |(n, most), count| (n + 1, count.max(most)));
    if distinct == draws {
        return None;
    }
    let moves: usize = chains
        .iter()
        .map(|chain| chain.windows(2).filter(|pair| pair[0] != pair[1]).count())
        .sum();
    let still: Vec<f64> = chains
        .iter()
        .filter(|chain| is_constant(chain))
        .map(|chain| chain[0])
        .collect();
    let median = trace.order().quantile(0.5);
    // A rare event may well never happen in some chain.
    let others_move = moves >= FREE_MOVES * (chains.len() - still.len());
    let whole = || {
        chains
            .iter()
            .all(|chain| chain.iter().all(|x| x.fract() == 0.0))
    };
    if still.iter().any(|&value| value != median || others_move) {
        Some(Note::Stuck)
    } else if 100 * commonest >= 99 * draws {
        Some(Note::NearlyConstant)
    } else {
        (moves > 2 * distinct && (distinct <= FEW_VALUES || whole())).then_some(Note::Discrete)
    }
}
