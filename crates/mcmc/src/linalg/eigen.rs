//! Eigenvalues of a symmetric matrix: Householder's reduction to tridiagonal form, then implicit QR steps with
//! Wilkinson's shift (Golub and Van Loan, Matrix Computations, section 8.3).

use mc_core::simd::{self, Simd, WithSimd, add_scaled, dot};
use ndarray::{Array1, Array2, ArrayView2};

/// Convergence is cubic, so an eigenvalue takes two or three steps.
const MAX_STEPS_EACH: usize = 30;

/// The eigenvalues, ascending, and orthonormal eigenvectors as columns. Absent unless `matrix` is
/// square and finite.
pub fn symmetric_eigen(matrix: ArrayView2<'_, f64>) -> Option<(Array1<f64>, Array2<f64>)> {
    if !super::is_square_and_finite(matrix) {
        return None;
    }
    let size = matrix.nrows();
    // With entries of at most 1, no square overflows.
    let scale = matrix.fold(f64::MIN_POSITIVE, |most, entry| entry.abs().max(most));
    let lower = (matrix.outer_iter().enumerate())
        .map(|(i, row)| row.iter().take(i + 1).map(|entry| entry / scale).collect());
    let (values, vectors) = simd::dispatch(Diagonalise(lower.collect()))?;
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    Some((
        order.iter().map(|&k| scale * values[k]).collect(),
        Array2::from_shape_fn((size, size), |(k, j)| vectors[order[k]][j]).reversed_axes(),
    ))
}

/// The rows of a lower triangle.
struct Diagonalise(Vec<Vec<f64>>);

impl WithSimd for Diagonalise {
    /// The eigenvalues, and an eigenvector for each.
    type Output = Option<(Vec<f64>, Vec<Vec<f64>>)>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let mut form = Tridiagonal::of(simd, self.0);
        let mut end = form.diagonal.len().saturating_sub(1);
        for _ in 0..=MAX_STEPS_EACH * end {
            while end > 0 && form.splits_before(end) {
                end -= 1;
            }
            if end == 0 {
                return Some((form.diagonal, form.basis));
            }
            let start = (1..end).rev().find(|&i| form.splits_before(i));
            form.step(start.unwrap_or(0), end);
        }
        None
    }
}

/// The matrix as Bᵀ T B, for a tridiagonal T and an orthogonal B.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Entry i joins rows i - 1 and i.
    beside: Vec<f64>,
    /// The rows of B.
    basis: Vec<Vec<f64>>,
}

impl Tridiagonal {
    /// Clears the rows from the last up, each by a reflection I - v vᵀ whose v then takes the row's place.
    #[inline(always)]
    fn of<S: Simd>(simd: S, mut rows: Vec<Vec<f64>>) -> Self {
        let size = rows.len();
        let mut beside = vec![0.0; size];
        for i in (1..size).rev() {
            let (above, rest) = rows.split_at_mut(i);
            let v = &mut rest[0][..i];
            let length = dot(simd, v, v).sqrt();
            if length < f64::MIN_POSITIVE.sqrt() / f64::EPSILON {
                v.fill(0.0);
                continue;
            }
            beside[i] = -length.copysign(v[i - 1]);
            v[i - 1] -= beside[i];
            let norm = (length * v[i - 1].abs()).sqrt();
            v.iter_mut().for_each(|entry| *entry /= norm);
            let mut product = vec![0.0; i];
            for (r, row) in above.iter().enumerate() {
                add_scaled(simd, &mut product[..r], v[r], &row[..r]);
                product[r] += dot(simd, row, &v[..=r]);
            }
            let overlap = dot(simd, v, &product);
            add_scaled(simd, &mut product, -0.5 * overlap, v);
            for (r, row) in above.iter_mut().enumerate() {
                add_scaled(simd, row, -v[r], &product[..=r]);
                add_scaled(simd, row, -product[r], &v[..=r]);
            }
        }
        let mut basis = vec![vec![0.0; size]; size];
        for (i, reflection) in rows.iter().enumerate() {
            basis[i][i] = 1.0;
            for row in &mut basis[..i] {
                let along = dot(simd, &row[..i], &reflection[..i]);
                add_scaled(simd, &mut row[..i], -along, &reflection[..i]);
            }
        }
        Self {
            diagonal: (0..size).map(|i| rows[i][i]).collect(),
            beside,
            basis,
        }
    }

    fn splits_before(&self, i: usize) -> bool {
        let neighbours = self.diagonal[i - 1].abs() + self.diagonal[i].abs();
        self.beside[i].abs() <= f64::EPSILON * neighbours.max(f64::EPSILON)
    }

    /// One shifted step on the rows `start..=end`, as rotations that chase a bulge down the diagonal.
    #[inline(always)]
    fn step(&mut self, start: usize, end: usize) {
        let (d, e) = (&mut self.diagonal, &mut self.beside);
        let half_gap = 0.5 * (d[end - 1] - d[end]);
        let shift =
            d[end] - e[end] * e[end] / (half_gap + half_gap.hypot(e[end]).copysign(half_gap));
        let (mut kept, mut bulge) = (d[start] - shift, e[start + 1]);
        for k in start..end {
            let radius = kept.hypot(bulge);
            if radius == 0.0 {
                return;
            }
            let (cos, sin) = (kept / radius, bulge / radius);
            if k > start {
                e[k] = radius;
            }
            let mixed = sin * (d[k + 1] - d[k]) + 2.0 * cos * e[k + 1];
            d[k] += sin * mixed;
            d[k + 1] -= sin * mixed;
            e[k + 1] = cos * mixed - e[k + 1];
            if k + 1 < end {
                (kept, bulge) = (e[k + 1], sin * e[k + 2]);
                e[k + 2] *= cos;
            }
            let (upper, lower) = self.basis.split_at_mut(k + 1);
            for (a, b) in upper[k].iter_mut().zip(&mut lower[0]) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            }
        }
    }
}
