//! The line that says how a file was read.

use std::fmt;

/// The most names that one part of the line spells out.
const SHOWN: usize = 8;

/// One line on how a file was read: what it holds, which columns took which role, and what was
/// left out.
///
/// ```
/// let mut reading = formats::Reading::of("3 rows");
/// reading.list("numbers", ["age", "dose"]);
/// reading.leave_out(["id"]);
/// assert_eq!(reading.to_string(), "Read 3 rows; numbers: age, dose; left out: id.");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Reading {
    parts: Vec<String>,
    left_out: Vec<String>,
}

impl Reading {
    /// Starts the line with what was read, such as `3 rows`.
    pub fn of(what: impl Into<String>) -> Self {
        Self {
            parts: vec![what.into()],
            left_out: Vec::new(),
        }
    }

    /// Adds a remark, such as `directed`.
    pub fn add(&mut self, part: impl Into<String>) {
        self.parts.push(part.into());
    }

    /// Adds the columns that took `role`, if any did.
    pub fn list(&mut self, role: &str, names: impl IntoIterator<Item: Into<String>>) {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if !names.is_empty() {
            self.add(format!("{role}: {}", listed(&names)));
        }
    }

    /// Adds to what was left out.
    pub fn leave_out(&mut self, items: impl IntoIterator<Item: Into<String>>) {
        self.left_out.extend(items.into_iter().map(Into::into));
    }
}

fn listed(names: &[String]) -> String {
    let shown = names.iter().take(SHOWN).map(|name| format!("{name:.80}"));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Read {}", self.parts.join("; "))?;
        if !self.left_out.is_empty() {
            write!(f, "; left out: {}", listed(&self.left_out))?;
        }
        f.write_str(".")
    }
}
