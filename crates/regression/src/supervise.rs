//! A fit that is watched, saved, stopped, resumed or shared between processes.

use diagnostics::StopRule;
use mc_core::{
    Checkpoint, Cluster, Draws, Kernel, Progress, Recorder, Resumable, Run, RunError, Settings,
    StepError,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::job::Job;
use crate::{Error, FitOptions, Sampler};

/// Where a fit stands, for a progress display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What each chain has done.
    pub progress: Progress,
    /// The steps that each chain is expected to take in all. It grows if the ESS falls short.
    pub steps: u64,
}

/// What a [`Supervisor`] wants after a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    /// Go on.
    Continue,
    /// Hand over a [`Snapshot`], and go on.
    Save,
    /// Hand over a [`Snapshot`], and end with [`Error::Interrupted`].
    SaveAndStop,
}

/// A fit between two rounds.
#[derive(Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// What [`Supervisor::checkpoint`] takes to go on from here.
    pub checkpoint: Vec<u8>,
    /// The draws so far.
    pub draws: Draws,
    /// What a file of those draws says of the run.
    pub header: formats::RunHeader,
    /// Whether the draws begin with those of the snapshot before. A sampler that had to be retuned starts anew.
    pub continues: bool,
}

/// Sees a fit after every round of steps. Nothing that it does changes the draws.
///
/// A closure over a [`Status`] is one that only watches, and [`Journal`](crate::Journal) keeps a run folder.
pub trait Supervisor {
    /// Says what to do next.
    fn after_round(&mut self, status: Status) -> Order;

    /// Keeps a snapshot that was ordered, on this rank or another.
    ///
    /// # Errors
    /// If it cannot, which ends the fit.
    fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        let _ = snapshot;
        Ok(())
    }

    /// The checkpoint to go on from, if any. It must be of the same model and options.
    fn checkpoint(&self) -> Option<&[u8]> {
        None
    }
}

impl<F: FnMut(Status)> Supervisor for F {
    fn after_round(&mut self, status: Status) -> Order {
        self(status);
        Order::Continue
    }
}

