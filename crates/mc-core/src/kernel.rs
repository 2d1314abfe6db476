//! What a sampler implements: one transition, and optionally a way to tune it in warm-up.

use crate::{Resumable, RunFacts, Statistic, Step, Stream};

/// Why a kernel cannot start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StepError {
    /// The target cannot be evaluated at the start. A random start is then drawn again.
    #[error("the {what} at the starting point is {value}; start where it is finite")]
    BadStart {
        /// "log density" or "gradient".
        what: &'static str,
        /// The value that is not finite.
        value: f64,
    },
    /// The state has another length than the target or the kernel.
    #[error("the state has {found} coordinates, but {expected} are expected")]
    Dimension {
        /// The length wanted.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// An unadjusted sampler ran away.
    #[error("the chain is unstable at step size {step_size}; use a smaller step size")]
    Unstable {
        /// The step size in force.
        step_size: f64,
    },
    /// A row of data breaks the bound on which exact subsampling rests.
    #[error(
        "row {row} departs from its expansion by {change:.3e}, but its bound allows {limit:.3e}; correct the bound, or use another sampler"
    )]
    BrokenBound {
        /// Counted from 1.
        row: usize,
        /// The size of its departure over a move.
        change: f64,
        /// The most that its bound allows.
        limit: f64,
    },
    /// A setting of the kernel makes no sense, or the kernel failed in its own way.
    #[error("{0}")]
    Invalid(String),
}

impl StepError {
    /// Checks a state's length against the `expected` one, if any.
    ///
    /// # Errors
    /// [`StepError::Dimension`] if they differ, and [`StepError::Invalid`] for an empty state.
    pub fn check_dimension(expected: Option<usize>, found: usize) -> Result<(), Self> {
        match expected {
            Some(expected) if expected != found => Err(Self::Dimension { expected, found }),
            _ if found == 0 => Err(Self::Invalid("the state has no coordinates".into())),
            _ => Ok(()),
        }
    }

    /// Checks the `values` of `what` at a start.
    ///
    /// # Errors
    /// [`StepError::BadStart`] if any is not finite.
    pub fn check_start(what: &'static str, values: &[f64]) -> Result<(), Self> {
        match values.iter().find(|value| !value.is_finite()) {
            Some(&value) => Err(Self::BadStart { what, value }),
            None => Ok(()),
        }
    }

    /// Checks the setting called `name`.
    ///
    /// # Errors
    /// [`StepError::Invalid`] unless `value` is positive and finite.
    pub fn check_positive(name: &str, value: f64) -> Result<(), Self> {
        if value > 0.0 && value.is_finite() {
            return Ok(());
        }
        Err(Self::Invalid(format!(
            "the {name} must be positive and finite, not {value}"
        )))
    }
}

/// A place in warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warmup {
    /// Steps taken before this one.
    pub step: u64,
    /// Steps in the whole warm-up.
    pub total: u64,
}

/// A Markov transition for targets of type `T`.
///
/// The target is an argument, so a kernel is only settings and buffers: the driver clones it for
/// each chain, and deriving `serde` makes it [`Resumable`]. After [`start`](Self::start), a step
/// should allocate nothing. The [crate docs](crate) have an example.
pub trait Kernel<T: ?Sized> {
    /// What the chain moves: `[f64]`, a lattice, a permutation.
    type State: ?Sized;

    /// Sizes buffers and caches what is known about `state`. It is called before the first step and
    /// whenever something else has moved the state, so it must not forget any tuning.
    ///
    /// # Errors
    /// If the settings are wrong or the chain cannot be at `state`.
    fn start(&mut self, target: &T, state: &Self::State) -> Result<(), StepError> {
        let _ = (target, state);
        Ok(())
    }

    /// Moves `state` by one transition.
    ///
    /// # Errors
    /// If the chain cannot go on. A rejected move is no error.
    fn step(
        &mut self,
        target: &T,
        state: &mut Self::State,
        rng: &mut Stream,
    ) -> Result<Step, StepError>;

    /// A transition in warm-up, when the kernel may change itself.
    ///
    /// # Errors
    /// As [`step`](Self::step).
    fn warm_up(
        &mut self,
        target: &T,
        state: &mut Self::State,
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let _ = at;
        self.step(target, state, rng)
    }

    /// Fixes the tuning for good. Called once, after the last step of warm-up.
    fn end_warm_up(&mut self) {}

    /// The fields of [`Step`] that are worth keeping beside this kernel's draws.
    fn statistics(&self) -> Vec<Statistic> {
        Vec::new()
    }

    /// Adds what the verdict should know of this kernel, such as its depth limit.
    fn describe(&self, facts: &mut RunFacts) {
        let _ = facts;
    }

    /// `state` as a vector, if this kernel takes the target for a density on all such vectors. A wrapper may then
    /// propose any of them, as tempering does between modes.
    fn as_vector<'s>(&self, state: &'s mut Self::State) -> Option<&'s mut [f64]> {
        let _ = state;
        None
    }
}

/// Tunes a kernel `K` during warm-up. [`Adaptive`] joins the two.
pub trait Adaptation<K, S: ?Sized = [f64]> {
    /// Checks the adaptation's own settings.
    ///
    /// # Errors
    /// If they make no sense.
    fn check(&self) -> Result<(), StepError> {
        Ok(())
    }

    /// Learns from the `step` that led to `state`. In a mixture of kernels, some places in warm-up
    /// are never seen.
    fn update(&mut self, kernel: &mut K, state: &S, step: &Step, at: Warmup);

    /// Gives the kernel its final settings.
    fn finish(&mut self, kernel: &mut K);
}

/// A kernel that an adaptation changes during warm-up, and never after.
#[derive(Clone, Debug)]
pub struct Adaptive<K, A> {
    /// The kernel, as tuned so far.
    pub kernel: K,
    /// What tunes it.
    pub adaptation: A,
}

impl<T: ?Sized, K: Kernel<T>, A: Adaptation<K, K::State>> Kernel<T> for Adaptive<K, A> {
    type State = K::State;

    fn start(&mut self, target: &T, state: &K::State) -> Result<(), StepError> {
        self.adaptation.check()?;
        self.kernel.start(target, state)
    }

    #[inline]
    fn step(
        &mut self,
        target: &T,
        state: &mut K::State,
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        self.kernel.step(target, state, rng)
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut K::State,
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let step = self.kernel.warm_up(target, state, rng, at)?;
        self.adaptation.update(&mut self.kernel, state, &step, at);
        Ok(step)
    }

    fn end_warm_up(&mut self) {
        self.kernel.end_warm_up();
        self.adaptation.finish(&mut self.kernel);
    }

    fn statistics(&self) -> Vec<Statistic> {
        self.kernel.statistics()
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.kernel.describe(facts);
    }

    fn as_vector<'s>(&self, state: &'s mut K::State) -> Option<&'s mut [f64]> {
        self.kernel.as_vector(state)
    }
}

impl<K: Resumable, A: Resumable> Resumable for Adaptive<K, A> {
    type Saved = (K::Saved, A::Saved);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.adaptation.save())
    }

    fn restore(&mut self, (kernel, adaptation): Self::Saved) {
        self.kernel.restore(kernel);
        self.adaptation.restore(adaptation);
    }
}
