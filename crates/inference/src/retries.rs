//! Whether an attempt is kept, and what to try when it is not.

use diagnostics::{ProblemKind, Summary, summarize};
use langevin::Surrogate;
use mc_core::Draws;
use mcmc::Tuner;

use crate::course::Fitting;
use crate::{Phase, Sampler};

impl<'a> Fitting<'a, '_> {
    /// Drops minibatches for an exact sampler, on a surrogate if there is a close one.
    pub(crate) fn turn_exact(&mut self, reason: &str) {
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

    /// The summary of `draws` that are to be kept. Otherwise it sets the next attempt.
    pub(crate) fn judge(&mut self, draws: &mut Draws) -> Option<Summary> {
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
