//! Exact independent draws by rejection.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::Stream;

/// A run is given up once it is plain that it accepts less than this share, or needs more than this many proposals.
const LEAST_RATE: f64 = 1e-6;
const MOST_PROPOSALS: f64 = 1e11;

/// Why rejection gave no draws.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RejectionError {
    /// The bound is not a positive, finite number.
    #[error("the bound must be positive and finite, not {0}")]
    InvalidBound(f64),
    /// A weight is negative, NaN or infinite.
    #[error("the weight is {weight} at {point}")]
    InvalidWeight {
        /// The weight.
        weight: f64,
        /// Where, as `Debug` shows it.
        point: String,
    },
    /// A weight exceeds the bound, so the draws would have the wrong law.
    #[error(
        "the weight {weight} at {point} exceeds the bound {bound}; raise the bound, or use a wider proposal"
    )]
    BoundViolated {
        /// The weight.
        weight: f64,
        /// The bound.
        bound: f64,
        /// Where, as `Debug` shows it.
        point: String,
    },
    /// Under one proposal in a million is accepted, or the run would need over 1e11 of them.
    #[error(
        "only {accepted} of {proposals} proposals were accepted, too few to finish; use a closer proposal or a lower bound"
    )]
    Hopeless {
        /// The draws so far.
        accepted: usize,
        /// The proposals so far.
        proposals: u64,
    },
}

/// Draws made by rejection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accepted<X> {
    /// The draws, independent and of equal weight.
    pub draws: Vec<X>,
    /// The proposals that they took.
    pub proposals: u64,
    /// The bound, which no proposal's weight exceeded.
    pub bound: f64,
}

/// `count` draws from a density proportional to p. `propose` returns a draw x from q and its weight
/// p(x) / q(x), and x is kept with probability weight / `bound`.
///
/// ```
/// // The density 2x on (0, 1), from uniform proposals.
/// let kept = mc_core::rejection_sample(1000, 2.0, &mut mc_core::Stream::new(1, 0), |rng| {
///     let x = rng.uniform();
///     (x, 2.0 * x)
/// })?;
/// assert!((kept.draws.iter().sum::<f64>() / 1000.0 - 2.0 / 3.0).abs() < 0.03);
/// # Ok::<(), mc_core::RejectionError>(())
/// ```
///
/// # Errors
/// If a weight exceeds the bound or is no weight, or almost nothing is accepted.
pub fn rejection_sample<X: Debug>(
    count: usize,
    bound: f64,
    rng: &mut Stream,
    mut propose: impl FnMut(&mut Stream) -> (X, f64),
) -> Result<Accepted<X>, RejectionError> {
    if !(bound > 0.0 && bound.is_finite()) {
        return Err(RejectionError::InvalidBound(bound));
    }
    let least_rate = LEAST_RATE.max(count as f64 / MOST_PROPOSALS);
    let (mut draws, mut proposals) = (Vec::new(), 0);
    while draws.len() < count {
        let (x, weight) = propose(rng);
        proposals += 1;
        if !(0.0..=bound).contains(&weight) {
            let point = format!("{x:?}");
            return Err(if weight > bound && weight.is_finite() {
                RejectionError::BoundViolated {
                    weight,
                    bound,
                    point,
                }
            } else {
                RejectionError::InvalidWeight { weight, point }
            });
        }
        if rng.uniform() * bound < weight {
            draws.push(x);
        } else if ((draws.len() + 10) as f64) < least_rate * proposals as f64 {
            return Err(RejectionError::Hopeless {
                accepted: draws.len(),
                proposals,
            });
        }
    }
    Ok(Accepted {
        draws,
        proposals,
        bound,
    })
}
