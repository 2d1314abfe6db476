//! Parallel tempering, for targets with separated modes.

mod jumps;
mod ladder;

use std::cell::RefCell;
use std::marker::PhantomData;

use mc_core::{
    Gradient, Kernel, LogDensity, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Assign, compose::Part};
use jumps::{Bounds, Jumps};
pub use ladder::Ladder;

const MAX_RUNGS: usize = 10_000;

/// The target π^β that a kernel inside a [`Tempering`] sees.
#[derive(Debug)]
pub struct Tempered<'a, T: ?Sized> {
    /// π.
    pub target: &'a T,
    /// β, one over the temperature.
    pub beta: f64,
}

impl<S: ?Sized, T: LogDensity<S> + ?Sized> LogDensity<S> for Tempered<'_, T> {
    fn log_density(&self, state: &S) -> f64 {
        self.beta * self.target.log_density(state)
    }

    fn dimension(&self) -> Option<usize> {
        self.target.dimension()
    }
}

impl<T: Gradient + ?Sized> Gradient for Tempered<'_, T> {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        let log_density = self.target.log_density_and_gradient(x, gradient);
        gradient.iter_mut().for_each(|slope| *slope *= self.beta);
        self.beta * log_density
    }
}

/// Runs a copy of a kernel on π^β at each rung of a [`Ladder`], and keeps the draws at β = 1.
///
/// After every step, neighbours i and j swap states with probability
/// min(1, exp((βᵢ - βⱼ)(log π(xⱼ) - log π(xᵢ)))). Even and odd pairs take turns, so that a state keeps
/// its direction along the ladder instead of diffusing. Warm-up tunes each copy, and spaces the rungs
/// so that all pairs swap equally often. A step's record is that of the coldest copy, with the
/// evaluations of all.
///
/// Swaps alone cannot weigh modes of unequal width. So if the kernel moves freely over real vectors, of up to 64
/// coordinates, warm-up also searches for modes, from the hot states and by [probes](Self::probes). If it finds
/// several, every step then proposes a jump between them.
///
/// ```
/// use mc_core::{Settings, Start};
///
/// // Two modes, 20 sds apart.
/// let target = |x: &[f64]| -0.5 * (x[0].abs() - 10.0).powi(2);
/// let kernel = mcmc::Tempering::new(mcmc::random_walk());
/// let draws = mc_core::sample(&target, kernel, Start::at([10.0]), Settings::new(1).draws(5000))?;
/// assert!(draws.pooled("x[1]").unwrap().mean().unwrap().abs() < 1.5);
/// # Ok::<(), mc_core::RunError>(())
/// ```
///
/// The hot states belong to one target. Inside a [`Block`](crate::Block) the target would change under
/// them and bias the draws, so that does not compile. Put the blocks inside the tempering instead.
///
/// ```compile_fail
/// use mc_core::{Settings, Start};
///
/// let kernel = mcmc::Block::new([0], mcmc::Tempering::new(mcmc::random_walk()));
/// mc_core::sample(&|x: &[f64]| -x[0] * x[0], kernel, Start::at([0.0]), Settings::new(1));
/// ```
#[derive(Debug)]
pub struct Tempering<T: ?Sized, K, S: ?Sized = [f64]> {
    rungs: usize,
    hottest: f64,
    probes: Option<u64>,
    ladder: Ladder,
    jumps: Jumps,
    parts: Vec<Part<K>>,
    /// The states of every rung but the coldest, which is the chain's own.
    states: Vec<Box<S>>,
    /// Where a jump is tried.
    spare: Option<Box<S>>,
    /// Untempered, and only meaningful within a step.
    log_densities: Vec<f64>,
    kernel_reports_density: bool,
    tied_to: PhantomData<fn(&T)>,
}

impl<T: ?Sized, K, S: ?Sized> Tempering<T, K, S> {
    /// Tempers `kernel` on 16 rungs, up to a temperature of 10,000. That flattens a valley between
    /// normal modes a few hundred sds apart.
    pub fn new(kernel: K) -> Self {
        Self {
            rungs: 16,
            hottest: 1e4,
            probes: None,
            ladder: Ladder::default(),
            jumps: Jumps::default(),
            parts: vec![Part::new(kernel)],
            states: Vec::new(),
            spare: None,
            log_densities: Vec::new(),
            kernel_reports_density: false,
            tied_to: PhantomData,
        }
    }

