//! Writing a file under a temporary name, so that it appears whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// A file under a temporary name. It is removed unless it is [published](Self::publish).
pub(crate) struct Staged {
    path: PathBuf,
    published: bool,
}

impl Staged {
    /// Starts an empty file at `path`, taking over one that no live process is writing. The handle
    /// reads and writes, and keeps other processes out for as long as it is open.
    pub(crate) fn create(path: PathBuf) -> io::Result<(Self, File)> {
        let mut options = File::options();
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?;
        // Not every file system has locks, so only a refusal counts.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another process is writing this file"));
        }
        file.set_len(0)?;
        let published = false;
        Ok((Self { path, published }, file))
    }

    /// A file at `path` that `write` has filled, and whose contents are on disk.
    pub(crate) fn written(
        path: PathBuf,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (staged, mut file) = Self::create(path)?;
        write(&mut file)?;
        file.sync_all()?;
        Ok(staged)
    }

    /// Gives the file the name `target`, in place of any file that has it.
    pub(crate) fn publish(mut self, target: &Path) -> io::Result<()> {
        fs::rename(&self.path, target)?;
        self.published = true;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.published {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Makes the renames in `folder` outlast a power cut. Where a folder cannot be opened or synced, as on Windows and
/// some network file systems, the system orders them by itself.
pub(crate) fn sync_folder(folder: &Path) {
    let synced = File::open(folder).and_then(|handle| handle.sync_all());
    tracing::trace!(?folder, ?synced, "synced the folder");
}
