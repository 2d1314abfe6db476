//! A quadratic stand-in for minus the log likelihood, split into what each level of a factor tells and the rest.
//!
//! For a change d in a factor's effects and δ in the common parameters, the quadratic part is
//! ½ Σ |Rᵀ d + D δ|² + ½ δᵀ W δ, summed over the levels. For a normal response it is exact, with σ = 1.

use super::Grouped;
use super::level::{ROUNDING, dot, factor, factor_semidefinite, solve_lower};
use super::rows::BLOCK;

/// The reach of the central differences: by η in its units, and by an extra parameter.
const REACH: f64 = 1e-6;
const REACH_OF_EXTRA: f64 = 1e-4;

/// The stand-in as one factor sees it.
#[derive(Clone, Debug, Default)]
pub(super) struct FactorSites {
    /// Each level's R.
    pub(super) roots: Vec<f64>,
    /// For each common parameter in turn, each level's column of D.
    pub(super) cross: Vec<f64>,
    /// W.
    pub(super) within: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sites {
    /// The common parameters that it covers: the coefficients, and the extras unless the response is normal.
    pub(super) size: usize,
    pub(super) factors: Vec<FactorSites>,
    /// Their curvature with all effects held, along the diagonal.
    pub(super) diagonal: Vec<f64>,
    /// A stand-in for their prior's.
    pub(super) prior: Vec<f64>,
}

/// Second derivatives, summed over some states.
pub(super) struct Curvature {
    size: usize,
    states: f64,
    common: Vec<f64>,
    /// For each factor: for each common parameter and then each of its own terms, the derivative by every effect.
    factors: Vec<Vec<f64>>,
}

impl Curvature {
    pub(super) fn new(model: &Grouped) -> Self {
        let extras = if model.rows.is_normal {
            0
        } else {
            model.glm.likelihood().extras()
        };
        let size = model.glm.coefficients() + extras;
        let factors = model
            .shapes
            .iter()
            .map(|shape| vec![0.0; (size + shape.terms) * shape.effects()]);
        Self {
            size,
            states: 0.0,
            common: vec![0.0; size * size],
            factors: factors.collect(),
        }
    }

    /// Adds the derivatives at the common parameters `theta` and the `effects`.
    pub(super) fn add(&mut self, model: &Grouped, theta: &[f64], effects: &[Vec<f64>]) {
        let (rows, size, coefficients) = (&model.rows, self.size, model.glm.coefficients());
        let mut direction = vec![0.0; coefficients];
        let [mut etas, mut weights, mut column] = [[0.0; BLOCK]; 3];
        self.states += 1.0;
        for block in rows.blocks() {
            let (etas, weights, column) = (
                &mut etas[..block.len()],
                &mut weights[..block.len()],
                &mut column[..block.len()],
            );
            rows.etas(block.clone(), theta, effects, etas);
            if rows.is_normal {
                weights.copy_from_slice(rows.weights(block.clone()));
            } else {
                differentiate(
                    model,
                    block.clone(),
                    (etas, &theta[coefficients..]),
                    None,
                    weights,
                    &mut [],
                );
                // An outlier of Student's t bends the other way, which no proposal can follow.
                weights.iter_mut().for_each(|weight| {
                    *weight = if weight.is_finite() {
                        weight.max(0.0)
                    } else {
                        0.0
                    }
                });
            }
            for (place, common) in self.common.chunks_exact_mut(size).enumerate() {
                if place < coefficients {
                    direction[place] = 1.0;
                    rows.times(block.clone(), 0.0, &direction, column);
                    direction[place] = 0.0;
                    column
                        .iter_mut()
                        .zip(&*weights)
                        .for_each(|(x, weight)| *x *= weight);
                } else {
                    let extra = Some(place - coefficients);
                    differentiate(
                        model,
                        block.clone(),
                        (etas, &theta[coefficients..]),
                        extra,
                        column,
                        &mut common[coefficients..],
                    );
                }
                rows.add_transposed(block.clone(), column, common);
                for ((members, shape), sums) in rows
                    .factors
                    .iter()
                    .zip(&model.shapes)
                    .zip(&mut self.factors)
                {
                    members.add_slopes(
                        block.clone(),
                        column,
                        &mut sums[place * shape.effects()..],
                        shape.terms,
                    );
                }
            }
            for ((members, shape), sums) in rows
                .factors
                .iter()
                .zip(&model.shapes)
                .zip(&mut self.factors)
            {
                for term in 0..shape.terms {
                    block
                        .clone()
                        .zip(&mut *column)
                        .zip(&*weights)
                        .for_each(|((row, x), weight)| *x = weight * members.value(term, row));
                    members.add_slopes(
                        block.clone(),
                        column,
                        &mut sums[(size + term) * shape.effects()..],
                        shape.terms,
                    );
                }
            }
        }
    }

