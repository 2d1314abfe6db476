//! The moves of one particle at one temperature, and their tuning.

use mc_core::{Stream, with_scratch};

use super::path::{Path, Terms, tempered};
use crate::Approximation;
use crate::approximation::{Leap, dot};

/// A trajectory lasts about a quarter of a standard normal's period, and has at most so many steps.
const DURATION: f64 = 1.5;
const MOST_LEAPFROGS: f64 = 24.0;

/// The sum of the acceptance probabilities and the number of moves, for independent proposals and for local ones.
pub(super) type Acceptances = [[f64; 2]; 2];

/// How particles move.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// The share of moves that propose an independent draw.
    fresh: f64,
    /// The size of the others: a Crank-Nicolson step, or with a gradient a leapfrog step.
    step: f64,
}

impl Tuning {
    pub(super) fn new(dimension: usize) -> Self {
        Self {
            fresh: 0.5,
            step: (dimension as f64).powf(-0.25).min(0.7),
        }
    }

    /// Learns from one sweep over all particles.
    pub(super) fn learn(&mut self, [fresh, local]: Acceptances, has_gradient: bool) {
        if fresh[1] > 0.0 {
            // An accepted independent draw forgets everything, so a low rate still pays.
            self.fresh = (4.0 * fresh[0] / fresh[1]).clamp(0.15, 0.85);
        }
        if local[1] > 0.0 {
            let wanted = if has_gradient { 0.7 } else { 0.3 };
            self.step = (self.step * (1.5 * (local[0] / local[1] - wanted)).exp()).clamp(1e-6, 1.0);
        }
    }
}

/// A kernel that leaves π_β invariant.
#[derive(Clone, Copy)]
pub(super) struct Mover<'a> {
    pub(super) path: Path<'a>,
    pub(super) beta: f64,
    pub(super) guide: &'a Approximation,
    pub(super) tuning: Tuning,
}

impl Mover<'_> {
    pub(super) fn step(
        &self,
        x: &mut [f64],
        terms: &mut Terms,
        rng: &mut Stream,
        seen: &mut Acceptances,
    ) {
        with_scratch(x.len(), |y| {
            let is_local = rng.uniform() >= self.tuning.fresh;
            let (proposed, correction) = if is_local && self.path.has_gradient() {
                self.trajectory(x, y, rng)
            } else {
                let kind = if is_local {
                    Leap::near(self.tuning.step, rng)
                } else {
                    Leap::Fresh
                };
                let correction = self.guide.propose(kind, x, y, rng);
                (self.path.terms(y), correction)
            };
            let log_ratio =
                tempered(proposed, self.beta) - tempered(*terms, self.beta) + correction;
            let seen = &mut seen[usize::from(is_local)];
            seen[1] += 1.0;
            if log_ratio.is_nan() {
                return;
            }
            seen[0] += log_ratio.min(0.0).exp();
            if log_ratio + rng.exponential() >= 0.0 {
                x.copy_from_slice(y);
                *terms = proposed;
            }
        });
    }

    /// A Hamiltonian trajectory in the whitened coordinates of a component that is drawn for `x`. The correction has
    /// the kinetic energy and the chance of drawing that component at either end.
    fn trajectory(&self, x: &[f64], y: &mut [f64], rng: &mut Stream) -> (Terms, f64) {
        let size = x.len();
        let (index, shape, _) = self.guide.owner(x, rng);
        let step = self.tuning.step * (0.5 + rng.uniform());
        let count = (DURATION / self.tuning.step).ceil().min(MOST_LEAPFROGS) as usize;
        with_scratch(4 * size, |scratch| {
            let (z, rest) = scratch.split_at_mut(size);
            let (momentum, slopes) = rest.split_at_mut(size);
            shape.whiten(x, z);
            rng.fill_normal(momentum);
            let before = 0.5 * dot(momentum, momentum) - self.guide.log_part(index, x);
            let mut kick = |at: &[f64], length: f64, momentum: &mut [f64]| {
                slopes.fill(0.0);
                let (of_prior, of_rest) = slopes.split_at_mut(size);
                let terms = self.path.terms_and_slopes(at, [of_prior, of_rest]);
                (of_prior.iter_mut().zip(of_rest))
                    .for_each(|(sum, part)| *sum += self.beta * *part);
                shape.add_pulled_back(length, of_prior, momentum);
                terms
            };
            let mut terms = kick(x, 0.5 * step, momentum);
            for left in (0..count).rev() {
                z.iter_mut()
                    .zip(&*momentum)
                    .for_each(|(z, speed)| *z += step * speed);
                y.copy_from_slice(z);
                shape.color(y);
                terms = kick(y, if left == 0 { 0.5 * step } else { step }, momentum);
                if terms[0].is_infinite() {
                    break;
                }
            }
            let after = 0.5 * dot(momentum, momentum) - self.guide.log_part(index, y);
            (terms, before - after)
        })
    }
}
