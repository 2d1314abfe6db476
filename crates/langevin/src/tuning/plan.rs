//! The choice of batch and step: predicted at the mode, then checked and tightened on short runs.

use mc_core::{Bias, Draws, Run, RunError, RunFacts, Settings, Step, StepError, Stream};
use mcmc::{Metric, linalg::symmetric_eigen};
use serde::{Deserialize, Serialize};

use super::method::{Chosen, Curvatures, Method};
use crate::laplace::spectrum;
use crate::{Error, GradientEstimator, Laplace, Minibatch, Potential, Unadjusted};

/// The share of the tolerance that the predicted bias may take.
const AIM: f64 = 0.2;
/// The share of it that a trial's measured bias may take.
const ACCEPTED: f64 = 0.5;
/// Pairs of gradients from which the noise is measured.
const NOISE_PROBES: usize = 64;
/// Below this, a step's fixed costs outweigh its rows.
const SMALLEST_BATCH: usize = 32;
/// A trial's length in each of its chains, in relaxation times.
const TRIAL_LENGTH: u64 = 120;
/// A run to an ESS of 1000 and the trial before it take about this many relaxation times, over all chains.
const RUN_LENGTH: f64 = 2700.0;
/// Settings that are this much dearer than the first are given up on.
const MOST_TIGHTENING: f64 = 100.0;
/// A chain that needs more steps to forget its past is told so by the verdict, instead of running
/// without end.
const MAX_RELAXATION_STEPS: u64 = 2000;

/// How a minibatch gradient is formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GradientKind {
    /// The scaled sum over the batch.
    Plain,
    /// With control variates about the mode.
    ControlVariates,
    /// The same, with rows picked by their leverage.
    #[default]
    Preferential,
}

/// What a [`Plan`] is told. It chooses whatever is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wishes {
    /// The bias allowed: this many sds in any mean, and this share of any sd. The default is 0.1.
    pub tolerance: f64,
    /// The dynamics.
    pub method: Method,
    /// How gradients are formed.
    pub gradient: GradientKind,
    /// The step size h, in the whitened coordinates of the metric. A plan never tightens one that is given.
    pub step_size: Option<f64>,
    /// The rows in a batch.
    pub batch_size: Option<usize>,
    /// The preconditioner. The default is the one of the [`Laplace`] approximation.
    pub metric: Option<Metric>,
    /// The most row terms that trials and runs may evaluate, such as where another sampler would be the cheaper.
    pub most_rows: Option<u64>,
}

impl Default for Wishes {
    fn default() -> Self {
        Self {
            tolerance: 0.1,
            method: Method::default(),
            gradient: GradientKind::default(),
            step_size: None,
            batch_size: None,
            metric: None,
            most_rows: None,
        }
    }
}

/// A stochastic-gradient sampler tuned to one potential.
///
/// ```
/// use langevin::{Laplace, Plan, RowSum, Wishes};
///
/// let model = RowSum::new(1, 5000, |_, _| 0.0, |theta, row, weight, gradient| {
///     gradient[0] += weight * (theta[0] - (row % 7) as f64);
///     f64::NAN // gradients are enough
/// });
/// let laplace = Laplace::find(&model, &[0.0])?;
/// let mut plan = Plan::new(&model, &laplace, &Wishes { tolerance: 0.02, ..Wishes::default() }, 1)?;
/// let draws = plan.run(|plan| {
///     let settings = mc_core::Settings::new(1).warmup(plan.warmup_steps()).thin(plan.relaxation_steps());
///     mc_core::sample(&model, plan.kernel(), laplace.start(), settings)
/// })?;
/// assert!(draws.facts.bias.unwrap().is_tolerable());
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    /// The step size.
    pub step_size: f64,
    /// The rows in a batch.
    pub batch_size: usize,
    /// Row terms evaluated so far in planning, and in runs that were thrown away.
    pub rows_visited: u64,
    pub(super) wishes: Wishes,
    /// The mode, and the metric of the normal approximation there.
    pub(super) centre: Vec<f64>,
    pub(super) spread: Metric,
    metric: Metric,
    pub(super) estimator: Minibatch,
    pub(super) curvatures: Curvatures,
    smallest_step: f64,
    passed_trial: bool,
}

