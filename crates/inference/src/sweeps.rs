//! A model's own Gibbs sampler under the common driver, and what to do if it mixes badly.

use diagnostics::{Problem, ProblemKind, Summary};
use mc_core::{Draws, Kernel, Statistic, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::course::Fitting;
use crate::{Error, Sampler};

/// Sweeps of warm-up for each one between draws. Chains start near the bulk, and have little to tune.
const WARMUP: u64 = 80;
/// A well-mixing sweep needs two or three draws for each one wanted. An attempt ends after this many.
const PATIENCE: f64 = 16.0;
/// After such an attempt, draws are thinned to about this many for each effective one.
const DRAWS_PER_ESS: f64 = 4.0;
/// At more sweeps than this for each effective draw, NUTS is the better bet: it takes some thousands of gradients for
/// one on a hard hierarchy, and a sweep is worth about ten.
const MOST_SWEEPS_PER_ESS: f64 = 300.0;

/// An exact sampler that a model brings with it, which moves one block of its parameters at a time.
pub trait Sweeper: Sync {
    /// Whether it is likely to be quicker than NUTS.
    fn is_quick(&self) -> bool;

    /// A start for a chain of any sampler.
    fn start(&self, rng: &mut Stream) -> Vec<f64>;

    /// The numbers that warm-up tunes, as a chain begins with them.
    fn tuning(&self) -> Vec<f64>;

    /// Moves `theta` by one sweep. It may change `tuning` only within `warmup`.
    fn sweep(
        &self,
        theta: &mut [f64],
        tuning: &mut [f64],
        warmup: Option<Warmup>,
        rng: &mut Stream,
    ) -> Step;
}

/// The kernel of a [`Sweeper`], which is its target. It holds the chain's tuning.
#[derive(Clone, Serialize, Deserialize)]
struct Sweeps(Vec<f64>);

impl Kernel<dyn Sweeper + '_> for Sweeps {
    type State = [f64];

    fn step(
        &mut self,
        model: &(dyn Sweeper + '_),
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        Ok(model.sweep(theta, &mut self.0, None, rng))
    }

    fn warm_up(
        &mut self,
        model: &(dyn Sweeper + '_),
        theta: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        Ok(model.sweep(theta, &mut self.0, Some(at), rng))
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::Acceptance]
    }
}

impl Fitting<'_, '_> {
    /// Sets the first attempt of a model with a [`Sweeper`]. Such a model has no single mode to steer by.
    pub(crate) fn choose_for_sweeper(&mut self, sweeper: &dyn Sweeper) -> Result<(), Error> {
        let options = self.options;
        let (sampler, reason) = match options.sampler {
            Sampler::Auto if options.asks_for_minibatches() => (Sampler::Sg, None),
            Sampler::Auto if sweeper.is_quick() => (
                Sampler::Grouped,
                Some("it is exact, and its cost is linear in the rows and levels"),
            ),
            Sampler::Auto => (
                Sampler::Nuts,
                Some("there are too many coefficients to draw them together in each sweep"),
            ),
            given => (given, None),
        };
        let needs = match sampler {
            _ if options.precondition.is_some() => "a typical mode at which to precondition",
            Sampler::Grouped | Sampler::Nuts | Sampler::Mala | Sampler::Rwm => {
                self.turn_to(sampler, reason);
                return Ok(());
            }
            _ => "a typical mode (group-level terms leave none)",
        };
        Err(Error::Unsuited { sampler, needs })
    }

    pub(crate) fn sweep(&mut self, sweeper: &dyn Sweeper) -> Result<Attempt, Error> {
        let (options, thin) = (
            self.options,
            self.options.thin.unwrap_or(self.course.thin.max(1)),
        );
        let mut settings = self.exact_settings(thin, WARMUP.saturating_mul(thin));
        if options.draws.is_none() && self.may_sweep_otherwise() {
            let cap = (PATIENCE * options.ess.max(1000.0) / options.chains as f64) as u64;
            settings.draws = settings.draws.min(cap.max(1000));
        }
        self.run(sweeper, Sweeps(sweeper.tuning()), settings)
    }

    fn may_thin(&self) -> bool {
        self.options.thin.is_none() && self.course.thin == 0
    }

    fn may_sweep_otherwise(&self) -> bool {
        self.may_thin() || self.options.sampler == Sampler::Auto
    }

    /// Judges the leading quantities by themselves too. Among thousands of details a missed threshold may be chance, but
    /// that must not excuse the few that a reader looks at. With a stop rule, they alone need the ESS asked for.
    pub(crate) fn judge_leading(&self, draws: &Draws, summary: &mut Summary) {
        let count = draws.names().len() - self.model.details();
        let details = summary.parameters.split_off(count);
        if !details.is_empty() {
            let own = diagnostics::summarize(&crate::fit::leading_draws(draws, count));
            let is_new = |problem: &Problem| {
                matches!(problem.kind, ProblemKind::Rhat | ProblemKind::Ess)
                    && !summary.verdict.has(problem.kind)
            };
            let problems = Vec::from_iter(own.verdict.problems.into_iter().filter(is_new));
            summary.verdict.extend(problems);
            for (row, own) in summary.parameters.iter_mut().zip(own.parameters) {
                if row.within_chance {
                    *row = own;
                }
            }
        }
        if self.options.draws.is_none() {
            summary.require_ess(self.options.ess);
        }
        summary.parameters.extend(details);
    }

    /// If sweeps ended without mixing, sets another attempt. Returns whether it did.
    pub(crate) fn mends_sweeps(&mut self, draws: &Draws, summary: &Summary) -> bool {
        let is_slow = [ProblemKind::Ess, ProblemKind::Rhat, ProblemKind::Stuck]
            .into_iter()
            .any(|kind| summary.verdict.has(kind));
        if self.course.sampler != Sampler::Grouped
            || self.options.draws.is_some()
            || !is_slow
            || !self.may_sweep_otherwise()
        {
            return false;
        }
        let recorded = summary.parameters.iter().take(draws.names().len());
        let least = recorded
            .flat_map(|row| [row.ess_bulk, row.ess_tail])
            .flatten()
            .fold(f64::INFINITY, f64::min);
        let cost = draws.facts.sampling.steps as f64 / least;
        if self.may_thin() && (cost <= MOST_SWEEPS_PER_ESS || self.options.sampler != Sampler::Auto)
        {
            self.course.thin = (cost.min(MOST_SWEEPS_PER_ESS) / DRAWS_PER_ESS)
                .ceil()
                .max(2.0) as u64;
            self.turn_to(Sampler::Grouped, None);
            self.course.notes.push(format!(
                "Sweeps mix slowly here, so the chains ran again and kept one in {}.",
                self.course.thin
            ));
        } else {
            self.turn_to(Sampler::Nuts, Some("sweeps over the groups mix badly here"));
        }
        true
    }
}
