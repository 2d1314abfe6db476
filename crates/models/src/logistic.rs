//! Logistic regression.

use std::ops::Range;

use langevin::{Batch, Potential};
use mc_core::simd::{self, Lanes, Simd, WithSimd};
use mc_core::{StepError, with_scratch};
use ndarray::{Array2, linalg::general_mat_mul};

use crate::design::{BLOCK, Block, Rows};
use crate::{Design, Error, GaussianPrior, Scaling};

/// Rows in each matrix product of the Hessian.
const HESSIAN_ROWS: usize = 256;

/// The posterior of yᵢ ~ Bernoulli(1 / (1 + exp(-ηᵢ))), with ηᵢ linear in row i of a design.
///
/// Row i adds ln(1 + exp(∓ηᵢ)) to the potential, in a form that neither overflows nor loses the
/// linear tail for any η. The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Logistic {
    design: Design,
    scaling: Scaling,
    prior: GaussianPrior,
}

impl Logistic {
    /// The model of `responses`, each 0 or 1. Its parameters are the θ of `scaling`.
    ///
    /// # Errors
    /// If sizes differ, a response is not 0 or 1, the prior's sd is not positive, or there is no
    /// coefficient.
    pub fn new(
        mut design: Design,
        responses: &[f64],
        scaling: Scaling,
        prior: GaussianPrior,
    ) -> Result<Self, Error> {
        Error::check_size("responses", design.rows(), responses.len())?;
        Error::check_size("scaled columns", design.columns(), scaling.columns())?;
        StepError::check_positive("prior sd", prior.sd())?;
        StepError::check_positive("number of coefficients", scaling.dimension() as f64)?;
        if let Some(row) = responses.iter().position(|&y| y != 0.0 && y != 1.0) {
            return Err(Error::Response {
                row: row + 1,
                value: responses[row],
                wanted: "0 or 1",
            });
        }
        design.set_responses(responses);
        Ok(Self {
            design,
            scaling,
            prior,
        })
    }

    /// The map between the sampled parameters and the raw coefficients.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// One pass over `rows`. Adds their gradient at θ, less that at `centre`, to `gradient`, and
    /// returns their potential if `VALUE`.
    #[inline]
    fn pass<const VALUE: bool>(
        &self,
        theta: &[f64],
        centre: Option<&[f64]>,
        rows: Rows<'_>,
        gradient: Option<&mut [f64]>,
    ) -> f64 {
        let width = self.design.padded_width();
        with_scratch(3 * width, |buffers| {
            let (slopes, rest) = buffers.split_at_mut(width);
            let (centre_slopes, sum) = rest.split_at_mut(width);
            let at = (self.scaling.raw_slopes(theta, slopes), &*slopes);
            let less = centre.map(|centre| {
                (
                    self.scaling.raw_slopes(centre, centre_slopes),
                    &*centre_slopes,
                )
            });
            let wanted = gradient.is_some().then_some(&mut *sum);
            let (value, by_intercept) = simd::dispatch(Pass::<VALUE> {
                design: &self.design,
                rows,
                at,
                less,
                sum: wanted,
            });
            if let Some(gradient) = gradient {
                self.scaling.add_pulled_back(by_intercept, sum, gradient);
            }
            value
        })
    }
}

impl Potential for Logistic {
    fn dimension(&self) -> usize {
        self.scaling.dimension()
    }

    fn rows(&self) -> usize {
        self.design.rows()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.prior.add(&self.scaling, theta, gradient)
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.add_batch(
            theta,
            Batch {
                rows: &[row],
                weights: &[weight],
            },
            gradient,
        );
        self.range_value(theta, row..row + 1)
    }

    fn add_batch(&self, theta: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        self.pass::<false>(theta, None, Rows::Batch(batch), Some(gradient));
    }

