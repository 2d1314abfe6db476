//! The bias of a chain, from a shadow that follows the same noise at twice the step size.
//!
//! To first order a bias is in proportion to h, whether it comes from the discretisation or from noisy
//! gradients. So the shadow's moments differ from the chain's by the chain's own bias. The two share
//! their Brownian path and every other batch, so they stay close, and the difference is known far better
//! than either's moments. Where the bias is of second order the estimate errs high, threefold at most.
//!
//! A Stein identity would need no second chain, but the mean gradient is zero however biased a chain is,
//! so it cannot see an error in the means.

use mc_core::{Bias, RunFacts};
use serde::{Deserialize, Serialize};

/// Between half this many batches and this many give the standard errors.
const SLOTS: usize = 16;

/// A shadow this many sds from its chain has run away, and its distance measures nothing.
const RUNAWAY: f64 = 3.0;

/// Σx, Σx², Σy and Σy² of one parameter about its origin, for the chain x and the shadow y.
type Sums = [f64; 4];

/// The moments of a chain and its shadow, in batches that double in length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    origin: Vec<f64>,
    /// Slot by slot, a [`Sums`] for each parameter.
    sums: Vec<Sums>,
    count: u64,
    doublings: u32,
}

impl Comparison {
    pub(crate) fn resize(&mut self, dimension: usize) {
        self.origin.resize(dimension, 0.0);
        self.sums.resize(SLOTS * dimension, [0.0; 4]);
    }

    pub(crate) fn push(&mut self, chain: &[f64], shadow: &[f64]) {
        let dimension = self.origin.len();
        if self.count == 0 {
            self.origin.copy_from_slice(chain);
        }
        if self.count >> self.doublings == SLOTS as u64 {
            for index in 0..SLOTS * dimension {
                let (slot, j) = (index / dimension, index % dimension);
                let half = |k: usize| {
                    self.sums
                        .get((2 * slot + k) * dimension + j)
                        .copied()
                        .unwrap_or_default()
                };
                let (first, second) = (half(0), half(1));
                self.sums[index] = std::array::from_fn(|k| first[k] + second[k]);
            }
            self.doublings += 1;
        }
        let slot =
            &mut self.sums[(self.count >> self.doublings) as usize * dimension..][..dimension];
        for (((sums, x), y), origin) in slot.iter_mut().zip(chain).zip(shadow).zip(&self.origin) {
            let (x, y) = (x - origin, y - origin);
            *sums = [sums[0] + x, sums[1] + x * x, sums[2] + y, sums[3] + y * y];
        }
        self.count += 1;
    }

    /// The estimate, with jackknife errors. Absent if there is too little to go on.
    pub(crate) fn bias(&self, tolerance: f64) -> Option<Bias> {
        let (dimension, length) = (self.origin.len(), 1_u64 << self.doublings);
        let slots = self.count.div_ceil(length) as usize;
        let mut bias = Bias {
            tolerance,
            chains: 1,
            ..Bias::default()
        };
        for j in 0..dimension {
            let of_slot = |slot: usize| self.sums[slot * dimension + j];
            let total: Sums =
                std::array::from_fn(|k| (0..slots).map(|slot| of_slot(slot)[k]).sum());
            let whole = biases(total, self.count);
            let mut squares = [0.0; 2];
            for slot in 0..slots {
                let left_out = length.min(self.count - slot as u64 * length);
                let rest = biases(
                    std::array::from_fn(|k| total[k] - of_slot(slot)[k]),
                    self.count - left_out,
                );
                (0..2).for_each(|k| squares[k] += (rest[k] - whole[k]).powi(2));
            }
            let errors = squares.map(|sum| (sum * (1.0 - 1.0 / slots as f64)).sqrt());
            bias.unstable |= !(whole[0] + whole[1] + errors[0] + errors[1]).is_finite();
            bias.unstable |= whole[0].abs() > RUNAWAY;
            bias.mean.push(whole[0]);
            bias.sd.push(whole[1]);
            bias.mean_error.push(errors[0]);
            bias.sd_error.push(errors[1]);
        }
        (self.count >= SLOTS as u64 / 2).then(|| {
            if bias.unstable {
                broken(tolerance)
            } else {
                bias
            }
        })
    }
}

/// Averages one chain's estimate into those of the chains before it.
pub(crate) fn add_bias(facts: &mut RunFacts, own: Bias) {
    match &mut facts.bias {
        Some(pooled) => pooled.merge(&own),
        none => *none = Some(own),
    }
}

pub(super) fn broken(tolerance: f64) -> Bias {
    Bias {
        unstable: true,
        tolerance,
        chains: 1,
        ..Bias::default()
    }
}

/// The chain's bias in the mean and in the sd.
fn biases([x, xx, y, yy]: Sums, count: u64) -> [f64; 2] {
    let n = count as f64;
    let (ours, theirs) = (xx / n - (x / n).powi(2), yy / n - (y / n).powi(2));
    // A quantity that never changes has no bias.
    if xx == 0.0 && yy == 0.0 {
        return [0.0; 2];
    }
    // Variances are extrapolated to h = 0 in a straight line. Where that would take most of the variance
    // away the line is no guide, but the bias is beyond any tolerance. A variance that falls with h does so
    // by a factor, as it cannot pass 0.
    let exact = if theirs < ours {
        ours * ours / theirs
    } else {
        (2.0 * ours - theirs).max(0.25 * ours)
    };
    [(y - x) / n / exact.sqrt(), (ours / exact).sqrt() - 1.0]
}
