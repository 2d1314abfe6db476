//! Points of phase space, and the leapfrog step between them.

use mc_core::Gradient;
pub(super) use mc_core::simd::inner_product as dot;
use serde::{Deserialize, Serialize};

use crate::Metric;

/// A trajectory whose energy has risen by this much has diverged.
pub(super) const DIVERGENCE: f64 = 1000.0;

/// A position with the target's value and gradient there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) position: Vec<f64>,
    pub(super) gradient: Vec<f64>,
    pub(super) log_density: f64,
}

impl Place {
    pub(super) fn resize(&mut self, dimension: usize) {
        self.position.resize(dimension, 0.0);
        self.gradient.resize(dimension, 0.0);
    }

    #[inline]
    pub(super) fn assign(&mut self, other: &Self) {
        self.position.copy_from_slice(&other.position);
        self.gradient.copy_from_slice(&other.gradient);
        self.log_density = other.log_density;
    }
}

/// A place with a momentum. That and the force are in whitened coordinates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Phase {
    pub(super) place: Place,
    pub(super) momentum: Vec<f64>,
    pub(super) force: Vec<f64>,
}

impl Phase {
    pub(super) fn resize(&mut self, dimension: usize) {
        self.place.resize(dimension);
        self.momentum.resize(dimension, 0.0);
        self.force.resize(dimension, 0.0);
    }

    pub(super) fn assign(&mut self, other: &Self) {
        self.place.assign(&other.place);
        self.momentum.copy_from_slice(&other.momentum);
        self.force.copy_from_slice(&other.force);
    }

    #[inline]
    pub(super) fn kinetic_energy(&self) -> f64 {
        0.5 * dot(&self.momentum, &self.momentum)
    }

    #[inline]
    pub(super) fn energy(&self) -> f64 {
        self.kinetic_energy() - self.place.log_density
    }
}

#[inline]
pub(super) fn add_scaled(sum: &mut [f64], scale: f64, term: &[f64]) {
    sum.iter_mut()
        .zip(term)
        .for_each(|(sum, term)| *sum += scale * term);
}

/// The integrator: half a kick, a drift, half a kick. It is reversible and keeps volumes.
pub struct Leapfrog<'a, T: ?Sized> {
    pub(super) target: &'a T,
    pub(super) metric: &'a Metric,
    pub(super) step_size: f64,
    /// The target's largest sd in whitened coordinates.
    pub(super) width: f64,
}

impl<T: Gradient + ?Sized> Leapfrog<'_, T> {
    /// Takes a step of `share` times the step size. A negative share goes back in time.
    #[inline]
    pub(super) fn step(&self, phase: &mut Phase, share: f64) {
        let (
            Phase {
                place,
                momentum,
                force,
            },
            size,
        ) = (phase, share * self.step_size);
        add_scaled(momentum, 0.5 * size, force);
        // The force is spent, so its buffer can hold the velocity.
        self.metric.color(momentum, force);
        add_scaled(&mut place.position, size, force);
        place.log_density = self
            .target
            .log_density_and_gradient(&place.position, &mut place.gradient);
        self.metric.whiten_gradient(&place.gradient, force);
        add_scaled(momentum, 0.5 * size, force);
    }
}
