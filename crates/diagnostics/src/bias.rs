//! A sampler's measured bias, set beside each parameter's estimates.

use mc_core::{Bias, Statistic};
use serde::{Deserialize, Serialize};

/// How far the sampler's bias is estimated to move a parameter's mean and sd, in the parameter's own
/// units. More draws shrink the Monte Carlo error, but not this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterBias {
    /// The sampler's mean less the target's.
    pub mean: f64,
    /// The standard error of that.
    pub mean_error: f64,
    /// The sampler's sd less the target's.
    pub sd: f64,
    /// The standard error of that.
    pub sd_error: f64,
}

impl ParameterBias {
    /// The bias of the parameter in `column`, whose draws have the standard deviation `sd`.
    pub(crate) fn new(bias: &Bias, column: usize, sd: f64) -> Option<Self> {
        let at = |figures: &[f64]| figures.get(column).copied().unwrap_or(0.0);
        let target_sd = sd / (1.0 + at(&bias.sd));
        (column < bias.parameters()).then(|| Self {
            mean: at(&bias.mean) * target_sd,
            mean_error: at(&bias.mean_error) * target_sd,
            sd: at(&bias.sd) * target_sd,
            sd_error: at(&bias.sd_error) * target_sd,
        })
    }
}

/// Whether the figures are those of the columns called `names`. They are not if the draws are of
/// quantities derived from those that the sampler moved. A last column of log densities has none.
pub(crate) fn is_by_column(bias: &Bias, names: &[String]) -> bool {
    let extra = names
        .last()
        .is_some_and(|name| name == Statistic::LogDensity.name());
    bias.is_measured()
        && [names.len(), names.len() - usize::from(extra)].contains(&bias.parameters())
}

/// What must be said of a bias that the table's rows cannot show. Figures for other quantities are left
/// out, since a small bias in a network's weights says nothing of its predictions.
pub(crate) fn note(bias: &Bias, names: &[String]) -> Option<String> {
    (!is_by_column(bias, names)).then(|| {
        "The sampler's bias was not measured for these quantities, and their errors leave it out.".into()
    })
}
