//! The covariance Σ = L Lᵀ of one level's effects, its coordinates and its prior.
//!
//! The coordinates are the logarithms of the sds, and then the inverse hyperbolic tangents of each block's partial
//! correlations (Lewandowski, Kurowicka and Joe, 2009). Matrices are row-major.

use std::ops::Range;

use mc_core::with_scratch;

use super::Factor;
use crate::{Observations, PriorLaw};

/// A slope whose mean is under this share of its sd is as good as centred.
const CENTRED: f64 = 0.3;

/// All of a factor but its rows.
///
/// Passes use each term less its mean, over its spread. The effects of those are T u, for the terms' own effects u.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub(super) levels: usize,
    pub(super) terms: usize,
    pub(super) intercept: Option<usize>,
    /// Each term's mean, or 0 without an intercept, and its root mean square about that.
    pub(super) centres: Vec<f64>,
    pub(super) scales: Vec<f64>,
    pub(super) priors: Vec<PriorLaw>,
    origins: Vec<f64>,
    blocks: Vec<(Range<usize>, f64)>,
    /// The block in which an intercept is correlated with slopes that are not centred.
    pub(super) uncentred: Option<Range<usize>>,
}

/// A value of Σ.
#[derive(Clone, Debug, Default)]
pub(super) struct Spread {
    pub(super) coordinates: Vec<f64>,
    /// L.
    pub(super) lower: Vec<f64>,
    /// T L, which turns standard normal effects into those that passes use.
    pub(super) root: Vec<f64>,
}

/// ln cosh y, which does not overflow.
fn ln_cosh(y: f64) -> f64 {
    y.abs() + (0.5 + 0.5 * (-2.0 * y.abs()).exp()).ln()
}

impl Shape {
    pub(super) fn of(factor: &Factor, observations: &Observations) -> Self {
        let intercept = factor.terms.iter().position(|term| term.values.is_none());
        let total = |term: &dyn Fn(usize) -> f64| {
            (0..factor.members.len())
                .map(|row| observations.weight(row) * term(row))
                .sum::<f64>()
        };
        let count = total(&|_| 1.0);
        let moments = factor.terms.iter().map(|term| {
            let Some(values) = &term.values else {
                return (0.0, 1.0);
            };
            let centre = intercept.map_or(0.0, |_| {
                values[0] + total(&|row| values[row] - values[0]) / count
            });
            let scale = (total(&|row| (values[row] - centre).powi(2)) / count).sqrt();
            (centre, if scale > 0.0 { scale } else { 1.0 })
        });
        let (centres, scales): (Vec<f64>, Vec<f64>) = moments.unzip();
        let is_uncentred = |block: &Range<usize>| {
            intercept.is_some_and(|term| block.contains(&term))
                && block
                    .clone()
                    .any(|term| centres[term].abs() > CENTRED * scales[term])
        };
        Self {
            levels: factor.levels,
            terms: factor.terms.len(),
            priors: factor.terms.iter().map(|term| term.sd).collect(),
            origins: factor.terms.iter().map(|term| term.origin).collect(),
            uncentred: factor
                .blocks
                .iter()
                .map(|block| block.0.clone())
                .find(is_uncentred),
            blocks: factor.blocks.clone(),
            intercept,
            centres,
            scales,
        }
    }

    pub(super) fn effects(&self) -> usize {
        self.levels * self.terms
    }

    pub(super) fn coordinates(&self) -> usize {
        self.terms + self.pairs().count()
    }

