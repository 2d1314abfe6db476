//! The Hessian of a regression, from each row's curvature in its few linear predictors.

use langevin::{Batch, Potential};
use ndarray::{Array2, Array3, s};

use super::Glm;

/// Curvatures held at a time: 8 MB.
const CHUNK_CELLS: usize = 1 << 20;
/// The reach of the central differences, in units in which the arguments are of order 1.
const REACH: f64 = 1e-4;

impl Glm {
    /// Writes the likelihood's arguments for `row`: its linear predictors, then the extras. A sparse row is spread
    /// out in `buffer`.
    ///
    /// # Panics
    /// If there is no such row, or a slice has the wrong length.
    pub fn arguments(&self, theta: &[f64], row: usize, buffer: &mut Vec<f64>, out: &mut [f64]) {
        let (count, each) = (self.likelihood.predictors(), self.scaling.dimension());
        let x = self.design.row(row, buffer);
        let offset = self.observations.offset(row);
        for (eta, theta) in out[..count].iter_mut().zip(theta.chunks_exact(each)) {
            let mut sum = offset;
            *eta = self
                .scaling
                .each_slope(theta, |_, column, slope| sum += slope * x[column])
                + sum;
        }
        out[count..].copy_from_slice(&theta[count * each..]);
    }

    /// Each row's weighted Hessian in the likelihood's arguments, indexed (row, argument, argument).
    fn row_curvatures(&self, theta: &[f64], batch: Batch<'_>) -> Array3<f64> {
        let count = self.likelihood.predictors();
        let size = count + self.likelihood.extras();
        let mut curvatures = Array3::zeros((batch.rows.len(), size, size));
        let (mut at, mut slopes, mut buffer) = (vec![0.0; size], vec![0.0; size], Vec::new());
        for (i, (&row, weight)) in batch.rows.iter().zip(batch.weights).enumerate() {
            let weight = weight * self.observations.weight(row);
            self.arguments(theta, row, &mut buffer, &mut at);
            if weight == 0.0 {
                continue;
            }
            if let (1, Some(known)) = (
                size,
                self.likelihood
                    .curvature(self.observations.responses[row], at[0]),
            ) {
                curvatures[[i, 0, 0]] = weight * known;
                continue;
            }
            for a in 0..size {
                let (middle, reach) = (
                    at[a],
                    if a < count {
                        REACH * self.scaling.unit()
                    } else {
                        REACH
                    },
                );
                let span = (middle + reach) - (middle - reach);
                for side in [1.0, -1.0] {
                    at[a] = middle + side * reach;
                    self.likelihood
                        .row(self.observations.responses[row], &at, &mut slopes);
                    (0..size)
                        .for_each(|b| curvatures[[i, a, b]] += side * weight * slopes[b] / span);
                }
                at[a] = middle;
            }
        }
        curvatures
    }

    pub(super) fn hessian(&self, theta: &[f64], batch: Batch<'_>) -> Array2<f64> {
        let (count, each) = (self.likelihood.predictors(), self.scaling.dimension());
        let place = |a: usize| {
            if a < count {
                a * each..(a + 1) * each
            } else {
                count * each + a - count..count * each + a - count + 1
            }
        };
        let mut hessian = Array2::zeros((self.dimension(), self.dimension()));
        let size = count + self.likelihood.extras();
        let chunk = CHUNK_CELLS.div_ceil(size * size);
        for (rows, weights) in batch.rows.chunks(chunk).zip(batch.weights.chunks(chunk)) {
            let curvatures = self.row_curvatures(theta, Batch { rows, weights });
            for a in 0..size {
                for b in 0..=a {
                    let weights = curvatures.slice(s![.., a, b]);
                    let mut part = hessian.slice_mut(s![place(a), place(b)]);
                    match (a < count, b < count) {
                        (true, _) => part += &self.gram(rows, weights),
                        (false, true) => part += &self.combination(rows, weights),
                        (false, false) => part += weights.sum(),
                    }
                }
            }
        }
        Array2::from_shape_fn(hessian.dim(), |(i, j)| hessian[[i.max(j), i.min(j)]])
    }
}
