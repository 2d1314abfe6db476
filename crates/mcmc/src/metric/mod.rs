//! The shape that a sampler expects of its target.

mod panels;

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Serialize};

use crate::linalg::Cholesky;
use panels::Panels;

/// Why numbers do not make a [`Metric`].
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MetricError {
    /// A scale is zero, negative or not finite.
    #[error("scale {index} is {value}, but scales must be positive and finite")]
    Scale {
        /// Counted from 1.
        index: usize,
        /// The scale.
        value: f64,
    },
    /// A matrix has the wrong shape, or has an entry that is not finite.
    #[error("the matrix has the wrong shape or is not finite")]
    Malformed,
    /// A covariance or precision has a direction of zero or negative variance.
    #[error("the matrix is not positive definite")]
    NotPositiveDefinite,
}

/// A linear change of coordinates x = A z, under which the target should look like N(0, I).
///
/// So A Aᵀ is a guess at the target's covariance: a random walk's proposal covariance, a Langevin
/// preconditioner, and HMC's inverse mass matrix. The default is the identity, in any dimension.
/// Clones share their matrices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric(Shape);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Shape {
    #[default]
    Identity,
    Diagonal(Vec<f64>),
    Dense(Matrix),
    /// A = diag(scales) (I + U diag(stretches) Uᵀ).
    LowRank {
        scales: Vec<f64>,
        directions: Matrix,
        stretches: Vec<f64>,
    },
}

/// A matrix that is ready to multiply vectors from either side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Array2<f64>", into = "Array2<f64>")]
struct Matrix(Arc<Layouts>);

#[derive(Debug, PartialEq)]
struct Layouts {
    entries: Array2<f64>,
    plain: Panels,
    transposed: Panels,
}

impl From<Array2<f64>> for Matrix {
    fn from(entries: Array2<f64>) -> Self {
        let (plain, transposed) = (Panels::new(entries.view()), Panels::new(entries.t()));
        Self(Arc::new(Layouts {
            entries,
            plain,
            transposed,
        }))
    }
}

impl From<Matrix> for Array2<f64> {
    fn from(matrix: Matrix) -> Self {
        matrix.0.entries.clone()
    }
}

impl Metric {
    /// A = diag(`scales`), for a target whose sds are about `scales`.
    ///
    /// # Errors
    /// If a scale is not positive and finite.
    pub fn diagonal(scales: impl Into<Vec<f64>>) -> Result<Self, MetricError> {
        Ok(Self(Shape::Diagonal(positive(scales.into())?)))
    }

    /// A Aᵀ = S (I + U (Λ - I) Uᵀ) S: after scaling by S = diag(`scales`), the target has the
    /// `variances` Λ along the orthonormal columns U of `directions`, and 1 across them. Applying it
    /// takes O(d r) time for r directions.
    ///
    /// # Errors
    /// If a scale or variance is not positive and finite, or the sizes do not agree.
    pub fn low_rank(
        scales: Vec<f64>,
        directions: Array2<f64>,
        variances: Vec<f64>,
    ) -> Result<Self, MetricError> {
        if directions.dim() != (scales.len(), variances.len())
            || directions.iter().any(|entry| !entry.is_finite())
        {
            return Err(MetricError::Malformed);
        }
        let stretches = positive(variances)?
            .iter()
            .map(|variance| variance.sqrt() - 1.0)
            .collect();
        Ok(Self(Shape::LowRank {
            scales: positive(scales)?,
            directions: directions.into(),
            stretches,
        }))
    }

    /// A Aᵀ = `covariance`, of which the lower triangle is read.
    ///
    /// # Errors
    /// If it is not positive definite.
    pub fn from_covariance(covariance: ArrayView2<'_, f64>) -> Result<Self, MetricError> {
        let factor = Cholesky::new(covariance).ok_or(MetricError::NotPositiveDefinite)?;
        Self::from_factor(factor.lower().clone())
    }

    /// A Aᵀ = `precision`⁻¹, such as the Hessian of -log π. Its lower triangle is read.
    ///
    /// # Errors
    /// If it is not positive definite.
    pub fn from_precision(precision: ArrayView2<'_, f64>) -> Result<Self, MetricError> {
        let factor = Cholesky::new(precision).ok_or(MetricError::NotPositiveDefinite)?;
        Self::from_factor(factor.inverse_lower().reversed_axes())
    }

    /// A = `factor`, which the caller knows to be invertible.
    ///
    /// # Errors
    /// If it is not square and finite.
    pub fn from_factor(factor: Array2<f64>) -> Result<Self, MetricError> {
        if !factor.is_square() || factor.iter().any(|entry| !entry.is_finite()) {
            return Err(MetricError::Malformed);
        }
        Ok(Self(Shape::Dense(factor.into())))
    }

