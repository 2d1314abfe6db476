//! Telling a matrix's labels from its numbers.

use ndarray::Array2;

use super::labels::{label, only_count};
use crate::MAX_SQUARE_STATES;
use crate::error::{Choice, Error, Fault, excerpt};
use crate::reading::Reading;
use crate::text::{Delimited, Marks, Notation};

/// A square matrix as it was written. Its numbers are not judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Square {
    /// Rows in the file's order, and columns in that same order.
    pub values: Array2<f64>,
    /// Whether a corner cell such as `to\from` said that moves go from column to row. If so,
    /// `values` is the transpose of what was written, so that they go from row to column.
    pub transposed: bool,
    /// Distinct names for the states, if the file has any.
    pub labels: Option<Vec<String>>,
    /// Where the labels were, and what was left out.
    pub reading: Reading,
    /// What else was assumed.
    pub notes: Vec<String>,
}

/// A fault that a file of observed states would also have.
fn or_sequences(problem: String) -> Fault {
    Fault::settled_by(Choice::Sequences, problem)
}

pub(super) fn not_square(source: &str, rows: usize, columns: usize) -> Error {
    let problem = format!(
        "the matrix is {rows} by {columns}, but needs one row and one column for each state; add what is missing, or remove totals and other tables"
    );
    Error::file(source, or_sequences(problem))
}

/// The cells of one record.
struct Line {
    number: u64,
    cells: Vec<String>,
}

impl Line {
    /// The empty cells before the first that is filled.
    fn margin(&self) -> usize {
        (self.cells.iter().position(|cell| !cell.is_empty())).unwrap_or(0)
    }

    fn next(text: &mut Delimited<'_>) -> Result<Option<Self>, Error> {
        let Some(record) = text.next_record()? else {
            return Ok(None);
        };
        let (number, cells) = (record.line, record.texts());
        let mut cells = cells.map_err(|fault| Error::line(text.source(), number, fault))?;
        cells.resize(cells.len().max(1), String::new());
        Ok(Some(Self { number, cells }))
    }
}

fn number(cell: &str, notation: &Notation, marks: &mut Marks, line: u64) -> Option<f64> {
    let mut read = |text: &str| marks.read(notation, text.trim().as_bytes(), line).number();
    read(cell).or_else(|| match cell.split_once('/') {
        Some((above, below)) => Some(read(above)? / read(below)?),
        None => Some(read(cell.strip_suffix('%')?)? / 100.0),
    })
}

fn is_number(cell: &str) -> bool {
    number(cell, &Notation::default(), &mut Marks::default(), 0).is_some()
}

/// The headings for where a move starts and where it ends.
const ENDS: [[&str; 2]; 3] = [
    ["from", "to"],
    ["source", "target"],
    ["origin", "destination"],
];

/// Whether the `corner` cell says that the rows are where moves end, as `to\from` and `to` do.
fn has_ends_in_rows(corner: &str) -> bool {
    let corner = corner.to_lowercase();
    let words: Vec<_> = corner.split(['\\', '/']).map(str::trim).collect();
    ENDS.iter()
        .any(|&[from, to]| words == [to] || words == [to, from])
}

/// Refuses a list of moves, which with three rows would pass for a matrix under a header.
fn check_not_list(text: &Delimited<'_>) -> Result<(), Error> {
    let Some((top, below)) = text.sample().split_first() else {
        return Ok(());
    };
    let is_heading = |name: &&str| {
        let mut labels = below.iter().filter_map(|row| row.cells.first());
        top.cells
            .iter()
            .any(|cell| cell.text.eq_ignore_ascii_case(name))
            && !labels.any(|cell| cell.text.eq_ignore_ascii_case(name))
    };
    match ENDS.iter().find(|ends| ends.iter().all(is_heading)) {
        None => Ok(()),
        Some([from, to]) => {
            let problem = format!(
                "the columns {from:?} and {to:?} make this a list of moves; write it as a matrix with a row and a column for each state, or if these are states, label the rows too"
            );
            Err(Error::line(text.source(), top.line, problem))
        }
    }
}

/// Reads all of `text` as a matrix with row labels, a header, both or neither.
pub(super) fn read(mut text: Delimited<'_>) -> Result<Square, Error> {
    let source = text.source().to_owned();
    text.skip_title(None);
    check_not_list(&text)?;
    Grid::read(&mut text, &source)?.into_square(&text)
}

/// The first row and column as text, since only the whole shape tells whether they are labels.
struct Grid<'a> {
    source: &'a str,
    top: Line,
    side: Vec<(u64, String)>,
    /// The rest, row by row.
    inner: Vec<f64>,
    width: usize,
    marks: Marks,
    notation: Notation,
}

