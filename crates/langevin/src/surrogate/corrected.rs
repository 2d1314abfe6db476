//! A move on a surrogate, corrected against all rows.

use mc_core::{
    Kernel, LogDensity, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup,
};

use super::Surrogate;

/// Transitions on the surrogate for each correction. Two leave little of the last draw.
const TRANSITIONS: usize = 2;

/// Runs a reversible kernel on a [`Surrogate`], and corrects each move against all rows. Warm-up sees the surrogate
/// alone.
///
/// ```
/// use langevin::{Corrected, Laplace, RowSum, Settings, Surrogate};
///
/// let model = RowSum::new(1, 2500, |_, _| 0.0, |theta, row, weight, gradient| {
///     gradient[0] += weight * (theta[0] - (row % 5) as f64);
///     0.5 * (theta[0] - (row % 5) as f64).powi(2)
/// });
/// let laplace = Laplace::find(&model, &[0.0])?;
/// let surrogate = Surrogate::new(&model, &laplace).unwrap();
/// let draws = mc_core::sample(&surrogate, Corrected::new(mcmc::nuts()), laplace.start(), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().std(1.0) / 0.02 - 1.0).abs() < 0.1);
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Corrected<K> {
    kernel: K,
    /// R at the present state and the record of the step that led there, once they are known.
    present: Option<(f64, Step)>,
    before: Vec<f64>,
}

impl<K> Corrected<K> {
    /// `kernel` must be reversible after warm-up.
    pub fn new(kernel: K) -> Self {
        Self {
            kernel,
            present: None,
            before: Vec::new(),
        }
    }
}

impl<'a, K: Kernel<Surrogate<'a>, State = [f64]>> Kernel<Surrogate<'a>> for Corrected<K> {
    type State = [f64];

    fn start(&mut self, target: &Surrogate<'a>, theta: &[f64]) -> Result<(), StepError> {
        self.present = None;
        self.before.resize(theta.len(), 0.0);
        self.kernel.start(target, theta)
    }

    fn step(
        &mut self,
        target: &Surrogate<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let (excess, kept) = *self.present.get_or_insert_with(|| {
            let (energy, excess) = (-target.log_density(theta), target.excess(theta));
            (
                excess,
                Step {
                    log_density: -energy - excess,
                    energy,
                    ..Step::default()
                },
            )
        });
        self.before.copy_from_slice(theta);
        let mut step = Step::default();
        for _ in 0..TRANSITIONS {
            let last = self.kernel.step(target, theta, rng)?;
            step = Step {
                evaluations: step.evaluations + last.evaluations,
                divergent: step.divergent || last.divergent,
                invalid_density: step.invalid_density || last.invalid_density,
                ..last
            };
        }
        step.rows = step.evaluations * target.heavy.len() as u64 + target.potential.rows() as u64;
        let proposed = target.excess(theta);
        step.invalid_density |= proposed.is_nan();
        if excess - proposed > -rng.exponential() {
            step.log_density -= proposed;
            self.present = Some((proposed, step));
        } else {
            theta.copy_from_slice(&self.before);
            self.kernel.start(target, theta)?;
            step = Step {
                log_density: kept.log_density,
                energy: kept.energy,
                accepted: false,
                ..step
            };
        }
        Ok(step)
    }

    fn warm_up(
        &mut self,
        target: &Surrogate<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let step = self.kernel.warm_up(target, theta, rng, at)?;
        Ok(Step {
            rows: step.evaluations * target.heavy.len() as u64,
            ..step
        })
    }

    fn end_warm_up(&mut self) {
        self.kernel.end_warm_up();
    }

    fn statistics(&self) -> Vec<Statistic> {
        self.kernel.statistics()
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.kernel.describe(facts);
    }
}

impl<K: Resumable> Resumable for Corrected<K> {
    type Saved = (K::Saved, Option<(f64, Step)>);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.present)
    }

    fn restore(&mut self, (kernel, present): Self::Saved) {
        self.kernel.restore(kernel);
        self.present = present;
    }
}
