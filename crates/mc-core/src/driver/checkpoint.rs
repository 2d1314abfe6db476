//! A run's state as plain data.

use serde::{Deserialize, Serialize};

use super::{Chain, Run, RunError, Settings};
use crate::{Cluster, Kernel, Resumable};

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

impl<K, S, O> Checkpoint<K, S, O> {
    /// Each chain's observer, so that its draws can be stored apart from the kernels.
    pub fn observers_mut(&mut self) -> impl Iterator<Item = &mut O> {
        self.chains.iter_mut().map(|chain| &mut chain.observer)
    }

    /// The whole of every rank's [`Run::own_part`], given by rank.
    ///
    /// # Errors
    /// [`RunError::ForeignCheckpoint`] unless they are the parts of one run after one round.
    pub fn join(parts: Vec<Self>) -> Result<Self, RunError> {
        let &Self {
            settings, steps, ..
        } = parts.first().ok_or(RunError::ForeignCheckpoint)?;
        let failed = parts.iter().any(|part| part.failed);
        let agree = parts
            .iter()
            .all(|part| part.settings == settings && part.steps == steps);
        let mut parts: Vec<_> = parts
            .into_iter()
            .map(|part| part.chains.into_iter())
            .collect();
        let ranks = parts.len();
        let chains: Option<_> = (0..settings.chains)
            .map(|index| parts[index % ranks].next())
            .collect();
        Ok(Self {
            settings,
            steps,
            failed,
            chains: chains
                .filter(|_| agree)
                .ok_or(RunError::ForeignCheckpoint)?,
        })
    }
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

    /// From now on advances only every `cluster.size()`-th chain, from the `cluster.rank()`-th on. The other chains
    /// stand still, and the run's results are wrong, until the ranks' [`own_part`](Self::own_part)s are
    /// [joined](Checkpoint::join) and restored. It then has the bits of a run in one process.
    pub fn share(&mut self, cluster: &dyn Cluster) {
        self.share = (cluster.rank(), cluster.size().max(1));
    }

    /// The checkpoint of this rank's chains alone.
    pub fn own_part(&self) -> Checkpoint<K::Saved, Box<K::State>, O::Saved> {
        let (mut part, (rank, ranks)) = (self.checkpoint(), self.share);
        part.chains = part.chains.into_iter().skip(rank).step_by(ranks).collect();
        part
    }

    /// Moves this run to `checkpoint`, which must come from a run built in the same way on the same
    /// target. It then goes on with the bits of an unbroken run.
    ///
    /// # Errors
    /// [`RunError::ForeignCheckpoint`] if the two runs' settings or the sizes of their states differ, and
    /// [`RunError::FailedCheckpoint`] if it was made after a chain failed.
    pub fn restore(
        &mut self,
        checkpoint: Checkpoint<K::Saved, Box<K::State>, O::Saved>,
    ) -> Result<(), RunError> {
        if checkpoint.settings != self.settings
            || checkpoint.chains.len() != self.chains.len()
            || (checkpoint.chains.iter().zip(&self.chains))
                .any(|(saved, own)| size_of_val(&*saved.state) != size_of_val(&*own.state))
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
