//! Finding an edge list's header and the roles of its columns from its opening lines.

use super::options::{GraphOptions, Weights};
use crate::error::{Choice, Error, Fault, excerpt};
use crate::text::{Delimited, Shape, Value, days, heads_numbers, is_row_index, usual_width, words};

#[rustfmt::skip]
const SOURCES: &[&str] = &["source", "src", "from", "origin", "start", "citing", "node1", "id1"];
#[rustfmt::skip]
const TARGETS: &[&str] = &["target", "tgt", "dst", "dest", "destination", "to", "end", "cited", "node2", "id2"];
#[rustfmt::skip]
const WEIGHTS: &[&str] = &[
    "weight", "weights", "edgeweight", "value", "count", "w", "n", "freq", "frequency", "strength", "amount",
    "flow", "volume",
];
#[rustfmt::skip]
const TIMES: &[&str] = &["time", "timestamp", "ts", "t", "unixts", "unixtime", "date", "datetime", "year"];
/// Whole numbers from here on may count seconds since 1970, or spell a date as 19000101 does.
const LEAST_TIME: f64 = 1.9e7;

/// The column whose heading is one of `known`, perhaps followed by `node` or `id`.
fn column(headings: &[impl AsRef<str>], known: &[&str]) -> Option<usize> {
    headings.iter().position(|heading| {
        let mut name = heading.as_ref().to_lowercase();
        name.retain(char::is_alphanumeric);
        known.contains(&name.as_str())
            || known.contains(&name.trim_end_matches("id").trim_end_matches("node"))
    })
}

fn named_ends(headings: &[impl AsRef<str>]) -> Option<[usize; 2]> {
    Some([column(headings, SOURCES)?, column(headings, TARGETS)?])
}

fn texts(shape: &Shape) -> Vec<&str> {
    shape.cells.iter().map(|cell| &*cell.text).collect()
}

/// Whether `label` is a cell of any of `rows`.
fn occurs(label: &str, rows: &[Shape]) -> bool {
    rows.iter()
        .flat_map(|row| &row.cells)
        .any(|cell| *cell.text == *label)
}

/// Where an edge's weight is.
pub(super) enum Weight {
    None,
    Column(usize),
    /// Under this key in the braces that end the line, as NetworkX writes them.
    Attribute(String),
}

pub(super) struct Layout {
    /// The headings, or `V1`, `V2`, ...
    pub(super) names: Vec<String>,
    /// The columns of the source and the target.
    pub(super) ends: [usize; 2],
    pub(super) weight: Weight,
    /// The column that says whether an edge is directed, as Gephi's does.
    pub(super) direction: Option<usize>,
    /// Whether it is known that the next record is an edge.
    pub(super) settled: bool,
}

impl Layout {
    /// Also takes `text` past its title and header. `header` says whether there is one, if known.
    pub(super) fn of(
        text: &mut Delimited<'_>,
        header: Option<bool>,
        options: &GraphOptions,
    ) -> Result<Self, Error> {
        let source = text.source().to_owned();
        text.skip_title(header);
        let Some(first) = text.sample().first() else {
            text.next_record()?;
            return Err(no_edges(&source));
        };
        let line = first.line;
        let at_first = |fault| Error::line(&source, line, fault);
        check_title(text)?;
        if options.form.is_none() && resembles_matrix(text.sample()) {
            let problem = "this may be an adjacency matrix, or a list of edges";
            return Err(Error::file(
                source,
                Fault::settled_by(Choice::GraphForm, problem),
            ));
        }
        let headed =
            header.unwrap_or_else(|| text.has_row_names() || opens_with_header(text.sample()));
        let headings = if headed {
            Some(text.header()?)
        } else {
            text.commented_header()
                .filter(|names| named_ends(names).is_some())
        };
        if headings.is_none() {
            text.check_first_row()?;
        }
        let rows = &text.sample()[usize::from(headed)..];
        let width = headings.as_ref().map_or(usual_width(rows), Vec::len).max(2);
        if headings.is_none() && options.weights == Weights::Judged && may_have_row_index(rows) {
            let problem = "the first column counts the rows, so the edges may be in the other two; if so, remove it or add the header \",source,target\"";
            return Err(at_first(Fault::settled_by(Choice::NoRowIndex, problem)));
        }
        let index = usize::from(
            headings
                .as_ref()
                .is_some_and(|names| names.len() > 2 && is_row_index(&names[0])),
        );
        let mut names = headings.clone().unwrap_or_default();
        names.extend((names.len()..width).map(|column| format!("V{}", column + 1)));
        let mut layout = Self {
            ends: named_ends(&names).unwrap_or([index, index + 1]),
            weight: Weight::None,
            direction: column(&names, &["type"]).filter(|_| named_ends(&names).is_some()),
            settled: header.is_some() || headings.is_some(),
            names,
        };
        if layout
            .ends
            .iter()
            .any(|&end| layout.names[end].eq_ignore_ascii_case("weight"))
        {
            return Err(at_first(
                "the weights stand where a node should; name the columns source, target and weight"
                    .into(),
            ));
        }
        layout.weight = layout
            .find_weight(&options.weights, rows, index)
            .map_err(at_first)?;
        Ok(layout)
    }

