//! Exact draws from a conditional law.

use std::marker::PhantomData;

use mc_core::{Kernel, LogDensity, Resumable, Statistic, Step, StepError, Stream};

use crate::Assign;

/// A step whose closure redraws part of the state from its law given the rest. It is always accepted.
/// [`cycle`](crate::cycle) has an example.
///
/// The closure is right for one target only. So a Gibbs step inside a [`Tempering`](crate::Tempering)
/// or a [`Block`](crate::Block), which change the target, does not compile:
///
/// ```compile_fail
/// use mc_core::{Settings, Start, Stream};
///
/// let gibbs = mcmc::Gibbs::new(|x: &mut [f64], rng: &mut Stream| x[0] = rng.normal());
/// let target = |x: &[f64]| -0.5 * x[0] * x[0];
/// mc_core::sample(&target, mcmc::Tempering::new(gibbs), Start::at([0.0]), Settings::new(1));
/// ```
#[derive(Debug)]
pub struct Gibbs<T: ?Sized, S: ?Sized, F> {
    draw: F,
    tied_to: PhantomData<fn(&T, &S)>,
}

impl<T: ?Sized, S: ?Sized, F: Fn(&mut S, &mut Stream)> Gibbs<T, S, F> {
    /// The step for `draw`.
    pub fn new(draw: F) -> Self {
        Self {
            draw,
            tied_to: PhantomData,
        }
    }
}

impl<T: ?Sized, S: ?Sized, F: Clone> Clone for Gibbs<T, S, F> {
    fn clone(&self) -> Self {
        Self {
            draw: self.draw.clone(),
            tied_to: PhantomData,
        }
    }
}

impl<T, S, F> Kernel<T> for Gibbs<T, S, F>
where
    T: LogDensity<S> + ?Sized,
    S: Assign + ?Sized,
    F: Fn(&mut S, &mut Stream),
{
    type State = S;

    fn start(&mut self, target: &T, state: &S) -> Result<(), StepError> {
        crate::custom::check_length(target, state)?;
        StepError::check_start("log density", &[target.log_density(state)])
    }

    fn step(&mut self, target: &T, state: &mut S, rng: &mut Stream) -> Result<Step, StepError> {
        (self.draw)(state, rng);
        let log_density = target.log_density(state);
        if !log_density.is_finite() {
            return Err(StepError::Invalid(format!(
                "a Gibbs step drew a state whose log density is {log_density}; check its conditional law"
            )));
        }
        Ok(Step {
            log_density,
            acceptance: 1.0,
            evaluations: 1,
            accepted: true,
            ..Step::default()
        })
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity, Statistic::Acceptance]
    }
}

impl<T: ?Sized, S: ?Sized, F> Resumable for Gibbs<T, S, F> {
    type Saved = ();

    fn save(&self) {}

    fn restore(&mut self, (): ()) {}
}
