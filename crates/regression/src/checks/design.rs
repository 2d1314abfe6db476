//! Collinear columns, and a linear response that has no noise.

use langevin::Potential;
use mcmc::linalg::Cholesky;
use models::Glm;
use ndarray::{Array2, s};

use super::{curvature, factor, slope};
use crate::error::list;
use crate::families::total;
use crate::{Encoding, Family};

/// Residuals below this share of the response's sd are taken for rounding.
const EXACT: f64 = 1e-9;
/// Dependent columns whose partners are sought. A note names only a few columns anyway.
const TRACED: usize = 50;

/// Returns a note on any collinear columns, and refuses a perfect linear fit. `size` is that of a response, and the
/// row terms evaluated are added to `visited`.
pub(crate) fn check_design(
    model: &Glm,
    encoding: &Encoding,
    size: f64,
    visited: &mut u64,
) -> Result<Option<String>, String> {
    let (rows, terms) = (model.rows(), encoding.terms());
    let noisy = encoding.family == Family::Linear;
    // What does not hold for some of the rows does not hold for all, so a sample usually settles it.
    let mut stride = (rows / (1000 + 4 * terms)).max(1);
    loop {
        // At the origin this is a Gram matrix of the standardised columns, with positive weights.
        let gram = curvature(model, &model.origin(), stride);
        let factor = factor(&gram, terms);
        let exact = noisy
            .then(|| exact_fit(model, &factor, stride, size))
            .flatten();
        *visited += (rows.div_ceil(stride) * if noisy { 5 } else { 1 }) as u64;
        if stride > 1 && (exact.is_some() || factor.rank() < terms) {
            stride = 1;
            continue;
        }
        let Some(theta) =
            exact.filter(|_| total(model.observations(), |_| 1.0) > factor.rank() as f64)
        else {
            return Ok(describe_collinear(encoding, &gram, &factor));
        };
        let used = encoding
            .term_names()
            .zip(theta)
            .filter(|term| term.1.abs() > 1e-6);
        return Err(format!(
            "{:?} is an exact linear function of {}, so there is no noise and sigma would be 0; leave out the columns that it was computed from, or that were computed from it",
            encoding.response,
            list(used.map(|term| term.0))
        ));
    }
}

/// The least-squares point, if it leaves only rounding.
fn exact_fit(model: &Glm, factor: &Cholesky, stride: usize, size: f64) -> Option<Vec<f64>> {
    let (mut theta, terms) = (model.origin(), model.coefficients());
    // Newton's later steps remove the rounding of the first.
    for _ in 0..3 {
        let step = factor.solve(slope(model, &theta, stride).slice(s![..terms]));
        theta
            .iter_mut()
            .zip(step)
            .for_each(|(theta, step)| *theta -= step);
    }
    theta[terms] = (EXACT * theta[terms].exp())
        .max(4.0 * f64::EPSILON * size)
        .ln();
    // Even at so small a sigma, the likelihood asks for a smaller one.
    (slope(model, &theta, stride)[terms] > 0.0).then_some(theta)
}

fn describe_collinear(
    encoding: &Encoding,
    gram: &Array2<f64>,
    factor: &Cholesky,
) -> Option<String> {
    let mut involved = vec![false; encoding.terms()];
    // Constant columns have a note of their own.
    for (count, j) in factor
        .dependent()
        .filter(|&j| gram[[j, j]] > 0.0)
        .enumerate()
    {
        involved[j] = true;
        if count < TRACED {
            for (i, share) in factor
                .solve(gram.slice(s![j, ..involved.len()]))
                .into_iter()
                .enumerate()
            {
                involved[i] |= share * share * gram[[i, i]] > 1e-8 * gram[[j, j]];
            }
        }
    }
    let names: Vec<_> = encoding
        .term_names()
        .zip(involved)
        .filter(|term| term.1)
        .map(|term| term.0)
        .collect();
    (!names.is_empty()).then(|| format!("{} are collinear: the data fix only combinations of their coefficients, and the prior does the rest.", list(names)))
}
