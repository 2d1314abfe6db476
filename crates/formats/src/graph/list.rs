//! Reading an edge list.

use super::edges::{EdgeList, WeightReader};
use super::layout::{Layout, Weight, malformed, no_edges};
use super::nodes::Nodes;
use super::options::{GraphOptions, Weights};
use crate::MAX_ENTRIES;
use crate::error::{Choice, Error, Fault, excerpt};
use crate::reading::Reading;
use crate::text::{Delimited, Record, is_row_index, note_on_look_alikes};

/// `header` says whether there is one, if that is known.
pub(super) fn read(
    mut text: Delimited<'_>,
    header: Option<bool>,
    options: &GraphOptions,
) -> Result<EdgeList, Error> {
    let source = text.source().to_owned();
    let layout = Layout::of(&mut text, header, options)?;
    let mut graph = EdgeList::default();
    let mut nodes = Nodes::new(text.notation.clone());
    let mut weights = WeightReader::new(&text);
    let mut marked_undirected = Vec::new();
    let mut has_attribute = false;
    let mut take = |record: Record<'_>| -> Result<(), Fault> {
        check_columns(record, &layout)?;
        let edge = [
            nodes.number(record, layout.ends[0])?,
            nodes.number(record, layout.ends[1])?,
        ];
        let weight = match &layout.weight {
            Weight::None => None,
            Weight::Column(column) => Some(record.field(*column)),
            Weight::Attribute(key) => {
                attribute(record.field(2), key)?.inspect(|_| has_attribute = true)
            }
        };
        if graph.edges.len() == MAX_ENTRIES {
            return Err(format!("the graph is past the limit of {MAX_ENTRIES} edges").into());
        }
        if layout
            .direction
            .is_some_and(|column| record.field(column).eq_ignore_ascii_case(b"undirected"))
        {
            marked_undirected.push(graph.edges.len());
        }
        graph.push(
            edge,
            weight.map_or(Ok(1.0), |field| weights.read(field, record.line))?,
        );
        Ok(())
    };
    while let Some(record) = text.next_record()? {
        take(record).map_err(|fault| Error::line(&source, record.line, fault))?;
    }
    graph.notes.extend(weights.finish(&text)?);
    graph.notes.extend(note_on_look_alikes(
        nodes.labels.iter().map(String::as_str),
        "nodes",
    ));
    graph.labels = nodes.labels;
    graph.listed = graph.edges.len();
    if graph.listed == 0 {
        return Err(no_edges(&source));
    }
    if let (Weights::Named(key), Weight::Attribute(_), false) =
        (&options.weights, &layout.weight, has_attribute)
    {
        let problem = format!("no edge has the attribute {}", excerpt(key));
        return Err(Error::file(
            source,
            Fault::settled_by(Choice::Weights, problem),
        ));
    }
    if !layout.settled
        && !matches!(layout.weight, Weight::Column(_))
        && may_open_with_header(&graph)
    {
        let first = &text.sample()[0];
        let problem = format!(
            "{} may be a header or an edge, as neither name comes again",
            excerpt(&first.text)
        );
        return Err(Error::line(
            &source,
            first.line,
            Fault::settled_by(Choice::Header, problem),
        ));
    }

    graph.reading = Reading::of("a list of edges");
    let direction = orient(&mut graph, &text, marked_undirected, options);
    graph.reading.add(direction);
    describe(&mut graph.reading, &layout, has_attribute);
    graph.reading.leave_out(text.passed_over());
    Ok(graph)
}

#[inline]
fn check_columns(record: Record<'_>, layout: &Layout) -> Result<(), Fault> {
    let is_filled = |column: usize| !record.field(column).is_empty();
    let has_weight = !matches!(layout.weight, Weight::Column(column) if !is_filled(column));
    if record.used() <= layout.names.len() && layout.ends.into_iter().all(is_filled) && has_weight {
        return Ok(());
    }
    Err(malformed(&String::from_utf8_lossy(record.bytes)).into())
}

