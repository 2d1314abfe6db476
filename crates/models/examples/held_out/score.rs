//! Held-out scores of averaged predictions, with both of their errors.

use std::fmt;

use anyhow::{Context, Result};
use mc_core::{Estimate, Moments, RunFacts};
use models::Average;

/// Every fifth row, starting with the fifth, is held out.
pub(crate) fn is_held_out(row: usize) -> bool {
    row % 5 == 4
}

/// The mean of one figure for each held-out row, with the error that comes of having only these rows.
pub(crate) fn mean(figures: impl Iterator<Item = f64>) -> Result<Estimate> {
    Ok(figures.collect::<Moments>().mean()?)
}

/// A score of the predictions of all chains together.
pub(crate) struct Score {
    pub(crate) estimate: Estimate,
    /// How much another seed would move it: the jackknife over chains.
    monte_carlo_error: f64,
}

impl Score {
    pub(crate) fn of(
        chains: &[Average],
        score: impl Fn(&[f64]) -> Result<Estimate>,
    ) -> Result<Self> {
        let without = |left_out: Option<usize>| {
            let kept = (0..chains.len()).filter(|&chain| Some(chain) != left_out);
            let pooled =
                Average::pool(kept.map(|chain| &chains[chain])).context("there are no draws")?;
            score(&pooled.mean.to_vec())
        };
        let partial = (0..chains.len()).map(|chain| Ok(without(Some(chain))?.value));
        let partial: ndarray::Array1<f64> = partial.collect::<Result<_>>()?;
        Ok(Self {
            estimate: without(None)?,
            monte_carlo_error: partial.std(0.0) * (chains.len() as f64 - 1.0).sqrt(),
        })
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} (Monte Carlo {:.4})",
            shown(&self.estimate),
            self.monte_carlo_error
        )
    }
}

pub(crate) fn shown(estimate: &Estimate) -> String {
    format!("{:.4} ± {:.4}", estimate.value, estimate.standard_error)
}

/// What the run's own check says of the parameters, which is not what it would say of the predictions.
pub(crate) fn parameter_bias(facts: &RunFacts) -> String {
    match &facts.bias {
        None => "not measured".into(),
        Some(bias) if bias.unstable => {
            "not measurable, as the shadow chain went its own way".into()
        }
        Some(bias) => format!("up to {:.2} sd", bias.largest(0.0)),
    }
}
