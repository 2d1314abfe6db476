//! The course of a fit: the choice of sampler, and what to try when an attempt goes wrong.

use std::cell::OnceCell;
use std::time::Instant;

use diagnostics::{ProblemKind, Summary, summarize};
use langevin::{Laplace, Plan, Subsampled, Surrogate};
use mc_core::{Draws, Posterior, Potential, Start};
use mcmc::Tuner;

use crate::attempt::{Attempt, check_size};
use crate::checkpoint::{Course, Saved};
use crate::ranks::from_leader;
use crate::subject::Identity;
use crate::{Error, Fit, Gradients, Options, Phase, Ranks, Sampler, Seconds, Subject, Supervisor};

/// Below this many rows × parameters, NUTS takes a few seconds at most.
const QUICK_CELLS: usize = 1_000_000;
/// With fewer rows for each parameter, a batch is no small share of the table.
pub(crate) const ROWS_PER_PARAMETER: usize = 100;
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

/// Whether `potential` has rows, and returns NaN beside a finite gradient.
fn gives_only_gradients(potential: &dyn Potential) -> bool {
    let (theta, mut gradient) = (
        vec![0.1; potential.dimension()],
        vec![0.0; potential.dimension()],
    );
    potential.rows() > 0
        && (potential.add_prior(&theta, &mut gradient)
            + potential.add_row(&theta, 0, 1.0, &mut gradient))
        .is_nan()
        && gradient.iter().all(|slope| slope.is_finite())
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
    surrogate: &'a OnceCell<Option<Surrogate<'a>>>,
    pub(crate) subsampled: &'a OnceCell<Subsampled<'a>>,
    pub(crate) course: Course,
    /// The checkpoint to go on from, until an attempt takes it up.
    pub(crate) resumed: Option<Saved>,
    pub(crate) plan: Option<Plan>,
    /// What the last attempt's chains kept of quantities that are not recorded, and then the draws among that.
    pub(crate) sums: Vec<crate::unrecorded::Sums>,
    thinned: Option<Draws>,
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

    /// Sets the first attempt.
    fn choose(&mut self) -> Result<(), Error> {
        let (potential, options, gradients) =
            (self.model.potential(), self.options, self.model.gradients());
        if gradients == Gradients::Unchecked {
            self.enter(Phase::CheckingGradient);
            mcmc::check_potential(potential)?;
        }
        if let Some(sweeper) = self.model.sweeper() {
            return self.choose_for_sweeper(sweeper);
        }
        let (rows, parameters) = (potential.rows(), potential.dimension());
        let (sampler, reason) = if options.sampler != Sampler::Auto {
            (options.sampler, None)
        } else if options.asks_for_minibatches() {
            (Sampler::Sg, Some("an option asks for minibatches"))
        } else if self.model.own_sampler().is_some() {
            (
                Sampler::Collapsed,
                Some("this model's posterior can be drawn from exactly"),
            )
        } else if gradients == Gradients::Absent {
            if self.start.is_some() {
                (
                    Sampler::Rwm,
                    Some("the model has no gradient, and starting points were given"),
                )
            } else if parameters > crate::explore::MOST_EXPLORED {
                (
                    Sampler::Rwm,
                    Some("the model has no gradient, and too many parameters for particles"),
                )
            } else {
                (Sampler::Smc, Some("the model has no gradient"))
            }
        } else if gives_only_gradients(potential) {
            self.course.gradients_only = true;
            (Sampler::Sg, Some("the model gives gradients but no values"))
        } else if rows.saturating_mul(parameters) < QUICK_CELLS {
            (
                Sampler::Nuts,
                Some("it is exact, and quick on a model of this size"),
            )
        } else if rows < ROWS_PER_PARAMETER * parameters {
            (
                Sampler::Nuts,
                Some("with so few rows for each parameter, minibatches would save little"),
            )
        } else if self.start.is_some() {
            (
                Sampler::Nuts,
                Some("it can begin at the starting points that were given"),
            )
        } else {
            (Sampler::Sg, None)
        };
        let needs = match sampler {
            Sampler::Collapsed => self
                .model
                .own_sampler()
                .is_none()
                .then_some("a marginal posterior in closed form"),
            Sampler::Rwm | Sampler::Smc => None,
            Sampler::Grouped => Some("group-level terms"),
            Sampler::Slice => Some("a surrogate, which only `auto` makes"),
            Sampler::Subsampled if self.model.bounds().is_none() => {
                Some("bounds on its rows' third derivatives")
            }
            _ if gradients == Gradients::Absent => Some("a gradient"),
            _ => (sampler.method().is_some() && rows == 0).then_some("rows"),
        };
        if let Some(needs) = needs {
            return Err(Error::Unsuited { sampler, needs });
        }
        self.turn_to(sampler, reason);
        // The mode of a model that may have several, or none that is typical, is sought only where it is needed.
        let needed = sampler.method().is_some()
            || sampler == Sampler::Subsampled
            || options.precondition.is_some();
        let free = self.model.mode().is_some()
            || self.may_subsample()
            || (self.model.own_sampler().is_some() && rows > parameters);
        if sampler != Sampler::Collapsed && gradients != Gradients::Absent && (needed || free) {
            match self.mode() {
                Ok(laplace) => {
                    self.course.from_mode = true;
                    self.course.rows_visited += laplace.rows_visited;
                }
                Err(cause) if self.may_turn_exact() => {
                    let cause = cause.to_string();
                    let cause = cause.split([':', ',']).next().unwrap_or_default();
                    self.turn_to(
                        Sampler::Nuts,
                        Some(&format!("minibatches need a single mode, and {cause}")),
                    );
                }
                Err(cause) if needed => return Err(cause.into()),
                Err(_) => {}
            }
        }
        match self.course.sampler {
            Sampler::Nuts | Sampler::Sg => self.weigh_subsampling(),
            _ => Ok(()),
        }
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

    /// Drops minibatches for an exact sampler, on a surrogate if there is a close one.
    fn turn_exact(&mut self, reason: &str) {
        if self.course.sg_rows.take().is_some() {
            return self.turn_to(Sampler::Subsampled, Some(reason));
        }
        let surrogate = self.surrogate();
        let slices = surrogate.is_some_and(Surrogate::suits_slices);
        self.turn_to(
            if slices {
                Sampler::Slice
            } else {
                Sampler::Nuts
            },
            Some(reason),
        );
        let Some(surrogate) = surrogate else {
            return;
        };
        self.course.corrected = true;
        self.course.rows_visited += surrogate.rows_visited;
        self.course.notes.push(format!(
            "Its moves read the {} rows that matter most and an expansion of the rest, and each is corrected against all rows.",
            surrogate.heavy_rows().len()
        ));
    }

    pub(crate) fn surrogate(&mut self) -> Option<&'a Surrogate<'a>> {
        let laplace = self.mode().ok()?;
        self.enter(Phase::Tuning);
        self.surrogate
            .get_or_init(|| Surrogate::new(self.model.potential(), laplace))
            .as_ref()
    }

    /// Whether minibatches were this fit's own idea, so that it drops them at any sign of trouble.
    pub(crate) fn may_turn_exact(&self) -> bool {
        self.options.sampler == Sampler::Auto
            && self.course.sampler == Sampler::Sg
            && !self.options.asks_for_minibatches()
            && !self.course.gradients_only
    }

    /// Whether a divergence would make NUTS start again with shorter steps.
    pub(crate) fn may_retry(&self) -> bool {
        self.course.sampler == Sampler::Nuts
            && self.options.step_size.is_none()
            && self.course.retries < Tuner::RETRIES.len()
    }

    fn may_warm_longer(&self) -> bool {
        !self.course.warms_longer && self.options.warmup.is_none() && self.options.draws.is_none()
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
                Err(_) if self.course.sampler == Sampler::Subsampled && self.may_drop_bounds() => {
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

    /// The summary of `draws` that are to be kept. Otherwise it sets the next attempt.
    fn judge(&mut self, draws: &mut Draws) -> Option<Summary> {
        let unmet_row = self
            .plan
            .as_mut()
            .and_then(|plan| plan.audit(self.model.potential(), draws));
        draws.facts.diverged_runs = self.course.retries;
        let mut summary = summarize(draws);
        let stops_by_itself = self.options.draws.is_none();
        self.judge_leading(draws, &mut summary);
        if let Some(unrecorded) = self.model.unrecorded() {
            self.thinned =
                crate::unrecorded::extend(&mut summary, unrecorded, std::mem::take(&mut self.sums));
        }
        let diverged =
            draws.facts.sampling.divergences > 0 || summary.verdict.has(ProblemKind::Divergences);
        if diverged && self.may_retry() {
            let acceptance = Tuner::RETRIES[self.course.retries];
            self.course.retries += 1;
            self.turn_to(Sampler::Nuts, None);
            self.course.notes.push(format!(
                "A trajectory diverged, so NUTS ran again with shorter steps, aiming at an acceptance rate of {acceptance}."
            ));
            return None;
        }
        if summary.verdict.has(ProblemKind::BurnIn) && self.may_warm_longer() {
            self.course.warms_longer = true;
            self.course.inherited = 0;
            self.course.notes.push("The first draws were still on their way, so the chains ran again with a longer warm-up.".into());
            return None;
        }
        if self.mends_sweeps(draws, &summary) {
            return None;
        }
        // A length that the caller chose is no fault of the sampler's.
        let is_trouble = |kind| {
            stops_by_itself
                || !matches!(
                    kind,
                    ProblemKind::Ess | ProblemKind::Rhat | ProblemKind::TooShort
                )
        };
        let unmet = unmet_row.map(|row| {
            format!(
                "row {} of those in use shapes the posterior, and minibatches seldom meet it",
                row + 1
            )
        });
        let in_trouble = summary
            .verdict
            .problems
            .iter()
            .any(|problem| is_trouble(problem.kind));
        if in_trouble && self.course.sampler == Sampler::Slice {
            self.turn_to(Sampler::Nuts, Some("the slices did not pass their verdict"));
            return None;
        }
        if in_trouble
            && self.course.sampler == Sampler::Subsampled
            && self.options.sampler == Sampler::Auto
        {
            self.turn_to(
                Sampler::Nuts,
                Some("the subsampled draws did not pass their verdict"),
            );
            return None;
        }
        if in_trouble && self.may_turn_exact() {
            self.turn_exact(
                unmet
                    .as_deref()
                    .unwrap_or("the draws of sg did not pass their verdict"),
            );
            return None;
        }
        self.course
            .notes
            .extend(unmet.map(|cause| format!("The bias cannot be measured, since {cause}.")));
        Some(summary)
    }

    /// Drops a plan whose trials failed, if this fit may. Returns whether it did.
    pub(crate) fn abandons_plan(&mut self) -> bool {
        let failed =
            self.may_turn_exact() && self.plan.as_ref().is_some_and(|plan| !plan.passed_trial());
        if failed {
            self.turn_exact("sg could not meet the tolerance at a lower cost");
        }
        failed
    }
}
