//! The dense factorisations that metrics and tuning need. Of a symmetric matrix, the lower triangle is read.
//!
//! They are written over `ndarray`'s matrix product, since a full library of linear algebra would more than
//! double the time that it takes to compile this crate.

mod cholesky;
mod eigen;

// It is named only to turn on its AVX-512 kernel.
use matrixmultiply as _;
use ndarray::{Array2, ArrayView2, Axis, s};

pub use cholesky::Cholesky;
pub use eigen::symmetric_eigen;

fn is_square_and_finite(matrix: ArrayView2<'_, f64>) -> bool {
    matrix.is_square() && matrix.iter().all(|entry| entry.is_finite())
}

fn is_lower_triangular(matrix: ArrayView2<'_, f64>) -> bool {
    (matrix.indexed_iter()).all(|((i, j), entry)| {
        if i == j {
            *entry != 0.0
        } else {
            j < i || *entry == 0.0
        }
    })
}

/// The inverse of any square matrix. Absent if it is singular.
pub fn inverse(matrix: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
    if !is_square_and_finite(matrix) {
        return None;
    }
    let inverse = if is_lower_triangular(matrix) {
        cholesky::invert_lower(matrix)
    } else if is_lower_triangular(matrix.t()) {
        cholesky::invert_lower(matrix.t()).reversed_axes()
    } else {
        gauss_jordan(matrix)
    };
    is_square_and_finite(inverse.view()).then_some(inverse)
}

/// Reduces (`matrix` | I) to (I | inverse), with partial pivoting.
fn gauss_jordan(matrix: ArrayView2<'_, f64>) -> Array2<f64> {
    let size = matrix.nrows();
    let mut rows = Array2::from_shape_fn((size, 2 * size), |(i, j)| {
        if j < size {
            matrix[[i, j]]
        } else {
            f64::from(j == size + i)
        }
    });
    for k in 0..size {
        let largest = (k..size).max_by(|&a, &b| rows[[a, k]].abs().total_cmp(&rows[[b, k]].abs()));
        let largest = largest.unwrap_or(k);
        (0..2 * size).for_each(|j| rows.swap([k, j], [largest, j]));
        let pivot = &rows.row(k) / rows[[k, k]];
        for mut row in rows.rows_mut() {
            let share = row[k];
            row.scaled_add(-share, &pivot);
        }
        rows.row_mut(k).assign(&pivot);
    }
    rows.slice(s![.., size..]).to_owned()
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
