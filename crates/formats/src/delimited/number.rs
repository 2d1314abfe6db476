//! Numbers with a decimal point or comma, and the evidence for which of the two a file uses.

use fast_float2::{parse, parse_partial};

use crate::error::excerpt;

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Value {
    /// A number with a decimal point, or with no mark.
    Plain(f64),
    /// A number with a decimal comma.
    Comma(f64),
    Missing,
    Text,
}

impl Value {
    #[inline]
    pub(crate) fn of(field: &[u8]) -> Self {
        match parse::<f64, _>(field) {
            Ok(number) if number.is_nan() => Self::Missing,
            Ok(number) => Self::Plain(number),
            Err(_) => Self::respelled(field),
        }
    }

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Plain(_) | Self::Comma(_))
    }

    /// Allows a decimal comma, a typographic minus and padding outside ASCII.
    fn respelled(field: &[u8]) -> Self {
        let Ok(text) = str::from_utf8(field).map(str::trim) else {
            return Self::Text;
        };
        if ["", "NA", "N/A", "n/a", "#N/A", "?"].contains(&text) {
            return Self::Missing;
        }
        let (sign, digits) = text
            .strip_prefix('\u{2212}')
            .map_or((1.0, text), |rest| (-1.0, rest));
        let mut buffer = [0; 64];
        let Some(copy) = buffer.get_mut(..digits.len()) else {
            return Self::Text;
        };
        copy.copy_from_slice(digits.as_bytes());
        let comma = copy.iter().position(|&byte| byte == b',');
        if let Some(at) = comma {
            copy[at] = b'.';
        }
        match parse::<f64, _>(&*copy) {
            Ok(number) if comma.is_some() => Self::Comma(sign * number),
            Ok(number) => Self::Plain(sign * number),
            Err(_) => Self::Text,
        }
    }
}

/// The number that `bytes` start with, unless it is NaN, and its length.
#[inline]
pub(super) fn leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    short_decimal(bytes).or_else(|| {
        parse_partial::<f64, _>(bytes)
            .ok()
            .filter(|(number, _)| !number.is_nan())
    })
}

/// The commonest spelling, `-12.3456` with up to seven digits on each side, with no branch on the
/// sign or the decimals. The digits and 10^8 are exact in `f64`, so one division rounds correctly.
#[inline]
fn short_decimal(bytes: &[u8]) -> Option<(f64, usize)> {
    const EACH: u64 = u64::MAX / 255;
    let window = bytes.first_chunk::<24>()?;
    let sign = usize::from(window[0] == b'-');
    let (mut whole, mut point) = (0, sign);
    while point < sign + 7 && window[point].is_ascii_digit() {
        whole = 10 * whole + u64::from(window[point] - b'0');
        point += 1;
    }
    if window[point] != b'.' {
        return None;
    }
    let digits = u64::from_le_bytes(*window[point + 1..].first_chunk()?) ^ (0x30 * EACH);
    let others = (digits | digits.wrapping_add(0x76 * EACH)) & (0x80 * EACH);
    let count = others.trailing_zeros() as usize / 8;
    let end = point + 1 + count;
    if !(1..8).contains(&count) || window[end].eq_ignore_ascii_case(&b'e') {
        return None;
    }
    // Neighbours merge into numbers of two digits, then four, then eight.
    let ones = digits & ((1 << (8 * count)) - 1);
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    let eights = (fours * 10_000 + (fours >> 32)) & 0xffff_ffff;
    let size = (whole * 100_000_000 + eights) as i64 as f64 / 1e8;
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), end))
}

/// How one column uses one mark.
#[derive(Clone, Default)]
struct Usage {
    /// The first cell with the mark, and its line.
    first: Option<(u64, String)>,
    /// Whether in some cell the mark cannot be a thousands separator.
    decimal: bool,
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
            && fraction.len() == 3
            && fraction.iter().all(u8::is_ascii_digit));
        self.first
            .get_or_insert_with(|| (line, excerpt(&String::from_utf8_lossy(field))));
    }
}

/// Reads the fields of one column, keeping track of its decimal marks.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    point: Usage,
    comma: Usage,
}

impl Marks {
    #[inline]
    pub(crate) fn read(&mut self, field: &[u8], line: u64) -> Value {
        let value = Value::of(field);
        match value {
            Value::Plain(_) => self.note_plain(field, line),
            Value::Comma(_) => self.comma.note(b',', field, line),
            Value::Missing | Value::Text => {}
        }
        value
    }

    #[inline]
    pub(super) fn note_plain(&mut self, field: &[u8], line: u64) {
        self.point.note(b'.', field, line);
    }

    /// For each column whose marks may be thousands separators, the line and the reason.
    pub(crate) fn doubts(columns: &[Self], separator: u8) -> Vec<Option<(u64, String)>> {
        let points = columns.iter().any(|column| column.point.decimal);
        let commas = columns.iter().any(|column| column.comma.decimal);
        let point_is_decimal = !commas && (points || separator != b';');
        let comma_is_decimal = commas && !points;
        let doubt = |column: &Self| {
            let (line, text) = match (&column.point.first, &column.comma.first) {
                (Some(point), Some(comma)) => {
                    let (early, late) = (point.min(comma), point.max(comma));
                    return Some((
                        late.0,
                        format!(
                            "has {}, but {} on line {}; use one decimal mark and no thousands separators",
                            late.1, early.1, early.0
                        ),
                    ));
                }
                (Some(first), None) if !column.point.decimal && !point_is_decimal => first,
                (None, Some(first)) if !column.comma.decimal && !comma_is_decimal => first,
                _ => return None,
            };
            Some((
                *line,
                format!(
                    "has {text}, where the mark may separate decimals or thousands; remove thousands separators, or write decimals with a fourth digit"
                ),
            ))
        };
        columns.iter().map(doubt).collect()
    }
}
