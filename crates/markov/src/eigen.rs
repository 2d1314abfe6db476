//! Eigenproblems: through LAPACK under feature `lapack`, and through faer otherwise.

pub(crate) use backend::{left_pairs, symmetric_values, values};
pub(crate) use faer::c64 as Complex;

#[cfg(feature = "lapack")]
mod backend {
    use ndarray::Array2;
    use ndarray_linalg::{Eig, EigVals, EigValsh, UPLO};

    use super::Complex;

    pub(crate) fn values(matrix: &Array2<f64>) -> Option<Vec<Complex>> {
        Some(matrix.eigvals().ok()?.to_vec())
    }

    pub(crate) fn symmetric_values(matrix: &Array2<f64>) -> Option<Vec<f64>> {
        Some(matrix.eigvalsh(UPLO::Lower).ok()?.to_vec())
    }

    /// The eigenvalues, and the left eigenvectors as columns.
    pub(crate) fn left_pairs(matrix: &Array2<f64>) -> Option<(Vec<Complex>, Array2<Complex>)> {
        let (values, vectors) = matrix.t().as_standard_layout().eig().ok()?;
        Some((values.to_vec(), vectors))
    }
}

#[cfg(not(feature = "lapack"))]
mod backend {
    use faer::{Mat, Side};
    use ndarray::Array2;

    use super::Complex;

    fn transposed(matrix: &Array2<f64>) -> Mat<f64> {
        Mat::from_fn(matrix.ncols(), matrix.nrows(), |i, j| matrix[[j, i]])
    }

    pub(crate) fn values(matrix: &Array2<f64>) -> Option<Vec<Complex>> {
        transposed(matrix).eigenvalues().ok()
    }

    pub(crate) fn symmetric_values(matrix: &Array2<f64>) -> Option<Vec<f64>> {
        transposed(matrix)
            .self_adjoint_eigenvalues(Side::Lower)
            .ok()
    }

    /// The eigenvalues, and the left eigenvectors as columns.
    pub(crate) fn left_pairs(matrix: &Array2<f64>) -> Option<(Vec<Complex>, Array2<Complex>)> {
        let pairs = transposed(matrix).eigen().ok()?;
        let values = pairs.S().column_vector().iter().copied().collect();
        Some((
            values,
            Array2::from_shape_fn(matrix.dim(), |place| pairs.U()[place]),
        ))
    }
}
