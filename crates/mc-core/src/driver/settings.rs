//! The shape of a run.

use serde::{Deserialize, Serialize};

use super::RunError;

/// How many chains to run, for how long, from which seed.
///
/// ```
/// let settings = mc_core::Settings::new(7).chains(2).warmup(500).draws(2000).thin(5);
/// assert_eq!(settings.steps(), 10_500);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Chain i, counted from 0, draws from [`Stream::new(seed, i)`](crate::Stream::new).
    pub seed: u64,
    /// Independent chains, at most [`Settings::MAX_CHAINS`].
    pub chains: usize,
    /// Steps in which kernels tune themselves and nothing is kept.
    pub warmup: u64,
    /// Draws kept from each chain, unless the run is stopped early.
    pub draws: u64,
    /// Steps for each kept draw.
    pub thin: u64,
    /// Steps of each chain between chances to stop or checkpoint. The draws do not depend on it.
    pub round: u64,
}

impl Settings {
    /// The most chains in one run.
    pub const MAX_CHAINS: usize = 100_000;

    /// Four chains of 1000 warm-up steps and 1000 draws, unthinned, in rounds of 100 steps.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            chains: 4,
            warmup: 1000,
            draws: 1000,
            thin: 1,
            round: 100,
        }
    }

    /// Sets the number of chains.
    pub fn chains(self, chains: usize) -> Self {
        Self { chains, ..self }
    }

    /// Sets the steps of warm-up.
    pub fn warmup(self, warmup: u64) -> Self {
        Self { warmup, ..self }
    }

    /// Sets the draws kept from each chain.
    pub fn draws(self, draws: u64) -> Self {
        Self { draws, ..self }
    }

    /// Sets the steps for each kept draw.
    pub fn thin(self, thin: u64) -> Self {
        Self { thin, ..self }
    }

    /// Sets the steps in a round.
    pub fn round(self, round: u64) -> Self {
        Self { round, ..self }
    }

    /// The steps that each chain takes: warmup + draws × thin.
    pub fn steps(&self) -> u64 {
        self.draws
            .saturating_mul(self.thin)
            .saturating_add(self.warmup)
    }

    /// Checks the settings, as a run does before it starts.
    ///
    /// # Errors
    /// If a count other than warm-up is zero, or there are too many chains.
    pub fn check(&self) -> Result<(), RunError> {
        let counts = [
            ("chains", self.chains as u64),
            ("draws", self.draws),
            ("thin", self.thin),
            ("round", self.round),
        ];
        if let Some((name, _)) = counts.iter().find(|(_, count)| *count == 0) {
            return Err(RunError::Settings(format!("{name} must be at least 1")));
        }
        if self.chains > Self::MAX_CHAINS {
            return Err(RunError::Settings(format!(
                "chains must be at most {}",
                Self::MAX_CHAINS
            )));
        }
        Ok(())
    }
}
