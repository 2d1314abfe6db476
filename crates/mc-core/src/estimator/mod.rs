//! Running estimators that report their standard errors and merge across threads.

mod batch_means;
mod covariance;
mod moments;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use batch_means::BatchMeans;
pub use covariance::Covariance;
pub use moments::Moments;

/// A Monte Carlo answer with its error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard deviation over repeated runs.
    pub standard_error: f64,
    /// The draws behind it.
    pub draws: u64,
}

impl Estimate {
    /// The estimate whose sampling variance is `variance_per_draw` / `draws`.
    fn new(value: f64, variance_per_draw: f64, draws: u64) -> Result<Self, EstimateError> {
        if !(value.is_finite() && variance_per_draw.is_finite()) {
            return Err(EstimateError::NotFinite);
        }
        let standard_error = (variance_per_draw.max(0.0) / draws as f64).sqrt();
        Ok(Self {
            value,
            standard_error,
            draws,
        })
    }

    /// The draws in all that would bring the standard error to `wanted`: n (error / wanted)².
    /// Absent unless `wanted` is positive.
    pub fn draws_for(&self, wanted: f64) -> Option<u64> {
        let factor = (self.standard_error / wanted).powi(2);
        (wanted > 0.0).then(|| (self.draws as f64 * factor).round() as u64)
    }
}

/// Shows the error to two digits and the value to the same place: `3.1408 ± 0.0016`.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, error) = (self.value, self.standard_error);
        if error == 0.0 {
            return write!(f, "{value} ± 0");
        }
        let places = (1.0 - error.log10().floor()).max(0.0) as usize;
        write!(f, "{value:.places$} ± {error:.places$}")
    }
}

/// Why there is no estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EstimateError {
    /// An error bar needs more draws.
    #[error("an error bar needs at least {needed} draws, but there are {found}")]
    TooFewDraws {
        /// The least that will do.
        needed: u64,
        /// The draws so far.
        found: u64,
    },
    /// A draw was NaN or infinite, or its powers overflowed.
    #[error("a draw was NaN, infinite or too large to square")]
    NotFinite,
    /// The chain remembers further back than a batch is long, so the error would be too small.
    #[error("the draws are too strongly correlated for a run of this length; run longer")]
    TooCorrelated,
    /// A vector or an index does not fit the estimator.
    #[error("the estimator has {expected} coordinates, but {found} are needed")]
    Dimension {
        /// The estimator's dimension.
        expected: usize,
        /// The dimension that the argument implies.
        found: usize,
    },
}

fn require_draws(needed: u64, found: u64) -> Result<(), EstimateError> {
    if found < needed {
        Err(EstimateError::TooFewDraws { needed, found })
    } else {
        Ok(())
    }
}

/// The sample covariance and its error, from n draws' central sums Σxy, Σx², Σy² and Σx²y².
///
/// Its variance is (μ₂₂ - μ₁₁² + (μ₁₁² + μ₂₀ μ₀₂) / (n - 1)) / n.
fn sample_covariance(sums: [f64; 4], draws: u64) -> Result<Estimate, EstimateError> {
    require_draws(3, draws)?;
    let n = draws as f64;
    let [xy, xx, yy, xxyy] = sums.map(|sum| sum / n);
    Estimate::new(
        sums[0] / (n - 1.0),
        xxyy - xy * xy + (xy * xy + xx * yy) / (n - 1.0),
        draws,
    )
}
