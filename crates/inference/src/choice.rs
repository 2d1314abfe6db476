//! The sampler that a fit begins with.

use mc_core::Potential;

use crate::course::Fitting;
use crate::{Error, Gradients, Phase, Sampler};

/// Below this many rows × parameters, NUTS takes a few seconds at most.
const QUICK_CELLS: usize = 1_000_000;
/// With fewer rows for each parameter, a batch is no small share of the table.
pub(crate) const ROWS_PER_PARAMETER: usize = 100;

/// Whether `potential` has rows, and returns NaN beside a finite gradient.
fn gives_only_gradients(potential: &dyn Potential) -> bool {
    let (theta, mut gradient) = (
        vec![0.1; potential.dimension()],
        vec![0.0; potential.dimension()],
    );
    potential.rows() > 0
        && (potential.add_prior(&theta, &mut gradient)
            + potential.add_row(&theta, 0, 1.0, &mut gradient))
        .is_nan()
        && gradient.iter().all(|slope| slope.is_finite())
}

impl Fitting<'_, '_> {
    /// Sets the first attempt.
    pub(crate) fn choose(&mut self) -> Result<(), Error> {
        let (potential, options, gradients) =
            (self.model.potential(), self.options, self.model.gradients());
        if gradients == Gradients::Unchecked {
            self.enter(Phase::CheckingGradient);
            mcmc::check_potential(potential)?;
        }
        if let Some(sweeper) = self.model.sweeper() {
            return self.choose_for_sweeper(sweeper);
        }
        let (rows, parameters) = (potential.rows(), potential.dimension());
        let (sampler, reason) = if options.sampler != Sampler::Auto {
            (options.sampler, None)
        } else if options.asks_for_minibatches() {
            (Sampler::Sg, Some("an option asks for minibatches"))
        } else if self.model.own_sampler().is_some() {
            (
                Sampler::Collapsed,
                Some("this model's posterior can be drawn from exactly"),
            )
        } else if gradients == Gradients::Absent {
            if self.start.is_some() {
                (
                    Sampler::Rwm,
                    Some("the model has no gradient, and starting points were given"),
                )
            } else if parameters > crate::explore::MOST_EXPLORED {
                (
                    Sampler::Rwm,
                    Some("the model has no gradient, and too many parameters for particles"),
                )
            } else {
                (Sampler::Smc, Some("the model has no gradient"))
            }
        } else if gives_only_gradients(potential) {
            self.course.gradients_only = true;
            (Sampler::Sg, Some("the model gives gradients but no values"))
        } else if rows.saturating_mul(parameters) < QUICK_CELLS {
            (
                Sampler::Nuts,
                Some("it is exact, and quick on a model of this size"),
            )
        } else if rows < ROWS_PER_PARAMETER * parameters {
            (
                Sampler::Nuts,
                Some("with so few rows for each parameter, minibatches would save little"),
            )
        } else if self.start.is_some() {
            (
                Sampler::Nuts,
                Some("it can begin at the starting points that were given"),
            )
        } else {
            (Sampler::Sg, None)
        };
        let needs = match sampler {
            Sampler::Collapsed => self
                .model
                .own_sampler()
                .is_none()
                .then_some("a marginal posterior in closed form"),
            Sampler::Rwm | Sampler::Smc => None,
            Sampler::Grouped => Some("group-level terms"),
            Sampler::Slice => Some("a surrogate, which only `auto` makes"),
            Sampler::Subsampled if self.model.bounds().is_none() => {
                Some("bounds on its rows' third derivatives")
            }
            _ if gradients == Gradients::Absent => Some("a gradient"),
            _ => (sampler.method().is_some() && rows == 0).then_some("rows"),
        };
        if let Some(needs) = needs {
            return Err(Error::Unsuited { sampler, needs });
        }
        self.turn_to(sampler, reason);
        // The mode of a model that may have several, or none that is typical, is sought only where it is needed.
        let needed = sampler.method().is_some()
            || sampler == Sampler::Subsampled
            || options.precondition.is_some();
        let free = self.model.mode().is_some()
            || self.may_subsample()
            || (self.model.own_sampler().is_some() && rows > parameters);
        if sampler != Sampler::Collapsed && gradients != Gradients::Absent && (needed || free) {
            match self.mode() {
                Ok(laplace) => {
                    self.course.from_mode = true;
                    self.course.rows_visited += laplace.rows_visited;
                }
                Err(cause) if self.may_turn_exact() => {
                    let cause = cause.to_string();
                    let cause = cause.split([':', ',']).next().unwrap_or_default();
                    self.turn_to(
                        Sampler::Nuts,
                        Some(&format!("minibatches need a single mode, and {cause}")),
                    );
                }
                Err(cause) if needed => return Err(cause.into()),
                Err(_) => {}
            }
        }
        match self.course.sampler {
            Sampler::Nuts | Sampler::Sg => self.weigh_subsampling(),
            _ => Ok(()),
        }
    }
}
