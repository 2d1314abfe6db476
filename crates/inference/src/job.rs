//! The one call: a model and a request in, a finished fit out.

use std::path::{Path, PathBuf};

use mc_core::{Cluster, Start};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::subject::Identity;
use crate::{Error, Fit, Journal, Options, Ranks, Record, Session, Subject};

/// [`Options`], and how the fit is to be carried out. [`Options::out`] makes one, and so does `Job::from`.
pub struct Job<'a> {
    pub(crate) options: Options,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) force: bool,
    pub(crate) checkpoint_seconds: f64,
    pub(crate) start: Option<Start<'a>>,
    pub(crate) ranks: Ranks<'a>,
    pub(crate) shown: bool,
    pub(crate) stops_on_signals: bool,
    /// Whether the run in the folder is this job's own.
    pub(crate) resumes: bool,
}

impl From<Options> for Job<'_> {
    fn from(options: Options) -> Self {
        Self {
            options,
            folder: None,
            force: false,
            checkpoint_seconds: Journal::DEFAULT_SECONDS,
            start: None,
            ranks: None,
            shown: true,
            stops_on_signals: false,
            resumes: false,
        }
    }
}

impl Options {
    /// The job that keeps its run in `folder`: see [`Job::out`].
    pub fn out<'a>(self, folder: impl Into<PathBuf>) -> Job<'a> {
        Job::from(self).out(folder)
    }
}

impl<'a> Job<'a> {
    /// Keeps checkpoints and results in `folder`. If it holds a run of the same model and options, that run is
    /// finished, or read back if it is finished already. Any other run there is an error.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: Some(folder.into()),
            ..self
        }
    }

    /// Replaces another run in the folder, once this one is whole.
    pub fn force(self) -> Self {
        Self {
            force: true,
            ..self
        }
    }

    /// Sets the seconds between checkpoints. With 0, there is one after every round.
    pub fn checkpoint_every(self, seconds: f64) -> Self {
        Self {
            checkpoint_seconds: seconds,
            ..self
        }
    }

    /// Begins the chains at `start`, such as [`Parameters::start`](crate::Parameters::start) gives.
    pub fn start(self, start: Start<'a>) -> Self {
        Self {
            start: Some(start),
            ..self
        }
    }

    /// Shares the chains among the ranks of `cluster`, each of which makes the same call. All get the fit that one
    /// process would, and rank 0 writes the folder.
    pub fn on(self, cluster: &'a dyn Cluster) -> Self {
        Self {
            ranks: Some(cluster),
            ..self
        }
    }

    /// Draws no progress bar, even on a terminal.
    pub fn quiet(self) -> Self {
        Self {
            shown: false,
            ..self
        }
    }

    /// Saves and returns [`Error::Interrupted`] on Ctrl-C or SIGTERM, once the chains have finished their round. A
    /// second Ctrl-C ends the process at once, as does any signal in a phase that has nothing to save.
    pub fn stop_on_signals(self) -> Self {
        Self {
            stops_on_signals: true,
            ..self
        }
    }

    /// The job that goes on with the latest run in `folder`, and what that run recorded of its model.
    ///
    /// # Errors
    /// As [`Record::read`].
    pub fn resuming<M: DeserializeOwned>(folder: &Path) -> Result<(Self, M), Error> {
        let record: Record<M> = Record::read_latest(folder)?;
        let job = record
            .options
            .out(folder)
            .checkpoint_every(record.checkpoint_seconds);
        Ok((
            Self {
                resumes: true,
                ..job
            },
            record.model,
        ))
    }
}

/// What `run.json` says of a model that was written in Rust.
#[derive(Serialize, Deserialize)]
struct Own {
    model: Option<Identity>,
}

/// Takes `model` to a finished fit. The [crate docs](crate) have an example.
///
/// A model with rows by the hundred for each parameter, and one mode, is sampled from minibatches if their measured
/// bias is within the tolerance. Any other is sampled by NUTS from dispersed starts, or by sequential Monte Carlo if it has
/// no gradient. [`Fit::notes`] says which and why.
///
/// # Errors
/// If the gradient is wrong, the options make no sense or do not suit the model, a chain cannot start, or the folder
/// cannot be written or holds another run.
pub fn fit<'a>(model: &impl Subject, job: impl Into<Job<'a>>) -> Result<Fit, Error> {
    carry_out(model, job.into())
}

fn carry_out(model: &dyn Subject, mut job: Job<'_>) -> Result<Fit, Error> {
    let own = Own {
        model: job.folder.as_ref().map(|_| Identity::of(model)),
    };
    let earlier = job
        .folder
        .as_ref()
        .and_then(|folder| Record::<Own>::read_latest(folder).ok());
    job.resumes = earlier.is_some_and(|earlier| {
        let pair = earlier.model.model.zip(own.model.as_ref());
        earlier.options == job.options && pair.is_some_and(|(theirs, ours)| theirs.matches(ours))
    });
    let mut session = Session::begin(job, &own)?;
    if let Some(fit) = session.finished()? {
        return Ok(fit);
    }
    let fit = session.sample(model)?;
    session.finish(&fit)?;
    Ok(fit)
}
