//! A summary as text for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::{ParameterSummary, Summary};

const HEADER: [&str; 10] = [
    "parameter",
    "mean",
    "mcse",
    "sd",
    "5%",
    "50%",
    "95%",
    "ess_bulk",
    "ess_tail",
    "rhat",
];

/// `text` with the characters that could steer a terminal or reorder a line written as escapes.
///
/// ```
/// assert_eq!(diagnostics::printable("β\n"), "β\\n");
/// ```
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// The power of ten of the leading digit, if there is one.
pub fn magnitude(value: f64) -> Option<i32> {
    (value != 0.0 && value.is_finite()).then(|| value.abs().log10().floor() as i32)
}

/// `value` down to the digit worth 10^`last`, with an exponent where zeros would crowd it out.
///
/// ```
/// assert_eq!(diagnostics::rounded(1.236, -2), "1.24");
/// assert_eq!(diagnostics::rounded(-0.001, -2), "0.00");
/// ```
pub fn rounded(value: f64, last: i32) -> String {
    match magnitude(value) {
        None if value == 0.0 => "0".into(),
        None => value.to_string(),
        Some(first) if last > 4 || (last < -5 && first < -3) => {
            format!("{value:.*e}", (first - last).clamp(0, 16) as usize)
        }
        Some(_) => {
            let vanishes = value.abs() < 0.5 * 10_f64.powi(last.min(0));
            let value = if vanishes { 0.0 } else { value };
            format!("{value:.*}", (-last).clamp(0, 20) as usize)
        }
    }
}

impl ParameterSummary {
    /// The printable name, then the mean, its standard error, sd, three quantiles, bulk and tail ESS
    /// and R-hat, rounded to the digits that matter. An absent figure is `-`.
    pub fn cells(&self) -> [String; 10] {
        let cell =
            |value: Option<f64>, last| value.map_or("-".into(), |value| rounded(value, last));
        // Three digits of the sd, or down to the first digit of the standard error if that is finer.
        let error = self.mcse_mean.and_then(magnitude);
        let last = match self.sd.and_then(magnitude) {
            Some(sd) => (sd - 2).min(error.unwrap_or(sd)),
            None => self.mean.and_then(magnitude).unwrap_or(0) - 5,
        };
        [
            printable(&self.name),
            cell(self.mean, last),
            cell(self.mcse_mean, error.map_or(last, |first| first - 1)),
            cell(self.sd, last),
            cell(self.q5, last),
            cell(self.q50, last),
            cell(self.q95, last),
            cell(self.ess_bulk, 0),
            cell(self.ess_tail, 0),
            cell(self.rhat, -3),
        ]
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![(HEADER.map(String::from), None)];
        lines.extend(self.parameters.iter().map(|row| (row.cells(), row.note)));
        let widths: [usize; 10] = std::array::from_fn(|column| {
            lines
                .iter()
                .map(|line| line.0[column].width())
                .fold(0, usize::max)
        });
        for (cells, note) in &lines {
            write!(
                f,
                "{}{}",
                cells[0],
                " ".repeat(widths[0] - cells[0].width())
            )?;
            for (cell, width) in cells.iter().zip(widths).skip(1) {
                write!(f, "  {cell:>width$}")?;
            }
            match note {
                Some(note) => writeln!(f, "  {note}")?,
                None => writeln!(f)?,
            }
        }
        write!(f, "\n{}", self.verdict)
    }
}
