//! The Gaussian random walk, and its tuning in warm-up.

use mc_core::{Adaptation, Adaptive, Covariance, LogDensity, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use crate::component_wise::{LogAverage, Scale};
use crate::{Metric, Metropolis, Move, Proposal};

/// Beyond this dimension a walk cannot learn a covariance in any usable time, so only its scale is
/// tuned.
const MAX_LEARNED_DIMENSION: usize = 500;

/// The sweeps over single coordinates that open warm-up: fewer would teach only noise, and more are not
/// needed.
const SWEEPS: std::ops::RangeInclusive<u64> = 40..=400;

/// Proposes y = x + scale × A z, with z standard normal and A from a [`Metric`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RandomWalk {
    /// The proposal's sd in whitened coordinates.
    pub scale: f64,
    /// The proposal's shape.
    pub metric: Metric,
    /// Early in warm-up, the one coordinate to move, and by what sd.
    axis: Option<(usize, f64)>,
    noise: Vec<f64>,
    candidate: Vec<f64>,
}

impl RandomWalk {
    /// A walk with sd `scale` in every coordinate. [`random_walk`] finds the scale by itself.
    pub fn new(scale: f64) -> Self {
        Self {
            scale,
            metric: Metric::default(),
            axis: None,
            noise: Vec::new(),
            candidate: Vec::new(),
        }
    }

    /// Sets the shape.
    pub fn with_metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// The kernel that starts from this walk and tunes its scale and shape in warm-up.
    pub fn adaptive(self) -> AdaptiveWalk {
        Adaptive {
            kernel: Metropolis::new(self),
            adaptation: WalkTuner::default(),
        }
    }

    /// 2.38 / √d: the best scale on a normal target that the metric fits.
    pub fn best_scale(dimension: usize) -> f64 {
        2.38 / (dimension as f64).sqrt()
    }
}

impl<T: LogDensity + ?Sized> Proposal<T> for RandomWalk {
    type State = [f64];

    fn as_vector<'s>(&self, state: &'s mut [f64]) -> Option<&'s mut [f64]> {
        Some(state)
    }

    fn start(&mut self, target: &T, state: &[f64]) -> Result<f64, StepError> {
        StepError::check_positive("scale of the random walk", self.scale)?;
        StepError::check_dimension(target.dimension(), state.len())?;
        StepError::check_dimension(self.metric.dimension(), state.len())?;
        self.noise.resize(state.len(), 0.0);
        self.candidate.resize(state.len(), 0.0);
        Ok(target.log_density(state))
    }

    #[inline(always)]
    fn propose(&mut self, target: &T, state: &[f64], _: f64, rng: &mut Stream) -> Move {
        let scale = self.scale;
        if let Some((axis, sd)) = self.axis {
            self.candidate.copy_from_slice(state);
            self.candidate[axis] += sd * rng.normal();
        } else if self.metric.dimension().is_none() {
            rng.map_normal(state, &mut self.candidate, |x, z| x + scale * z);
        } else {
            rng.fill_normal(&mut self.noise);
            self.metric.color(&self.noise, &mut self.candidate);
            self.candidate
                .iter_mut()
                .zip(state)
                .for_each(|(y, x)| *y = x + scale * *y);
        }
        Move {
            log_density: target.log_density(&self.candidate),
            log_correction: 0.0,
        }
    }

    #[inline]
    fn commit(&mut self, state: &mut [f64]) {
        // Unlike a copy, a swap is inlined, which matters when a step takes nanoseconds.
        state.swap_with_slice(&mut self.candidate);
    }
}

/// A random walk that tunes itself in warm-up.
pub type AdaptiveWalk = Adaptive<Metropolis<RandomWalk>, WalkTuner>;

/// Random-walk Metropolis with nothing to tune. The [crate docs](crate) have an example.
///
/// Learning the covariance of d coordinates whose sds run from 1e-4 to 1e4 takes up to 300 d² steps
/// of warm-up, more than the default. Afterwards an independent draw takes about 3 d steps.
pub fn random_walk() -> AdaptiveWalk {
    RandomWalk::new(1.0).adaptive()
}

/// Tunes a [`RandomWalk`]: the scale at every step, toward the best acceptance rate (0.44 in one
/// dimension, 0.234 in many), and the covariance at the end of each of a series of growing windows.
///
/// A walk that came without a metric first moves one coordinate at a time, for up to 30% of warm-up, to
/// find the scale of each. The final scale is a mean over the last twentieth.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WalkTuner {
    window: Covariance,
    window_end: u64,
    steps: u64,
    accepted: u64,
    axes: Vec<Scale>,
    late_scale: LogAverage,
}

