//! Why there is no fit.

use crate::{Conflict, Sampler};

/// Why a model was not fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other.
    #[error(transparent)]
    Options(#[from] Conflict),
    /// The draws asked for would not fit in memory.
    #[error("chains × draws × parameters may be at most {0}; keep fewer draws, and thin instead")]
    TooManyValues(u64),
    /// The sampler asked for cannot run on this model.
    #[error("the sampler {} needs {needs}, which this model does not have", sampler.name())]
    Unsuited {
        /// The sampler.
        sampler: Sampler,
        /// What it needs.
        needs: &'static str,
    },
    /// The gradient disagrees with the log density.
    #[error(transparent)]
    Gradient(#[from] mcmc::GradientError),
    /// The sampler asked for cannot be tuned.
    #[error(transparent)]
    Tuning(#[from] langevin::Error),
    /// A chain failed.
    #[error(transparent)]
    Run(#[from] mc_core::RunError),
    /// There is no leave-one-out estimate.
    #[error(transparent)]
    Loo(#[from] diagnostics::loo::Error),
    /// There is no evidence, or particles cannot reach the posterior.
    #[error(transparent)]
    Evidence(#[from] mcmc::EvidenceError),
    /// Fits, models or their data do not belong together.
    #[error("{0}")]
    Incomparable(String),
    /// A file of the run cannot be read or written.
    #[error(transparent)]
    File(#[from] formats::Error),
    /// A file of the run is not whole.
    #[error("{file} is damaged: {cause}; restore it, or fit the model again")]
    Damaged {
        /// Its path.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The run has not been finished.
    #[error("the run in {0} has no summary.json, so it is unfinished")]
    Unfinished(String),
    /// A checkpoint does not belong to this fit.
    #[error("the checkpoint cannot be used: {0}")]
    Checkpoint(String),
    /// The ranks of a cluster were given different work.
    #[error("the ranks share one fit, but differ in {0}; give all the same command and data")]
    RanksDiffer(&'static str),
    /// The signal handlers cannot be set up.
    #[error("cannot listen for signals: {0}")]
    Signals(std::io::Error),
    /// The supervisor ordered a stop, and was handed a snapshot.
    #[error("the fit was interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn damaged(file: &std::path::Path, cause: impl ToString) -> Self {
        Self::Damaged {
            file: file.display().to_string(),
            cause: cause.to_string(),
        }
    }
}