    /// Sets the number of temperatures, from 2 to 10,000.
    pub fn rungs(self, rungs: usize) -> Self {
        Self { rungs, ..self }
    }

    /// Sets the hottest temperature, above 1. It should be about the depth, in log density, of the
    /// deepest valley between modes, or more.
    pub fn hottest(self, hottest: f64) -> Self {
        Self { hottest, ..self }
    }

    /// Sets the points that each chain tries in its search for narrow modes. By default they are twenty for each step
    /// of each rung in warm-up, up to 400,000. A mode r times as narrow as the widest, in d dimensions, takes about
    /// 300 r^(d - 1) of them.
    pub fn probes(self, probes: u64) -> Self {
        Self {
            probes: Some(probes),
            ..self
        }
    }

    /// The modes that this chain's warm-up has found.
    pub fn modes(&self) -> usize {
        self.jumps.modes()
    }

    /// The ladder, as tuned so far.
    pub fn ladder(&self) -> &Ladder {
        &self.ladder
    }

    fn check(&self) -> Result<(), StepError> {
        let Self { rungs, hottest, .. } = self;
        if !(2..=MAX_RUNGS).contains(rungs) {
            return Err(StepError::Invalid(format!(
                "tempering needs from 2 to {MAX_RUNGS} rungs, not {rungs}"
            )));
        }
        if !(*hottest > 1.0 && hottest.is_finite()) {
            return Err(StepError::Invalid(format!(
                "the hottest temperature must be finite and above 1, not {hottest}"
            )));
        }
        Ok(())
    }
}

impl<T: ?Sized, K, S: Assign + ?Sized> Tempering<T, K, S> {
    fn transition(
        &mut self,
        target: &T,
        state: &mut S,
        rng: &mut Stream,
        at: Option<Warmup>,
    ) -> Result<Step, StepError>
    where
        T: LogDensity<S>,
        K: for<'a> Kernel<Tempered<'a, T>, State = S>,
    {
        let (mut coldest, mut evaluations) = (None, 0);
        let states =
            std::iter::once(&mut *state).chain(self.states.iter_mut().map(|hot| &mut **hot));
        for (rung, (part, state)) in self.parts.iter_mut().zip(states).enumerate() {
            let beta = self.ladder.betas[rung];
            let step = part.advance(&Tempered { target, beta }, state, rng, at)?;
            self.log_densities[rung] = if self.kernel_reports_density {
                step.log_density / beta
            } else {
                target.log_density(state)
            };
            evaluations += step.evaluations + u64::from(!self.kernel_reports_density);
            coldest.get_or_insert(step);
            if at.is_some_and(|at| self.jumps.notes(at))
                && let Some(x) = part.kernel.as_vector(state)
            {
                self.jumps.note(rung, x, self.log_densities[rung]);
            }
        }
        evaluations += self.jump(target, state, rng, at);
        self.swap(state, rng);
        if at.is_some_and(|at| self.ladder.tune(at)) {
            self.parts.iter_mut().for_each(|part| part.stale = true);
        }
        Ok(Step {
            log_density: self.log_densities[0],
            evaluations,
            ..coldest.unwrap_or_default()
        })
    }

    /// Searches for modes when that is due, and proposes a jump of the `coldest` state. Returns the evaluations.
    fn jump(&mut self, target: &T, coldest: &mut S, rng: &mut Stream, at: Option<Warmup>) -> u64
    where
        T: LogDensity<S>,
        K: for<'a> Kernel<Tempered<'a, T>, State = S>,
    {
        let Part { kernel, stale } = &mut self.parts[0];
        let (Some(x), Some(spare)) = (kernel.as_vector(coldest), &mut self.spare) else {
            return 0;
        };
        // The target takes a state, and only the kernel knows that to be a vector.
        let spare = RefCell::new(spare);
        let log_density = |x: &[f64]| {
            let mut state = spare.borrow_mut();
            if let Some(own) = kernel.as_vector(&mut state) {
                own.copy_from_slice(x);
            }
            target.log_density(&state)
        };
        let bounds = Bounds {
            rungs: self.rungs,
            hottest: self.hottest,
            probes: self.probes,
        };
        let searched = at.map_or(0, |at| self.jumps.search(&log_density, at, bounds, rng));
        let current = &mut self.log_densities[0];
        let Some(step) = self.jumps.attempt(&log_density, x, *current, rng) else {
            return searched;
        };
        *current = step.log_density;
        *stale |= step.accepted;
        searched + step.evaluations
    }

