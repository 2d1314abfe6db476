//! A Cholesky factor that takes columns in their order, and passes over those that add nothing.

use ndarray::{ArrayView2, aview1};

/// A column is dependent if earlier ones leave less than this share of its sum of squares.
const DEPENDENT: f64 = 1e-10;

/// L Lᵀ = the rows and columns `independent` of a positive semi-definite matrix.
pub(super) struct Factor {
    size: usize,
    independent: Vec<usize>,
    /// The rows of L, up to the diagonal.
    rows: Vec<Vec<f64>>,
}

impl Factor {
    /// Factors the leading `size` rows and columns of `matrix`.
    pub(super) fn new(matrix: ArrayView2<'_, f64>, size: usize) -> Self {
        let mut factor = Self {
            size,
            independent: Vec::new(),
            rows: Vec::new(),
        };
        for j in 0..size {
            let mut row = factor.forward(|i| matrix[[j, i]]);
            let rest = matrix[[j, j]] - aview1(&row).dot(&aview1(&row));
            if rest > DEPENDENT * matrix[[j, j]].abs() {
                row.push(rest.sqrt());
                factor.rows.push(row);
                factor.independent.push(j);
            }
        }
        factor
    }

    pub(super) fn rank(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn dependent(&self) -> impl Iterator<Item = usize> {
        (0..self.size).filter(|j| self.independent.binary_search(j).is_err())
    }

    fn forward(&self, right: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut solved = Vec::with_capacity(self.rank() + 1);
        for (k, (row, &j)) in self.rows.iter().zip(&self.independent).enumerate() {
            solved.push((right(j) - aview1(&row[..k]).dot(&aview1(&solved))) / row[k]);
        }
        solved
    }

    /// Solves the system whose right side has the entries `right`, with 0 for dependent columns.
    pub(super) fn solve(&self, right: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut rest, mut solution) = (self.forward(right), vec![0.0; self.size]);
        for (k, row) in self.rows.iter().enumerate().rev() {
            let value = rest[k] / row[k];
            rest.iter_mut()
                .zip(&row[..k])
                .for_each(|(rest, entry)| *rest -= value * entry);
            solution[self.independent[k]] = value;
        }
        solution
    }
}
