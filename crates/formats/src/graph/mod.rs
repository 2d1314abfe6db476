//! Graphs from edge lists and Matrix Market files, and weights for their nodes.

mod fields;
mod layout;
mod nodes;

use std::collections::HashMap;
use std::path::Path;

use crate::delimited::{Marks, Value};
use crate::lines::{Lines, shown};
use crate::{Error, MAX_ENTRIES, matrix_market};
use fields::{cells, has_content, is_comment, label, split, unquoted};
use layout::{Layout, Sample, choose_separator, take_sample};
use nodes::Nodes;

/// A matrix may claim this many nodes, and `NODES_PER_ENTRY` more for each entry that it has.
const FREE_NODES: usize = 1_000_000;
const NODES_PER_ENTRY: usize = 16;

/// How to read a graph.
#[derive(Clone, Debug, Default)]
pub struct GraphOptions {
    /// A label such as `windows-1252`. Default: UTF-8, unless a byte-order mark says otherwise.
    pub encoding: Option<String>,
    /// Whether an edge list has a header row. Default: judged from the file.
    pub header: Option<bool>,
    /// Whether every edge also runs backwards. A self-loop stays one edge.
    pub undirected: bool,
}

/// A directed graph as a file gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EdgeList {
    /// The nodes in order of first appearance, or `1`, `2`, ... for a matrix.
    pub labels: Vec<String>,
    /// Source and target, as places in `labels`. An undirected edge is here in both directions.
    pub edges: Vec<[u32; 2]>,
    /// One for each edge, finite and not negative; absent if the file has none, or only ones.
    pub weights: Option<Vec<f64>>,
    /// The edges in the file, where an undirected one counts once.
    pub listed: usize,
    /// What was passed over.
    pub notes: Vec<String>,
}

/// Reads an edge list (`source target [weight]`) or a Matrix Market file (row links to column).
///
/// # Errors
///
/// If the file is unreadable, malformed, ambiguous or past a limit, or a weight is negative.
pub fn read_graph(path: &Path, options: &GraphOptions) -> Result<EdgeList, Error> {
    let mut lines = Lines::open(path, options.encoding.as_deref())?;
    let mut graph = EdgeList::default();
    let mut symmetric = false;
    // Some programs write the banner with a single `%`.
    if matrix_market::has_extension(path)
        || lines.opens_with(matrix_market::BANNER)?
        || lines.opens_with(&matrix_market::BANNER[1..])?
    {
        symmetric = graph.read_matrix(lines)?;
    } else {
        graph.read_list(lines, options.header)?;
    }
    let once = graph
        .edges
        .iter()
        .filter(|[source, target]| !symmetric || source >= target);
    graph.listed = once.count();
    if options.undirected && !symmetric {
        for edge in 0..graph.listed {
            let [source, target] = graph.edges[edge];
            if source != target {
                graph.push(
                    [target, source],
                    graph.weights.as_ref().map_or(1.0, |all| all[edge]),
                );
            }
        }
    }
    Ok(graph)
}

impl EdgeList {
    #[inline]
    fn push(&mut self, edge: [u32; 2], weight: f64) {
        if weight != 1.0 || self.weights.is_some() {
            self.weights
                .get_or_insert_with(|| vec![1.0; self.edges.len()])
                .push(weight);
        }
        self.edges.push(edge);
    }

    /// Gives whether the matrix is symmetric.
    fn read_matrix(&mut self, lines: Lines) -> Result<bool, Error> {
        let source = lines.source().to_owned();
        let header = matrix_market::read_entries(lines, |row, column, value| {
            if value < 0.0 {
                return Err(format!(
                    "the link from {} to {} has the negative weight {value}",
                    row + 1,
                    column + 1
                ));
            }
            self.push([row as u32, column as u32], value);
            Ok(())
        })?;
        let (rows, columns, entries) = (header.rows, header.columns, self.edges.len());
        let problem = if rows != columns || rows == 0 {
            format!(
                "a graph's matrix must be square and not empty, but this one is {rows} by {columns}"
            )
        } else if rows > FREE_NODES + NODES_PER_ENTRY * entries {
            format!(
                "the header claims {rows} nodes for {entries} entries, past the limit of {FREE_NODES} plus {NODES_PER_ENTRY} an entry; correct it, or give the edges as a list"
            )
        } else {
            self.labels = (1..=rows).map(|node| node.to_string()).collect();
            return Ok(header.mirror.is_some());
        };
        Err(Error::file(source, problem))
    }

