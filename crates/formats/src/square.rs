//! A square matrix whose rows and columns stand for the same states.

use std::collections::HashMap;
use std::path::Path;

use ndarray::{Array2, Axis};

use crate::delimited::{Delimited, Marks, Record, Value};
use crate::error::excerpt;
use crate::input::Input;
use crate::{Error, Format, npy};

/// The most states of a matrix that is written out in full.
pub const MAX_SQUARE_STATES: usize = 20_000;
const OR_SEQUENCES: &str = "for observed states, pass --input sequence";

/// A square matrix as it was written. Its numbers are not judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Square {
    /// Rows in the file's order, and columns in that same order.
    pub values: Array2<f64>,
    /// Distinct names for the states, if the file has any.
    pub labels: Option<Vec<String>>,
}

/// Reads `.npy`, or delimited text with row labels, a header, both or neither. One row more than
/// there are columns means a header, even of numbers. Cells may be written `25%` or `1/4`.
///
/// # Errors
/// If the matrix is not square, a cell is no number, or rows and columns name different states.
pub fn read_square(path: &Path, encoding: Option<&str>) -> Result<Square, Error> {
    let input = Input::open(path)?;
    let source = input.source.clone();
    if Format::from_name(&source) != Format::Npy {
        return Grid::read(Delimited::open(input, encoding, true)?, &source)?.into_square();
    }
    let (values, labels) = (npy::read_matrix(input)?, None);
    if !values.is_square() {
        return Err(not_square(&source, values.nrows(), values.ncols()));
    }
    Ok(Square { values, labels })
}

fn not_square(source: &str, rows: usize, columns: usize) -> Error {
    let problem = format!(
        "the matrix is {rows} by {columns}, but needs one row and one column for each state; add what is missing, or remove totals and other tables; {OR_SEQUENCES}"
    );
    Error::file(source, problem)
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

    fn of(record: Record<'_>, source: &str) -> Result<Self, Error> {
        let cells = (0..record.used()).map(|index| record.text(index).map(String::from));
        let mut cells: Vec<_> = (cells.collect::<Result<_, _>>())
            .map_err(|problem| Error::line(source, record.line, problem))?;
        // NumPy and MATLAB separate bare numbers by spaces.
        if record.len() == 1 && cells[0].split_whitespace().all(is_number) {
            cells = cells[0].split(' ').map(String::from).collect();
            cells.retain(|cell| !cell.is_empty());
            cells.resize(cells.len().max(1), String::new());
        }
        let number = record.line;
        Ok(Self { number, cells })
    }
}

fn number(cell: &str, marks: &mut Marks, line: u64) -> Option<f64> {
    let mut read = |text: &str| match marks.read(text.trim().as_bytes(), line) {
        Value::Plain(number) | Value::Comma(number) => Some(number),
        Value::Missing | Value::Text => None,
    };
    read(cell).or_else(|| match cell.split_once('/') {
        Some((above, below)) => Some(read(above)? / read(below)?),
        None => Some(read(cell.strip_suffix('%')?)? / 100.0),
    })
}

fn is_number(cell: &str) -> bool {
    number(cell, &mut Marks::default(), 0).is_some()
}

/// Whether the names only count, from 0 or 1, as `0, 1, 2` and `V1, V2, V3` do.
fn only_count(names: &[String]) -> bool {
    let place = |name: &String| name.trim_start_matches(['V', 'X']).parse().ok();
    (0..2).any(|first| (names.iter().zip(first..)).all(|(name, k)| place(name) == Some(k)))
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
    separator: u8,
}

