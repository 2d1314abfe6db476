//! Central intervals of any probability.

use mc_core::Draws;

use crate::Summary;
use crate::columns::{each_column, views};

/// The quantile of values in rising order, interpolated as R's default is. It is NaN if there are none.
///
/// ```
/// assert_eq!(diagnostics::quantile_of_sorted(&[1.0, 2.0, 4.0], 0.75), 3.0);
/// ```
pub fn quantile_of_sorted(sorted: &[f64], probability: f64) -> f64 {
    let rank = probability.clamp(0.0, 1.0) * sorted.len().saturating_sub(1) as f64;
    let at = |rank: f64| sorted.get(rank as usize).copied().unwrap_or(f64::NAN);
    at(rank.floor()) + rank.fract() * (at(rank.ceil()) - at(rank.floor()))
}

impl Summary {
    /// The probability between a row's `q5` and `q95`.
    pub const USUAL_LEVEL: f64 = 0.9;

    /// Gives each row the central `interval` that holds the share `level` of its draws, which the table then shows.
    /// A row's draws are those at its place in the first of `sources` that is wide enough.
    pub fn set_level(&mut self, level: f64, sources: &[&Draws]) {
        self.level = Some(level);
        if level == Self::USUAL_LEVEL {
            let usual = |row: &mut crate::ParameterSummary| {
                row.interval = row.q5.zip(row.q95).map(Into::into)
            };
            return self.parameters.iter_mut().for_each(usual);
        }
        for draws in sources.iter().rev() {
            let intervals = each_column(&views(draws), |_, chains| {
                let mut values = chains.concat();
                values.sort_unstable_by(f64::total_cmp);
                [0.5 - 0.5 * level, 0.5 + 0.5 * level]
                    .map(|probability| quantile_of_sorted(&values, probability))
            });
            for (row, interval) in self.parameters.iter_mut().zip(intervals) {
                row.interval = row.q50.map(|_| interval);
            }
        }
    }

    /// The shares below the two ends of the intervals that the table shows, such as `5%` and `95%`.
    pub fn interval_labels(&self) -> [String; 2] {
        let level = self.level.unwrap_or(Self::USUAL_LEVEL);
        [-level, level].map(|reach| format!("{}%", ((50.0 + 50.0 * reach) * 1e9).round() / 1e9))
    }
}
