//! A model whose data are rows, and every model as a sum over its rows.

use std::ops::Range;

use mc_core::{Batch, Gradient, Hierarchy, LogDensity, Posterior, Potential, with_scratch};

use super::Model;
use crate::{ParameterError, Parameters};

/// A [`Potential`] over constrained values, as the target of a [`Model`].
#[derive(Clone, Debug)]
pub struct Rows<P>(P);

impl<P: Potential> LogDensity for Rows<P> {
    fn log_density(&self, x: &[f64]) -> f64 {
        Posterior(&self.0).log_density(x)
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.0.dimension())
    }
}

impl<P: Potential> Gradient for Rows<P> {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        Posterior(&self.0).log_density_and_gradient(x, gradient)
    }

    fn potential(&self) -> Option<&dyn Potential> {
        Some(&self.0)
    }
}

/// A prior and a closure for each row's log likelihood: what [`Model::with_rows`] joins.
#[derive(Clone, Debug)]
pub struct Observed<T, F> {
    prior: T,
    row: F,
    dimension: usize,
    rows: usize,
}

/// Adds `scale` times the gradient that `write` puts into a buffer of zeros, and returns minus its value.
fn add_negated(gradient: &mut [f64], scale: f64, write: impl FnOnce(&mut [f64]) -> f64) -> f64 {
    with_scratch(gradient.len(), |slopes| {
        let value = write(slopes);
        for (sum, slope) in gradient.iter_mut().zip(slopes) {
            *sum -= scale * *slope;
        }
        -value
    })
}

impl<T, F> Potential for Observed<T, F>
where
    T: Gradient + Sync,
    F: Fn(&[f64], usize, &mut [f64]) -> f64 + Sync,
{
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn add_prior(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        add_negated(gradient, 1.0, |slopes| {
            self.prior.log_density_and_gradient(x, slopes)
        })
    }

    fn add_row(&self, x: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        add_negated(gradient, weight, |slopes| (self.row)(x, row, slopes))
    }

    fn add_range(&self, x: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        add_negated(gradient, 1.0, |slopes| {
            rows.map(|row| (self.row)(x, row, slopes)).sum()
        })
    }
}

impl<'a, T: Gradient + Sync> Model<'a, T> {
    /// Takes the density so far as the prior, and adds `rows` observations. `log_likelihood(x, row, gradient)`
    /// returns that of one row at the constrained values `x`, and adds its gradient by them with `+=`.
    ///
    /// Every sampler takes the result, and those that read a few rows a step need it.
    ///
    /// ```
    /// use mcmc::{Constraint::Positive, Model, Parameters, Settings};
    ///
    /// // Waiting times with an unknown rate, whose prior is exponential.
    /// let waits: Vec<f64> = (0..900).map(|i| 0.1 * f64::from(1 + i % 9)).collect();
    /// let mut parameters = Parameters::new();
    /// let rate = parameters.scalar("rate", Positive);
    /// let prior = Model::with_gradient(parameters, |x, gradient| {
    ///     gradient[rate] = -1.0;
    ///     -x[rate]
    /// })?;
    /// let model = prior.with_rows(waits.len(), |x, row, gradient| {
    ///     gradient[rate] += 1.0 / x[rate] - waits[row];
    ///     x[rate].ln() - x[rate] * waits[row]
    /// });
    /// let mean = model.sample(Settings::new(1))?.pooled("rate").unwrap().mean().unwrap();
    /// assert!((mean - 901.0 / 451.0).abs() < 0.01);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_rows<F>(self, rows: usize, log_likelihood: F) -> Model<'a, Rows<Observed<T, F>>>
    where
        F: Fn(&[f64], usize, &mut [f64]) -> f64 + Sync,
    {
        let observed = Observed {
            prior: self.target,
            row: log_likelihood,
            dimension: self.parameters.value_count(),
            rows,
        };
        Model {
            parameters: self.parameters,
            names: self.names,
            derived: self.derived,
            is_declared: self.is_declared,
            target: Rows(observed),
        }
    }
}

impl<P: Potential> Model<'_, Rows<P>> {
    /// A model from a `potential` over the constrained values of `parameters`, in their order.
    ///
    /// # Errors
    /// As [`Model::new`].
    pub fn from_potential(parameters: Parameters, potential: P) -> Result<Self, ParameterError> {
        Self::new(parameters, Rows(potential))
    }

    /// The potential over the constrained values.
    pub fn inner(&self) -> &P {
        &self.target.0
    }
}

