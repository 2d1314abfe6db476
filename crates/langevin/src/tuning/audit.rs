//! The check of a finished run against every row.
//!
//! The shadow sees only the rows that the run picks. A row that is flat at the mode can still cut off one side of
//! the posterior, and if it is seldom picked then chain and shadow pass through that wall together.

use mc_core::{Bias, Draws, Stream};
use ndarray::{Array2, Axis, aview1};

use super::Plan;
use crate::Potential;
use crate::laplace::sensitivity;

/// The most draws that stand for the run's reach.
const POINTS: usize = 8;
/// The rows that look worst from afar, and get a closer look.
const SUSPECTS: usize = 256;
/// A law this much wider than the normal approximation is probed at about three and a half of that one's sds.
const TAILS: f64 = 2.0;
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
        let mut seldom = Vec::from_iter(0..rows);
        seldom.retain(|&row| chance(row) * picks < WELL_MET);
        if self.batch_size >= rows || extremes.is_empty() || seldom.is_empty() {
            return None;
        }
        let moves =
            Array2::from_shape_fn((extremes.len(), self.centre.len()), |(k, j)| extremes[k][j])
                - aview1(&self.centre);
        // A row cannot move the posterior by more than its own gradient, nor widen it by more than its noise does.
        let noise = self.wishes.method.noise_bias(self.curvatures) * self.step_size
            / self.batch_size as f64;
        let mut visited = 0;
        // The rows that do harm across the law of `directions` made `width` times as wide, the worst first.
        let mut harmful = |rows: &[usize], directions: &Array2<f64>, width: f64| {
            let (sizes, cost) =
                sensitivity::widened(potential, &self.centre, directions, width, rows);
            visited += cost;
            let harms = rows
                .iter()
                .zip(sizes)
                .map(|(&row, size)| (row, size.min(noise * size * size / chance(row))));
            let mut harms: Vec<_> = harms
                .filter(|row| row.1 > 0.5 * self.wishes.tolerance)
                .collect();
            harms.sort_by(|a, b| b.1.total_cmp(&a.1));
            harms
        };
        // A few draws would miss most walls in many dimensions, so all rows are first looked at from far beyond them.
        let pooled = &moves / (extremes.len() as f64).sqrt();
        let suspects = harmful(&seldom, &pooled, sensitivity::FAR);
        let suspects: Vec<usize> = suspects
            .iter()
            .take(SUSPECTS)
            .map(|suspect| suspect.0)
            .collect();
        let mut found = Vec::new();
        if !suspects.is_empty() {
            let normal = sensitivity::directions(
                &self.spread,
                self.centre.len(),
                suspects.len(),
                &mut Stream::new(0, 0),
            );
            found = harmful(&suspects, &normal, TAILS);
            for own in moves.axis_chunks_iter(Axis(0), 1) {
                found.extend(harmful(&suspects, &(&own / 3_f64.sqrt()), 1.0));
            }
        }
        self.rows_visited += visited;
        let (row, harm) = found.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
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
