//! The one driver: warm-up, thinning, threads, stopping and checkpoints for every sampler.

mod chain;
mod checkpoint;
mod settings;
mod start;

use rayon::prelude::*;

use crate::{Draws, DrawsError, Kernel, Observer, Recorder, RunFacts, StepError, Stream};
use chain::{Chain, Counts};
pub use checkpoint::Checkpoint;
pub use settings::Settings;
pub use start::Start;

/// Rounds that [`Run::finish`] takes at once, so that cheap steps do not wait on the thread pool.
const ROUNDS_AT_ONCE: u64 = 100;

/// Why a run cannot start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The settings make no sense.
    #[error("{0}")]
    Settings(String),
    /// A chain failed. If several did in one round, this is the first.
    #[error("chain {chain}: {cause}")]
    Chain {
        /// Counted from 1.
        chain: usize,
        /// What went wrong.
        cause: StepError,
    },
    /// The recorder's names are unusable.
    #[error(transparent)]
    Draws(#[from] DrawsError),
    /// The checkpoint belongs to another run.
    #[error("the checkpoint was made with other settings")]
    ForeignCheckpoint,
    /// The checkpoint was made in the middle of a round that a failure cut short.
    #[error("the checkpoint was made after a chain failed; use an earlier one")]
    FailedCheckpoint,
}

impl RunError {
    /// Whether a chain failed in a way that a smaller step size would mend.
    pub fn is_unstable(&self) -> bool {
        matches!(
            self,
            Self::Chain {
                cause: StepError::Unstable { .. },
                ..
            }
        )
    }
}

/// How far each chain of a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Steps taken, warm-up included.
    pub steps: u64,
    /// Draws kept.
    pub draws: u64,
    /// Whether steps of warm-up remain.
    pub warming_up: bool,
    /// Whether every step has been taken.
    pub done: bool,
}

/// Chains of one kernel on one target, advanced side by side on rayon's threads.
///
/// Each chain has its own stream, and a run stops or checkpoints only between rounds of a fixed
/// number of steps. So the result has the same bits on any number of threads.
///
/// ```
/// use mc_core::{BatchMeans, Fold, Kernel, Run, Settings, Start, Step, StepError, Stream};
///
/// /// A walk round a clock face, which spends equal time at every hour.
/// #[derive(Clone)]
/// struct Clock;
///
/// impl Kernel<()> for Clock {
///     type State = u8;
///     fn step(&mut self, _: &(), hour: &mut u8, rng: &mut Stream) -> Result<Step, StepError> {
///         *hour = (*hour + rng.below(3) as u8) % 12;
///         Ok(Step::default())
///     }
/// }
///
/// let average = Fold::new(BatchMeans::new(), |mean, hour: &u8| mean.push(f64::from(*hour)));
/// let settings = Settings::new(1).chains(1).draws(10_000_000);
/// let mut run = Run::new(&(), Clock, Start::at(0), average, settings)?;
/// run.until(|run| {
///     run.progress().draws >= 10_000
///         && run.observers().all(|o| o.value.mean().is_ok_and(|mean| mean.standard_error < 0.02))
/// })?;
/// let mean = run.into_observers()[0].value.mean()?;
/// assert!((mean.value - 5.5).abs() < 0.1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Run<'a, T: ?Sized, K: Kernel<T>, O> {
    target: &'a T,
    settings: Settings,
    steps: u64,
    chains: Vec<Chain<K, Box<K::State>, O>>,
    failure: Option<RunError>,
    /// This process's rank and the number of ranks.
    share: (usize, usize),
}

