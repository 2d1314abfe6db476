//! Regression with any likelihood whose rows depend on the coefficients through linear predictors.

mod bounds;
mod collapsed;
mod curvature;
mod gram;
mod mass;
mod merged;
mod pass;
mod pointwise;
mod prior;
mod sensitivity;
mod stated;
mod tabulated;

use std::ops::Range;

use langevin::{Batch, Potential};
use mc_core::StepError;
use ndarray::{Array2, ArrayView2};

use crate::design::{BLOCK, LINE, Layout, Panels, Rows, Storage};
use crate::{AnyLikelihood, Design, Error, Scaling};
pub use collapsed::Collapsed;
pub use gram::{Along, Scaled};
use pass::Request;
pub use pointwise::AtPoints;
pub use prior::{At, Basis, GaussianPrior, Prior, PriorBlock};
pub use stated::{ExtraPrior, Stated};

/// What was observed in each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    /// The responses.
    pub responses: Vec<f64>,
    /// How many times each row counts. By default, once.
    pub weights: Option<Vec<f64>>,
    /// What is added to each row's linear predictors, such as the logarithm of an exposure.
    pub offsets: Option<Vec<f64>>,
    /// For successes out of trials, each row's trials: see [`set_trials`](Self::set_trials).
    pub trials: Option<Vec<f64>>,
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

    /// What is added to the linear predictors of `row`.
    ///
    /// # Panics
    /// If there are offsets, but none for that row.
    #[inline]
    pub fn offset(&self, row: usize) -> f64 {
        self.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    /// Says that the responses count successes out of these `trials`, one for each row. Each response becomes a
    /// share, and each weight is multiplied by its trials, so a row acts as that many single trials would.
    pub fn set_trials(&mut self, trials: Vec<f64>) {
        let weights = self.weights.get_or_insert_with(|| vec![1.0; trials.len()]);
        for ((response, weight), trials) in self.responses.iter_mut().zip(weights).zip(&trials) {
            *response /= trials.max(1.0);
            *weight *= trials;
        }
        self.trials = Some(trials);
    }

    /// The trials of `row`, or 1.
    ///
    /// # Panics
    /// If there are trials, but none for that row.
    #[inline]
    pub fn trials(&self, row: usize) -> f64 {
        self.trials.as_ref().map_or(1.0, |trials| trials[row])
    }

    /// How many times the whole of `row` was observed: its weight, without its trials.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn repeats(&self, row: usize) -> f64 {
        self.weight(row) / self.trials(row).max(1.0)
    }

    /// The whole log likelihood of one observation of `row`, if [`Likelihood::row`](crate::Likelihood::row) gave
    /// `potential` for it.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn log_likelihood(&self, likelihood: &AnyLikelihood, row: usize, potential: f64) -> f64 {
        let (response, trials) = (self.responses[row], self.trials(row));
        let log_ways = || {
            let successes = (response * trials).round();
            let [all, won, lost] =
                [trials, successes, trials - successes].map(|count| libm::lgamma(count + 1.0));
            all - won - lost
        };
        self.trials.as_ref().map_or(0.0, |_| log_ways())
            - trials * (potential + likelihood.constant(response))
    }

    fn check(&self, rows: usize, likelihood: &AnyLikelihood) -> Result<(), Error> {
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
        self.trials
            .iter()
            .try_for_each(|trials| check("trials", trials, &at_least_zero))?;
        self.offsets
            .iter()
            .try_for_each(|offsets| check("offsets", offsets, &|_| Ok(())))
    }
}

/// The posterior of a regression with any [`Likelihood`](crate::Likelihood).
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
    prior: Prior,
    /// The names of the raw parameters, if those are what a draw records.
    names: Option<Vec<String>>,
}

impl Glm {
    /// Joins the parts of a model.
    ///
    /// # Errors
    /// If sizes differ, an observation is impossible, the prior's sd is not positive, or there is no
    /// coefficient.
    pub fn new(
        likelihood: impl Into<AnyLikelihood>,
        mut design: Design,
        observations: impl Into<Observations>,
        scaling: Scaling,
        prior: GaussianPrior,
    ) -> Result<Self, Error> {
        let (likelihood, observations) = (likelihood.into(), observations.into());
        observations.check(design.rows(), &likelihood)?;
        Error::check_size(
            "scaled columns",
            design.columns(),
            scaling.columns_needed().max(design.columns()),
        )?;
        let prior = prior.in_blocks(scaling.dimension());
        prior.check(scaling.dimension())?;
        StepError::check_positive("unit of the response", scaling.unit())?;
        StepError::check_positive(
            "number of coefficients",
            (scaling.dimension() * likelihood.predictors()) as f64,
        )?;
        if let Storage::Dense(dense) = &mut design.storage {
            dense.set_responses(&observations.responses);
        }
        Ok(Self {
            likelihood,
            panels: Panels::of(&design),
            design,
            observations,
            scaling,
            prior,
            names: None,
        })
    }