impl<'a> Grid<'a> {
    fn read(mut text: Delimited<'_>, source: &'a str) -> Result<Self, Error> {
        let mut next = || (text.next_record()?.map(|row| Line::of(row, source))).transpose();
        let mut top = next()?.ok_or_else(|| Error::file(source, "the file holds no matrix"))?;
        let mut below = next()?;
        let is_title = |line: &Line| line.cells.len() == 1 && !is_number(&line.cells[0]);
        while let Some(line) = below.take_if(|line| is_title(&top) && line.cells.len() > 1) {
            (top, below) = (line, next()?);
        }
        let margin = top.margin().min(below.as_ref().map_or(0, Line::margin));
        top.cells.drain(..margin);
        let width = (below.as_ref()).map_or(top.cells.len(), |line| line.cells.len() - margin);
        if width > MAX_SQUARE_STATES + 1 {
            let problem = format!(
                "there are more states than the limit of {MAX_SQUARE_STATES}; save a sparse chain as Matrix Market; {OR_SEQUENCES}"
            );
            return Err(Error::file(source, problem));
        }
        let mut grid = Self {
            source,
            top,
            side: Vec::new(),
            inner: Vec::new(),
            width,
            marks: Marks::default(),
            separator: b',',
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
        grid.separator = text.separator();
        Ok(grid)
    }

    fn check_width(&self, line: &Line) -> Result<(), Error> {
        let (cells, width) = (line.cells.len(), self.width);
        if cells == width {
            return Ok(());
        }
        let problem = format!(
            "there are {cells} cells, but other rows have {width}; keep one matrix in the file, write 0 in empty cells, and start notes with #; {OR_SEQUENCES}"
        );
        Err(Error::line(self.source, line.number, problem))
    }

    fn value(&mut self, cell: &str, line: u64, column: usize) -> Result<f64, Error> {
        number(cell, &mut self.marks, line).ok_or_else(|| {
            let (column, cell) = (column + 1, excerpt(cell));
            let problem = format!(
                "column {column} has {cell} where a number is needed; write 0 for a move that never happens; {OR_SEQUENCES}"
            );
            Error::line(self.source, line, problem)
        })
    }

    fn surely_headed(&self) -> bool {
        let cells = &self.top.cells;
        let texts = cells[1..].iter().filter(|cell| !is_number(cell)).count();
        cells[0].is_empty() || cells.len() + 1 == self.width || 2 * texts >= cells.len()
    }

    fn into_square(mut self) -> Result<Square, Error> {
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
        if let [Some((line, problem))] = &Marks::doubts(&[self.marks], self.separator)[..] {
            return Err(Error::line(source, *line, format!("the matrix {problem}")));
        }
        let values = Array2::from_shape_vec((states, states), values)
            .map_err(|error| Error::file(source, error.to_string()))?;
        if headed && !(states..=width).contains(&top.len()) {
            let problem = format!("the header has {} cells for {states} states", top.len());
            return Err(Error::line(source, line, problem));
        }
        let header = headed.then(|| top[top.len() - states..].to_vec());
        label(values, labelled.then_some(names), header).map_err(|why| Error::file(source, why))
    }
}

/// Names the states, and puts the columns in the order of the rows.
fn label(
    mut values: Array2<f64>,
    rows: Option<Vec<String>>,
    header: Option<Vec<String>>,
) -> Result<Square, String> {
    for (names, kind) in [(&rows, "rows"), (&header, "columns")] {
        let mut sorted: Vec<_> = names.iter().flatten().collect();
        sorted.sort_unstable();
        if sorted.first().is_some_and(|name| name.is_empty()) {
            return Err(format!("one of the {kind} has no label; name every state"));
        }
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!(
                "two {kind} are labelled {}; give each state its own name, or make the matrix square if these are no labels",
                excerpt(pair[0])
            ));
        }
    }
    let (Some(names), Some(columns)) = (&rows, &header) else {
        let labels = rows.or(header);
        return Ok(Square { values, labels });
    };
    let order_by = |key: fn(&str) -> String| {
        let mut places: HashMap<_, _> = columns.iter().map(|name| key(name)).zip(0..).collect();
        let place = |name| places.remove(&key(String::as_str(name))).ok_or(name);
        names.iter().map(place).collect::<Result<Vec<usize>, _>>()
    };
    let labels = match order_by(str::to_owned).or_else(|_| order_by(str::to_lowercase)) {
        Ok(order) => {
            if !order.is_sorted() {
                values = values.select(Axis(1), &order);
            }
            rows
        }
        Err(_) if only_count(names) => header,
        Err(_) if only_count(columns) && !names.iter().all(|name| is_number(name)) => rows,
        Err(name) => {
            return Err(format!(
                "row {} has no column of that name; give each state one row and one column, labelled alike",
                excerpt(name)
            ));
        }
    };
    Ok(Square { values, labels })
}
