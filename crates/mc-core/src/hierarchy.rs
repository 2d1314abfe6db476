//! What a hierarchical model offers a sampler, so that the sampler meets no funnel.

use serde::{Deserialize, Serialize};

use crate::Stream;

/// For each element of a [`Hierarchy`], how all but its own prior pulls on it, as a normal law.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pulls {
    /// The precisions. At 0 an element is not centred at all.
    pub precisions: Vec<f64>,
    /// The means.
    pub targets: Vec<f64>,
}

/// What the pull on an element is like near one point.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// The element's free coordinate.
    pub position: f64,
    /// The derivative of that by its z.
    pub spread: f64,
    /// The derivative by z of the log density without the element's own prior.
    pub slope: f64,
    /// An unbiased estimate of minus the second derivative.
    pub curvature: f64,
}

/// A posterior over free coordinates θ that can also be written in coordinates z, which depend on [`Pulls`].
pub trait Hierarchy: Sync {
    /// The length of the pulls.
    fn elements(&self) -> usize;

    /// Writes z for θ.
    fn standardise(&self, pulls: &Pulls, theta: &[f64], z: &mut [f64]);

    /// Writes θ for z.
    fn restore(&self, pulls: &Pulls, z: &[f64], theta: &mut [f64]);

    /// Overwrites `gradient` with that of the log density of z, and returns its value.
    fn log_density_and_gradient(&self, pulls: &Pulls, z: &[f64], gradient: &mut [f64]) -> f64;

    /// Gives `note` a probe at z for each element that has a pull.
    fn probe(&self, pulls: &Pulls, z: &[f64], rng: &mut Stream, note: &mut dyn FnMut(usize, Probe));
}