    /// The length of the vectors that it acts on. The identity takes any.
    #[inline]
    pub fn dimension(&self) -> Option<usize> {
        match &self.0 {
            Shape::Identity => None,
            Shape::Diagonal(scales) | Shape::LowRank { scales, .. } => Some(scales.len()),
            Shape::Dense(matrix) => Some(matrix.0.entries.nrows()),
        }
    }

    pub(crate) fn is_dense(&self) -> bool {
        matches!(self.0, Shape::Dense(_))
    }

    /// The diagonal of A Aᵀ.
    pub(crate) fn variances(&self, dimension: usize) -> Array1<f64> {
        match &self.0 {
            Shape::Identity => Array1::ones(dimension),
            Shape::Diagonal(scales) => aview1(scales).pow2(),
            Shape::Dense(matrix) => matrix.0.entries.pow2().sum_axis(Axis(1)),
            Shape::LowRank {
                scales,
                directions,
                stretches,
            } => {
                let gains = aview1(stretches).mapv(|stretch| stretch * (2.0 + stretch));
                (directions.0.entries.pow2().dot(&gains) + 1.0) * aview1(scales).pow2()
            }
        }
    }

    /// A as a matrix. `dimension` matters only for the identity.
    pub fn factor(&self, dimension: usize) -> Array2<f64> {
        match &self.0 {
            Shape::Identity => Array2::eye(dimension),
            Shape::Diagonal(scales) => Array2::from_diag(&Array1::from(scales.clone())),
            Shape::Dense(matrix) => matrix.clone().into(),
            Shape::LowRank {
                scales,
                directions,
                stretches,
            } => {
                let directions = &directions.0.entries;
                let inner = (directions * &aview1(stretches)).dot(&directions.t())
                    + Array2::<f64>::eye(scales.len());
                inner * aview1(scales).insert_axis(Axis(1))
            }
        }
    }

    /// `out` = A `white`: turns a move in whitened coordinates into one in the target's.
    ///
    /// # Panics
    /// If a length is not the metric's dimension.
    #[inline]
    pub fn color(&self, white: &[f64], out: &mut [f64]) {
        self.apply(white, out, false);
    }

    /// `out` = Aᵀ `gradient`: the gradient with respect to the whitened coordinates.
    ///
    /// # Panics
    /// If a length is not the metric's dimension.
    #[inline]
    pub fn whiten_gradient(&self, gradient: &[f64], out: &mut [f64]) {
        self.apply(gradient, out, true);
    }

    #[inline]
    fn apply(&self, vector: &[f64], out: &mut [f64], transposed: bool) {
        assert!(vector.len() == out.len() && self.dimension().is_none_or(|d| d == out.len()));
        match &self.0 {
            Shape::Identity => out.copy_from_slice(vector),
            Shape::Diagonal(scales) => multiply(vector, scales, out),
            Shape::Dense(matrix) if transposed => matrix.0.transposed.times(vector, out),
            Shape::Dense(matrix) => matrix.0.plain.times(vector, out),
            Shape::LowRank {
                scales,
                directions,
                stretches,
            } => mc_core::with_scratch(out.len(), |between| {
                if transposed {
                    multiply(vector, scales, between);
                    directions.stretch(stretches, between, out);
                } else {
                    directions.stretch(stretches, vector, between);
                    multiply(between, scales, out);
                }
            }),
        }
    }
}

impl Matrix {
    /// `out` = (I + U diag(`stretches`) Uᵀ) `vector`.
    fn stretch(&self, stretches: &[f64], vector: &[f64], out: &mut [f64]) {
        mc_core::with_scratch(stretches.len(), |along| {
            self.0.transposed.times(vector, along);
            along
                .iter_mut()
                .zip(stretches)
                .for_each(|(along, stretch)| *along *= stretch);
            self.0.plain.times(along, out);
        });
        out.iter_mut()
            .zip(vector)
            .for_each(|(out, value)| *out += value);
    }
}

#[inline]
fn multiply(vector: &[f64], scales: &[f64], out: &mut [f64]) {
    for ((out, value), scale) in out.iter_mut().zip(vector).zip(scales) {
        *out = value * scale;
    }
}

fn positive(scales: Vec<f64>) -> Result<Vec<f64>, MetricError> {
    match scales
        .iter()
        .position(|scale| !(*scale > 0.0 && scale.is_finite()))
    {
        Some(index) => Err(MetricError::Scale {
            index: index + 1,
            value: scales[index],
        }),
        None => Ok(scales),
    }
}
