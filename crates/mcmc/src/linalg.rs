//! The dense factorisations that metrics and tuning need. Only this module knows the library behind
//! them. Of a symmetric matrix, the lower triangle is read.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayView2, Axis};

fn to_faer(matrix: ArrayView2<'_, f64>) -> Option<Mat<f64>> {
    let usable = matrix.is_square() && matrix.iter().all(|entry| entry.is_finite());
    usable.then(|| Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[[i, j]]))
}

fn to_array(matrix: MatRef<'_, f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.shape(), |(i, j)| matrix[(i, j)])
}

/// The lower-triangular L with L Lᵀ = `matrix`. Absent unless that is positive definite.
pub(crate) fn cholesky(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
    Some(to_array(to_faer(matrix)?.llt(Side::Lower).ok()?.L()))
}

/// L⁻¹ for the L of [`cholesky`].
pub(crate) fn inverse_cholesky(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
    let factors = to_faer(matrix)?.llt(Side::Lower).ok()?;
    let mut inverse = Mat::zeros(matrix.nrows(), matrix.ncols());
    faer::linalg::triangular_inverse::invert_lower_triangular(
        inverse.as_mut(),
        factors.L(),
        Par::Seq,
    );
    Some(to_array(inverse.as_ref()))
}

/// The inverse of any square matrix. Absent if it is singular.
pub fn inverse(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
    let inverse = to_array(to_faer(matrix)?.partial_piv_lu().inverse().as_ref());
    inverse
        .iter()
        .all(|entry| entry.is_finite())
        .then_some(inverse)
}

/// The eigenvalues, ascending, and orthonormal eigenvectors as columns. Absent unless `matrix` is
/// square and finite.
pub fn symmetric_eigen(matrix: ArrayView2<'_, f64>) -> Option<(Array1<f64>, Array2<f64>)> {
    let eigen = to_faer(matrix)?.self_adjoint_eigen(Side::Lower).ok()?;
    Some((
        eigen.S().column_vector().iter().copied().collect(),
        to_array(eigen.U()),
    ))
}

/// Orthonormal columns that span the `rows`, which should be few. Absent unless they are finite.
pub fn orthonormal_basis(rows: &Array2<f64>) -> Option<Array2<f64>> {
    let (values, vectors) = symmetric_eigen(rows.dot(&rows.t()).view())?;
    let floor = 1e-10 * values.last()?;
    let kept: Vec<usize> = (0..values.len()).filter(|&k| values[k] > floor).collect();
    Some(
        rows.t().dot(&vectors.select(Axis(1), &kept))
            / values.select(Axis(0), &kept).mapv(f64::sqrt),
    )
}
