//! Moves of a factor whose levels hold whole levels of another, with every linear predictor held still.
//!
//! The rows may fix the sum of a school's effect and a class's far better than either, and then neither can move
//! alone. Here the classes take up what their school gives away, so only their priors weigh on it. Those are normal,
//! so the school's effects can be integrated out whatever the response.

use mc_core::with_scratch;

use super::chain::Chain;
use super::level::{Levels, dot, factor_semidefinite, observe, solve_lower, solve_upper};
use super::rows::Rows;
use super::slice::Dice;
use super::spread::{Shape, Spread};
use super::{Factor, Grouped};

/// An outer term is one of the inner ones' combinations if it differs by no more than this. Terms are of size 1.
const EXACT: f64 = 1e-10;

pub(super) struct Nest {
    pub(super) outer: usize,
    inner: usize,
    /// Each inner level's outer one.
    parents: Vec<u32>,
    /// For each inner level and outer term, the inner effects that equal a unit of that term's.
    shares: Vec<f64>,
    /// The outer terms for which that is so in every row.
    movable: Vec<usize>,
}

impl Nest {
    pub(super) fn all(rows: &Rows, shapes: &[Shape]) -> Vec<Self> {
        let pairs =
            (0..shapes.len()).flat_map(|outer| (0..shapes.len()).map(move |inner| (outer, inner)));
        let pairs = pairs.filter(|&(outer, inner)| {
            outer != inner && shapes[outer].levels <= shapes[inner].levels
        });
        pairs
            .filter_map(|(outer, inner)| Self::find(rows, shapes, outer, inner))
            .collect()
    }

    fn find(rows: &Rows, shapes: &[Shape], outer: usize, inner: usize) -> Option<Self> {
        let (above, below) = (&rows.factors[outer], &rows.factors[inner]);
        let (width, terms) = (shapes[outer].terms, shapes[inner].terms);
        let mut parents = vec![u32::MAX; shapes[inner].levels];
        for (&level, &parent) in below.levels.iter().zip(&above.levels) {
            let known = std::mem::replace(&mut parents[level as usize], parent);
            if known != parent && known != u32::MAX {
                return None;
            }
        }
        // A level with no rows changes no η, so any parent will do.
        parents
            .iter_mut()
            .filter(|parent| **parent == u32::MAX)
            .for_each(|parent| *parent = 0);

        // Least squares of the outer terms on the inner ones, within each inner level.
        let (mut products, mut shares) = (
            vec![0.0; parents.len() * terms * terms],
            vec![0.0; parents.len() * width * terms],
        );
        for (row, &level) in below.levels.iter().enumerate() {
            for i in 0..terms {
                let (level, x) = (level as usize, below.value(i, row));
                (0..=i).for_each(|j| {
                    products[(level * terms + i) * terms + j] += x * below.value(j, row)
                });
                (0..width).for_each(|term| {
                    shares[(level * width + term) * terms + i] += x * above.value(term, row)
                });
            }
        }
        let mut lower = vec![0.0; terms * terms];
        let twins = Vec::from_iter(
            above
                .terms
                .iter()
                .map(|term| below.terms.iter().position(|own| own == term)),
        );
        for (products, shares) in products
            .chunks_exact(terms * terms)
            .zip(shares.chunks_exact_mut(width * terms))
        {
            factor_semidefinite(products, terms, &mut lower);
            for (term, shares) in shares.chunks_exact_mut(terms).enumerate() {
                solve_lower(&lower, shares);
                solve_upper(&lower, shares);
                // Where both factors have the term, this is exact even in a level whose rows tell too little.
                if let Some(same) = twins[term] {
                    shares.fill(0.0);
                    shares[same] = 1.0;
                }
            }
        }
        let is_movable = |&term: &usize| {
            below.levels.iter().enumerate().all(|(row, &level)| {
                let shares = &shares[(level as usize * width + term) * terms..][..terms];
                let made: f64 = shares
                    .iter()
                    .enumerate()
                    .map(|(i, share)| share * below.value(i, row))
                    .sum();
                (made - above.value(term, row)).abs() <= EXACT
            })
        };
        let movable = Vec::from_iter((0..width).filter(is_movable));
        (!movable.is_empty()).then_some(Self {
            outer,
            inner,
            parents,
            shares,
            movable,
        })
    }

