//! Numbers that are written with a unit, and dates.

use std::fmt;

use chrono::{FixedOffset, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

const CURRENCY_SIGNS: &str = "$€£¥￥₹₩₽₺₪₫₴₦฿¢";
const CURRENCY_CODES: [&str; 8] = ["USD", "EUR", "GBP", "CHF", "JPY", "CNY", "CAD", "AUD"];
const LONGEST_UNIT: usize = 12;
const SECONDS_A_DAY: f64 = 86_400.0;

/// What all the numbers of a column were written with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// ISO dates, as days since 1970-01-01. A time of day is a fraction, in UTC if it has a zone.
    Days,
    /// A unit, a currency or a percent sign. The numbers are as written, so `10%` is 10.
    Sign(String),
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Days => "days since 1970-01-01",
            Self::Sign(sign) => sign,
        })
    }
}

/// The days from 1970-01-01 to an ISO date such as `2024-01-31` or `2024-01-31T12:00:00Z`.
pub(crate) fn days(text: &str) -> Option<f64> {
    let (date, time) = text.split_at_checked(10)?;
    if !matches!(
        date.as_bytes(),
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]
    ) {
        return None;
    }
    let days = f64::from(date.parse::<NaiveDate>().ok()?.to_epoch_days());
    if time.is_empty() {
        return Some(days);
    }
    let time = time.strip_prefix(['T', ' '])?;
    let (clock, zone) = time.split_at(time.find(['Z', 'U', '+', '-']).unwrap_or(time.len()));
    let offset = match zone {
        "" | "Z" | "UTC" => Ok(FixedOffset::east_opt(0)?),
        _ if zone.len() == 3 => format!("{zone}:00").parse(),
        _ => zone.parse(),
    };
    let elapsed = clock.trim_end().parse::<NaiveTime>().ok()? - NaiveTime::MIN;
    let seconds = elapsed.as_seconds_f64() - f64::from(offset.ok()?.local_minus_utc());
    Some(days + seconds / SECONDS_A_DAY)
}

/// Whether `number` spells a day from 1900 to 2099, as 20240131 does.
pub(crate) fn is_compact_date(number: f64) -> bool {
    let digits = number as u32;
    (19e6..21e6).contains(&number)
        && number.fract() == 0.0
        && NaiveDate::from_ymd_opt((digits / 10_000) as i32, digits / 100 % 100, digits % 100)
            .is_some()
}

/// Whether `text` is three groups of digits, or two and a month's name, as dates are in any
/// country's order.
pub fn resembles_date(text: &str) -> bool {
    let groups = text.split(['/', '.', '-', ' ', ',']);
    let groups: Vec<_> = groups.filter(|group| !group.is_empty()).take(3).collect();
    let is_number = |group: &str| {
        matches!(group.len(), 1 | 2 | 4) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_part = |group: &&str| is_number(group) || group.parse::<chrono::Month>().is_ok();
    groups.len() == 3 && groups.iter().all(is_part) && is_number(groups[2])
}

/// Cuts `-$1,200` or `71 kg` into what may be a number, and its currency or unit.
pub(crate) fn without_unit(text: &str) -> Option<(String, String)> {
    let start = text.find(|c: char| c.is_ascii_digit() || c == '.')?;
    let (before, rest) = text.split_at(start);
    let is_numeric = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'\u{2019}".contains(c);
    let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
    let is_sign = |c: &char| "-+\u{2212}".contains(*c);
    let signs: String = before.chars().filter(is_sign).collect();
    let currency = before.trim_matches(|c: char| is_sign(&c) || c.is_whitespace());
    let is_spaced = number.ends_with(char::is_whitespace);
    let fits = (currency.is_empty() || is_currency(currency))
        && (after.is_empty() || is_unit(after, is_spaced))
        && !(currency.is_empty() && after.is_empty());
    fits.then(|| (signs + number.trim_end(), [currency, after].concat()))
}

fn is_currency(text: &str) -> bool {
    let country = text.strip_suffix(|c| CURRENCY_SIGNS.contains(c));
    CURRENCY_CODES.contains(&text)
        || country
            .is_some_and(|code| code.len() <= 3 && code.bytes().all(|c| c.is_ascii_uppercase()))
}

fn is_unit(text: &str, is_spaced: bool) -> bool {
    let is_part = |c: char| c.is_alphabetic() || "%‰°/²³".contains(c) || CURRENCY_SIGNS.contains(c);
    // `5th` is a rank, and `2A` a code.
    let is_label = ["st", "nd", "rd", "th"].contains(&text)
        || matches!(text.as_bytes(), [b'A'..=b'Z'] if !is_spaced);
    let stem = text
        .strip_suffix(['2', '3'])
        .filter(|stem| stem.ends_with('m'));
    text.chars().count() <= LONGEST_UNIT && !is_label && stem.unwrap_or(text).chars().all(is_part)
}
