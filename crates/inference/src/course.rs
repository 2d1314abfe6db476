//! The course of a fit: from its options, through its attempts, to its result.

use std::cell::OnceCell;
use std::time::Instant;

use langevin::{Laplace, Plan, Subsampled, Surrogate};
use mc_core::{Draws, Posterior, RunError, Start, StepError};

use crate::attempt::{Attempt, check_size};
use crate::checkpoint::{Course, Saved};
use crate::ranks::from_leader;
use crate::subject::Identity;
use crate::{Error, Fit, Options, Phase, Ranks, Sampler, Seconds, Subject, Supervisor};

/// The passes over the data that the search for a mode may take: about a twentieth of a run of NUTS.
const MODE_PASSES: u64 = 1000;

/// Samples the posterior of `model` under a `supervisor` that may watch, save, stop or resume it.
///
/// With several `ranks`, each makes this call on the same model and runs its share of the chains. Each gets the fit
/// that one process would, from the leader's seed and checkpoint.
///
/// # Errors
/// As [`fit`](crate::fit); and if the supervisor stops the fit, fails to save, or has another fit's checkpoint.
pub fn fit_supervised(
    model: &dyn Subject,
    options: &Options,
    supervisor: &mut dyn Supervisor,
    ranks: Ranks<'_>,
) -> Result<Fit, Error> {
    fit_from(model, options, None, supervisor, ranks)
}

pub(crate) fn fit_from(
    model: &dyn Subject,
    options: &Options,
    start: Option<Start<'_>>,
    supervisor: &mut dyn Supervisor,
    ranks: Ranks<'_>,
) -> Result<Fit, Error> {
    let began = Instant::now();
    options.check()?;
    check_size(options, model.potential().names().len())?;
    // A seed that was not given differs from rank to rank.
    let options = Options {
        seed: from_leader(ranks, options.seed)?,
        ..options.clone()
    };
    let (found_mode, checkpoint) = (OnceCell::new(), supervisor.checkpoint().map(<[u8]>::to_vec));
    let reads_all = options.sampler.method().is_none() && !options.asks_for_minibatches();
    let merged = reads_all.then(|| model.merged()).flatten();
    let sampled = merged.as_deref().unwrap_or(model);
    let mut fitting = Fitting {
        model: sampled,
        posterior: &Posterior(sampled.potential()),
        options: &options,
        start,
        supervisor,
        ranks,
        identity: OnceCell::new(),
        found_mode: &found_mode,
        surrogate: &OnceCell::new(),
        subsampled: &OnceCell::new(),
        course: Course::default(),
        resumed: None,
        plan: None,
        sums: Vec::new(),
        thinned: None,
        began,
        warmup_seconds: 0.0,
    };
    if let Some(cluster) = ranks {
        for (what, own) in [
            ("their options", format!("{options:?}")),
            ("their data or model", format!("{:?}", fitting.identity())),
        ] {
            if !cluster.all_agree(own.as_bytes()) {
                return Err(Error::RanksDiffer(what));
            }
        }
    }
    match from_leader(ranks, checkpoint)? {
        Some(bytes) => fitting.take_up(Saved::from_bytes(&bytes)?)?,
        None => fitting.choose()?,
    }
    let mut fit = fitting.finish()?;
    if merged.is_some() {
        fit.notes.push(format!(
            "Rows that are alike were merged, which leaves {}.",
            fit.rows
        ));
        fit.rows = model.potential().rows();
    }
    model.review(&mut fit);
    Ok(fit)
}

/// A fit under way.
pub(crate) struct Fitting<'a, 's> {
    pub(crate) model: &'a dyn Subject,
    pub(crate) posterior: &'a Posterior<'a>,
    pub(crate) options: &'a Options,
    /// The caller's starting points.
    pub(crate) start: Option<Start<'s>>,
    pub(crate) supervisor: &'a mut dyn Supervisor,
    pub(crate) ranks: Ranks<'a>,
    identity: OnceCell<Identity>,
    /// The outcome of the search, for a model that does not know its mode.
    found_mode: &'a OnceCell<Result<Laplace, langevin::Error>>,
    pub(crate) surrogate: &'a OnceCell<Option<Surrogate<'a>>>,
    pub(crate) subsampled: &'a OnceCell<Subsampled<'a>>,
    pub(crate) course: Course,
    /// The checkpoint to go on from, until an attempt takes it up.
    pub(crate) resumed: Option<Saved>,
    pub(crate) plan: Option<Plan>,
    /// What the last attempt's chains kept of quantities that are not recorded, and then the draws among that.
    pub(crate) sums: Vec<crate::unrecorded::Sums>,
    pub(crate) thinned: Option<Draws>,
    pub(crate) began: Instant,
    pub(crate) warmup_seconds: f64,
}

