//! Several models of the same rows: their differences, and the weights that mix them best.

use serde::{Deserialize, Serialize};

use super::result::total;
use super::{Error, Loo};

/// Stacking stops once no shift of weight between two models would gain this much for each row.
const SLOPE_TOLERANCE: f64 = 1e-10;
const MOST_SHIFTS: usize = 2000;

/// One model's place among several.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// Its place in the list that was given.
    pub index: usize,
    /// Its elpd less that of the best, so 0 or less.
    pub difference: f64,
    /// The standard error of that. The rows are paired, and the errors of the draws and of any subsample are included.
    pub difference_error: f64,
    /// Its share in the mixture of predictions that has the highest elpd (Yao, Vehtari, Simpson and Gelman, 2018).
    pub weight: f64,
}

/// Ranks `models` of the same rows, best first. The [module docs](super) have an example.
///
/// # Errors
/// If their rows differ in number or weight.
pub fn rank(models: &[&Loo]) -> Result<Vec<Standing>, Error> {
    let mut order: Vec<usize> = (0..models.len()).collect();
    order.sort_by(|&a, &b| models[b].elpd.total_cmp(&models[a].elpd));
    let Some(best) = order.first().map(|&index| models[index]) else {
        return Ok(Vec::new());
    };
    let rows = best.pointwise.len();
    let differs = |own: &&Loo| own.pointwise.len() != rows || own.weights != best.weights;
    if models.iter().any(differs) || best.weights.iter().any(|all| all.len() != rows) {
        return Err(Error::OtherRows);
    }
    let weights = stack(models, best.weights.as_deref());
    let standing = |&index: &usize| {
        let own = models[index];
        let gaps = own.pointwise.iter().zip(&best.pointwise);
        let [difference, error] = total(best.weights.as_deref(), gaps.map(|(a, b)| a - b));
        let computing = own.computing_error().hypot(best.computing_error());
        Standing {
            index,
            difference,
            difference_error: if index == order[0] {
                0.0
            } else {
                error.hypot(computing)
            },
            weight: weights[index],
        }
    };
    Ok(order.iter().map(standing).collect())
}

/// Maximises Σᵢ ln Σₖ aₖ pₖᵢ over the simplex. The sum is concave, so it is enough to keep shifting weight from the
/// model of least slope to that of most, by a Newton step.
fn stack(models: &[&Loo], copies: Option<&[f64]>) -> Vec<f64> {
    let count = models.len();
    let mut densities = Vec::with_capacity(count * models[0].pointwise.len());
    for row in 0..models[0].pointwise.len() {
        let terms = models.iter().map(|own| own.pointwise[row]);
        let most = terms.clone().fold(f64::NEG_INFINITY, f64::max);
        densities.extend(terms.map(|term| (term - most).exp()));
    }
    let rows = || {
        let rows = densities.chunks_exact(count).enumerate();
        rows.map(|(row, own)| (copies.map_or(1.0, |all| all[row]), own))
    };
    let size: f64 = rows().map(|row| row.0).sum();
    let mut weights = vec![1.0 / count as f64; count];
    let mixed =
        |weights: &[f64], own: &[f64]| -> f64 { weights.iter().zip(own).map(|(a, p)| a * p).sum() };
    for _ in 0..MOST_SHIFTS {
        let mut slopes = vec![0.0; count];
        for (copies, own) in rows() {
            let factor = copies / mixed(&weights, own);
            slopes
                .iter_mut()
                .zip(own)
                .for_each(|(sum, p)| *sum += factor * p);
        }
        let by_slope = |a: &usize, b: &usize| slopes[*a].total_cmp(&slopes[*b]);
        let to = (0..count).max_by(by_slope).unwrap_or(0);
        let from = (0..count)
            .filter(|&k| weights[k] > 0.0)
            .min_by(by_slope)
            .unwrap_or(0);
        let slope = slopes[to] - slopes[from];
        if slope <= SLOPE_TOLERANCE * size || slope.is_nan() {
            break;
        }
        let (mut curvature, mut steepest) = (0.0, 0.0_f64);
        for (copies, own) in rows() {
            let change = (own[to] - own[from]) / mixed(&weights, own);
            curvature += copies * change * change;
            steepest = steepest.max(-change);
        }
        // No row may lose more than half its density, as the parabola knows nothing of the pole beyond.
        let shift = (slope / curvature).min(0.5 / steepest).min(weights[from]);
        weights[from] -= shift;
        weights[to] += shift;
    }
    weights
}
