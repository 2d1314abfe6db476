//! Running a kernel round by round, under the stop rule, the supervisor and the other ranks.

use diagnostics::StopRule;
use mc_core::{Checkpoint, Kernel, Recorder, Resumable, Run, Settings, Start, Stream};
use ndarray::{ArrayView2, Axis};

use crate::attempt::Attempt;
use crate::checkpoint::{Kept, Request, Saved, decode, encode};
use crate::course::Fitting;
use crate::ranks::{agree, gather};
use crate::unrecorded::{Summing, Sums};
use crate::{Error, Order, Phase, Snapshot, Status, Tuning};

/// The kernel part of a checkpoint. Its recorders are empty, as the draws are in the stable part.
type Kernels<K> = (
    Option<StopRule>,
    Checkpoint<(<K as Resumable>::Saved, Sums), Box<[f64]>, Kept>,
);

/// The ESS that the verdict asks of every quantity.
const VERDICT_ESS: f64 = 400.0;

/// Whether the `leading` columns of `chains` meet `rule`, whose target is `ess`, and the others would pass the verdict.
/// Those may be thousands, so they are looked at only once the first are done.
fn is_reached(
    rule: &mut StopRule,
    chains: Vec<ArrayView2<'_, f64>>,
    leading: usize,
    ess: f64,
) -> bool {
    rule.reached(
        chains
            .iter()
            .map(|chain| chain.split_at(Axis(1), leading).0),
    ) && (chains[0].ncols() == leading || StopRule::new(ess.min(VERDICT_ESS)).reached(chains))
}

impl Fitting<'_, '_> {
    /// Runs `kernel` until the stop rule or the settings say so, or until a divergence calls for another attempt.
    pub(crate) fn run<T: Sync + ?Sized, K>(
        &mut self,
        target: &T,
        kernel: K,
        settings: Settings,
    ) -> Result<Attempt, Error>
    where
        K: Kernel<T, State = [f64]> + Resumable + Clone + Send,
    {
        let tuning = Tuning {
            warmup: settings.warmup,
            thin: settings.thin,
            step_size: self.options.step_size,
            batch_size: None,
        };
        let draws = match self.rounds(target, kernel, settings) {
            Err(Error::Run(error)) => Err(error),
            outcome => Ok(outcome?),
        };
        Ok(Attempt { draws, tuning })
    }

    /// Takes over the draws in a checkpoint whose kernels cannot be read, if they have the same columns.
    fn inherit(&mut self, saved: &mut Saved, statistics: &[String], settings: Settings) {
        let width = self.model.potential().names().len();
        let length = saved.kept.first().map_or(0, |kept| kept.0);
        let places: Option<Vec<usize>> = (statistics.iter())
            .map(|name| {
                saved
                    .request
                    .statistics
                    .iter()
                    .position(|theirs| theirs == name)
            })
            .collect();
        let theirs = saved.request.statistics.len();
        let whole = |kept: &Kept| {
            (kept.0, kept.1.len(), kept.2.len()) == (length, length * width, length * theirs)
        };
        let Some(places) =
            places.filter(|_| saved.kept.len() == settings.chains && saved.kept.iter().all(whole))
        else {
            saved.kept.clear();
            self.course.inherited = 0;
            return;
        };
        // At least one draw is left to make, so that there is a run.
        let length = length.min(settings.draws as usize - 1);
        for (count, values, statistics) in &mut saved.kept {
            let rows =
                (0..length).flat_map(|row| places.iter().map(move |place| row * theirs + place));
            *statistics = rows.map(|index| statistics[index]).collect();
            values.truncate(length * width);
            *count = length;
        }
        self.course.inherited = length as u64;
        self.course.notes.push(format!(
            "Another version began this run. Its {length} draws in each chain were kept, and the chains warmed up again."
        ));
    }

