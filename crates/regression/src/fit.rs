//! Tuning a sampler to a regression, and running it.

use std::time::Instant;

use diagnostics::{StopRule, Summary, summarize};
use langevin::{Laplace, Posterior, Method, Plan, Wishes};
use mc_core::{Draws, Kernel, Progress, Recorder, Run, Settings};
use mcmc::{Hamiltonian, Metric, MetricKind, Metropolis, NoUTurn, OneStep, RandomWalk, Trajectory};
use serde::{Deserialize, Serialize};

use crate::{Error, FitOptions, Precondition, Regression, Sampler};

/// The most numbers that a fit keeps: 4 GB of draws.
const MAX_VALUES: u64 = 500_000_000;
/// A run gives up on its ESS after this many draws for each one wanted.
const DRAWS_PER_ESS: f64 = 100.0;
/// The mode and its curvature leave NUTS little to learn.
const NUTS_WARMUP: u64 = 300;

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
    fn exact(Settings { warmup, thin, .. }: Settings, options: &FitOptions) -> Self {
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
    /// What came to light in fitting, beyond the model's own notes: any separation.
    pub notes: Vec<String>,
    /// Row likelihoods or gradients evaluated, tuning and warm-up included.
    pub rows_visited: u64,
    /// Time spent on the mode, tuning and warm-up.
    pub warmup_seconds: f64,
    /// Time spent after that.
    pub sampling_seconds: f64,
}

/// Where a fit stands, for a progress display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What each chain has done.
    pub progress: Progress,
    /// The steps that each chain is expected to take in all. It grows if the ESS falls short.
    pub steps: u64,
}

impl Regression {
    /// Samples the posterior and summarises it. Read `summary.verdict` before trusting the numbers.
    ///
    /// # Errors
    /// If the options make no sense, the posterior has no mode, or a step size given is unstable.
    pub fn fit(&self, options: &FitOptions) -> Result<Fit, Error> {
        self.fit_watched(options, |_| ())
    }

    /// As [`fit`](Self::fit), calling `watch` after every round of steps.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_watched(
        &self,
        options: &FitOptions,
        mut watch: impl FnMut(Status),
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
            watch: &mut watch,
            began,
            warmup_seconds: 0.0,
        };
        let sampler = match options.sampler {
            Sampler::Auto if options.asks_for_minibatches() => Sampler::Sgld,
            Sampler::Auto => Sampler::Nuts,
            chosen => chosen,
        };
        let (draws, tuning) = match sampler {
            Sampler::Auto | Sampler::Nuts => {
                job.hamiltonian(NoUTurn::default(), options.step_size, 1, NUTS_WARMUP)?
            }
            Sampler::Mala => {
                // An independent draw takes about d^(1/3) steps, and MALA's h is the square of a leapfrog step.
                let thin = (dimension as f64).cbrt().ceil() as u64 + 1;
                job.hamiltonian(
                    OneStep::default(),
                    options.step_size.map(f64::sqrt),
                    thin,
                    500 * thin,
                )?
            }
            Sampler::Rwm => job.random_walk()?,
            Sampler::Sgld => job.stochastic(Method::Sgld)?,
            Sampler::Sg => job.stochastic(Method::Kinetic)?,
        };
        let (warmup_seconds, tally) = (
            job.warmup_seconds,
            draws.facts.warmup + draws.facts.sampling,
        );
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

/// The run's settings, with `thin` and `warmup` where the options have none.
fn settings(
    options: &FitOptions,
    dimension: usize,
    thin: u64,
    warmup: u64,
) -> Result<Settings, Error> {
    let cap = (DRAWS_PER_ESS * options.ess.max(400.0) / options.chains as f64) as u64;
    let room = MAX_VALUES / options.chains.saturating_mul(dimension).max(1) as u64;
    let settings = Settings::new(options.seed)
        .chains(options.chains)
        .draws(options.draws.unwrap_or(cap.max(1000).min(room).max(1)))
        .thin(options.thin.unwrap_or(thin))
        .warmup(options.warmup.unwrap_or(warmup));
    settings.check()?;
    if settings
        .draws
        .saturating_mul((settings.chains * dimension) as u64)
        > MAX_VALUES
    {
        let cause = format!(
            "chains × draws × parameters may be at most {MAX_VALUES}; keep fewer draws, and thin instead"
        );
        return Err(Error::Options(cause));
    }
    Ok(settings)
}

/// What every sampler's run shares.
struct Job<'a> {
    model: &'a Regression,
    options: &'a FitOptions,
    laplace: &'a Laplace,
    watch: &'a mut dyn FnMut(Status),
    began: Instant,
    warmup_seconds: f64,
}

