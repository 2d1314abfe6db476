//! Trajectories whose length is set in advance, and whose end is accepted or rejected.

use std::f64::consts::FRAC_PI_2;

use mc_core::{Gradient, Statistic, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

use super::phase::{DIVERGENCE, Leapfrog, Phase};
use super::private::Rule;
use crate::Move;

/// The most doublings, so to speak, of an HMC trajectory.
const MAX_DEPTH: u32 = 10;

/// Integrates from `at` for `steps`, each a `share` of the step size, and then applies Metropolis's
/// rule. The change in kinetic energy is the Hastings correction.
fn integrate<T: Gradient + ?Sized>(
    leapfrog: &Leapfrog<'_, T>,
    at: &mut Phase,
    end: &mut Phase,
    (steps, share): (u64, f64),
    rng: &mut Stream,
) -> Step {
    end.assign(at);
    let (first_energy, mut evaluations, mut divergent) = (at.energy(), 0, false);
    while evaluations < steps && !divergent {
        leapfrog.step(end, share);
        evaluations += 1;
        let error = end.energy() - first_energy;
        divergent = error > DIVERGENCE || !error.is_finite();
    }
    let suggested = Move {
        log_density: end.place.log_density,
        log_correction: at.kinetic_energy() - end.kinetic_energy(),
    };
    let step = suggested.decide(at.place.log_density, rng);
    if step.accepted {
        std::mem::swap(at, end);
    }
    Step {
        evaluations,
        divergent,
        energy: at.energy(),
        ..step
    }
}

/// HMC's trajectory. Its duration is drawn anew at each step, from half to one and a half times the
/// mean, so that it cannot match a period of the target and return to its start. It takes at most
/// 1024 leapfrog steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jittered {
    duration: f64,
    end: Phase,
}

impl Jittered {
    /// Trajectories of mean `duration`, in whitened time, times the width that warm-up finds. The
    /// default, π/2, takes a standard normal to an independent point.
    pub fn new(duration: f64) -> Self {
        Self {
            duration,
            end: Phase::default(),
        }
    }
}

impl Default for Jittered {
    fn default() -> Self {
        Self::new(FRAC_PI_2)
    }
}

impl Rule for Jittered {
    const ACCEPTANCE: f64 = 0.8;
    const STATISTICS: &[Statistic] = &[
        Statistic::LogDensity,
        Statistic::Acceptance,
        Statistic::StepSize,
        Statistic::Evaluations,
        Statistic::Divergent,
        Statistic::Energy,
    ];

    fn start(&mut self, dimension: usize) -> Result<(), StepError> {
        self.end.resize(dimension);
        StepError::check_positive("duration of a trajectory", self.duration)
    }

    fn travel<T: Gradient + ?Sized>(
        &mut self,
        leapfrog: &Leapfrog<'_, T>,
        at: &mut Phase,
        budget: u32,
        rng: &mut Stream,
    ) -> Step {
        let wanted = self.duration * leapfrog.width * (0.5 + rng.uniform()) / leapfrog.step_size;
        let steps = (wanted.round() as u64).clamp(1, 1 << budget.min(MAX_DEPTH));
        // With few steps, rounding would undo the jitter; so the step gives way too.
        let share = (wanted / steps as f64).clamp(0.8, 1.0);
        integrate(leapfrog, at, &mut self.end, (steps, share), rng)
    }
}

/// MALA's trajectory. One leapfrog step of size √h is the proposal y = x + (h/2) ∇log π + √h Z.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OneStep {
    end: Phase,
}

impl Rule for OneStep {
    const ACCEPTANCE: f64 = 0.574;
    const STATISTICS: &[Statistic] = &[
        Statistic::LogDensity,
        Statistic::Acceptance,
        Statistic::StepSize,
    ];

    fn start(&mut self, dimension: usize) -> Result<(), StepError> {
        self.end.resize(dimension);
        Ok(())
    }

    fn travel<T: Gradient + ?Sized>(
        &mut self,
        leapfrog: &Leapfrog<'_, T>,
        at: &mut Phase,
        _: u32,
        rng: &mut Stream,
    ) -> Step {
        // One step cannot run away: a bad one is an ordinary rejection.
        Step {
            divergent: false,
            ..integrate(leapfrog, at, &mut self.end, (1, 1.0), rng)
        }
    }
}

#[test]
fn the_change_in_kinetic_energy_is_malas_hastings_correction() {
    let target = mc_core::with_gradient(|x, gradient| {
        gradient[0] = -x[0];
        -0.5 * x[0] * x[0]
    });
    // On N(0, 1) with h = 1, this momentum proposes y = 0 from x = 1.
    let mut phase = Phase::default();
    phase.resize(1);
    (phase.place.position[0], phase.force[0], phase.momentum[0]) = (1.0, -1.0, -0.5);
    let before = phase.kinetic_energy();
    Leapfrog {
        target: &target,
        metric: &crate::Metric::default(),
        step_size: 1.0,
        width: 1.0,
    }
    .step(&mut phase, 1.0);
    assert_eq!(
        (phase.place.position[0], before - phase.kinetic_energy()),
        (0.0, -0.375)
    );
}
