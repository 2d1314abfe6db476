//! Metropolis moves of one coordinate at a time, on its own scale or on that of its logarithm.

use mc_core::{Kernel, LogDensity, Statistic, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use crate::Move;

/// The best acceptance rate in one dimension.
const WANTED_ACCEPTANCE: f64 = 0.44;

/// The sd of the moves of one coordinate, and its tuning.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Scale {
    pub(crate) value: f64,
    average: LogAverage,
}

impl Scale {
    pub(crate) fn new(value: f64) -> Self {
        Self {
            value,
            average: LogAverage::default(),
        }
    }

    /// The gain stays high for the first half, so that the scale can cross orders of magnitude and
    /// follow a chain that is still falling toward the mode.
    pub(crate) fn learn(&mut self, acceptance: f64, at: Warmup) {
        let settling = at.step >= at.total / 2;
        let gain = if settling { 0.3 } else { 1.5 };
        self.value =
            (self.value * (gain * (acceptance - WANTED_ACCEPTANCE)).exp()).clamp(1e-100, 1e100);
        if settling {
            self.average.push(self.value);
        }
    }

    pub(crate) fn settled(&self) -> f64 {
        self.average.get().unwrap_or(self.value)
    }
}

/// A running geometric mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LogAverage {
    sum: f64,
    count: u64,
}

impl LogAverage {
    pub(crate) fn push(&mut self, value: f64) {
        self.sum += value.ln();
        self.count += 1;
    }

    pub(crate) fn get(&self) -> Option<f64> {
        (self.count > 0).then(|| (self.sum / self.count as f64).exp())
    }
}

/// A sweep of Metropolis moves yⱼ = xⱼ + sⱼ z, one for each coordinate. Warm-up tunes each sⱼ toward an
/// acceptance rate of 0.44.
///
/// ```
/// use mc_core::{Settings, Start};
///
/// let target = |x: &[f64]| -0.5 * ((x[0] / 1e3).powi(2) + (x[1] * 1e3).powi(2));
/// let draws = mc_core::sample(&target, mcmc::component_wise(), Start::dispersed(2), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().std(1.0) / 1e3 - 1.0).abs() < 0.1);
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn component_wise() -> ComponentWise {
    ComponentWise::default()
}

/// [`component_wise`] for positive coordinates: yⱼ = xⱼ exp(sⱼ z), with the Hastings correction
/// log(yⱼ / xⱼ). The target stays the density of x. A start that is not positive is refused.
pub fn log_scale() -> ComponentWise {
    ComponentWise {
        logarithmic: true,
        ..ComponentWise::default()
    }
}

/// The kernel of [`component_wise`] and [`log_scale`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ComponentWise {
    logarithmic: bool,
    scales: Vec<Scale>,
    log_density: f64,
}

impl ComponentWise {
    /// Sets the scales that warm-up begins with. The default is 1 for every coordinate.
    pub fn with_scales(self, scales: impl IntoIterator<Item = f64>) -> Self {
        Self {
            scales: scales.into_iter().map(Scale::new).collect(),
            ..self
        }
    }

    /// Each coordinate's scale, as tuned so far.
    pub fn scales(&self) -> impl Iterator<Item = f64> {
        self.scales.iter().map(|scale| scale.value)
    }

    fn sweep<T: LogDensity + ?Sized>(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Option<Warmup>,
    ) -> Step {
        let mut whole = Step::default();
        for (j, scale) in self.scales.iter_mut().enumerate() {
            let (from, jump) = (state[j], scale.value * rng.normal());
            let (to, log_correction) = if self.logarithmic {
                (from * jump.exp(), jump)
            } else {
                (from + jump, 0.0)
            };
            state[j] = to;
            // No factor leads back from an underflow to zero.
            let usable = to.is_finite() && (to > 0.0 || !self.logarithmic);
            let log_density = if usable {
                target.log_density(state)
            } else {
                f64::NEG_INFINITY
            };
            let step = Move {
                log_density,
                log_correction,
            }
            .decide(self.log_density, rng);
            if !step.accepted {
                state[j] = from;
            }
            if let Some(at) = at {
                scale.learn(step.acceptance, at);
            }
            self.log_density = step.log_density;
            whole = crate::compose::merge(whole, step, 1.0 / (j + 1) as f64);
        }
        whole
    }
}

impl<T: LogDensity + ?Sized> Kernel<T> for ComponentWise {
    type State = [f64];

    fn as_vector<'s>(&self, state: &'s mut [f64]) -> Option<&'s mut [f64]> {
        (!self.logarithmic).then_some(state)
    }

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), state.len())?;
        if self.scales.is_empty() {
            self.scales.resize(state.len(), Scale::new(1.0));
        }
        StepError::check_dimension(Some(self.scales.len()), state.len())?;
        for (scale, x) in self.scales.iter().zip(state) {
            StepError::check_positive("scale of a coordinate", scale.value)?;
            if self.logarithmic {
                StepError::check_start("logarithm of a coordinate", &[x.ln()])?;
            }
        }
        self.log_density = target.log_density(state);
        StepError::check_start("log density", &[self.log_density])
    }

    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        Ok(self.sweep(target, state, rng, None))
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        Ok(self.sweep(target, state, rng, Some(at)))
    }

    fn end_warm_up(&mut self) {
        self.scales
            .iter_mut()
            .for_each(|scale| *scale = Scale::new(scale.settled()));
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity, Statistic::Acceptance]
    }
}