impl Job<'_> {
    fn metric(&self) -> Result<Metric, Error> {
        Ok(
            match self.options.precondition.unwrap_or(Precondition::Dense) {
                Precondition::Dense => self.laplace.metric.clone(),
                Precondition::Diagonal => self.laplace.diagonal_metric(),
                Precondition::None => Metric::from_factor(self.model.potential.raw_jacobian(true))
                    .map_err(|cause| Error::Options(cause.to_string()))?,
            },
        )
    }

    fn hamiltonian<R>(
        &mut self,
        trajectory: R,
        leapfrog_step: Option<f64>,
        thin: u64,
        warmup: u64,
    ) -> Result<(Draws, Tuning), Error>
    where
        R: Trajectory + Clone + Send,
    {
        let (options, dimension) = (self.options, self.laplace.mode.len());
        let settings = settings(options, dimension, thin, warmup)?;
        let step_size = leapfrog_step.unwrap_or((dimension as f64).powf(-0.25));
        let kernel = Hamiltonian::new(trajectory, step_size).with_metric(self.metric()?);
        let target = Posterior(&*self.model.potential);
        let draws = if leapfrog_step.is_some() {
            self.run(&target, kernel, settings)?
        } else {
            let mut kernel = kernel.adaptive();
            if options.precondition.is_some() {
                kernel.adaptation.metric = MetricKind::Fixed;
            }
            self.run(&target, kernel, settings)?
        };
        Ok((draws, Tuning::exact(settings, options)))
    }

    fn random_walk(&mut self) -> Result<(Draws, Tuning), Error> {
        let (options, dimension) = (self.options, self.laplace.mode.len());
        let settings = settings(
            options,
            dimension,
            2 * dimension as u64 + 2,
            1000 + 200 * dimension as u64,
        )?;
        let scale = options
            .step_size
            .unwrap_or(RandomWalk::best_scale(dimension));
        let walk = RandomWalk::new(scale).with_metric(self.metric()?);
        let target = Posterior(&*self.model.potential);
        let draws = if options.step_size.is_some() {
            self.run(&target, Metropolis::new(walk), settings)?
        } else {
            let mut kernel = walk.adaptive();
            if options.precondition.is_some() {
                kernel.adaptation = mcmc::WalkTuner::scale_only();
            }
            self.run(&target, kernel, settings)?
        };
        Ok((draws, Tuning::exact(settings, options)))
    }

    fn stochastic(&mut self, method: Method) -> Result<(Draws, Tuning), Error> {
        let (options, potential, dimension) = (self.options, &*self.model.potential, self.laplace.mode.len());
        let wishes = Wishes {
            tolerance: options.tolerance,
            method,
            gradient: options.gradient.unwrap_or_default(),
            step_size: options.step_size,
            batch_size: options.batch_size,
            metric: options.precondition.map(|_| self.metric()).transpose()?,
            reported: Metric::from_factor(potential.raw_jacobian(false)).map_err(|cause| Error::Options(cause.to_string()))?,
        };
        let mut plan = Plan::new(potential, self.laplace, &wishes, options.seed)?;
        let base = settings(options, dimension, 1, 0)?;
        let settings = |plan: &Plan| base.thin(options.thin.unwrap_or(plan.relaxation_steps())).warmup(options.warmup.unwrap_or(plan.warmup_steps()));
        let draws = plan.run(|plan| self.run(potential, plan.kernel(), settings(plan)))?;
        let Settings { warmup, thin, .. } = settings(&plan);
        Ok((draws, Tuning { warmup, thin, step_size: Some(plan.step_size), batch_size: Some(plan.batch_size) }))
    }

    fn run<T: Sync + ?Sized, K>(
        &mut self,
        target: &T,
        kernel: K,
        settings: Settings,
    ) -> Result<Draws, mc_core::RunError>
    where
        K: Kernel<T, State = [f64]> + Clone + Send,
    {
        let model = self.model;
        let recorder = Recorder::derived(self.model.names(), |theta: &[f64], row| {
            model.to_parameters(theta, row)
        });
        let mut run = Run::new(target, kernel, self.laplace.start(), recorder, settings)?;
        self.warmup_seconds = self.began.elapsed().as_secs_f64();
        let mut rule = self
            .options
            .draws
            .is_none()
            .then(|| StopRule::new(self.options.ess));
        run.until(|run| {
            let progress = run.progress();
            if progress.steps <= settings.warmup {
                self.warmup_seconds = self.began.elapsed().as_secs_f64();
            }
            let expected = rule
                .as_ref()
                .map_or(u64::MAX, |rule| rule.next_look() as u64);
            let steps = settings.draws(expected.min(settings.draws)).steps();
            (self.watch)(Status { progress, steps });
            rule.as_mut()
                .is_some_and(|rule| rule.reached(run.observers().map(Recorder::values)))
        })?;
        run.into_draws()
    }
}
