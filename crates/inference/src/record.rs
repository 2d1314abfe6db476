//! `run.json`: what a run was asked to do.

use std::path::Path;

use formats::RunFolder;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, Options};

const FORMAT_VERSION: u64 = 2;

/// A run's request. `M` says what the model is, in keys beside these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record<M> {
    format_version: u64,
    /// The sampler's options, with the seed.
    pub options: Options,
    /// The seconds between checkpoints.
    pub checkpoint_seconds: f64,
    /// What the model is.
    #[serde(flatten)]
    pub model: M,
}

pub(crate) fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    let bytes = std::fs::read(file).map_err(|cause| formats::Error::Io {
        file: file.display().to_string(),
        cause,
    })?;
    serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(file, cause))
}

impl<M> Record<M> {
    /// A record in this release's format.
    pub fn new(options: Options, checkpoint_seconds: f64, model: M) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            options,
            checkpoint_seconds,
            model,
        }
    }

    /// Reads the record of the results in the folder `path`.
    ///
    /// # Errors
    /// If it is absent, damaged or of a later format.
    pub fn read(path: &Path) -> Result<Self, Error>
    where
        M: DeserializeOwned,
    {
        Self::read_file(&path.join(RunFolder::RECORD))
    }

    /// Reads the record of the latest run in the folder `path`, which may be waiting to replace those results.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn read_latest(path: &Path) -> Result<Self, Error>
    where
        M: DeserializeOwned,
    {
        Self::read_file(&RunFolder::latest_record(path))
    }

    fn read_file(file: &Path) -> Result<Self, Error>
    where
        M: DeserializeOwned,
    {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let Version { format_version } = read_json(file)?;
        if format_version > FORMAT_VERSION {
            let problem = format!(
                "it has format version {format_version}, but this program reads up to {FORMAT_VERSION}; use a newer ergodic, or fit the model again"
            );
            return Err(formats::Error::File {
                file: file.display().to_string(),
                problem,
            }
            .into());
        }
        // Version 2 only adds keys, and their defaults say what version 1 meant.
        Ok(Self {
            format_version: FORMAT_VERSION,
            ..read_json(file)?
        })
    }
}
