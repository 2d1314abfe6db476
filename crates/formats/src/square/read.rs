//! Reading a square matrix in any format.

use std::path::Path;

use super::grid::{self, Square, not_square};
use super::totals::without_totals;
use crate::error::Error;
use crate::format::Format;
use crate::input::Input;
use crate::npy;
use crate::open::text_of;
use crate::reading::Reading;
use crate::text::{Content, Conventions, Delimited, Notation};

/// What the file of a matrix cannot say about itself.
#[derive(Clone, Debug, Default)]
pub struct SquareOptions {
    /// By default, what the file's first bytes declare, or else [its name](Format::from_name).
    pub format: Option<Format>,
    /// The text's encoding, if not UTF-8.
    pub encoding: Option<String>,
    /// Every row and column is a state, even one that is called `Total` or sums the others.
    pub no_totals: bool,
    /// How missing cells, numbers and comments are written.
    pub conventions: Conventions,
}

/// Reads `.npy`, or text or Parquet with row labels, a header, both or neither. One row more than
/// there are columns means a header, even of numbers. Cells may be written `25%` or `1/4`. A row and
/// a column that are called `Total` or the like, and that sum the others, are left out.
///
/// # Errors
/// If the matrix is not square, a cell is no number, rows and columns name different states, or a
/// state may be totals.
pub fn read_square(path: &Path, encoding: Option<&str>) -> Result<Square, Error> {
    let options = SquareOptions {
        encoding: encoding.map(String::from),
        ..SquareOptions::default()
    };
    read_square_with(path, &options)
}

/// As [`read_square`], with all the options.
///
/// # Errors
/// As that function.
pub fn read_square_with(path: &Path, options: &SquareOptions) -> Result<Square, Error> {
    read_input(Input::open(path)?, options)
}

pub(crate) fn read_input(input: Input<'_>, options: &SquareOptions) -> Result<Square, Error> {
    let source = input.source.clone();
    let square = match input.format(options.format) {
        Format::Npy => read_array(input, &Notation::new(&options.conventions))?,
        format => {
            let lines = text_of(input, format, options.encoding.as_deref())?;
            grid::read(Delimited::open(
                lines,
                &options.conventions,
                Content::Table,
            )?)?
        }
    };
    if options.no_totals {
        return Ok(square);
    }
    without_totals(square).map_err(|fault| Error::file(source, fault))
}

fn read_array(input: Input<'_>, notation: &Notation) -> Result<Square, Error> {
    let source = input.source.clone();
    let array = npy::read_array(input)?;
    let values = match *array.shape() {
        [rows, columns] if rows != columns => return Err(not_square(&source, rows, columns)),
        [rows] => return Err(not_square(&source, rows, 1)),
        _ => array
            .into_dimensionality()
            .map_err(|_| Error::file(&source, "the array has 3 axes; save one matrix"))?,
    };
    if let Some(value) = values
        .iter()
        .find(|value: &&f64| notation.is_missing_number(**value))
    {
        return Err(Error::file(
            source,
            format!(
                "the matrix has {value}, a missing cell; write 0 for a move that never happens"
            ),
        ));
    }
    Ok(Square {
        values,
        transposed: false,
        labels: None,
        reading: Reading::of("a square array"),
        notes: Vec::new(),
    })
}