impl<'a> Fitting<'a, '_> {
    pub(crate) fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| Identity::of(self.model))
    }

    pub(crate) fn enter(&mut self, phase: Phase) {
        tracing::info!("{}", phase.name());
        self.supervisor.enter(phase);
    }

    /// The model's only mode, sought once and within a budget.
    pub(crate) fn mode(&mut self) -> Result<&'a Laplace, langevin::Error> {
        if let Some(known) = self.model.mode() {
            return Ok(known);
        }
        if self.found_mode.get().is_none() {
            self.enter(Phase::FindingMode);
        }
        let (potential, own) = (self.model.potential(), self.model.own_sampler());
        let search = || {
            let origin = own.map_or_else(|| vec![0.0; potential.dimension()], |own| own.centre());
            // A sampler that was asked for by name cannot do without the mode, however long that takes.
            let passes = if self.options.sampler == Sampler::Auto {
                MODE_PASSES
            } else {
                20 * MODE_PASSES
            };
            let laplace = Laplace::find_within(potential, &origin, passes)?;
            // A model with a sampler of its own starts the chains in every mode, so R-hat would see them.
            match own.is_none().then(|| laplace.rival(potential)).flatten() {
                Some(_) => Err(langevin::Error::SeveralModes),
                None => Ok(laplace),
            }
        };
        self.found_mode
            .get_or_init(search)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn take_up(&mut self, mut saved: Saved) -> Result<(), Error> {
        if saved.request.options != *self.options {
            return Err(Error::Checkpoint("it was made with other options".into()));
        }
        if !saved.request.identity.matches(self.identity()) {
            return Err(Error::Checkpoint(
                "the data or the model have changed since it was made".into(),
            ));
        }
        let outdone = self.options.sampler == Sampler::Auto
            && self.model.own_sampler().is_some()
            && saved.request.course.sampler != Sampler::Collapsed;
        if outdone {
            self.choose()?;
            self.course.notes.push(
                "Another version began this run with a slower sampler, whose draws were replaced."
                    .into(),
            );
        } else {
            self.course = std::mem::take(&mut saved.request.course);
            self.course.from_mode = self.course.from_mode && self.mode().is_ok();
            self.resumed = Some(saved);
        }
        Ok(())
    }

    pub(crate) fn turn_to(&mut self, sampler: Sampler, reason: Option<&str>) {
        self.course.sampler = sampler;
        self.course.plan = None;
        self.course.inherited = 0;
        self.resumed = None;
        if let Some(plan) = self.plan.take() {
            self.course.rows_visited += plan.rows_visited;
        }
        if let Some(reason) = reason {
            tracing::info!(sampler = sampler.name(), reason);
            self.course
                .notes
                .push(format!("Sampler: {}, since {reason}.", sampler.name()));
        }
    }

    /// Makes attempts until one is kept.
    fn finish(mut self) -> Result<Fit, Error> {
        loop {
            let Attempt { draws, tuning } = match (self.course.sampler, self.model.sweeper()) {
                (Sampler::Grouped, Some(sweeper)) => self.sweep(sweeper)?,
                _ => self.attempt()?,
            };
            let tally = draws.as_ref().map_or_else(
                |_| Default::default(),
                |draws| draws.facts.warmup + draws.facts.sampling,
            );
            let rows = self.model.potential().rows();
            // A kernel that does not count its rows reads them all in each evaluation.
            let spent = if tally.rows > 0 {
                tally.rows
            } else {
                tally.evaluations * rows as u64
            };
            if let Some(plan) = &mut self.plan
                && plan.review(draws.as_ref())
            {
                self.course.inherited = 0;
                continue;
            }
            self.course.rows_visited += spent;
            let mut draws = match draws {
                Err(error) if error.is_unstable() && self.may_turn_exact() => {
                    self.turn_exact("sg could not meet the tolerance at a lower cost");
                    continue;
                }
                Err(RunError::Chain {
                    cause: StepError::BrokenBound { .. },
                    ..
                }) if self.may_drop_bounds() => {
                    self.turn_to(
                        Sampler::Nuts,
                        Some("rounding took a row beyond the bound that subsampling needs"),
                    );
                    continue;
                }
                outcome => outcome?,
            };
            self.enter(Phase::Judging);
            let Some(summary) = self.judge(&mut draws) else {
                continue;
            };
            if self.may_turn_exact() {
                let batch = tuning.batch_size.unwrap_or(rows);
                self.course.notes.push(format!(
                    "Sampler: sg, since batches of {batch} of the {rows} rows meet the tolerance at a small part of the cost of NUTS."
                ));
            }
            let recorded = draws.names().len();
            let mut fit = Fit {
                sampler: self.course.sampler,
                seed: self.options.seed,
                rows,
                tuning,
                draws,
                details: summary.parameters.len() + self.model.details() - recorded,
                thinned: self.thinned,
                summary,
                title: "Fit".into(),
                facts: Vec::new(),
                model_notes: Vec::new(),
                notes: self.course.notes,
                findings: Vec::new(),
                checks: Vec::new(),
                rows_visited: self.course.rows_visited
                    + self.plan.map_or(0, |plan| plan.rows_visited),
                seconds: Seconds {
                    read: 0.0,
                    warmup: self.warmup_seconds,
                    sampling: self.began.elapsed().as_secs_f64() - self.warmup_seconds,
                },
            };
            if let Some(survey) = &self.course.survey {
                survey.review(&mut fit);
            }
            return Ok(fit);
        }
    }
}