    /// `index` is 1 if the first column only numbers the rows.
    fn find_weight(&self, wanted: &Weights, rows: &[Shape], index: usize) -> Result<Weight, Fault> {
        let others: Vec<_> = (index..self.names.len())
            .filter(|column| !self.ends.contains(column))
            .collect();
        let cells = |column: usize| rows.iter().filter_map(move |row| row.cells.get(column));
        let has_attributes = others == [2] && cells(2).any(|cell| cell.text.starts_with('{'));
        let doubt = |problem: String| Err(Fault::settled_by(Choice::Weights, problem));
        match (wanted, &others[..]) {
            (Weights::None, _) | (Weights::Judged, []) => return Ok(Weight::None),
            (Weights::Named(key), _) if has_attributes => {
                return Ok(Weight::Attribute(key.clone()));
            }
            (Weights::Judged, _) if has_attributes => {
                return Ok(Weight::Attribute("weight".into()));
            }
            (Weights::Named(name), _) => {
                return match others
                    .iter()
                    .find(|&&column| self.names[column].eq_ignore_ascii_case(name))
                {
                    Some(&column) => Ok(Weight::Column(column)),
                    None => doubt(format!(
                        "beside the two ends, there is no column {}",
                        excerpt(name)
                    )),
                };
            }
            (Weights::Judged, _) => {}
        }
        let is_among =
            |column: usize, known| self::column(&self.names[column..=column], known).is_some();
        let best_named = WEIGHTS
            .chunks(1)
            .find_map(|name| others.iter().find(|&&column| is_among(column, name)));
        if let Some(&column) = best_named {
            return Ok(Weight::Column(column));
        }
        let is_time = |column| {
            is_among(column, TIMES) || cells(column).all(|cell| days(&cell.text).is_some())
        };
        let is_numeric = |column| cells(column).any(|cell| cell.value.is_number());
        let is_late = |number: f64| number >= LEAST_TIME && number.fract() == 0.0;
        let ends_are_named = named_ends(&self.names).is_some();
        match others[..] {
            [third] if is_time(third) => Ok(Weight::None),
            [third] if cells(third).all(|cell| cell.value.number().is_some_and(is_late)) => {
                doubt(format!(
                    "column {} may hold weights, or times",
                    excerpt(&self.names[third])
                ))
            }
            [third] if !ends_are_named => Ok(Weight::Column(third)),
            [third] if is_numeric(third) => doubt(format!(
                "column {} may hold weights, or something else",
                excerpt(&self.names[third])
            )),
            _ if ends_are_named => Ok(Weight::None),
            _ => doubt(format!(
                "there are {} columns; name them source, target and weight in a header, or keep the ends in the first two",
                self.names.len()
            )),
        }
    }
}

pub(super) fn no_edges(source: &str) -> Error {
    Error::file(
        source,
        "there are no edges; write one a line, as \"source target [weight]\"",
    )
}

/// Refuses a title that may be a faulty edge, as it is short and starts with a node.
fn check_title(text: &Delimited<'_>) -> Result<(), Error> {
    let is_edge = |line: &&Shape| {
        let cells = if line.cells.len() == 1 {
            words(&line.text).unwrap_or_default()
        } else {
            texts(line).into_iter().map(String::from).collect()
        };
        cells.len() <= 3
            && cells
                .iter()
                .take(2)
                .any(|label| occurs(label, &text.sample()[1..]))
    };
    match text.title().iter().find(is_edge) {
        Some(line) => Err(Error::line(text.source(), line.line, malformed(&line.text))),
        None => Ok(()),
    }
}

