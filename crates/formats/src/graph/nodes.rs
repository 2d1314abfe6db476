//! Numbering nodes in order of first appearance.

use std::collections::HashMap;

use crate::MAX_NODES;
use crate::error::{Choice, Fault, excerpt};
use crate::text::{Notation, Record, Value, whole_number};

/// Labels that are whole numbers below this are looked up in a table, not hashed.
const TABLE_SIZE: u64 = 1 << 24;

#[derive(Default)]
pub(super) struct Nodes {
    notation: Notation,
    pub(super) labels: Vec<String>,
    /// Each small number's node plus one, or 0.
    table: Vec<u32>,
    large: HashMap<u64, u32>,
    named: HashMap<Box<str>, u32>,
}

/// `007` is a label of its own, not 7.
#[inline]
fn canonical_number(text: &[u8]) -> Option<u64> {
    whole_number(text).filter(|_| text.len() == 1 || text[0] != b'0')
}

impl Nodes {
    pub(super) fn new(notation: Notation) -> Self {
        Self {
            notation,
            ..Self::default()
        }
    }

    /// The node in this `column` of `record`.
    #[inline]
    pub(super) fn number(&mut self, record: Record<'_>, column: usize) -> Result<u32, Fault> {
        if let Some(number) = canonical_number(record.field(column)) {
            return self.numbered(number);
        }
        let text = record.text(column)?;
        if let Some(number) = canonical_number(text.as_bytes()) {
            return self.numbered(number);
        }
        if let Some(&node) = self.named.get(&*text) {
            return Ok(node);
        }
        let is_missing = self.notation.value(text.as_bytes()) == Value::Missing;
        let node = add(&mut self.labels, text.to_string(), is_missing)?;
        self.named.insert(text.into(), node);
        Ok(node)
    }

    #[inline]
    fn numbered(&mut self, number: u64) -> Result<u32, Fault> {
        let slot = if number < TABLE_SIZE {
            if self.table.len() <= number as usize {
                self.table.resize(number as usize + 1, 0);
            }
            &mut self.table[number as usize]
        } else {
            self.large.entry(number).or_default()
        };
        if *slot == 0 {
            let is_missing = self.notation.is_missing_number(number as f64);
            *slot = add(&mut self.labels, number.to_string(), is_missing)? + 1;
        }
        Ok(*slot - 1)
    }
}

fn add(labels: &mut Vec<String>, label: String, is_missing: bool) -> Result<u32, Fault> {
    if labels.len() == MAX_NODES {
        return Err(format!("the graph is past the limit of {MAX_NODES} nodes").into());
    }
    if is_missing {
        let problem = format!(
            "{} marks a missing node; remove the edges that have it",
            excerpt(&label)
        );
        return Err(Fault::settled_by(Choice::Missing, problem));
    }
    labels.push(label);
    Ok(labels.len() as u32 - 1)
}
