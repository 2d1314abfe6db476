//! The resolvent R = (I - h (P - I))⁻¹, which moves a distribution on by an exponential time of mean h.

use ndarray::aview1;

use super::fronts::Fronts;
use super::moves::Moves;
use super::plan::{Ordering, Plan};
use super::{MAX_NUMBERS, PRODUCT_SPEED};
use crate::TransitionMatrix;
use crate::sparse::Sparse;
use crate::sum::{Sum, rounded, widened};

/// Each correction gains about 15 digits, and the residual is held to 30.
const CORRECTIONS: usize = 3;

/// The order of elimination, which serves for any h.
pub(crate) struct Resolvents {
    moves: Sparse,
    plan: Plan,
}

/// R for one h.
pub(crate) struct Resolvent {
    moves: Moves,
    fronts: Fronts<f64>,
    mean: f64,
}

impl Resolvents {
    /// Absent if the factors would not fit in memory.
    pub(crate) fn new(chain: &TransitionMatrix) -> Option<Self> {
        let rows =
            (0..chain.states()).map(|from| chain.row(from).filter(move |&(to, _)| to != from));
        let moves = Moves::new(Sparse::from_rows(rows), vec![0.0; chain.states()]);
        let plan = Plan::new(&moves, Ordering::MinimumDegree)
            .filter(|plan| plan.numbers() <= MAX_NUMBERS)?;
        Some(Self {
            moves: moves.outward,
            plan,
        })
    }

    /// About the nanoseconds to make a resolvent, and to apply it.
    pub(crate) fn work(&self) -> [f64; 2] {
        let pass = (self.plan.kept + 10 * self.moves.values.len() + 40 * self.moves.rows()) as f64;
        [self.plan.work / PRODUCT_SPEED + 4.0 * pass, 2.0 * pass]
    }

    /// `mean` is h, which must be a power of two, so that scaling by it rounds nothing.
    pub(crate) fn of(&self, mean: f64) -> Resolvent {
        let moves = Moves::new(self.moves.clone(), vec![mean.recip(); self.moves.rows()]);
        Resolvent {
            fronts: Fronts::new(&moves, &self.plan),
            moves,
            mean,
        }
    }
}

impl Resolvent {
    /// x R for x of any signs, and a bound on the sum of its errors. R is stochastic, so that is the sum of the residuals.
    pub(crate) fn after(&self, x: &[f64]) -> (Vec<Sum>, f64) {
        let b: Vec<f64> = x.iter().map(|x| x / self.mean).collect();
        let mut found = vec![Sum::default(); b.len()];
        let mut change = b.clone();
        let b = widened(&b);
        let mut error = f64::INFINITY;
        for _ in 0..CORRECTIONS {
            self.fronts.solve(&mut change, true);
            for (found, &change) in found.iter_mut().zip(&change) {
                found.add(change);
                *found = found.settled();
            }
            change = rounded(&self.moves.residual(&b, &found, true));
            let hidden = self.moves.hidden(&b, &found, true);
            error = self.mean * (aview1(&change).abs().sum() + hidden.sum());
            if error <= f64::EPSILON {
                break;
            }
        }
        (found, error)
    }
}
