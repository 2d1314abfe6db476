//! Stochastic-gradient samplers that choose their own settings.

mod audit;
mod method;
mod plan;

use mc_core::{Draws, Recorder, Run, Settings};

use crate::{Error, Laplace, Potential};
pub use method::{Chosen, Method};
pub use plan::{GradientKind, Plan, Wishes};

/// Samples any [`Potential`] to within a bias of 0.1 sd in every mean and 10% in every sd, with nothing
/// to tune. The [crate docs](crate) have an example.
///
/// It checks the gradient against the values, finds the mode from the origin, makes a [`Plan`], and runs it. If the
/// run's own bias estimate is beyond the tolerance, it takes smaller steps and runs again. Last it
/// [audits](Plan::audit) the draws against every row. If either still finds fault, the verdict on the draws says so.
///
/// The draws are what the potential [records](Potential::record), under its names. They are thinned by the steps
/// that the sampler needs to forget its past, and then by `settings.thin`, so the default settings give an ESS of about
/// 2000. For other tolerances or starts, use a [`Plan`] and a [`Run`].
///
/// # Errors
/// If the gradient is wrong, the potential has no mode or several, or the settings make no sense.
pub fn sample(potential: &dyn Potential, settings: Settings) -> Result<Draws, Error> {
    settings.check()?;
    mcmc::check_potential(potential)?;
    let laplace = Laplace::find(potential, &vec![0.0; potential.dimension()])?;
    if laplace.rival(potential).is_some() {
        return Err(Error::SeveralModes);
    }
    let mut plan = Plan::new(potential, &laplace, &Wishes::default(), settings.seed)?;
    let mut draws = plan.run(|plan| {
        let settings = settings
            .thin(settings.thin.saturating_mul(plan.relaxation_steps()))
            .warmup(plan.warmup_steps().max(settings.warmup));
        let mut run = Run::new(
            potential,
            plan.kernel(),
            laplace.start(),
            Recorder::of(potential),
            settings,
        )?;
        run.finish()?;
        run.into_draws()
    })?;
    let before = plan.rows_visited;
    plan.audit(potential, &mut draws);
    draws.facts.warmup.rows += laplace.rows_visited + plan.rows_visited - before;
    Ok(draws)
}
