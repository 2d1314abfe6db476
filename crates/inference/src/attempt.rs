//! One attempt: a sampler set up for the model, and run.

use langevin::{Corrected, Method, Plan, Slice, Wishes};
use mc_core::{Draws, Kernel, RunError, Settings, Start, Statistic, Step, StepError, Stream};
use mcmc::{
    Hamiltonian, Metric, MetricKind, Metropolis, NoUTurn, OneStep, RandomWalk, Recentred,
    Trajectory, Tuner,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::course::Fitting;
use crate::{Error, Options, OwnSampler, Phase, Precondition, Sampler, Tuning};

/// The most numbers that a fit keeps: 4 GB of draws.
const MAX_VALUES: u64 = 500_000_000;
/// A run gives up on its ESS after this many draws for each one wanted.
const DRAWS_PER_ESS: f64 = 100.0;
/// A well-tuned `sg` or `subsampled` needs two draws for each one wanted. If this many do not do, NUTS is the better choice.
const PATIENCE_WITH_SG: f64 = 10.0;
/// What `sg` may cost, in passes over the data, before NUTS is the better choice. NUTS takes about 17,000, each
/// several times as quick as the same rows out of order.
const SG_PASSES: u64 = 1000;
/// NUTS's warm-up from dispersed starts, and from a mode whose curvature leaves it little to learn.
const NUTS_WARMUP: u64 = 500;
const NUTS_WARMUP_FROM_MODE: u64 = 300;
/// Slices have nothing to tune, and forget their start in a few sweeps.
const SLICE_WARMUP: u64 = 100;
/// How many times as long warm-up is after one that proved too short.
const LONGER_WARMUP: u64 = 3;
/// Rows × parameters × steps in a round: few enough that a signal is soon answered.
const ROUND_CELLS: usize = 30_000_000;
/// The steps in a round of a model that has no rows to tell its cost by.
const BLIND_ROUND: u64 = 20;

/// The end of an attempt. A chain's failure is the course's to judge.
pub(crate) struct Attempt {
    pub(crate) draws: Result<Draws, RunError>,
    pub(crate) tuning: Tuning,
}

/// Refuses options whose draws of so many quantities cannot be kept.
pub(crate) fn check_size(options: &Options, recorded: usize) -> Result<(), Error> {
    let draws = options.draws.unwrap_or(1);
    Settings::new(0)
        .chains(options.chains)
        .draws(draws)
        .thin(options.thin.unwrap_or(1))
        .check()?;
    if draws.saturating_mul(options.chains.saturating_mul(recorded) as u64) > MAX_VALUES {
        return Err(Error::TooManyValues(MAX_VALUES));
    }
    Ok(())
}

/// The kernel of an [`OwnSampler`], which is its target.
#[derive(Clone, Serialize, Deserialize)]
struct Own;

impl Kernel<dyn OwnSampler + '_> for Own {
    type State = [f64];

    fn step(
        &mut self,
        sampler: &(dyn OwnSampler + '_),
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        Ok(sampler.step(theta, rng))
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity, Statistic::Acceptance]
    }
}

impl Fitting<'_, '_> {
    /// Runs the sampler that the course names.
    pub(crate) fn attempt(&mut self) -> Result<Attempt, Error> {
        let (sampler, step_size) = (self.course.sampler, self.options.step_size);
        let dimension = self.model.potential().dimension();
        if let Some(method) = sampler.method() {
            return self.stochastic(method);
        }
        match (sampler, self.model.own_sampler()) {
            (Sampler::Collapsed, Some(own)) => self.run(own, Own, self.settings(1, 0)),
            (Sampler::Slice, _) => {
                let surrogate = self.surrogate().ok_or(Error::Unsuited {
                    sampler,
                    needs: "a surrogate",
                })?;
                self.run(
                    surrogate,
                    Corrected::new(Slice),
                    self.exact_settings(1, SLICE_WARMUP),
                )
            }
            (Sampler::Smc, _) => self.explore(),
            (Sampler::Subsampled, _) => self.subsample(),
            (Sampler::Rwm, _) => self.random_walk(),
            (Sampler::Mala, _) => {
                // An independent draw takes about d^(1/3) steps, and MALA's h is the square of a leapfrog step.
                let thin = (dimension as f64).cbrt().ceil() as u64 + 1;
                let warmup = if self.course.from_mode { 500 } else { 2000 } * thin;
                self.hamiltonian(
                    OneStep::default(),
                    step_size.map(f64::sqrt),
                    self.exact_settings(thin, warmup),
                )
            }
            _ => {
                // On a surrogate, warm-up costs little, and a stiff row has misled the mode's curvature. A posterior
                // that diverged is hard to learn too.
                let warmup = if self.course.from_mode && !self.course.corrected && !self.recentres()
                {
                    NUTS_WARMUP_FROM_MODE
                } else if self.course.corrected || self.course.retries > 0 {
                    2 * NUTS_WARMUP
                } else {
                    NUTS_WARMUP
                };
                self.hamiltonian(
                    NoUTurn::default(),
                    step_size,
                    self.exact_settings(1, warmup),
                )
            }
        }
    }