/// The complaint about a `line` that does not have the columns of the others.
pub(super) fn malformed(line: &str) -> String {
    format!(
        "{} lacks the columns of the other edges; use one separator, give weights on all lines or none, and start notes with #",
        excerpt(line)
    )
}

/// Whether the first of three columns counts from 0 or 1, and the third could be numbered nodes as well as weights.
fn may_have_row_index(rows: &[Shape]) -> bool {
    let number = |row: &Shape, column: usize| row.cells.get(column)?.value.number();
    let counts_from = |first: u32| {
        rows.iter()
            .zip(first..)
            .all(|(row, place)| number(row, 0) == Some(place.into()))
    };
    let is_whole = |row| number(row, 2).is_some_and(|third| third.fract() == 0.0);
    rows.len() > 3
        && usual_width(rows) == 3
        && (counts_from(0) || counts_from(1))
        && rows.iter().all(is_whole)
        && rows.iter().any(|row| number(row, 2) != number(&rows[0], 2))
}

fn opens_with_header(sample: &[Shape]) -> bool {
    let (first, below) = (&sample[0], &sample[1..]);
    let headings = texts(first);
    let is_new = |ends: [usize; 2]| {
        !ends
            .iter()
            .filter_map(|&end| headings.get(end))
            .any(|end| occurs(end, below))
    };
    (headings.len() > 2 && is_row_index(headings[0]))
        || (!first.has_number()
            && match named_ends(&headings) {
                Some(ends) => is_new(ends),
                None => heads_numbers(sample) && is_new([0, 1]),
            })
}

/// Whether the sample, without any header and row labels, is numbers that suit an adjacency matrix.
fn resembles_matrix(sample: &[Shape]) -> bool {
    let width = usual_width(sample);
    let resembles = |headed: usize, labelled: usize| {
        let (rows, size) = (&sample[headed..], width.saturating_sub(labelled));
        let numbers = |row: &Shape| {
            let cells = row
                .cells
                .get(labelled..)
                .filter(|cells| cells.len() == size)?;
            cells
                .iter()
                .map(|cell| cell.value.number())
                .collect::<Option<Vec<_>>>()
        };
        let Some(block) = rows.iter().map(numbers).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let headings = texts(&sample[0]);
        let columns = &headings[headings.len().saturating_sub(size)..];
        let labels_match = headed + labelled == 2
            && !sample[0].cells[0].value.is_number()
            && rows
                .iter()
                .all(|row| columns.contains(&&*row.cells[0].text));
        let has_margins =
            (headed == 0 || !sample[0].has_number() || headings[0].is_empty() || labels_match)
                && (labelled == 0 || headed == 1 || sample[0].cells[0].value == Value::Text)
                && (headed == 0 || labels_match || named_ends(&headings).is_none());
        // The sample may end before a large matrix does.
        let is_square = size > 1 && (rows.len() == size || (size > 8 && rows.len() > 8));
        has_margins && is_square && (labels_match || is_unlike_edges(&block, labelled == 1))
    };
    [(0, 0), (1, 0), (0, 1), (1, 1)]
        .into_iter()
        .any(|(headed, labelled)| resembles(headed, labelled))
}

/// Whether a square of numbers would be odd as two or three edges between numbered nodes.
fn is_unlike_edges(block: &[Vec<f64>], labelled: bool) -> bool {
    let size = block[0].len();
    let has_fractional_node = !labelled
        && block
            .iter()
            .any(|row| row[..2].iter().any(|end| end.fract() != 0.0));
    match size {
        2 => has_fractional_node,
        3 => {
            let is_symmetric = (0..3).all(|i| (0..i).all(|j| block[i][j] == block[j][i]));
            let is_binary = block.iter().flatten().all(|&cell| cell <= 1.0);
            labelled
                || has_fractional_node
                || is_symmetric
                || is_binary
                || block.iter().any(|row| row[2] == 0.0)
        }
        _ => true,
    }
}
