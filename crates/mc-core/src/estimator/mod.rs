//! Running estimators that report their standard errors and merge across threads.

mod batch_means;
mod covariance;
mod estimate;
mod moments;

pub use batch_means::BatchMeans;
pub use covariance::Covariance;
pub use moments::Moments;

pub use estimate::{Caution, Estimate};

/// Twice the exponential law's. With a higher kurtosis, the error of a variance holds only in a long run.
const MOST_KURTOSIS: f64 = 18.0;
/// With this many draws making up a variance, it is known to about 7%.
const ENOUGH_FOR_A_VARIANCE: f64 = 200.0;

/// Why there is no estimate.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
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
    /// A function was NaN or infinite.
    #[error("the value is {value} at {point}")]
    NotFiniteAt {
        /// The value.
        value: f64,
        /// Where, as `Debug` shows it.
        point: String,
    },
    /// Every draw gave the same value, as for an event that was never seen. An error of 0 would be false.
    #[error("all {draws} draws gave {value}, so there is no error bar; with 95% confidence, other values have a probability below {:.1e}", 3.0 / *draws as f64)]
    NoVariation {
        /// That value.
        value: f64,
        /// The draws made.
        draws: u64,
    },
    /// The draws' fourth powers, which tell whether the error holds, overflow or underflow.
    #[error(
        "the values spread by under 1e-77 or over 1e77, so their error cannot be judged; rescale them, or pass their logarithms to `Weights`"
    )]
    ExtremeScale,
    /// The weights are unusable.
    #[error(transparent)]
    Weights(#[from] crate::WeightError),
    /// An argument makes no sense.
    #[error("{0}")]
    Invalid(String),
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

/// A caution for a mean of `count` draws, from the sums of their deviations' `squares` and `fourths`.
///
/// (Σ d²)² / Σ d⁴ counts the draws that make up the variance. It is n / 3 for normal ones. Without a variance it stays
/// small however long the run, so a long run must show more.
fn few_draws_matter(squares: f64, fourths: f64, count: u64) -> Option<Caution> {
    let count = count as f64;
    let few = squares / fourths * squares < count.cbrt().clamp(10.0, 30.0).min(count / 10.0);
    few.then_some(Caution::FewDrawsMatter)
}

/// The sample covariance and its error, from n draws' central sums Σxy, Σx², Σy² and Σx²y².
///
/// Its variance is (μ₂₂ - μ₁₁² + (μ₁₁² + μ₂₀ μ₀₂) / (n - 1)) / n. That rests on fourth powers, so more draws must make
/// it up than for a mean.
fn sample_covariance(sums: [f64; 4], draws: u64) -> Result<Estimate, EstimateError> {
    require_draws(3, draws)?;
    let n = draws as f64;
    let [xy, xx, yy, xxyy] = sums.map(|sum| sum / n);
    let variance = xxyy - xy * xy + (xy * xy + xx * yy) / (n - 1.0);
    let few = n * xx / xxyy * yy < (n / MOST_KURTOSIS).min(ENOUGH_FOR_A_VARIANCE);
    Ok(Estimate {
        caution: few.then_some(Caution::FewDrawsMatter),
        ..Estimate::new(sums[0] / (n - 1.0), variance, draws)?
    })
}
