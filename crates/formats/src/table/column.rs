//! What a column knows beyond the matrix, and how that is gathered as its cells are read.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::cell::{Interner, MISSING, UNREAD};
use super::spelling::Spellings;
use crate::MAX_LEVELS;
use crate::error::Fault;
use crate::text::{
    Decimal, Form, Forms, Leading, Mark, Marks, Notation, Unit, Value, Witness, days, without_unit,
};

/// The spellings that all columns may record together, so that a wide table costs little.
const SPELLINGS_IN_ALL: usize = 1 << 22;

/// One column of a table that came from text or from Parquet.
#[derive(Clone, Debug, Default)]
pub(super) struct Column {
    /// The distinct texts.
    pub(super) texts: Vec<String>,
    /// The line and the reason, if its numbers have two readings.
    pub(super) doubt: Option<Witness>,
    pub(super) writing: Writing,
}

/// How a column's cells were written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Writing {
    pub(super) spellings: Spellings,
    pub(super) unit: Option<Unit>,
    /// The first number whose mark was taken to separate thousands.
    pub(super) thousands: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) decimal: Option<Decimal>,
    /// The first text that was taken for a missing cell.
    pub(super) missing: Option<String>,
    /// What the cells are, if they are of a type that is not read.
    pub(super) foreign: Option<String>,
}

/// Where a cell is: its row in the whole table, and its line in the file.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) row: usize,
    pub(super) line: u64,
}

/// What a column's later cells reveal about the numbers that were stored for its earlier ones.
pub(super) enum Revision {
    /// Their decimal mark is in doubt.
    Withdrawn,
    /// In the first `rows`, what seemed numbers with a unit were texts.
    Texts {
        rows: usize,
        spellings: Spellings,
        boxed: HashMap<String, f64>,
    },
}

impl Revision {
    pub(super) fn apply(&self, row: usize, value: &mut f64) {
        match self {
            _ if value.is_nan() => {}
            Self::Withdrawn => *value = UNREAD,
            Self::Texts { rows, .. } if row >= *rows => {}
            Self::Texts {
                spellings, boxed, ..
            } => {
                let text = spellings.recorded_at(row, *value);
                *value = text.map_or(UNREAD, |text| boxed[text]);
            }
        }
    }
}

/// Turns one column's cells into the numbers and boxed texts of the matrix.
///
/// If the first cell is a date or has a unit, the column is numbers for as long as all others match it.
pub(super) struct ColumnReader {
    pub(super) marks: Marks,
    /// The forms of number from which there is nothing more to learn, so that most cells cost one test.
    known_forms: Forms,
    texts: Interner,
    writing: Writing,
    /// Whether any cell so far was not missing.
    started: bool,
    room: usize,
    revisions: Vec<Revision>,
}

impl ColumnReader {
    /// For one of `width` columns.
    pub(super) fn new(width: usize) -> Self {
        Self {
            marks: Marks::default(),
            known_forms: Forms::default(),
            texts: Interner::new(width),
            writing: Writing::default(),
            started: false,
            room: MAX_LEVELS.min(SPELLINGS_IN_ALL / width.max(1)),
            revisions: Vec::new(),
        }
    }

    pub(super) fn has_unit(&self) -> bool {
        self.writing.unit.is_some()
    }

    /// Takes note of a bare number, in a column that [has no unit](Self::has_unit).
    #[inline]
    pub(super) fn note_leading(&mut self, found: Leading, field: &[u8], place: Place) {
        if !self.known_forms.contains(found.form) {
            self.note_new_form(found.number, found.form, field, place);
        } else if !found.form.has_point() {
            self.marks.note_whole(found.number);
        }
    }

    #[inline(never)]
    fn note_new_form(&mut self, number: f64, form: Form, field: &[u8], place: Place) {
        self.note(number, Mark::Point, field, place);
        self.started = true;
        if !self.writing.spellings.has_records() && (!form.has_point() || self.marks.evidence().0) {
            self.known_forms.insert(form);
        }
    }

    #[inline]
    fn note(&mut self, number: f64, mark: Mark, field: &[u8], place: Place) {
        self.marks.note(number, mark, field, place.line);
        if !matches!(mark, Mark::Groups { .. }) {
            self.writing
                .spellings
                .note(place.row, number, field, self.room);
        }
        // Any number may now be one that has a record, which it would have to replace.
        if self.writing.spellings.has_records() {
            self.known_forms = Forms::default();
        }
    }

    /// The matrix's value for `field`. `text` decodes it, and is called only if it is no number.
    #[inline]
    pub(super) fn read<'a>(
        &mut self,
        notation: &Notation,
        field: &[u8],
        text: impl FnOnce() -> Result<Cow<'a, str>, Fault>,
        place: Place,
    ) -> Result<f64, Fault> {
        let value = match notation.value(field) {
            Value::Missing => {
                if self.writing.missing.is_none() && !field.is_empty() {
                    self.writing.missing = Some(text()?.into());
                }
                return Ok(MISSING);
            }
            Value::Number(number, mark) => {
                self.give_up_unit(place.row);
                self.note(number, mark, field, place);
                number
            }
            Value::Text => {
                let text = text()?;
                self.measure(notation, &text, place).unwrap_or_else(|| {
                    self.give_up_unit(place.row);
                    self.texts.boxed(&text)
                })
            }
        };
        self.started = true;
        Ok(value)
    }

    /// The number in `text`, if it has the unit of all the cells above it.
    fn measure(&mut self, notation: &Notation, text: &str, place: Place) -> Option<f64> {
        if self.started && !self.has_unit() {
            return None;
        }
        let (number, unit) = match days(text) {
            Some(days) => (days, Unit::Days),
            None => {
                let (digits, sign) = without_unit(text)?;
                let value = self.marks.read(notation, digits.as_bytes(), place.line);
                (value.number()?, Unit::Sign(sign))
            }
        };
        if *self.writing.unit.get_or_insert_with(|| unit.clone()) != unit {
            return None;
        }
        self.writing
            .spellings
            .record(place.row, number, text.as_bytes(), self.room);
        Some(number)
    }

    /// Makes texts of the numbers with a unit above `row`, if there were any.
    #[inline]
    fn give_up_unit(&mut self, row: usize) {
        if self.has_unit() {
            self.writing.unit = None;
            let spellings = std::mem::take(&mut self.writing.spellings);
            let boxed = spellings
                .recorded_texts()
                .map(|text| (text.into(), self.texts.boxed(text)));
            let boxed = boxed.collect();
            self.revisions.push(Revision::Texts {
                rows: row,
                spellings,
                boxed,
            });
            self.marks = Marks::default();
        }
    }

    #[cfg(feature = "parquet")]
    pub(super) fn set_foreign(&mut self, what: String) {
        self.writing.foreign = Some(what);
    }

    /// The column, and the revisions that its stored numbers need, in order.
    pub(super) fn finish(mut self, doubt: Option<Witness>) -> (Column, Vec<Revision>) {
        self.revisions
            .extend(doubt.as_ref().map(|_| Revision::Withdrawn));
        self.writing.thousands = self.marks.assumed().map(|witness| witness.1.clone());
        self.writing.decimal = self.marks.decimal().filter(|_| doubt.is_none());
        let column = Column {
            texts: self.texts.into_texts(),
            doubt,
            writing: self.writing,
        };
        (column, self.revisions)
    }
}
