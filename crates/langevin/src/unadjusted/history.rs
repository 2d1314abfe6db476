//! Telling an unstable chain from its moves.

use serde::{Deserialize, Serialize};

use crate::Pace;

/// The recent moves, watched for instability.
///
/// Where the gradient is bounded, as in logistic regression, too large a step does not overflow: each
/// move just undoes the last. The regression of a move on the one before is -h λ / 4 along a
/// direction of curvature λ, so it reaches -1 where stability ends. Gradient noise blurs such a
/// swing, so a milder slope counts too once the moves dwarf the noise that the dynamics injects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    steps: u64,
    pub(super) last_move: Vec<f64>,
    products: f64,
    squares: f64,
}

impl History {
    /// The sums remember about 500 steps.
    const MEMORY: f64 = 0.998;
    const FIRST_VERDICT: u64 = 32;
    const UNSTABLE_SLOPE: f64 = -0.98;
    /// A milder slope takes longer to tell from chance.
    const FIRST_BLURRED_VERDICT: u64 = 500;
    const BLURRED_SLOPE: f64 = -0.75;
    /// The mean square move, in units of h T, of exact gradients at `UNSTABLE_SLOPE`.
    const WILD_MOVE: f64 = 1.0 / (1.0 + Self::UNSTABLE_SLOPE);

    /// Takes the new move, leaving its buffer with other contents.
    #[inline]
    pub(super) fn stays_stable(&mut self, displacement: &mut Vec<f64>, pace: Pace) -> bool {
        let pairs = displacement.iter().zip(&self.last_move);
        let (product, square) = pairs.fold((0.0, 0.0), |(p, s), (new, old)| {
            (p + new * old, s + old * old)
        });
        self.products = Self::MEMORY * self.products + product;
        self.squares = Self::MEMORY * self.squares + square;
        self.steps += 1;
        std::mem::swap(displacement, &mut self.last_move);
        let swinging = self.products < Self::UNSTABLE_SLOPE * self.squares;
        let injected = pace.step_size * pace.temperature * displacement.len() as f64;
        let blurred = self.products < Self::BLURRED_SLOPE * self.squares
            && (1.0 - Self::MEMORY) * self.squares > Self::WILD_MOVE * injected;
        (self.products + self.squares).is_finite()
            && !(blurred && self.steps >= Self::FIRST_BLURRED_VERDICT)
            && !(swinging && self.steps >= Self::FIRST_VERDICT)
    }
}
