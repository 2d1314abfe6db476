//! Watching, saving and stopping a fit.

use mc_core::Draws;
use serde::{Deserialize, Serialize};

use crate::Error;

/// What a fit is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The data are being read and made into a model.
    Preparing,
    /// The gradient is being compared with the values.
    CheckingGradient,
    /// The mode is being sought.
    FindingMode,
    /// A stochastic-gradient sampler is weighing the rows and trying step sizes.
    Tuning,
    /// Reading every row for its bound and its expansion, for exact subsampling.
    Bounding,
    /// Particles are making their way from the prior to the posterior.
    Exploring,
    /// The chains are warming up.
    WarmingUp,
    /// The chains are keeping draws.
    Sampling,
    /// The draws are being checked and summarised.
    Judging,
}

impl Phase {
    /// In a few words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing the model",
            Self::CheckingGradient => "checking the gradient",
            Self::FindingMode => "finding the mode",
            Self::Tuning => "tuning",
            Self::Bounding => "bounding the rows",
            Self::Exploring => "exploring from the prior",
            Self::WarmingUp => "warming up",
            Self::Sampling => "sampling",
            Self::Judging => "judging the draws",
        }
    }
}

/// Where the chains stand after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What each chain has done.
    pub progress: mc_core::Progress,
    /// The steps that each chain is expected to take in all. It grows if the ESS falls short.
    pub steps: u64,
}

/// What a [`Supervisor`] wants after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    /// Go on.
    Continue,
    /// Hand over a [`Snapshot`], and go on.
    Save,
    /// Hand over a [`Snapshot`], and end with [`Error::Interrupted`].
    SaveAndStop,
}

/// A fit between two rounds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// What [`Supervisor::checkpoint`] takes to go on from here.
    pub checkpoint: Vec<u8>,
    /// The draws so far.
    pub draws: Draws,
    /// What a file of those draws says of the run.
    pub header: formats::RunHeader,
    /// Whether the draws begin with those of the snapshot before. A sampler that had to be retuned starts anew.
    pub continues: bool,
}

/// Sees a fit as it goes. Nothing that it does changes the draws.
///
/// A closure over a [`Status`] is one that only watches. [`Journal`](crate::Journal) keeps a run folder.
pub trait Supervisor {
    /// Learns that a phase begins.
    fn enter(&mut self, phase: Phase) {
        let _ = phase;
    }

    /// Says what to do after a round of steps.
    fn after_round(&mut self, status: Status) -> Order;

    /// Keeps a snapshot that was ordered, on this rank or another.
    ///
    /// # Errors
    /// If it cannot, which ends the fit.
    fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        let _ = snapshot;
        Ok(())
    }

    /// The checkpoint to go on from, if any. It must be of the same model and options.
    fn checkpoint(&self) -> Option<&[u8]> {
        None
    }
}

impl<F: FnMut(Status)> Supervisor for F {
    fn after_round(&mut self, status: Status) -> Order {
        self(status);
        Order::Continue
    }
}