    pub(super) fn draw(
        &self,
        model: &Grouped,
        chain: &mut Chain,
        widths: &mut [f64],
        dice: &mut Dice<'_>,
    ) {
        let (above, below) = (&model.shapes[self.outer], &model.shapes[self.inner]);
        let (width, terms) = (above.terms, below.terms);
        chain
            .old_effects
            .clone_from(&chain.point.effects[self.outer]);
        chain.sums.clear();
        chain.sums.resize(above.levels * (width + 1), 0.0);
        with_scratch(
            terms * terms + width * terms + above.effects() * width,
            |scratch| {
                let (inverse, rest) = scratch.split_at_mut(terms * terms);
                let (moves, curvatures) = rest.split_at_mut(width * terms);
                below.inverse_root(&chain.point.spreads[self.inner], inverse);
                let each = self
                    .shares
                    .chunks_exact(width * terms)
                    .zip(chain.point.standard[self.inner].chunks_exact(terms));
                for ((shares, v), &parent) in each.zip(&self.parents) {
                    // A unit of an outer effect takes this much from v.
                    for (moves, shares) in moves
                        .chunks_exact_mut(terms)
                        .zip(shares.chunks_exact(terms))
                    {
                        moves
                            .iter_mut()
                            .zip(inverse.chunks_exact(terms))
                            .for_each(|(entry, row)| *entry = dot(row, shares));
                    }
                    for (i, own) in moves.chunks_exact(terms).enumerate() {
                        chain.sums[parent as usize * (width + 1) + 1 + i] -= dot(own, v);
                        let row = &mut curvatures[(parent as usize * width + i) * width..][..width];
                        row.iter_mut()
                            .zip(moves.chunks_exact(terms))
                            .for_each(|(sum, other)| *sum += dot(own, other));
                    }
                }
                if self.movable.len() == width {
                    self.draw_collapsed(model, chain, curvatures, widths, dice);
                } else {
                    self.draw_movable(model, chain, curvatures, dice);
                }
            },
        );
        chain
            .old_effects
            .iter_mut()
            .zip(&chain.point.effects[self.outer])
            .for_each(|(old, new)| *old -= new);
        let each = self
            .shares
            .chunks_exact(width * terms)
            .zip(chain.point.effects[self.inner].chunks_exact_mut(terms));
        for ((shares, effects), &parent) in each.zip(&self.parents) {
            for &term in &self.movable {
                let given = chain.old_effects[parent as usize * width + term];
                effects
                    .iter_mut()
                    .zip(&shares[term * terms..])
                    .for_each(|(effect, share)| *effect += share * given);
            }
        }
        chain.point.update_standard(model, self.inner);
    }

    /// Draws the outer Σ with its effects integrated out, and then those.
    fn draw_collapsed(
        &self,
        model: &Grouped,
        chain: &mut Chain,
        curvatures: &[f64],
        widths: &mut [f64],
        dice: &mut Dice<'_>,
    ) {
        let (shape, terms) = (&model.shapes[self.outer], model.shapes[self.outer].terms);
        chain.draw_normals(shape.effects(), dice.rng);
        chain.trial_sums.resize(curvatures.len(), 0.0);
        let pairs = curvatures
            .chunks_exact(terms * terms)
            .zip(chain.trial_sums.chunks_exact_mut(terms * terms));
        pairs.for_each(|(curvature, root)| factor_semidefinite(curvature, terms, root));
        let (roots, spread) = (&chain.trial_sums[..], &mut chain.point.spreads[self.outer]);
        observe(
            roots,
            terms,
            &chain.old_effects,
            &mut chain.sums,
            &mut chain.targets,
        );
        let mut likelihood = |spread: &Spread| {
            let levels = Levels {
                terms,
                roots,
                spread: &spread.root,
                sharpness: 1.0,
                open: &[],
            };
            0.5 * levels.marginal(&chain.targets).iter().sum::<f64>()
        };
        let value = likelihood(spread);
        dice.slice_spread(shape, (spread, value), widths, &mut likelihood);
        let levels = Levels {
            terms,
            roots,
            spread: &spread.root,
            sharpness: 1.0,
            open: &[],
        };
        levels.place(
            &chain.targets,
            &chain.normals,
            &mut chain.point.standard[self.outer],
        );
        chain.point.update_effects(model, self.outer);
    }

    /// Draws each movable effect given all else.
    fn draw_movable(
        &self,
        model: &Grouped,
        chain: &mut Chain,
        curvatures: &[f64],
        dice: &mut Dice<'_>,
    ) {
        let (shape, terms) = (&model.shapes[self.outer], model.shapes[self.outer].terms);
        let inverse = &mut [0.0; Factor::MOST_TERMS * Factor::MOST_TERMS][..terms * terms];
        shape.inverse_root(&chain.point.spreads[self.outer], inverse);
        let levels = chain.point.standard[self.outer]
            .chunks_exact_mut(terms)
            .zip(chain.sums.chunks_exact_mut(terms + 1));
        for ((v, sums), curvature) in levels.zip(curvatures.chunks_exact(terms * terms)) {
            for &term in &self.movable {
                let along = |i: usize| inverse[i * terms + term];
                let precision = curvature[term * terms + term]
                    + (0..terms).map(|i| along(i) * along(i)).sum::<f64>();
                let slope = sums[1 + term] + (0..terms).map(|i| along(i) * v[i]).sum::<f64>();
                let change = dice.rng.normal() / precision.sqrt() - slope / precision;
                for i in 0..terms {
                    v[i] += change * along(i);
                    sums[1 + i] += change * curvature[term * terms + i];
                }
            }
        }
        chain.point.update_effects(model, self.outer);
    }
}
