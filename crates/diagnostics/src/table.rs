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
/// A summary of more rows than this would scroll its verdict and its worst rows out of sight.
const LONG: usize = 100;
/// The rows that a long summary shows.
const WORST: usize = 20;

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
        let last = self.last_digit();
        let error = self.mcse_mean.and_then(magnitude);
        [
            printable(&self.name),
            cell(self.mean, last),
            cell(self.mcse_mean, error.map_or(last, |first| first - 1)),
            cell(self.sd, last),
            cell(self.interval.map_or(self.q5, |ends| Some(ends[0])), last),
            cell(self.q50, last),
            cell(self.interval.map_or(self.q95, |ends| Some(ends[1])), last),
            cell(self.ess_bulk, 0),
            cell(self.ess_tail, 0),
            cell(self.rhat, -3),
        ]
    }

    /// The bias of the mean and that of the sd, rounded as their neighbours among the
    /// [`cells`](Self::cells). An absent figure is `-`.
    pub fn bias_cells(&self) -> [String; 2] {
        let last = self.last_digit();
        let error = self.mcse_mean.and_then(magnitude);
        [
            cell(
                self.bias.map(|bias| bias.mean),
                error.map_or(last, |first| first - 1),
            ),
            cell(self.sd.and(self.bias).map(|bias| bias.sd), last),
        ]
    }

    /// Three digits of the spread, or down to the first digit of the standard error if that is finer.
    fn last_digit(&self) -> i32 {
        // Without an sd, the shorter side of the interval shows the detail that matters.
        let side = || Some((self.q50? - self.q5?).min(self.q95? - self.q50?));
        let error = self.mcse_mean.and_then(magnitude);
        match self.sd.or_else(side).and_then(magnitude) {
            Some(spread) => (spread - 2).min(error.unwrap_or(spread)),
            None => self.mean.or(self.q95).and_then(magnitude).unwrap_or(0) - 5,
        }
    }
}

fn cell(value: Option<f64>, last: i32) -> String {
    value.map_or("-".into(), |value| rounded(value, last))
}

/// Writes `rows` in aligned columns, with each bias after its Monte Carlo error or its sd.
fn write_table(
    f: &mut fmt::Formatter<'_>,
    rows: &[&ParameterSummary],
    ends: [String; 2],
) -> fmt::Result {
    let biased = rows.iter().any(|row| row.bias.is_some());
    let line = |cells: [String; 10], [of_mean, of_sd]: [String; 2]| {
        let mut cells = cells.to_vec();
        if biased {
            cells.insert(4, of_sd);
            cells.insert(3, of_mean);
        }
        cells
    };
    let mut header = HEADER.map(String::from);
    [header[4], header[6]] = ends;
    let header = line(header, ["bias", "sd_bias"].map(String::from));
    let mut lines = vec![(header, None)];
    lines.extend(
        rows.iter()
            .map(|row| (line(row.cells(), row.bias_cells()), row.note)),
    );
    let widths: Vec<usize> = (0..lines[0].0.len())
        .map(|column| {
            lines
                .iter()
                .map(|line| line.0[column].width())
                .fold(0, usize::max)
        })
        .collect();
    for (index, (cells, note)) in lines.iter().enumerate() {
        if index > 0 {
            writeln!(f)?;
        }
        write!(
            f,
            "{}{}",
            cells[0],
            " ".repeat(widths[0] - cells[0].width())
        )?;
        for (cell, width) in cells.iter().zip(&widths).skip(1) {
            write!(f, "  {cell:>width$}")?;
        }
        if let Some(note) = note {
            write!(f, "  {note}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.parameters.len();
        let long = count > LONG;
        if long {
            write!(f, "{}\n\n", self.verdict)?;
        }
        let rows: Vec<_> = if long && !f.alternate() {
            writeln!(
                f,
                "The worst {WORST} of {count} parameters. The summary in JSON has them all."
            )?;
            let worst = self.worst_first().into_iter().take(WORST);
            worst.map(|(column, _)| &self.parameters[column]).collect()
        } else {
            self.parameters.iter().collect()
        };
        write_table(f, &rows, self.interval_labels())?;
        if let Some(note) = &self.bias_note {
            write!(f, "\n\n{note}")?;
        }
        if !long {
            write!(f, "\n\n{}", self.verdict)?;
        }
        Ok(())
    }
}