    fn rounds<T: Sync + ?Sized, K>(
        &mut self,
        target: &T,
        kernel: K,
        mut settings: Settings,
    ) -> Result<mc_core::Draws, Error>
    where
        K: Kernel<T, State = [f64]> + Resumable + Clone + Send,
    {
        let potential = self.model.potential();
        let statistics: Vec<String> = kernel
            .statistics()
            .iter()
            .map(|each| each.name().into())
            .collect();
        let header = self.header(settings);
        let mut saved = self.resumed.take();
        let mut start = match self.model.sweeper().filter(|_| self.start.is_none()) {
            Some(sweeper) => Start::random(|rng| sweeper.start(rng)),
            None => self.starts()?,
        };
        if let Some(saved) = saved.as_mut().filter(|saved| saved.kernels.is_none()) {
            self.inherit(saved, &statistics, settings);
            if !saved.positions.is_empty() {
                start = Start::each(saved.positions.clone());
            }
        }
        let inherited = self.course.inherited;
        if inherited > 0 {
            // The streams that made the inherited draws must not be used again.
            settings.seed = Stream::substream(settings.seed, inherited, 2).below(usize::MAX) as u64;
            settings.draws = settings.draws.saturating_sub(inherited).max(1);
        }
        let kernel = Summing::new(kernel, self.model, &settings);
        let leading = potential.names().len() - self.model.details();
        let mut run = Run::new(target, kernel, start, Recorder::of(potential), settings)?;
        let mut rule = self
            .options
            .draws
            .is_none()
            .then(|| StopRule::new(self.options.ess));
        if let Some(saved) = saved {
            if let Some(bytes) = &saved.kernels {
                let (saved_rule, checkpoint): Kernels<K> = decode(bytes)?;
                run.restore(checkpoint)?;
                rule = saved_rule;
            }
            for (recorder, kept) in run.observers_mut().zip(saved.kept) {
                recorder.restore(kept);
            }
        }
        if let Some(cluster) = self.ranks {
            run.share(cluster);
        }
        let (mut continues, mut phase) = (false, None);
        loop {
            let now = if run.progress().warming_up {
                Phase::WarmingUp
            } else {
                Phase::Sampling
            };
            if phase.replace(now) != Some(now) {
                self.warmup_seconds = self.began.elapsed().as_secs_f64();
                self.enter(now);
            }
            let (outcome, progress) = (run.advance(), run.progress());
            let next_look = rule.as_ref().map_or(u64::MAX, |rule| {
                (rule.next_look() as u64).saturating_sub(inherited)
            });
            let next_look = next_look.min(settings.draws);
            let word = outcome.map(|_| {
                let steps = settings.draws(next_look).steps();
                let order = self.supervisor.after_round(Status { progress, steps });
                (
                    order,
                    self.may_retry() && run.facts().sampling.divergences > 0,
                )
            });
            let (order, diverged) = agree(self.ranks, word)?;
            // Other ranks' chains lag until they are gathered, so the rule does not look before it is due.
            if let Some(cluster) = self
                .ranks
                .filter(|_| order > Order::Continue || diverged || progress.draws >= next_look)
            {
                run.restore(Checkpoint::join(gather(cluster, &run.own_part())?)?)?;
            }
            if progress.done
                || diverged
                || rule.as_mut().is_some_and(|rule| {
                    is_reached(
                        rule,
                        run.observers().map(Recorder::values).collect(),
                        leading,
                        self.options.ess,
                    )
                })
            {
                self.sums = run.kernels().map(|kernel| kernel.sums.clone()).collect();
                return Ok(run.into_draws()?);
            }
            if order > Order::Continue {
                let mut checkpoint = run.checkpoint();
                let saved = Saved {
                    request: Request {
                        identity: self.identity().clone(),
                        options: self.options.clone(),
                        course: self.course.clone(),
                        statistics: statistics.clone(),
                    },
                    kept: checkpoint.observers_mut().map(std::mem::take).collect(),
                    positions: run.states().map(<[f64]>::to_vec).collect(),
                    kernels: Some(encode(&(&rule, checkpoint))?),
                };
                self.supervisor.save(Snapshot {
                    checkpoint: saved.into_bytes()?,
                    draws: run.draws()?,
                    header: header.clone(),
                    continues,
                })?;
                continues = true;
            }
            if order == Order::SaveAndStop {
                return Err(Error::Interrupted);
            }
        }
    }

    fn header(&self, settings: Settings) -> formats::RunHeader {
        formats::RunHeader {
            sampler: self.course.sampler.name().into(),
            seed: settings.seed,
            warmup: settings.warmup,
            thin: settings.thin,
            ended: false,
        }
    }
}
