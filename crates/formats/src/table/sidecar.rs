//! The JSON file that says what a converted matrix cannot: its columns' names and texts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::column::{Column, Writing};
use super::contents::Table;
use crate::error::Error;

/// Version 1 lacks `writing`.
const VERSION: u32 = 2;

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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    writing: Vec<Writing>,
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
    let parts = table
        .columns
        .into_iter()
        .map(|column| (column.texts, column.doubt, column.writing));
    let (levels, doubts, writing) = parts.collect();
    let columns = Columns {
        names: table.names,
        levels,
        doubts,
        positional: table.positional,
        writing,
    };
    serde_json::to_vec(&Sidecar {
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
                "{problem}; convert the table again, or remove this file to read bare numbers as V1, V2, ..."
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
    if version > VERSION {
        return Err(refuse(&format!(
            "this list of columns has version {version}, but only up to {VERSION} is read"
        )));
    }
    let mut cells = Xxh3::new();
    cells.update(bytemuck::cast_slice(
        table.values().to_slice().expect("a table is row-major"),
    ));
    if [columns.names.len(), columns.levels.len()] != [table.names.len(); 2]
        || columns.checksum(cells).map_err(damaged)? != checksum
    {
        return Err(refuse(&format!(
            "this list of columns does not match {}, so one of them has changed",
            table.source
        )));
    }
    let mut writings = columns.writing.into_iter();
    let column = |(texts, doubt)| Column {
        texts,
        doubt,
        writing: writings.next().unwrap_or_default(),
    };
    Ok(Table {
        names: columns.names,
        columns: columns
            .levels
            .into_iter()
            .zip(columns.doubts)
            .map(column)
            .collect(),
        positional: columns.positional,
        ..table
    })
}