impl WalkTuner {
    /// Tunes the scale and leaves the walk's shape as it is.
    pub fn scale_only() -> Self {
        Self {
            window_end: u64::MAX,
            ..Self::default()
        }
    }

    /// Blends the window's covariance with the one that the tuned walk implies. A short window has
    /// not seen every direction, and alone it would collapse the walk onto those it has.
    fn reshape(&self, walk: &mut RandomWalk, dimension: usize) {
        let Ok(seen) = self.window.matrix() else {
            return;
        };
        let d = dimension as f64;
        let factor =
            walk.metric.factor(dimension) * (walk.scale / RandomWalk::best_scale(dimension));
        let independent_draws = self.accepted as f64 / d;
        let trust = independent_draws / (independent_draws + d);
        let blend = seen * trust + factor.dot(&factor.t()) * (1.0 - trust);
        if let Ok(metric) = Metric::from_covariance(blend.view()) {
            (walk.metric, walk.scale) = (metric, RandomWalk::best_scale(dimension));
        }
    }

    /// Starts a window, unless only the last tenth of warm-up is left: that settles the scale.
    fn open_window(&mut self, dimension: usize, at: Warmup) {
        let length = (40 + 20 * dimension as u64).max(at.step / 5);
        let last = at.total - at.total / 10;
        let (window_end, tracked) = match last.saturating_sub(at.step) {
            left if left < length || dimension > MAX_LEARNED_DIMENSION => (u64::MAX, 0),
            left if left < 2 * length => (last, dimension),
            _ => (at.step + length, dimension),
        };
        *self = Self {
            window: Covariance::new(tracked),
            window_end,
            steps: 0,
            ..Self::default()
        };
    }

    /// Runs the opening phase of single coordinates, and returns whether `step` belonged to it.
    fn tune_axes(
        &mut self,
        walk: &mut RandomWalk,
        dimension: usize,
        step: &Step,
        at: Warmup,
    ) -> bool {
        let sweeps = (at.total / 10 * 3 / dimension as u64).min(*SWEEPS.end());
        let phase = Warmup {
            total: sweeps * dimension as u64,
            ..at
        };
        let next = match walk.axis {
            Some((axis, _)) => {
                self.axes[axis].learn(step.acceptance, phase);
                (axis + 1) % dimension
            }
            None if self.window_end == 0
                && walk.metric.dimension().is_none()
                && SWEEPS.contains(&sweeps) =>
            {
                self.axes = vec![Scale::new(walk.scale); dimension];
                0
            }
            None => return false,
        };
        walk.axis = (at.step < phase.total).then(|| (next, self.axes[next].value));
        if walk.axis.is_none() {
            let sds = self
                .axes
                .iter()
                .map(|axis| axis.settled() / RandomWalk::best_scale(1));
            if let Ok(metric) = Metric::diagonal(sds.collect::<Vec<_>>()) {
                (walk.metric, walk.scale) = (metric, RandomWalk::best_scale(dimension));
            }
            self.open_window(dimension, at);
        }
        true
    }
}

impl Adaptation<Metropolis<RandomWalk>> for WalkTuner {
    fn update(
        &mut self,
        kernel: &mut Metropolis<RandomWalk>,
        state: &[f64],
        step: &Step,
        at: Warmup,
    ) {
        let (walk, dimension) = (&mut kernel.proposal, state.len());
        if self.tune_axes(walk, dimension, step, at) {
            return;
        }
        self.steps += 1;
        self.accepted += u64::from(step.accepted);
        let wanted = 0.234 + 0.206 / dimension as f64;
        // The gain falls only as moves are accepted, so a scale far too large shrinks geometrically.
        let gain = (1.0 + self.accepted as f64).powf(-0.7);
        walk.scale = (walk.scale * (gain * (step.acceptance - wanted)).exp()).clamp(1e-100, 1e100);
        if at.step >= at.total - at.total / 20 {
            self.late_scale.push(walk.scale);
        }
        // Steps closer together than this say little that is new.
        if self.steps.is_multiple_of(1 + dimension as u64 / 2) {
            // A window that tracks nothing refuses the draw.
            let _ = self.window.push(state);
        }
        if at.step >= self.window_end {
            if self.window.count() > 0 {
                self.reshape(walk, dimension);
            }
            self.open_window(dimension, at);
        }
    }

    fn finish(&mut self, kernel: &mut Metropolis<RandomWalk>) {
        let walk = &mut kernel.proposal;
        (walk.scale, walk.axis) = (self.late_scale.get().unwrap_or(walk.scale), None);
        *self = Self::default();
    }
}
