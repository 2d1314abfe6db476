//! Moves of one factor's effects and covariance, for a response that is not normal.

use mc_core::with_scratch;

use super::Grouped;
use super::chain::{Chain, Manner};
use super::level::{Level, dot, multiply, observe, sized, solve_lower, sum_over, width};
use super::slice::Dice;

/// The share of proposals that are steps of a random walk, of any length from a third of an sd to five. They reach the
/// tails and other modes, from which a Newton proposal would not come back and so is not accepted.
const WALKS: f64 = 0.04;
const SHORTEST_WALK: f64 = 1.0 / 3.0;
const WALK_DOUBLINGS: f64 = 4.0;
/// A Newton proposal's noise is Student's t with twice this many degrees of freedom. Under normal noise, a level that
/// reached a tail longer than the proposal's would stay there for dozens of sweeps.
const HALF_DEGREES: usize = 3;
/// A Newton step is cut to this many sds beyond the usual length. From a steep tail a whole one would overshoot, and
/// the level would stay there (Roberts and Tweedie, 1996).
const LONGEST_STEP: f64 = 1.5;
/// Slices of Σ with the effects held read no level, so they are repeated until the draw is all but independent.
const HELD_SLICES: usize = 3;
/// While climbing, a proposal that gains this much for each term is taken even if it could not be reversed,
const FAR_GAIN: f64 = 10.0;
/// and a Newton step moves no effect by more than this many of η's units, halved a few times at random.
const LONGEST_CLIMB: f64 = 2.0;
const CLIMB_HALVINGS: usize = 4;

/// Writes the gradient of the rows' potential and v's prior by each level's v.
pub(super) fn slopes_by_standard(
    root: &[f64],
    terms: usize,
    sums: &[f64],
    standard: &[f64],
    out: &mut [f64],
) {
    fn each<const N: usize>(
        root: &[f64],
        terms: usize,
        sums: &[f64],
        standard: &[f64],
        out: &mut [f64],
    ) {
        let terms = width::<N>(terms);
        for ((sums, v), out) in sums
            .chunks_exact(terms + 1)
            .zip(standard.chunks_exact(terms))
            .zip(out.chunks_exact_mut(terms))
        {
            out.copy_from_slice(&slope_of::<N>(root, sums, v)[..terms]);
        }
    }
    sized!(terms, each(root, terms, sums, standard, out));
}

#[inline(always)]
fn slope_of<const N: usize>(root: &[f64], sums: &[f64], v: &[f64]) -> [f64; N] {
    let (terms, mut slopes) = (width::<N>(v.len()), [0.0; N]);
    (0..terms)
        .for_each(|j| slopes[j] = v[j] + sum_over(0..terms, |i| root[i * terms + j] * sums[1 + i]));
    slopes
}

/// Where the Newton step from `v` leads, if it may move no effect by more than `longest`, or if that is
/// infinite by no more than a few sds.
#[inline(always)]
fn newton<const N: usize>(
    level: &Level<N>,
    root: &[f64],
    sums: &[f64],
    v: &[f64],
    longest: f64,
) -> [f64; N] {
    let (terms, slope) = (width::<N>(v.len()), slope_of::<N>(root, sums, v));
    let mut step = level.solve(&slope);
    let share = if longest.is_finite() {
        let moves = (0..terms).map(|i| dot(&root[i * terms..][..terms], &step[..terms]).abs());
        longest / moves.fold(longest, f64::max)
    } else {
        let (square, most) = (
            dot(&step[..terms], &slope[..terms]),
            (terms as f64).sqrt() + LONGEST_STEP,
        );
        if square > most * most {
            most / square.sqrt()
        } else {
            1.0
        }
    };
    (0..terms).for_each(|i| step[i] = v[i] - share * step[i]);
    step
}

impl Chain {
    /// Proposes every level of `factor` at once, and accepts each by itself. The sums must be those of the point.
    /// Returns the rows' potential.
    pub(super) fn move_levels(
        &mut self,
        model: &Grouped,
        factor: usize,
        manner: &mut Manner<'_>,
    ) -> f64 {
        sized!(
            model.shapes[factor].terms,
            self.move_levels_in(model, factor, manner)
        )
    }

