//! Stochastic-gradient fits, and the choice between them and NUTS.

use langevin::{Method, Plan, Wishes};
use mc_core::Draws;
use mcmc::Metric;

use crate::job::{Job, Sampled, settings};
use crate::{Error, Sampler, Tuning};

/// Below this many rows × parameters, NUTS takes a few seconds at most.
const QUICK_CELLS: usize = 1_000_000;
/// With fewer rows for each parameter, a batch is no small share of the table.
const ROWS_PER_PARAMETER: usize = 100;

impl Job<'_> {
    fn wishes(&self, method: Method) -> Result<Wishes, Error> {
        let options = self.options;
        let reported = Metric::from_factor(self.model.potential.raw_jacobian(false));
        Ok(Wishes {
            tolerance: options.tolerance,
            method,
            gradient: options.gradient.unwrap_or_default(),
            step_size: options.step_size,
            batch_size: options.batch_size,
            metric: options.precondition.map(|_| self.metric()).transpose()?,
            reported: reported.map_err(|cause| Error::Options(cause.to_string()))?,
            most_rows_per_draw: None,
        })
    }

    pub(crate) fn stochastic(
        &mut self,
        sampler: Sampler,
        method: Method,
    ) -> Result<(Draws, Tuning), Error> {
        let mut plan = self.make_plan(&self.wishes(method)?)?;
        let outcome = self.run_plan(sampler, &mut plan);
        self.rows_visited += plan.rows_visited;
        outcome
    }

    /// A resumed fit takes its step size from the checkpoint, and repeats no trial.
    fn make_plan(&self, wishes: &Wishes) -> Result<Plan, Error> {
        let (potential, seed) = (&*self.model.potential, self.options.seed);
        let Some(saved) = self.resumed.as_ref().and_then(|saved| saved.plan) else {
            return Ok(Plan::new(potential, self.laplace, wishes, seed)?);
        };
        let mut plan = Plan::predicted(potential, self.laplace, wishes, seed)?;
        (plan.step_size, plan.rows_visited) = saved;
        Ok(plan)
    }

    fn run_plan(&mut self, sampler: Sampler, plan: &mut Plan) -> Result<(Draws, Tuning), Error> {
        let (options, potential) = (self.options, &*self.model.potential);
        let base = settings(options, self.laplace.mode.len(), 1, 0)?;
        loop {
            let (thin, warmup) = (
                options.thin.unwrap_or(plan.relaxation_steps()),
                options.warmup.unwrap_or(plan.warmup_steps()),
            );
            self.plan = Some((plan.step_size, plan.rows_visited));
            let outcome = match self.run(
                sampler,
                potential,
                plan.kernel(),
                base.thin(thin).warmup(warmup),
            ) {
                Ok(draws) => Ok(draws),
                Err(Error::Run(error)) => Err(error),
                Err(error) => return Err(error),
            };
            self.plan = None;
            if !plan.review(outcome.as_ref()) {
                return Ok((
                    outcome?,
                    Tuning {
                        warmup,
                        thin,
                        step_size: Some(plan.step_size),
                        batch_size: Some(plan.batch_size),
                    },
                ));
            }
        }
    }

    /// Runs `sg` where it is much the cheaper and meets the tolerance, and NUTS otherwise.
    pub(crate) fn choose(&mut self) -> Result<Sampled, Error> {
        let (rows, parameters) = (self.model.rows(), self.laplace.mode.len());
        if self.options.asks_for_minibatches() {
            self.notes
                .push("Sampler: sg, since an option asks for minibatches.".into());
            return self.sample(Sampler::Sg);
        }
        let reason = if rows.saturating_mul(parameters) < QUICK_CELLS {
            "it is exact, and quick on a table of this size"
        } else if rows < ROWS_PER_PARAMETER * parameters {
            "with so few rows for each parameter, minibatches would save little"
        } else if let Some((draws, tuning)) = self.try_stochastic()? {
            let batch = tuning.batch_size.unwrap_or(rows);
            self.notes.push(format!("Sampler: sg, since batches of {batch} of the {rows} rows meet the tolerance at a small part of the cost of NUTS."));
            return Ok((Sampler::Sg, draws, tuning));
        } else {
            "sg could not meet the tolerance at a lower cost"
        };
        self.notes.push(format!("Sampler: nuts, since {reason}."));
        self.sample(Sampler::Nuts)
    }

    fn try_stochastic(&mut self) -> Result<Option<(Draws, Tuning)>, Error> {
        if let Some(saved) = self.resumed.as_ref().filter(|saved| saved.plan.is_none()) {
            // The fit had turned to NUTS before it was interrupted.
            self.rows_visited = saved.rows_visited;
            return Ok(None);
        }
        // NUTS reads the table about ten times a draw, in order. A batch's rows are each used three times,
        // out of order, and a draw is worth less.
        let wishes = Wishes {
            most_rows_per_draw: Some(self.model.rows() as u64),
            ..self.wishes(Method::Kinetic)?
        };
        let mut plan = self.make_plan(&wishes)?;
        let outcome = (plan.passed_trial() || self.resumed.is_some())
            .then(|| self.run_plan(Sampler::Sg, &mut plan));
        self.rows_visited += plan.rows_visited;
        match outcome {
            Some(Ok(run))
                if run
                    .0
                    .facts
                    .bias
                    .as_ref()
                    .is_none_or(|bias| bias.is_tolerable()) =>
            {
                return Ok(Some(run));
            }
            Some(Ok((draws, _))) => {
                self.rows_visited += (draws.facts.warmup + draws.facts.sampling).rows
            }
            Some(Err(Error::Run(error))) if error.is_unstable() => {}
            Some(Err(error)) => return Err(error),
            None => {}
        }
        Ok(None)
    }
}