    fn read_list(&mut self, mut lines: Lines, header: Option<bool>) -> Result<(), Error> {
        let source = lines.source().to_owned();
        let mut sample = take_sample(&mut lines)?;
        let layout = Layout::of(&sample, header);
        for (number, line) in sample.drain(..layout.skipped) {
            self.notes.push(format!(
                "{source}, line {number}: {} is read as a title or header, not an edge",
                shown(&line)
            ));
        }
        let (mut nodes, mut marks) = (Nodes::default(), Marks::default());
        each_line(&sample, &mut lines, |number, line| {
            let [from, to, weight] = pick_fields(line, &layout)?;
            let edge = [nodes.number(from)?, nodes.number(to)?];
            let weight = layout.weight.map_or(Ok(1.0), |_| {
                read_weight(&mut marks, unquoted(weight), number)
            })?;
            if self.edges.len() == MAX_ENTRIES {
                return Err(format!(
                    "the graph is past the limit of {MAX_ENTRIES} edges"
                ));
            }
            self.push(edge, weight);
            Ok(())
        })?;
        check_marks(marks, layout.separator, &source)?;
        self.labels = nodes.labels;
        match sample.first() {
            None => Err(Error::file(
                source,
                "there are no edges; write one a line, as \"source target [weight]\"",
            )),
            Some((number, line))
                if !layout.settled && layout.weight.is_none() && self.may_open_with_header() =>
            {
                Err(Error::line(
                    &source,
                    *number,
                    format!(
                        "{} may be a header or an edge, as neither name comes again; pass --header or --no-header",
                        shown(line)
                    ),
                ))
            }
            Some(_) => Ok(()),
        }
    }

    /// Whether the first edge joins two words that the rest of the list never mentions.
    fn may_open_with_header(&self) -> bool {
        let is_word = |label: &String| label.chars().filter(|c| c.is_alphabetic()).count() > 1;
        self.edges.len() > 2
            && self.edges[0] == [0, 1]
            && self.labels[..2].iter().all(is_word)
            && self.edges[1..].iter().flatten().all(|&node| node > 1)
    }