    fn move_levels_in<const N: usize>(
        &mut self,
        model: &Grouped,
        factor: usize,
        manner: &mut Manner<'_>,
    ) -> f64 {
        let (shape, rng) = (&model.shapes[factor], &mut *manner.dice.rng);
        let (terms, mut level) = (width::<N>(shape.terms), Level::<N>::new(shape.terms));
        let far_gain = if manner.is_climbing {
            FAR_GAIN * terms as f64
        } else {
            f64::INFINITY
        };
        // Half of the climbing sweeps take ordinary steps, which suit a level that is bounded on one side.
        let longest = match manner.is_climbing.then(|| rng.below(2 * CLIMB_HALVINGS)) {
            Some(halvings) if halvings < CLIMB_HALVINGS => {
                LONGEST_CLIMB * model.glm.scaling().unit() * 0.5_f64.powi(halvings as i32)
            }
            _ => f64::INFINITY,
        };
        self.draw_normals(shape.effects(), rng);
        self.uniforms.resize(shape.levels, 0.0);
        rng.fill_uniform(&mut self.uniforms);
        self.old_standard.clone_from(&self.point.standard[factor]);
        let levels = model.open_levels(factor, &self.point.spreads[factor], 1.0);
        for (index, v) in self.point.standard[factor]
            .chunks_exact_mut(terms)
            .enumerate()
        {
            level.load::<true>(levels, index);
            let normals = &mut self.normals[index * terms..][..terms];
            let mixing: f64 = (0..HALF_DEGREES).map(|_| rng.exponential()).sum();
            let stretch = (HALF_DEGREES as f64 / mixing).sqrt();
            normals.iter_mut().for_each(|normal| *normal *= stretch);
            let noise = level.colour(normals);
            if self.uniforms[index] < WALKS {
                let length = SHORTEST_WALK * (WALK_DOUBLINGS * self.uniforms[index] / WALKS).exp2();
                (0..terms).for_each(|i| v[i] += length * noise[i]);
            } else {
                let centre = newton(
                    &level,
                    levels.spread,
                    &self.sums[index * (terms + 1)..][..=terms],
                    v,
                    longest,
                );
                (0..terms).for_each(|i| v[i] = centre[i] + noise[i]);
            }
        }
        self.point.update_effects(model, factor);
        std::mem::swap(&mut self.sums, &mut self.trial_sums);
        self.measure(model, factor, false);

        let levels = model.open_levels(factor, &self.point.spreads[factor], 1.0);
        let (mut value, mut accepted) = (0.0, 0);
        for (index, v) in self.point.standard[factor]
            .chunks_exact_mut(terms)
            .enumerate()
        {
            let old = &self.old_standard[index * terms..][..terms];
            let (before, after) = (
                self.trial_sums[index * (terms + 1)],
                &self.sums[index * (terms + 1)..][..=terms],
            );
            let gain = before - after[0] + 0.5 * (dot(old, old) - dot(v, v));
            let mut log_ratio = gain;
            if self.uniforms[index] >= WALKS {
                level.load::<true>(levels, index);
                let mut back = newton(&level, levels.spread, after, v, longest);
                (0..terms).for_each(|i| back[i] -= old[i]);
                let (back, forth) = (level.whiten(&back), &self.normals[index * terms..][..terms]);
                let degrees = 2.0 * HALF_DEGREES as f64;
                let ratio =
                    (degrees + dot(forth, forth)) / (degrees + dot(&back[..terms], &back[..terms]));
                log_ratio += 0.5 * (degrees + terms as f64) * ratio.ln();
            }
            if log_ratio > -rng.exponential() || gain > far_gain {
                (value, accepted) = (value + after[0], accepted + 1);
            } else {
                value += before;
                v.copy_from_slice(old);
            }
        }
        self.point.update_effects(model, factor);
        self.note_acceptance(f64::from(accepted) / shape.levels as f64);
        value
    }