    /// Has draws record the raw parameters under `names`, in place of θ: the coefficients β, and the extras as the
    /// likelihood [reports](crate::Likelihood::report) them.
    ///
    /// # Errors
    /// Unless there is a name for each.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self, Error> {
        Error::check_size("names", self.dimension(), names.len())?;
        self.names = Some(names);
        Ok(self)
    }

    /// The prior of the coefficients.
    pub fn prior(&self) -> &Prior {
        &self.prior
    }

    /// Replaces it.
    ///
    /// # Errors
    /// If its blocks do not cover the coefficients, or an sd is not positive.
    pub fn set_prior(&mut self, prior: Prior) -> Result<(), Error> {
        prior.check(self.scaling.dimension())?;
        prior
            .stated
            .check(self.coefficients(), self.likelihood.extras())?;
        self.prior = prior;
        Ok(())
    }

    /// For each of the prior's blocks, functions of the coefficients that are standard normal under the prior and do
    /// not depend on any baseline. They show how far into the prior's tails a point lies.
    ///
    /// # Panics
    /// Unless `at` has a value for each [coefficient](Self::coefficients).
    pub fn prior_effects(&self, at: At<'_>) -> Vec<Vec<f64>> {
        self.prior.effects(&self.scaling, at)
    }

    /// The precision matrix of the coefficients' prior.
    fn prior_precision(&self) -> Array2<f64> {
        let size = self.coefficients();
        let (mut unit, mut values) = (vec![0.0; size], vec![0.0; size * size]);
        for (j, row) in values.chunks_exact_mut(size).enumerate() {
            unit[j] = 1.0;
            self.prior.add(&self.scaling, At::Change(&unit), row);
            unit[j] = 0.0;
        }
        Array2::from_shape_vec((size, size), values).expect("there is a value for each place")
    }

    /// The likelihood.
    pub fn likelihood(&self) -> &AnyLikelihood {
        &self.likelihood
    }

    /// The coordinates.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// The predictors.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The responses, weights and offsets.
    pub fn observations(&self) -> &Observations {
        &self.observations
    }

    /// The number of coefficients, over all linear predictors.
    pub fn coefficients(&self) -> usize {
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

    /// The change in the raw coefficients for a `change` in the coefficients of θ.
    pub fn raw_change(&self, change: &[f64]) -> Vec<f64> {
        let (each, mut raw) = (self.scaling.dimension(), change.to_vec());
        for (change, raw) in change.chunks_exact(each).zip(raw.chunks_exact_mut(each)) {
            self.scaling.raw_change(change, raw);
        }
        raw
    }

    /// The Jacobian of the inverse of [`to_raw`](Self::to_raw).
    pub fn jacobian_from_raw(&self) -> Array2<f64> {
        let mut matrix = Array2::eye(self.dimension());
        let part = self.scaling.inverse_jacobian();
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
        let of_extras = if self.prior.stated.extras.is_empty() {
            self.likelihood.add_extras_prior(extras, by_extras)
        } else {
            (self.prior.stated).add_extras(&self.scaling, (theta, extras), (gradient, by_extras))
        };
        self.prior.add(&self.scaling, At::Point(theta), gradient) + of_extras
    }

    fn log_likelihoods(&self, theta: &[f64], first: usize, out: &mut [f64]) {
        let size = self.likelihood.predictors() + self.likelihood.extras();
        let (mut slopes, observed) = (vec![0.0; size], &self.observations);
        self.each_arguments(theta, &Vec::from_iter(first..first + out.len()), |k, at| {
            let potential = self
                .likelihood
                .row(observed.responses[first + k], at, &mut slopes);
            out[k] = observed.repeats(first + k)
                * observed.log_likelihood(&self.likelihood, first + k, potential);
        });
    }

    fn names(&self) -> Vec<String> {
        self.names
            .clone()
            .unwrap_or_else(|| self.coordinate_names())
    }

    fn record(&self, theta: &[f64], out: &mut [f64]) {
        if self.names.is_none() {
            return out.copy_from_slice(theta);
        }
        self.to_raw(theta, out);
        self.likelihood.report_all(out);
    }

    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        let mut theta = draw.get(..self.dimension())?.to_vec();
        if self.names.is_some() {
            self.likelihood.unreport_all(&mut theta);
            let coefficients =
                theta[..self.coefficients()].chunks_exact_mut(self.scaling.dimension());
            coefficients.for_each(|own| self.scaling.undo_raw(own));
        }
        Some(theta)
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
            with_value: false,
            theta,
            centre: None,
            gradient: Some(gradient),
        });
    }

    fn add_batch_and_values(&self, theta: &[f64], batch: Batch<'_>, gradient: &mut [f64]) -> f64 {
        self.pass(Request {
            rows: Rows::Batch(batch),
            with_value: true,
            theta,
            centre: None,
            gradient: Some(gradient),
        })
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
            with_value: false,
            theta,
            centre: Some(centre),
            gradient: Some(gradient),
        });
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.pass(Request {
            rows: Rows::Range(rows),
            with_value: true,
            theta,
            centre: None,
            gradient: Some(gradient),
        })
    }

    fn range_value(&self, theta: &[f64], rows: Range<usize>) -> f64 {
        self.pass(Request {
            rows: Rows::Range(rows),
            with_value: true,
            theta,
            centre: None,
            gradient: None,
        })
    }

    fn bulk_cost(&self) -> Option<usize> {
        // An entry that is found by its index costs as much as a register of dense ones.
        (self.design.sparse_width()).map(|width| LINE * (width + 1) * self.likelihood.predictors())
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
