//! A response whose classes have an order.

use mc_core::special::logistic;
use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::{Array2, ArrayView2};

use super::{Location, Rules, total};
use crate::predictive::{Noise, Prediction};

pub(super) struct Ordinal;

/// The cut that comes nearest to halving the rows, and the log odds of lying above it.
pub(crate) fn anchor(observations: &Observations) -> (usize, f64) {
    let mut counts = [0.0; models::Ordinal::MOST_CLASSES];
    for (row, &class) in observations.responses.iter().enumerate() {
        counts[class as usize] += observations.weight(row);
    }
    let (all, mut below) = (total(observations, |_| 1.0), 0.0);
    let last = counts.iter().rposition(|&count| count > 0.0).unwrap_or(0);
    let odds = counts[..last].iter().map(|count| {
        below += count;
        ((all - below + 0.5) / (below + 0.5)).ln()
    });
    odds.enumerate()
        .min_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        .unwrap_or_default()
}

impl Rules for Ordinal {
    fn likelihood(&self, classes: usize, gap: LogNormal) -> AnyLikelihood {
        models::Ordinal {
            classes,
            anchor: 0,
            gap,
        }
        .into()
    }

    fn likelihood_of(
        &self,
        observations: &Observations,
        classes: usize,
        gap: LogNormal,
    ) -> AnyLikelihood {
        models::Ordinal {
            classes,
            anchor: anchor(observations).0,
            gap,
        }
        .into()
    }

    fn locate(&self, observations: &Observations, _: bool) -> Result<Location, String> {
        let centre = anchor(observations).1 - super::mean_offset(observations);
        Ok(Location {
            origin: centre,
            centre,
            ..Location::LOGARITHMIC
        })
    }

    /// The first cut is 0, and the extras are the gaps that follow it.
    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, _: f64) -> Option<Prediction> {
        let gaps = noise.extras.nrows();
        let mut chances = Array2::zeros((gaps + 2, eta.ncols()));
        for (draw, &eta) in eta.iter().enumerate() {
            let mut cut = -eta;
            chances[[0, draw]] = logistic(cut);
            for (k, gap) in noise.extras.column(draw).iter().enumerate() {
                chances[[k + 1, draw]] = logistic(cut + gap) * logistic(-cut) * -(-gap).exp_m1();
                cut += gap;
            }
            chances[[gaps + 1, draw]] = logistic(-cut);
        }
        Prediction::of_classes(&chances)
    }

    fn mean(&self, _: f64, _: f64) -> Option<f64> {
        None
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("odds ratio")
    }
}
