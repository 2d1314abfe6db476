//! The JSON file that says what a converted matrix cannot: its columns' names and texts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Table;
use crate::Error;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Sidecar {
    version: u32,
    checksum: String,
    columns: Columns,
}

#[derive(Serialize, Deserialize)]
struct Columns {
    names: Vec<String>,
    levels: Vec<Vec<String>>,
    doubts: Vec<Option<(u64, String)>>,
    positional: bool,
}

impl Columns {
    /// Covers the cells too, so that names are never put on another matrix.
    fn checksum(&self, mut cells: Xxh3) -> serde_json::Result<String> {
        cells.update(&serde_json::to_vec(self)?);
        Ok(format!("{:016x}", cells.digest()))
    }
}

pub(super) fn path_beside(matrix: &Path) -> PathBuf {
    matrix.with_added_extension("json")
}

/// The sidecar of a matrix with the columns of `table` and the hash `cells`.
pub(super) fn describe(table: Table, cells: Xxh3) -> serde_json::Result<Vec<u8>> {
    let columns = Columns {
        names: table.names,
        levels: table.texts,
        doubts: table.doubts,
        positional: table.positional,
    };
    serde_json::to_vec_pretty(&Sidecar {
        version: VERSION,
        checksum: columns.checksum(cells)?,
        columns,
    })
}

/// Gives `table`, read from `matrix`, the columns that its sidecar describes, if it has one.
pub(super) fn apply(table: Table, matrix: &Path) -> Result<Table, Error> {
    let path = path_beside(matrix);
    let refuse = |problem: &str| {
        Error::file(
            path.display(),
            format!(
                "{problem}; convert the table again with --force, or remove this file to read bare numbers as V1, V2, ..."
            ),
        )
    };
    let bytes = match std::fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(table),
        other => other.map_err(|cause| Error::io(path.display(), cause))?,
    };
    let damaged = |cause| refuse(&format!("this list of columns is damaged ({cause})"));
    let Sidecar {
        version,
        checksum,
        columns,
    } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(refuse(&format!(
            "this list of columns has version {version}, but only {VERSION} is read"
        )));
    }
    let mut cells = Xxh3::new();
    cells.update(bytemuck::cast_slice(
        table.values().to_slice().expect("a table is row-major"),
    ));
    if columns.names.len() != table.names.len()
        || columns.checksum(cells).map_err(damaged)? != checksum
    {
        return Err(refuse(&format!(
            "this list of columns does not match {}, so one of them has changed",
            table.source
        )));
    }
    Ok(Table {
        names: columns.names,
        texts: columns.levels,
        doubts: columns.doubts,
        positional: columns.positional,
        ..table
    })
}