    /// The stand-in with the mean of these derivatives, and the prior's at `theta`.
    pub(super) fn sites(&self, model: &Grouped, theta: &[f64]) -> Sites {
        let (size, share) = (self.size, self.states.recip());
        let diagonal =
            Vec::from_iter((0..size).map(|place| share * self.common[place * size + place]));
        let of_factor = |(sums, shape): (&Vec<f64>, &super::Shape)| {
            let (terms, length) = (shape.terms, shape.effects());
            let mut cross = Vec::from_iter(sums[..size * length].iter().map(|sum| sum * share));
            let (mut roots, mut own) = (vec![0.0; length * terms], vec![0.0; terms * terms]);
            for (level, root) in roots.chunks_exact_mut(terms * terms).enumerate() {
                for (k, entry) in own.iter_mut().enumerate() {
                    *entry = share * sums[(size + k / terms) * length + level * terms + k % terms];
                }
                factor_semidefinite(&own, terms, root);
                cross
                    .chunks_exact_mut(length)
                    .for_each(|column| solve_lower(root, &mut column[level * terms..][..terms]));
            }
            let mut within = Vec::from_iter(self.common.iter().map(|sum| sum * share));
            add_products(-1.0, &cross, &cross, size, &mut within);
            if model.rows.is_normal {
                drop_rounding(&mut within, &diagonal);
            }
            FactorSites {
                roots,
                cross,
                within,
            }
        };
        Sites {
            factors: self
                .factors
                .iter()
                .zip(&model.shapes)
                .map(of_factor)
                .collect(),
            prior: model.glm.prior_stiffness(theta, size),
            size,
            diagonal,
        }
    }
}

/// Writes the derivative of each row's slope by its η, or by an `extra`. Adds that of the extras' slopes to `by_extras`.
fn differentiate(
    model: &Grouped,
    rows: std::ops::Range<usize>,
    (etas, extras): (&[f64], &[f64]),
    extra: Option<usize>,
    out: &mut [f64],
    by_extras: &mut [f64],
) {
    let reach = extra.map_or(REACH * model.glm.scaling().unit(), |_| REACH_OF_EXTRA);
    let [mut slopes, mut values] = [[0.0; BLOCK]; 2];
    let (slopes, values) = (&mut slopes[..etas.len()], &mut values[..etas.len()]);
    out.fill(0.0);
    for side in [reach, -reach] {
        let (mut at, mut sums) = (extras.to_vec(), vec![0.0; extras.len()]);
        slopes.copy_from_slice(etas);
        match extra {
            Some(extra) => at[extra] += side,
            None => slopes.iter_mut().for_each(|eta| *eta += side),
        }
        model.rows.evaluate(
            model.glm.likelihood(),
            rows.clone(),
            (&at, &mut sums),
            slopes,
            values,
        );
        super::rows::add_scaled(out, 0.5 / side, slopes);
        by_extras
            .iter_mut()
            .zip(sums)
            .for_each(|(total, sum)| *total += sum * 0.5 / side);
    }
}

/// Adds `scale` times the products of the `size` columns of `left` and of `right` to the lower triangle of `matrix`.
pub(super) fn add_products(
    scale: f64,
    left: &[f64],
    right: &[f64],
    size: usize,
    matrix: &mut [f64],
) {
    /// Entries of each column at a time, so that all columns stay in the cache.
    const PIECE: usize = 512;
    let length = left.len() / size;
    for piece in (0..length)
        .step_by(PIECE)
        .map(|first| first..length.min(first + PIECE))
    {
        for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            matrix[i * size + j] += scale
                * dot(
                    &left[i * length..][piece.clone()],
                    &right[j * length..][piece.clone()],
                );
        }
    }
}

/// Makes `within` exactly singular along the predictors that are constant within levels. With a huge sd, the rounding
/// of the `diagonal` that it was subtracted from would outweigh all that the levels say of those.
fn drop_rounding(within: &mut [f64], diagonal: &[f64]) {
    let (size, mut lower) = (diagonal.len(), vec![0.0; within.len()]);
    factor(within, size, &mut lower, |place, pivot| {
        if pivot > ROUNDING * diagonal[place] {
            pivot
        } else {
            0.0
        }
    });
    within.fill(0.0);
    add_products(1.0, &lower, &lower, size, within);
}
