//! Distributions over time.

use ndarray::{Array1, Array2, ArrayView1};

use crate::matrix::Storage;
use crate::probabilities::{check, rescale};
use crate::{Error, TransitionMatrix};

/// The most multiplications spent on one distribution: about a minute's worth.
const MAX_WORK: f64 = 5e10;
/// How many times as fast a multiplication is inside a matrix product as inside a step.
const PRODUCT_ADVANTAGE: f64 = 20.0;

impl TransitionMatrix {
    /// The distribution one step later: pP.
    ///
    /// # Errors
    /// If `distribution` is not a probability vector with one entry for each state.
    pub fn step(&self, distribution: ArrayView1<'_, f64>) -> Result<Array1<f64>, Error> {
        self.check_distribution(distribution)?;
        Ok(self.advance(distribution))
    }

    pub(crate) fn check_distribution(
        &self,
        distribution: ArrayView1<'_, f64>,
    ) -> Result<(), Error> {
        let (length, states) = (distribution.len(), self.states());
        if length != states {
            return Err(Error::Length { length, states });
        }
        check(distribution).map_err(Error::Distribution)
    }

    fn advance(&self, distribution: ArrayView1<'_, f64>) -> Array1<f64> {
        let mut next = Array1::zeros(self.states());
        for (from, &mass) in distribution
            .iter()
            .enumerate()
            .filter(|(_, mass)| **mass > 0.0)
        {
            match &self.storage {
                Storage::Dense(values) => next.scaled_add(mass, &values.row(from)),
                Storage::Sparse(sparse) => sparse
                    .row(from)
                    .for_each(|(to, value)| next[to] += mass * value),
            }
        }
        rescale(next.view_mut());
        next
    }

    /// The distribution after `steps` steps, pPᵗ, by single steps or by squaring, whichever is cheaper.
    ///
    /// # Errors
    /// As [`step`](Self::step), and if either way would take more than about a minute.
    pub fn distribution_after(
        &self,
        distribution: ArrayView1<'_, f64>,
        steps: u64,
    ) -> Result<Array1<f64>, Error> {
        self.check_distribution(distribution)?;
        let states = self.states();
        let bits = u64::BITS - steps.leading_zeros();
        let [stepping, squaring] = self.work_of(steps);
        if stepping.min(squaring) > MAX_WORK {
            return Err(Error::Invalid(format!(
                "{steps} steps of a chain of {states} states would take too long; for the limit, use the stationary law"
            )));
        }
        if stepping <= squaring {
            return Ok((0..steps).fold(distribution.to_owned(), |now, _| self.advance(now.view())));
        }
        let (mut now, mut power) = (distribution.to_owned(), self.to_dense()?.into_owned());
        for bit in 0..bits {
            if bit > 0 {
                power = stochastic_product(&power, &power);
            }
            if (steps >> bit) & 1 == 1 {
                now = now.dot(&power);
                rescale(now.view_mut());
            }
        }
        Ok(now)
    }

    /// The multiplications that a distribution after `steps` takes by single steps, and their worth by squaring.
    pub(crate) fn work_of(&self, steps: u64) -> [f64; 2] {
        let stored: usize = (0..self.states())
            .map(|from| self.stored(from).1.len() + 4)
            .sum();
        let products = f64::from(u64::BITS - steps.leading_zeros());
        [
            steps as f64 * stored as f64,
            products * (self.states() as f64).powi(3) / PRODUCT_ADVANTAGE,
        ]
    }

    /// The dense transition matrix of `steps` steps, in at most 2 log2(`steps`) products.
    ///
    /// Rows are rescaled after each product. Otherwise a row sum of 1 + ε would grow to
    /// (1 + ε)^`steps`, which is 20% off at 10^15 steps.
    ///
    /// # Errors
    /// As [`to_dense`](Self::to_dense).
    pub fn power(&self, steps: u64) -> Result<Self, Error> {
        let base = self.to_dense()?.into_owned();
        let mut power = if steps == 0 {
            Array2::eye(self.states())
        } else {
            base.clone()
        };
        for bit in (0..steps.checked_ilog2().unwrap_or(0)).rev() {
            power = stochastic_product(&power, &power);
            if (steps >> bit) & 1 == 1 {
                power = stochastic_product(&power, &base);
            }
        }
        Ok(Self {
            labels: self.labels.clone(),
            ..Self::new(power)?
        })
    }
}

pub(crate) fn stochastic_product(first: &Array2<f64>, second: &Array2<f64>) -> Array2<f64> {
    let mut product = first.dot(second);
    product.rows_mut().into_iter().for_each(rescale);
    product
}
