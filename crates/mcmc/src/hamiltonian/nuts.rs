//! The No-U-Turn trajectory, with multinomial sampling.

use std::mem::swap;

use mc_core::{Gradient, Statistic, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

use super::phase::{DIVERGENCE, Leapfrog, Phase, Place, add_scaled, dot};
use super::private::Rule;

/// Chosen by the effective draws for each gradient on a Gaussian-process and a hierarchical model.
const TIME_PER_EXCESS_VARIANCE: f64 = 4.0;
/// However wide the target seems, turns count from this depth on.
const DEEPEST_FORCED: u32 = 7;
const DEEPEST: u32 = 30;
/// Keeps the sum of weights finite while a chain falls from a far start.
const MAX_LOG_WEIGHT: f64 = 600.0;

/// NUTS's trajectory. It doubles, forward or back in time at random, until it starts to turn back on
/// itself, and keeps one of its points with probability in proportion to exp(-H), favouring the newer
/// half.
///
/// A stretch has turned when the sum of its momenta points against the momentum at either end. That
/// is checked for every subtree, and across the join of each pair: without the latter, some step
/// sizes hide every turn of a normal target. Where warm-up finds the target wider than any linear
/// metric explains, turns in the shortest stretches are overlooked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoUTurn {
    max_depth: u32,
    /// The earliest and the latest point of the trajectory.
    ends: [Phase; 2],
    /// The trajectory, then the finished subtrees of the doubling under way, largest first.
    stack: Vec<Stretch>,
}

impl NoUTurn {
    /// Trajectories of at most 2^`max_depth` - 1 steps. The default depth is 10, and the most 30.
    pub fn new(max_depth: u32) -> Self {
        Self {
            max_depth,
            ends: Default::default(),
            stack: Vec::new(),
        }
    }
}

impl Default for NoUTurn {
    fn default() -> Self {
        Self::new(10)
    }
}

/// Consecutive points, in the order in which they were reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stretch {
    first_momentum: Vec<f64>,
    last_momentum: Vec<f64>,
    momentum_sum: Vec<f64>,
    /// Σ exp(H₀ - H).
    weight: f64,
    chosen: Place,
    chosen_energy: f64,
}

impl Stretch {
    #[inline]
    fn set_to_point(&mut self, phase: &Phase, energy: f64, weight: f64) {
        for momentum in [
            &mut self.first_momentum,
            &mut self.last_momentum,
            &mut self.momentum_sum,
        ] {
            momentum.copy_from_slice(&phase.momentum);
        }
        self.chosen.assign(&phase.place);
        (self.chosen_energy, self.weight) = (energy, weight);
    }

    /// Appends `next`, taking its chosen point if `take`. Returns whether the whole has turned.
    #[inline]
    fn join(&mut self, next: &mut Self, take: bool, single_points: bool) -> bool {
        let turned = |sum: &[f64], extra: &[f64], first: &[f64], last: &[f64]| {
            dot(sum, first) + dot(extra, first) <= 0.0 || dot(sum, last) + dot(extra, last) <= 0.0
        };
        let turned = turned(
            &self.momentum_sum,
            &next.momentum_sum,
            &self.first_momentum,
            &next.last_momentum,
        ) || !single_points
            && (turned(
                &self.momentum_sum,
                &next.first_momentum,
                &self.first_momentum,
                &next.first_momentum,
            ) || turned(
                &next.momentum_sum,
                &self.last_momentum,
                &self.last_momentum,
                &next.last_momentum,
            ));
        add_scaled(&mut self.momentum_sum, 1.0, &next.momentum_sum);
        swap(&mut self.last_momentum, &mut next.last_momentum);
        self.weight += next.weight;
        if take {
            swap(&mut self.chosen, &mut next.chosen);
            self.chosen_energy = next.chosen_energy;
        }
        turned
    }
}

/// Whether 2^`depth` points span enough time for a turn to count. On a curved ridge, swings across it
/// would otherwise end the trajectory long before it has gone far along it. The rule depends on the
/// depth alone, so it keeps the tree's symmetry.
#[inline]
fn may_turn<T: ?Sized>(leapfrog: &Leapfrog<'_, T>, depth: u32) -> bool {
    depth >= DEEPEST_FORCED
        || (1_u64 << depth) as f64 * leapfrog.step_size
            >= TIME_PER_EXCESS_VARIANCE * (leapfrog.width * leapfrog.width - 1.0)
}