    /// Reads lines of `node [weight]` into a weight for every node. A weight left out is 1, a node
    /// left out has 0, and a repeated node's weights add up.
    ///
    /// # Errors
    ///
    /// If the file is unreadable or malformed, or names a node that the graph lacks.
    pub fn read_node_weights(
        &self,
        path: &Path,
        encoding: Option<&str>,
    ) -> Result<Vec<f64>, Error> {
        let mut lines = Lines::open(path, encoding)?;
        let mut sample = take_sample(&mut lines)?;
        let separator = choose_separator(&sample);
        let places: HashMap<_, _> = self
            .labels
            .iter()
            .map(String::as_str)
            .zip(0_usize..)
            .collect();
        let place = |field: &[u8]| places.get(&*label(field).ok()?).copied();
        let is_heading = |line: &[u8]| match cells(line, separator)[..] {
            _ if place(line.trim_ascii()).is_some() => false,
            [name] => [&b"node"[..], b"id", b"label"]
                .iter()
                .any(|word| name.eq_ignore_ascii_case(word)),
            // Skipping this would let swapped columns pass.
            [name, _] if Value::of(name).is_number() || name.eq_ignore_ascii_case(b"weight") => {
                false
            }
            [name, weight] => place(name).is_none() && Value::of(weight) == Value::Text,
            _ => false,
        };
        // A title is passed over only above a header: alone, it may be a misspelt node.
        let strangers = sample
            .iter()
            .take_while(|(_, line)| split(line, separator).next().and_then(place).is_none());
        let has_weights = |(_, line): &(u64, Vec<u8>)| {
            cells(line, separator)
                .get(1)
                .is_some_and(|cell| Value::of(cell).is_number())
        };
        let above_weights = sample.last().is_some_and(has_weights);
        let preamble = strangers.take_while(|line| !has_weights(line)).enumerate();
        let heading = preamble
            .filter(|(_, (_, line))| is_heading(line) && (above_weights || !line.contains(&b' ')))
            .last();
        sample.drain(..heading.map_or(0, |(at, _)| at + 1));

        let (mut weights, mut marks) = (vec![0.0; self.labels.len()], Marks::default());
        each_line(&sample, &mut lines, |number, line| {
            let name = split(line, separator).next().unwrap_or_default();
            let node =
                || place(name).ok_or_else(|| format!("the graph has no node {}", shown(name)));
            match (place(line.trim_ascii()), &cells(line, separator)[..]) {
                (Some(node), _) => weights[node] += 1.0,
                (_, [_]) if !above_weights => weights[node()?] += 1.0,
                (_, [_, weight]) => weights[node()?] += read_weight(&mut marks, weight, number)?,
                _ => {
                    return Err(format!(
                        "expected \"node weight\", but found {}",
                        shown(line)
                    ));
                }
            }
            Ok(())
        })?;
        check_marks(marks, separator, lines.source())?;
        Ok(weights)
    }
}

/// Visits the sample and then the other lines with content. A refusal is reported with its line.
fn each_line(
    sample: &Sample,
    lines: &mut Lines,
    mut visit: impl FnMut(u64, &[u8]) -> Result<(), String>,
) -> Result<(), Error> {
    let source = lines.source().to_owned();
    let mut sampled = sample.iter();
    loop {
        let (number, line) = match sampled.next() {
            Some((number, line)) => (*number, &line[..]),
            None => match lines.next()? {
                Some(next) => next,
                None => return Ok(()),
            },
        };
        if has_content(line) {
            visit(number, line).map_err(|why| Error::line(&source, number, why))?;
        }
    }
}

/// The source, the target and the weight, which is empty if the list has none.
#[inline]
fn pick_fields<'a>(line: &'a [u8], layout: &Layout) -> Result<[&'a [u8]; 3], String> {
    let (mut picked, mut surplus) = ([&line[..0]; 3], false);
    for (column, field) in split(line, layout.separator).enumerate() {
        if column == layout.ends[0] {
            picked[0] = field;
        } else if column == layout.ends[1] {
            picked[1] = field;
        } else if Some(column) == layout.weight {
            picked[2] = field;
        } else if column >= layout.width {
            if is_comment(field) {
                break;
            }
            surplus |= !unquoted(field).is_empty();
        }
    }
    let needed = 2 + usize::from(layout.weight.is_some());
    if surplus || picked[..needed].iter().any(|field| field.is_empty()) {
        let form = ["source target", "source target weight"][needed - 2];
        return Err(format!(
            "expected \"{form}\", but found {}; use one separator, give weights on all lines or none, and name any further columns in a header",
            shown(line)
        ));
    }
    Ok(picked)
}

fn read_weight(marks: &mut Marks, field: &[u8], line: u64) -> Result<f64, String> {
    match marks.read(field, line) {
        Value::Plain(weight) | Value::Comma(weight) if (0.0..f64::INFINITY).contains(&weight) => {
            Ok(weight)
        }
        _ => Err(format!(
            "a weight must be a finite number that is not negative, but this is {}",
            shown(field)
        )),
    }
}

fn check_marks(marks: Marks, separator: u8, source: &str) -> Result<(), Error> {
    match Marks::doubts(&[marks], separator).pop().flatten() {
        Some((line, doubt)) => Err(Error::line(
            source,
            line,
            format!("the column of weights {doubt}"),
        )),
        None => Ok(()),
    }
}