impl<'a, T, K, O> Run<'a, T, K, O>
where
    T: Sync + ?Sized,
    K: Kernel<T, State: Send> + Clone + Send,
    O: Observer<K::State> + Clone + Send,
{
    /// Gives each chain a clone of `kernel` and of `observer`, and puts it at its start.
    ///
    /// # Errors
    /// If the settings make no sense, or a chain cannot be at its start. The error names the chain.
    pub fn new(
        target: &'a T,
        kernel: K,
        start: Start<'_, K::State>,
        mut observer: O,
        settings: Settings,
    ) -> Result<Self, RunError> {
        settings.check()?;
        start.check(settings.chains)?;
        observer.begin(&kernel.statistics());
        let chains = (0..settings.chains).map(|index| {
            let (mut kernel, mut rng) = (kernel.clone(), Stream::new(settings.seed, index as u64));
            let state = start
                .place(index, target, &mut kernel, &mut rng)
                .map_err(|cause| RunError::Chain {
                    chain: index + 1,
                    cause,
                })?;
            Ok(Chain {
                kernel,
                state,
                observer: observer.clone(),
                rng,
                counts: Counts::default(),
            })
        });
        let chains = chains.collect::<Result<_, RunError>>()?;
        Ok(Self {
            target,
            settings,
            steps: 0,
            chains,
            failure: None,
            share: (0, 1),
        })
    }

    /// Takes one round. The last round of warm-up and of sampling may be short.
    ///
    /// # Errors
    /// If a chain fails, now or in an earlier round.
    pub fn advance(&mut self) -> Result<Progress, RunError> {
        self.advance_by(self.settings.round)
    }

    /// Takes rounds until the run is done, or `stop` returns true after one.
    ///
    /// # Errors
    /// If a chain fails.
    pub fn until(&mut self, mut stop: impl FnMut(&Self) -> bool) -> Result<Progress, RunError> {
        loop {
            let progress = self.advance()?;
            if stop(self) || progress.done {
                return Ok(progress);
            }
        }
    }

    /// Takes all remaining steps.
    ///
    /// # Errors
    /// If a chain fails.
    pub fn finish(&mut self) -> Result<(), RunError> {
        while !self
            .advance_by(self.settings.round.saturating_mul(ROUNDS_AT_ONCE))?
            .done
        {}
        Ok(())
    }

    fn advance_by(&mut self, steps: u64) -> Result<Progress, RunError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let (target, settings, from) = (self.target, self.settings, self.steps);
        let warming_up = from < settings.warmup;
        let phase_end = if warming_up {
            settings.warmup
        } else {
            settings.steps()
        };
        let to = from.saturating_add(steps).min(phase_end);
        let (rank, ranks) = self.share;
        let own = self.chains.iter_mut().enumerate().skip(rank).step_by(ranks);
        let mut tasks: Vec<_> = own
            .map(|(index, chain)| (index, move || chain.advance(target, &settings, from..to)))
            .collect();
        let tasks = tasks
            .iter_mut()
            .map(|(index, task)| (*index, task as Task<'_>));
        let round = tracing::debug_span!("round", warming_up, from, to);
        if let Some((index, cause)) = first_failure(tasks.collect(), &round) {
            return Err(self
                .failure
                .insert(RunError::Chain {
                    chain: index + 1,
                    cause,
                })
                .clone());
        }
        self.steps = to;
        if warming_up && to == phase_end {
            tracing::debug!(steps = to, "warm-up is over");
        }
        Ok(self.progress())
    }
}

type Task<'a> = &'a mut (dyn FnMut() -> Result<(), StepError> + Send);

/// Runs each chain's task on the thread pool. This is not generic, so the pool's code is compiled once.
fn first_failure(
    tasks: Vec<(usize, Task<'_>)>,
    round: &tracing::Span,
) -> Option<(usize, StepError)> {
    let run = |(index, task): (usize, Task<'_>)| {
        let _span = tracing::trace_span!(parent: round, "chain", chain = index + 1).entered();
        Some((index, task().err()?))
    };
    (tasks.into_par_iter().with_max_len(1).filter_map(run)).min_by_key(|(index, _)| *index)
}

impl<T: ?Sized, K: Kernel<T>, O> Run<'_, T, K, O> {
    /// How far each chain has come.
    pub fn progress(&self) -> Progress {
        Progress {
            steps: self.steps,
            draws: self.steps.saturating_sub(self.settings.warmup) / self.settings.thin,
            warming_up: self.steps < self.settings.warmup,
            done: self.steps == self.settings.steps(),
        }
    }

    /// Totals over all chains so far, and what the kernels say of themselves.
    pub fn facts(&self) -> RunFacts {
        let mut facts = RunFacts::default();
        for chain in &self.chains {
            facts.warmup = facts.warmup + chain.counts.warmup;
            facts.sampling = facts.sampling + chain.counts.sampling;
            chain.kernel.describe(&mut facts);
        }
        facts
    }

    /// Each chain's kernel, as tuned so far.
    pub fn kernels(&self) -> impl Iterator<Item = &K> {
        self.chains.iter().map(|chain| &chain.kernel)
    }

    /// Each chain's present state.
    pub fn states(&self) -> impl Iterator<Item = &K::State> {
        self.chains.iter().map(|chain| &*chain.state)
    }

    /// Each chain's observer.
    pub fn observers(&self) -> impl Iterator<Item = &O> {
        self.chains.iter().map(|chain| &chain.observer)
    }

    /// Each chain's observer, to be changed between rounds.
    pub fn observers_mut(&mut self) -> impl Iterator<Item = &mut O> {
        self.chains.iter_mut().map(|chain| &mut chain.observer)
    }

    /// Ends the run and returns each chain's observer.
    pub fn into_observers(self) -> Vec<O> {
        self.chains
            .into_iter()
            .map(|chain| chain.observer)
            .collect()
    }
}

impl<T: ?Sized, K: Kernel<T>> Run<'_, T, K, Recorder<'_, K::State>> {
    /// A copy of what has been recorded so far.
    ///
    /// # Errors
    /// If the recorder was given a name twice.
    pub fn draws(&self) -> Result<Draws, RunError> {
        let mut draws = Recorder::gather(self.observers().cloned().collect())?;
        draws.facts = self.facts();
        Ok(draws)
    }

    /// Ends the run and returns what was recorded.
    ///
    /// # Errors
    /// If a chain failed, or the recorder was given a name twice.
    pub fn into_draws(mut self) -> Result<Draws, RunError> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let facts = self.facts();
        let mut draws = Recorder::gather(self.into_observers())?;
        draws.facts = facts;
        Ok(draws)
    }
}

/// Runs `kernel` on `target` and keeps every coordinate, named `x[1]`, `x[2]`, ...
///
/// For other names, derived quantities or early stopping, use [`Run`]. The [crate docs](crate) have
/// an example.
///
/// # Errors
/// If the settings make no sense, starts differ in length, or a chain cannot start or go on.
pub fn sample<T, K>(
    target: &T,
    kernel: K,
    start: Start<'_>,
    settings: Settings,
) -> Result<Draws, RunError>
where
    T: Sync + ?Sized,
    K: Kernel<T, State = [f64]> + Clone + Send,
{
    let mut run = Run::new(target, kernel, start, Recorder::named([""; 0]), settings)?;
    // Only now, with the starts drawn, is the dimension known.
    let dimension = run.chains[0].state.len();
    let mut recorder = Recorder::named(Draws::default_names(dimension));
    recorder.begin(&run.chains[0].kernel.statistics());
    for (index, chain) in run.chains.iter_mut().enumerate() {
        StepError::check_dimension(Some(dimension), chain.state.len()).map_err(|cause| {
            RunError::Chain {
                chain: index + 1,
                cause,
            }
        })?;
        chain.observer = recorder.clone();
    }
    run.finish()?;
    run.into_draws()
}
