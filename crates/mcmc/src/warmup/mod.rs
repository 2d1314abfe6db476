//! Warm-up for the samplers that follow gradients: a step size and a metric.

mod dual_averaging;
mod fisher;

use std::collections::VecDeque;

use mc_core::{Adaptation, Moments, Step, Warmup};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::{Hamiltonian, Metric, Trajectory, linalg};
use dual_averaging::DualAveraging;
use fisher::Evidence;

/// Steps before the first metric, and the fewest between two.
const SHORTEST_WINDOW: u64 = 10;
/// The share of warm-up in which the metric may change. The rest settles the step size.
const METRIC_SHARE: f64 = 0.8;
/// The points kept for a metric. More than 400 barely improve it, and in many dimensions they are held to 16 MB of
/// coordinates, down to the 50 that a diagonal needs.
const MOST_POINTS: u64 = 400;
const FEWEST_POINTS: u64 = 50;
const REMEMBERED_VALUES: u64 = 1 << 21;
/// Dual averaging tries long steps on purpose. Up to this multiple of its running estimate, a step is ordinary.
const ORDINARY_STEP: f64 = 1.2;
/// The share of the way to [`CAUTIOUS_ACCEPTANCE`] that one divergence moves the aim.
const CAUTION: f64 = 0.75;

/// The most by which trajectories are lengthened for a target that is wider than its metric. A larger ratio of sds
/// usually means that the chain was still drifting, or that the variance is infinite, and longer trajectories
/// help with neither.
const MAX_WIDTH: f64 = 3.0;
/// The relative standard error of a variance from n of NUTS's draws, times √n. Independent normals would give 1.4.
const VARIANCE_NOISE: f64 = 3.0;
/// Each divergence late in warm-up moves the acceptance aimed at most of the way to this.
const CAUTIOUS_ACCEPTANCE: f64 = 0.95;

/// The form of metric that warm-up estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MetricKind {
    /// Whichever of the next three fits held-out draws best; the simplest, in a tie.
    #[default]
    Automatic,
    /// A scale for each coordinate.
    Diagonal,
    /// Those scales, corrected in the few directions where they are most wrong.
    LowRank,
    /// A full covariance. With fewer draws than coordinates, it is full within the span of the
    /// draws and their gradients.
    Dense,
    /// None: the kernel keeps its metric.
    Fixed,
}

/// Tunes a [`Hamiltonian`] kernel: the step size by dual averaging, and the metric from the latest
/// half of the draws and their gradients, by least Fisher divergence from a standard normal.
///
/// The metric is renewed after 10 steps, and then whenever warm-up has grown by a third. If the kernel
/// came with a dense metric, the estimates are corrections to that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuner {
    /// The mean acceptance to aim at, between 0 and 1. Nearer 1 means smaller steps and fewer
    /// divergences. Divergences late in warm-up raise it, to 0.95 at most.
    pub acceptance: f64,
    /// The form of metric to estimate.
    pub metric: MetricKind,
    step_size: Option<DualAveraging>,
    /// The factor A of the metric that the kernel came with, and its inverse.
    given: Option<(Array2<f64>, Array2<f64>)>,
    /// A step of warm-up, with the state and the gradient after it.
    seen: VecDeque<(u64, Vec<f64>, Vec<f64>)>,
    next_renewal: u64,
    /// Gradients since the last renewal.
    evaluations: u64,
}

impl Tuner {
    /// The acceptance rates that a run aims at in turn, each after one that diverged. Beyond the last, steps are so
    /// short that the model is better rewritten.
    pub const RETRIES: [f64; 2] = [0.95, 0.99];

    pub(crate) fn new(acceptance: f64) -> Self {
        Self {
            acceptance,
            metric: MetricKind::Automatic,
            step_size: None,
            given: None,
            seen: VecDeque::new(),
            next_renewal: SHORTEST_WINDOW,
            evaluations: 0,
        }
    }

    fn begin<R: Trajectory>(&mut self, kernel: &mut Hamiltonian<R>, at: Warmup) {
        if self.metric == MetricKind::Fixed {
            self.next_renewal = u64::MAX;
        } else if let Some(dimension) = kernel.metric.dimension() {
            let factor = kernel
                .metric
                .is_dense()
                .then(|| kernel.metric.factor(dimension));
            self.given =
                factor.and_then(|factor| Some((factor.clone(), linalg::inverse(factor.view())?)));
            // A metric that was worth giving beats any that a few draws could suggest.
            self.next_renewal = at.total / 3;
        } else {
            // Far from the mode, a steep coordinate is the only sign of a narrow one.
            let scales = kernel
                .gradient()
                .iter()
                .map(|slope| slope.abs().clamp(1.0, 1e200).sqrt().recip());
            kernel.metric = Metric::diagonal(scales.collect::<Vec<_>>()).unwrap_or_default();
        }
    }

