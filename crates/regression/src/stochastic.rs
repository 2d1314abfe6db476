//! Stochastic-gradient fits, and the choice between them and NUTS.

use langevin::{Method, Plan, Wishes};
use mc_core::{Draws, Settings};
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

    pub(crate) fn stochastic(&mut self, method: Method) -> Result<(Draws, Tuning), Error> {
        let plan = Plan::new(
            &*self.model.potential,
            self.laplace,
            &self.wishes(method)?,
            self.options.seed,
        )?;
        self.run_plan(plan)
    }

    fn run_plan(&mut self, mut plan: Plan) -> Result<(Draws, Tuning), Error> {
        let (options, potential) = (self.options, &*self.model.potential);
        let base = settings(options, self.laplace.mode.len(), 1, 0)?;
        let settings = |plan: &Plan| {
            base.thin(options.thin.unwrap_or(plan.relaxation_steps()))
                .warmup(options.warmup.unwrap_or(plan.warmup_steps()))
        };
        let draws = plan.run(|plan| self.run(potential, plan.kernel(), settings(plan)))?;
        let Settings { warmup, thin, .. } = settings(&plan);
        Ok((
            draws,
            Tuning {
                warmup,
                thin,
                step_size: Some(plan.step_size),
                batch_size: Some(plan.batch_size),
            },
        ))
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
        // NUTS reads the table about ten times a draw, in order. A batch's rows are each used three times,
        // out of order, and a draw is worth less.
        let wishes = Wishes {
            most_rows_per_draw: Some(self.model.rows() as u64),
            ..self.wishes(Method::Kinetic)?
        };
        let plan = Plan::new(
            &*self.model.potential,
            self.laplace,
            &wishes,
            self.options.seed,
        )?;
        let mut spent = plan.rows_visited;
        if plan.passed_trial() {
            match self.run_plan(plan) {
                Ok((draws, tuning))
                    if draws
                        .facts
                        .bias
                        .as_ref()
                        .is_none_or(|bias| bias.is_tolerable()) =>
                {
                    return Ok(Some((draws, tuning)));
                }
                Ok((draws, _)) => spent = (draws.facts.warmup + draws.facts.sampling).rows,
                Err(Error::Run(error)) if error.is_unstable() => {}
                Err(error) => return Err(error),
            }
        }
        self.rows_visited += spent;
        Ok(None)
    }
}
