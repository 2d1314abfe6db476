//! Streaming delimited text into a matrix that can be memory-mapped.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::cell::MISSING;
use super::{Format, Table, TableOptions, sidecar, text};
use crate::delimited::Delimited;
use crate::input::Input;
use crate::{Error, npy};

/// The cells held between writes: 1 MB.
const HELD_CELLS: usize = 1 << 17;

/// What [`convert_table`] wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Converted {
    /// The matrix's rows.
    pub rows: usize,
    /// Its columns.
    pub columns: usize,
    /// The `.npy` file.
    pub matrix: PathBuf,
    /// The JSON file of names and levels.
    pub sidecar: PathBuf,
}

/// Streams the delimited table at `path` into the `.npy` file `out`, with its names and levels in
/// `out` + `.json`. [`read_table`](super::read_table) then maps `out`, and finds the same cells.
///
/// # Errors
/// As `read_table`; if the table is not delimited text or `out` does not end in `.npy`; if either file
/// exists, unless `force`; or if writing fails. Files get their names only once both are whole.
pub fn convert_table(
    path: &Path,
    options: &TableOptions,
    out: &Path,
    force: bool,
) -> Result<Converted, Error> {
    if !out
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("npy"))
    {
        return Err(Error::file(
            out.display(),
            "the output's name must end in .npy",
        ));
    }
    let beside = sidecar::path_beside(out);
    let check_free = || match [out, &beside]
        .into_iter()
        .find(|path| !force && path.symlink_metadata().is_ok())
    {
        Some(path) => Err(Error::file(
            path.display(),
            "the file exists; choose another name, or pass --force to replace it",
        )),
        None => Ok(()),
    };
    check_free()?;
    let input = Input::open(path)?;
    let (source, header) = (input.source.clone(), !options.no_header);
    if options.format_of(&source) != Format::Csv {
        return Err(Error::file(
            source,
            "only delimited text is converted; fit this file as it is",
        ));
    }
    let mut text = Delimited::open(input, options.encoding.as_deref(), header)?;
    let failed = |cause| Error::io(out.display(), cause);
    let mut matrix = Growing::new(out, "rows").map_err(failed)?;
    let mut spill = |cells: &[f64], width| matrix.append(cells, width).map_err(failed);
    let rest = text::stream_rows(&mut text, &source, header, HELD_CELLS, &mut spill)?;
    let columns = rest.names.len();
    spill(
        rest.values().to_slice().expect("a table is row-major"),
        columns,
    )?;
    if matrix.runs.len() > 1 || rest.doubts.iter().any(Option::is_some) {
        matrix = matrix.settled(out, &rest).map_err(failed)?;
    }
    let rows = matrix.runs.iter().map(|run| run.0).sum();
    let finish = || {
        matrix.part.file.rewind()?;
        matrix.part.file.write_all(&npy::header(rows, columns))?;
        let mut list = Part::new(out, "columns")?;
        list.file
            .write_all(&sidecar::describe(rest, matrix.hash)?)?;
        Ok([list.synced()?, matrix.part.synced()?])
    };
    let parts = finish().map_err(failed)?;
    check_free()?;
    // Stopped between the two, a reader meets a mismatch rather than a matrix without its names.
    for (part, name) in parts.iter().zip([&beside, out]) {
        fs::rename(&part.path, name).map_err(|cause| Error::io(name.display(), cause))?;
    }
    Ok(Converted {
        rows,
        columns,
        matrix: out.into(),
        sidecar: beside,
    })
}

/// A file under a temporary name, removed unless it was renamed.
struct Part {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Part {
    fn new(out: &Path, role: &str) -> io::Result<Self> {
        // The name is fixed, so a retry takes over what a killed conversion left.
        let path = out.with_added_extension(format!("{role}.part"));
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another process is writing this file"));
        }
        file.set_len(0)?;
        let file = BufWriter::new(file);
        Ok(Self { path, file })
    }

    fn synced(mut self) -> io::Result<Self> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        Ok(self)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // After a rename there is nothing to remove.
        let _ = fs::remove_file(&self.path);
    }
}

/// The rows written so far, after room for the header.
struct Growing {
    part: Part,
    hash: Xxh3,
    /// The count and width of each run of equally wide rows.
    runs: Vec<(usize, usize)>,
}

impl Growing {
    fn new(out: &Path, role: &str) -> io::Result<Self> {
        let mut part = Part::new(out, role)?;
        part.file.write_all(&npy::header(0, 0))?;
        Ok(Self {
            part,
            hash: Xxh3::new(),
            runs: Vec::new(),
        })
    }

    fn append(&mut self, cells: &[f64], width: usize) -> io::Result<()> {
        match self.runs.last_mut() {
            Some(run) if run.1 == width => run.0 += cells.len() / width,
            _ => self.runs.push((cells.len() / width, width)),
        }
        self.hash.update(bytemuck::cast_slice(cells));
        self.part.file.write_all(bytemuck::cast_slice(cells))
    }

    /// A copy with what only later rows revealed: further columns, and ambiguous numbers.
    fn settled(mut self, out: &Path, whole: &Table) -> io::Result<Self> {
        self.part.file.flush()?;
        let mut reader = BufReader::new(File::open(&self.part.path)?);
        reader.seek(SeekFrom::Start(npy::header(0, 0).len() as u64))?;
        let (mut copy, mut row) = (Self::new(out, "settled")?, vec![MISSING; whole.names.len()]);
        for &(count, width) in &self.runs {
            for _ in 0..count {
                reader.read_exact(bytemuck::cast_slice_mut(&mut row[..width]))?;
                text::blank_doubts(&mut row, &whole.doubts);
                copy.append(&row, row.len())?;
            }
        }
        Ok(copy)
    }
}