    fn swap(&mut self, coldest: &mut S, rng: &mut Stream) {
        let ladder = &mut self.ladder;
        let mut swapped_coldest = false;
        for pair in 0..self.states.len() {
            let log_ratio = (ladder.betas[pair] - ladder.betas[pair + 1])
                * (self.log_densities[pair + 1] - self.log_densities[pair]);
            ladder.swaps[pair] += log_ratio.min(0.0).exp();
            if (pair % 2 == 1) != ladder.odd || log_ratio + rng.exponential() < 0.0 {
                continue;
            }
            if pair == 0 {
                coldest.exchange(&mut self.states[0]);
                swapped_coldest = true;
            } else {
                self.states.swap(pair - 1, pair);
            }
            (self.parts[pair].stale, self.parts[pair + 1].stale) = (true, true);
        }
        if swapped_coldest {
            self.log_densities.swap(0, 1);
        }
        ladder.steps += 1;
        ladder.odd = !ladder.odd;
    }
}

impl<T, K, S> Kernel<T> for Tempering<T, K, S>
where
    T: LogDensity<S> + ?Sized,
    K: for<'a> Kernel<Tempered<'a, T>, State = S> + Clone,
    S: Assign + ?Sized,
{
    type State = S;

    fn start(&mut self, target: &T, state: &S) -> Result<(), StepError> {
        self.check()?;
        self.parts[0].start(&Tempered { target, beta: 1.0 }, state)?;
        if self.states.is_empty() {
            let kernel = self.parts[0].kernel.clone();
            self.kernel_reports_density = kernel.statistics().contains(&Statistic::LogDensity);
            self.parts.resize(self.rungs, Part::new(kernel));
            self.states = (1..self.rungs).map(|_| state.boxed()).collect();
            self.spare = Some(state.boxed());
            self.log_densities = vec![0.0; self.rungs];
            self.ladder = Ladder::geometric(self.rungs, self.hottest);
        }
        Ok(())
    }

    fn step(&mut self, target: &T, state: &mut S, rng: &mut Stream) -> Result<Step, StepError> {
        self.transition(target, state, rng, None)
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut S,
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        self.transition(target, state, rng, Some(at))
    }

    fn end_warm_up(&mut self) {
        self.parts
            .iter_mut()
            .for_each(|part| part.kernel.end_warm_up());
        self.ladder.forget();
    }

    fn statistics(&self) -> Vec<Statistic> {
        let mut statistics = self.parts[0].kernel.statistics();
        // After a swap, the energy is that of another state.
        statistics.retain(|&statistic| statistic != Statistic::Energy);
        statistics
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.parts[0].kernel.describe(facts);
    }
}

impl<T: ?Sized, K: Clone, S: Assign + ?Sized> Clone for Tempering<T, K, S> {
    fn clone(&self) -> Self {
        Self {
            ladder: self.ladder.clone(),
            jumps: self.jumps.clone(),
            spare: self.spare.as_ref().map(|state| S::boxed(state)),
            parts: self.parts.clone(),
            states: self.states.iter().map(|state| S::boxed(state)).collect(),
            log_densities: self.log_densities.clone(),
            ..*self
        }
    }
}

impl<T: ?Sized, K: Resumable, S: ?Sized> Resumable for Tempering<T, K, S>
where
    Box<S>: Clone + Serialize + DeserializeOwned,
{
    type Saved = (Vec<(K::Saved, bool)>, Vec<Box<S>>, Ladder, Jumps);

    fn save(&self) -> Self::Saved {
        (
            self.parts.iter().map(Part::save).collect(),
            self.states.clone(),
            self.ladder.clone(),
            self.jumps.clone(),
        )
    }

    fn restore(&mut self, (parts, states, ladder, jumps): Self::Saved) {
        self.parts
            .iter_mut()
            .zip(parts)
            .for_each(|(part, saved)| part.restore(saved));
        (self.states, self.ladder, self.jumps) = (states, ladder, jumps);
    }
}
