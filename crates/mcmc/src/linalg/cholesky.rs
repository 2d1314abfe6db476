//! The Cholesky factor, which takes columns in their order and can pass over those that add nothing.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

/// Columns finished at a time. All work outside such a panel is one matrix product.
const PANEL: usize = 48;

/// The lower-triangular L with L Lᵀ = a symmetric matrix.
///
/// ```
/// use mcmc::linalg::Cholesky;
/// use ndarray::array;
///
/// let factor = Cholesky::new(array![[4.0, 2.0], [2.0, 2.0]].view()).unwrap();
/// assert_eq!(factor.solve(array![6.0, 4.0].view()), array![1.0, 1.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Cholesky(Array2<f64>);

impl Cholesky {
    /// Absent unless `matrix` is positive definite.
    pub fn new(matrix: ArrayView2<'_, f64>) -> Option<Self> {
        let factor =
            super::is_square_and_finite(matrix).then(|| Self::semidefinite(matrix, 0.0))?;
        (factor.rank() == matrix.nrows()).then_some(factor)
    }

    /// Passes over each column of which the earlier ones leave no more than the share `floor` of its diagonal
    /// entry. That column of L is zero.
    ///
    /// # Panics
    /// If `matrix` is not square.
    pub fn semidefinite(matrix: ArrayView2<'_, f64>, floor: f64) -> Self {
        let size = matrix.nrows();
        assert!(matrix.is_square());
        let mut lower = matrix.as_standard_layout().into_owned();
        for first in (0..size).step_by(PANEL) {
            let width = PANEL.min(size - first);
            let rest = lower.slice_mut(s![first.., ..first + width]);
            let (done, mut panel) = rest.split_at(Axis(1), first);
            general_mat_mul(
                -1.0,
                &done,
                &done.slice(s![..width, ..]).t(),
                1.0,
                &mut panel,
            );
            let mut columns = panel.t().as_standard_layout().into_owned();
            for j in 0..width {
                let (mut finished, mut later) = columns.view_mut().split_at(Axis(0), j + 1);
                let mut column = finished.row_mut(j);
                let pivot = column[j];
                if pivot > floor * matrix[[first + j, first + j]].abs() {
                    column /= pivot.sqrt();
                } else {
                    column.fill(0.0);
                }
                for (k, mut other) in (j + 1..).zip(later.rows_mut()) {
                    other.scaled_add(-column[k], &column);
                }
            }
            panel.assign(&columns.t());
        }
        for (i, mut row) in lower.rows_mut().into_iter().enumerate() {
            row.slice_mut(s![i + 1..]).fill(0.0);
        }
        Self(lower)
    }

    /// L.
    pub fn lower(&self) -> &Array2<f64> {
        &self.0
    }

    /// L⁻¹, with zeros for the columns that were passed over.
    pub fn inverse_lower(&self) -> Array2<f64> {
        invert_lower(self.0.view())
    }

    /// The number of columns that were not passed over.
    pub fn rank(&self) -> usize {
        self.0.nrows() - self.dependent().count()
    }

    /// The columns that were passed over.
    pub fn dependent(&self) -> impl Iterator<Item = usize> {
        (0..self.0.nrows()).filter(|&j| self.0[[j, j]] == 0.0)
    }

    /// The x with L Lᵀ x = `right`, and 0 for the columns that were passed over.
    ///
    /// # Panics
    /// If `right` has another length.
    pub fn solve(&self, right: ArrayView1<'_, f64>) -> Array1<f64> {
        assert_eq!(right.len(), self.0.nrows());
        let mut x = right.to_owned();
        for (i, row) in self.0.outer_iter().enumerate() {
            x[i] = (x[i] - row.slice(s![..i]).dot(&x.slice(s![..i]))) * reciprocal(row[i]);
        }
        for (i, row) in self.0.outer_iter().enumerate().rev() {
            let value = x[i] * reciprocal(row[i]);
            x.slice_mut(s![..i]).scaled_add(-value, &row.slice(s![..i]));
            x[i] = value;
        }
        x
    }
}

fn reciprocal(pivot: f64) -> f64 {
    if pivot == 0.0 { 0.0 } else { pivot.recip() }
}

/// Forward substitution on all columns of the identity at once.
pub(super) fn invert_lower(lower: ArrayView2<'_, f64>) -> Array2<f64> {
    let size = lower.nrows();
    let mut inverse = Array2::eye(size);
    for first in (0..size).step_by(PANEL) {
        let end = size.min(first + PANEL);
        let (done, mut panel) = inverse.slice_mut(s![..end, ..end]).split_at(Axis(0), first);
        general_mat_mul(
            -1.0,
            &lower.slice(s![first..end, ..first]),
            &done,
            1.0,
            &mut panel,
        );
        for i in first..end {
            let (mut finished, mut later) = panel.view_mut().split_at(Axis(0), i - first + 1);
            let mut row = finished.row_mut(i - first);
            row *= reciprocal(lower[[i, i]]);
            for (k, mut other) in (i + 1..).zip(later.rows_mut()) {
                other.scaled_add(-lower[[k, i]], &row);
            }
        }
    }
    inverse
}
