//! A run's state as plain data.

use serde::{Deserialize, Serialize};

use super::{Chain, Run, RunError, Settings};
use crate::{Kernel, Resumable};

/// Everything that changes in a run: kernels `K`, states `S`, observers `O` and streams. The target
/// and closures are not in it.
///
/// It may hold infinities, so store it in a format that keeps them, such as `postcard`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint<K, S, O> {
    settings: Settings,
    steps: u64,
    /// A failure leaves chains at different steps, from which no run can go on.
    failed: bool,
    chains: Vec<Chain<K, S, O>>,
}

impl<T: ?Sized, K: Kernel<T> + Resumable, O: Resumable> Run<'_, T, K, O>
where
    Box<K::State>: Clone,
{
    /// Copies the run's state as it stands between two rounds.
    pub fn checkpoint(&self) -> Checkpoint<K::Saved, Box<K::State>, O::Saved> {
        let chains = self.chains.iter().map(|chain| Chain {
            kernel: chain.kernel.save(),
            state: chain.state.clone(),
            observer: chain.observer.save(),
            rng: chain.rng.clone(),
            counts: chain.counts,
        });
        Checkpoint {
            settings: self.settings,
            steps: self.steps,
            failed: self.failure.is_some(),
            chains: chains.collect(),
        }
    }

    /// Moves this run to `checkpoint`, which must come from a run built in the same way on the same
    /// target. It then goes on with the bits of an unbroken run.
    ///
    /// # Errors
    /// [`RunError::ForeignCheckpoint`] if the two runs' settings differ, and
    /// [`RunError::FailedCheckpoint`] if it was made after a chain failed.
    pub fn restore(
        &mut self,
        checkpoint: Checkpoint<K::Saved, Box<K::State>, O::Saved>,
    ) -> Result<(), RunError> {
        if checkpoint.settings != self.settings
            || checkpoint.chains.len() != self.chains.len()
            || checkpoint.steps > self.settings.steps()
        {
            return Err(RunError::ForeignCheckpoint);
        }
        if checkpoint.failed {
            return Err(RunError::FailedCheckpoint);
        }
        self.steps = checkpoint.steps;
        self.failure = None;
        for (chain, saved) in self.chains.iter_mut().zip(checkpoint.chains) {
            chain.kernel.restore(saved.kernel);
            chain.observer.restore(saved.observer);
            (chain.state, chain.rng, chain.counts) = (saved.state, saved.rng, saved.counts);
        }
        Ok(())
    }
}
