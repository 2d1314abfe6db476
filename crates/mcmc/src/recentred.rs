//! A sampler that moves a hierarchical model in coordinates without a funnel, and learns them in warm-up.

use mc_core::{
    Gradient, Hierarchy, Kernel, LogDensity, Probe, Pulls, Resumable, RunFacts, Statistic, Step,
    StepError, Stream, Warmup,
};
use serde::{Deserialize, Serialize};

use crate::{Trajectory, Tuned};

/// The pulls are renewed when this share of warm-up is done, and before that at its half, its quarter and so on.
const LAST_RENEWAL: f64 = 0.2;
/// The fewest steps between two renewals.
const SHORTEST_WINDOW: u64 = 10;
/// The most sds of the pull by which its target may lie from where the element was seen. A heavy tail has a slope
/// but no curvature, and would put it at infinity.
const FARTHEST_TARGET: f64 = 3.0;

/// A kernel that chooses in warm-up how far to centre each element of a [`Hierarchy`]. The chain's state stays in the
/// model's own coordinates. On a target without a hierarchy it is the kernel that it wraps.
///
/// [`Model::sample`](crate::Model::sample) and the crate `inference` use it by themselves.
#[derive(Clone, Debug)]
pub struct Recentred<R> {
    kernel: Tuned<R>,
    /// The kernel before any tuning, with which each new set of coordinates begins.
    fresh: Tuned<R>,
    pulls: Pulls,
    z: Vec<f64>,
    /// For each element, the sums of its probes since the last renewal.
    seen: Vec<Sums>,
    renewed_at: u64,
}

/// Each probe counts by its s², since one deep in a funnel says little of the pull.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    weight: f64,
    position: f64,
    slope: f64,
    curvature: f64,
}

impl Sums {
    fn add(
        &mut self,
        Probe {
            position,
            spread,
            slope,
            curvature,
        }: Probe,
    ) {
        if (position + spread * spread + slope + curvature).is_finite() {
            self.weight += spread * spread;
            self.position += spread * spread * position;
            self.slope += spread * slope;
            self.curvature += curvature;
        }
    }

    /// The precision and the target of the pull, if there is one.
    fn pull(self) -> Option<(f64, f64)> {
        let precision = self.curvature / self.weight;
        (precision > 0.0 && precision.is_finite()).then(|| {
            let reach = FARTHEST_TARGET / precision.sqrt();
            (
                precision,
                self.position / self.weight + (self.slope / self.curvature).clamp(-reach, reach),
            )
        })
    }
}

struct Standardised<'a>(&'a dyn Hierarchy, &'a Pulls);

impl LogDensity for Standardised<'_> {
    fn log_density(&self, z: &[f64]) -> f64 {
        mc_core::with_scratch(z.len(), |unused| self.log_density_and_gradient(z, unused))
    }
}

impl Gradient for Standardised<'_> {
    fn log_density_and_gradient(&self, z: &[f64], gradient: &mut [f64]) -> f64 {
        self.0.log_density_and_gradient(self.1, z, gradient)
    }
}

impl<R: Trajectory + Clone> Recentred<R> {
    /// Wraps `kernel`, which should come without a metric.
    pub fn new(kernel: Tuned<R>) -> Self {
        Self {
            fresh: kernel.clone(),
            kernel,
            pulls: Pulls::default(),
            z: Vec::new(),
            seen: Vec::new(),
            renewed_at: 0,
        }
    }

    fn enter(&mut self, hierarchy: &dyn Hierarchy, state: &[f64]) -> Result<(), StepError> {
        self.z.resize(state.len(), 0.0);
        hierarchy.standardise(&self.pulls, state, &mut self.z);
        self.kernel
            .start(&Standardised(hierarchy, &self.pulls), &self.z)
    }

    fn renew(&mut self, hierarchy: &dyn Hierarchy, state: &[f64], step: u64) {
        let before = self.clone();
        for (k, sums) in self.seen.iter_mut().enumerate() {
            (self.pulls.precisions[k], self.pulls.targets[k]) =
                std::mem::take(sums).pull().unwrap_or_default();
        }
        (self.kernel, self.renewed_at) = (self.fresh.clone(), step);
        if self.enter(hierarchy, state).is_err() {
            *self = before;
        }
    }
}

/// Whether the pulls are renewed after `done` of `total` steps.
fn is_renewal(done: u64, total: u64) -> bool {
    let last = (LAST_RENEWAL * total as f64) as u64;
    std::iter::successors(Some(last), |due| Some(due / 2))
        .take_while(|&due| due >= SHORTEST_WINDOW)
        .any(|due| due == done)
}

impl<T: Gradient + ?Sized, R: Trajectory + Clone> Kernel<T> for Recentred<R> {
    type State = [f64];

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        let Some(hierarchy) = target.hierarchy() else {
            return self.kernel.start(target, state);
        };
        StepError::check_dimension(target.dimension(), state.len())?;
        self.seen.resize(hierarchy.elements(), Sums::default());
        self.pulls.precisions.resize(hierarchy.elements(), 0.0);
        self.pulls.targets.resize(hierarchy.elements(), 0.0);
        self.enter(hierarchy, state)
    }

    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        let Some(hierarchy) = target.hierarchy() else {
            return self.kernel.step(target, state, rng);
        };
        let step = self
            .kernel
            .step(&Standardised(hierarchy, &self.pulls), &mut self.z, rng)?;
        hierarchy.restore(&self.pulls, &self.z, state);
        // Each chain has coordinates of its own, and their log densities can be compared only in the model's.
        Ok(Step {
            log_density: target.log_density(state),
            ..step
        })
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let Some(hierarchy) = target.hierarchy() else {
            return self.kernel.warm_up(target, state, rng, at);
        };
        let since = Warmup {
            step: at.step - self.renewed_at,
            total: at.total - self.renewed_at,
        };
        let step = self.kernel.warm_up(
            &Standardised(hierarchy, &self.pulls),
            &mut self.z,
            rng,
            since,
        )?;
        hierarchy.restore(&self.pulls, &self.z, state);
        if (at.step as f64) <= LAST_RENEWAL * at.total as f64 {
            hierarchy.probe(&self.pulls, &self.z, rng, &mut |element, probe| {
                self.seen[element].add(probe)
            });
            if is_renewal(at.step, at.total) {
                self.renew(hierarchy, state, at.step);
            }
        }
        Ok(step)
    }

    fn end_warm_up(&mut self) {
        Kernel::<T>::end_warm_up(&mut self.kernel);
    }

    fn statistics(&self) -> Vec<Statistic> {
        Kernel::<T>::statistics(&self.kernel)
    }

    fn describe(&self, facts: &mut RunFacts) {
        Kernel::<T>::describe(&self.kernel, facts);
    }
}

impl<R> Resumable for Recentred<R>
where
    Tuned<R>: Resumable,
{
    type Saved = (
        <Tuned<R> as Resumable>::Saved,
        Pulls,
        Vec<f64>,
        Vec<Sums>,
        u64,
    );

    fn save(&self) -> Self::Saved {
        (
            self.kernel.save(),
            self.pulls.clone(),
            self.z.clone(),
            self.seen.clone(),
            self.renewed_at,
        )
    }

    fn restore(&mut self, (kernel, pulls, z, seen, renewed_at): Self::Saved) {
        self.kernel.restore(kernel);
        (self.pulls, self.z, self.seen, self.renewed_at) = (pulls, z, seen, renewed_at);
    }
}
