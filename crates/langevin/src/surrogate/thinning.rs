//! The correction of a move on a surrogate from a few rows: Metropolis-Hastings with scalable subsampling (Prado,
//! Nemeth and Sherlock, arXiv 2407.19602).
//!
//! Let Dᵢ be the change in row i's remainder over a move, with |Dᵢ| ≤ cᵢ M for an M that is the same both ways. Row i is
//! drawn Poisson(cᵢ M) times, and each draw is kept with probability fᵢ / (cᵢ M), where fᵢ = cᵢ M + min(0, Dᵢ). The
//! product of (fᵢ - Dᵢ) / fᵢ over those kept then stands in for exp(-Σ Dᵢ), and detailed balance holds exactly.

use mc_core::rand_distr::{Distribution, Poisson};
use mc_core::simd::inner_product;
use mc_core::{AliasTable, StepError, Stream, with_scratch};

use super::split::Whitening;
use super::{Bounds, Surrogate};

/// A row that is drawn out of order and expanded costs about this many rows of a pass.
pub(super) const PICK_COST: f64 = 16.0;
/// A bound is broken only by more than this, which covers the rounding of a row's terms.
const ROUNDING: f64 = 1e-7;

/// The chance of keeping a draw of a row whose remainder changes by `change` within `limit`, and its log factor.
pub(super) type Rule = fn(change: f64, limit: f64) -> (f64, f64);

pub(super) fn thin(change: f64, limit: f64) -> (f64, f64) {
    let rate = limit + change.min(0.0);
    (rate / limit, (-change / rate).ln_1p())
}

/// The rows that a surrogate expands, with their bounds.
pub(super) struct Thinning<'a> {
    bounds: &'a dyn Bounds,
    /// The coordinates of the ball in which the bounds hold, and its radius.
    ball: Whitening,
    radius: f64,
    /// Each row's c, which is 0 for a heavy one, and their sum.
    thirds: Vec<f64>,
    total: f64,
    picker: Option<AliasTable>,
    pub(super) rule: Rule,
}

impl<'a> Thinning<'a> {
    pub(super) fn new(
        bounds: &'a dyn Bounds,
        ball: Whitening,
        radius: f64,
        thirds: Vec<f64>,
    ) -> Self {
        let total: f64 = thirds.iter().sum();
        // Where no move could do with fewer rows than all, the table would never be used.
        let is_used = total * PICK_COST * typical_size(ball.directions().nrows())
            < 10.0 * thirds.len() as f64;
        let picker = is_used.then(|| AliasTable::new(&thirds).ok()).flatten();
        Self {
            bounds,
            ball,
            radius,
            thirds,
            total,
            picker,
            rule: thin,
        }
    }

    /// Those of the ball.
    pub(super) fn directions(&self) -> ndarray::Array2<f64> {
        self.ball.directions()
    }

    /// M for a move, if both ends are within the ball. It bounds the two remainders apart, or their slope between.
    fn size(&self, from: &[f64], to: &[f64]) -> Option<f64> {
        with_scratch(2 * from.len(), |scratch| {
            let (first, second) = scratch.split_at_mut(from.len());
            self.ball.to_white(from, first);
            self.ball.to_white(to, second);
            let [a, b] = [&*first, &*second].map(|z| inner_product(z, z).sqrt());
            let distance = first
                .iter()
                .zip(&*second)
                .map(|(x, y)| (x - y) * (x - y))
                .sum::<f64>()
                .sqrt();
            let size = (a.powi(3) + b.powi(3)).min(distance * (a * a + b * b + a * b)) / 6.0;
            (a.max(b) <= self.radius).then_some(size)
        })
    }

    /// Calls `each` with the change and the limit of each of `rows`.
    fn visit(
        &self,
        surrogate: &Surrogate<'_>,
        ends: [&[f64]; 2],
        size: f64,
        rows: &[usize],
        mut each: impl FnMut(f64, f64),
    ) -> Result<(), StepError> {
        with_scratch(rows.len(), |changes| {
            let centre = surrogate.centre.as_slice().expect("it is a plain list");
            self.bounds
                .changes(surrogate.potential, centre, ends, rows, changes);
            for (&row, &change) in rows.iter().zip(&*changes) {
                let limit = self.thirds[row] * size;
                if change.is_nan() || change.abs() > limit + ROUNDING {
                    return Err(StepError::BrokenBound {
                        row: row + 1,
                        change: change.abs(),
                        limit,
                    });
                }
                each(change.clamp(-limit, limit), limit);
            }
            Ok(())
        })
    }

    /// Checks the bounds of `count` rows that are drawn evenly. A row whose bound is too low is seldom drawn otherwise.
    pub(super) fn audit(
        &self,
        surrogate: &Surrogate<'_>,
        ends: [&[f64]; 2],
        count: usize,
        rng: &mut Stream,
    ) -> Result<(), StepError> {
        let Some(size) = self.size(ends[0], ends[1]) else {
            return Ok(());
        };
        let all = self.thirds.len();
        let drawn = (0..count.min(all)).map(|k| if count < all { rng.below(all) } else { k });
        let rows = Vec::from_iter(drawn.filter(|row| surrogate.heavy.binary_search(row).is_err()));
        self.visit(surrogate, ends, size, &rows, |_, _| ())
    }

    /// What stands in for -Σ Dᵢ over a move, and the rows that were read. It is absent where a pass over all rows is
    /// needed or is quicker, which is so for a move if it is for its reverse. `rows` is working memory.
    pub(super) fn log_ratio(
        &self,
        surrogate: &Surrogate<'_>,
        ends: [&[f64]; 2],
        rows: &mut Vec<usize>,
        rng: &mut Stream,
    ) -> Result<Option<f64>, StepError> {
        let size = (self.picker.is_some() || self.total == 0.0)
            .then(|| self.size(ends[0], ends[1]))
            .flatten();
        let Some(size) =
            size.filter(|size| size * self.total * PICK_COST < self.thirds.len() as f64)
        else {
            return Ok(None);
        };
        rows.clear();
        if let (Some(picker), Ok(count)) = (&self.picker, Poisson::new(size * self.total)) {
            rows.extend((0..count.sample(rng) as usize).map(|_| picker.draw(rng)));
        }
        // One more row is only audited.
        let (mut left, witness) = (rows.len(), rng.below(self.thirds.len()));
        rows.extend(
            surrogate
                .heavy
                .binary_search(&witness)
                .is_err()
                .then_some(witness),
        );
        let mut sum = 0.0;
        self.visit(surrogate, ends, size, rows, |change, limit| {
            let (chance, log_factor) = (self.rule)(change, limit);
            if left > 0 && rng.uniform() < chance {
                sum += log_factor;
            }
            left = left.saturating_sub(1);
        })?;
        Ok(Some(sum))
    }
}

/// M between two independent draws in so many dimensions.
pub(super) fn typical_size(dimension: usize) -> f64 {
    (dimension as f64 + 1.0).powf(1.5) / 3.0
}
