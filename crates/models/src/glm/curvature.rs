//! The Hessian of a regression, from each row's curvature in its few linear predictors.

use langevin::{Batch, Potential};
use mc_core::simd::{self, Simd, WithSimd};
use mc_core::with_scratch;
use ndarray::{Array2, Array3, s};

use super::Glm;
use crate::design::{BLOCK, Block, Layout, Rows, Storage};

/// Curvatures held at a time: 8 MB.
const CHUNK_CELLS: usize = 1 << 20;
/// The reach of the central differences, in units in which the arguments are of order 1.
const REACH: f64 = 1e-4;

/// A block of rows times each of some raw coefficients, which are padded and end with the intercept.
struct Predict<'a>(
    &'a Storage,
    &'a Block<'a>,
    &'a [f64],
    &'a mut [[f64; BLOCK]],
);

impl WithSimd for Predict<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(storage, block, raws, etas) = self;
        for (raw, etas) in raws.chunks_exact(raws.len() / etas.len()).zip(etas) {
            match storage {
                Storage::Dense(dense) => dense.times(simd, block, raw, etas),
                Storage::Shared(shared) => shared.times(simd, block, raw, etas),
                Storage::Sparse(sparse) => sparse.times(simd, block, raw, etas),
            }
        }
    }
}

impl Glm {
    /// The design in the coordinates of one linear predictor.
    pub fn scaled(&self) -> super::Scaled<'_> {
        self.design.scaled(&self.scaling)
    }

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
                .each_slope(theta, |column, slope| sum += slope * x[column])
                + sum;
        }
        out[count..].copy_from_slice(&theta[count * each..]);
    }

    /// Calls `work` with the place of each of `rows` among them and its [`arguments`](Self::arguments), at a cost that
    /// follows the design's entries.
    ///
    /// # Panics
    /// If there is no such row, or `theta` has the wrong length.
    pub fn each_arguments(
        &self,
        theta: &[f64],
        rows: &[usize],
        mut work: impl FnMut(usize, &[f64]),
    ) {
        let (count, each, width) = (
            self.likelihood.predictors(),
            self.scaling.dimension(),
            self.design.padded_width(),
        );
        let size = count + self.likelihood.extras();
        with_scratch(count * (width + 1 + BLOCK) + size, |scratch| {
            let (raws, rest) = scratch.split_at_mut(count * (width + 1));
            let (etas, at) = rest.split_at_mut(count * BLOCK);
            let etas = etas.as_chunks_mut::<BLOCK>().0;
            for (raw, theta) in raws
                .chunks_exact_mut(width + 1)
                .zip(theta.chunks_exact(each))
            {
                raw[width] = self.scaling.write_by_column(theta, raw);
            }
            at[count..].copy_from_slice(&theta[count * each..]);
            for (first, own) in (0..).step_by(BLOCK).zip(rows.chunks(BLOCK)) {
                self.design
                    .prefetch(&rows[first + own.len()..rows.len().min(first + 2 * BLOCK)]);
                let pass = Rows::Batch(Batch {
                    rows: own,
                    weights: &[1.0; BLOCK][..own.len()],
                });
                simd::dispatch(Predict(
                    &self.design.storage,
                    &Block::new(&pass, 0),
                    raws,
                    etas,
                ));
                for (k, &row) in own.iter().enumerate() {
                    let offset = self.observations.offset(row);
                    (0..count).for_each(|a| {
                        at[a] = etas[a][k] + (raws[a * (width + 1) + width] + offset)
                    });
                    work(first + k, at);
                }
            }
        });
    }

    /// Writes the Hessian of a row's potential in its arguments `at`, row after row. `slopes` is working memory.
    #[inline]
    pub(super) fn curvature(&self, response: f64, at: &[f64], slopes: &mut [f64], out: &mut [f64]) {
        if let [eta] = *at
            && let Some(known) = self.likelihood.curvature(response, eta)
        {
            return out[0] = known;
        }
        if let [eta, log_sigma] = *at
            && let Some(seen) = self.likelihood.as_normal(response)
        {
            let (error, sharpness) = (eta - seen, (-2.0 * log_sigma).exp());
            let mixed = -2.0 * error * sharpness;
            return out.copy_from_slice(&[sharpness, mixed, mixed, -mixed * error]);
        }
        let size = at.len();
        out.fill(0.0);
        with_scratch(size, |moved| {
            moved.copy_from_slice(at);
            for a in 0..size {
                let reach = if a < self.likelihood.predictors() {
                    REACH * self.scaling.unit()
                } else {
                    REACH
                };
                let span = (at[a] + reach) - (at[a] - reach);
                for side in [1.0, -1.0] {
                    moved[a] = at[a] + side * reach;
                    self.likelihood.row(response, moved, slopes);
                    (0..=a).for_each(|b| out[a * size + b] += side * slopes[b] / span);
                }
                moved[a] = at[a];
                (0..a).for_each(|b| out[b * size + a] = out[a * size + b]);
            }
        });
    }

    /// Each row's weighted Hessian in the likelihood's arguments, indexed (row, argument, argument).
    fn row_curvatures(&self, theta: &[f64], batch: Batch<'_>) -> Array3<f64> {
        let size = self.likelihood.predictors() + self.likelihood.extras();
        let (mut curvatures, mut slopes) = (
            Array3::zeros((batch.rows.len(), size, size)),
            vec![0.0; size],
        );
        let all = curvatures.as_slice_mut().expect("it is row-major");
        self.each_arguments(theta, batch.rows, |k, at| {
            let (row, own) = (batch.rows[k], &mut all[k * size * size..][..size * size]);
            let weight = batch.weights[k] * self.observations.weight(row);
            if weight != 0.0 {
                self.curvature(self.observations.responses[row], at, &mut slopes, own);
                own.iter_mut().for_each(|entry| *entry *= weight);
            }
        });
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
                        (true, _) => part += &self.scaled().gram(rows, weights),
                        (false, true) => part += &self.scaled().combination(rows, weights),
                        (false, false) => part += weights.sum(),
                    }
                }
            }
        }
        Array2::from_shape_fn(hessian.dim(), |(i, j)| hessian[[i.max(j), i.min(j)]])
    }
}
