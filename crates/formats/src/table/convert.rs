//! Streaming a table into a matrix that can be memory-mapped.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::cell::MISSING;
use super::contents::Table;
use super::read::{TableOptions, stream};
use super::rows::Revisions;
use super::sidecar;
use crate::error::{Choice, Error, Fault};
use crate::format::Format;
use crate::input::Input;
use crate::npy;
use crate::reading::Reading;
use crate::staged::{Staged, sync_folder};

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
    /// Which columns are numbers and which are text, and what was left out.
    #[serde(skip)]
    pub reading: Reading,
}

/// Streams the delimited or Parquet table at `path` into the `.npy` file `out`, with its names and levels in
/// `out` + `.json`. [`read_table`](crate::read_table) then maps `out`, and finds the same cells.
///
/// # Errors
/// As `read_table`; if the table is in another format or `out` does not end in `.npy`; if either file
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
            Fault::settled_by(Choice::Force, "the file exists; choose another name"),
        )),
        None => Ok(()),
    };
    check_free()?;
    let input = Input::open(path)?;
    if !matches!(input.format(options.format), Format::Csv | Format::Parquet) {
        let problem = "only delimited text and Parquet are converted; fit this file as it is";
        return Err(Error::file(input.source, problem));
    }
    let failed = |cause| Error::io(out.display(), cause);
    let mut matrix = Growing::new(out, "rows").map_err(failed)?;
    let mut spill = |cells: &[f64], width| matrix.append(cells, width).map_err(failed);
    let (rest, revisions) = stream(input, options, Some(&mut spill))?;
    let columns = rest.names().len();
    let has_spilled = !matrix.runs.is_empty();
    let cells = rest.values().to_slice().expect("a table is row-major");
    matrix.append(cells, columns).map_err(failed)?;
    if matrix.runs.len() > 1 || (has_spilled && !revisions.is_empty()) {
        matrix = matrix.revised(out, columns, &revisions).map_err(failed)?;
    }
    let rows = matrix.runs.iter().map(|run| run.0).sum();
    let reading = describe(&rest, rows);
    let finish = || {
        matrix.file.rewind()?;
        matrix.file.write_all(&npy::header(rows, columns))?;
        matrix.file.flush()?;
        matrix.file.get_ref().sync_all()?;
        let json = sidecar::describe(rest, matrix.hash)?;
        Staged::written(part_name(out, "columns"), |file| file.write_all(&json))
    };
    let parts = [finish().map_err(failed)?, matrix.staged];
    check_free()?;
    // Stopped between the two, a reader meets a mismatch rather than a matrix without its names.
    for (part, name) in parts.into_iter().zip([&beside, out]) {
        part.publish(name)
            .map_err(|cause| Error::io(name.display(), cause))?;
    }
    sync_folder(&out.with_file_name("."));
    Ok(Converted {
        rows,
        columns,
        matrix: out.into(),
        sidecar: beside,
        reading,
    })
}

fn describe(table: &Table, rows: usize) -> Reading {
    let columns = |with_texts: bool| {
        let all = 0..table.columns.len();
        all.filter(move |&column| table.columns[column].texts.is_empty() != with_texts)
    };
    let with_unit = |column| match table.unit(column) {
        Some(unit) => format!("{} (in {unit})", table.describe(column)),
        None => table.describe(column),
    };
    let mut reading = Reading::of(format!("{rows} rows"));
    reading.list("numbers", columns(false).map(with_unit));
    reading.list("texts", columns(true).map(|column| table.describe(column)));
    reading.leave_out(&table.passed_over);
    reading
}

/// The name is fixed, so a retry takes over what a killed conversion left.
fn part_name(out: &Path, role: &str) -> PathBuf {
    out.with_added_extension(format!("{role}.part"))
}

/// The rows written so far, after room for the header.
struct Growing {
    file: BufWriter<File>,
    staged: Staged,
    hash: Xxh3,
    /// The count and width of each run of equally wide rows.
    runs: Vec<(usize, usize)>,
}

impl Growing {
    fn new(out: &Path, role: &str) -> io::Result<Self> {
        let (staged, file) = Staged::create(part_name(out, role))?;
        let mut file = BufWriter::new(file);
        file.write_all(&npy::header(0, 0))?;
        Ok(Self {
            file,
            staged,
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
        self.file.write_all(bytemuck::cast_slice(cells))
    }

    /// A copy with what only later rows revealed: further columns, and numbers that were none.
    fn revised(self, out: &Path, columns: usize, revisions: &Revisions) -> io::Result<Self> {
        // Windows lets only the handle that holds the lock read the file.
        let mut file = self
            .file
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        file.seek(SeekFrom::Start(npy::header(0, 0).len() as u64))?;
        let mut reader = BufReader::new(file);
        let mut copy = Self::new(out, "settled")?;
        let mut cells = vec![MISSING; columns];
        let widths = self
            .runs
            .iter()
            .flat_map(|&(count, width)| std::iter::repeat_n(width, count));
        for (row, width) in widths.enumerate() {
            reader.read_exact(bytemuck::cast_slice_mut(&mut cells[..width]))?;
            revisions.apply(row, &mut cells);
            copy.append(&cells, columns)?;
        }
        Ok(copy)
    }
}
