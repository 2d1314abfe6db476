//! Moves of the common parameters, with one factor's effects integrated out or following.
//!
//! Their precision is then S = W + Σ Dᵀ M⁻¹ D + the prior's. The move is Hamiltonian in the metric S, with leapfrog
//! steps stretched so that on a normal target each is an exact rotation. One quarter turn is a Newton proposal. Where
//! the target is far from normal, warm-up cuts the turn into smaller ones.

use mc_core::{Potential, with_scratch};

use super::Grouped;
use super::chain::{Chain, Manner};
use super::level::{dot, factor, solve_lower, solve_upper};
use super::rows::add_scaled;
use super::sites::add_products;

pub(super) const QUARTER_TURN: f64 = std::f64::consts::FRAC_PI_2;
/// The most steps in a move, and the least angle of one.
const MOST_STEPS: f64 = 16.0;
const LEAST_ANGLE: f64 = 0.01;
/// Below this rate, two shorter steps are worth their second pass.
const ACCEPTANCE: f64 = 0.7;
/// How much the logarithm of the angle changes in warm-up, for each unit by which the rate misses that.
const LEARNING: f64 = 0.25;
/// One move in this many takes steps a quarter as long, which free a chain from a tail that repels the long ones.
const CAUTIOUS: usize = 16;
/// A Newton step is expected to gain half the dimension. One that would gain this much more than twice that is taken
/// from outside the bulk.
const FAR_GAIN: f64 = 10.0;
const HALVINGS: i32 = 30;
/// The least pivot of a coefficient and of an extra, as shares of their curvature with the effects held. The second
/// is larger because an extra's curvature need not be positive.
const LEAST_PIVOT: f64 = 1e-24;
const LEAST_PIVOT_OF_EXTRA: f64 = 1e-3;

/// Gives the potential after a change δ, and overwrites its gradient.
pub(super) type Target<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> f64;

impl Grouped {
    /// Writes the Cholesky factor of S. `weighed` holds M⁻¹ D, and the rows count `sharpness`² times.
    pub(super) fn factor_precision(
        &self,
        which: usize,
        weighed: &[f64],
        sharpness: f64,
        lower: &mut [f64],
    ) {
        let (sites, size, scale) = (
            &self.sites.factors[which],
            self.sites.size,
            sharpness * sharpness,
        );
        with_scratch(size * size, |matrix| {
            matrix.copy_from_slice(&self.sites.prior);
            add_scaled(matrix, scale, &sites.within);
            add_products(scale, &sites.cross, weighed, size, matrix);
            factor(matrix, size, lower, |place, pivot| {
                let share = if place < self.glm.coefficients() {
                    LEAST_PIVOT
                } else {
                    LEAST_PIVOT_OF_EXTRA
                };
                pivot
                    .abs()
                    .max(share * scale * self.sites.diagonal[place].abs())
                    .max(f64::MIN_POSITIVE)
            });
        });
    }
}