impl NoUTurn {
    /// Builds 2^depth more points beyond one end into `stack[1]`. Returns false if they diverge or
    /// turn among themselves, and so may not be chosen. Adds their acceptances to `step`.
    fn extend<T: Gradient + ?Sized>(
        &mut self,
        leapfrog: &Leapfrog<'_, T>,
        forward: bool,
        first_energy: f64,
        step: &mut Step,
        rng: &mut Stream,
    ) -> bool {
        let (end, mut top) = (&mut self.ends[usize::from(forward)], 0);
        for count in 1..=1_u64 << step.tree_depth {
            leapfrog.step(end, if forward { 1.0 } else { -1.0 });
            step.evaluations += 1;
            let energy = end.energy();
            if energy - first_energy > DIVERGENCE || !energy.is_finite() {
                let log_density = end.place.log_density;
                step.invalid_density = log_density.is_nan() || log_density == f64::INFINITY;
                step.divergent = true;
                return false;
            }
            let weight = (first_energy - energy).min(MAX_LOG_WEIGHT).exp();
            step.acceptance += weight.min(1.0);
            top += 1;
            self.stack[top].set_to_point(end, energy, weight);
            // As in binary counting, each trailing zero completes a pair of equal subtrees.
            for level in 0..count.trailing_zeros() {
                let [older, newer] = &mut self.stack[top - 1..=top] else {
                    unreachable!()
                };
                let take = rng.uniform() * (older.weight + newer.weight) < newer.weight;
                if older.join(newer, take, level == 0) && may_turn(leapfrog, level + 1) {
                    return false;
                }
                top -= 1;
            }
        }
        true
    }
}

impl Rule for NoUTurn {
    const ACCEPTANCE: f64 = 0.8;
    const STATISTICS: &[Statistic] = &[
        Statistic::LogDensity,
        Statistic::Acceptance,
        Statistic::StepSize,
        Statistic::TreeDepth,
        Statistic::Evaluations,
        Statistic::Divergent,
        Statistic::Energy,
    ];

    fn start(&mut self, dimension: usize) -> Result<(), StepError> {
        if !(1..=DEEPEST).contains(&self.max_depth) {
            return Err(StepError::Invalid(format!(
                "the tree depth must be from 1 to {DEEPEST}, not {}",
                self.max_depth
            )));
        }
        self.ends.iter_mut().for_each(|end| end.resize(dimension));
        self.stack
            .resize_with(self.max_depth as usize + 1, Stretch::default);
        for stretch in &mut self.stack {
            stretch.chosen.resize(dimension);
            for momentum in [
                &mut stretch.first_momentum,
                &mut stretch.last_momentum,
                &mut stretch.momentum_sum,
            ] {
                momentum.resize(dimension, 0.0);
            }
        }
        Ok(())
    }

    fn travel<T: Gradient + ?Sized>(
        &mut self,
        leapfrog: &Leapfrog<'_, T>,
        at: &mut Phase,
        budget: u32,
        rng: &mut Stream,
    ) -> Step {
        let (first_energy, mut step, mut facing_forward) = (at.energy(), Step::default(), true);
        self.ends.iter_mut().for_each(|end| end.assign(at));
        self.stack[0].set_to_point(at, first_energy, 1.0);
        while step.tree_depth < self.max_depth.min(budget) {
            let forward = rng.below(2) == 0;
            if !self.extend(leapfrog, forward, first_energy, &mut step, rng) {
                break;
            }
            let [whole, new, ..] = &mut self.stack[..] else {
                unreachable!()
            };
            if std::mem::replace(&mut facing_forward, forward) != forward {
                swap(&mut whole.first_momentum, &mut whole.last_momentum);
            }
            let take = rng.uniform() * whole.weight < new.weight;
            step.accepted |= take;
            step.tree_depth += 1;
            if whole.join(new, take, step.tree_depth == 1) && may_turn(leapfrog, step.tree_depth) {
                break;
            }
        }
        swap(&mut at.place, &mut self.stack[0].chosen);
        Step {
            acceptance: step.acceptance / step.evaluations as f64,
            energy: self.stack[0].chosen_energy,
            ..step
        }
    }

    fn max_depth(&self) -> Option<u32> {
        Some(self.max_depth)
    }
}
