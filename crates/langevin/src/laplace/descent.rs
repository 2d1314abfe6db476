//! Limited-memory BFGS, preconditioned by a metric.

use std::collections::VecDeque;

use mcmc::Metric;
use ndarray::Array1;

use crate::{Posterior, Potential};

const REMEMBERED_MOVES: usize = 12;
const LINE_SEARCH_TRIALS: usize = 60;

/// A place, with the potential and its gradient there. The value is NaN if the model has none.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub(super) theta: Vec<f64>,
    pub(super) value: f64,
    pub(super) gradient: Vec<f64>,
}

impl Point {
    pub(super) fn at(potential: &dyn Potential, theta: Vec<f64>) -> Self {
        let mut gradient = vec![0.0; theta.len()];
        let value = Posterior(potential).evaluate(&theta, &mut gradient);
        Self {
            theta,
            value,
            gradient,
        }
    }

    /// The gradient in whitened coordinates. Where the metric fits, its length is the distance to the
    /// mode in sds.
    pub(super) fn white_gradient(&self, metric: &Metric) -> Array1<f64> {
        let mut white = vec![0.0; self.gradient.len()];
        metric.whiten_gradient(&self.gradient, &mut white);
        white.into()
    }
}

/// Moves `point` downhill until its whitened gradient is shorter than `tolerance`, for at most
/// `iterations`. Returns whether it moved at all.
pub(super) fn descend(
    evaluate: &mut impl FnMut(Vec<f64>) -> Point,
    point: &mut Point,
    metric: &Metric,
    tolerance: f64,
    iterations: usize,
) -> bool {
    let mut moves: VecDeque<(Array1<f64>, Array1<f64>)> = VecDeque::new();
    let mut gradient = point.white_gradient(metric);
    for iteration in 0..iterations {
        let white = direction(&gradient, &moves);
        let mut colored = vec![0.0; white.len()];
        metric.color(&white.to_vec(), &mut colored);
        let Some((length, next)) = line_search(evaluate, point, &colored) else {
            return iteration > 0;
        };
        *point = next;
        let new_gradient = point.white_gradient(metric);
        let (step, change) = (white * length, &new_gradient - &gradient);
        gradient = new_gradient;
        if gradient.dot(&gradient).sqrt() < tolerance {
            break;
        }
        if step.dot(&change) > 0.0 {
            moves.push_front((step, change));
            moves.truncate(REMEMBERED_MOVES);
        }
    }
    true
}

/// The two-loop recursion, over moves and their changes of gradient, newest first.
fn direction(gradient: &Array1<f64>, moves: &VecDeque<(Array1<f64>, Array1<f64>)>) -> Array1<f64> {
    let mut direction = -gradient;
    let mut shares = Vec::new();
    for (step, change) in moves {
        let share = step.dot(&direction) / step.dot(change);
        direction.scaled_add(-share, change);
        shares.push(share);
    }
    if let Some((step, change)) = moves.front() {
        direction *= step.dot(change) / change.dot(change);
    }
    for ((step, change), share) in moves.iter().zip(shares).rev() {
        let excess = change.dot(&direction) / step.dot(change);
        direction.scaled_add(share - excess, step);
    }
    direction
}

/// Finds a length at which the slope along `direction` has flattened. Slopes decide, since near the
/// mode of a large sum the values differ by less than their rounding; values only veto a rise.
fn line_search(
    evaluate: &mut impl FnMut(Vec<f64>) -> Point,
    from: &Point,
    direction: &[f64],
) -> Option<(f64, Point)> {
    let slope_at = |point: &Point| {
        point
            .gradient
            .iter()
            .zip(direction)
            .map(|(g, d)| g * d)
            .sum::<f64>()
    };
    let first_slope = slope_at(from);
    let (mut short, mut long, mut length) = (None, f64::INFINITY, 1.0);
    for _ in 0..LINE_SEARCH_TRIALS {
        let trial = evaluate(
            from.theta
                .iter()
                .zip(direction)
                .map(|(x, d)| x + length * d)
                .collect(),
        );
        let slope = slope_at(&trial);
        let rose = trial.value > from.value + 1e-10 * from.value.abs()
            || (trial.value.is_nan() && !from.value.is_nan());
        if rose || !slope.is_finite() || slope > -0.9 * first_slope {
            long = length;
        } else if slope < 0.9 * first_slope {
            short = Some((length, trial));
        } else {
            return Some((length, trial));
        }
        length = match &short {
            None => long / 4.0,
            Some((short, _)) if long.is_infinite() => short * 4.0,
            Some((short, _)) => 0.5 * (short + long),
        };
    }
    short
}
