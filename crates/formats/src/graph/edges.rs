//! A graph as it was read.

use crate::error::{Error, Fault, shown};
use crate::reading::Reading;
use crate::text::{Delimited, Marks, Notation};

/// A directed graph as a file gives it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EdgeList {
    /// The nodes in order of first appearance. A matrix without labels has `1`, `2`, ...
    pub labels: Vec<String>,
    /// Source and target, as places in `labels`. An undirected edge is here in both directions.
    pub edges: Vec<[u32; 2]>,
    /// One for each edge, finite and not negative; absent if the file has none, or only ones.
    pub weights: Option<Vec<f64>>,
    /// The edges in the file, where an undirected one counts once.
    pub listed: usize,
    /// Whether the graph is directed, which columns took which role, and what was left out.
    pub reading: Reading,
    /// What else was assumed.
    pub notes: Vec<String>,
}

impl EdgeList {
    #[inline]
    pub(super) fn push(&mut self, edge: [u32; 2], weight: f64) {
        if weight != 1.0 || self.weights.is_some() {
            self.weights
                .get_or_insert_with(|| vec![1.0; self.edges.len()])
                .push(weight);
        }
        self.edges.push(edge);
    }

    /// Lets each of the edges at these `places` run backwards too.
    pub(super) fn mirror(&mut self, places: impl IntoIterator<Item = usize>) {
        for place in places {
            let [source, target] = self.edges[place];
            if source != target {
                self.push(
                    [target, source],
                    self.weights.as_ref().map_or(1.0, |all| all[place]),
                );
            }
        }
    }
}

/// Reads a column of weights.
pub(super) struct WeightReader {
    notation: Notation,
    marks: Marks,
}

impl WeightReader {
    pub(super) fn new(text: &Delimited<'_>) -> Self {
        Self {
            notation: text.notation.clone(),
            marks: Marks::default(),
        }
    }

    #[inline]
    pub(super) fn read(&mut self, field: &[u8], line: u64) -> Result<f64, Fault> {
        let weight = self.marks.read(&self.notation, field, line).number();
        weight
            .filter(|weight| (0.0..f64::INFINITY).contains(weight))
            .ok_or_else(|| {
                format!(
                    "a weight must be a finite number that is not negative, but this is {}",
                    shown(field)
                )
                .into()
            })
    }

    /// Checks that the weights had one reading. Gives a note if a mark was taken for thousands.
    pub(super) fn finish(self, text: &Delimited<'_>) -> Result<Option<String>, Error> {
        text.check_marks(&self.marks, "the column of weights")
    }
}
