//! Samplers that follow the gradient: MALA, HMC and NUTS.
//!
//! All three draw a momentum p ~ N(0, I) in the whitened coordinates of a [`Metric`], and move by
//! leapfrog steps that nearly conserve the energy H = -log π + |p|²/2. They differ in how many
//! steps they take and which point they keep.

mod fixed;
mod nuts;
mod phase;

use mc_core::{Adaptive, Gradient, Kernel, RunFacts, Statistic, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use crate::{Metric, Tuner};
pub use fixed::{Jittered, OneStep};
pub use nuts::NoUTurn;
use phase::{Leapfrog, Phase};

/// NUTS that tunes its step size and metric in warm-up: the sampler to try first.
///
/// ```
/// use mc_core::{Settings, Start, with_gradient};
///
/// // Sds of 1000 and 0.001: nothing needs rescaling by hand.
/// let target = with_gradient(|x, gradient| {
///     gradient.copy_from_slice(&[-x[0] / 1e6, -x[1] * 1e6]);
///     0.5 * (x[0] * gradient[0] + x[1] * gradient[1])
/// });
/// let draws = mc_core::sample(&target, mcmc::nuts(), Start::dispersed(2), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().std(1.0) / 1000.0 - 1.0).abs() < 0.1);
/// # Ok::<(), mc_core::RunError>(())
/// ```
///
/// A closure over plain numbers has no gradient, and the compiler says what to do instead:
///
/// ```compile_fail,E0277
/// use mc_core::{Settings, Start};
///
/// mc_core::sample(&|x: &[f64]| -x[0] * x[0], mcmc::nuts(), Start::dispersed(1), Settings::new(1));
/// ```
pub fn nuts() -> Tuned<NoUTurn> {
    Hamiltonian::new(NoUTurn::default(), FIRST_STEP_SIZE).adaptive()
}

/// Hamiltonian Monte Carlo with trajectories of about a quarter period of a whitened normal, tuned in
/// warm-up. It is used as [`nuts`] is.
pub fn hmc() -> Tuned<Jittered> {
    Hamiltonian::new(Jittered::default(), FIRST_STEP_SIZE).adaptive()
}

/// The Metropolis-adjusted Langevin algorithm, tuned in warm-up. It is used as [`nuts`] is, but needs
/// several times the warm-up and the draws.
pub fn mala() -> Tuned<OneStep> {
    Hamiltonian::new(OneStep::default(), FIRST_STEP_SIZE).adaptive()
}

const FIRST_STEP_SIZE: f64 = 0.25;

/// A [`Hamiltonian`] kernel with its warm-up.
pub type Tuned<R> = Adaptive<Hamiltonian<R>, Tuner>;

/// How far to integrate and which point to keep: [`NoUTurn`], [`Jittered`] or [`OneStep`].
pub trait Trajectory: private::Rule {}

impl<R: private::Rule> Trajectory for R {}

mod private {
    use super::*;

    pub trait Rule {
        /// The acceptance rate that warm-up aims at by default.
        const ACCEPTANCE: f64;
        const STATISTICS: &[Statistic];

        fn start(&mut self, dimension: usize) -> Result<(), StepError>;

        /// Moves `at`, which has a fresh momentum, to the next state. In early warm-up there is a
        /// `budget` of doublings.
        fn travel<T: Gradient + ?Sized>(
            &mut self,
            leapfrog: &Leapfrog<'_, T>,
            at: &mut Phase,
            budget: u32,
            rng: &mut Stream,
        ) -> Step;

        fn max_depth(&self) -> Option<u32> {
            None
        }
    }
}

/// The kernel for a [`Trajectory`], at a given step size and metric.
///
/// ```
/// use mcmc::{Hamiltonian, MetricKind, NoUTurn};
///
/// // Careful NUTS for a hard posterior: deeper trees, smaller steps, and only a diagonal metric.
/// let mut kernel = Hamiltonian::new(NoUTurn::new(12), 0.1).adaptive();
/// kernel.adaptation.acceptance = 0.95;
/// kernel.adaptation.metric = MetricKind::Diagonal;
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hamiltonian<R> {
    /// The leapfrog step ε, in whitened coordinates. MALA's h is ε².
    pub step_size: f64,
    /// The inverse mass matrix is its A Aᵀ.
    pub metric: Metric,
    /// The target's largest sd in whitened coordinates, as warm-up found it. It is 1 for a normal
    /// target, and more for a curved one, which needs longer trajectories.
    pub(crate) width: f64,
    trajectory: R,
    at: Phase,
}

impl<R: Trajectory> Hamiltonian<R> {
    /// The kernel with the identity metric.
    pub fn new(trajectory: R, step_size: f64) -> Self {
        Self {
            step_size,
            metric: Metric::default(),
            width: 1.0,
            trajectory,
            at: Phase::default(),
        }
    }

    /// Sets the metric. Warm-up then refines it, instead of starting from nothing.
    pub fn with_metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// The kernel that starts from this one and tunes its step size and metric in warm-up.
    pub fn adaptive(self) -> Tuned<R> {
        Adaptive {
            kernel: self,
            adaptation: Tuner::new(R::ACCEPTANCE),
        }
    }

    /// ∇log π at the present state.
    pub(crate) fn gradient(&self) -> &[f64] {
        &self.at.place.gradient
    }

    fn transition<T: Gradient + ?Sized>(
        &mut self,
        target: &T,
        state: &mut [f64],
        budget: u32,
        rng: &mut Stream,
    ) -> Step {
        let leapfrog = Leapfrog {
            target,
            metric: &self.metric,
            step_size: self.step_size,
            width: self.width,
        };
        self.metric
            .whiten_gradient(&self.at.place.gradient, &mut self.at.force);
        rng.fill_normal(&mut self.at.momentum);
        let step = self.trajectory.travel(&leapfrog, &mut self.at, budget, rng);
        state.copy_from_slice(&self.at.place.position);
        Step {
            log_density: self.at.place.log_density,
            step_size: self.step_size,
            ..step
        }
    }
}

impl<T: Gradient + ?Sized, R: Trajectory> Kernel<T> for Hamiltonian<R> {
    type State = [f64];

    fn as_vector<'s>(&self, state: &'s mut [f64]) -> Option<&'s mut [f64]> {
        Some(state)
    }

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        StepError::check_positive("step size", self.step_size)?;
        StepError::check_dimension(target.dimension(), state.len())?;
        StepError::check_dimension(self.metric.dimension(), state.len())?;
        self.trajectory.start(state.len())?;
        self.at.resize(state.len());
        let place = &mut self.at.place;
        place.position.copy_from_slice(state);
        place.log_density = target.log_density_and_gradient(state, &mut place.gradient);
        StepError::check_start("log density", &[place.log_density])?;
        StepError::check_start("gradient", &place.gradient)
    }

    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        Ok(self.transition(target, state, u32::MAX, rng))
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        // Until the metric has been learned, long trajectories cost much and teach no more.
        let budget = 4 + (20 * at.step / at.total.clamp(1, 1000)).min(64) as u32;
        Ok(self.transition(target, state, budget, rng))
    }

    fn statistics(&self) -> Vec<Statistic> {
        R::STATISTICS.to_vec()
    }

    fn describe(&self, facts: &mut RunFacts) {
        facts.max_tree_depth = self.trajectory.max_depth().or(facts.max_tree_depth);
    }
}
