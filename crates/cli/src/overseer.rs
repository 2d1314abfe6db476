//! What happens between a fit's rounds: the progress bar, checkpoints and signals.

use std::time::Duration;

use anyhow::Result;
use formats::RunFolder;
use regression::{Fit, FitOptions, Journal, Order, Regression, Snapshot, Status, Supervisor};

use crate::fit::{Ranks, leads};
use crate::output::note;
use crate::progress::Bar;
use crate::record::RunRecord;
use crate::signals::Signals;

/// A run folder that is kept up as the fit goes.
pub(crate) struct Keeping<'a> {
    folder: &'a RunFolder,
    journal: Journal<'a>,
    /// Absent once it is on disk.
    record: Option<&'a RunRecord>,
}

impl<'a> Keeping<'a> {
    /// A run that is to be replaced stays until the new one has something to show.
    pub(crate) fn new(
        folder: &'a RunFolder,
        record: &'a RunRecord,
        interval: Duration,
    ) -> Result<Self> {
        let mut keeping = Self {
            folder,
            journal: Journal::new(folder, interval)?,
            record: Some(record),
        };
        if !folder.holds_earlier_run() {
            keeping.write_record()?;
        }
        Ok(keeping)
    }

    fn write_record(&mut self) -> Result<(), formats::Error> {
        self.record.take().map_or(Ok(()), |record| {
            self.folder.write_json(RunRecord::FILE, record)
        })
    }
}

struct Overseer<'a> {
    bar: Option<Bar>,
    keeping: Option<Keeping<'a>>,
    signals: Option<Signals>,
    /// The leading rank's checkpoint, on the others.
    received: Option<Vec<u8>>,
}

impl Supervisor for Overseer<'_> {
    fn after_round(&mut self, status: Status) -> Order {
        self.bar.iter().for_each(|bar| bar.show(status));
        if self.signals.as_ref().is_some_and(Signals::caught) {
            return Order::SaveAndStop;
        }
        self.keeping.as_mut().map_or(Order::Continue, |keeping| {
            keeping.journal.after_round(status)
        })
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), regression::Error> {
        let Some(keeping) = &mut self.keeping else {
            return Ok(());
        };
        keeping.write_record()?;
        keeping.journal.save(snapshot)
    }

    fn checkpoint(&self) -> Option<&[u8]> {
        self.keeping
            .as_ref()
            .map_or(self.received.as_deref(), |keeping| {
                keeping.journal.checkpoint()
            })
    }
}

/// Fits `model` with its notes and progress on standard error.
pub(crate) fn sample(
    model: &Regression,
    options: &FitOptions,
    keeping: Option<Keeping<'_>>,
    ranks: Ranks<'_>,
) -> Result<Fit> {
    let tell = |lines: &[String]| {
        lines
            .iter()
            .filter(|_| leads(ranks))
            .for_each(|line| note(line))
    };
    tell(model.notes());
    let signals = (keeping.is_some() || ranks.is_some())
        .then(Signals::listen)
        .transpose()?;
    let mut overseer = Overseer {
        bar: leads(ranks).then(Bar::new).transpose()?,
        keeping,
        signals,
        received: None,
    };
    let mut options = options.clone();
    if let Some(cluster) = ranks {
        // Only the leader has read the folder, and a seed that was not given differs from rank to rank.
        let leaders = |own: &[u8]| {
            cluster
                .all_gather(if leads(ranks) { own } else { &[] })
                .swap_remove(0)
        };
        options = serde_json::from_slice(&leaders(&serde_json::to_vec(&options)?))?;
        overseer.received = Some(leaders(overseer.checkpoint().unwrap_or_default()))
            .filter(|bytes| !bytes.is_empty());
        let fingerprints = cluster.all_gather(&model.fingerprint().to_le_bytes());
        anyhow::ensure!(
            fingerprints.iter().all(|own| *own == fingerprints[0]),
            "the ranks have read different tables"
        );
    }
    let fit = model.fit_supervised(&options, &mut overseer, ranks)?;
    drop(overseer);
    tell(&fit.notes);
    Ok(fit)
}
