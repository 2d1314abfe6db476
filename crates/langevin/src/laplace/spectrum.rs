//! The least and greatest curvature under a metric, from products with the Hessian alone.

use mc_core::Stream;
use mcmc::{Metric, linalg::symmetric_eigen};
use ndarray::{Array1, Array2, aview1};

use crate::{Posterior, Potential};

/// Lanczos steps. The ends of a spectrum are found first, and this many resolve a ratio of about a thousand.
pub(crate) const STEPS: usize = 60;
/// The reach of a difference of gradients, in the sds that the metric expects.
const REACH: f64 = 1e-4;

/// The curvatures that the Lanczos iteration finds in Aᵀ ∇²U(θ) A, ascending. They lie within the true range.
pub(crate) fn curvatures(
    potential: &dyn Potential,
    theta: &[f64],
    metric: &Metric,
) -> Option<Array1<f64>> {
    let white_gradient = |white: Array1<f64>| {
        let (mut moved, mut gradient) = (theta.to_vec(), theta.to_vec());
        metric.color(&white.to_vec(), &mut moved);
        Posterior(potential).evaluate(
            &(aview1(&moved).to_owned() + aview1(theta)).to_vec(),
            &mut gradient,
        );
        metric.whiten_gradient(&gradient, &mut moved);
        Array1::from(moved)
    };
    let here = white_gradient(Array1::zeros(theta.len()));
    let mut rng = Stream::new(0, 0);
    let mut next = Array1::from_shape_simple_fn(theta.len(), || rng.normal());
    let mut basis = Array2::zeros((0, theta.len()));
    let mut bent = basis.clone();
    for _ in 0..STEPS.min(theta.len()) {
        let before = next.dot(&next);
        // Twice, since rounding leaves a little of the earlier directions after once.
        for _ in 0..2 {
            next -= &basis.t().dot(&basis.dot(&next));
        }
        if next.dot(&next) <= 1e-20 * before {
            break;
        }
        next /= next.dot(&next).sqrt();
        basis.push_row(next.view()).ok()?;
        next = (white_gradient(next * REACH) - &here) / REACH;
        bent.push_row(next.view()).ok()?;
    }
    Some(symmetric_eigen(bent.dot(&basis.t()).view())?.0)
}
