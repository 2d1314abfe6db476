//! Keeping a fit's checkpoints and draws in a run folder as it goes.

use std::time::{Duration, Instant};

use formats::RunFolder;

use crate::checkpoint::Saved;
use crate::{Error, Order, Snapshot, Status, Supervisor};

/// Saving takes at most about one part in this many of a run's time.
const TIME_FOR_EACH_SAVE: u32 = 20;

/// A [`Supervisor`] that appends new draws to a folder's Stan CSV files and replaces its checkpoint, at intervals. If the
/// folder has a checkpoint, the fit goes on from it.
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
    /// The usual seconds between checkpoints.
    pub const DEFAULT_SECONDS: f64 = 5.0;

    /// As [`new`](Self::new), with an interval in seconds. One that is no duration means never.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn every(folder: &'a RunFolder, seconds: f64) -> Result<Self, Error> {
        Self::new(
            folder,
            Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX),
        )
    }

    /// Saves after the first round that ends `interval` after the last save, or less often if saving would take over 5%
    /// of the time. An interval of zero saves after every round.
    ///
    /// # Errors
    /// If the folder's checkpoint is damaged, or of a later version.
    pub fn new(folder: &'a RunFolder, interval: Duration) -> Result<Self, Error> {
        let checkpoint = match folder.read_checkpoint()? {
            Some((1, contents)) => {
                // Chain files that cannot be read cost only the time to make their draws again.
                let files = formats::read_draws(&[folder.work()], &Default::default()).ok();
                Some(
                    Saved::from_version_1(&contents, files.as_ref().map(|files| &files.draws))?
                        .into_bytes()?,
                )
            }
            current => current.map(|(_, contents)| contents),
        };
        Ok(Self {
            folder,
            checkpoint,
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
