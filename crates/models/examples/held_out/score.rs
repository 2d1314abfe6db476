//! Held-out scores of averaged predictions, with all of their errors.

use std::fmt;

use anyhow::{Context, Result};
use mc_core::{Estimate, Moments};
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
    /// How far the step size moves it, and the standard error of that.
    bias: Option<[f64; 2]>,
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
            bias: None,
        })
    }

    /// To first order a bias is in proportion to the step, so it is twice what halving the step removes.
    pub(crate) fn with_bias_from(self, half_step: &Self) -> Self {
        let change = self.estimate.value - half_step.estimate.value;
        let error = self.monte_carlo_error.hypot(half_step.monte_carlo_error);
        Self {
            bias: Some([2.0 * change, 2.0 * error]),
            ..self
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bias = match self.bias {
            Some([bias, error]) => format!("{bias:.4} ± {error:.4}"),
            None => "not measured".into(),
        };
        write!(
            out,
            "{} (Monte Carlo {:.4}, bias {bias})",
            shown(&self.estimate),
            self.monte_carlo_error
        )
    }
}

pub(crate) fn shown(estimate: &Estimate) -> String {
    format!("{:.4} ± {:.4}", estimate.value, estimate.standard_error)
}
