//! Reading a weight for each node of a graph.

use std::collections::HashMap;
use std::path::Path;

use super::edges::{EdgeList, WeightReader};
use super::options::GraphOptions;
use crate::error::{Error, Fault, shown};
use crate::input::Input;
use crate::open::text_of;
use crate::text::{Content, Delimited, HashLines, Record, Shape, Value, decoded};

impl EdgeList {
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
        let options = GraphOptions {
            encoding: encoding.map(String::from),
            ..GraphOptions::default()
        };
        self.read_node_weights_with(path, &options)
    }

    /// As [`read_node_weights`](Self::read_node_weights), with the encoding and the conventions of
    /// `options`.
    ///
    /// # Errors
    ///
    /// As that function.
    pub fn read_node_weights_with(
        &self,
        path: &Path,
        options: &GraphOptions,
    ) -> Result<Vec<f64>, Error> {
        let input = Input::open(path)?;
        let (source, format) = (input.source.clone(), input.format(None));
        let mut conventions = options.conventions.clone();
        if self
            .labels
            .iter()
            .any(|label| label.starts_with(['#', '%']))
        {
            conventions.hash_lines.get_or_insert(HashLines::Rows);
        }
        let lines = text_of(input, format, options.encoding.as_deref())?;
        let mut text = Delimited::open(lines, &conventions, Content::Graph)?;
        let places: HashMap<_, _> = self
            .labels
            .iter()
            .map(String::as_str)
            .zip(0_usize..)
            .collect();
        let are_weighted = text.sample().last().is_some_and(has_weight);
        text.skip(preamble(text.sample(), &places, are_weighted));

        let mut weights = vec![0.0; self.labels.len()];
        let mut reader = WeightReader::new(&text);
        let mut take = |record: Record<'_>| -> Result<(), Fault> {
            let name = record.text(0)?;
            let node = || {
                places
                    .get(&*name)
                    .ok_or_else(|| format!("the graph has no node {}", shown(name.as_bytes())))
            };
            // A label alone on its line may hold the separator.
            match (places.get(&*decoded(record.bytes)?), record.used()) {
                (Some(&node), _) => weights[node] += 1.0,
                (_, 1) if !are_weighted => weights[*node()?] += 1.0,
                (_, 2) => weights[*node()?] += reader.read(record.field(1), record.line)?,
                _ => {
                    return Err(format!(
                        "expected \"node weight\", but found {}",
                        shown(record.bytes)
                    )
                    .into());
                }
            }
            Ok(())
        };
        while let Some(record) = text.next_record()? {
            take(record).map_err(|fault| Error::line(&source, record.line, fault))?;
        }
        reader.finish(&text)?;
        Ok(weights)
    }
}

fn has_weight(line: &Shape) -> bool {
    line.cells.get(1).is_some_and(|cell| cell.value.is_number())
}

/// The lines down to the header. A title is passed over only above one: alone, it may be a misspelt node.
fn preamble(sample: &[Shape], places: &HashMap<&str, usize>, are_weighted: bool) -> usize {
    let is_node = |line: &Shape| {
        places.contains_key(&*line.text) || places.contains_key(&*line.cells[0].text)
    };
    let is_header = |line: &Shape| match &line.cells[..] {
        [name] => ["node", "id", "label"]
            .iter()
            .any(|word| name.text.eq_ignore_ascii_case(word)),
        // Skipping a header with the weight first would let swapped columns pass.
        [name, weight] => {
            are_weighted
                && name.value == Value::Text
                && weight.value == Value::Text
                && !name.text.eq_ignore_ascii_case("weight")
        }
        _ => false,
    };
    let strangers = sample
        .iter()
        .take_while(|line| !is_node(line) && !has_weight(line))
        .count();
    sample[..strangers]
        .iter()
        .rposition(is_header)
        .map_or(0, |header| header + 1)
}
