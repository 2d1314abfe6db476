//! The spellings of one number.

use fast_float2::parse_partial;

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

/// The whole number that `bytes` spell in at most 18 digits.
#[inline]
pub(crate) fn whole_number(bytes: &[u8]) -> Option<u64> {
    if !(1..=18).contains(&bytes.len()) {
        return None;
    }
    bytes.iter().try_fold(0, |number, byte| {
        byte.is_ascii_digit()
            .then(|| 10 * number + u64::from(byte - b'0'))
    })
}

/// A number whose digits are in groups, as in `1,234.5`.
pub(super) struct Grouped {
    pub(super) number: f64,
    /// What stands between the groups.
    pub(super) mark: char,
    /// Whether the spelling has no other meaning. `1,234` and `10.100.200.250` have one.
    pub(super) certain: bool,
}

impl Grouped {
    /// `text` has no sign.
    pub(super) fn of(text: &str) -> Option<Self> {
        let mark = text.chars().find(|c| !c.is_ascii_digit())?;
        let points: &[char] = match mark {
            ',' => &['.'],
            '.' => &[','],
            ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '\u{2019}' => &['.', ','],
            _ => return None,
        };
        let (whole, fraction) = text.split_once(points).unwrap_or((text, ""));
        let groups: Vec<_> = whole.split(mark).collect();
        let [first, middle @ .., last] = &groups[..] else {
            return None;
        };
        // In India, groups above the thousands have two digits.
        let is_group = |group: &&str| group.len() == 3 || (mark == ',' && group.len() == 2);
        let digits = format!("{}.{fraction}", groups.concat());
        let well_formed = matches!(first.len(), 1..=3)
            && !first.starts_with('0')
            && middle.iter().all(is_group)
            && last.len() == 3
            && digits.bytes().filter(|byte| !byte.is_ascii_digit()).count() == 1;
        Some(Self {
            number: digits.parse().ok().filter(|_| well_formed)?,
            mark,
            certain: !fraction.is_empty() || (mark != '.' && (mark != ',' || !middle.is_empty())),
        })
    }
}