impl Plan {
    /// Weighs the rows, measures the gradient noise near the mode, and picks the batch and step at which
    /// a normal target would use a fifth of the tolerance. Then it makes short trials, and shortens the step
    /// until one measures under half the tolerance.
    ///
    /// # Errors
    /// If a wish makes no sense, or the step size given is unstable at the mode.
    pub fn new(
        potential: &dyn Potential,
        laplace: &Laplace,
        wishes: &Wishes,
        seed: u64,
    ) -> Result<Self, Error> {
        let _span = tracing::debug_span!("plan").entered();
        let mut plan = Self::predicted(potential, laplace, wishes, seed)?;
        let mut seeds = Stream::substream(seed, 0, 1);
        // By chance alone, the largest of 2 d estimates is about this many standard errors too high.
        let chance = (2.0 * (2.0 * potential.dimension() as f64).ln())
            .sqrt()
            .max(2.0);
        while wishes.step_size.is_none() && plan.is_affordable(plan.step_size) {
            let settings = Settings::new(seeds.below(usize::MAX) as u64)
                .warmup(plan.warmup_steps() / 2)
                .draws(TRIAL_LENGTH * plan.relaxation_steps());
            let mut trial = Run::new(
                potential,
                plan.kernel(),
                laplace.start(),
                |_: &[f64], _: &Step| (),
                settings,
            )?;
            let measured = match trial.finish() {
                Ok(()) => trial
                    .facts()
                    .bias
                    .map_or(f64::INFINITY, |bias| bias.largest(chance)),
                Err(error) if error.is_unstable() => f64::INFINITY,
                Err(error) => return Err(error.into()),
            };
            plan.charge(&trial.facts());
            tracing::debug!(plan.step_size, plan.batch_size, bias = measured, "trial");
            plan.passed_trial = measured <= ACCEPTED * wishes.tolerance;
            if plan.passed_trial || !plan.tighten(measured) {
                break;
            }
        }
        Ok(plan)
    }

