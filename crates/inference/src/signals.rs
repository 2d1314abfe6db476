//! Ctrl-C and SIGTERM: while chains run, they checkpoint and leave.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) struct Signals {
    /// Whether a signal ends the program at once: before there is anything to save, and after a first signal.
    impatient: Arc<AtomicBool>,
    caught: Arc<AtomicBool>,
}

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        let signals = Self {
            impatient: Arc::new(true.into()),
            caught: Arc::default(),
        };
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, signals.impatient.clone())?;
            flag::register(signal, signals.caught.clone())?;
        }
        // A scheduler may send SIGTERM to every process more than once, so only Ctrl-C loses patience.
        flag::register(SIGINT, signals.impatient.clone())?;
        Ok(signals)
    }

    /// Says that there is nothing to save until the next round has ended.
    pub(crate) fn lose_patience(&self) {
        self.impatient.store(true, SeqCst);
    }

    /// Whether one has come. A call says that there is now something to save.
    pub(crate) fn caught(&self) -> bool {
        self.caught.load(SeqCst) || {
            self.impatient.store(false, SeqCst);
            false
        }
    }
}

impl Drop for Signals {
    /// Nobody is left to answer a signal, so it must end the program again.
    fn drop(&mut self) {
        self.lose_patience();
    }
}
