//! Reading a graph in any form.

use std::path::Path;

use super::edges::EdgeList;
use super::list;
use super::options::{GraphForm, GraphOptions, Weights};
use crate::error::Error;
use crate::format::Format;
use crate::input::Input;
use crate::matrix_market;
use crate::open::text_of;
use crate::reading::Reading;
use crate::square::{self, SquareOptions};
use crate::text::{Content, Delimited, Scanner};

/// A matrix may claim this many nodes, and `NODES_PER_ENTRY` more for each entry that it has.
const FREE_NODES: usize = 1_000_000;
const NODES_PER_ENTRY: usize = 16;

/// Reads an edge list (`source target [weight]`) in text or Parquet, or a matrix whose rows link to
/// its columns: Matrix Market, `.npy`, or text if [`GraphOptions::form`] says so.
///
/// # Errors
///
/// If the file is unreadable, malformed, ambiguous or past a limit, or a weight is negative.
pub fn read_graph(path: &Path, options: &GraphOptions) -> Result<EdgeList, Error> {
    let input = Input::open(path)?;
    let format = input.format(options.format);
    let is_market = matrix_market::has_extension(path);
    if format == Format::Npy || (options.form == Some(GraphForm::Matrix) && !is_market) {
        return read_square(input, options);
    }
    let lines = text_of(input, format, options.encoding.as_deref())?;
    if is_market || matrix_market::has_banner(&lines) {
        return read_market(lines, options);
    }
    let header = (format == Format::Parquet)
        .then_some(true)
        .or(options.header);
    list::read(
        Delimited::open(lines, &options.conventions, Content::Graph)?,
        header,
        options,
    )
}

fn read_square(input: Input<'_>, options: &GraphOptions) -> Result<EdgeList, Error> {
    let source = input.source.clone();
    let as_square = SquareOptions {
        format: options.format,
        encoding: options.encoding.clone(),
        conventions: options.conventions.clone(),
        no_totals: true,
    };
    let matrix = square::read_input(input, &as_square)?;
    let mut graph = EdgeList {
        labels: matrix
            .labels
            .unwrap_or_else(|| numbered(matrix.values.nrows())),
        reading: matrix.reading,
        notes: matrix.notes,
        ..EdgeList::default()
    };
    for ((row, column), &value) in matrix.values.indexed_iter().filter(|cell| *cell.1 != 0.0) {
        push_entry(&mut graph, row, column, value, options)
            .map_err(|problem| Error::file(&source, problem))?;
    }
    Ok(orient(graph, false, matrix.transposed, options))
}

fn read_market(lines: Scanner<'_>, options: &GraphOptions) -> Result<EdgeList, Error> {
    let source = lines.source().to_owned();
    let mut graph = EdgeList::default();
    let header = matrix_market::read_entries(lines, |row, column, value| {
        push_entry(&mut graph, row, column, value, options)
    })?;
    let (rows, columns, entries) = (header.rows, header.columns, graph.edges.len());
    let problem = if rows != columns || rows == 0 {
        format!(
            "a graph's matrix must be square and not empty, but this one is {rows} by {columns}"
        )
    } else if rows > FREE_NODES + NODES_PER_ENTRY * entries {
        format!(
            "the header claims {rows} nodes for {entries} entries, past the limit of {FREE_NODES} plus {NODES_PER_ENTRY} an entry; correct it, or give the edges as a list"
        )
    } else {
        graph.labels = numbered(rows);
        graph.reading = Reading::of("a Matrix Market file");
        return Ok(orient(graph, header.mirror.is_some(), false, options));
    };
    Err(Error::file(source, problem))
}

fn numbered(nodes: usize) -> Vec<String> {
    (1..=nodes).map(|node| node.to_string()).collect()
}

fn push_entry(
    graph: &mut EdgeList,
    row: usize,
    column: usize,
    value: f64,
    options: &GraphOptions,
) -> Result<(), String> {
    let weight = if options.weights == Weights::None {
        1.0
    } else {
        value
    };
    if !(0.0..f64::INFINITY).contains(&weight) {
        let fault = if weight < 0.0 { "negative" } else { "unusable" };
        return Err(format!(
            "the link from {} to {} has the {fault} weight {value}",
            row + 1,
            column + 1
        ));
    }
    graph.push([row as u32, column as u32], weight);
    Ok(())
}

/// Counts a matrix's edges and mirrors them if asked. A `symmetric` one has both directions already.
fn orient(
    mut graph: EdgeList,
    symmetric: bool,
    transposed: bool,
    options: &GraphOptions,
) -> EdgeList {
    graph.listed = graph
        .edges
        .iter()
        .filter(|[source, target]| !symmetric || source >= target)
        .count();
    if options.undirected && !symmetric {
        graph.mirror(0..graph.listed);
    }
    graph.reading.add(if symmetric || options.undirected {
        "undirected"
    } else if transposed {
        "directed, from column to row"
    } else {
        "directed, from row to column"
    });
    graph.reading.add(if graph.weights.is_some() {
        "weighted by its entries"
    } else {
        "no weights"
    });
    graph
}
