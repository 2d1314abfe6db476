//! What a user can say about the way a text was written.

use serde::{Deserialize, Serialize};

/// The texts that mean a missing cell, beside the empty one and any spelling of NaN.
pub const MISSING_TEXTS: [&str; 11] = [
    "NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "null", "NULL", "\\N", "?", ".",
];

/// How a text was written, where the file cannot show it. Every reader takes these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conventions {
    /// The texts that mean a missing cell, in place of [`MISSING_TEXTS`] and NaN. A number among
    /// them stands for all its spellings. An empty cell is missing anyway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Vec<String>>,
    /// The decimal mark. The other of the two then separates thousands. By default the cells decide.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,
    /// The decimal mark of a related file. It counts only if no cell shows which this file has.
    #[serde(skip)]
    pub likely_decimal: Option<Decimal>,
    /// What a line is that starts with `#` and has the fields of a row. By default it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash_lines: Option<HashLines>,
}

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

impl Decimal {
    /// The mark that then separates thousands.
    pub(super) fn thousands(self) -> char {
        match self {
            Self::Point => ',',
            Self::Comma => '.',
        }
    }
}

/// The meaning of a line that starts like a comment, but has the fields of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HashLines {
    /// It was commented out.
    Comments,
    /// Its first cell is a text such as `#rust`.
    Rows,
}
