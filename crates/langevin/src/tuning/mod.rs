//! Stochastic-gradient samplers that choose their own settings.

mod method;
mod plan;

use mc_core::{Draws, Settings};

use crate::{Error, Laplace, Potential};
pub use method::{Chosen, Method};
pub use plan::{GradientKind, Plan, Wishes};

/// Samples any [`Potential`] to within a bias of 0.1 sd in every mean and 10% in every sd, with nothing
/// to tune. The [crate docs](crate) have an example.
///
/// It finds the mode from the origin, makes a [`Plan`], and runs it. If the run's own bias estimate is
/// beyond the tolerance, it takes smaller steps and runs again; if that does not help, the verdict on the
/// draws says so. Here a step of `settings` is as many steps of the sampler as it needs to forget its
/// past, so the default settings give an ESS of about 2000. For other tolerances, starts or names, use a
/// [`Plan`] and a [`Run`](mc_core::Run).
///
/// # Errors
/// If the potential has no mode, or the settings make no sense.
pub fn sample(potential: &(impl Potential + ?Sized), settings: Settings) -> Result<Draws, Error> {
    settings.check()?;
    let laplace = Laplace::find(potential, &vec![0.0; potential.dimension()])?;
    let mut plan = Plan::new(potential, &laplace, &Wishes::default(), settings.seed)?;
    let mut draws = plan.run(|plan| {
        let settings = settings
            .thin(settings.thin.saturating_mul(plan.relaxation_steps()))
            .warmup(plan.warmup_steps().max(settings.warmup));
        mc_core::sample(potential, plan.kernel(), laplace.start(), settings)
    })?;
    draws.facts.warmup.rows += laplace.rows_visited;
    Ok(draws)
}
