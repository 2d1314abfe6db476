//! The folder that holds a run's results.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use mc_core::Draws;
use serde::Serialize;

use crate::{Error, RunHeader, write_stan_csv};

/// A run's files beside its chains. Nothing else in the folder is ever removed.
const RUN_FILES: [&str; 5] = [
    RunFolder::SUMMARY,
    RunFolder::RECORD,
    RunFolder::NEXT_RECORD,
    RunFolder::REPORT,
    CHECKPOINT,
];
const CHECKPOINT: &str = "checkpoint.bin";

/// The N of `chain-N.csv`.
pub(crate) fn chain_number(name: &str) -> Option<u32> {
    let number = name.strip_prefix("chain-")?.strip_suffix(".csv")?;
    number
        .parse()
        .ok()
        .filter(|_| !number.starts_with(['0', '+']))
}

fn belongs_to_a_run(name: &str) -> bool {
    RUN_FILES.contains(&name) || chain_number(name).is_some()
}

/// A temporary file, removed on drop unless it has been renamed.
struct Staged {
    path: PathBuf,
    name: String,
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Where a run is written. Each file appears whole or not at all.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    force: bool,
    written: Mutex<HashSet<String>>,
    /// Whether this run's record waits beside an earlier run.
    waiting: AtomicBool,
    /// Keeps other processes out for as long as this one lives.
    _lock: Option<File>,
}

impl RunFolder {
    /// The file of a run's results. It is written last, so it marks the run as finished.
    pub const SUMMARY: &str = "summary.json";
    /// The file that says what was asked for.
    pub const RECORD: &str = "run.json";
    /// The record of a run that is to replace an earlier one, until it has something to show.
    pub const NEXT_RECORD: &str = "run.next.json";
    /// The web page of a run's results.
    pub const REPORT: &str = "report.html";

    /// Makes the folder and checks that it can be written, so call this before sampling.
    /// With `force`, an earlier run stays until the first new results are on disk.
    ///
    /// # Errors
    /// If the folder cannot be written, or holds a run and `force` is false.
    pub fn create(path: impl AsRef<Path>, force: bool) -> Result<Self, Error> {
        let mut folder = Self {
            path: path.as_ref().into(),
            force,
            written: Mutex::default(),
            waiting: AtomicBool::new(false),
            _lock: None,
        };
        if folder.path.is_file() {
            return Err(Error::file(
                folder.path.display(),
                "this is a file; name a folder for the run",
            ));
        }
        fs::create_dir_all(&folder.path)
            .map_err(|cause| Error::io(folder.path.display(), cause))?;
        folder._lock = folder.lock()?;
        folder.earlier_run()?;
        folder.stage(Self::SUMMARY, |_| Ok(()))?;
        Ok(folder)
    }

