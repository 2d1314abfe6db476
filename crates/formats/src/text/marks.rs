//! The evidence for which of the point and the comma is a file's decimal mark.

use super::notation::{Mark, Notation, Value};
use crate::error::shown;

/// A line, and what is said of the cell on it.
pub(crate) type Witness = (u64, String);

/// How one column uses one mark.
#[derive(Clone, Default)]
struct Usage {
    /// The first cell in which it was read as decimal.
    first: Option<Witness>,
    /// Whether in some cell it can be nothing else.
    decimal: bool,
    /// The first cell in which it was taken to separate thousands, but might not.
    assumed: Option<Witness>,
}

impl Usage {
    #[inline]
    fn note(&mut self, mark: u8, field: &[u8], line: u64) {
        if self.decimal {
            return;
        }
        let Some(at) = field.iter().position(|&byte| byte == mark) else {
            return;
        };
        let sign = field[..at]
            .iter()
            .take_while(|byte| !byte.is_ascii_digit())
            .count();
        let (whole, fraction) = (&field[sign..at], &field[at + 1..]);
        self.decimal = !(matches!(whole.len(), 1..=3)
            && whole[0] != b'0'
            && whole.iter().all(u8::is_ascii_digit)
            && fraction.len() == 3
            && fraction.iter().all(u8::is_ascii_digit));
        self.first.get_or_insert_with(|| (line, shown(field)));
    }

    fn settle(&mut self, field: &[u8], line: u64) {
        self.decimal = true;
        self.first.get_or_insert_with(|| (line, shown(field)));
    }
}

/// The points and commas in the numbers of one column.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    point: Usage,
    comma: Usage,
}

impl Marks {
    /// What `field` holds, with its mark noted.
    #[inline]
    pub(crate) fn read(&mut self, notation: &Notation, field: &[u8], line: u64) -> Value {
        let value = notation.value(field);
        if let Value::Number(_, mark) = value {
            self.note(mark, field, line);
        }
        value
    }

    #[inline]
    pub(crate) fn note(&mut self, mark: Mark, field: &[u8], line: u64) {
        match mark {
            Mark::Point => self.point.note(b'.', field, line),
            Mark::Comma => self.comma.note(b',', field, line),
            Mark::Groups { mark, certain } => self.note_groups(mark, certain, field, line),
        }
    }

    fn note_groups(&mut self, mark: char, certain: bool, field: &[u8], line: u64) {
        let witness = || (line, shown(field));
        match (mark, certain) {
            (',', true) => self.point.settle(field, line),
            ('.', true) => self.comma.settle(field, line),
            (',', false) => drop(self.comma.assumed.get_or_insert_with(witness)),
            ('.', false) => drop(self.point.assumed.get_or_insert_with(witness)),
            _ => {
                self.point.note(b'.', field, line);
                self.comma.note(b',', field, line);
            }
        }
    }

    /// Whether some number has a point that can only be decimal, and likewise a comma.
    #[inline]
    pub(crate) fn evidence(&self) -> (bool, bool) {
        (self.point.decimal, self.comma.decimal)
    }

    /// The first cell whose mark was taken to separate thousands, but might not.
    pub(crate) fn assumed(&self) -> Option<&Witness> {
        self.comma.assumed.as_ref().or(self.point.assumed.as_ref())
    }

    /// For each column whose numbers have two readings, the line and the reason.
    pub(crate) fn doubts<'a>(
        columns: impl Iterator<Item = &'a Self> + Clone,
        notation: &Notation,
        separator: u8,
    ) -> Vec<Option<Witness>> {
        let points = columns.clone().any(|column| column.point.decimal);
        let commas = columns.clone().any(|column| column.comma.decimal);
        let point_is_decimal = !commas && (points || separator != b';');
        let comma_is_decimal = commas && !points;
        let doubt = |Self { point, comma }: &Self| {
            let (line, text) = match (&point.first, &comma.first) {
                _ if notation.declared.is_some() => return None,
                (Some(point), Some(comma)) => {
                    let (early, late) = (point.min(comma), point.max(comma));
                    let problem = format!(
                        "has {}, but {} on line {}; use one decimal mark",
                        late.1, early.1, early.0
                    );
                    return Some((late.0, problem));
                }
                (Some(first), None) if !point.decimal && !point_is_decimal => first,
                (None, Some(first)) if !comma.decimal && !comma_is_decimal => first,
                _ => (comma.assumed.as_ref().filter(|_| commas))
                    .or(point.assumed.as_ref().filter(|_| points))?,
            };
            let problem = format!("has {text}, where the mark may separate decimals or thousands");
            Some((*line, problem))
        };
        columns.map(doubt).collect()
    }
}

/// The note that in `what`, the mark in `cell` was taken to separate thousands.
pub(crate) fn thousands_note(what: &str, cell: &str) -> String {
    format!("In {what}, the mark in {cell} is read as separating thousands.")
}
