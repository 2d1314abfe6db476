//! A fit: from a model and options to a posterior with its verdict.

use std::time::Instant;

use diagnostics::{Summary, summarize};
use langevin::Laplace;
use mc_core::{Cluster, Draws, Settings};
use serde::{Deserialize, Serialize};

use crate::job::{Job, settings};
use crate::{Error, FitOptions, Regression, Sampler, Status, Supervisor};

/// The settings that a fit ran with, given or chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// Steps of warm-up in each chain.
    pub warmup: u64,
    /// Steps for each kept draw.
    pub thin: u64,
    /// The step size, unless each chain tuned its own.
    pub step_size: Option<f64>,
    /// Rows in a minibatch.
    pub batch_size: Option<usize>,
}

impl Tuning {
    pub(crate) fn exact(Settings { warmup, thin, .. }: Settings, options: &FitOptions) -> Self {
        Self {
            warmup,
            thin,
            step_size: options.step_size,
            batch_size: None,
        }
    }
}

/// A posterior with its errors.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The sampler that ran.
    pub sampler: Sampler,
    /// Its settings.
    pub tuning: Tuning,
    /// The draws, in the table's own units.
    pub draws: Draws,
    /// Estimates, Monte Carlo errors and the verdict.
    pub summary: Summary,
    /// What came to light in fitting, beyond the model's own notes: any separation, and why a sampler was chosen.
    pub notes: Vec<String>,
    /// Row likelihoods or gradients evaluated, tuning and warm-up included.
    pub rows_visited: u64,
    /// Time spent on the mode, tuning and warm-up.
    pub warmup_seconds: f64,
    /// Time spent after that.
    pub sampling_seconds: f64,
}

impl Regression {
    /// Samples the posterior and summarises it. Read `summary.verdict` before trusting the numbers.
    ///
    /// # Errors
    /// If the options make no sense, the posterior has no mode, or a step size given is unstable.
    pub fn fit(&self, options: &FitOptions) -> Result<Fit, Error> {
        self.fit_supervised(options, &mut |_: Status| (), None)
    }

    /// As [`fit`](Self::fit), under a `supervisor` that may watch, save, stop or resume it.
    ///
    /// With a `cluster`, every rank makes this call on the same model and options, and runs its share of the chains.
    /// Each gets the fit that one process would.
    ///
    /// # Errors
    /// As [`fit`](Self::fit); and if the supervisor stops the fit, fails to save, or has another fit's checkpoint.
    pub fn fit_supervised(
        &self,
        options: &FitOptions,
        supervisor: &mut dyn Supervisor,
        cluster: Option<&dyn Cluster>,
    ) -> Result<Fit, Error> {
        let began = Instant::now();
        options.check()?;
        let dimension = self.names().len();
        settings(options, dimension, 1, 0)?;
        let laplace = Laplace::find(&*self.potential, &self.potential.origin())?;
        let mut rows_visited = self.rows_visited + laplace.rows_visited;
        let notes = Vec::from_iter(self.separation(&laplace, &mut rows_visited));
        let overdispersion = self.overdispersion(&laplace.mode, &mut rows_visited);
        let mut job = Job {
            model: self,
            options,
            laplace: &laplace,
            supervisor,
            cluster,
            resumed: None,
            plan: None,
            began,
            warmup_seconds: 0.0,
            rows_visited,
            notes,
        };
        job.load()?;
        let (sampler, draws, tuning) = job.sample(options.sampler)?;
        let Job {
            warmup_seconds,
            rows_visited,
            notes,
            ..
        } = job;
        let tally = draws.facts.warmup + draws.facts.sampling;
        let mut summary = summarize(&draws);
        if options.draws.is_none() {
            summary.require_ess(options.ess);
        }
        if let Some(problem) = overdispersion {
            summary.verdict.push(problem);
        }
        Ok(Fit {
            notes,
            sampler,
            tuning,
            summary,
            draws,
            rows_visited: rows_visited + tally.rows + tally.evaluations * self.rows() as u64,
            warmup_seconds,
            sampling_seconds: began.elapsed().as_secs_f64() - warmup_seconds,
        })
    }
}
