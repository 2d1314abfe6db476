//! Regression with any likelihood whose rows depend on the coefficients through linear predictors.

mod curvature;
mod pass;
mod prior;
mod sensitivity;

use std::ops::Range;

use langevin::{Batch, Potential};
use mc_core::StepError;
use ndarray::{Array2, ArrayView2};

use crate::design::{BLOCK, Layout, Panels, Rows, Storage};
use crate::{AnyLikelihood, Design, Error, Likelihood, Scaling};
use pass::Request;
pub use prior::GaussianPrior;

/// What was observed in each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    /// The responses.
    pub responses: Vec<f64>,
    /// How many times each row counts. By default, once.
    pub weights: Option<Vec<f64>>,
    /// What is added to each row's linear predictors, such as the logarithm of an exposure.
    pub offsets: Option<Vec<f64>>,
}

impl From<Vec<f64>> for Observations {
    fn from(responses: Vec<f64>) -> Self {
        Self {
            responses,
            ..Self::default()
        }
    }
}

impl Observations {
    /// How many times `row` counts.
    ///
    /// # Panics
    /// If there are weights, but none for that row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    fn check(&self, rows: usize, likelihood: &impl Likelihood) -> Result<(), Error> {
        let check = |what, values: &[f64], allowed: &dyn Fn(f64) -> Result<(), &'static str>| {
            Error::check_size(what, rows, values.len())?;
            values.iter().enumerate().try_for_each(|(row, &value)| {
                let outcome = if value.is_finite() {
                    allowed(value)
                } else {
                    Err("finite")
                };
                outcome.map_err(|wanted| Error::Observation {
                    what,
                    row: row + 1,
                    value,
                    wanted,
                })
            })
        };
        check("responses", &self.responses, &|response| {
            likelihood.check(response)
        })?;
        let at_least_zero = |weight| {
            if weight >= 0.0 {
                Ok(())
            } else {
                Err("0 or more")
            }
        };
        self.weights
            .iter()
            .try_for_each(|weights| check("weights", weights, &at_least_zero))?;
        self.offsets
            .iter()
            .try_for_each(|offsets| check("offsets", offsets, &|_| Ok(())))
    }
}

/// The posterior of a regression with any [`Likelihood`].
///
/// Its parameters are the θ of the [`Scaling`] for each of the likelihood's linear predictors in turn,
/// and then the likelihood's extra parameters. The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Glm {
    likelihood: AnyLikelihood,
    design: Design,
    panels: Option<Panels>,
    observations: Observations,
    scaling: Scaling,
    prior: GaussianPrior,
}

impl Glm {
    /// Joins the parts of a model.
    ///
    /// # Errors
    /// If sizes differ, an observation is impossible, the prior's sd is not positive, or there is no
    /// coefficient.
    pub fn new(
        likelihood: impl Likelihood + Send + 'static,
        mut design: Design,
        observations: impl Into<Observations>,
        scaling: Scaling,
        prior: GaussianPrior,
    ) -> Result<Self, Error> {
        let observations = observations.into();
        observations.check(design.rows(), &likelihood)?;
        Error::check_size(
            "scaled columns",
            design.columns(),
            scaling.columns_needed().max(design.columns()),
        )?;
        StepError::check_positive("prior sd", prior.sd())?;
        StepError::check_positive("unit of the response", scaling.unit())?;
        StepError::check_positive(
            "number of coefficients",
            (scaling.dimension() * likelihood.predictors()) as f64,
        )?;
        if let Storage::Dense(dense) = &mut design.storage {
            dense.set_responses(&observations.responses);
        }
        Ok(Self {
            likelihood: AnyLikelihood::new(likelihood),
            panels: Panels::of(&design),
            design,
            observations,
            scaling,
            prior,
        })
    }

    /// The likelihood.
    pub fn likelihood(&self) -> &AnyLikelihood {
        &self.likelihood
    }

    /// The predictors.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The responses, weights and offsets.
    pub fn observations(&self) -> &Observations {
        &self.observations
    }