    /// Keeps a few hundred points, spread over the latest half of warm-up.
    fn remember(&mut self, step: u64, state: &[f64], gradient: &[f64]) {
        let most = (REMEMBERED_VALUES / state.len() as u64).clamp(FEWEST_POINTS, MOST_POINTS);
        if self
            .seen
            .back()
            .is_none_or(|(last, ..)| step - last > step / (2 * most))
        {
            self.seen
                .push_back((step, state.to_vec(), gradient.to_vec()));
        }
        while self.seen.len() > SHORTEST_WINDOW as usize && self.seen[0].0 < step / 2 {
            self.seen.pop_front();
        }
    }

    /// The most by which a coordinate's sd exceeds what `metric` expects of it.
    fn width(&self, metric: &Metric, dimension: usize) -> f64 {
        let mut seen = vec![Moments::default(); dimension];
        for (_, draw, _) in &self.seen {
            seen.iter_mut()
                .zip(draw)
                .for_each(|(moments, &value)| moments.push(value));
        }
        let ratio = |(seen, expected): (&Moments, f64)| {
            seen.variance()
                .map_or(1.0, |variance| variance.value / expected)
        };
        let most = seen
            .iter()
            .zip(metric.variances(dimension))
            .map(ratio)
            .fold(1.0, f64::max);
        // The largest of d estimates is about √(2 ln d) standard errors high. A few coordinates need no allowance.
        let errors = ((2.0 * (dimension as f64).ln()).sqrt() - 2.0).max(0.0);
        let by_chance = 1.0 + errors * VARIANCE_NOISE / (self.seen.len() as f64).sqrt();
        (most / by_chance).sqrt().clamp(1.0, MAX_WIDTH)
    }

    fn estimate(&self, dimension: usize) -> Option<Metric> {
        let shape = (self.seen.len(), dimension);
        let mut draws = Array2::from_shape_fn(shape, |(row, j)| self.seen[row].1[j]);
        let mut gradients = Array2::from_shape_fn(shape, |(row, j)| self.seen[row].2[j]);
        if let Some((factor, inverse)) = &self.given {
            (draws, gradients) = (draws.dot(&inverse.t()), gradients.dot(factor));
        }
        let evidence = Evidence {
            draws: draws.view(),
            gradients: gradients.view(),
            evaluations: self.evaluations,
        };
        let metric = (shape.0 >= 3)
            .then(|| evidence.shape(self.metric))??
            .metric()
            .ok()?;
        match &self.given {
            Some((factor, _)) => fisher::triangular(factor.dot(&metric.factor(dimension))).ok(),
            None => Some(metric),
        }
    }
}

impl<R: Trajectory> Adaptation<Hamiltonian<R>> for Tuner {
    fn check(&self) -> Result<(), mc_core::StepError> {
        if self.acceptance > 0.0 && self.acceptance < 1.0 {
            return Ok(());
        }
        let message = format!(
            "the acceptance rate to aim at must be between 0 and 1, not {}",
            self.acceptance
        );
        Err(mc_core::StepError::Invalid(message))
    }

    fn update(&mut self, kernel: &mut Hamiltonian<R>, state: &[f64], step: &Step, at: Warmup) {
        if self.step_size.is_none() {
            self.begin(kernel, at);
        }
        let averaging = self
            .step_size
            .get_or_insert(DualAveraging::around(kernel.step_size));
        // A divergence at a step size that was no experiment will recur after warm-up.
        if step.divergent
            && 3 * at.step > at.total
            && step.step_size < ORDINARY_STEP * averaging.settled()
        {
            self.acceptance += (CAUTIOUS_ACCEPTANCE - self.acceptance).max(0.0) * CAUTION;
        }
        kernel.step_size = averaging.update(self.acceptance - step.acceptance);
        let (settled, last) = (averaging.settled(), (METRIC_SHARE * at.total as f64) as u64);
        if self.next_renewal > last {
            return;
        }
        self.evaluations += step.evaluations;
        if step.accepted {
            self.remember(at.step, state, kernel.gradient());
        }
        if at.step >= self.next_renewal {
            if let Some(metric) = self.estimate(state.len()) {
                kernel.width = self.width(&metric, state.len());
                (kernel.metric, kernel.step_size) = (metric, settled);
                self.step_size = Some(DualAveraging::around(settled));
            }
            self.evaluations = 0;
            let due = at.step + SHORTEST_WINDOW.max(at.step / 3);
            self.next_renewal = if at.step < last && due + due / 6 > last {
                last
            } else {
                due
            };
        }
    }

    fn finish(&mut self, kernel: &mut Hamiltonian<R>) {
        kernel.step_size = self
            .step_size
            .map_or(kernel.step_size, |averaging| averaging.settled());
        (self.given, self.seen) = Default::default();
        tracing::debug!(step_size = kernel.step_size, "tuned");
    }
}
