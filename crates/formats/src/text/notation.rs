//! Whether a field is a number, missing or text.

use fast_float2::parse;

use super::conventions::{Conventions, Decimal, MISSING_TEXTS};
use super::number::Grouped;

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Value {
    Number(f64, Mark),
    Missing,
    Text,
}

/// The punctuation of a number.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    /// A decimal point, or nothing.
    Point,
    Comma,
    /// Thousands are set off by `mark`. Unless that is `certain`, it was inferred from the file.
    Groups {
        mark: char,
        certain: bool,
    },
}

impl Value {
    pub(crate) fn number(self) -> Option<f64> {
        match self {
            Self::Number(number, _) => Some(number),
            Self::Missing | Self::Text => None,
        }
    }

    pub(crate) fn is_number(self) -> bool {
        self.number().is_some()
    }
}

/// How one file writes numbers and missing cells.
#[derive(Clone, Default)]
pub(crate) struct Notation {
    /// In place of the usual ones.
    missing_texts: Option<Vec<String>>,
    missing_numbers: Vec<f64>,
    /// What the user said the decimal mark is.
    pub(super) declared: Option<Decimal>,
    /// What it is taken to be if no cell shows it.
    pub(super) likely: Option<Decimal>,
    /// The point or comma that separates thousands, where that is known.
    pub(super) thousands: Option<char>,
}

impl Notation {
    pub(crate) fn new(conventions: &Conventions) -> Self {
        let mut notation = Self {
            declared: conventions.decimal,
            likely: conventions.likely_decimal,
            thousands: conventions.decimal.map(Decimal::thousands),
            ..Self::default()
        };
        if let Some(texts) = &conventions.missing {
            let numbers = texts.iter().map(|text| notation.value(text.as_bytes()));
            notation.missing_numbers = numbers.filter_map(Value::number).collect();
            notation.missing_texts = Some(texts.iter().map(|text| text.trim().into()).collect());
        }
        notation
    }

    /// Whether whatever parses as a float is that number.
    pub(crate) fn is_plain(&self) -> bool {
        self.missing_numbers.is_empty() && self.thousands != Some('.')
    }

    /// Whether `number` stands for a missing cell.
    #[inline]
    pub(crate) fn is_missing_number(&self, number: f64) -> bool {
        self.missing_numbers.contains(&number)
    }

    #[inline]
    pub(crate) fn value(&self, field: &[u8]) -> Value {
        let value = match parse::<f64, _>(field) {
            Ok(number) if !number.is_nan() && self.thousands != Some('.') => {
                Value::Number(number, Mark::Point)
            }
            _ => self.respelled(field),
        };
        match value {
            Value::Number(number, _) if self.is_missing_number(number) => Value::Missing,
            _ => value,
        }
    }

    fn is_missing_text(&self, text: &str) -> bool {
        text.is_empty()
            || match &self.missing_texts {
                Some(texts) => texts.iter().any(|own| own == text),
                None => MISSING_TEXTS.contains(&text) || parse(text).is_ok_and(f64::is_nan),
            }
    }

    /// Allows a decimal comma, groups of digits, a typographic minus and padding outside ASCII.
    fn respelled(&self, field: &[u8]) -> Value {
        let Ok(text) = str::from_utf8(field).map(str::trim) else {
            return Value::Text;
        };
        if self.is_missing_text(text) {
            return Value::Missing;
        }
        let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
            Some(rest) => (-1.0, rest),
            None => (1.0, text.strip_prefix('+').unwrap_or(text)),
        };
        match self.unsigned(digits) {
            Some((number, mark)) if !number.is_nan() && !digits.starts_with(['-', '+']) => {
                Value::Number(sign * number, mark)
            }
            _ => Value::Text,
        }
    }

    fn unsigned(&self, digits: &str) -> Option<(f64, Mark)> {
        let is_decimal = |mark| self.declared.is_none() || self.thousands != Some(mark);
        let plain = with_decimal_mark(digits);
        // Most cells are settled here, without the cost of looking for groups.
        let may_be_grouped = plain.is_none() || self.thousands.is_some_and(|c| digits.contains(c));
        if may_be_grouped
            && digits.starts_with(|c: char| c.is_ascii_digit())
            && let Some(Grouped {
                number,
                mark,
                certain,
            }) = Grouped::of(digits)
        {
            let is_ruled_out = self.declared.is_some() && ",.".contains(mark) && is_decimal(mark);
            if self.thousands == Some(mark) || (certain && !is_ruled_out) {
                return Some((number, Mark::Groups { mark, certain }));
            }
        }
        plain.filter(|&(_, mark)| match mark {
            Mark::Comma => is_decimal(','),
            _ => is_decimal('.') || !digits.contains('.'),
        })
    }
}

fn with_decimal_mark(digits: &str) -> Option<(f64, Mark)> {
    let Some(comma) = digits.find(',') else {
        return Some((parse(digits).ok()?, Mark::Point));
    };
    let mut buffer = [0; 64];
    let copy = buffer.get_mut(..digits.len())?;
    copy.copy_from_slice(digits.as_bytes());
    copy[comma] = b'.';
    Some((parse(&*copy).ok()?, Mark::Comma))
}
