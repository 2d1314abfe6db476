//! Reading a run folder: its chains, and what its summary knows that they do not show.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mc_core::{Bias, Statistic};
use serde::Deserialize;

use super::sheet::{OwnHeader, Sheet};
use crate::error::Error;
use crate::run_folder::{RunFolder, chain_number};

/// `paths` themselves, or the chains of the one folder that they name.
pub(super) fn chain_files(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>, Error> {
    let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().into()).collect();
    let Some(folder) = paths.iter().find(|path| path.is_dir()) else {
        return Ok(paths);
    };
    let refuse = |problem| Err(Error::file(folder.display(), problem));
    if paths.len() > 1 {
        return refuse("this is a folder; name one run folder alone, or only files");
    }
    let failure = |cause| Error::io(folder.display(), cause);
    let mut chains = Vec::new();
    for entry in fs::read_dir(folder).map_err(failure)? {
        let entry = entry.map_err(failure)?;
        let name = entry.file_name();
        let number = chain_number(name.to_string_lossy().trim_end_matches(".gz"));
        chains.extend(number.map(|number| (number, entry.path())));
    }
    chains.sort();
    if chains.is_empty() {
        return refuse(
            "the folder has no chain-1.csv, so it is not a run; name the files of draws",
        );
    }
    if chains.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        return refuse("a chain is there both gzipped and not; remove one of the two");
    }
    Ok(chains.into_iter().map(|(_, path)| path).collect())
}

/// The part of `summary.json` that bears on a verdict.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    #[serde(skip)]
    path: Option<PathBuf>,
    seed: Option<u64>,
    chains: Option<usize>,
    pub(super) bias: Option<Bias>,
    pub(super) verdict: RecordedVerdict,
}

#[derive(Default, Deserialize)]
pub(super) struct RecordedVerdict {
    pub(super) problems: Vec<serde_json::Value>,
}

impl Record {
    /// The summary of the run that wrote `chain`. Empty if it is another program's file.
    pub(super) fn beside(
        chain: &Path,
        sheet: &Sheet,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let Some(own) = &sheet.own else {
            return Ok(Self::default());
        };
        let path = chain.with_file_name(RunFolder::SUMMARY);
        let record: Self = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                let problem = format!("the summary is damaged ({cause}); restore or remove it");
                Error::file(path.display(), problem)
            })?,
            Err(cause) if cause.kind() == ErrorKind::NotFound => Self::default(),
            Err(cause) => return Err(Error::io(path.display(), cause)),
        };
        if own.seed.is_none() || record.seed != own.seed {
            return Ok(Self::from_header(chain, sheet, own, notes));
        }
        Ok(Self {
            path: Some(path),
            bias: record.bias.or_else(|| own.bias.clone()),
            ..record
        })
    }

    /// What the file of a chain knows by itself.
    fn from_header(chain: &Path, sheet: &Sheet, own: &OwnHeader, notes: &mut Vec<String>) -> Self {
        // A folder with a record is finished only once it has its summary too.
        let ended = own.ended == Some(true) && !chain.with_file_name(RunFolder::RECORD).exists();
        let has =
            |statistic: Statistic| sheet.statistics.iter().any(|own| own.0 == statistic.name());
        // A sampler that takes steps, but never accepts or rejects one, has a bias.
        let unadjusted =
            own.bias.is_some() || (has(Statistic::StepSize) && !has(Statistic::Acceptance));
        // An estimate from early in a run says little of the draws that were appended since.
        let mut record = Self {
            bias: own.bias.clone().filter(|_| ended),
            ..Self::default()
        };
        let absent = format!("The run's summary.json is not beside {}", sheet.source);
        if unadjusted && record.bias.is_none() {
            let message = if ended {
                format!(
                    "The sampler of {} is unadjusted, and its bias was not measured.",
                    sheet.source
                )
            } else {
                format!(
                    "{absent}, so the bias of its unadjusted draws is unknown. Finish the run, or restore that file."
                )
            };
            let problem = serde_json::json!({"kind": "bias", "message": message, "parameters": []});
            record.verdict.problems.push(problem);
        } else if own.ended == Some(false) {
            notes.push(format!(
                "The run that wrote {} has not ended.",
                sheet.source
            ));
        } else {
            notes.push(format!("{absent}, so its own verdict is unknown."));
        }
        record
    }

    pub(super) fn check_chains(&self, found: usize) -> Result<(), Error> {
        match (&self.path, self.chains) {
            (Some(path), Some(chains)) if chains != found => Err(Error::file(
                path.display(),
                format!(
                    "the run had {chains} chains, but the folder holds {found}; restore them, or name the files to use"
                ),
            )),
            _ => Ok(()),
        }
    }
}
