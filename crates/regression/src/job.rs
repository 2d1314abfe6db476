//! Tuning a sampler to a regression, and running it.

use std::time::Instant;

use diagnostics::StopRule;
use langevin::{Laplace, Method, Posterior};
use mc_core::{Draws, Kernel, Recorder, Run, Settings};
use mcmc::{Hamiltonian, Metric, MetricKind, Metropolis, NoUTurn, OneStep, RandomWalk, Trajectory};

use crate::{Error, FitOptions, Precondition, Regression, Sampler, Status, Tuning};

/// The most numbers that a fit keeps: 4 GB of draws.
const MAX_VALUES: u64 = 500_000_000;
/// A run gives up on its ESS after this many draws for each one wanted.
const DRAWS_PER_ESS: f64 = 100.0;
/// The mode and its curvature leave NUTS little to learn.
const NUTS_WARMUP: u64 = 300;

/// The sampler that ran, its draws and its settings.
pub(crate) type Sampled = (Sampler, Draws, Tuning);

/// The run's settings, with `thin` and `warmup` where the options have none.
pub(crate) fn settings(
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
pub(crate) struct Job<'a> {
    pub(crate) model: &'a Regression,
    pub(crate) options: &'a FitOptions,
    pub(crate) laplace: &'a Laplace,
    pub(crate) watch: &'a mut dyn FnMut(Status),
    pub(crate) began: Instant,
    pub(crate) warmup_seconds: f64,
    /// Rows visited outside the run whose draws are kept.
    pub(crate) rows_visited: u64,
    pub(crate) notes: Vec<String>,
}

impl Job<'_> {
    pub(crate) fn sample(&mut self, sampler: Sampler) -> Result<Sampled, Error> {
        let step_size = self.options.step_size;
        let (draws, tuning) = match sampler {
            Sampler::Auto => return self.choose(),
            Sampler::Nuts => self.hamiltonian(NoUTurn::default(), step_size, 1, NUTS_WARMUP)?,
            Sampler::Mala => {
                // An independent draw takes about d^(1/3) steps, and MALA's h is the square of a leapfrog step.
                let thin = (self.laplace.mode.len() as f64).cbrt().ceil() as u64 + 1;
                self.hamiltonian(
                    OneStep::default(),
                    step_size.map(f64::sqrt),
                    thin,
                    500 * thin,
                )?
            }
            Sampler::Rwm => self.random_walk()?,
            Sampler::Sg => self.stochastic(Method::Kinetic)?,
            Sampler::Sgld => self.stochastic(Method::Sgld)?,
            Sampler::Sghmc => self.stochastic(Method::Sghmc)?,
            Sampler::Sgnht => self.stochastic(Method::Sgnht)?,
        };
        Ok((sampler, draws, tuning))
    }

    pub(crate) fn metric(&self) -> Result<Metric, Error> {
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

    pub(crate) fn run<T: Sync + ?Sized, K>(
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