    /// The run's settings, with `thin` and `warmup` where the options have none.
    fn settings(&self, thin: u64, warmup: u64) -> Settings {
        let options = self.options;
        let is_on_trial =
            self.options.sampler == Sampler::Auto && self.course.sampler == Sampler::Subsampled;
        let patience = if self.may_turn_exact() || is_on_trial {
            PATIENCE_WITH_SG
        } else {
            DRAWS_PER_ESS
        };
        let cap = (patience * options.ess.max(400.0) / options.chains as f64) as u64;
        let room =
            MAX_VALUES / (options.chains * self.model.potential().names().len()).max(1) as u64;
        Settings::new(options.seed)
            .chains(options.chains)
            .draws(options.draws.unwrap_or(cap.max(1000).min(room).max(1)))
            .thin(options.thin.unwrap_or(thin))
            .warmup(options.warmup.unwrap_or(if self.course.warms_longer {
                LONGER_WARMUP * warmup.max(10)
            } else {
                warmup
            }))
    }

    /// Those of a sampler that reads every row at every step.
    pub(crate) fn exact_settings(&self, thin: u64, warmup: u64) -> Settings {
        self.costed_settings(thin, warmup, self.model.potential().rows())
    }

    /// Those of one whose step costs as much as so many `rows`.
    pub(crate) fn costed_settings(&self, thin: u64, warmup: u64, rows: usize) -> Settings {
        let potential = self.model.potential();
        let cost = potential.bulk_cost().unwrap_or(potential.dimension());
        let round = ROUND_CELLS.checked_div(rows.saturating_mul(cost));
        self.settings(thin, warmup)
            .round(round.map_or(BLIND_ROUND, |steps| steps.clamp(1, 100) as u64))
    }

    /// Whether warm-up chooses the coordinates, which it cannot under a step size or a metric that is given.
    fn recentres(&self) -> bool {
        let is_free = self.options.step_size.is_none() && self.options.precondition.is_none();
        is_free && !self.course.corrected && self.model.potential().hierarchy().is_some()
    }

    fn metric(&mut self) -> Result<Metric, Error> {
        Ok(match self.options.precondition {
            Some(Precondition::None) => self.model.units(),
            _ if !self.course.from_mode => Metric::default(),
            Some(Precondition::Diagonal) => self.mode()?.diagonal_metric(),
            Some(Precondition::Dense) | None => self.mode()?.metric.clone(),
        })
    }

    fn hamiltonian<R>(
        &mut self,
        trajectory: R,
        leapfrog_step: Option<f64>,
        settings: Settings,
    ) -> Result<Attempt, Error>
    where
        R: Trajectory + Clone + Send + Serialize + DeserializeOwned,
    {
        let target = self.posterior;
        // On a whitened normal, the best step falls as the fourth root of the dimension.
        let step_size = leapfrog_step.unwrap_or((target.0.dimension() as f64).powf(-0.25));
        let metric = if self.recentres() {
            Metric::default()
        } else {
            self.metric()?
        };
        let kernel = Hamiltonian::new(trajectory, step_size).with_metric(metric);
        if leapfrog_step.is_some() {
            return self.run(target, kernel, settings);
        }
        let mut kernel = kernel.adaptive();
        if self.options.precondition.is_some() {
            kernel.adaptation.metric = MetricKind::Fixed;
        }
        if let Some(&acceptance) = Tuner::RETRIES.iter().take(self.course.retries).next_back() {
            kernel.adaptation.acceptance = acceptance;
        }
        match self.course.corrected.then(|| self.surrogate()).flatten() {
            Some(surrogate) => self.run(surrogate, Corrected::new(kernel), settings),
            None if self.recentres() => self.run(target, Recentred::new(kernel), settings),
            None => self.run(target, kernel, settings),
        }
    }

