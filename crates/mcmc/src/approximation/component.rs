//! A centre and a shape: the affine map from whitened coordinates to one part of a target.

use mc_core::simd::{self, Simd, WithSimd, inner_product};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use crate::linalg::Cholesky;

/// Beyond this dimension, a shape has no correlations: they would cost more than most targets.
const MOST_CORRELATED: usize = 500;
/// With fewer points than this for each coordinate, held-out points choose how far to shrink the correlations.
const AMPLE: usize = 12;
const SHRINKAGES: [f64; 7] = [0.0, 0.003, 0.03, 0.15, 0.4, 0.7, 1.0];

/// Below this length, choosing the instructions takes longer than a product.
const SHORT: usize = 16;

/// x = mean + L z.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Component {
    pub(crate) mean: Vec<f64>,
    /// L and its inverse, row after row, or their diagonals alone.
    lower: Vec<f64>,
    inverse: Vec<f64>,
    /// ln det L.
    pub(crate) log_volume: f64,
}

#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < SHORT {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    } else {
        inner_product(a, b)
    }
}

/// Multiplies `x` by a lower-triangular or diagonal `matrix`, in place.
fn multiply(matrix: &[f64], x: &mut [f64]) {
    let size = x.len();
    if matrix.len() == size {
        return x.iter_mut().zip(matrix).for_each(|(x, a)| *x *= a);
    }
    if size >= SHORT {
        return mc_core::with_scratch(size, |copy| {
            copy.copy_from_slice(x);
            simd::dispatch(Triangle(matrix, copy, x));
        });
    }
    for i in (0..size).rev() {
        x[i] = dot(&matrix[i * size..][..=i], &x[..=i]);
    }
}

/// Writes the product of a lower-triangular matrix and a vector.
struct Triangle<'a>(&'a [f64], &'a [f64], &'a mut [f64]);

impl WithSimd for Triangle<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(matrix, x, out) = self;
        for (i, (out, row)) in out.iter_mut().zip(matrix.chunks_exact(x.len())).enumerate() {
            // The zeros above the diagonal fill the last register.
            let length = (i + 1).next_multiple_of(S::F64_LANES).min(x.len());
            *out = simd::dot(simd, &row[..length], &x[..length]);
        }
    }
}

impl Component {
    /// Absent unless `covariance` is positive definite.
    pub(crate) fn new(mean: Vec<f64>, covariance: ArrayView2<'_, f64>) -> Option<Self> {
        let factor = Cholesky::new(covariance)?;
        // A direction that is all but fixed by the others is a sign of too few distinct points.
        let is_free = |j: usize| factor.lower()[[j, j]].powi(2) > 1e-14 * covariance[[j, j]];
        (0..mean.len()).all(is_free).then(|| Self {
            mean,
            lower: factor.lower().iter().copied().collect(),
            inverse: factor.inverse_lower().iter().copied().collect(),
            log_volume: factor.lower().diag().mapv(f64::ln).sum(),
        })
    }

    fn uncorrelated(mean: Vec<f64>, variances: Array1<f64>) -> Option<Self> {
        let sds = variances.mapv(f64::sqrt);
        let log_volume = sds.mapv(f64::ln).sum();
        log_volume.is_finite().then(|| Self {
            mean,
            lower: sds.to_vec(),
            inverse: sds.mapv(f64::recip).to_vec(),
            log_volume,
        })
    }

