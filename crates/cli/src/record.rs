//! `run.json`: what it takes, beside the draws, to resume a fit and to treat a new table as the fitted one was.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use formats::{Table, TableOptions};
use regression::{Encoding, FitOptions, Spec};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct RunRecord {
    format_version: u64,
    pub(crate) data: PathBuf,
    pub(crate) test: Option<PathBuf>,
    pub(crate) table: TableOptions,
    pub(crate) spec: Spec,
    pub(crate) options: FitOptions,
    pub(crate) checkpoint_seconds: f64,
    /// What is known once the table has been read.
    pub(crate) fitted: Option<Fitted>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fitted {
    /// In hexadecimal, as many readers of JSON round large numbers.
    pub(crate) fingerprint: String,
    /// How many columns the table had, if they were known only by position.
    pub(crate) unnamed_columns: Option<usize>,
    pub(crate) encoding: Encoding,
}

/// How many columns `table` has, if they are known only by position.
pub(crate) fn unnamed_columns(table: &Table) -> Option<usize> {
    table.is_positional().then(|| table.names().len())
}

/// `path` as it can be found from any folder. Standard input stays `-`.
pub(crate) fn anchored(path: &Path) -> PathBuf {
    if path == Path::new("-") {
        path.into()
    } else {
        std::path::absolute(path).unwrap_or_else(|_| path.into())
    }
}

impl RunRecord {
    pub(crate) fn new(args: &crate::fit_args::Args) -> Result<Self> {
        Ok(Self {
            format_version: FORMAT_VERSION,
            data: anchored(&args.table),
            test: args.test.as_deref().map(anchored),
            table: args.file.options(),
            options: args.sampler.options()?,
            spec: args.spec()?,
            checkpoint_seconds: args.checkpoint_every,
            fitted: None,
        })
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        Self::read_file(&folder.join(formats::RunFolder::RECORD))
    }

    pub(crate) fn read_file(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let file = path.display();
        let bytes = std::fs::read(path).map_err(|cause| {
            anyhow!("{file}: {cause}; name a folder written by `ergodic fit --out`")
        })?;
        let damaged = |cause| anyhow!("{file} is damaged: {cause}; fit the model again");
        let Version { format_version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        ensure!(
            format_version <= FORMAT_VERSION,
            "{file} has format version {format_version}, but this program reads up to {FORMAT_VERSION}; use a newer ergodic, or fit the model again"
        );
        serde_json::from_slice(&bytes).map_err(damaged)
    }
}

impl Fitted {
    /// Reads another table for this model.
    pub(crate) fn read_table(&self, path: &Path, options: &TableOptions) -> Result<Table> {
        let table = formats::read_table(path, options)?;
        // Without names, a column left out would silently shift those after it.
        if let (Some(fitted), Some(found)) = (self.unnamed_columns, unnamed_columns(&table)) {
            let lacks_last_response =
                found + 1 == fitted && self.encoding.response == format!("V{fitted}");
            ensure!(
                found == fitted || lacks_last_response,
                "{} has {found} unnamed columns, but the fitted table had {fitted}; keep each column in its place, the response's too",
                table.source()
            );
        }
        Ok(table)
    }
}