    /// Each correlated pair's later and earlier term, with the terms of its block from the earlier on, and its η.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, usize, f64, f64)> {
        self.blocks.iter().flat_map(|(block, shape)| {
            let of_row = move |later| {
                (block.start..later)
                    .map(move |earlier| (later, earlier, (block.end - earlier) as f64, *shape))
            };
            block.clone().flat_map(of_row)
        })
    }

    /// A covariance under which each centred and scaled term's effects have about this `sd`.
    pub(super) fn start(&self, sd: f64) -> Spread {
        let (size, mut spread) = (self.terms, Spread::default());
        let mut root = vec![0.0; size * size];
        for term in 0..size {
            let is_centred = self
                .uncentred
                .as_ref()
                .is_some_and(|block| block.contains(&term));
            root[term * size + term] =
                sd / self.scales[term].hypot(if is_centred { 0.0 } else { self.centres[term] });
        }
        self.centre(&mut root, -1.0);
        spread.coordinates.resize(self.coordinates(), 0.0);
        self.coordinates_of(&mut root, &mut spread.coordinates);
        self.update(&mut spread);
        spread
    }

    /// Writes the L of `coordinates`.
    pub(super) fn lower_of(&self, coordinates: &[f64], lower: &mut [f64]) {
        let size = self.terms;
        lower.fill(0.0);
        (0..size).for_each(|term| lower[term * size + term] = coordinates[term].exp());
        for ((later, earlier, ..), y) in self.pairs().zip(&coordinates[size..]) {
            let (fall, rest) = ((-y.abs()).exp(), lower[later * size + later]);
            let square = fall * fall;
            lower[later * size + earlier] = (rest * (1.0 - square) / (1.0 + square)).copysign(*y);
            lower[later * size + later] = rest * 2.0 * fall / (1.0 + square);
        }
    }

    /// Makes the matrices of `spread` agree with its coordinates.
    pub(super) fn update(&self, spread: &mut Spread) {
        let size = self.terms;
        spread.lower.resize(size * size, 0.0);
        self.lower_of(&spread.coordinates, &mut spread.lower);
        spread.root.clone_from(&spread.lower);
        for term in (0..size).filter(|&term| Some(term) != self.intercept) {
            for column in 0..=term {
                let own = spread.lower[term * size + column];
                spread.root[term * size + column] = own * self.scales[term];
                if let Some(intercept) = self.intercept {
                    spread.root[intercept * size + column] += own * self.centres[term];
                }
            }
        }
    }

    /// Writes the coordinates of A Aᵀ for A = `root`, which is used up. Working on a root keeps the digits of a
    /// correlation near ±1.
    pub(super) fn coordinates_of(&self, root: &mut [f64], coordinates: &mut [f64]) {
        let size = self.terms;
        // Givens rotations of the columns make it lower triangular.
        for (row, column) in
            (0..size).flat_map(|row| (row + 1..size).map(move |column| (row, column)))
        {
            let (a, b) = (root[row * size + row], root[row * size + column]);
            if b != 0.0 {
                let length = a.hypot(b);
                let (cos, sin) = (a / length, b / length);
                for each in root.chunks_exact_mut(size).skip(row) {
                    (each[row], each[column]) = (
                        cos * each[row] + sin * each[column],
                        cos * each[column] - sin * each[row],
                    );
                }
            }
        }
        let length = |row: usize, from: usize| {
            root[row * size..][from..=row]
                .iter()
                .map(|x| x * x)
                .sum::<f64>()
                .sqrt()
        };
        (0..size).for_each(|term| coordinates[term] = length(term, 0).ln());
        for ((later, earlier, ..), y) in self.pairs().zip(&mut coordinates[size..]) {
            let sign = root[earlier * size + earlier].signum();
            *y = (sign * root[later * size + earlier] / length(later, earlier + 1)).asinh();
        }
    }

    /// Moves the intercept of a `root` of Σ to the centre of the slopes that it is correlated with, or with a `sign`
    /// of -1 back again.
    pub(super) fn centre(&self, root: &mut [f64], sign: f64) {
        let (Some(block), Some(intercept), size) =
            (self.uncentred.clone(), self.intercept, self.terms)
        else {
            return;
        };
        for (term, column) in block.flat_map(|term| (0..size).map(move |column| (term, column))) {
            root[intercept * size + column] +=
                sign * self.centres[term] * root[term * size + column];
        }
    }

    /// Minus the log prior of `coordinates`.
    pub(super) fn potential(&self, coordinates: &[f64]) -> f64 {
        let of_sds: f64 = self
            .priors
            .iter()
            .zip(coordinates)
            .map(|(law, &log)| law.potential_of_log(log).0)
            .sum();
        let pairs = self.pairs().zip(&coordinates[self.terms..]);
        of_sds
            + pairs
                .map(|((.., left, shape), &y)| (2.0 * shape - 2.0 + left) * ln_cosh(y))
                .sum::<f64>()
    }

    /// ln |∂Σ / ∂`coordinates`|, up to a constant.
    pub(super) fn log_jacobian(&self, coordinates: &[f64]) -> f64 {
        let of_block = |block: &Range<usize>| {
            (block.len() + 1) as f64 * coordinates[block.clone()].iter().sum::<f64>()
        };
        let pairs = self.pairs().zip(&coordinates[self.terms..]);
        self.blocks
            .iter()
            .map(|block| of_block(&block.0))
            .sum::<f64>()
            - pairs
                .map(|((.., left, _), &y)| left * ln_cosh(y))
                .sum::<f64>()
    }

    /// Adds to `gradient` that of the [potential](Self::potential).
    pub(super) fn add_prior_gradient(&self, coordinates: &[f64], gradient: &mut [f64]) {
        for (term, law) in self.priors.iter().enumerate() {
            gradient[term] += law.potential_of_log(coordinates[term]).1;
        }
        for ((.., left, shape), place) in self.pairs().zip(self.terms..) {
            gradient[place] += (2.0 * shape - 2.0 + left) * coordinates[place].tanh();
        }
    }

    /// Adds to `gradient`, which is by the coordinates, one that is by L.
    pub(super) fn add_pulled_back(&self, spread: &Spread, by_lower: &[f64], gradient: &mut [f64]) {
        let size = self.terms;
        let along = |row: usize, from: usize| {
            (from..=row)
                .map(|k| by_lower[row * size + k] * spread.lower[row * size + k])
                .sum::<f64>()
        };
        (0..size).for_each(|term| gradient[term] += along(term, 0));
        for ((later, earlier, ..), place) in self.pairs().zip(size..) {
            let y = spread.coordinates[place];
            let rest = spread.lower[later * size..][earlier + 1..=later]
                .iter()
                .map(|x| x * x)
                .sum::<f64>()
                .sqrt();
            gradient[place] += by_lower[later * size + earlier] * rest / y.cosh()
                - y.tanh() * along(later, earlier + 1);
        }
    }

    /// Moves the intercept from where draws record it to where the priors have it, or with a `sign` of -1 back again.
    /// Each term has `width` of the `effects`.
    pub(super) fn move_origin(&self, effects: &mut [f64], width: usize, sign: f64) {
        let Some(intercept) = self.intercept else {
            return;
        };
        for (term, origin) in self
            .origins
            .iter()
            .enumerate()
            .filter(|each| *each.1 != 0.0)
        {
            (0..width).for_each(|k| {
                effects[intercept * width + k] += sign * origin * effects[term * width + k]
            });
        }
    }

    /// Lends `work` the matrix that turns standard normal effects into those that draws record.
    pub(super) fn with_reported_root(&self, spread: &Spread, work: impl FnOnce(&[f64])) {
        with_scratch(spread.lower.len(), |root| {
            root.copy_from_slice(&spread.lower);
            self.move_origin(root, self.terms, -1.0);
            work(root);
        });
    }

    /// Writes the sds, and then the correlations.
    pub(super) fn report(&self, spread: &Spread, out: &mut [f64]) {
        let size = self.terms;
        self.with_reported_root(spread, |root| {
            let product = |a: usize, b: usize| {
                super::level::dot(&root[a * size..][..size], &root[b * size..][..size])
            };
            (0..size).for_each(|term| out[term] = product(term, term).sqrt());
            for ((later, earlier, ..), place) in self.pairs().zip(size..) {
                out[place] = (product(later, earlier) / out[later] / out[earlier]).clamp(-1.0, 1.0);
            }
        });
    }

    /// The inverse of [`report`](Self::report).
    pub(super) fn unreport(&self, reported: &[f64], spread: &mut Spread) {
        let size = self.terms;
        with_scratch(2 * size * size, |scratch| {
            let (matrix, root) = scratch.split_at_mut(size * size);
            (0..size).for_each(|term| matrix[term * size + term] = 1.0);
            self.pairs()
                .zip(&reported[size..])
                .for_each(|((later, earlier, ..), &value)| matrix[later * size + earlier] = value);
            super::level::factor(matrix, size, root, |_, pivot| pivot.max(f64::EPSILON));
            root.chunks_exact_mut(size)
                .zip(reported)
                .for_each(|(row, sd)| row.iter_mut().for_each(|x| *x *= sd));
            self.move_origin(root, size, 1.0);
            self.coordinates_of(root, &mut spread.coordinates);
        });
        self.update(spread);
    }

    /// Turns one level's effects from those that passes use into the terms' own.
    pub(super) fn to_own(&self, effects: &mut [f64]) {
        effects
            .iter_mut()
            .zip(&self.scales)
            .for_each(|(effect, scale)| *effect /= scale);
        if let Some(intercept) = self.intercept {
            effects[intercept] -= effects
                .iter()
                .zip(&self.centres)
                .map(|(effect, centre)| effect * centre)
                .sum::<f64>();
        }
    }

    /// Writes (T L)⁻¹.
    pub(super) fn inverse_root(&self, spread: &Spread, inverse: &mut [f64]) {
        let size = self.terms;
        for column in 0..size {
            let own = &mut [0.0; Factor::MOST_TERMS][..size];
            own[column] = 1.0;
            self.to_own(own);
            super::level::solve_lower(&spread.lower, own);
            (0..size).for_each(|row| inverse[row * size + column] = own[row]);
        }
    }
}
