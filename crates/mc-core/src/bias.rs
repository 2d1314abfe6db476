//! What an unadjusted sampler knows of its own bias.

use serde::{Deserialize, Serialize};

/// How far an unadjusted sampler's law is estimated to be from its target, for each parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bias {
    /// The error of the mean, in sds.
    pub mean: Vec<f64>,
    /// The standard error of that.
    pub mean_error: Vec<f64>,
    /// The sampler's sd over the target's, less 1. So 0.1 is 10% too wide.
    pub sd: Vec<f64>,
    /// The standard error of that.
    pub sd_error: Vec<f64>,
    /// Whether the check broke down, as it does near the end of the stable range of step sizes. There
    /// are then no figures, and the bias must be taken to be large.
    pub unstable: bool,
    /// The size that a bias may have before the verdict objects.
    pub tolerance: f64,
    /// The chains whose estimates are averaged here.
    pub chains: u32,
}

impl Bias {
    /// The record of a sampler that has a bias, but no figures for it. The summary then says so.
    pub fn unmeasured() -> Self {
        Self::default()
    }

    /// The number of parameters that have figures.
    pub fn parameters(&self) -> usize {
        self.mean.len().max(self.sd.len())
    }

    /// Whether there are figures.
    pub fn is_measured(&self) -> bool {
        !self.unstable && self.parameters() > 0
    }

    /// For each parameter, the larger of its two biases, each less `errors` standard errors. A figure
    /// that is missing counts as 0, so a bias in a mean alone counts in full.
    pub fn sizes(&self, errors: f64) -> impl Iterator<Item = f64> {
        (0..self.parameters()).map(move |index| {
            let at = |figures: &[f64]| figures.get(index).copied().unwrap_or(0.0);
            let size = |bias: &[f64], error: &[f64]| {
                Some(at(bias).abs() - errors * at(error))
                    .filter(|size| !size.is_nan())
                    .unwrap_or(f64::INFINITY)
            };
            size(&self.mean, &self.mean_error).max(size(&self.sd, &self.sd_error))
        })
    }

    /// The largest of the [`sizes`](Self::sizes), or ∞ if the check broke down.
    pub fn largest(&self, errors: f64) -> f64 {
        if self.unstable {
            f64::INFINITY
        } else {
            self.sizes(errors).fold(0.0, f64::max)
        }
    }

    /// The standard errors by which an estimate must exceed the tolerance to count against a run.
    pub const BENEFIT_OF_DOUBT: f64 = 1.0;

    /// Whether the verdict accepts it.
    pub fn is_tolerable(&self) -> bool {
        self.largest(Self::BENEFIT_OF_DOUBT) <= self.tolerance
    }

    /// Averages in the estimate from other, independent chains.
    pub fn merge(&mut self, other: &Self) {
        if self.unstable || other.unstable {
            *self = Self {
                unstable: true,
                tolerance: self.tolerance,
                chains: self.chains + other.chains,
                ..Self::default()
            };
            return;
        }
        if !self.is_measured() {
            self.clone_from(other);
            return;
        }
        self.chains += other.chains;
        let share = f64::from(other.chains) / f64::from(self.chains.max(1));
        for (ours, theirs) in [(&mut self.mean, &other.mean), (&mut self.sd, &other.sd)] {
            ours.iter_mut()
                .zip(theirs)
                .for_each(|(ours, theirs)| *ours += share * (theirs - *ours));
        }
        for (ours, theirs) in [
            (&mut self.mean_error, &other.mean_error),
            (&mut self.sd_error, &other.sd_error),
        ] {
            ours.iter_mut()
                .zip(theirs)
                .for_each(|(ours, theirs)| *ours = ((1.0 - share) * *ours).hypot(share * theirs));
        }
    }
}
