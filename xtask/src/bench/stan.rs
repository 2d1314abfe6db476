//! A run of Stan's NUTS, scaled to the ESS at which whole fits are compared.

use diagnostics::Summary;
use serde::Deserialize;

pub(super) const ESS: f64 = 1000.0;

/// The least of the bulk and tail ESS over all that varies.
pub(super) fn least_ess(summary: &Summary) -> f64 {
    let rows = summary.parameters.iter();
    let sizes = rows.flat_map(|row| [row.ess_bulk, row.ess_tail]);
    sizes.flatten().fold(f64::INFINITY, f64::min)
}

#[derive(Deserialize)]
pub(super) struct StanRun {
    pub(super) seconds: f64,
    warmup: f64,
    draws: f64,
}

impl StanRun {
    /// What it would take to reach [`ESS`] after the same warm-up, given the `summary` of its draws.
    pub(super) fn seconds_to_ess(&self, summary: &Summary) -> f64 {
        self.seconds * (self.warmup + self.draws * ESS / least_ess(summary))
            / (self.warmup + self.draws)
    }
}
