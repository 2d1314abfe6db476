//! The Matrix Market exchange format.

use std::path::Path;

use crate::error::{Error, shown};
use crate::format::extension;
use crate::input::Input;
use crate::text::{Scanner, whole_number};
use crate::{MAX_ENTRIES, MAX_NODES};

const BANNER: &[u8] = b"MatrixMarket";

/// A matrix as a list of its entries.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries {
    /// The rows that the file claims, at most [`MAX_NODES`]. They may far outnumber the entries.
    pub rows: usize,
    /// Likewise its columns.
    pub columns: usize,
    /// Row and column, counted from 0, and a finite value that is not zero. Both halves of a
    /// symmetric matrix are listed. A place may come more than once, and its values then add up.
    pub entries: Vec<(usize, usize, f64)>,
    /// Whether the file lists every cell.
    pub dense: bool,
}

/// Whether a file is named `.mtx` or `.mm`, gzipped or not, or opens with `%%MatrixMarket`.
///
/// Standard input and pipes can be read only once, so they are judged by their name alone.
pub fn is_matrix_market(path: &Path) -> bool {
    let opens = || Ok::<_, Error>(has_banner(&Scanner::new(Input::open(path)?, None)?));
    has_extension(path) || (path != Path::new("-") && path.is_file() && opens().unwrap_or(false))
}

pub(crate) fn has_extension(path: &Path) -> bool {
    matches!(&*extension(&path.to_string_lossy()), "mtx" | "mm")
}

/// Some programs write the banner with a single `%`.
pub(crate) fn has_banner(lines: &Scanner<'_>) -> bool {
    match lines.ahead().trim_ascii_start() {
        [b'%', b'%', rest @ ..] | [b'%', rest @ ..] => {
            (rest.get(..BANNER.len())).is_some_and(|word| word.eq_ignore_ascii_case(BANNER))
        }
        _ => false,
    }
}

/// Reads a real, integer or pattern matrix: coordinate or array; general, symmetric or
/// skew-symmetric. A pattern's values are 1.
///
/// # Errors
///
/// If the file is unreadable, malformed, complex or cut short, has a value that is not finite, or
/// is past [`MAX_NODES`] or [`MAX_ENTRIES`].
pub fn read_matrix_market(path: &Path, encoding: Option<&str>) -> Result<Entries, Error> {
    let mut entries = Vec::new();
    let lines = Scanner::new(Input::open(path)?, encoding)?;
    let header = read_entries(lines, |row, column, value| {
        entries.push((row, column, value));
        Ok(())
    })?;
    Ok(Entries {
        rows: header.rows,
        columns: header.columns,
        entries,
        dense: header.dense,
    })
}

#[derive(Default)]
pub(crate) struct Header {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// The factor from an entry to its mirror image, if only one of the two is stored.
    pub(crate) mirror: Option<f64>,
    dense: bool,
    pattern: bool,
    stored: usize,
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

impl Header {
    fn from_banner(line: &[u8]) -> Result<Self, String> {
        let lower = String::from_utf8_lossy(line).to_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let [
            "%%matrixmarket" | "%matrixmarket",
            "matrix",
            layout @ ("coordinate" | "array"),
            field @ ("real" | "double" | "integer" | "pattern" | "complex"),
            symmetry @ ("general" | "symmetric" | "skew-symmetric" | "hermitian"),
        ] = words[..]
        else {
            return Err(format!(
                "expected a banner such as \"%%MatrixMarket matrix coordinate real general\", but found {}",
                shown(line)
            ));
        };
        match (layout, field) {
            (_, "complex") => Err("the matrix is complex; only real ones can be used".into()),
            ("array", "pattern") => Err("an array needs values, so it cannot be a pattern".into()),
            _ => Ok(Self {
                dense: layout == "array",
                pattern: field == "pattern",
                mirror: match symmetry {
                    "general" => None,
                    "skew-symmetric" => Some(-1.0),
                    _ => Some(1.0),
                },
                ..Self::default()
            }),
        }
    }