    fn add_batch_change(
        &self,
        theta: &[f64],
        centre: &[f64],
        batch: Batch<'_>,
        gradient: &mut [f64],
    ) {
        self.pass::<false>(theta, Some(centre), Rows::Batch(batch), Some(gradient));
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.pass::<true>(theta, None, Rows::Range(rows), Some(gradient))
    }

    fn range_value(&self, theta: &[f64], rows: Range<usize>) -> f64 {
        self.pass::<true>(theta, None, Rows::Range(rows), None)
    }

    fn batch_hessian(&self, theta: &[f64], batch: Batch<'_>) -> Option<Array2<f64>> {
        let dimension = self.dimension();
        let mut hessian = Array2::zeros((dimension, dimension));
        for (rows, weights) in batch
            .rows
            .chunks(HESSIAN_ROWS)
            .zip(batch.weights.chunks(HESSIAN_ROWS))
        {
            let mut roots = Array2::zeros((rows.len(), dimension));
            for ((mut root, &row), weight) in roots.outer_iter_mut().zip(rows).zip(weights) {
                self.scaling
                    .scaled_row(self.design.row(row), root.as_slice_mut()?);
                let odds = (-root.dot(&ndarray::aview1(theta)).abs()).exp();
                root *= (weight * odds).sqrt() / (1.0 + odds);
            }
            general_mat_mul(1.0, &roots.t(), &roots, 1.0, &mut hessian);
        }
        Some(hessian)
    }

    fn prefetch(&self, rows: &[usize]) {
        self.design.prefetch(&rows[..rows.len().min(BLOCK)]);
    }
}

/// A row's potential and its slope in η. The first is dropped by the compiler where it is unused.
#[inline(always)]
fn row_terms<S: Simd>(eta: Lanes<S>, response: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let (zero, one) = (eta.constant(0.0), eta.constant(1.0));
    let sign = one - response * 2.0;
    let against = eta * sign;
    let odds = (-against.abs()).exp();
    let value = against.if_below(0.0, zero, against) + (odds + 1.0).ln();
    (
        value,
        sign * against.if_below(0.0, odds, one) / (odds + 1.0),
    )
}

/// Raw coefficients: the intercept and the padded slopes.
type Coefficients<'a> = (f64, &'a [f64]);

struct Pass<'a, const VALUE: bool> {
    design: &'a Design,
    rows: Rows<'a>,
    at: Coefficients<'a>,
    less: Option<Coefficients<'a>>,
    sum: Option<&'a mut [f64]>,
}

impl<const VALUE: bool> WithSimd for Pass<'_, VALUE> {
    /// The potential, and its slope in the intercept.
    type Output = (f64, f64);

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> (f64, f64) {
        let (mut value, mut by_intercept) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        let [mut responses, mut etas, mut centre_etas, mut slopes] = [[0.0; BLOCK]; 4];
        for first in (0..self.rows.len()).step_by(BLOCK) {
            let block = Block::new(self.design, &self.rows, first);
            block.prefetch_next();
            block.times(simd, self.at.1, &mut etas);
            if let Some((_, centre)) = self.less {
                block.times(simd, centre, &mut centre_etas);
            }
            block.responses(&mut responses);
            for k in (0..block.used).step_by(Lanes::<S>::WIDTH) {
                let (response, weight) = (
                    Lanes::load(simd, &responses[k..]),
                    Lanes::load(simd, &block.weights[k..]),
                );
                let (term, mut slope) =
                    row_terms(Lanes::load(simd, &etas[k..]) + self.at.0, response);
                if VALUE {
                    value = term.mul_add(weight, value);
                }
                if let Some((intercept, _)) = self.less {
                    slope = slope
                        - row_terms(Lanes::load(simd, &centre_etas[k..]) + intercept, response).1;
                }
                by_intercept = slope.mul_add(weight, by_intercept);
                (slope * weight).store(&mut slopes[k..]);
            }
            if let Some(sum) = &mut self.sum {
                block.add_combination(simd, &slopes, sum);
            }
        }
        (value.sum(), by_intercept.sum())
    }
}
