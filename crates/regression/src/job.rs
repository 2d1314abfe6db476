//! Tuning a sampler to a regression, and running it.

use std::time::Instant;

use langevin::{Laplace, Method, Posterior};
use mc_core::{Cluster, Draws, Settings};
use mcmc::{Hamiltonian, Metric, MetricKind, Metropolis, NoUTurn, OneStep, RandomWalk, Trajectory};

use crate::supervise::Saved;
use crate::{Error, FitOptions, Precondition, Regression, Sampler, Supervisor, Tuning};

/// The most numbers that a fit keeps: 4 GB of draws.
const MAX_VALUES: u64 = 500_000_000;
/// A run gives up on its ESS after this many draws for each one wanted.
const DRAWS_PER_ESS: f64 = 100.0;
/// The mode and its curvature leave NUTS little to learn.
const NUTS_WARMUP: u64 = 300;

/// Rows × parameters × steps in a round.
const ROUND_CELLS: usize = 30_000_000;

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
    pub(crate) supervisor: &'a mut dyn Supervisor,
    pub(crate) cluster: Option<&'a dyn Cluster>,
    /// The checkpoint to go on from, until a run takes it up.
    pub(crate) resumed: Option<Saved>,
    /// What a checkpoint keeps of the plan that is being run.
    pub(crate) plan: Option<(f64, u64)>,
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
            Sampler::Nuts => {
                self.hamiltonian(sampler, NoUTurn::default(), step_size, 1, NUTS_WARMUP)?
            }
            Sampler::Mala => {
                // An independent draw takes about d^(1/3) steps, and MALA's h is the square of a leapfrog step.
                let thin = (self.laplace.mode.len() as f64).cbrt().ceil() as u64 + 1;
                self.hamiltonian(
                    sampler,
                    OneStep::default(),
                    step_size.map(f64::sqrt),
                    thin,
                    500 * thin,
                )?
            }
            Sampler::Rwm => self.random_walk()?,
            Sampler::Sg => self.stochastic(sampler, Method::Kinetic)?,
            Sampler::Sgld => self.stochastic(sampler, Method::Sgld)?,
            Sampler::Sghmc => self.stochastic(sampler, Method::Sghmc)?,
            Sampler::Sgnht => self.stochastic(sampler, Method::Sgnht)?,
        };
        Ok((sampler, draws, tuning))
    }

    /// The steps in a round of a sampler that reads every row: few enough that a signal is soon answered.
    fn exact_round(&self) -> u64 {
        (ROUND_CELLS
            / self
                .model
                .rows()
                .saturating_mul(self.laplace.mode.len())
                .max(1))
        .clamp(1, 100) as u64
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
        sampler: Sampler,
        trajectory: R,
        leapfrog_step: Option<f64>,
        thin: u64,
        warmup: u64,
    ) -> Result<(Draws, Tuning), Error>
    where
        R: Trajectory + Clone + Send + serde::Serialize + serde::de::DeserializeOwned,
    {
        let (options, dimension) = (self.options, self.laplace.mode.len());
        let settings = settings(options, dimension, thin, warmup)?.round(self.exact_round());
        let step_size = leapfrog_step.unwrap_or((dimension as f64).powf(-0.25));
        let kernel = Hamiltonian::new(trajectory, step_size).with_metric(self.metric()?);
        let target = Posterior(&*self.model.potential);
        let draws = if leapfrog_step.is_some() {
            self.run(sampler, &target, kernel, settings)?
        } else {
            let mut kernel = kernel.adaptive();
            if options.precondition.is_some() {
                kernel.adaptation.metric = MetricKind::Fixed;
            }
            self.run(sampler, &target, kernel, settings)?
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
        )?
        .round(self.exact_round());
        let scale = options
            .step_size
            .unwrap_or(RandomWalk::best_scale(dimension));
        let walk = RandomWalk::new(scale).with_metric(self.metric()?);
        let target = Posterior(&*self.model.potential);
        let draws = if options.step_size.is_some() {
            self.run(Sampler::Rwm, &target, Metropolis::new(walk), settings)?
        } else {
            let mut kernel = walk.adaptive();
            if options.precondition.is_some() {
                kernel.adaptation = mcmc::WalkTuner::scale_only();
            }
            self.run(Sampler::Rwm, &target, kernel, settings)?
        };
        Ok((draws, Tuning::exact(settings, options)))
    }
}