    fn random_walk(&mut self) -> Result<Attempt, Error> {
        let (options, target) = (self.options, self.posterior);
        let dimension = target.0.dimension();
        // A walk takes about 3 d steps to cross a normal, and without a mode needs d crossings to learn its shape.
        let size = dimension as u64;
        let learning = if self.course.from_mode {
            0
        } else {
            1000 + 100 * size * size.min(100)
        };
        let settings = self.exact_settings(2 * size + 2, 1000 + 200 * size + learning);
        let scale = options
            .step_size
            .unwrap_or(RandomWalk::best_scale(dimension));
        let walk = RandomWalk::new(scale).with_metric(self.metric()?);
        if options.step_size.is_some() {
            return self.run(target, Metropolis::new(walk), settings);
        }
        let mut kernel = walk.adaptive();
        if options.precondition.is_some() {
            kernel.adaptation = mcmc::WalkTuner::scale_only();
        }
        self.run(target, kernel, settings)
    }

    fn stochastic(&mut self, method: Method) -> Result<Attempt, Error> {
        let plan = match self.plan.clone() {
            Some(plan) => plan,
            None => {
                let (plan, tried_before) = (self.make_plan(method)?, self.course.plan.is_some());
                self.plan = Some(plan.clone());
                if !tried_before && self.abandons_plan() {
                    return self.attempt();
                }
                plan
            }
        };
        self.course.plan = Some((plan.step_size, plan.rows_visited));
        let settings = self.settings(plan.relaxation_steps(), plan.warmup_steps());
        let mut attempt = self.run(self.model.potential(), plan.kernel(), settings)?;
        attempt.tuning.step_size = Some(plan.step_size);
        attempt.tuning.batch_size = Some(plan.batch_size);
        Ok(attempt)
    }

    /// A resumed fit takes its step size from the checkpoint, and repeats no trial.
    fn make_plan(&mut self, method: Method) -> Result<Plan, Error> {
        let (options, potential, laplace) = (self.options, self.model.potential(), self.mode()?);
        let wishes = Wishes {
            tolerance: options.tolerance,
            method,
            gradient: options.gradient.unwrap_or_default(),
            step_size: options.step_size,
            batch_size: options.batch_size,
            metric: options.precondition.map(|_| self.metric()).transpose()?,
            most_rows: self.may_turn_exact().then_some(
                (SG_PASSES * potential.rows() as u64).min(self.course.sg_rows.unwrap_or(u64::MAX)),
            ),
        };
        self.enter(Phase::Tuning);
        let Some(saved) = self.course.plan else {
            return Ok(Plan::new(potential, laplace, &wishes, options.seed)?);
        };
        let mut plan = Plan::predicted(potential, laplace, &wishes, options.seed)?;
        (plan.step_size, plan.rows_visited) = saved;
        Ok(plan)
    }
}

impl<'a, 's> Fitting<'a, 's> {
    /// Where the chains begin: apart, and in every mode that is known.
    pub(crate) fn starts<'b>(&mut self) -> Result<Start<'b>, Error>
    where
        'a: 'b,
        's: 'b,
    {
        if let Some(given) = &self.start {
            return Ok(given.clone());
        }
        if let Some(survey) = &self.course.survey {
            return Ok(survey.start());
        }
        if let Some(own) = self.model.own_sampler() {
            return Ok(Start::random(|rng| {
                let mut theta = own.centre();
                own.step(&mut theta, rng);
                theta
            }));
        }
        if self.course.from_mode {
            return Ok(self.mode()?.start());
        }
        let potential = self.posterior.0;
        Ok(mcmc::dispersed_or_prior(
            self.posterior,
            potential.dimension(),
            |rng| potential.coordinates_of(&potential.generative()?.draw_prior(rng)?),
        ))
    }
}