    /// The plan before any trial. Setting the step size of a plan that was made earlier gives that plan
    /// again, as resuming a run needs.
    ///
    /// # Errors
    /// As [`Plan::new`].
    pub fn predicted(
        potential: &dyn Potential,
        laplace: &Laplace,
        wishes: &Wishes,
        seed: u64,
    ) -> Result<Self, Error> {
        let (dimension, rows, method) = (
            potential.dimension(),
            potential.rows().max(1),
            wishes.method,
        );
        StepError::check_positive("tolerance", wishes.tolerance)?;
        let metric = wishes
            .metric
            .clone()
            .unwrap_or_else(|| laplace.metric.clone());
        StepError::check_dimension(metric.dimension(), dimension)?;
        let mut rows_visited = 0;
        let values = match (&laplace.hessian, &wishes.metric) {
            (Some(_), None) => Some(ndarray::array![1.0]),
            (Some(hessian), Some(metric)) => {
                let factor = metric.factor(dimension);
                symmetric_eigen(factor.t().dot(hessian).dot(&factor).view())
                    .map(|(values, _)| values)
            }
            (None, _) => {
                rows_visited += (spectrum::STEPS * rows) as u64;
                spectrum::curvatures(potential, &laplace.mode, &metric)
            }
        };
        let values = values.ok_or(Error::NoMode)?;
        let steepest = values[values.len() - 1];
        let curvatures = Curvatures {
            flattest: values[0].max(f64::EPSILON * steepest),
            steepest,
        };
        let limit = method.limit(curvatures);
        if let Some(step_size) = wishes.step_size {
            StepError::check_positive("step size", step_size)?;
            if step_size >= limit * (1.0 - 1e-9) {
                return Err(Error::Unstable { step_size, limit });
            }
        }

        let probe_size = wishes.batch_size.unwrap_or(
            (4 * dimension)
                .clamp(SMALLEST_BATCH, 4096)
                .min(rows / 2)
                .max(1),
        );
        let mut estimator = Minibatch::new(probe_size);
        if wishes.gradient != GradientKind::Plain {
            estimator = estimator.with_control_variates(potential, &laplace.mode)?;
            rows_visited += rows as u64;
        }
        if wishes.gradient == GradientKind::Preferential && probe_size < rows {
            let (importance, visited) = laplace.row_importance(potential);
            (estimator, rows_visited) = (
                estimator.with_importance(importance)?,
                rows_visited + visited,
            );
        }
        let (noise, visited) =
            gradient_noise(potential, laplace, &metric, estimator.clone(), seed)?;

        // Half of what is aimed at goes to the discretisation, and half to the noise; but the kinetic
        // dynamics needs nothing for the first.
        let aim = AIM * wishes.tolerance;
        let noise_aim = if method == Method::Kinetic {
            aim
        } else {
            aim / 2.0
        };
        let longest = wishes
            .step_size
            .unwrap_or(method.step_for(aim / 2.0, curvatures));
        let rows_per_step = noise * probe_size as f64 * method.noise_bias(curvatures) / noise_aim;
        let wanted = wishes
            .batch_size
            .unwrap_or(((rows_per_step * longest).ceil() as usize).max(SMALLEST_BATCH));
        // Rows in order and once each cost a third as much, and bring no noise.
        let batch_size = if wishes.batch_size.is_none() && wanted > rows / 3 {
            rows
        } else {
            wanted.min(rows)
        };
        let quiet = wishes.step_size.is_some() || batch_size == rows;
        let step_size = if quiet {
            longest
        } else {
            longest.min(batch_size as f64 / rows_per_step)
        };
        Ok(Self {
            step_size,
            batch_size,
            rows_visited: rows_visited + visited,
            wishes: wishes.clone(),
            centre: laplace.mode.clone(),
            spread: laplace.metric.clone(),
            metric,
            estimator,
            curvatures,
            passed_trial: false,
            smallest_step: wishes.step_size.unwrap_or(step_size / MOST_TIGHTENING),
        })
    }

    /// The kernel to run.
    pub fn kernel(&self) -> Unadjusted<Chosen, Minibatch> {
        Unadjusted::new(
            self.wishes.method.dynamics(self.curvatures),
            self.estimator.clone().with_size(self.batch_size),
            self.step_size,
        )
        .with_metric(self.metric.clone())
        .with_tolerance(self.wishes.tolerance)
    }

    /// The steps in which the slowest direction forgets its past by a factor of e, and so a good thinning.
    /// It is at most 2000.
    pub fn relaxation_steps(&self) -> u64 {
        ((self.wishes.method.relaxation_time(self.curvatures) / self.step_size).ceil() as u64)
            .clamp(1, MAX_RELAXATION_STEPS)
    }

    /// Enough steps of warm-up from [`Laplace::start`].
    pub fn warmup_steps(&self) -> u64 {
        40 * self.relaxation_steps()
    }

    /// Calls `attempt` to make a run, and again with a shorter step for as long as the run's bias, at the
    /// 5% and 95% points too, is beyond the tolerance or it is unstable. The draws' facts count all rows visited in planning.
    ///
    /// # Errors
    /// Those of the last attempt.
    pub fn run(
        &mut self,
        mut attempt: impl FnMut(&Self) -> Result<Draws, RunError>,
    ) -> Result<Draws, RunError> {
        loop {
            let outcome = attempt(self);
            if !self.review(outcome.as_ref()) {
                return outcome.map(|mut draws| {
                    draws.facts.warmup.rows += self.rows_visited;
                    draws
                });
            }
        }
    }

