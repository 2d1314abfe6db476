//! The folder that holds a run's results.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use mc_core::Draws;
use serde::Serialize;

use crate::error::Error;
use crate::staged::{Staged, sync_folder};
use crate::stan::{self, RunHeader, write_stan_csv};

const CHECKPOINT: &str = "checkpoint.bin";
/// The folder in which a run is made that is to replace an earlier one.
const NEXT: &str = "run.next";
/// Where format version 1 kept the record of such a run.
const NEXT_RECORD_1: &str = "run.next.json";
/// A file, since not every system can lock a folder.
const LOCK: &str = ".run.lock";
/// A run's files beside its chains. Nothing else in the folder is ever removed.
const RUN_FILES: [&str; 8] = [
    RunFolder::THINNED,
    RunFolder::ASSESSMENT,
    stan::CONFIG,
    RunFolder::SUMMARY,
    RunFolder::RECORD,
    NEXT_RECORD_1,
    RunFolder::REPORT,
    CHECKPOINT,
];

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

/// Whether a killed process left `name` while it wrote one of a run's files.
fn was_staged(name: &str) -> bool {
    let middle = name
        .strip_prefix('.')
        .and_then(|rest| rest.strip_suffix(".tmp"));
    middle
        .and_then(|middle| middle.rsplit_once('.'))
        .is_some_and(|(name, _)| belongs_to_a_run(name))
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::io(path.display(), cause)
}

/// The names in `folder` that are `wanted`, with the summary first, as it marks a run as finished.
fn listing(folder: &Path, wanted: fn(&str) -> bool) -> Result<Vec<String>, Error> {
    let entries = fs::read_dir(folder)
        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
        .map_err(failure(folder))?;
    let names = entries
        .iter()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| wanted(name)).collect();
    names.sort_by_key(|name| name != RunFolder::SUMMARY);
    Ok(names)
}

fn remove_all(folder: &Path, wanted: fn(&str) -> bool) -> Result<(), Error> {
    for name in listing(folder, wanted)? {
        let path = folder.join(name);
        fs::remove_file(&path).map_err(failure(&path))?;
    }
    Ok(())
}

/// Keeps other processes out for as long as it lives.
#[derive(Debug)]
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Not every file system has locks, so only a refusal counts.
    fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(LOCK);
        let file = File::options()
            .append(true)
            .create(true)
            .read(true)
            .open(&path)
            .map_err(failure(folder))?;
        if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(Error::file(
                folder.display(),
                "another process is writing a run here; wait for it, or stop it",
            ));
        }
        Ok(Self { path, _file: file })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Where a run is written. Each file appears whole or not at all, and an earlier run stays until the new one is whole.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    /// Where this run's files go: the folder itself, or beside an earlier run, a folder within it.
    work: PathBuf,
    /// Whether any files of a run in `work` are known to be this run's.
    begun: AtomicBool,
    _lock: Lock,
}

impl RunFolder {
    /// The file of a run's results. It is written last, so it marks the run as finished.
    pub const SUMMARY: &str = "summary.json";
    /// The file that says what was asked for.
    pub const RECORD: &str = "run.json";
    /// The web page of a run's results.
    pub const REPORT: &str = "report.html";
    /// The name of the leave-one-out estimate and the evidence, where a model's own program has stored them.
    pub const ASSESSMENT: &str = "assessment.json";
    /// A few draws of everything, if some quantities were too many to keep at every draw.
    pub const THINNED: &str = "thinned.npy";

    /// The file of the `chain`th chain, counted from 1.
    pub fn chain_name(chain: usize) -> String {
        format!("chain-{chain}.csv")
    }

    /// Makes the folder and checks that it can be written, so call this before sampling.
    /// With `force`, an earlier run stays until this one is [finished](Self::finish).
    ///
    /// # Errors
    /// If the folder cannot be written, another process is at work in it, or it holds a run and `force` is false.
    pub fn create(path: impl AsRef<Path>, force: bool) -> Result<Self, Error> {
        let mut folder = Self::open(path)?;
        let next = folder.path.join(NEXT);
        let occupied = !listing(&folder.path, belongs_to_a_run)?.is_empty();
        if occupied && !force {
            return Err(Error::RunExists(folder.path.display().to_string()));
        }
        if occupied {
            fs::create_dir_all(&next).map_err(failure(&next))?;
            remove_all(&next, belongs_to_a_run)?;
            folder.work = next;
        }
        *folder.begun.get_mut() = false;
        Ok(folder)
    }