/// A checkpoint's contents. The mode and the rows' weights are left out, as they can be found again.
#[derive(Serialize, Deserialize)]
pub(crate) struct Saved {
    fingerprint: u64,
    options: FitOptions,
    /// A stochastic-gradient plan's step size, and the rows that it had visited.
    pub(crate) plan: Option<(f64, u64)>,
    pub(crate) rows_visited: u64,
    rule: Option<StopRule>,
    run: Vec<u8>,
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    postcard::to_stdvec(value)
        .map_err(|cause| Error::Checkpoint(format!("it cannot be made ({cause})")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    postcard::from_bytes(bytes)
        .map_err(|cause| Error::Checkpoint(format!("its contents cannot be read ({cause})")))
}

/// A chain's failure as it goes between ranks: its number, and its step size if it was unstable or else its message.
type Failure = (usize, Result<f64, String>);

impl Job<'_> {
    /// Reads the supervisor's checkpoint, if it has one.
    pub(crate) fn load(&mut self) -> Result<(), Error> {
        self.resumed = self
            .supervisor
            .checkpoint()
            .map(decode::<Saved>)
            .transpose()?;
        match &self.resumed {
            Some(saved) if saved.options != *self.options => {
                Err(Error::Checkpoint("it was made with other options".into()))
            }
            Some(saved) if saved.fingerprint != self.model.fingerprint() => Err(Error::Checkpoint(
                "the data or the model have changed since it was made".into(),
            )),
            _ => Ok(()),
        }
    }

    /// Runs `kernel` until the stop rule or the settings say so.
    pub(crate) fn run<T: Sync + ?Sized, K>(
        &mut self,
        sampler: Sampler,
        target: &T,
        kernel: K,
        settings: Settings,
    ) -> Result<Draws, Error>
    where
        K: Kernel<T, State = [f64]> + Resumable + Clone + Send,
    {
        let model = self.model;
        let recorder = Recorder::derived(model.names(), |theta: &[f64], row| {
            model.to_parameters(theta, row)
        });
        let mut run = Run::new(target, kernel, self.laplace.start(), recorder, settings)?;
        let mut rule = self
            .options
            .draws
            .is_none()
            .then(|| StopRule::new(self.options.ess));
        if let Some(saved) = self.resumed.take() {
            run.restore(decode(&saved.run)?)?;
            rule = saved.rule;
        }
        self.cluster
            .into_iter()
            .for_each(|cluster| run.share(cluster));
        self.warmup_seconds = self.began.elapsed().as_secs_f64();
        let mut continues = false;
        loop {
            let (outcome, progress) = (run.advance(), run.progress());
            if progress.steps <= settings.warmup {
                self.warmup_seconds = self.began.elapsed().as_secs_f64();
            }
            let next_look = rule.as_ref().map_or(settings.draws, |rule| {
                settings.draws.min(rule.next_look() as u64)
            });
            let order = outcome.map(|_| {
                self.supervisor.after_round(Status {
                    progress,
                    steps: settings.draws(next_look).steps(),
                })
            });
            let order = match self.cluster {
                Some(cluster) => agree(cluster, order)?,
                None => order?,
            };
            if let Some(cluster) = self
                .cluster
                .filter(|_| order > Order::Continue || progress.draws >= next_look)
            {
                let parts = cluster.all_gather(&encode(&run.own_part())?);
                run.restore(Checkpoint::join(
                    parts
                        .iter()
                        .map(|part| decode(part))
                        .collect::<Result<_, _>>()?,
                )?)?;
            }
            // On a cluster, other ranks' chains lag until they are gathered, so the rule does not look early.
            if progress.done
                || rule
                    .as_mut()
                    .is_some_and(|rule| rule.reached(run.observers().map(Recorder::values)))
            {
                return Ok(run.into_draws()?);
            }
            if order > Order::Continue {
                let (fingerprint, options, plan, rows_visited) = (
                    model.fingerprint(),
                    self.options.clone(),
                    self.plan,
                    self.rows_visited,
                );
                let checkpoint = encode(&Saved {
                    fingerprint,
                    options,
                    plan,
                    rows_visited,
                    rule: rule.clone(),
                    run: encode(&run.checkpoint())?,
                })?;
                let header = formats::RunHeader {
                    sampler: sampler.name().into(),
                    seed: settings.seed,
                    warmup: settings.warmup,
                    thin: settings.thin,
                };
                self.supervisor.save(Snapshot {
                    checkpoint,
                    draws: run.draws()?,
                    header,
                    continues,
                })?;
                continues = true;
            }
            if order == Order::SaveAndStop {
                return Err(Error::Interrupted);
            }
        }
    }
}

/// What all ranks do after a round: fail as the first chain that failed on any of them, or else follow the strongest
/// order.
fn agree(cluster: &dyn Cluster, own: Result<Order, RunError>) -> Result<Order, Error> {
    let own: Result<Order, Failure> = own.map_err(|error| match error {
        RunError::Chain {
            chain,
            cause: StepError::Unstable { step_size },
        } => (chain, Ok(step_size)),
        RunError::Chain { chain, cause } => (chain, Err(cause.to_string())),
        other => (cluster.rank() + 1, Err(other.to_string())),
    });
    let all: Vec<Result<Order, Failure>> = cluster
        .all_gather(&encode(&own)?)
        .iter()
        .map(|bytes| decode(bytes))
        .collect::<Result<_, _>>()?;
    if let Some((chain, cause)) = all
        .iter()
        .filter_map(|outcome| outcome.clone().err())
        .min_by_key(|failure| failure.0)
    {
        let cause = cause.map_or_else(StepError::Invalid, |step_size| StepError::Unstable {
            step_size,
        });
        return Err(RunError::Chain { chain, cause }.into());
    }
    Ok(all.into_iter().flatten().fold(Order::Continue, Order::max))
}
