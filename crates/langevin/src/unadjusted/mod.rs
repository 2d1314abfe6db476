//! A dynamics and a gradient estimator, joined into a kernel.

mod history;
pub(crate) mod shadow;

use std::f64::consts::FRAC_1_SQRT_2;

use mc_core::{Kernel, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup};
use mcmc::Metric;
use serde::{Deserialize, Serialize};

use crate::{Dynamics, Exact, GradientEstimator, Inputs, Minibatch, Overdamped, Pace, Schedule};
use history::History;
use shadow::Comparison;

/// The steps for which each of the two extreme states is open to change, so that they come from separate excursions.
const TURN: u64 = 256;

/// The unadjusted Langevin algorithm: Langevin steps with the exact gradient, for any
/// [`Gradient`](mc_core::Gradient) target.
///
/// ```
/// use mc_core::{Settings, Start, with_gradient};
///
/// let normal = with_gradient(|x, gradient| {
///     gradient[0] = -x[0];
///     -0.5 * x[0] * x[0]
/// });
/// let settings = Settings::new(1).draws(20_000);
/// let draws = mc_core::sample(&normal, langevin::ula(1.0), Start::at([0.0]), settings)?;
/// // At h = 1 the variance is 4/3, not 1: that is the price of never rejecting. The run knows.
/// assert!((draws.pooled("x[1]").unwrap().var(1.0) - 4.0 / 3.0).abs() < 0.05);
/// assert!(!draws.facts.bias.unwrap().is_tolerable());
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn ula(step_size: impl Into<Schedule>) -> Unadjusted<Overdamped, Exact> {
    Unadjusted::new(Overdamped, Exact, step_size)
}

/// Stochastic-gradient Langevin dynamics with plain minibatches, for any
/// [`Potential`](crate::Potential). [`sample`](crate::sample) chooses the settings instead.
pub fn sgld(
    step_size: impl Into<Schedule>,
    batch_size: usize,
) -> Unadjusted<Overdamped, Minibatch> {
    Unadjusted::new(Overdamped, Minibatch::new(batch_size), step_size)
}

/// The kernel that moves by the dynamics `D` on gradients from `G`, and never rejects.
///
/// It measures its own bias: a shadow chain follows the same noise at twice the step size, for half as
/// many gradients again, and the difference between the two is left in
/// [`RunFacts::bias`](mc_core::RunFacts) for the verdict.
///
/// A chain that overflows, leaves the support or settles into swinging across the mode ends with
/// [`StepError::Unstable`], which names the step size. Very noisy gradients can hide a swing, which then
/// shows as bias.
#[derive(Clone, Debug)]
pub struct Unadjusted<D, G> {
    dynamics: D,
    estimator: G,
    schedule: Schedule,
    temperature: f64,
    metric: Metric,
    /// Absent if the bias is not measured.
    tolerance: Option<f64>,
    shadow_dynamics: D,
    memory: Memory,
}

/// The plain part of an [`Unadjusted`] kernel's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    steps: u64,
    history: History,
    comparison: Comparison,
    /// Where the chain stood after its last step, to tell whether something else has moved it.
    last: Vec<f64>,
    shadow: Vec<f64>,
    shadow_state: Following,
    /// The first half of the shadow's step: its whitened gradient, its noise and its step size.
    shadow_gradient: Vec<f64>,
    shadow_noise: Vec<f64>,
    shadow_step: Option<f64>,
    noise: Vec<f64>,
    /// Holds the gradient, and later the move, in the target's coordinates.
    colored: Vec<f64>,
    white_gradient: Vec<f64>,
    displacement: Vec<f64>,
    /// What is reported of the chain and of its shadow.
    reports: [Vec<f64>; 2],
    /// The steepest states since warm-up, each with its squared whitened gradient. The two take turns.
    extremes: [(f64, Vec<f64>); 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Following {
    /// The shadow starts from the chain at its next step.
    #[default]
    Rejoining,
    Yes,
    /// It overflowed after warm-up.
    Lost,
}

impl<D: Clone, G> Unadjusted<D, G> {
    /// The kernel at temperature 1, without a preconditioner, whose bias is judged against 0.1.
    pub fn new(dynamics: D, estimator: G, step_size: impl Into<Schedule>) -> Self {
        Self {
            shadow_dynamics: dynamics.clone(),
            dynamics,
            estimator,
            schedule: step_size.into(),
            temperature: 1.0,
            metric: Metric::default(),
            tolerance: Some(0.1),
            memory: Memory::default(),
        }
    }

    /// Targets exp(-U / `temperature`).
    pub fn with_temperature(self, temperature: f64) -> Self {
        Self {
            temperature,
            ..self
        }
    }

    /// Preconditions by `metric`: the step size then applies in its whitened coordinates.
    pub fn with_metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Allows a bias of `tolerance` sds in any mean, and of that share in any sd.
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self {
            tolerance: Some(tolerance),
            ..self
        }
    }

    /// Runs no shadow. A step is then a third cheaper, and a clean verdict says nothing about bias.
    pub fn without_bias_estimate(self) -> Self {
        Self {
            tolerance: None,
            ..self
        }
    }
}