impl<'a> Grid<'a> {
    fn read(text: &mut Delimited<'_>, source: &'a str) -> Result<Self, Error> {
        let notation = text.notation.clone();
        let mut next = || Line::next(text);
        let mut top = next()?.ok_or_else(|| Error::file(source, "the file holds no matrix"))?;
        let mut below = next()?;
        let margin = top.margin().min(below.as_ref().map_or(0, Line::margin));
        top.cells.drain(..margin);
        let width = (below.as_ref()).map_or(top.cells.len(), |line| line.cells.len() - margin);
        if width > MAX_SQUARE_STATES + 1 {
            let problem = format!(
                "there are more states than the limit of {MAX_SQUARE_STATES}; save a sparse chain as Matrix Market"
            );
            return Err(Error::file(source, or_sequences(problem)));
        }
        let mut grid = Self {
            source,
            top,
            side: Vec::new(),
            inner: Vec::new(),
            width,
            marks: Marks::default(),
            notation,
        };
        let mut rows = 0;
        while let Some(mut line) = below {
            line.cells.drain(..line.margin().min(margin));
            grid.check_width(&line)?;
            rows += 1;
            if rows <= width {
                for (column, cell) in line.cells.iter().enumerate().skip(1) {
                    let value = grid.value(cell, line.number, column)?;
                    grid.inner.push(value);
                }
                grid.side.push((line.number, line.cells.swap_remove(0)));
            }
            below = next()?;
        }
        if rows > width {
            let labelled = width > 1 && !is_number(&grid.side[0].1);
            let rows = rows + usize::from(width == 1 || !grid.surely_headed());
            return Err(not_square(source, rows, width - usize::from(labelled)));
        }
        Ok(grid)
    }

    fn check_width(&self, line: &Line) -> Result<(), Error> {
        let (cells, width) = (line.cells.len(), self.width);
        if cells == width {
            return Ok(());
        }
        let problem = format!(
            "there are {cells} cells, but other rows have {width}; keep one matrix in the file, write 0 in empty cells, and start notes with #"
        );
        Err(Error::line(self.source, line.number, or_sequences(problem)))
    }

    fn value(&mut self, cell: &str, line: u64, column: usize) -> Result<f64, Error> {
        number(cell, &self.notation, &mut self.marks, line).ok_or_else(|| {
            let (column, cell) = (column + 1, excerpt(cell));
            let problem = format!(
                "column {column} has {cell} where a number is needed; write 0 for a move that never happens"
            );
            Error::line(self.source, line, or_sequences(problem))
        })
    }

    fn surely_headed(&self) -> bool {
        let cells = &self.top.cells;
        let texts = cells[1..].iter().filter(|cell| !is_number(cell)).count();
        cells[0].is_empty() || cells.len() + 1 == self.width || 2 * texts >= cells.len()
    }

    fn into_square(mut self, text: &Delimited<'_>) -> Result<Square, Error> {
        let (source, width, below) = (self.source, self.width, self.side.len());
        let mut names: Vec<String> = self.side.iter().map(|(_, name)| name.clone()).collect();
        let is_word = |name: &&String| !name.is_empty() && !is_number(name);
        let worded = width > 1 && 2 * names.iter().filter(is_word).count() > below;
        let cornered = !is_number(&self.top.cells[0]);
        let top = &self.top.cells;
        let is_labelled = || only_count(&names) || names.iter().all(|name| top.contains(name));
        if cornered && !worded && top[1..].iter().all(|cell| is_number(cell)) && !is_labelled() {
            // No corner of a table of labels, then, but a faulty first entry.
            self.value(&top[0].clone(), self.top.number, 0)?;
        }
        let headed = self.surely_headed()
            || below + usize::from(worded) == width
            || (cornered && !worded && below > 0);
        if !headed {
            self.check_width(&self.top)?;
            names.insert(0, self.top.cells[0].clone());
        }
        let states = names.len();
        let labelled =
            worded || (states + 1 == width && (headed || cornered || only_count(&names)));
        let columns = width - usize::from(labelled);
        if states != columns || states == 0 {
            return Err(not_square(source, states, columns));
        }

        let (top, line) = (std::mem::take(&mut self.top.cells), self.top.number);
        let (skipped, first) = (usize::from(labelled), usize::from(!headed));
        let mut values = std::mem::take(&mut self.inner);
        values.resize(states * states, 0.0);
        for (row, (line, cell)) in std::mem::take(&mut self.side).iter().enumerate().rev() {
            let (start, end) = ((row + first) * states, (row + first + 1) * states);
            values.copy_within(row * (width - 1)..(row + 1) * (width - 1), end + 1 - width);
            if !labelled {
                values[start] = self.value(cell, *line, 0)?;
            }
        }
        for (column, cell) in top.iter().enumerate().skip(skipped).filter(|_| !headed) {
            values[column - skipped] = self.value(cell, line, column)?;
        }
        let notes = text
            .check_marks(&self.marks, "the matrix")?
            .into_iter()
            .collect();
        let values = Array2::from_shape_vec((states, states), values)
            .map_err(|error| Error::file(source, error.to_string()))?;
        if headed && !(states..=width).contains(&top.len()) {
            let problem = format!("the header has {} cells for {states} states", top.len());
            return Err(Error::line(source, line, problem));
        }
        let header = headed.then(|| top[top.len() - states..].to_vec());
        let transposed = headed && top.len() > states && has_ends_in_rows(&top[0]);
        let (mut values, labels) = label(values, labelled.then_some(names), header)
            .map_err(|why| Error::file(source, why))?;
        let mut reading = Reading::of("a square matrix");
        reading.add(match (headed, labelled) {
            (true, true) => "labels in its header and first column",
            (true, false) => "labels in its header",
            (false, true) => "labels in its first column",
            (false, false) => "no labels",
        });
        if transposed {
            values = values.t().as_standard_layout().into_owned();
            reading.add(format!("the corner {}", excerpt(&top[0])));
        }
        reading.leave_out(text.passed_over());
        Ok(Square {
            values,
            transposed,
            labels,
            reading,
            notes,
        })
    }
}
