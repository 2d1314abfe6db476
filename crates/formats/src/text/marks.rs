//! The evidence for which of the point and the comma is a file's decimal mark.

use super::conventions::Decimal;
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

/// The sizes of a column's numbers, for as long as each of its points may separate thousands.
#[derive(Clone, Default)]
struct Sizes {
    /// Of the numbers that have no mark and are not 0.
    wholes: usize,
    largest_whole: f64,
    /// Of those with a point, read as decimal.
    dotted: usize,
    sum: f64,
    least: Option<f64>,
    largest: f64,
}

impl Sizes {
    fn note_dotted(&mut self, size: f64) {
        self.dotted += 1;
        self.sum += size;
        self.least = Some(self.least.map_or(size, |least| least.min(size)));
        self.largest = self.largest.max(size);
    }

    /// Whether the whole numbers lie nearer to the others as thousands than as decimals, as 111 does to `2.479`.
    fn suit_thousands(&self) -> bool {
        let (Some(least), whole) = (self.least, self.largest_whole) else {
            return false;
        };
        let mean = self.sum / self.dotted as f64;
        // Among numbers with three decimals, one in a thousand is whole by chance.
        let is_chance = whole <= self.largest && 50 * self.wholes <= self.dotted;
        whole < 1000.0 && !is_chance && whole / mean > 1000.0 * least / whole
    }
}

/// The points and commas in the numbers of one column.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    point: Usage,
    comma: Usage,
    sizes: Sizes,
}

impl Marks {
    /// What `field` holds, with its mark noted.
    #[inline]
    pub(crate) fn read(&mut self, notation: &Notation, field: &[u8], line: u64) -> Value {
        let value = notation.value(field);
        if let Value::Number(number, mark) = value {
            self.note(number, mark, field, line);
        }
        value
    }

    #[inline]
    pub(crate) fn note_whole(&mut self, number: f64) {
        self.sizes.wholes += usize::from(number != 0.0);
        self.sizes.largest_whole = self.sizes.largest_whole.max(number.abs());
    }

    #[inline]
    pub(crate) fn note(&mut self, number: f64, mark: Mark, field: &[u8], line: u64) {
        match mark {
            Mark::Point if self.point.decimal => {}
            Mark::Point if !field.contains(&b'.') => self.note_whole(number),
            Mark::Point => {
                self.point.note(b'.', field, line);
                self.sizes.note_dotted(number.abs());
            }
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

    /// The decimal mark that the numbers were read with, if any has a point or a comma.
    pub(crate) fn decimal(&self) -> Option<Decimal> {
        if self.point.first.is_some() || self.comma.assumed.is_some() {
            Some(Decimal::Point)
        } else {
            (self.comma.first.is_some() || self.point.assumed.is_some()).then_some(Decimal::Comma)
        }
    }

    /// For each column whose numbers have two readings, the line and the reason.
    pub(crate) fn doubts<'a>(
        columns: impl Iterator<Item = &'a Self> + Clone,
        notation: &Notation,
        separator: u8,
    ) -> Vec<Option<Witness>> {
        let points = columns.clone().any(|column| column.point.decimal);
        let commas = columns.clone().any(|column| column.comma.decimal);
        let shown = match (points, commas) {
            (true, false) => Some(Decimal::Point),
            (false, true) => Some(Decimal::Comma),
            (true, true) => None,
            (false, false) => notation.likely,
        };
        let is_open = !points && !commas && shown.is_none();
        let point_is_decimal = shown == Some(Decimal::Point) || (is_open && separator != b';');
        let comma_is_decimal = shown == Some(Decimal::Comma);
        let doubt = |Self {
                         point,
                         comma,
                         sizes,
                     }: &Self| {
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
                (Some(first), None) if is_open && sizes.suit_thousands() => first,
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
