//! Keeping a fit's checkpoints and draws in a run folder as it goes.

use std::time::{Duration, Instant};

use formats::RunFolder;

use crate::{Error, Order, Snapshot, Status, Supervisor};

/// Saving takes at most about one part in this many of a run's time.
const TIME_FOR_EACH_SAVE: u32 = 20;

/// A [`Supervisor`] that appends new draws to a folder's Stan CSV files and replaces its checkpoint, at intervals. If the
/// folder has a checkpoint, the fit goes on from it.
///
/// ```
/// use regression::{Family, FitOptions, Journal, Regression, Spec};
///
/// # let place = tempfile::tempdir()?;
/// let (table, _) = regression::simulate_table(200, 2, 1)?;
/// let model = Regression::new(table, &Spec::new(Family::Logistic, "y"))?;
/// // After an interruption, `RunFolder::open` takes the place of `create`.
/// let folder = formats::RunFolder::create(place.path(), false)?;
/// let mut journal = Journal::new(&folder, std::time::Duration::from_secs(5))?;
/// assert!(model.fit_supervised(&FitOptions::new(1), &mut journal, None)?.summary.verdict.ok);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Journal<'a> {
    folder: &'a RunFolder,
    checkpoint: Option<Vec<u8>>,
    interval: Duration,
    /// The time from the last save's end to the next.
    wait: Duration,
    since: Instant,
    /// When the last round ended, and so the making of a snapshot began.
    round_ended: Instant,
    /// The draws of each chain that are in the files.
    streamed: usize,
}

impl<'a> Journal<'a> {
    /// Saves after the first round that ends `interval` after the last save, or less often if saving would take over 5%
    /// of the time. An interval of zero saves after every round.
    ///
    /// # Errors
    /// If the folder's checkpoint is damaged, or of a later version.
    pub fn new(folder: &'a RunFolder, interval: Duration) -> Result<Self, Error> {
        Ok(Self {
            folder,
            checkpoint: folder.read_checkpoint()?,
            interval,
            wait: interval,
            since: Instant::now(),
            round_ended: Instant::now(),
            streamed: 0,
        })
    }
}

impl Supervisor for Journal<'_> {
    fn after_round(&mut self, _: Status) -> Order {
        self.round_ended = Instant::now();
        if self.round_ended - self.since >= self.wait {
            Order::Save
        } else {
            Order::Continue
        }
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        // The checkpoint holds the draws too, so the files may lag or be cut short without loss.
        self.folder.write_checkpoint(&snapshot.checkpoint)?;
        let wait = if self.interval.is_zero() {
            Duration::ZERO
        } else {
            self.interval
                .max(self.round_ended.elapsed() * TIME_FOR_EACH_SAVE)
        };
        if snapshot.continues && self.streamed > 0 {
            self.folder.append_draws(&snapshot.draws, self.streamed)?;
        } else {
            self.folder.write_draws(&snapshot.draws, &snapshot.header)?;
        }
        (self.streamed, self.wait, self.since) =
            (snapshot.draws.draws_per_chain(), wait, Instant::now());
        Ok(())
    }

    fn checkpoint(&self) -> Option<&[u8]> {
        self.checkpoint.as_deref()
    }
}
