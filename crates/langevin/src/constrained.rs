//! Constrained parameters under minibatches.

use std::ops::Range;

use mc_core::{Recorder, StepError, with_scratch};
use mcmc::Parameters;

use crate::{Batch, Potential};

/// A potential over constrained values, seen as one over the free coordinates of a [`Parameters`] layout.
///
/// The Jacobian joins the prior, so the rows stay a sum and every sampler works unchanged. For probabilities
/// near 0, [`CoxIngersollRoss`](crate::CoxIngersollRoss) mixes better.
///
/// ```
/// use langevin::{Constrained, RowSum};
///
/// // Waiting times with an unknown positive rate, under a flat prior.
/// let mut parameters = mcmc::Parameters::new();
/// let rate = parameters.scalar("rate", mcmc::Constraint::Positive);
/// let wait = |row: usize| 0.1 * (1 + row % 9) as f64;
/// let rows = RowSum::new(1, 9000, |_, _| 0.0, |x, row, weight, gradient| {
///     gradient[rate] += weight * (wait(row) - 1.0 / x[rate]);
///     x[rate] * wait(row) - x[rate].ln()
/// });
/// let model = Constrained::new(parameters, rows)?;
/// let laplace = langevin::Laplace::find(&model, &[0.0])?;
/// let plan = langevin::Plan::new(&model, &laplace, &Default::default(), 1)?;
/// let mut run = mc_core::Run::new(&model, plan.kernel(), laplace.start(), model.recorder(), mc_core::Settings::new(1))?;
/// run.finish()?;
/// assert!((run.into_draws()?.pooled("rate").unwrap().mean().unwrap() - 2.0).abs() < 0.005);
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Constrained<P> {
    parameters: Parameters,
    inner: P,
}

impl<P: Potential> Constrained<P> {
    /// `inner` takes the constrained values of `parameters`, in their order.
    ///
    /// # Errors
    /// If the layout is unusable, or has another number of values than `inner`.
    pub fn new(parameters: Parameters, inner: P) -> Result<Self, StepError> {
        parameters
            .check()
            .map_err(|cause| StepError::Invalid(cause.to_string()))?;
        StepError::check_dimension(Some(inner.dimension()), parameters.value_count())?;
        Ok(Self { parameters, inner })
    }

    /// The layout, which also maps starting values to free coordinates.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// The potential over the constrained values.
    pub fn inner(&self) -> &P {
        &self.inner
    }

    /// Records the constrained values under their names.
    pub fn recorder(&self) -> Recorder<'_> {
        Recorder::derived(self.parameters.names(), |free: &[f64], row| {
            self.parameters.constrain(free, row)
        })
    }

    /// Adds to `gradient` what `add` adds over the constrained values, pulled back; and if `jacobian`, the gradient
    /// of minus the log Jacobian.
    fn pulled_back<R>(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        jacobian: bool,
        add: impl FnOnce(&[f64], &mut [f64]) -> R,
    ) -> R {
        let count = self.parameters.value_count();
        with_scratch(2 * count + free.len(), |scratch| {
            let (values, rest) = scratch.split_at_mut(count);
            let (slopes, pulled) = rest.split_at_mut(count);
            self.parameters.constrain(free, values);
            // The layout's pull-back is for log densities, and always includes the Jacobian.
            if !jacobian {
                self.parameters.pull_back(free, values, slopes, pulled);
                gradient
                    .iter_mut()
                    .zip(&*pulled)
                    .for_each(|(sum, part)| *sum += part);
            }
            let result = add(values, slopes);
            slopes.iter_mut().for_each(|slope| *slope = -*slope);
            self.parameters.pull_back(free, values, slopes, pulled);
            gradient
                .iter_mut()
                .zip(&*pulled)
                .for_each(|(sum, part)| *sum -= part);
            result
        })
    }
}

impl<P: Potential> Potential for Constrained<P> {
    fn coordinates(&self) -> String {
        self.inner.coordinates()
    }

    fn dimension(&self) -> usize {
        self.parameters.dimension()
    }

    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn add_prior(&self, free: &[f64], gradient: &mut [f64]) -> f64 {
        self.pulled_back(free, gradient, true, |x, slopes| {
            self.inner.add_prior(x, slopes)
        }) - self.parameters.log_jacobian(free)
    }

    fn add_row(&self, free: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.pulled_back(free, gradient, false, |x, slopes| {
            self.inner.add_row(x, row, weight, slopes)
        })
    }

    fn add_batch(&self, free: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        self.pulled_back(free, gradient, false, |x, slopes| {
            self.inner.add_batch(x, batch, slopes)
        });
    }

    fn add_range(&self, free: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.pulled_back(free, gradient, false, |x, slopes| {
            self.inner.add_range(x, rows, slopes)
        })
    }

    fn ranges_are_separate(&self) -> bool {
        self.inner.ranges_are_separate()
    }

    fn prefetch(&self, rows: &[usize]) {
        self.inner.prefetch(rows);
    }
}
