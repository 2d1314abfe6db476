//! A category's levels, and which of them each cell is.

use std::collections::HashMap;
use std::fmt;

use formats::{Label, Table, folded};
use serde::{Deserialize, Serialize};

use crate::error::{Error, list};
use crate::rows::{Kept, unread};

/// One value of a category.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Level {
    /// A number, however it was written.
    Number(f64),
    /// A text, or a code such as `007` whose spelling says more than its number.
    Text(String),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Each kept row's place among `levels`. Case matters only between levels that differ in no other way.
/// A cell is a [`Level::Number`] however it is written, unless it is a code and the levels `spell_codes`.
pub(crate) fn codes(
    table: &Table,
    kept: &Kept,
    column: usize,
    levels: &[Level],
    spell_codes: bool,
) -> Result<Vec<u32>, Error> {
    let (mut exact, mut alike) = (HashMap::new(), HashMap::new());
    for (level, code) in levels.iter().zip(0..) {
        exact.insert(level.to_string(), code);
        alike
            .entry(folded(&level.to_string()))
            .and_modify(|only| *only = None)
            .or_insert(Some(code));
    }
    let by_number = |number: f64| {
        let code = *exact.get(&(number + 0.0).to_string())?;
        matches!(levels[code as usize], Level::Number(_)).then_some(code)
    };
    let look_up = |row| {
        let number = Some(table.values()[[row, column]]).filter(|_| table.unit(column).is_none());
        let Some(label) = table.label(row, column) else {
            return number
                .and_then(by_number)
                .ok_or_else(|| unread(table, column));
        };
        let text = label.to_string();
        let is_number =
            |number: &f64| !spell_codes || !label.is_code() || is_whole_with_point(&text, *number);
        let code = (exact.get(&text).copied())
            .or_else(|| number.filter(is_number).and_then(by_number))
            .or_else(|| *alike.get(&folded(&text))?);
        code.ok_or_else(|| {
            let (name, known) = (&table.names()[column], list(levels));
            Error::at(table, row, format!("column {name:?} has the level {text:?}, which the fit never saw; it knows {known}"))
        })
    };
    let (key_of, mut seen) = (keys(table, column), FewKeys::default());
    let mut codes = Vec::with_capacity(kept.len());
    for row in kept.iter() {
        let key = key_of(row);
        codes.push(match seen.get(key) {
            Some(code) => *code,
            None => *seen.insert(key, look_up(row)?),
        });
    }
    Ok(codes)
}

/// Whether `text` is such as `7.0`, which is how pandas writes 7 in a column with a gap.
fn is_whole_with_point(text: &str, number: f64) -> bool {
    text.strip_suffix(".0") == Some(&number.to_string())
}

/// Cells with the same key have the same label.
pub(crate) type Key<'a> = (u64, Option<Label<'a>>);

/// What gives each row's key in `column`.
pub(crate) fn keys<'a>(table: &'a Table, column: usize) -> impl Fn(usize) -> Key<'a> {
    let (values, is_spelled_alike) = (table.values(), table.is_spelled_alike(column));
    move |row| {
        let value = values[[row, column]];
        let bits = if value == 0.0 { 0 } else { value.to_bits() };
        (
            bits,
            if is_spelled_alike {
                None
            } else {
                table.label(row, column)
            },
        )
    }
}

/// A map from a cell's key. With the few keys of a category, bisection is quicker than hashing.
#[derive(Default)]
pub(crate) struct FewKeys<'a, V>(pub(crate) Vec<(Key<'a>, V)>);

impl<'a, V> FewKeys<'a, V> {
    #[inline]
    pub(crate) fn get(&mut self, key: Key<'a>) -> Option<&mut V> {
        let first = self.0.partition_point(|entry| entry.0.0 < key.0);
        let mut same_bits = self.0[first..]
            .iter_mut()
            .take_while(|entry| entry.0.0 == key.0);
        Some(&mut same_bits.find(|entry| entry.0.1 == key.1)?.1)
    }

    pub(crate) fn insert(&mut self, key: Key<'a>, value: V) -> &V {
        let place = self.0.partition_point(|entry| entry.0.0 < key.0);
        self.0.insert(place, (key, value));
        &self.0[place].1
    }
}