    /// Moves Σ with the effects held, which is quick where the rows fix those.
    pub(super) fn move_spread_alone(
        &mut self,
        model: &Grouped,
        factor: usize,
        widths: &mut [f64],
        dice: &mut Dice<'_>,
    ) {
        let (shape, spread) = (&model.shapes[factor], &mut self.point.spreads[factor]);
        let terms = shape.terms;
        with_scratch(terms * (3 * terms + 1), |scratch| {
            let (products, rest) = scratch.split_at_mut(terms * terms);
            let (lower, rest) = rest.split_at_mut(terms * terms);
            let (columns, solved) = rest.split_at_mut(terms * terms);
            for (i, j) in (0..terms).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                products[i * terms + j] = self.point.standard[factor]
                    .chunks_exact(terms)
                    .map(|v| v[i] * v[j])
                    .sum();
            }
            // The columns of a root of Σ u uᵀ stand for all the levels' effects u.
            super::level::factor(products, terms, lower, |_, pivot| pivot.max(0.0));
            for (k, entry) in columns.iter_mut().enumerate() {
                *entry = sum_over(0..terms, |m| {
                    spread.lower[k % terms * terms + m] * lower[m * terms + k / terms]
                });
            }
            let mut likelihood = |spread: &super::spread::Spread| {
                let of_column = |(term, column): (usize, &[f64])| {
                    solved.copy_from_slice(column);
                    solve_lower(&spread.lower, solved);
                    let pivot = spread.lower[term * terms + term];
                    if pivot > 0.0 {
                        0.5 * dot(solved, solved) + shape.levels as f64 * pivot.ln()
                    } else {
                        f64::INFINITY
                    }
                };
                columns.chunks_exact(terms).enumerate().map(of_column).sum()
            };
            let mut value = likelihood(spread);
            for _ in 0..HELD_SLICES {
                value = dice.slice_spread(shape, (spread, value), widths, &mut likelihood);
            }
        });
        self.point.update_standard(model, factor);
    }

    /// Writes pseudo-observations for `factor` that do not depend on its present effects.
    pub(super) fn observe_at_reference(&mut self, model: &Grouped, factor: usize) -> (f64, f64) {
        let reference = &model.pilot.references[factor];
        self.old_effects.clone_from(reference);
        std::mem::swap(&mut self.old_effects, &mut self.point.effects[factor]);
        let value = self.measure(model, factor, false);
        std::mem::swap(&mut self.old_effects, &mut self.point.effects[factor]);
        let roots = &model.sites.factors[factor].roots;
        (
            value,
            observe(
                roots,
                model.shapes[factor].terms,
                reference,
                &mut self.sums,
                &mut self.targets,
            ),
        )
    }

    /// Moves Σ with each level held at its place in its own conditional law, as the stand-in has that. Were the
    /// stand-in exact, this would integrate the effects out. The rows' potential is `value`.
    pub(super) fn move_spread_with_effects(
        &mut self,
        model: &Grouped,
        factor: usize,
        value: f64,
        widths: &mut [f64],
        dice: &mut Dice<'_>,
    ) {
        let shape = &model.shapes[factor];
        self.observe_at_reference(model, factor);
        let super::chain::Point {
            theta,
            spreads,
            standard,
            effects,
        } = &mut self.point;
        let (spread, standard) = (&mut spreads[factor], &mut standard[factor]);
        self.normals.resize(standard.len(), 0.0);
        let levels = model.open_levels(factor, spread, 1.0);
        levels.unplace(&self.targets, standard, &mut self.normals);
        let value = value + levels.place(&self.targets, &self.normals, standard);
        dice.slice_spread(shape, (spread, value), widths, &mut |spread| {
            let of_effects = model.open_levels(factor, spread, 1.0).place(
                &self.targets,
                &self.normals,
                standard,
            );
            multiply(&spread.root, shape.terms, standard, &mut effects[factor]);
            self.passes += 1;
            of_effects
                + model.rows.pass(
                    model.glm.likelihood(),
                    (theta, effects),
                    None,
                    &mut |_, _, _| {},
                )
        });
    }
}
