//! A weighted sample of a potential's rows that stands for all of them.

use std::ops::Range;

use mc_core::Stream;
use ndarray::Array2;

use crate::{Batch, Potential};

/// The share of a sample that is spread evenly, in case a row's importance was misjudged.
const EVEN_SHARE: f64 = 0.1;

/// Probabilities for the rows, mostly in proportion to their `sensitivities`.
pub(crate) fn importance(mut sensitivities: Vec<f64>) -> Vec<f64> {
    // One row cannot hold more than a whole direction, so a larger figure is an artefact of a rough guess.
    sensitivities
        .iter_mut()
        .for_each(|size| *size = if *size < 2.0 { size.max(0.0) } else { 2.0 });
    let (total, rows) = (
        sensitivities.iter().sum::<f64>(),
        sensitivities.len() as f64,
    );
    let share = |size: f64| {
        if total > 0.0 {
            size / total
        } else {
            1.0 / rows
        }
    };
    sensitivities
        .iter_mut()
        .for_each(|size| *size = (1.0 - EVEN_SHARE) * share(*size) + EVEN_SHARE / rows);
    sensitivities
}

/// Its gradient and Hessian are unbiased for the whole's. It has no values.
pub(crate) struct Subset<'a> {
    whole: &'a dyn Potential,
    rows: Vec<usize>,
    weights: Vec<f64>,
}

impl<'a> Subset<'a> {
    /// Just these `rows`, each counted once.
    pub(crate) fn of(whole: &'a dyn Potential, rows: Vec<usize>) -> Self {
        Self {
            whole,
            weights: vec![1.0; rows.len()],
            rows,
        }
    }

    /// Takes each row with the chance that `chance` gives it, or 1 if that is more.
    pub(crate) fn draw(
        whole: &'a dyn Potential,
        chance: impl Fn(usize) -> f64,
        rng: &mut Stream,
    ) -> Self {
        let taken = (0..whole.rows()).filter(|&row| rng.uniform() < chance(row));
        let (rows, weights) = taken.map(|row| (row, chance(row).min(1.0).recip())).unzip();
        Self {
            whole,
            rows,
            weights,
        }
    }
}

impl Potential for Subset<'_> {
    fn dimension(&self) -> usize {
        self.whole.dimension()
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.whole.add_prior(theta, gradient)
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.whole
            .add_row(theta, self.rows[row], weight * self.weights[row], gradient);
        f64::NAN
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.whole.add_batch(
            theta,
            Batch {
                rows: &self.rows[rows.clone()],
                weights: &self.weights[rows],
            },
            gradient,
        );
        f64::NAN
    }

    fn bulk_cost(&self) -> Option<usize> {
        self.whole.bulk_cost()
    }

    fn batch_hessian(&self, theta: &[f64], batch: Batch<'_>) -> Option<Array2<f64>> {
        let own = batch
            .rows
            .iter()
            .zip(batch.weights)
            .map(|(&row, weight)| (self.rows[row], weight * self.weights[row]));
        let (rows, weights): (Vec<_>, Vec<_>) = own.unzip();
        self.whole.batch_hessian(
            theta,
            Batch {
                rows: &rows,
                weights: &weights,
            },
        )
    }
}
