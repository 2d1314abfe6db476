//! The dense transition matrix.

use ndarray::{Array1, Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use crate::MarkovError;
use crate::probabilities::{check, rescale};

/// A square matrix whose rows are probability vectors. Deserialising checks this too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Array2<f64>", into = "Array2<f64>")]
pub struct TransitionMatrix(Array2<f64>);

impl TransitionMatrix {
    /// Checks `probabilities` and keeps them as given.
    ///
    /// # Errors
    /// If the matrix is empty or not square, an entry is negative or not finite, or a row's sum is
    /// further than 1e-9 from 1.
    pub fn new(probabilities: Array2<f64>) -> Result<Self, MarkovError> {
        let (rows, columns) = probabilities.dim();
        if rows != columns {
            return Err(MarkovError::NotSquare { rows, columns });
        }
        if rows == 0 {
            return Err(MarkovError::Empty);
        }
        for (row, values) in (1..).zip(probabilities.rows()) {
            check(values).map_err(|fault| MarkovError::Row { row, fault })?;
        }
        Ok(Self(probabilities))
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.0.nrows()
    }

    /// The probabilities, indexed by (from, to).
    pub fn as_array(&self) -> &Array2<f64> {
        &self.0
    }

    /// The distribution one step later: pP.
    ///
    /// # Errors
    /// If `distribution` is not a probability vector with one entry for each state.
    pub fn step(&self, distribution: ArrayView1<'_, f64>) -> Result<Array1<f64>, MarkovError> {
        let (length, states) = (distribution.len(), self.states());
        if length != states {
            return Err(MarkovError::Length { length, states });
        }
        check(distribution).map_err(MarkovError::Distribution)?;
        let mut next = Array1::zeros(states);
        for (&mass, row) in distribution.iter().zip(self.0.rows()) {
            next.scaled_add(mass, &row);
        }
        rescale(next.view_mut());
        Ok(next)
    }

    /// The transition matrix of `steps` steps, in at most 2 log2(`steps`) products.
    ///
    /// Rows are rescaled after each product. Otherwise a row sum of 1 + ε would grow to
    /// (1 + ε)^`steps`, which is 20% off at 10^15 steps.
    pub fn power(&self, steps: u64) -> Self {
        let Some(top_bit) = steps.checked_ilog2() else {
            return Self(Array2::eye(self.states()));
        };
        let mut power = self.clone();
        for bit in (0..top_bit).rev() {
            power = power.then(&power);
            if (steps >> bit) & 1 == 1 {
                power = power.then(self);
            }
        }
        power
    }

    fn then(&self, next: &Self) -> Self {
        let mut product = self.0.dot(&next.0);
        product.rows_mut().into_iter().for_each(rescale);
        Self(product)
    }
}

impl TryFrom<Array2<f64>> for TransitionMatrix {
    type Error = MarkovError;

    fn try_from(probabilities: Array2<f64>) -> Result<Self, MarkovError> {
        Self::new(probabilities)
    }
}

impl From<TransitionMatrix> for Array2<f64> {
    fn from(matrix: TransitionMatrix) -> Self {
        matrix.0
    }
}