/// Proposes a `change` from where the potential is `value` and has this `gradient`, in the metric whose Cholesky
/// factor is `lower`. Returns the probability of accepting it, and whether it was. The `target` was last called there.
pub(super) fn turn(
    (value, gradient): (f64, &mut [f64]),
    lower: &[f64],
    angle: &mut f64,
    manner: &mut Manner<'_>,
    change: &mut [f64],
    target: Target<'_>,
) -> (f64, bool) {
    let (size, rng) = (change.len(), &mut *manner.dice.rng);
    change.fill(0.0);
    solve_lower(lower, gradient);
    if manner.is_climbing && 0.5 * dot(gradient, gradient) > size as f64 + FAR_GAIN {
        let (mut newton, mut unused) = (gradient.to_vec(), gradient.to_vec());
        solve_upper(lower, &mut newton);
        let gains = (0..HALVINGS).any(|halvings| {
            change
                .iter_mut()
                .zip(&newton)
                .for_each(|(change, step)| *change = -step * 0.5_f64.powi(halvings));
            target(change, &mut unused) < value
        });
        if gains {
            return (1.0, true);
        }
        change.fill(0.0);
    }
    let steps = (QUARTER_TURN / *angle).round().min(MOST_STEPS) as usize;
    let is_cautious = *angle < QUARTER_TURN && rng.below(CAUTIOUS) == 0;
    let own = if is_cautious { 0.25 * *angle } else { *angle };
    let (kick, drift) = ((0.5 * own).tan(), own.sin());
    let gain = with_scratch(2 * size, |scratch| {
        let (momentum, velocity) = scratch.split_at_mut(size);
        rng.fill_normal(momentum);
        let (before, mut after) = (value + 0.5 * dot(momentum, momentum), f64::INFINITY);
        for _ in 0..steps {
            momentum
                .iter_mut()
                .zip(&*gradient)
                .for_each(|(p, slope)| *p -= kick * slope);
            velocity.copy_from_slice(momentum);
            solve_upper(lower, velocity);
            change
                .iter_mut()
                .zip(&*velocity)
                .for_each(|(x, v)| *x += drift * v);
            after = target(change, gradient);
            if !after.is_finite() {
                return f64::NEG_INFINITY;
            }
            solve_lower(lower, gradient);
            momentum
                .iter_mut()
                .zip(&*gradient)
                .for_each(|(p, slope)| *p -= kick * slope);
        }
        before - after - 0.5 * dot(momentum, momentum)
    });
    let rate = if gain.is_nan() {
        0.0
    } else {
        gain.min(0.0).exp()
    };
    if manner.dice.is_tuning && !is_cautious {
        *angle = (*angle * (LEARNING * (rate - ACCEPTANCE)).exp()).clamp(LEAST_ANGLE, QUARTER_TURN);
    }
    (rate, gain > -rng.exponential())
}

impl Chain {
    /// For a response that is not normal. The rows have just been [measured](Self::measure), and gave `value`.
    pub(super) fn move_coefficients(
        &mut self,
        model: &Grouped,
        factor: usize,
        value: f64,
        angle: &mut f64,
        manner: &mut Manner<'_>,
    ) {
        let size = model.sites.size;
        with_scratch(size * (size + 3), |scratch| {
            let (lower, rest) = scratch.split_at_mut(size * size);
            let mut parts = rest.chunks_exact_mut(size);
            let [old, gradient, change] =
                std::array::from_fn(|_| parts.next().expect("there are three"));
            let levels = model.levels(factor, &self.point.spreads[factor], 1.0);
            levels.weigh(&model.sites.factors[factor].cross, &mut self.columns);
            model.factor_precision(factor, &self.columns, 1.0, lower);
            // Each v falls by its part of these columns times δ.
            levels.pull(&mut self.columns);

            let value = value + self.complete(model, factor, gradient);
            old.copy_from_slice(&self.point.theta);
            self.old_standard.clone_from(&self.point.standard[factor]);
            std::mem::swap(&mut self.sums, &mut self.trial_sums);
            let (rate, accepted) = turn(
                (value, gradient),
                lower,
                angle,
                manner,
                change,
                &mut |change, gradient| {
                    let standard = &mut self.point.standard[factor];
                    standard.copy_from_slice(&self.old_standard);
                    for (place, column) in self.columns.chunks_exact(standard.len()).enumerate() {
                        self.point.theta[place] = old[place] + change[place];
                        add_scaled(standard, -change[place], column);
                    }
                    self.point.update_effects(model, factor);
                    self.measure(model, factor, true) + self.complete(model, factor, gradient)
                },
            );
            self.note_acceptance(rate);
            if !accepted {
                self.point.theta.copy_from_slice(old);
                self.point.standard[factor].copy_from_slice(&self.old_standard);
                self.point.update_effects(model, factor);
                std::mem::swap(&mut self.sums, &mut self.trial_sums);
            }
        });
    }

    /// Writes the whole gradient along the move, from the rows' sums. Returns the priors' part of the potential.
    fn complete(&mut self, model: &Grouped, factor: usize, gradient: &mut [f64]) -> f64 {
        let (standard, terms) = (&self.point.standard[factor], model.shapes[factor].terms);
        gradient.copy_from_slice(&self.gradient);
        self.normals.resize(standard.len(), 0.0);
        super::effects::slopes_by_standard(
            &self.point.spreads[factor].root,
            terms,
            &self.sums,
            standard,
            &mut self.normals,
        );
        for (slope, column) in gradient
            .iter_mut()
            .zip(self.columns.chunks_exact(standard.len()))
        {
            *slope -= dot(column, &self.normals);
        }
        model.glm.add_prior(&self.point.theta, gradient) + 0.5 * dot(standard, standard)
    }
}