/// The value under `key` in a field such as `{'weight': 3, 'colour': 'red'}`.
fn attribute<'a>(field: &'a [u8], key: &str) -> Result<Option<&'a [u8]>, Fault> {
    let text = str::from_utf8(field)
        .ok()
        .and_then(|text| text.strip_prefix('{')?.strip_suffix('}'));
    let entries = text
        .ok_or("the edge lacks the attributes in braces that the others have")?
        .split(',');
    let value = entries
        .filter_map(|entry| entry.split_once(':'))
        .find_map(|(name, value)| {
            (name.trim_matches([' ', '\'', '"']) == key)
                .then(|| value.trim_matches([' ', '\'', '"']))
        });
    // NumPy's numbers are written as in `np.float64(3.0)`.
    let bare = value.map(|value| {
        value
            .split_once('(')
            .map_or(value, |call| call.1.trim_end_matches(')'))
    });
    Ok(bare.map(str::as_bytes))
}

/// Whether the first edge joins two labels that never come again, and that could be headings: two
/// words, or the 0 and 1 that pandas puts above columns of words.
fn may_open_with_header(graph: &EdgeList) -> bool {
    let is_word = |label: &String| label.chars().filter(|c| c.is_alphabetic()).count() > 1;
    let has_letter = |label: &String| label.chars().any(char::is_alphabetic);
    graph.edges.len() > 2
        && graph.edges[0] == [0, 1]
        && graph.edges[1..].iter().flatten().all(|&node| node > 1)
        && (graph.labels[..2].iter().all(is_word)
            || (graph.labels[..2] == ["0", "1"] && graph.labels[2..].iter().all(has_letter)))
}

/// Whether a comment or a title says that the graph is undirected, as those of SNAP and KONECT do.
fn declares_undirected(line: &str) -> bool {
    let line = line.to_lowercase();
    let words: Vec<_> = line
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    match words[..] {
        ["undirected", "false" | "no"] => false,
        ["undirected" | "sym", ..] | ["directed", "false" | "no"] => true,
        _ => has(&["undirected"]) && !has(&["directed", "not"]),
    }
}

/// Mirrors the edges that are undirected, and says which those were.
fn orient(
    graph: &mut EdgeList,
    text: &Delimited<'_>,
    marked: Vec<usize>,
    options: &GraphOptions,
) -> String {
    let comments = text
        .opening_comments()
        .iter()
        .map(|(line, comment)| (*line, comment));
    let mut opening = comments.chain(text.title().iter().map(|shape| (shape.line, &shape.text)));
    let (all, count) = (0..graph.listed, marked.len());
    match opening.find(|(_, words)| declares_undirected(words)) {
        _ if options.undirected => {
            graph.mirror(all);
            "undirected".into()
        }
        Some((line, _)) if !options.directed => {
            graph.mirror(all);
            format!("undirected, as line {line} says")
        }
        _ if count > 0 && !options.directed => {
            graph.mirror(marked);
            format!("{count} of {} undirected, as their type says", all.end)
        }
        _ => "directed".into(),
    }
}

fn describe(reading: &mut Reading, layout: &Layout, has_attribute: bool) {
    let [source, target] = layout.ends.map(|end| &layout.names[end]);
    reading.add(format!("from {source:.80} to {target:.80}"));
    let weight = match &layout.weight {
        Weight::Column(column) => Some((*column, &layout.names[*column])),
        Weight::Attribute(key) if has_attribute => Some((2, key)),
        Weight::Attribute(_) | Weight::None => None,
    };
    reading.add(weight.map_or("no weights".into(), |(_, name)| {
        format!("weights: {name:.80}")
    }));
    let is_used =
        |column: usize| layout.ends.contains(&column) || weight.is_some_and(|own| own.0 == column);
    let unused = layout
        .names
        .iter()
        .enumerate()
        .filter(|(column, _)| !is_used(*column) && layout.direction != Some(*column));
    reading.leave_out(unused.map(|(_, name)| {
        if is_row_index(name) {
            "the row index"
        } else {
            name
        }
    }));
}
