//! What happens between a fit's rounds: the progress bar, checkpoints and signals.

use anyhow::Result;
use regression::{Fit, FitOptions, Journal, Order, Regression, Snapshot, Status, Supervisor};

use crate::fit::{Ranks, leads};
use crate::output::note;
use crate::progress::Bar;
use crate::signals::Signals;

struct Overseer<'a> {
    bar: Option<Bar>,
    journal: Option<Journal<'a>>,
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
        self.journal
            .as_mut()
            .map_or(Order::Continue, |journal| journal.after_round(status))
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), regression::Error> {
        self.journal
            .as_mut()
            .map_or(Ok(()), |journal| journal.save(snapshot))
    }

    fn checkpoint(&self) -> Option<&[u8]> {
        self.journal
            .as_ref()
            .map_or(self.received.as_deref(), Journal::checkpoint)
    }
}

/// Fits `model` with its notes and progress on standard error.
pub(crate) fn sample(
    model: &Regression,
    options: &FitOptions,
    journal: Option<Journal<'_>>,
    ranks: Ranks<'_>,
) -> Result<Fit> {
    let tell = |lines: &[String]| {
        lines
            .iter()
            .filter(|_| leads(ranks))
            .for_each(|line| note(line))
    };
    tell(model.notes());
    let signals = (journal.is_some() || ranks.is_some())
        .then(Signals::listen)
        .transpose()?;
    let mut overseer = Overseer {
        bar: leads(ranks).then(Bar::new).transpose()?,
        journal,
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