impl<D: Dynamics, G> Unadjusted<D, G> {
    #[inline]
    fn transition<T: ?Sized>(
        &mut self,
        target: &T,
        theta: &mut [f64],
        rng: &mut Stream,
        warming_up: bool,
    ) -> Result<Step, StepError>
    where
        G: GradientEstimator<T>,
    {
        let pace = Pace {
            step_size: self.schedule.at(self.memory.steps),
            temperature: self.temperature,
        };
        let shadowed = self.tolerance.is_some() && self.memory.shadow_state != Following::Lost;
        let mut cost = Step::default();
        if shadowed && self.memory.shadow_step.is_none() {
            cost = self.open_shadow_step(target, theta, rng);
        }
        let memory = &mut self.memory;
        for part in [
            self.estimator
                .estimate(target, theta, &mut memory.colored, rng),
            self.estimator.next_batch(target, theta, rng),
        ] {
            (cost.rows, cost.evaluations) =
                (cost.rows + part.rows, cost.evaluations + part.evaluations);
        }
        self.metric
            .whiten_gradient(&memory.colored, &mut memory.white_gradient);
        rng.fill_normal(&mut memory.noise);
        let inputs = Inputs {
            position: theta,
            gradient: &memory.white_gradient,
            noise: &memory.noise,
            pace,
        };
        self.dynamics.advance(inputs, &mut memory.displacement);
        self.metric.color(&memory.displacement, &mut memory.colored);
        memory.steps += 1;
        if !memory.history.stays_stable(&mut memory.displacement, pace) {
            return Err(StepError::Unstable {
                step_size: pace.step_size,
            });
        }
        theta
            .iter_mut()
            .zip(&memory.colored)
            .for_each(|(theta, change)| *theta += change);
        if shadowed {
            self.follow(target, theta, pace, warming_up);
        }
        Ok(Step {
            step_size: pace.step_size,
            acceptance: 1.0,
            accepted: true,
            ..cost
        })
    }

    /// Takes the shadow's gradient on the batch that the chain is about to use.
    fn open_shadow_step<T: ?Sized>(&mut self, target: &T, theta: &[f64], rng: &mut Stream) -> Step
    where
        G: GradientEstimator<T>,
    {
        let memory = &mut self.memory;
        if memory.shadow_state == Following::Rejoining {
            memory.shadow.copy_from_slice(theta);
            self.shadow_dynamics.clone_from(&self.dynamics);
            memory.shadow_state = Following::Yes;
        }
        let cost = self
            .estimator
            .estimate(target, &memory.shadow, &mut memory.colored, rng);
        self.metric
            .whiten_gradient(&memory.colored, &mut memory.shadow_gradient);
        cost
    }

    /// Every second time, moves the shadow by the last two steps' noise and compares it with the chain.
    fn follow<T: ?Sized>(&mut self, target: &T, theta: &[f64], pace: Pace, warming_up: bool)
    where
        G: GradientEstimator<T>,
    {
        let memory = &mut self.memory;
        memory.last.copy_from_slice(theta);
        let Some(first_step) = memory.shadow_step.take() else {
            std::mem::swap(&mut memory.shadow_noise, &mut memory.noise);
            memory.shadow_step = Some(pace.step_size);
            return;
        };
        memory
            .shadow_noise
            .iter_mut()
            .zip(&memory.noise)
            .for_each(|(sum, z)| *sum = (*sum + z) * FRAC_1_SQRT_2);
        let pace = Pace {
            step_size: first_step + pace.step_size,
            ..pace
        };
        let inputs = Inputs {
            position: &memory.shadow,
            gradient: &memory.shadow_gradient,
            noise: &memory.shadow_noise,
            pace,
        };
        self.shadow_dynamics
            .advance(inputs, &mut memory.displacement);
        self.metric.color(&memory.displacement, &mut memory.colored);
        memory
            .shadow
            .iter_mut()
            .zip(&memory.colored)
            .for_each(|(theta, change)| *theta += change);
        if !memory
            .displacement
            .iter()
            .all(|change| change.abs() < 1e100)
        {
            memory.shadow_state = if warming_up {
                Following::Rejoining
            } else {
                Following::Lost
            };
        } else if !warming_up {
            let [ours, theirs] = &mut memory.reports;
            self.estimator.report(target, theta, ours);
            self.estimator.report(target, &memory.shadow, theirs);
            memory.comparison.push(ours, theirs);
            let gradient = ndarray::aview1(&memory.white_gradient);
            let steepness = gradient.dot(&gradient);
            let extreme = &mut memory.extremes[(memory.steps / TURN % 2) as usize];
            if steepness > extreme.0 {
                extreme.0 = steepness;
                extreme.1.copy_from_slice(theta);
            }
        }
    }

