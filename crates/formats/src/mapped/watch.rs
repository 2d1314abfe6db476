//! Noticing that an open file has been written to.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use crate::error::Error;

/// A file's length and the time of its last write.
type Stamp = (u64, Option<SystemTime>);

fn stamp(file: &File) -> io::Result<Stamp> {
    let about = file.metadata()?;
    Ok((about.len(), about.modified().ok()))
}

/// Tells whether the file behind a [`Mapped`](crate::Mapped) table is still as it was when it was
/// mapped. Clones share one handle, and a check is one system call.
#[derive(Clone, Debug)]
pub struct Watch(Arc<Watched>);

#[derive(Debug)]
struct Watched {
    file: File,
    source: String,
    stamp: Stamp,
}

impl Watch {
    pub(super) fn new(file: File, source: &str) -> io::Result<Self> {
        Ok(Self(Arc::new(Watched {
            stamp: stamp(&file)?,
            source: source.into(),
            file,
        })))
    }

    pub(super) fn file(&self) -> &File {
        &self.0.file
    }

    /// Call this before trusting anything that was computed from the mapping. Renaming, deleting or
    /// replacing the file by rename is no change, as the mapping keeps the old contents.
    ///
    /// # Errors
    /// [`Error::Changed`] if the file's length or its time of last write differs.
    pub fn check(&self) -> Result<(), Error> {
        let Watched { file, source, .. } = &*self.0;
        if stamp(file).map_err(|cause| Error::io(source, cause))? == self.0.stamp {
            Ok(())
        } else {
            Err(Error::Changed(source.clone()))
        }
    }
}
