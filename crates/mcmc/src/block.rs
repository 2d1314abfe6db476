//! A kernel on some coordinates, with the rest fixed.

use mc_core::{
    Gradient, Kernel, LogDensity, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup,
    with_scratch,
};

/// The target that the kernel inside a [`Block`] sees: `T` as a function of the block alone.
#[derive(Debug)]
pub struct Conditional<'a, T: ?Sized> {
    target: &'a T,
    indices: &'a [usize],
    whole: &'a [f64],
}

impl<T: ?Sized> Conditional<'_, T> {
    fn with_whole<R>(&self, block: &[f64], work: impl FnOnce(&[f64]) -> R) -> R {
        with_scratch(self.whole.len(), |whole| {
            whole.copy_from_slice(self.whole);
            scatter(block, self.indices, whole);
            work(whole)
        })
    }
}

fn scatter(block: &[f64], indices: &[usize], whole: &mut [f64]) {
    indices.iter().zip(block).for_each(|(&j, &x)| whole[j] = x);
}

fn gather(whole: &[f64], indices: &[usize], block: &mut [f64]) {
    indices.iter().zip(block).for_each(|(&j, x)| *x = whole[j]);
}

impl<T: LogDensity + ?Sized> LogDensity for Conditional<'_, T> {
    fn log_density(&self, block: &[f64]) -> f64 {
        self.with_whole(block, |whole| self.target.log_density(whole))
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.indices.len())
    }
}

impl<T: Gradient + ?Sized> Gradient for Conditional<'_, T> {
    fn log_density_and_gradient(&self, block: &[f64], gradient: &mut [f64]) -> f64 {
        with_scratch(self.whole.len(), |slopes| {
            let log_density = self.with_whole(block, |whole| {
                self.target.log_density_and_gradient(whole, slopes)
            });
            gather(slopes, self.indices, gradient);
            log_density
        })
    }
}

/// Runs a kernel on some coordinates, and leaves the rest as they are. Join blocks that cover every
/// coordinate with [`cycle`](crate::cycle), which has an example.
///
/// The gradient outside the block is ignored, so those coordinates may be discrete.
#[derive(Clone, Debug)]
pub struct Block<K> {
    /// The kernel, as tuned so far.
    pub kernel: K,
    indices: Vec<usize>,
    values: Vec<f64>,
    repeated: Option<usize>,
}

impl<K> Block<K> {
    /// Gives `kernel` the coordinates at `indices`, counted from 0. The chain refuses to start if there
    /// are none, or one is repeated or out of range.
    pub fn new(indices: impl IntoIterator<Item = usize>, kernel: K) -> Self {
        let indices: Vec<_> = indices.into_iter().collect();
        let mut seen = std::collections::HashSet::new();
        let repeated = indices.iter().copied().find(|&j| !seen.insert(j));
        Self {
            kernel,
            values: vec![0.0; indices.len()],
            indices,
            repeated,
        }
    }

    fn transition<T: ?Sized>(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Option<Warmup>,
    ) -> Result<Step, StepError>
    where
        K: for<'a> Kernel<Conditional<'a, T>, State = [f64]>,
    {
        let conditional = Conditional {
            target,
            indices: &self.indices,
            whole: state,
        };
        let step = match at {
            Some(at) => self
                .kernel
                .warm_up(&conditional, &mut self.values, rng, at)?,
            None => self.kernel.step(&conditional, &mut self.values, rng)?,
        };
        scatter(&self.values, &self.indices, state);
        Ok(step)
    }
}

impl<T, K> Kernel<T> for Block<K>
where
    T: LogDensity + ?Sized,
    K: for<'a> Kernel<Conditional<'a, T>, State = [f64]>,
{
    type State = [f64];

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), state.len())?;
        if self.indices.is_empty() {
            return Err(StepError::Invalid("a block has no coordinates".into()));
        }
        if let Some(j) = self.repeated {
            return Err(StepError::Invalid(format!("a block has index {j} twice")));
        }
        if let Some(j) = self.indices.iter().find(|&&j| j >= state.len()) {
            return Err(StepError::Invalid(format!(
                "a block has index {j}, but the state's indices end at {}",
                state.len() - 1
            )));
        }
        gather(state, &self.indices, &mut self.values);
        let conditional = Conditional {
            target,
            indices: &self.indices,
            whole: state,
        };
        self.kernel.start(&conditional, &self.values)
    }

    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        self.transition(target, state, rng, None)
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        self.transition(target, state, rng, Some(at))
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

impl<K: Resumable> Resumable for Block<K> {
    type Saved = (K::Saved, Vec<f64>);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.values.clone())
    }

    fn restore(&mut self, (kernel, values): Self::Saved) {
        self.kernel.restore(kernel);
        self.values = values;
    }
}
