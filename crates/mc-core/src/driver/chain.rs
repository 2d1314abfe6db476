//! One chain's share of a round.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::{Kernel, Observer, StepError, Stream, Tally, Warmup};

/// A chain and all that it owns. With saved parts in place of live ones, it is the checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Chain<K, S, O> {
    pub(super) kernel: K,
    pub(super) state: S,
    pub(super) observer: O,
    pub(super) rng: Stream,
    pub(super) counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) warmup: Tally,
    pub(super) sampling: Tally,
    divergences_at_last_draw: u64,
}

impl<K, S: ?Sized, O: Observer<S>> Chain<K, Box<S>, O> {
    /// Takes the `steps`, which are numbered from the start of warm-up and lie in one phase.
    pub(super) fn advance<T: ?Sized>(
        &mut self,
        target: &T,
        settings: &Settings,
        steps: Range<u64>,
    ) -> Result<(), StepError>
    where
        K: Kernel<T, State = S>,
    {
        let Self {
            kernel,
            state,
            observer,
            rng,
            counts,
        } = self;
        if steps.start < settings.warmup {
            for step in steps.clone() {
                let at = Warmup {
                    step,
                    total: settings.warmup,
                };
                counts
                    .warmup
                    .count(&kernel.warm_up(target, state, rng, at)?);
            }
            if steps.end == settings.warmup {
                kernel.end_warm_up();
            }
            return Ok(());
        }
        let mut until_draw = settings.thin - (steps.start - settings.warmup) % settings.thin;
        for _ in steps {
            let mut step = kernel.step(target, state, rng)?;
            counts.sampling.count(&step);
            until_draw -= 1;
            if until_draw == 0 {
                until_draw = settings.thin;
                step.divergent = counts.sampling.divergences > counts.divergences_at_last_draw;
                counts.divergences_at_last_draw = counts.sampling.divergences;
                observer.observe(state, &step);
            }
        }
        Ok(())
    }
}
