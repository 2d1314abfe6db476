//! How far one posterior's means and sds are from another's.

use anyhow::{Context, Result};
use diagnostics::Summary;
use serde::Deserialize;

/// The default tolerance on bias: in sds for a mean, and as a share for an sd.
pub(crate) const TOLERANCE: f64 = 0.1;
/// The combined Monte Carlo standard errors allowed on top of it.
pub(crate) const STANDARD_ERRORS: f64 = 3.0;

/// One parameter's estimates, with their Monte Carlo errors.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Moments {
    pub(crate) mean: f64,
    pub(crate) sd: f64,
    pub(crate) mcse_mean: f64,
    pub(crate) mcse_sd: f64,
}

impl Moments {
    pub(crate) fn of(summary: &Summary) -> Result<Vec<Self>> {
        let all = summary.parameters.iter().map(|row| {
            Some(Self {
                mean: row.mean?,
                sd: row.sd?,
                mcse_mean: row.mcse_mean?,
                mcse_sd: row.mcse_sd?,
            })
        });
        all.collect::<Option<_>>()
            .context("a parameter has no mean, sd or Monte Carlo error")
    }
}

/// The largest errors over the parameters, in the reference's sds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gap {
    pub(crate) mean: f64,
    pub(crate) sd: f64,
    /// The largest of either kind, less what Monte Carlo error could explain.
    beyond_noise: f64,
}

impl Gap {
    pub(crate) fn between(ours: &[Moments], reference: &[Moments]) -> Self {
        assert_eq!(ours.len(), reference.len());
        let mut gap = Self::default();
        for (ours, theirs) in ours.iter().zip(reference) {
            for (worst, difference, error) in [
                (
                    &mut gap.mean,
                    ours.mean - theirs.mean,
                    ours.mcse_mean.hypot(theirs.mcse_mean),
                ),
                (
                    &mut gap.sd,
                    ours.sd - theirs.sd,
                    ours.mcse_sd.hypot(theirs.mcse_sd),
                ),
            ] {
                *worst = worst.max(difference.abs() / theirs.sd);
                let beyond = (difference.abs() - STANDARD_ERRORS * error) / theirs.sd;
                gap.beyond_noise = gap.beyond_noise.max(if beyond.is_nan() {
                    f64::INFINITY
                } else {
                    beyond
                });
            }
        }
        gap
    }

    pub(crate) fn is_within_tolerance(&self) -> bool {
        self.beyond_noise <= TOLERANCE
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "mean {:.2} sd, sd {:.0}%", self.mean, 100.0 * self.sd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_combined_errors_are_allowed_on_top() {
        let moments = |mean, sd, error| {
            [Moments {
                mean,
                sd,
                mcse_mean: error,
                mcse_sd: error,
            }]
        };
        // 0.1 × 2 + 3 × 0.05 = 0.35
        let within = |mean, sd| {
            Gap::between(&moments(mean, sd, 0.03), &moments(0.0, 2.0, 0.04)).is_within_tolerance()
        };
        assert!(within(-0.34, 2.34));
        assert!(!within(-0.36, 2.0) && !within(0.0, 1.64) && !within(f64::NAN, 2.0));
    }
}
