//! The kernel whose proposals follow an approximation of the target.

use mc_core::{Kernel, LogDensity, Statistic, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use super::{Approximation, Leap};
use crate::Move;
use crate::compose::merge;

/// The acceptance rate that warm-up seeks for near moves.
const NEAR_ACCEPTANCE: f64 = 0.3;

/// Metropolis-Hastings without gradients, guided by an [`Approximation`] such as [`Smc`](crate::Smc) leaves.
///
/// A step proposes an independent draw, which crosses between modes, and then a near move in the local shape, whose
/// size warm-up tunes. It is exact however poor the approximation. [`Smc`](crate::Smc) has an example.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guided {
    guide: Approximation,
    step: f64,
    log_density: f64,
}

impl Guided {
    /// The kernel that follows `guide`.
    pub fn new(guide: Approximation) -> Self {
        Self {
            step: (2.0 / (guide.dimension() as f64).sqrt()).min(1.0),
            guide,
            log_density: f64::NAN,
        }
    }

    /// The records of the independent move and of the near one.
    fn moves(
        &mut self,
        target: &dyn Fn(&[f64]) -> f64,
        x: &mut [f64],
        rng: &mut Stream,
    ) -> [Step; 2] {
        [Leap::Fresh, Leap::near(self.step, rng)].map(|kind| {
            let step = self.guide.attempt(kind, target, x, self.log_density, rng);
            self.log_density = step.log_density;
            step
        })
    }
}

impl Approximation {
    /// One Metropolis-Hastings move of `x`, whose log density is `current`.
    pub(crate) fn attempt(
        &self,
        kind: Leap,
        target: &dyn Fn(&[f64]) -> f64,
        x: &mut [f64],
        current: f64,
        rng: &mut Stream,
    ) -> Step {
        mc_core::with_scratch(x.len(), |y| {
            let log_correction = self.propose(kind, x, y, rng);
            let suggested = Move {
                log_density: target(y),
                log_correction,
            };
            let step = suggested.decide(current, rng);
            if step.accepted {
                x.copy_from_slice(y);
            }
            step
        })
    }
}

impl<T: LogDensity + ?Sized> Kernel<T> for Guided {
    type State = [f64];

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), state.len())?;
        StepError::check_dimension(Some(self.guide.dimension()), state.len())?;
        self.log_density = target.log_density(state);
        StepError::check_start("log density", &[self.log_density])
    }

    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        let [fresh, near] = self.moves(&|x| target.log_density(x), state, rng);
        Ok(merge(fresh, near, 0.5))
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let [fresh, near] = self.moves(&|x| target.log_density(x), state, rng);
        let gain = (10.0 + at.step as f64).powf(-0.5);
        self.step = (self.step * (gain * (near.acceptance - NEAR_ACCEPTANCE)).exp()).min(1.0);
        Ok(merge(fresh, near, 0.5))
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity, Statistic::Acceptance]
    }

    fn as_vector<'s>(&self, state: &'s mut [f64]) -> Option<&'s mut [f64]> {
        Some(state)
    }
}
