//! Directions in which the likelihood rises without end, so that only the prior bounds the fit.

use langevin::Laplace;
use ndarray::aview1;

use super::factor::Factor;
use crate::error::list;
use crate::{Family, Regression};

/// Newton's method reaches a maximum of the likelihood in fewer steps than this, if there is one.
const STEPS: usize = 15;
/// A step this short, in standardised coefficients, has arrived.
const ARRIVED: f64 = 1e-3;

fn length(step: &[f64]) -> f64 {
    step.iter().fold(0.0, |most, entry| entry.abs().max(most))
}

impl Regression {
    /// A note on perfect or quasi separation, if there is any. Adds the row terms used to `visited`.
    pub(crate) fn separation(&self, laplace: &Laplace, visited: &mut u64) -> Option<String> {
        let family = self.encoding().family;
        if family == Family::Linear || !self.prior_holds_back(laplace) {
            return None;
        }
        let step = self.endless_step(laplace.mode.clone(), visited)?;
        let mut moving: Vec<_> = (0..step.len())
            .filter(|&j| step[j].abs() > 0.05 * length(&step))
            .collect();
        moving.sort_by(|&i, &j| step[j].abs().total_cmp(&step[i].abs()));
        let is_slope = |j: &usize| !(self.encoding().intercept && j.is_multiple_of(self.terms()));
        if moving.iter().any(is_slope) {
            moving.retain(is_slope);
        }
        let what = if family.is_count() {
            "counts of 0"
        } else {
            "responses"
        };
        Some(format!(
            "Separation: some {what} are predicted perfectly by {}. The data bound these coefficients on one side only, so their size depends on the prior.",
            list(moving.iter().map(|&j| &self.names()[j]))
        ))
    }

    /// Whether the mode would move if the prior let go. This needs no pass over the rows, and clears
    /// most large tables.
    fn prior_holds_back(&self, laplace: &Laplace) -> bool {
        let mut pull = vec![0.0; laplace.mode.len()];
        self.potential.add_prior(&laplace.mode, &mut pull);
        laplace.hessian.as_ref().is_some_and(|hessian| {
            length(&Factor::new(hessian.view(), pull.len()).solve(|j| pull[j])) > ARRIVED
        })
    }

    /// Climbs the likelihood alone from `theta`. Returns the last step if the climb has no end.
    fn endless_step(&self, mut theta: Vec<f64>, visited: &mut u64) -> Option<Vec<f64>> {
        let (rows, size) = (
            self.rows(),
            self.terms() * self.encoding().linear_predictors(),
        );
        let (mut last, mut rank) = (None, 0);
        for _ in 0..STEPS {
            let mut slope = vec![0.0; theta.len()];
            let value = self.potential.add_range(&theta, 0..rows, &mut slope);
            let factor = Factor::new(self.curvature(&theta, 1).view(), size);
            *visited += 2 * rows as u64;
            if factor.rank() < rank {
                // The curvature along the way out has faded to rounding.
                break;
            }
            rank = factor.rank();
            let step = factor.solve(|j| slope[j]);
            if length(&step) < ARRIVED {
                return None;
            }
            let better = (0..20).find_map(|halvings| {
                let mut next = theta.clone();
                ndarray::aview_mut1(&mut next[..size])
                    .scaled_add(-(0.5_f64.powi(halvings)), &aview1(&step));
                *visited += rows as u64;
                (self.potential.range_value(&next, 0..rows) < value).then_some(next)
            });
            last = Some(step);
            // A long step that gains nothing runs along a plateau.
            let Some(next) = better else { break };
            theta = next;
        }
        last
    }
}
