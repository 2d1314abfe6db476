//! Control variates: quantities of known mean that move with the one of interest.

use std::fmt::Debug;

use super::{MonteCarlo, advance, in_chunks, pooled, require_finite};
use crate::{Covariance, Estimate, EstimateError, Moments, Stream};

/// Draws for each control from which the coefficients are fitted, beyond a first thousand.
const PILOT_DRAWS: usize = 50;

impl MonteCarlo {
    /// E f(X), as the mean of f - Σ bₖ (gₖ - `means[k]`), where `f` also writes controls g whose means are known.
    ///
    /// The variance falls by the share of it that the controls explain. The coefficients b come from least
    /// squares on about a thousand extra draws, so the estimate stays unbiased and its error honest.
    ///
    /// ```
    /// // U has mean 1/2, and explains 98% of the variance of exp U.
    /// let estimate = mc_core::MonteCarlo::new(1).controlled(&[0.5], |rng| rng.uniform(), |u, controls| {
    ///     controls[0] = *u;
    ///     u.exp()
    /// })?;
    /// assert!((estimate.value - 1.718_281_8).abs() < 1e-3 && estimate.standard_error < 3e-4);
    /// # Ok::<(), mc_core::EstimateError>(())
    /// ```
    ///
    /// # Errors
    /// See [`MonteCarlo`].
    pub fn controlled<X: Debug>(
        &self,
        means: &[f64],
        draw: impl Fn(&mut Stream) -> X + Sync,
        f: impl Fn(&X, &mut [f64]) -> f64 + Sync,
    ) -> Result<Estimate, EstimateError> {
        self.require_random_points()?;
        require_finite(means, "the known means")?;
        let count = means.len();
        // The controls, and then the value.
        let evaluate = |rng: &mut Stream, row: &mut [f64]| {
            let x = draw(rng);
            row.fill(0.0);
            row[count] = f(&x, &mut row[..count]);
            require_finite(row, &x)
        };
        let (mut pilot, mut rng, mut row) = (
            Covariance::new(count + 1),
            Stream::substream(self.seed, 0, 0),
            vec![0.0; count + 1],
        );
        for _ in 0..1000 + PILOT_DRAWS * count {
            evaluate(&mut rng, &mut row)?;
            pilot.push(&row)?;
        }
        let slopes = least_squares(pilot.matrix()?);

        // The plain values tell whether anything varied, and the adjusted ones give the estimate.
        let mut lanes = self.lanes(|| [Moments::new(); 2]);
        let found = self.grow(1.2, |more, _| {
            advance(&mut lanes, more, |rng, moments, draws| {
                let mut row = row.clone();
                in_chunks(draws, moments, |values| {
                    values.chunks_exact_mut(2).try_for_each(|out| {
                        evaluate(rng, &mut row)?;
                        let explained: f64 = slopes
                            .iter()
                            .zip(&row)
                            .zip(means)
                            .map(|((slope, control), mean)| slope * (control - mean))
                            .sum();
                        out.copy_from_slice(&[row[count], row[count] - explained]);
                        Ok(())
                    })
                })
            })?;
            let [plain, adjusted] = [0, 1].map(|k| pooled(lanes.iter().map(|lane| &lane.1[k])));
            Ok(vec![adjusted.reduced_mean(&plain)?])
        })?;
        Ok(found[0])
    }
}

/// The slopes of the last variable on the others, by Gauss-Jordan elimination on their covariances. A control
/// that the earlier ones explain gets slope 0.
fn least_squares(mut matrix: ndarray::Array2<f64>) -> Vec<f64> {
    let (count, variances) = (matrix.nrows() - 1, matrix.diag().to_owned());
    for k in 0..count {
        let scale = if matrix[[k, k]] > 1e-10 * variances[k] {
            matrix[[k, k]].recip()
        } else {
            0.0
        };
        let own = &matrix.row(k) * scale;
        for mut row in matrix.outer_iter_mut() {
            let share = row[k];
            row.scaled_add(-share, &own);
        }
        matrix.row_mut(k).assign(&own);
    }
    matrix.column(count).iter().take(count).copied().collect()
}