    fn rejoin(&mut self) {
        if self.memory.shadow_state == Following::Yes {
            (self.memory.shadow_state, self.memory.shadow_step) = (Following::Rejoining, None);
        }
    }
}

impl<T: ?Sized, D: Dynamics, G: GradientEstimator<T>> Kernel<T> for Unadjusted<D, G> {
    type State = [f64];

    fn start(&mut self, target: &T, theta: &[f64]) -> Result<(), StepError> {
        self.schedule.check()?;
        StepError::check_positive("temperature", self.temperature)?;
        StepError::check_positive("tolerance", self.tolerance.unwrap_or(1.0))?;
        StepError::check_dimension(self.metric.dimension(), theta.len())?;
        if self.dynamics.reads_position() && self.metric.dimension().is_some() {
            return Err(StepError::Invalid(
                "a dynamics that depends on the position takes no metric".into(),
            ));
        }
        let (normals, memory) = (self.dynamics.start(theta.len())?, &mut self.memory);
        self.shadow_dynamics.start(theta.len())?;
        let shadow_parts = [
            &mut memory.last,
            &mut memory.shadow,
            &mut memory.shadow_gradient,
        ];
        for buffer in [
            &mut memory.colored,
            &mut memory.white_gradient,
            &mut memory.displacement,
        ]
        .into_iter()
        .chain(shadow_parts)
        {
            buffer.resize(theta.len(), 0.0);
        }
        memory.noise.resize(normals, 0.0);
        memory.shadow_noise.resize(normals, 0.0);
        memory.history.last_move.resize(theta.len(), 0.0);
        // Where another kernel has moved the chain, the shadow moves with it.
        for ((shadow, last), now) in memory.shadow.iter_mut().zip(&mut memory.last).zip(theta) {
            *shadow += now - std::mem::replace(last, *now);
        }
        self.estimator.start(target, theta)?;
        if self.tolerance.is_some() {
            for (report, (_, extreme)) in memory.reports.iter_mut().zip(&mut memory.extremes) {
                self.estimator.report(target, theta, report);
                extreme.resize(theta.len(), 0.0);
            }
            memory.comparison.resize(memory.reports[0].len());
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self, target: &T, theta: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        self.transition(target, theta, rng, false)
    }

    fn warm_up(
        &mut self,
        target: &T,
        theta: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        // A shadow that was thrown far on the way in from the start says nothing about the bias.
        if at.step == at.total / 2 {
            self.rejoin();
        }
        self.transition(target, theta, rng, true)
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::StepSize]
    }

    fn describe(&self, facts: &mut RunFacts) {
        let own = self
            .tolerance
            .and_then(|tolerance| match self.memory.shadow_state {
                Following::Lost => Some(shadow::broken(tolerance)),
                _ => self.memory.comparison.bias(tolerance),
            });
        if let Some(own) = own {
            shadow::add_bias(facts, own);
        }
        let seen = self
            .memory
            .extremes
            .iter()
            .filter(|extreme| extreme.0 > 0.0);
        facts.extremes.extend(seen.map(|extreme| extreme.1.clone()));
    }
}

impl<D: Resumable, G: Resumable> Resumable for Unadjusted<D, G> {
    type Saved = ([D::Saved; 2], G::Saved, Memory);

    fn save(&self) -> Self::Saved {
        (
            [self.dynamics.save(), self.shadow_dynamics.save()],
            self.estimator.save(),
            self.memory.clone(),
        )
    }

    fn restore(&mut self, ([dynamics, shadow_dynamics], estimator, memory): Self::Saved) {
        self.dynamics.restore(dynamics);
        self.shadow_dynamics.restore(shadow_dynamics);
        self.estimator.restore(estimator);
        self.memory = memory;
    }
}
