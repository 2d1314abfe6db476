//! Cells that are not numbers, held in the matrix as NaNs whose payload says what they are.

use std::collections::HashMap;

use crate::{MAX_LEVELS, MAX_TEXTS};

const QUIET_NAN: u64 = 0x7ff8 << 48;
const FIRST_TEXT: u64 = QUIET_NAN + 2;
/// The bytes of distinct text that one column keeps: this many, or so many for each text that it has room for.
const TEXT_BYTES: usize = 1 << 20;
const BYTES_EACH: usize = 64;
/// The distinct texts that all columns may keep together, so that a wide table costs little.
const TEXTS_IN_ALL: usize = 1 << 25;

pub(super) const MISSING: f64 = f64::from_bits(QUIET_NAN);
pub(super) const UNREAD: f64 = f64::from_bits(QUIET_NAN + 1);

/// What one cell of a [`Table`](crate::Table) holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// A number, which may be infinite but is never NaN. It may have had a [unit](crate::Table::unit).
    Number(f64),
    /// Anything else that was written.
    Text(&'a str),
    /// Empty, NaN, or one of [`MISSING_TEXTS`](crate::MISSING_TEXTS) or the texts given in their place.
    Missing,
    /// A text past its column's [`MAX_TEXTS`], a number in a column with ambiguous marks, or a value
    /// of a type that is not read.
    Unread,
}

impl<'a> Cell<'a> {
    /// `texts` is absent for a matrix of plain numbers, whose NaNs may have any payload.
    pub(super) fn unbox(value: f64, texts: Option<&'a [String]>) -> Self {
        let bits = value.to_bits();
        match texts {
            _ if !value.is_nan() => Self::Number(value),
            Some(texts) if bits != QUIET_NAN => {
                let text = bits
                    .checked_sub(FIRST_TEXT)
                    .and_then(|index| texts.get(index as usize));
                text.map_or(Self::Unread, |text| Self::Text(text))
            }
            _ => Self::Missing,
        }
    }
}

/// The distinct texts of one column, bounded so that a column of identifiers costs little.
pub(super) struct Interner {
    indices: HashMap<String, u64>,
    bytes: usize,
    room: usize,
}

impl Interner {
    /// For one of `width` columns.
    pub(super) fn new(width: usize) -> Self {
        Self {
            indices: HashMap::new(),
            bytes: 0,
            room: (TEXTS_IN_ALL / width.max(1)).clamp(MAX_LEVELS, MAX_TEXTS),
        }
    }

    pub(super) fn boxed(&mut self, text: &str) -> f64 {
        let next = self.indices.len();
        let index = match self.indices.get(text) {
            Some(&index) => index,
            None if next >= self.room || self.bytes >= TEXT_BYTES.max(BYTES_EACH * self.room) => {
                return UNREAD;
            }
            None => {
                self.bytes += text.len();
                self.indices.insert(text.into(), next as u64);
                next as u64
            }
        };
        f64::from_bits(FIRST_TEXT + index)
    }

    /// The texts in order of first appearance.
    pub(super) fn into_texts(self) -> Vec<String> {
        let mut texts: Vec<_> = self.indices.into_iter().collect();
        texts.sort_unstable_by_key(|&(_, index)| index);
        texts.into_iter().map(|(text, _)| text).collect()
    }
}