    /// Takes up the run that is in `path`, to go on with it. Its files are replaced one by one.
    ///
    /// # Errors
    /// If the folder cannot be written, or another process is at work in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = Self::create(path, true)?;
        let own = folder.earlier_run()?.into_iter().collect();
        Ok(Self {
            written: Mutex::new(own),
            ..folder
        })
    }

    /// Also clears away what a killed process had staged. Not every file system has locks, so only a refusal counts.
    fn lock(&self) -> Result<Option<File>, Error> {
        let handle = File::open(&self.path).ok();
        match handle.as_ref().map(File::try_lock) {
            Some(Err(fs::TryLockError::WouldBlock)) => Err(Error::file(
                self.path.display(),
                "another process is writing a run here; wait for it, or stop it",
            )),
            Some(Ok(())) => {
                let staged = |name: &str| {
                    Some(belongs_to_a_run(
                        name.strip_prefix('.')?
                            .strip_suffix(".tmp")?
                            .rsplit_once('.')?
                            .0,
                    ))
                };
                for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
                    if entry.file_name().to_str().and_then(staged) == Some(true) {
                        let _ = fs::remove_file(entry.path());
                    }
                }
                Ok(handle)
            }
            _ => Ok(None),
        }
    }

    /// Writes the run's record. Beside an earlier run it waits as [`NEXT_RECORD`](Self::NEXT_RECORD), and takes
    /// its own name when the first results replace that run.
    ///
    /// # Errors
    /// As [`write_json`](Self::write_json).
    pub fn write_record(&self, record: &impl Serialize) -> Result<(), Error> {
        let staged = self.stage_json(Self::RECORD, record)?;
        if !self.owned().is_empty() || self.earlier_run()?.is_empty() {
            return self.publish(&[staged]);
        }
        self.rename(&staged.path, Self::NEXT_RECORD)?;
        self.waiting.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Removes the record of a run that failed with nothing to resume, so that it is not in the way of another.
    pub fn withdraw_record(&self) {
        if self.waiting.swap(false, Ordering::Relaxed) {
            let _ = fs::remove_file(self.path.join(Self::NEXT_RECORD));
        } else if self.owned().len() == 1 {
            self.remove(Self::RECORD);
        }
    }

    fn owned(&self) -> std::sync::MutexGuard<'_, HashSet<String>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces `checkpoint.bin` with `contents`, behind a version and a checksum.
    ///
    /// # Errors
    /// If it cannot be written, as on a full disk. The checkpoint before it then stays.
    pub fn write_checkpoint(&self, contents: &[u8]) -> Result<(), Error> {
        let write = |file: &mut File| {
            file.write_all(&crate::checkpoint::header(contents))
                .and_then(|()| file.write_all(contents))
        };
        self.publish(&[self.stage(CHECKPOINT, write)?])
    }

    /// The contents of this run's checkpoint, if it has one.
    ///
    /// # Errors
    /// If it is damaged, or of a later version.
    pub fn read_checkpoint(&self) -> Result<Option<Vec<u8>>, Error> {
        if !self.has_checkpoint() {
            return Ok(None);
        }
        let path = self.path.join(CHECKPOINT);
        let file = fs::read(&path).map_err(|cause| self.failure(CHECKPOINT, cause))?;
        Ok(Some(
            crate::checkpoint::contents(&file)
                .map_err(|problem| Error::file(path.display(), problem))?
                .to_vec(),
        ))
    }

    /// Whether this run has a checkpoint.
    pub fn has_checkpoint(&self) -> bool {
        self.owned().contains(CHECKPOINT)
    }

    /// Removes the checkpoint of a run that is finished. One that stays does no harm.
    pub fn remove_checkpoint(&self) {
        self.remove(CHECKPOINT);
    }

    /// Removes the file `name` if this run wrote it, as far as that can be done.
    fn remove(&self, name: &str) {
        if self.owned().remove(name) {
            let _ = fs::remove_file(self.path.join(name));
        }
    }

    /// Adds each chain's draws from the `first` on to the files of [`write_draws`](Self::write_draws).
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn append_draws(&self, draws: &Draws, first: usize) -> Result<(), Error> {
        (1..)
            .zip(draws.statistics().chains().iter().zip(draws.chains()))
            .try_for_each(|(chain, (statistics, parameters))| {
                let name = format!("chain-{chain}.csv");
                let file = File::options().append(true).open(self.path.join(&name));
                file.and_then(|file| {
                    crate::stan::write_rows(io::BufWriter::new(file), statistics, parameters, first)
                })
                .map_err(|cause| self.failure(&name, cause))
            })
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes `chain-1.csv`, `chain-2.csv`, ... as Stan CSV. None is renamed until all are whole.
    ///
    /// # Errors
    /// If a file cannot be written, or without `force` another run has appeared meanwhile.
    pub fn write_draws(&self, draws: &Draws, header: &RunHeader) -> Result<(), Error> {
        let stage = |chain: usize| {
            self.stage(&format!("chain-{}.csv", chain + 1), |file| {
                write_stan_csv(file, draws, chain, header)
            })
        };
        self.publish(
            &(0..draws.chains().len())
                .map(stage)
                .collect::<Result<Vec<_>, _>>()?,
        )
    }

    /// Writes `value` as indented JSON to the file `name`.
    ///
    /// # Errors
    /// As [`RunFolder::write_text`], and if `value` has no JSON form.
    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.publish(&[self.stage_json(name, value)?])
    }

    fn stage_json(&self, name: &str, value: &impl Serialize) -> Result<Staged, Error> {
        let json = serde_json::to_string_pretty(value)
            .map_err(|cause| self.failure(name, cause.into()))?;
        self.stage(name, |file| writeln!(file, "{json}"))
    }

    /// Writes `text` to the file `name`.
    ///
    /// # Errors
    /// If `name` is not a plain file name, the file cannot be written, or without `force` it was
    /// put there by somebody else.
    pub fn write_text(&self, name: &str, text: &str) -> Result<(), Error> {
        self.publish(&[self.stage(name, |file| file.write_all(text.as_bytes()))?])
    }

    fn failure(&self, name: &str, cause: io::Error) -> Error {
        Error::io(self.path.join(name).display(), cause)
    }

    /// The files of a run that is already here: an error without `force`.
    fn earlier_run(&self) -> Result<Vec<String>, Error> {
        let entries = fs::read_dir(&self.path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|cause| Error::io(self.path.display(), cause))?;
        let names = entries
            .iter()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let names: Vec<_> = names.filter(|name| belongs_to_a_run(name)).collect();
        if self.force || names.is_empty() {
            Ok(names)
        } else {
            Err(Error::RunExists(self.path.display().to_string()))
        }
    }

    fn stage(
        &self,
        name: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<Staged, Error> {
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(Error::file(
                self.path.display(),
                format!("{name:?} is not a plain file name"),
            ));
        }
        let staged = Staged {
            path: self
                .path
                .join(format!(".{name}.{}.tmp", std::process::id())),
            name: name.into(),
        };
        File::create(&staged.path)
            .and_then(|mut file| write(&mut file).and_then(|()| file.sync_all()))
            .map_err(|cause| self.failure(name, cause))?;
        Ok(staged)
    }

    fn rename(&self, from: &Path, name: &str) -> Result<(), Error> {
        fs::rename(from, self.path.join(name)).map_err(|cause| self.failure(name, cause))
    }

    fn publish(&self, files: &[Staged]) -> Result<(), Error> {
        let mut written = self.owned();
        if written.is_empty() {
            // All of the earlier run goes first, so that the folder never mixes two runs.
            let waiting = self.waiting.load(Ordering::Relaxed);
            let mut earlier = self.earlier_run()?;
            earlier.retain(|name| !(waiting && name == Self::NEXT_RECORD));
            for name in earlier {
                fs::remove_file(self.path.join(&name))
                    .map_err(|cause| self.failure(&name, cause))?;
            }
            if waiting {
                self.rename(&self.path.join(Self::NEXT_RECORD), Self::RECORD)?;
                self.waiting.store(false, Ordering::Relaxed);
                written.insert(Self::RECORD.into());
            }
        }
        for Staged { path, name } in files {
            let target = self.path.join(name);
            if !self.force && !written.contains(name) && target.exists() {
                return Err(Error::file(
                    target.display(),
                    "the file exists; choose another folder, or pass --force to replace it",
                ));
            }
            self.rename(path, name)?;
            written.insert(name.clone());
        }
        Ok(())
    }
}