    /// The judgement of [`run`](Self::run) on one attempt: shortens the step and returns true if another is called for.
    pub fn review(&mut self, outcome: Result<&Draws, &RunError>) -> bool {
        let measured = match outcome {
            Ok(draws) => draws
                .facts
                .bias
                .as_ref()
                .map(in_the_tails)
                .filter(|&size| size > self.wishes.tolerance),
            Err(error) => error.is_unstable().then_some(f64::INFINITY),
        };
        let before = self.rows_visited;
        if let Ok(draws) = outcome {
            self.charge(&draws.facts);
        }
        let again = measured.is_some_and(|measured| self.tighten(measured));
        if !again {
            // A run that is kept counts its own rows.
            self.rows_visited = before;
        } else {
            tracing::debug!(
                bias = measured,
                self.step_size,
                "running again with a shorter step"
            );
        }
        again
    }

    /// Whether a trial found the bias well within the tolerance.
    pub fn passed_trial(&self) -> bool {
        self.passed_trial
    }

    fn is_affordable(&self, step_size: f64) -> bool {
        let steps = RUN_LENGTH * self.wishes.method.relaxation_time(self.curvatures) / step_size;
        // A row is evaluated at the chain and at the centre, and every other time for the shadow too.
        let rows = self.rows_visited as f64 + 3.0 * steps * self.batch_size as f64;
        self.wishes.most_rows.is_none_or(|most| rows <= most as f64)
    }

    fn charge(&mut self, facts: &RunFacts) {
        self.rows_visited += facts.warmup.rows + facts.sampling.rows;
    }

    /// Shortens the step after a bias of `measured`. Returns false if it cannot.
    fn tighten(&mut self, measured: f64) -> bool {
        // A large bias falls much faster than the step does, so a first cut must not be too deep.
        let shorter = self.step_size * (AIM * self.wishes.tolerance / measured).clamp(0.45, 0.7);
        let possible = shorter >= self.smallest_step
            && self.relaxation_steps() < MAX_RELAXATION_STEPS
            && self.is_affordable(shorter);
        if possible {
            self.step_size = shorter;
        }
        possible
    }
}

/// The largest bias of a 5% or 95% point, in sds. An estimate gets the benefit of its error, but never of more than
/// half of itself, since one that rests on a few rare kicks vouches for nothing.
fn in_the_tails(bias: &Bias) -> f64 {
    /// The 95% point of a standard normal.
    const Z: f64 = 1.645;
    let size = |(bias, error): (&f64, &f64)| (bias.abs() - error).max(0.5 * bias.abs());
    let means = bias.mean.iter().zip(&bias.mean_error).map(size);
    let sds = bias.sd.iter().zip(&bias.sd_error).map(size);
    means
        .zip(sds)
        .map(|(mean, sd)| mean + Z * sd)
        .fold(bias.largest(Bias::BENEFIT_OF_DOUBT), f64::max)
}

/// The variance of a whitened gradient estimate near the mode, averaged over directions, and the rows
/// visited to find it.
fn gradient_noise(
    potential: &dyn Potential,
    laplace: &Laplace,
    metric: &Metric,
    mut estimator: Minibatch,
    seed: u64,
) -> Result<(f64, u64), StepError> {
    let (mut rng, mut visited, mut squares) = (Stream::substream(seed, 0, 0), 0, Vec::new());
    estimator.start(potential, &laplace.mode)?;
    for _ in 0..NOISE_PROBES {
        let theta = laplace.draw(1.0, &mut rng);
        let [first, second] = [(); 2].map(|()| {
            let (mut gradient, mut white) = (theta.clone(), theta.clone());
            visited += estimator
                .estimate(potential, &theta, &mut gradient, &mut rng)
                .rows;
            estimator.next_batch(potential, &theta, &mut rng);
            metric.whiten_gradient(&gradient, &mut white);
            ndarray::Array1::from(white)
        });
        squares.push((first - second).pow2().sum() / (2 * theta.len()) as f64);
    }
    // The approximation reaches places that the posterior does not, where the noise can be anything. The
    // trials catch what this leaves out.
    squares.sort_by(f64::total_cmp);
    let ceiling = 10.0 * squares[NOISE_PROBES * 3 / 4];
    Ok((
        squares
            .iter()
            .map(|square| square.min(ceiling))
            .sum::<f64>()
            / NOISE_PROBES as f64,
        visited,
    ))
}