    fn read_sizes(&mut self, line: &[u8]) -> Result<(), String> {
        let sizes: Option<Vec<_>> = words(line).take(4).map(whole_number).collect();
        let (rows, columns, stored) = match (sizes.as_deref(), self.dense) {
            (Some(&[rows, columns, stored]), false) => (rows, columns, stored),
            (Some(&[rows, columns]), true) => {
                let stored = match self.mirror {
                    None => rows.saturating_mul(columns),
                    Some(1.0) => rows.saturating_mul(rows + 1) / 2,
                    Some(_) => rows.saturating_mul(rows.saturating_sub(1)) / 2,
                };
                (rows, columns, stored)
            }
            (_, dense) => {
                let sizes = if dense { "" } else { " entries" };
                let found = shown(line);
                return Err(format!(
                    "expected the sizes \"rows columns{sizes}\", but found {found}"
                ));
            }
        };
        if rows.max(columns) > MAX_NODES as u64 || stored > MAX_ENTRIES as u64 {
            return Err(format!(
                "the matrix is {rows} by {columns} with {stored} entries, past the limit of {MAX_NODES} rows or columns and {MAX_ENTRIES} entries"
            ));
        }
        if self.mirror.is_some() && rows != columns {
            return Err(format!(
                "a symmetric matrix must be square, but this one is {rows} by {columns}"
            ));
        }
        [self.rows, self.columns, self.stored] = [rows, columns, stored].map(|size| size as usize);
        Ok(())
    }

    /// The row at which an array's column starts.
    fn first_row(&self, column: usize) -> usize {
        self.mirror
            .map_or(0, |sign| column + usize::from(sign < 0.0))
    }

    /// The entry on a line. An array's belongs at `cell`, which then moves on.
    fn entry(&self, line: &[u8], cell: &mut (usize, usize)) -> Result<(usize, usize, f64), String> {
        let malformed = || {
            let form = match (self.dense, self.pattern) {
                (true, _) => "value",
                (_, true) => "row column",
                _ => "row column value",
            };
            format!("expected \"{form}\", but found {}", shown(line))
        };
        let mut words = words(line);
        let mut index = |what: &str, size: usize| match words.next().and_then(whole_number) {
            Some(index) if (1..=size as u64).contains(&index) => Ok(index as usize - 1),
            Some(index) => Err(format!("{what} {index} is outside 1 to {size}")),
            None => Err(malformed()),
        };
        let (row, column) = if !self.dense {
            (index("row", self.rows)?, index("column", self.columns)?)
        } else if cell.0 + 1 < self.rows {
            std::mem::replace(cell, (cell.0 + 1, cell.1))
        } else {
            std::mem::replace(cell, (self.first_row(cell.1 + 1), cell.1 + 1))
        };
        let value = if self.pattern {
            Some(1.0)
        } else {
            words.next().and_then(|word| fast_float2::parse(word).ok())
        };
        match value.filter(|_| words.next().is_none()) {
            Some(value) if f64::is_finite(value) => Ok((row, column, value)),
            Some(value) => Err(format!("the value {value} is not finite")),
            None => Err(malformed()),
        }
    }
}

/// Hands each entry that is not zero to `visit`, whose refusal is reported with the line.
pub(crate) fn read_entries(
    mut lines: Scanner<'_>,
    mut visit: impl FnMut(usize, usize, f64) -> Result<(), String>,
) -> Result<Header, Error> {
    let source = lines.source().to_owned();
    let mut header = loop {
        match lines.next_line()? {
            None => return Err(Error::file(source, "the file is empty")),
            Some((_, line)) if line.trim_ascii().is_empty() => {}
            Some((number, line)) => {
                break Header::from_banner(line)
                    .map_err(|why| Error::line(&source, number, why))?;
            }
        }
    };
    let (mut cell, mut sized, mut seen) = ((header.first_row(0), 0), false, 0);
    let mut above_diagonal = None;
    let mut take = |line: &[u8]| {
        if !std::mem::replace(&mut sized, true) {
            return header.read_sizes(line);
        }
        if seen == header.stored {
            return Err(format!("there are more entries than the {seen} declared"));
        }
        seen += 1;
        let (row, column, value) = header.entry(line, &mut cell)?;
        if value == 0.0 {
            return Ok(());
        }
        visit(row, column, value)?;
        match header.mirror.filter(|_| row != column) {
            None => Ok(()),
            // Mirroring a matrix that is listed in full would double it.
            Some(_) if *above_diagonal.get_or_insert(row < column) != (row < column) => Err(
                "a symmetric file lists one triangle, but this has entries in both; if it lists the whole matrix, write \"general\" in the banner".into(),
            ),
            Some(sign) => visit(column, row, sign * value),
        }
    };
    while let Some((number, line)) = lines.next_line()? {
        if !matches!(line.trim_ascii_start().first(), None | Some(b'%')) {
            take(line).map_err(|why| Error::line(&source, number, why))?;
        }
    }
    let problem: String = match header.stored {
        _ if !sized => "the file is cut short before the line of sizes".into(),
        stored if seen < stored => {
            format!("the file is cut short: it has {seen} of the {stored} entries declared")
        }
        _ => return Ok(header),
    };
    Err(Error::file(source, problem))
}