impl<T: Gradient> Model<'_, T> {
    /// Adds to `gradient` what `add` adds by the constrained values, pulled back to the free coordinates.
    fn pulled_back<R>(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        add: impl FnOnce(&[f64], &mut [f64]) -> R,
    ) -> R {
        let count = self.parameters.value_count();
        with_scratch(2 * count, |scratch| {
            let (values, slopes) = scratch.split_at_mut(count);
            self.parameters.constrain(free, values);
            let result = add(values, slopes);
            self.parameters
                .add_pulled_back(free, values, slopes, 0.0, gradient);
            result
        })
    }

    /// Adds a part of the potential that includes the prior, and so the Jacobian. Without rows, that is all of it.
    fn add_with_jacobian(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        add: impl FnOnce(&dyn Potential, &[f64], &mut [f64]) -> f64,
    ) -> f64 {
        let (parameters, count) = (&self.parameters, self.parameters.value_count());
        with_scratch(2 * count, |scratch| {
            let (values, slopes) = scratch.split_at_mut(count);
            parameters.constrain(free, values);
            let value = if let Some(potential) = self.target.potential() {
                add(potential, values, slopes)
            } else {
                let log_density = self.target.log_density_and_gradient(values, slopes);
                slopes.iter_mut().for_each(|slope| *slope = -*slope);
                -log_density
            };
            parameters.add_pulled_back(free, values, slopes, -1.0, gradient);
            value - parameters.log_jacobian(free)
        })
    }

    fn by_row(&self) -> &dyn Potential {
        self.target
            .potential()
            .expect("a model without rows is asked for none")
    }
}

/// The Jacobian joins the prior, so the rows stay a sum. A model without rows is all prior.
impl<T: Gradient + Sync> Potential for Model<'_, T> {
    fn dimension(&self) -> usize {
        self.parameters.dimension()
    }

    fn rows(&self) -> usize {
        self.target.potential().map_or(0, Potential::rows)
    }

    fn add_prior(&self, free: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_with_jacobian(free, gradient, |potential, values, slopes| {
            potential.add_prior(values, slopes)
        })
    }

    fn add_whole(&self, free: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_with_jacobian(free, gradient, |potential, values, slopes| {
            potential.add_whole(values, slopes)
        })
    }

    fn bulk_cost(&self) -> Option<usize> {
        self.target.potential()?.bulk_cost()
    }

    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        Gradient::hierarchy(self)
    }

    fn add_row(&self, free: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.pulled_back(free, gradient, |x, slopes| {
            self.by_row().add_row(x, row, weight, slopes)
        })
    }

    fn add_batch(&self, free: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        if !batch.rows.is_empty() {
            self.pulled_back(free, gradient, |x, slopes| {
                self.by_row().add_batch(x, batch, slopes)
            });
        }
    }

    fn add_batch_and_values(&self, free: &[f64], batch: Batch<'_>, gradient: &mut [f64]) -> f64 {
        if batch.rows.is_empty() {
            return 0.0;
        }
        self.pulled_back(free, gradient, |x, slopes| {
            self.by_row().add_batch_and_values(x, batch, slopes)
        })
    }

    fn add_range(&self, free: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        if rows.is_empty() {
            return 0.0;
        }
        self.pulled_back(free, gradient, |x, slopes| {
            self.by_row().add_range(x, rows, slopes)
        })
    }

    fn log_likelihoods(&self, free: &[f64], first: usize, out: &mut [f64]) {
        if let Some(potential) = self.target.potential() {
            self.parameters
                .with_values(free, |x| potential.log_likelihoods(x, first, out));
        }
    }

    fn coordinate_names(&self) -> Vec<String> {
        self.parameters.free_names()
    }

    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn record(&self, free: &[f64], out: &mut [f64]) {
        Model::record(self, free, out);
    }

    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        let values = draw.get(..self.parameters.value_count())?;
        self.parameters.unconstrain(values).ok()
    }

    fn generative(&self) -> Option<&dyn mc_core::Generative> {
        self.target.potential()?.generative()
    }

    fn coordinates(&self) -> String {
        self.target
            .potential()
            .map(Potential::coordinates)
            .unwrap_or_default()
    }

    fn ranges_are_separate(&self) -> bool {
        self.target
            .potential()
            .is_none_or(Potential::ranges_are_separate)
    }

    fn prefetch(&self, rows: &[usize]) {
        if let Some(potential) = self.target.potential() {
            potential.prefetch(rows);
        }
    }
}