    /// The mean and covariance of `points` under `weights`. Absent if a coordinate does not vary.
    pub(crate) fn fit(points: ArrayView2<'_, f64>, weights: &[f64]) -> Option<Self> {
        let (count, dimension) = points.dim();
        let (mean, scaled) = centred(points, weights);
        if dimension > MOST_CORRELATED {
            return Self::uncorrelated(mean, scaled.mapv(|x| x * x).sum_axis(Axis(0)));
        }
        let mut least = 0.0;
        if count < AMPLE * dimension {
            let kept = count - count / 4;
            let (mean, scaled) = centred(points.slice(s![..kept, ..]), &weights[..kept]);
            let covariance = scaled.t().dot(&scaled);
            let loss = |shrinkage: f64| {
                Self::shrunk(&mean, &covariance, shrinkage).map_or(f64::INFINITY, |own| {
                    let held_out = own.distances(points.slice(s![kept.., ..]));
                    held_out.mean().unwrap_or(0.0) + 2.0 * own.log_volume
                })
            };
            let losses = SHRINKAGES.map(|shrinkage| (loss(shrinkage), shrinkage));
            least = (losses.into_iter().rev().min_by(|a, b| a.0.total_cmp(&b.0)))?.1;
        }
        let covariance = scaled.t().dot(&scaled);
        let mut shrinkages = SHRINKAGES.into_iter().filter(|&own| own >= least);
        shrinkages.find_map(|shrinkage| Self::shrunk(&mean, &covariance, shrinkage))
    }

    fn shrunk(mean: &[f64], covariance: &Array2<f64>, shrinkage: f64) -> Option<Self> {
        if shrinkage == 1.0 {
            return Self::uncorrelated(mean.to_vec(), covariance.diag().to_owned());
        }
        let mut blend = covariance * (1.0 - shrinkage);
        blend.diag_mut().assign(&covariance.diag());
        Self::new(mean.to_vec(), blend.view())
    }

    /// The same, `factor` times as wide.
    pub(crate) fn widened(&self, factor: f64) -> Self {
        Self {
            mean: self.mean.clone(),
            lower: self.lower.iter().map(|a| a * factor).collect(),
            inverse: self.inverse.iter().map(|a| a / factor).collect(),
            log_volume: self.log_volume + self.mean.len() as f64 * factor.ln(),
        }
    }

    /// Writes z for `x`, and returns |z|².
    pub(crate) fn whiten(&self, x: &[f64], z: &mut [f64]) -> f64 {
        for ((z, x), mean) in z.iter_mut().zip(x).zip(&self.mean) {
            *z = x - mean;
        }
        multiply(&self.inverse, z);
        dot(z, z)
    }

    /// |z|² for `x`.
    pub(crate) fn distance(&self, x: &[f64]) -> f64 {
        mc_core::with_scratch(x.len(), |z| self.whiten(x, z))
    }

    /// |z|² for each of `points`.
    pub(crate) fn distances(&self, points: ArrayView2<'_, f64>) -> Array1<f64> {
        let size = self.mean.len();
        let gaps = &points - &ndarray::aview1(&self.mean);
        let white = match ArrayView2::from_shape((size, size), &self.inverse) {
            Ok(inverse) => gaps.dot(&inverse.t()),
            Err(_) => gaps * ndarray::aview1(&self.inverse),
        };
        white.map_axis(Axis(1), |z| z.dot(&z))
    }

    /// Turns z into x, in place.
    pub(crate) fn color(&self, z: &mut [f64]) {
        multiply(&self.lower, z);
        z.iter_mut()
            .zip(&self.mean)
            .for_each(|(x, mean)| *x += mean);
    }

    /// Adds `factor` Lᵀ `gradient`, the gradient by z, to `sum`.
    pub(crate) fn add_pulled_back(&self, factor: f64, gradient: &[f64], sum: &mut [f64]) {
        let size = sum.len();
        for (i, slope) in gradient.iter().enumerate() {
            if self.lower.len() == size {
                sum[i] += factor * slope * self.lower[i];
                continue;
            }
            for (sum, entry) in sum.iter_mut().zip(&self.lower[i * size..][..=i]) {
                *sum += factor * slope * entry;
            }
        }
    }
}

/// The weighted mean, and the gaps from it scaled so that their Gram matrix is the covariance.
pub(super) fn centred(points: ArrayView2<'_, f64>, weights: &[f64]) -> (Vec<f64>, Array2<f64>) {
    let shares = &ndarray::aview1(weights) / weights.iter().sum::<f64>();
    let mean = points.t().dot(&shares);
    let scaled = (&points - &mean) * shares.mapv(f64::sqrt).insert_axis(Axis(1));
    (mean.to_vec(), scaled)
}
