//! A file's cells before their roles are known, and the histories that are made of them.

use std::collections::{HashMap, HashSet};

use crate::MAX_OBSERVATIONS;
use crate::error::Fault;
use crate::reading::Reading;
use crate::text::{Notation, Value};

/// The code of the empty text.
pub(super) const EMPTY: u32 = 0;
/// Whole numbers below this are exact as floats.
const EXACT: f64 = 1e15;
const STATE_NAMES: [&str; 6] = ["state", "states", "status", "sequence", "value", "rating"];

/// Rows of cells, each distinct text held once and known by its code.
pub(super) struct Cells {
    pub(super) notation: Notation,
    pub(super) texts: Vec<String>,
    known: HashMap<String, u32>,
    pub(super) codes: Vec<u32>,
    /// Where each row ends in `codes`.
    ends: Vec<usize>,
}

impl Cells {
    pub(super) fn new(notation: Notation) -> Self {
        Self {
            notation,
            texts: vec![String::new()],
            known: HashMap::from([(String::new(), EMPTY)]),
            codes: Vec::new(),
            ends: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, text: &str) -> Result<(), Fault> {
        if self.codes.len() == MAX_OBSERVATIONS {
            let problem = format!(
                "there are more observations than the limit of {MAX_OBSERVATIONS}; count the moves, and give a matrix of counts"
            );
            return Err(problem.into());
        }
        // 1.0 and 1E+00 must be the state 1 before the layout is judged. 01.0 is a code.
        let may_be_whole =
            text.contains(['.', ',', '+']) && !matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let whole = (may_be_whole
            .then(|| self.notation.value(text.as_bytes()).number())
            .flatten())
        .filter(|number| number.fract() == 0.0 && number.abs() < EXACT)
        .map(|number| (number + 0.0).to_string());
        let text = whole.as_deref().unwrap_or(text);
        let code = self.known.get(text).copied().unwrap_or_else(|| {
            self.known.insert(text.into(), self.texts.len() as u32);
            self.texts.push(text.into());
            self.texts.len() as u32 - 1
        });
        self.codes.push(code);
        Ok(())
    }

    /// Ends the row, unless it has no cell yet.
    pub(super) fn end_row(&mut self) {
        if self.ends.last().copied().unwrap_or(0) < self.codes.len() {
            self.ends.push(self.codes.len());
        }
    }

    pub(super) fn is_one_column(&self) -> bool {
        self.codes.len() == self.ends.len()
    }

    /// None of them is empty.
    pub(super) fn rows(&self) -> Vec<&[u32]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts
            .zip(&self.ends)
            .map(|(&start, &end)| &self.codes[start..end])
            .collect()
    }

    pub(super) fn text(&self, code: u32) -> &str {
        &self.texts[code as usize]
    }

    pub(super) fn value(&self, code: u32) -> Value {
        self.notation.value(self.text(code).as_bytes())
    }

    pub(super) fn is_among(&self, code: u32, names: &[&str]) -> bool {
        names.contains(&self.text(code).to_lowercase().as_str())
    }

    /// Whether this is a heading such as `state`.
    pub(super) fn names_states(&self, code: u32) -> bool {
        self.is_among(code, &STATE_NAMES)
    }
}

/// A cell of a `row`, which may have lost the empty ones at its end.
pub(super) fn cell(row: &[u32], column: usize) -> u32 {
    row.get(column).copied().unwrap_or(EMPTY)
}

pub(super) fn distinct(codes: impl IntoIterator<Item = u32>) -> HashSet<u32> {
    codes.into_iter().collect()
}

/// The cells that are states, in the order of time.
pub(super) struct Histories {
    /// Each may still hold missing cells.
    pub(super) runs: Vec<Vec<u32>>,
    pub(super) reading: Reading,
    pub(super) notes: Vec<String>,
}

impl Histories {
    /// `layout` says how the file holds the `runs`.
    pub(super) fn new<'a>(layout: &str, runs: impl IntoIterator<Item = &'a [u32]>) -> Self {
        Self {
            runs: runs.into_iter().map(Vec::from).collect(),
            reading: Reading::of(layout),
            notes: Vec::new(),
        }
    }
}