    fn coefficients(&self) -> usize {
        self.likelihood.predictors() * self.scaling.dimension()
    }

    /// Writes the raw coefficients β for `theta`, and after them the extra parameters as they are.
    ///
    /// # Panics
    /// If a slice's length is not the dimension.
    pub fn to_raw(&self, theta: &[f64], raw: &mut [f64]) {
        raw.copy_from_slice(theta);
        let each = self.scaling.dimension();
        for (theta, raw) in theta[..self.coefficients()]
            .chunks_exact(each)
            .zip(raw.chunks_exact_mut(each))
        {
            self.scaling.to_raw(theta, raw);
        }
    }

    /// The Jacobian of [`to_raw`](Self::to_raw), or with `inverse` that of its inverse.
    pub fn raw_jacobian(&self, inverse: bool) -> Array2<f64> {
        let (mut matrix, part) = (
            Array2::eye(self.dimension()),
            self.scaling.jacobian(inverse),
        );
        for first in (0..self.coefficients()).step_by(part.nrows()) {
            let place = first..first + part.nrows();
            matrix
                .slice_mut(ndarray::s![place.clone(), place])
                .assign(&part);
        }
        matrix
    }

    /// A start from which to look for the mode: θ = 0, and the likelihood's own for the extras.
    pub fn origin(&self) -> Vec<f64> {
        let mut theta = vec![0.0; self.dimension()];
        self.likelihood.start(&mut theta[self.coefficients()..]);
        theta
    }
}

impl Potential for Glm {
    fn coordinates(&self) -> String {
        format!("{:?}", self.scaling)
    }

    fn dimension(&self) -> usize {
        self.coefficients() + self.likelihood.extras()
    }

    fn rows(&self) -> usize {
        self.design.rows()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let ((theta, extras), (gradient, by_extras)) = (
            theta.split_at(self.coefficients()),
            gradient.split_at_mut(self.coefficients()),
        );
        let each = self.scaling.dimension();
        let parts = theta
            .chunks_exact(each)
            .zip(gradient.chunks_exact_mut(each));
        let value: f64 = parts
            .map(|(theta, gradient)| self.prior.add(&self.scaling, theta, gradient))
            .sum();
        value + self.likelihood.add_extras_prior(extras, by_extras)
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
        self.pass(Request {
            rows: Rows::Batch(batch),
            theta,
            centre: None,
            gradient: Some(gradient),
        });
    }

    fn add_batch_change(
        &self,
        theta: &[f64],
        centre: &[f64],
        batch: Batch<'_>,
        gradient: &mut [f64],
    ) {
        self.pass(Request {
            rows: Rows::Batch(batch),
            theta,
            centre: Some(centre),
            gradient: Some(gradient),
        });
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.pass(Request {
            rows: Rows::Range(rows),
            theta,
            centre: None,
            gradient: Some(gradient),
        })
    }

    fn range_value(&self, theta: &[f64], rows: Range<usize>) -> f64 {
        self.pass(Request {
            rows: Rows::Range(rows),
            theta,
            centre: None,
            gradient: None,
        })
    }

    fn batch_hessian(&self, theta: &[f64], batch: Batch<'_>) -> Option<Array2<f64>> {
        Some(self.hessian(theta, batch))
    }

    fn sensitivities(
        &self,
        centre: &[f64],
        directions: ArrayView2<'_, f64>,
        rows: &[usize],
        out: &mut [f64],
    ) -> u64 {
        self.row_sensitivities(centre, directions, rows, out);
        // A gradient takes two products with the row.
        (rows.len() * (directions.nrows() / 2 + 1)) as u64
    }

    fn prefetch(&self, rows: &[usize]) {
        let (rows, responses) = (&rows[..rows.len().min(BLOCK)], &self.observations.responses);
        match &self.design.storage {
            Storage::Dense(dense) => dense.prefetch(rows, responses),
            Storage::Shared(shared) => shared.prefetch(rows, responses),
            Storage::Sparse(sparse) => sparse.prefetch(rows, responses),
        }
    }
}