    /// Takes up the latest run in `path`, to go on with it. Its files are replaced one by one.
    ///
    /// # Errors
    /// If the folder cannot be written, or another process is at work in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_file() {
            return Err(Error::file(
                path.display(),
                "this is a file; name a folder for the run",
            ));
        }
        fs::create_dir_all(path).map_err(failure(path))?;
        let mut folder = Self {
            path: path.into(),
            work: path.into(),
            begun: true.into(),
            _lock: Lock::take(path)?,
        };
        let next = path.join(NEXT);
        if path.join(NEXT_RECORD_1).exists() {
            fs::create_dir_all(&next).map_err(failure(&next))?;
            fs::rename(path.join(NEXT_RECORD_1), next.join(Self::RECORD))
                .map_err(failure(&next))?;
        }
        if next.join(Self::SUMMARY).exists() {
            folder.promote()?;
        } else if next.join(Self::RECORD).exists() || next.join(CHECKPOINT).exists() {
            folder.work = next;
        }
        remove_all(&folder.work, was_staged)?;
        Ok(folder)
    }

    /// The record of the latest run in the folder `path`: that of a run which is to replace the results, if there is
    /// one.
    pub fn latest_record(path: &Path) -> PathBuf {
        let waiting = [path.join(NEXT).join(Self::RECORD), path.join(NEXT_RECORD_1)];
        waiting
            .into_iter()
            .find(|record| record.exists())
            .unwrap_or_else(|| path.join(Self::RECORD))
    }

    /// Whether the latest run in the folder `path` is finished and in its place.
    pub fn is_finished(path: &Path) -> bool {
        Self::latest_record(path) == path.join(Self::RECORD) && path.join(Self::SUMMARY).exists()
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where this run's files are until it is finished.
    pub fn work(&self) -> &Path {
        &self.work
    }

    /// Writes the run's record.
    ///
    /// # Errors
    /// If it cannot be written, or has no JSON form.
    pub fn write_record(&self, record: &impl Serialize) -> Result<(), Error> {
        self.write_json(Self::RECORD, record)
    }

    /// Writes the `summary`, which finishes the run, and puts the run in the place of any earlier one.
    ///
    /// # Errors
    /// As [`write_record`](Self::write_record).
    pub fn finish(&self, summary: &impl Serialize) -> Result<(), Error> {
        self.write_json(Self::SUMMARY, summary)?;
        // A checkpoint that stays does no harm.
        let _ = fs::remove_file(self.work.join(CHECKPOINT));
        if self.work == self.path {
            Ok(())
        } else {
            self.promote()
        }
    }

    /// Moves a whole run up from within. The folder never shows a summary beside another run's files, and after a
    /// crash at any point, doing this again completes it.
    fn promote(&self) -> Result<(), Error> {
        let next = self.path.join(NEXT);
        let mut names = listing(&next, belongs_to_a_run)?;
        // The first chain is the first to move, so while it is within, the files outside are the earlier run's.
        let first = Self::chain_name(1);
        names.sort_by_key(|name| (name == Self::SUMMARY, *name != first));
        if names.contains(&first) {
            remove_all(&self.path, belongs_to_a_run)?;
        }
        for name in names {
            sync_folder(&self.path);
            let target = self.path.join(&name);
            fs::rename(next.join(name), &target).map_err(failure(&target))?;
        }
        let _ = fs::remove_dir(next);
        sync_folder(&self.path);
        Ok(())
    }

    /// Removes the record of a run that failed with nothing to resume, so that it is not in the way of another.
    pub fn withdraw(&self) {
        let names = listing(&self.work, belongs_to_a_run).unwrap_or_default();
        if names == [Self::RECORD] {
            let _ = fs::remove_file(self.work.join(Self::RECORD));
        }
        if self.work != self.path {
            let _ = fs::remove_dir(&self.work);
        }
    }

    /// Replaces `checkpoint.bin` with `contents`, behind a version and a checksum.
    ///
    /// # Errors
    /// If it cannot be written, as on a full disk. The checkpoint before it then stays.
    pub fn write_checkpoint(&self, contents: &[u8]) -> Result<(), Error> {
        let write = |file: &mut File| {
            file.write_all(&crate::checkpoint::header(contents))?;
            file.write_all(contents)
        };
        self.publish(vec![self.stage(CHECKPOINT, write)?])
    }

    /// The format version and contents of this run's checkpoint, if it has one.
    ///
    /// # Errors
    /// If it is damaged, or of a later version.
    pub fn read_checkpoint(&self) -> Result<Option<(u32, Vec<u8>)>, Error> {
        if !self.has_checkpoint() {
            return Ok(None);
        }
        let path = self.work.join(CHECKPOINT);
        let file = fs::read(&path).map_err(failure(&path))?;
        let (version, contents) = crate::checkpoint::contents(&file)
            .map_err(|problem| Error::file(path.display(), problem))?;
        Ok(Some((version, contents.to_vec())))
    }

    /// Removes this run's checkpoint, as far as that can be done, so that resuming starts from the seed.
    pub fn discard_checkpoint(&self) {
        let _ = fs::remove_file(self.work.join(CHECKPOINT));
    }

    /// Whether this run has a checkpoint.
    pub fn has_checkpoint(&self) -> bool {
        self.work.join(CHECKPOINT).exists()
    }

    /// Adds each chain's draws from the `first` on to the files of [`write_draws`](Self::write_draws).
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn append_draws(&self, draws: &Draws, first: usize) -> Result<(), Error> {
        for chain in 0..draws.chains().len() {
            let path = self.work.join(Self::chain_name(chain + 1));
            let file = File::options()
                .append(true)
                .open(&path)
                .map_err(failure(&path))?;
            stan::write_rows(&mut io::BufWriter::new(file), draws, chain, first)
                .map_err(failure(&path))?;
        }
        Ok(())
    }

    /// Writes `chain-1.csv`, `chain-2.csv`, ... as Stan CSV, and once the run has ended, the settings that
    /// CmdStanPy looks for. None is renamed until all are whole.
    ///
    /// # Errors
    /// If a file cannot be written, or another run has appeared in the folder meanwhile.
    pub fn write_draws(&self, draws: &Draws, header: &RunHeader) -> Result<(), Error> {
        let names: Vec<_> = (1..=draws.chains().len()).map(Self::chain_name).collect();
        let mut files = Vec::new();
        for (chain, name) in names.iter().enumerate() {
            files.push(self.stage(name, |file| write_stan_csv(file, draws, chain, header))?);
        }
        if header.ended {
            let config = format!("{:#}\n", stan::config(draws, header, &names));
            files.push(self.stage(stan::CONFIG, |file| file.write_all(config.as_bytes()))?);
        }
        self.publish(files)
    }

    /// Has `write` fill the run's file `name`, which appears whole or not at all.
    ///
    /// # Errors
    /// If that is not a file of a run, or cannot be written.
    pub fn write_with(
        &self,
        name: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.publish(vec![self.stage(name, write)?])
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(value)
            .map_err(|cause| failure(&self.work.join(name))(cause.into()))?;
        self.write_text(name, &(json + "\n"))
    }

    /// Writes `text` to the run's file `name`.
    ///
    /// # Errors
    /// If `name` is not that of one of a run's files, or the file cannot be written.
    pub fn write_text(&self, name: &str, text: &str) -> Result<(), Error> {
        self.publish(vec![
            self.stage(name, |file| file.write_all(text.as_bytes()))?,
        ])
    }

    /// Adds `text` as the [assessment](Self::ASSESSMENT) of the finished run in the folder `path`.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_assessment(path: &Path, text: &str) -> Result<(), Error> {
        let target = path.join(Self::ASSESSMENT);
        let staged = path.join(format!(".{}.{}.tmp", Self::ASSESSMENT, std::process::id()));
        Staged::written(staged, |file| file.write_all(text.as_bytes()))
            .and_then(|file| file.publish(&target))
            .map_err(failure(&target))
    }

    fn stage(
        &self,
        name: &str,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(Staged, PathBuf), Error> {
        if !belongs_to_a_run(name) {
            return Err(Error::file(
                self.path.display(),
                format!("{name:?} is not a file of a run"),
            ));
        }
        let path = self
            .work
            .join(format!(".{name}.{}.tmp", std::process::id()));
        let target = self.work.join(name);
        let staged = Staged::written(path, write);
        Ok((staged.map_err(failure(&target))?, target))
    }

    fn publish(&self, files: Vec<(Staged, PathBuf)>) -> Result<(), Error> {
        // Where there are no locks, another run may have come since the folder was made.
        if !self.begun.load(Ordering::Relaxed) && !listing(&self.work, belongs_to_a_run)?.is_empty()
        {
            return Err(Error::RunExists(self.path.display().to_string()));
        }
        self.begun.store(true, Ordering::Relaxed);
        for (file, target) in files {
            file.publish(&target).map_err(failure(&target))?;
        }
        sync_folder(&self.work);
        Ok(())
    }
}
