//! Weighted sums of the products of a regression's scaled predictors.

use ndarray::{Array1, Array2, ArrayView1, Axis, linalg::general_mat_mul, s};

use super::Glm;
use crate::design::Storage;

/// Rows in each matrix product.
const CHUNK: usize = 256;

impl Glm {
    /// ∂η / ∂θ of one linear predictor, a row for each of `rows`.
    pub fn scaled_rows(&self, rows: &[usize]) -> Array2<f64> {
        let (each, mut buffer) = (self.scaling.dimension(), Vec::new());
        let mut values = vec![0.0; rows.len() * each];
        for (out, &row) in values.chunks_exact_mut(each).zip(rows) {
            self.scaling
                .scaled_row(self.design.row(row, &mut buffer), out);
        }
        Array2::from_shape_vec((rows.len(), each), values).expect("there is a value for each place")
    }

    /// Σ w x over the [`scaled_rows`](Self::scaled_rows) x.
    pub(super) fn combination(&self, rows: &[usize], weights: ArrayView1<'_, f64>) -> Array1<f64> {
        let mut sum = Array1::zeros(self.scaling.dimension());
        for (rows, weights) in rows
            .chunks(CHUNK)
            .zip(weights.axis_chunks_iter(Axis(0), CHUNK))
        {
            sum += &weights.dot(&self.scaled_rows(rows));
        }
        sum
    }

    /// Σ w x xᵀ over the [`scaled_rows`](Self::scaled_rows) x. For a sparse design its cost follows the entries
    /// that are not zero.
    pub(super) fn gram(&self, rows: &[usize], weights: ArrayView1<'_, f64>) -> Array2<f64> {
        let each = self.scaling.dimension();
        let Storage::Sparse(sparse) = &self.design.storage else {
            let mut gram = Array2::zeros((each, each));
            for (rows, weights) in rows
                .chunks(CHUNK)
                .zip(weights.axis_chunks_iter(Axis(0), CHUNK))
            {
                let scaled = self.scaled_rows(rows);
                let weighted = &scaled * &weights.insert_axis(Axis(1));
                general_mat_mul(1.0, &scaled.t(), &weighted, 1.0, &mut gram);
            }
            return gram;
        };
        // Place 0 is a constant. Most columns are centred afterwards, so that their zeros cost nothing; but one
        // that lies far from 0 would lose digits that way, and has few zeros, so it is centred in each row.
        let terms = self.scaling.terms();
        let mut places = vec![None; self.design.columns()];
        let (mut start, mut late_centres) = (vec![(0, 1.0)], vec![0.0; 1 + terms.len()]);
        for (term, place) in terms.iter().zip(1..) {
            let far = (term.centre * term.factor / self.scaling.unit()).abs() > 1.0;
            places[term.column] = Some((place, far.then_some(start.len())));
            if far {
                start.push((place, -term.centre));
            } else {
                late_centres[place] = term.centre;
            }
        }
        let mut sums = Array2::<f64>::zeros((late_centres.len(), late_centres.len()));
        let mut entries = Vec::new();
        for (&row, &weight) in rows.iter().zip(weights) {
            entries.clone_from(&start);
            for (column, value) in sparse.row(row) {
                match places[column] {
                    Some((_, Some(entry))) => entries[entry].1 += value,
                    Some((place, None)) => entries.push((place, value)),
                    None => {}
                }
            }
            for &(i, first) in &entries {
                for &(j, second) in &entries {
                    sums[[i, j]] += weight * first * second;
                }
            }
        }
        let factors = [self.scaling.unit()]
            .into_iter()
            .chain(terms.iter().map(|term| term.factor));
        let (factors, centres): (Vec<f64>, _) = (factors.collect(), late_centres);
        let gram = Array2::from_shape_fn(sums.dim(), |(i, j)| {
            let correction =
                centres[i] * (centres[j] * sums[[0, 0]] - sums[[0, j]]) - centres[j] * sums[[0, i]];
            (sums[[i, j]] + correction) * factors[i] * factors[j]
        });
        let first = factors.len() - each;
        gram.slice(s![first.., first..]).to_owned()
    }
}
