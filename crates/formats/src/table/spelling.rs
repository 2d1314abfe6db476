//! How a column's numbers were written, so that codes such as `038.1` and `1.10`, and long
//! identifiers, can still be told apart once they turn out to be labels.
//!
//! A program writes a column in one style: each number's shortest digits, padded with zeros to a
//! fixed width before the point and after it. Two widths then give back every spelling, and nothing
//! is kept for a row. Only the cells that break the style are recorded.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Up to this many digits, a float gives back the digits that it was read from.
const EXACT_DIGITS: usize = 15;
/// The most records for one column. Spellings that alternate need one for each row.
const MAX_RECORDS: usize = 1 << 20;

/// The widths to which one side of the point may have been padded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Padding {
    least: usize,
    most: usize,
}

impl Default for Padding {
    fn default() -> Self {
        Self {
            least: 0,
            most: EXACT_DIGITS,
        }
    }
}

impl Padding {
    /// The widths that also explain these `digits`, whose outermost is a needless zero if `padded`.
    #[inline]
    fn admitting(self, digits: usize, padded: bool) -> Option<Self> {
        let least = self.least.max(if padded { digits } else { 0 });
        let most = self.most.min(digits);
        (least <= most).then_some(Self { least, most })
    }
}

/// The spellings of one column's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spellings {
    whole: Padding,
    decimals: Padding,
    /// By a number's bits and a row, its spelling from that row on.
    #[serde(with = "as_list")]
    records: BTreeMap<(u64, usize), Box<str>>,
    /// How many different numbers have a record.
    recorded: usize,
    /// Whether there were too many to keep, and so too many for a category.
    lost: bool,
}

/// JSON's keys cannot be pairs.
mod as_list {
    use serde::{Deserialize, Deserializer, Serializer};

    type Records = std::collections::BTreeMap<(u64, usize), Box<str>>;

    pub(super) fn serialize<S: Serializer>(records: &Records, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(records)
    }

    pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Records, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().collect())
    }
}

fn digit_count(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

impl Spellings {
    /// Takes note of a bare number. At most `room` different ones are recorded.
    #[inline]
    pub(super) fn note(&mut self, row: usize, number: f64, field: &[u8], room: usize) {
        // A fraction with all of a float's digits is a measurement.
        let is_long_fraction =
            field.len() > EXACT_DIGITS + 2 && number != number as i64 as f64 && number.abs() < 1e15;
        if !is_long_fraction && !self.lost {
            self.note_digits(row, number, field, room);
        }
    }

    fn note_digits(&mut self, row: usize, number: f64, field: &[u8], room: usize) {
        let digits = field.strip_prefix(b"-").unwrap_or(field);
        let whole = digit_count(digits);
        let decimals = match &digits[whole..] {
            [] => 0,
            [b'.' | b',', fraction @ ..] if digit_count(fraction) == fraction.len() => {
                fraction.len()
            }
            // `2E10` may name a well on a plate.
            [b'e' | b'E', b'0'..=b'9', ..] => return self.record(row, number, field, room),
            // A sign, an exponent or groups of digits mark a measurement, not a code.
            _ => return,
        };
        if whole > EXACT_DIGITS {
            return self.record(row, number, field, room);
        }
        if whole + decimals > EXACT_DIGITS {
            return;
        }
        let padded = self
            .whole
            .admitting(whole.max(1), whole > 1 && digits[0] == b'0')
            .zip(
                self.decimals
                    .admitting(decimals, decimals > 0 && digits.ends_with(b"0")),
            );
        if let Some(paddings) = padded {
            (self.whole, self.decimals) = paddings;
        }
        if padded.is_none() || self.recorded_at(row, number).is_some() {
            self.record(row, number, field, room);
        }
    }

    /// Keeps `field` as the spelling of `number` from `row` on.
    pub(super) fn record(&mut self, row: usize, number: f64, field: &[u8], room: usize) {
        let before = self.recorded_at(row, number);
        if self.lost || before.is_some_and(|text| text.as_bytes() == field) {
            return;
        }
        self.recorded += usize::from(before.is_none());
        self.records.insert(
            (number.to_bits(), row),
            String::from_utf8_lossy(field).into(),
        );
        if self.recorded > room || self.records.len() > MAX_RECORDS {
            self.records.clear();
            self.lost = true;
        }
    }

    /// The spelling of `number` in `row`, if it has a record.
    #[inline]
    pub(super) fn recorded_at(&self, row: usize, number: f64) -> Option<&str> {
        let bits = number.to_bits();
        let (_, text) = self.records.range((bits, 0)..=(bits, row)).next_back()?;
        Some(text)
    }

    pub(super) fn recorded_texts(&self) -> impl Iterator<Item = &str> {
        self.records.values().map(|text| &**text)
    }

    pub(super) fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Whether zeros stand in front of some number.
    pub(super) fn has_leading_zeros(&self) -> bool {
        self.whole.least > 1 || self.recorded_texts().any(starts_with_zero)
    }

    /// The label of `number` in `row`, unless the spellings were too many to keep.
    #[inline]
    pub(super) fn label(&self, row: usize, number: f64) -> Option<Label<'_>> {
        (!self.lost).then(|| Label {
            text: self.recorded_at(row, number),
            widths: (self.whole.least, self.decimals.least),
            ..Label::of_number(number)
        })
    }
}

fn starts_with_zero(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// A cell as it was spelled, which [`Display`](fmt::Display) gives.
///
/// Labels are quick to compare. Equal labels of one column are spelled alike, but two that differ
/// may be too, so group cells by label first and then by text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label<'a> {
    bits: u64,
    text: Option<&'a str>,
    widths: (usize, usize),
}

impl<'a> Label<'a> {
    /// The label of a number that is written in its fewest digits.
    pub fn of_number(number: f64) -> Self {
        Self {
            // Adding 0 makes one label of 0 and -0.
            bits: (number + 0.0).to_bits(),
            text: None,
            widths: (0, 0),
        }
    }

    pub(super) fn of_text(boxed: f64, text: &'a str) -> Self {
        Self {
            bits: boxed.to_bits(),
            text: Some(text),
            widths: (0, 0),
        }
    }

    /// The cell's number, if it is one.
    pub fn number(&self) -> Option<f64> {
        Some(f64::from_bits(self.bits)).filter(|number| !number.is_nan())
    }

    /// Whether the spelling says more than the number does: by zeros in front, by more digits than
    /// a float holds, or by breaking the style of its column, as `1.10` does beside `1.9`.
    pub fn is_code(&self) -> bool {
        self.text.is_some() || self.widths.0 > 1
    }
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = self.text {
            return f.write_str(text);
        }
        let number = f64::from_bits(self.bits);
        let digits = number.abs().to_string();
        let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
        let sign = if number < 0.0 { "-" } else { "" };
        let [before, after] = [self.widths.0, self.widths.1].map(|width| width.min(EXACT_DIGITS));
        let point = if after + fraction.len() > 0 { "." } else { "" };
        write!(f, "{sign}{whole:0>before$}{point}{fraction:0<after$}")
    }
}
