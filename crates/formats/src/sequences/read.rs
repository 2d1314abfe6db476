//! Reading observed states in any format.

use std::path::Path;

use ndarray::Axis;

use super::cells::{Cells, Histories};
use super::panel::{self, Panel};
use super::states::{Sequences, number_states};
use super::{grid, lines};
use crate::error::{Choice, Error, Fault, excerpt};
use crate::format::Format;
use crate::input::Input;
use crate::npy;
use crate::open::text_of;
use crate::text::{Content, Conventions, Delimited, Notation, Record};

/// What a file of sequences cannot always tell by itself.
#[derive(Clone, Debug, Default)]
pub struct SequenceOptions {
    /// By default, what the file's first bytes declare, or else [its name](Format::from_name).
    pub format: Option<Format>,
    /// Whether the first row names the columns. By default the rest of the file decides, and a
    /// panel has a header.
    pub header: Option<bool>,
    /// Takes each character as a state, even in short lines.
    pub letters: bool,
    /// The columns of a table with one observation a row.
    pub panel: Option<Panel>,
    /// The text's encoding, if not UTF-8.
    pub encoding: Option<String>,
    /// How missing cells, numbers and comments are written.
    pub conventions: Conventions,
}

/// Reads one state a line, one history a row or a column, a long [`Panel`], paths such as
/// `ad > mail > shop`, runs of letters (FASTA too), or a `.npy` array with one history a row.
///
/// # Errors
/// If the layout has two readings, or no state is ever followed by another.
pub fn read_sequences(path: &Path, options: &SequenceOptions) -> Result<Sequences, Error> {
    let input = Input::open(path)?;
    match input.format(options.format) {
        Format::Npy => read_array(input, options),
        format => read_text(input, format, options),
    }
}

fn read_text(
    input: Input<'_>,
    format: Format,
    options: &SequenceOptions,
) -> Result<Sequences, Error> {
    let source = input.source.clone();
    let lines = text_of(input, format, options.encoding.as_deref())?;
    let content = if options.panel.is_some() {
        Content::Table
    } else {
        Content::States
    };
    let mut text = Delimited::open(lines, &options.conventions, content)?;
    text.skip_title(options.header);
    let header = (format == Format::Parquet || text.has_row_names())
        .then_some(true)
        .or(options.header);
    let mut cells = Cells::new(text.notation.clone());
    if text.has_row_names() {
        cells
            .push("")
            .map_err(|fault| Error::file(&source, fault))?;
    }
    let mut take = |record: Record<'_>| -> Result<u64, Fault> {
        (0..record.used().max(1)).try_for_each(|index| cells.push(&record.text(index)?))?;
        cells.end_row();
        Ok(record.line)
    };
    let mut last_line = 0;
    while let Some(record) = text.next_record()? {
        last_line = take(record).map_err(|fault| Error::line(&source, record.line, fault))?;
    }
    let mut sequences =
        interpret(&cells, header, options).map_err(|fault| Error::file(&source, fault))?;
    sequences.reading.leave_out(text.passed_over());
    if let Some(line) = text
        .empty_line()
        .filter(|&line| line < last_line && cells.is_one_column())
    {
        sequences.notes.push(format!(
            "Empty lines, such as line {line}, are skipped. Write NA on any that is a gap."
        ));
    }
    Ok(sequences)
}

fn interpret(
    cells: &Cells,
    header: Option<bool>,
    options: &SequenceOptions,
) -> Result<Sequences, Fault> {
    if cells.codes.is_empty() {
        return Err("the file holds no states".into());
    }
    if let Some(panel) = &options.panel {
        return number_states(
            cells,
            panel::histories(cells, panel, header.unwrap_or(true))?,
        );
    }
    if cells.is_one_column() {
        return lines::read(cells, header, options.letters);
    }
    match cells.texts.iter().find(|text| lines::is_any_path(text)) {
        Some(path) => Err(format!("the cell {} is a whole path; keep only the paths, each on as many lines as it was taken", excerpt(path)).into()),
        None => number_states(cells, grid::histories(cells, header)?),
    }
}

fn read_array(input: Input<'_>, options: &SequenceOptions) -> Result<Sequences, Error> {
    let source = input.source.clone();
    let array = npy::read_array(input)?;
    let interpret = || -> Result<Sequences, Fault> {
        let is_one_history = match *array.shape() {
            [_] | [_, 1] => true,
            [_, _] => false,
            _ => return Err("the array has 3 axes; save one history, or one a row".into()),
        };
        let mut cells = Cells::new(Notation::new(&options.conventions));
        for row in array.axis_iter(Axis(0)) {
            for &value in &row {
                cells.push(&if value.is_nan() {
                    String::new()
                } else {
                    (value + 0.0).to_string()
                })?;
            }
            cells.end_row();
        }
        if let Some(panel) = &options.panel {
            return number_states(&cells, panel::histories(&cells, panel, false)?);
        }
        let least = array.iter().copied().fold(0.0, f64::min);
        if least == -1.0 && options.conventions.missing.is_none() {
            return Err(Fault::settled_by(
                Choice::Missing,
                "-1 may be a state, or mark a gap",
            ));
        }
        let histories = match is_one_history {
            true => Histories::new("an array of states", [&cells.codes[..]]),
            false => grid::histories(&cells, Some(false))?,
        };
        number_states(&cells, histories)
    };
    interpret().map_err(|fault| Error::file(&source, fault))
}
