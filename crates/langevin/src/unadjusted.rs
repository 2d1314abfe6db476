//! A dynamics and a gradient estimator, joined into a kernel.

use mc_core::{Kernel, Resumable, Statistic, Step, StepError, Stream};
use mcmc::Metric;
use serde::{Deserialize, Serialize};

use crate::{Dynamics, Exact, GradientEstimator, Minibatch, Overdamped, Pace, Schedule};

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
/// // At h = 1 the variance is 4/3, not 1: that is the price of never rejecting.
/// assert!((draws.pooled("x[1]").unwrap().var(1.0) - 4.0 / 3.0).abs() < 0.05);
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn ula(step_size: impl Into<Schedule>) -> Unadjusted<Overdamped, Exact> {
    Unadjusted::new(Overdamped, Exact, step_size)
}

/// Stochastic-gradient Langevin dynamics with plain minibatches, for any
/// [`Potential`](crate::Potential). [`SgldPlan`](crate::SgldPlan) chooses the settings instead.
pub fn sgld(
    step_size: impl Into<Schedule>,
    batch_size: usize,
) -> Unadjusted<Overdamped, Minibatch> {
    Unadjusted::new(Overdamped, Minibatch::new(batch_size), step_size)
}

/// The kernel that moves by the dynamics `D` on gradients from `G`, and never rejects.
///
/// A chain that overflows, leaves the support or settles into swinging across the mode ends with
/// [`StepError::Unstable`], which names the step size. Very noisy gradients can hide a swing;
/// [`SgldPlan`](crate::SgldPlan) checks the step against the curvature instead.
#[derive(Clone, Debug)]
pub struct Unadjusted<D, G> {
    dynamics: D,
    estimator: G,
    schedule: Schedule,
    temperature: f64,
    metric: Metric,
    history: History,
    /// Holds the gradient, and later the move, in the target's coordinates.
    colored: Vec<f64>,
    white_gradient: Vec<f64>,
    displacement: Vec<f64>,
}

impl<D, G> Unadjusted<D, G> {
    /// The kernel at temperature 1, without a preconditioner.
    pub fn new(dynamics: D, estimator: G, step_size: impl Into<Schedule>) -> Self {
        Self {
            dynamics,
            estimator,
            schedule: step_size.into(),
            temperature: 1.0,
            metric: Metric::default(),
            history: History::default(),
            colored: Vec::new(),
            white_gradient: Vec::new(),
            displacement: Vec::new(),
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
}

impl<T: ?Sized, D: Dynamics, G: GradientEstimator<T>> Kernel<T> for Unadjusted<D, G> {
    type State = [f64];

    fn start(&mut self, target: &T, theta: &[f64]) -> Result<(), StepError> {
        self.schedule.check()?;
        StepError::check_positive("temperature", self.temperature)?;
        StepError::check_dimension(self.metric.dimension(), theta.len())?;
        let last = &mut self.history.last_move;
        for buffer in [
            &mut self.colored,
            &mut self.white_gradient,
            &mut self.displacement,
            last,
        ] {
            buffer.resize(theta.len(), 0.0);
        }
        self.estimator.start(target, theta)
    }

    #[inline]
    fn step(&mut self, target: &T, theta: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        let step_size = self.schedule.at(self.history.steps);
        let pace = Pace {
            step_size,
            temperature: self.temperature,
        };
        let cost = self
            .estimator
            .estimate(target, theta, &mut self.colored, rng);
        self.metric
            .whiten_gradient(&self.colored, &mut self.white_gradient);
        self.dynamics
            .advance(&self.white_gradient, pace, rng, &mut self.displacement);
        self.metric.color(&self.displacement, &mut self.colored);
        if !self.history.stays_stable(&mut self.displacement, pace) {
            return Err(StepError::Unstable { step_size });
        }
        theta
            .iter_mut()
            .zip(&self.colored)
            .for_each(|(theta, change)| *theta += change);
        Ok(Step {
            step_size,
            acceptance: 1.0,
            accepted: true,
            ..cost
        })
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::StepSize]
    }
}

impl<D: Resumable, G: Resumable> Resumable for Unadjusted<D, G> {
    type Saved = (D::Saved, G::Saved, History);

    fn save(&self) -> Self::Saved {
        (
            self.dynamics.save(),
            self.estimator.save(),
            self.history.clone(),
        )
    }

    fn restore(&mut self, (dynamics, estimator, history): Self::Saved) {
        self.dynamics.restore(dynamics);
        self.estimator.restore(estimator);
        self.history = history;
    }
}

/// The recent moves, watched for instability.
///
/// Where the gradient is bounded, as in logistic regression, too large a step does not overflow: each
/// move just undoes the last. The regression of a move on the one before is -h λ / 4 along a
/// direction of curvature λ, so it reaches -1 where stability ends. Gradient noise blurs such a
/// swing, so a milder slope counts too once the moves dwarf the noise that the dynamics injects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    steps: u64,
    last_move: Vec<f64>,
    products: f64,
    squares: f64,
}

impl History {
    /// The sums remember about 500 steps.
    const MEMORY: f64 = 0.998;
    const FIRST_VERDICT: u64 = 32;
    const UNSTABLE_SLOPE: f64 = -0.98;
    /// A milder slope takes longer to tell from chance.
    const FIRST_BLURRED_VERDICT: u64 = 500;
    const BLURRED_SLOPE: f64 = -0.75;
    /// The mean square move, in units of h T, of exact gradients at `UNSTABLE_SLOPE`.
    const WILD_MOVE: f64 = 1.0 / (1.0 + Self::UNSTABLE_SLOPE);

    /// Takes the new move, leaving its buffer with other contents.
    #[inline]
    fn stays_stable(&mut self, displacement: &mut Vec<f64>, pace: Pace) -> bool {
        let pairs = displacement.iter().zip(&self.last_move);
        let (product, square) = pairs.fold((0.0, 0.0), |(p, s), (new, old)| {
            (p + new * old, s + old * old)
        });
        self.products = Self::MEMORY * self.products + product;
        self.squares = Self::MEMORY * self.squares + square;
        self.steps += 1;
        std::mem::swap(displacement, &mut self.last_move);
        let swinging = self.products < Self::UNSTABLE_SLOPE * self.squares;
        let injected = pace.step_size * pace.temperature * displacement.len() as f64;
        let blurred = self.products < Self::BLURRED_SLOPE * self.squares
            && (1.0 - Self::MEMORY) * self.squares > Self::WILD_MOVE * injected;
        (self.products + self.squares).is_finite()
            && !(blurred && self.steps >= Self::FIRST_BLURRED_VERDICT)
            && !(swinging && self.steps >= Self::FIRST_VERDICT)
    }
}
