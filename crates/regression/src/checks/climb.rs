//! From the posterior's mode to the maximum of the likelihood alone, if it has one.

use langevin::{Posterior, Potential};
use mcmc::linalg::Cholesky;
use models::Glm;
use ndarray::{Array1, Array2, aview1};

use super::{curvature, factor};
use crate::families::total;

/// Newton's method reaches a maximum of the likelihood in fewer steps than this, if there is one.
const STEPS: usize = 15;
/// A step that moves no linear predictor by more than about this has arrived.
const ARRIVED: f64 = 1e-3;
/// Halvings of a step before it is taken to run along a plateau.
const HALVINGS: i32 = 20;
/// Steps of least squares. Each can shrink σ by five powers of ten.
const REFINEMENTS: u64 = 5;

/// Where the data alone would put the coefficients.
pub(super) struct Climb {
    pub(super) theta: Vec<f64>,
    /// A root of the covariance there. Coefficients that are collinear with earlier ones are held still.
    pub(super) root: Array2<f64>,
    /// The direction in which the likelihood went on rising, if it never stopped.
    pub(super) endless: Option<Array1<f64>>,
}

pub(super) fn length(step: &Array1<f64>) -> f64 {
    step.fold(0.0, |most, entry| entry.abs().max(most))
}

impl Climb {
    /// Newton's method on the coefficients, with any extra parameter held. Adds the row terms used to `visited`.
    pub(super) fn from(model: &Glm, mut theta: Vec<f64>, visited: &mut u64) -> Self {
        let (size, mut passes) = (model.coefficients(), 0);
        let mut found: Option<(Cholesky, Option<Array1<f64>>)> = None;
        for _ in 0..STEPS {
            let mut slope = vec![0.0; theta.len()];
            let value = Posterior(model).add_rows(&theta, &mut slope);
            let factor = factor(&curvature(model, &theta, 1), size);
            passes += 2;
            if found
                .as_ref()
                .is_some_and(|(last, _)| factor.rank() < last.rank())
            {
                // The curvature along the way out has faded to rounding.
                break;
            }
            let step = -factor.solve(aview1(&slope[..size]));
            if length(&step) < ARRIVED {
                found = Some((factor, None));
                break;
            }
            let better = (0..HALVINGS).find_map(|halvings| {
                let mut next = theta.clone();
                ndarray::aview_mut1(&mut next[..size]).scaled_add(0.5_f64.powi(halvings), &step);
                passes += 1;
                (model.range_value(&next, 0..model.rows()) < value).then_some(next)
            });
            found = Some((factor, Some(step)));
            let Some(next) = better else { break };
            theta = next;
        }
        *visited += passes * model.rows() as u64;
        let (factor, endless) = found.expect("the first step is always taken");
        Self {
            theta,
            root: factor.inverse_lower().reversed_axes(),
            endless,
        }
    }

    /// Least squares, with standard errors from its own residuals. Absent if it leaves none.
    pub(super) fn least_squares(
        model: &Glm,
        mut theta: Vec<f64>,
        visited: &mut u64,
    ) -> Option<Self> {
        let size = model.coefficients();
        let factor = factor(&curvature(model, &theta, 1), size);
        let count = total(model.observations(), |_| 1.0);
        let freedom = count - factor.rank() as f64;
        // The ratio of σ to the one at which the curvature was taken.
        let mut scale = 1.0;
        // The later steps remove the rounding of the first, which is large if the prior has inflated σ.
        for _ in 0..REFINEMENTS {
            let mut slope = vec![0.0; theta.len()];
            Posterior(model).add_rows(&theta, &mut slope);
            let step = factor.solve(aview1(&slope[..size]));
            ndarray::aview_mut1(&mut theta[..size]).scaled_add(-scale * scale, &step);
            // The slope by ln σ is the count less the sum of squared residuals over σ².
            let squares = (count - slope[size]).max(1e-10 * count);
            let change = (squares / freedom.max(1.0)).sqrt();
            scale *= change;
            theta[size] += change.ln();
        }
        *visited += (1 + REFINEMENTS) * model.rows() as u64;
        (freedom >= 1.0).then(|| Self {
            theta,
            root: factor.inverse_lower().reversed_axes() * scale,
            endless: None,
        })
    }
}
