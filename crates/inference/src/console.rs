//! A fit at a terminal: its progress, and Ctrl-C.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals::Signals;
use crate::{Error, Journal, Order, Phase, Snapshot, Status, Supervisor};

/// The clock in the bar moves this often, even in a phase that has no rounds.
const TICK: Duration = Duration::from_millis(250);

/// A progress bar, which is drawn only when standard error is a terminal.
pub(crate) struct Console(ProgressBar);

impl Console {
    pub(crate) fn new(shown: bool) -> Self {
        let bar = if shown {
            ProgressBar::new(1)
        } else {
            ProgressBar::hidden()
        };
        let style = ProgressStyle::with_template("{msg:21} {wide_bar} {percent:>3}% {elapsed:>4}");
        let bar = bar
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        bar.set_message(Phase::Preparing.name());
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self(bar)
    }

    pub(crate) fn aside(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    /// The supervisor that moves the bar, passes snapshots to `journal`, and answers signals if it `listens`.
    pub(crate) fn supervise<'a>(
        &self,
        journal: Option<Journal<'a>>,
        listens: bool,
    ) -> Result<Overseer<'a>, Error> {
        let signals = listens
            .then(Signals::listen)
            .transpose()
            .map_err(Error::Signals)?;
        Ok(Overseer {
            bar: self.0.clone(),
            signals,
            journal,
        })
    }
}

pub(crate) struct Overseer<'a> {
    bar: ProgressBar,
    signals: Option<Signals>,
    journal: Option<Journal<'a>>,
}

impl Drop for Overseer<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Supervisor for Overseer<'_> {
    fn enter(&mut self, phase: Phase) {
        self.bar.set_message(phase.name());
        if phase != Phase::Sampling {
            self.bar.set_position(0);
            if let Some(signals) = &self.signals {
                signals.lose_patience();
            }
        }
    }

    fn after_round(&mut self, status: Status) -> Order {
        if !self.bar.is_hidden() {
            self.bar.set_length(status.steps);
            self.bar.set_position(status.progress.steps);
        }
        if self.signals.as_ref().is_some_and(Signals::caught) {
            return Order::SaveAndStop;
        }
        self.journal
            .as_mut()
            .map_or(Order::Continue, |journal| journal.after_round(status))
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        self.journal
            .as_mut()
            .map_or(Ok(()), |journal| journal.save(snapshot))
    }

    fn checkpoint(&self) -> Option<&[u8]> {
        self.journal.as_ref()?.checkpoint()
    }
}
