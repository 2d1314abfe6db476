//! Two kernels in turn, or one of the two at random.

use mc_core::{Kernel, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup};

/// The record of `first` and then `second`, whose acceptance has the given `weight` in the mean.
pub(crate) fn merge(first: Step, second: Step, weight: f64) -> Step {
    Step {
        acceptance: first.acceptance + weight * (second.acceptance - first.acceptance),
        evaluations: first.evaluations + second.evaluations,
        rows: first.rows + second.rows,
        tree_depth: first.tree_depth.max(second.tree_depth),
        accepted: first.accepted || second.accepted,
        divergent: first.divergent || second.divergent,
        invalid_density: first.invalid_density || second.invalid_density,
        ..second
    }
}

/// A kernel whose state something else moves too.
#[derive(Clone, Debug)]
pub(crate) struct Part<K> {
    pub(crate) kernel: K,
    /// Whether the kernel's cache is out of date.
    pub(crate) stale: bool,
}

impl<K> Part<K> {
    pub(crate) fn new(kernel: K) -> Self {
        Self {
            kernel,
            stale: true,
        }
    }

    pub(crate) fn start<T: ?Sized>(&mut self, target: &T, state: &K::State) -> Result<(), StepError>
    where
        K: Kernel<T>,
    {
        self.kernel.start(target, state)?;
        self.stale = false;
        Ok(())
    }

    /// One transition, after a refresh of the cache if need be. That counts as one evaluation.
    pub(crate) fn advance<T: ?Sized>(
        &mut self,
        target: &T,
        state: &mut K::State,
        rng: &mut Stream,
        at: Option<Warmup>,
    ) -> Result<Step, StepError>
    where
        K: Kernel<T>,
    {
        let refreshes = u64::from(self.stale);
        if self.stale {
            self.start(target, state)?;
        }
        let mut step = match at {
            Some(at) => self.kernel.warm_up(target, state, rng, at)?,
            None => self.kernel.step(target, state, rng)?,
        };
        step.evaluations += refreshes;
        Ok(step)
    }
}

impl<K: Resumable> Resumable for Part<K> {
    type Saved = (K::Saved, bool);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.stale)
    }

    fn restore(&mut self, (kernel, stale): Self::Saved) {
        self.kernel.restore(kernel);
        self.stale = stale;
    }
}

/// Runs `first` and then `second` in every step. Nest the calls for more kernels.
///
/// ```
/// use mc_core::{Settings, Start, Stream, with_gradient};
/// use mcmc::{Block, Gibbs, cycle, nuts};
///
/// // x ~ N(0, 1) and y | x ~ N(x, 1): NUTS moves x, and y is drawn exactly.
/// let target = with_gradient(|x, gradient| {
///     gradient.copy_from_slice(&[x[1] - 2.0 * x[0], x[0] - x[1]]);
///     -0.5 * (x[0].powi(2) + (x[1] - x[0]).powi(2))
/// });
/// let draw_y = Gibbs::new(|x: &mut [f64], rng: &mut Stream| x[1] = x[0] + rng.normal());
/// let kernel = cycle(Block::new([0], nuts()), draw_y);
/// let draws = mc_core::sample(&target, kernel, Start::dispersed(2), Settings::new(1).draws(4000))?;
/// assert!((draws.pooled("x[2]").unwrap().var(1.0) - 2.0).abs() < 0.2);
/// # Ok::<(), mc_core::RunError>(())
/// ```
pub fn cycle<A, B>(first: A, second: B) -> Composed<A, B> {
    Composed {
        first: Part::new(first),
        second: Part::new(second),
        share: None,
    }
}

/// Runs `first` with probability `share`, and otherwise `second`. The share must lie strictly between
/// 0 and 1. It is used as [`cycle`] is.
pub fn mixture<A, B>(share: f64, first: A, second: B) -> Composed<A, B> {
    Composed {
        share: Some(share),
        ..cycle(first, second)
    }
}

/// The kernel of [`cycle`] and [`mixture`]. Each part is tuned in warm-up.
///
/// A step's record has the mean acceptance of the parts that ran, their total evaluations, their
/// deepest tree and any divergence. Energy and step size belong to one part, and are not kept.
#[derive(Clone, Debug)]
pub struct Composed<A, B> {
    first: Part<A>,
    second: Part<B>,
    share: Option<f64>,
}

impl<A, B> Composed<A, B> {
    /// The two kernels, as tuned so far.
    pub fn parts(&self) -> (&A, &B) {
        (&self.first.kernel, &self.second.kernel)
    }

    fn transition<T: ?Sized>(
        &mut self,
        target: &T,
        state: &mut A::State,
        rng: &mut Stream,
        at: Option<Warmup>,
    ) -> Result<Step, StepError>
    where
        A: Kernel<T>,
        B: Kernel<T, State = A::State>,
    {
        let mut earlier = None;
        if self.share.is_none_or(|share| rng.uniform() < share) {
            let step = self.first.advance(target, state, rng, at)?;
            self.second.stale = true;
            if self.share.is_some() {
                return Ok(step);
            }
            earlier = Some(step);
        }
        let step = self.second.advance(target, state, rng, at)?;
        self.first.stale = true;
        Ok(earlier.map_or(step, |earlier| merge(earlier, step, 0.5)))
    }
}

impl<T: ?Sized, A: Kernel<T>, B: Kernel<T, State = A::State>> Kernel<T> for Composed<A, B> {
    type State = A::State;

    fn as_vector<'s>(&self, state: &'s mut A::State) -> Option<&'s mut [f64]> {
        if self.first.kernel.as_vector(state).is_some() {
            self.first.kernel.as_vector(state)
        } else {
            self.second.kernel.as_vector(state)
        }
    }

    fn start(&mut self, target: &T, state: &A::State) -> Result<(), StepError> {
        if let Some(share) = self.share.filter(|share| !(*share > 0.0 && *share < 1.0)) {
            return Err(StepError::Invalid(format!(
                "the share of a mixture's first kernel must be between 0 and 1, not {share}"
            )));
        }
        self.first.start(target, state)?;
        self.second.start(target, state)
    }

    fn step(
        &mut self,
        target: &T,
        state: &mut A::State,
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        self.transition(target, state, rng, None)
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut A::State,
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        self.transition(target, state, rng, Some(at))
    }

    fn end_warm_up(&mut self) {
        self.first.kernel.end_warm_up();
        self.second.kernel.end_warm_up();
    }

    fn statistics(&self) -> Vec<Statistic> {
        let (first, second) = (
            self.first.kernel.statistics(),
            self.second.kernel.statistics(),
        );
        let mut kept = [&first[..], &second[..]].concat();
        kept.retain(|statistic| match statistic {
            Statistic::Energy | Statistic::StepSize => false,
            Statistic::LogDensity | Statistic::Acceptance => {
                first.contains(statistic) && second.contains(statistic)
            }
            _ => true,
        });
        kept.sort();
        kept.dedup();
        kept
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.first.kernel.describe(facts);
        let first_limit = facts.max_tree_depth;
        self.second.kernel.describe(facts);
        // The lower limit, so that no tree that was cut short goes unreported.
        facts.max_tree_depth = first_limit.into_iter().chain(facts.max_tree_depth).min();
    }
}

impl<A: Resumable, B: Resumable> Resumable for Composed<A, B> {
    type Saved = ((A::Saved, bool), (B::Saved, bool));

    fn save(&self) -> Self::Saved {
        (self.first.save(), self.second.save())
    }

    fn restore(&mut self, (first, second): Self::Saved) {
        self.first.restore(first);
        self.second.restore(second);
    }
}
