//! Collinear columns, and a linear response that has no noise.

use ndarray::Array2;

use super::factor::Factor;
use crate::error::list;
use crate::{Family, Predictor, Regression};

/// Residuals below this share of the response's sd are taken for rounding.
const EXACT: f64 = 1e-9;

impl Regression {
    /// Returns a note on any collinear columns, and refuses a perfect linear fit.
    pub(crate) fn check_design(&mut self) -> Result<Option<String>, String> {
        // What does not hold for some of the rows does not hold for all, so a sample usually settles it.
        let mut stride = (self.rows() / (1000 + 4 * self.terms())).max(1);
        loop {
            // At the origin this is a Gram matrix of the standardised columns, with positive weights.
            let gram = self.curvature(&self.potential.origin(), stride);
            let factor = Factor::new(gram.view(), self.terms());
            let linear = self.encoding().family == Family::Linear;
            let exact = linear && self.fits_exactly(&factor, stride);
            self.rows_visited += (self.rows().div_ceil(stride) * if linear { 5 } else { 1 }) as u64;
            if stride > 1 && (exact || factor.rank() < self.terms()) {
                stride = 1;
            } else if exact && self.total_weight() > factor.rank() as f64 {
                return Err(self.describe_exact_fit(&factor));
            } else {
                return Ok(self.describe_collinear(&gram, &factor));
            }
        }
    }

    pub(super) fn total_weight(&self) -> f64 {
        (0..self.rows())
            .map(|row| self.potential.observations().weight(row))
            .sum()
    }

    /// Least squares by Newton's method, whose later steps remove the rounding of the first.
    fn least_squares(&self, factor: &Factor, stride: usize) -> Vec<f64> {
        let mut theta = self.potential.origin();
        for _ in 0..3 {
            let slope = self.slope(&theta, stride);
            theta
                .iter_mut()
                .zip(factor.solve(|j| slope[j]))
                .for_each(|(theta, step)| *theta -= step);
        }
        theta
    }

    fn fits_exactly(&self, factor: &Factor, stride: usize) -> bool {
        let (mut theta, log_sigma) = (self.least_squares(factor, stride), self.terms());
        let size = self.potential.observations().responses[0].abs();
        theta[log_sigma] = (EXACT * theta[log_sigma].exp())
            .max(4.0 * f64::EPSILON * size)
            .ln();
        // Even at so small a sigma, the likelihood asks for a smaller one.
        self.slope(&theta, stride)[log_sigma] > 0.0
    }

    /// The names of one linear predictor's terms, with no class.
    fn term_names(&self) -> impl Iterator<Item = String> {
        let encoding = self.encoding();
        (encoding
            .intercept
            .then(|| "intercept".to_owned())
            .into_iter())
        .chain(encoding.predictors.iter().flat_map(Predictor::terms))
    }

    fn describe_exact_fit(&self, factor: &Factor) -> String {
        let used = self
            .term_names()
            .zip(self.least_squares(factor, 1))
            .filter(|term| term.1.abs() > 1e-6);
        format!(
            "{:?} is an exact linear function of {}, so there is no noise and sigma would be 0; leave out the columns that it was computed from, or that were computed from it",
            self.encoding().response,
            list(used.map(|term| term.0))
        )
    }

    fn describe_collinear(&self, gram: &Array2<f64>, factor: &Factor) -> Option<String> {
        let mut involved = vec![false; self.terms()];
        // Constant columns have a note of their own.
        for j in factor.dependent().filter(|&j| gram[[j, j]] > 0.0) {
            involved[j] = true;
            for (i, share) in factor.solve(|i| gram[[j, i]]).into_iter().enumerate() {
                involved[i] |= share * share * gram[[i, i]] > 1e-8 * gram[[j, j]];
            }
        }
        let names: Vec<_> = self
            .term_names()
            .zip(involved)
            .filter(|term| term.1)
            .map(|term| term.0)
            .collect();
        (!names.is_empty()).then(|| format!("{} are collinear: the data fix only combinations of their coefficients, and the prior does the rest.", list(names)))
    }
}
