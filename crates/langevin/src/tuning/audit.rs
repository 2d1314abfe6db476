//! The check of a finished run against every row.
//!
//! The shadow sees only the rows that the run picks. A row that is flat at the mode can still cut off one side of
//! the posterior, and if it is seldom picked then chain and shadow pass through that wall together.

use mc_core::{Bias, Draws};
use ndarray::{Array2, aview1};

use super::Plan;
use crate::Potential;
use crate::laplace::sensitivity;

/// The most draws that stand for the run's reach.
const POINTS: usize = 8;
/// A row that is picked this often is met many times even if it acts on only a fiftieth of the posterior.
const WELL_MET: f64 = 500.0;

impl Plan {
    /// Reads every row of `potential` out to the most extreme of `draws`, and compares its departure from its
    /// control variate with its chance of being picked. Returns the row, counted from 0, that could move the
    /// result furthest beyond half the tolerance without the run having met it; the bias of `draws` is then marked
    /// as not measured.
    pub fn audit(&mut self, potential: &dyn Potential, draws: &mut Draws) -> Option<usize> {
        let (rows, chains) = (potential.rows(), draws.chains().len() as u32);
        let facts = &mut draws.facts;
        let extremes = std::mem::take(&mut facts.extremes);
        let extremes = &extremes[..extremes.len().min(POINTS)];
        // A step picks a batch, whatever it then evaluates.
        let picks = facts.sampling.steps as f64 * self.batch_size as f64;
        let chance = |row| self.estimator.chance(row, rows);
        let seldom: Vec<usize> = (0..rows)
            .filter(|&row| chance(row) * picks < WELL_MET)
            .collect();
        if self.batch_size >= rows || extremes.is_empty() || seldom.is_empty() {
            return None;
        }
        let mut directions = Array2::zeros((extremes.len(), self.centre.len()));
        for (mut direction, point) in directions.rows_mut().into_iter().zip(extremes) {
            direction.assign(
                &((&aview1(point) - &aview1(&self.centre)) / (extremes.len() as f64).sqrt()),
            );
        }
        let (sizes, visited) = sensitivity::far(potential, &self.centre, &directions, &seldom);
        self.rows_visited += visited;
        // A row cannot move the posterior by more than its own gradient, nor widen it by more than its noise does.
        let noise = self.wishes.method.noise_bias(self.curvatures) * self.step_size
            / self.batch_size as f64;
        let harm = |(row, size): (usize, f64)| {
            (
                row,
                size.min(noise * size * size / self.estimator.chance(row, rows)),
            )
        };
        let (row, harm) =
            (seldom.into_iter().zip(sizes).map(harm)).max_by(|a, b| a.1.total_cmp(&b.1))?;
        if harm <= 0.5 * self.wishes.tolerance {
            return None;
        }
        tracing::debug!(row, harm, "a row that matters was seldom met");
        facts.bias = Some(Bias {
            unstable: true,
            tolerance: self.wishes.tolerance,
            chains,
            ..Bias::default()
        });
        Some(row)
    }
}
