//! The spellings of one number.

use fast_float2::parse_partial;

/// How many digits a number has on each side of its point, and whether the first and the last are 0.
#[derive(Clone, Copy)]
pub(crate) struct Form(usize);

impl Form {
    /// That of any number that is not short and plain. No set contains it.
    const OTHER: Self = Self(0);

    /// Neither count is above 7.
    #[inline]
    fn new(whole: usize, decimals: usize, first: u8, last: u8) -> Self {
        Self(32 * whole + 4 * decimals + 2 * usize::from(first == b'0') + usize::from(last == b'0'))
    }

    pub(crate) fn has_point(self) -> bool {
        self.0 % 32 >= 4
    }
}

/// A set of forms.
#[derive(Default)]
pub(crate) struct Forms([u64; 4]);

impl Forms {
    #[inline]
    pub(crate) fn contains(&self, Form(code): Form) -> bool {
        self.0[code / 64 % 4] >> (code % 64) & 1 == 1
    }

    pub(crate) fn insert(&mut self, Form(code): Form) {
        self.0[code / 64 % 4] |= u64::from(code != Form::OTHER.0) << (code % 64);
    }
}

/// A number at the start of some bytes.
#[derive(Clone, Copy)]
pub(crate) struct Leading {
    pub(crate) number: f64,
    pub(crate) length: usize,
    pub(crate) form: Form,
}

/// The number that `bytes` start with, unless it is NaN.
#[inline]
pub(super) fn leading_number(bytes: &[u8]) -> Option<Leading> {
    short_decimal(bytes).or_else(|| {
        let (number, length) = parse_partial::<f64, _>(bytes).ok()?;
        let form = Form::OTHER;
        (!number.is_nan()).then_some(Leading {
            number,
            length,
            form,
        })
    })
}

/// The commonest spellings, `-12` and `-12.3456` with up to seven digits on each side, with no branch on the
/// sign or the decimals. The digits and 10^8 are exact in `f64`, so one division rounds correctly.
#[inline(always)]
pub(super) fn short_decimal(bytes: &[u8]) -> Option<Leading> {
    const EACH: u64 = u64::MAX / 255;
    let window = bytes.first_chunk::<24>()?;
    let sign = usize::from(window[0] == b'-');
    let (mut whole, mut point) = (0, sign);
    while point < sign + 7 && window[point].is_ascii_digit() {
        whole = 10 * whole + u64::from(window[point] - b'0');
        point += 1;
    }
    let signed = |size: f64, length: usize, decimals| Leading {
        number: f64::from_bits(size.to_bits() | (sign as u64) << 63),
        length,
        form: Form::new(point - sign, decimals, window[sign], window[length - 1]),
    };
    if window[point] != b'.' {
        let goes_on = window[point].is_ascii_alphanumeric();
        return (point > sign && !goes_on).then(|| signed(whole as i64 as f64, point, 0));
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
    Some(signed(size, end, count))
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
