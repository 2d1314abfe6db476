//! Constrained parameters under minibatches.

use mcmc::{Model, Parameters, Rows};

use crate::{Error, Potential};

/// Makes the [`Model`] of a potential over constrained values, as [`Model::from_potential`] does, with this crate's
/// error. For probabilities near 0, [`CoxIngersollRoss`](crate::CoxIngersollRoss) mixes better.
///
/// ```
/// use langevin::{Constrained, RowSum, Settings};
///
/// // Waiting times with an unknown positive rate, under a flat prior.
/// let mut parameters = mcmc::Parameters::new();
/// let rate = parameters.scalar("rate", mcmc::Constraint::Positive);
/// let wait = |row: usize| 0.1 * (1 + row % 9) as f64;
/// let rows = RowSum::new(1, 9000, |_, _| 0.0, |x, row, weight, gradient| {
///     gradient[rate] += weight * (wait(row) - 1.0 / x[rate]);
///     x[rate] * wait(row) - x[rate].ln()
/// });
/// let draws = langevin::sample(&Constrained::new(parameters, rows)?, Settings::new(1))?;
/// assert!((draws.pooled("rate").unwrap().mean().unwrap() - 2.0).abs() < 0.005);
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Debug)]
pub enum Constrained {}

impl Constrained {
    /// `inner` takes the constrained values of `parameters`, in their order.
    ///
    /// # Errors
    /// If the layout is unusable, or has another number of values than `inner`.
    #[expect(clippy::new_ret_no_self, reason = "there is one type of model")]
    pub fn new<P: Potential>(
        parameters: Parameters,
        inner: P,
    ) -> Result<Model<'static, Rows<P>>, Error> {
        Ok(Model::from_potential(parameters, inner)?)
    }
}
