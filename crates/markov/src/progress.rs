//! Word of long work, logged through `tracing` at the level INFO.

use std::fmt::Arguments;
use std::time::{Duration, Instant};

/// Work that ends sooner than this says nothing.
const INTERVAL: Duration = Duration::from_secs(3);

/// When the work began, or last spoke.
pub(crate) struct Progress(Instant);

impl Progress {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn report(&mut self, message: Arguments<'_>) {
        if self.0.elapsed() >= INTERVAL {
            tracing::info!("{message}");
            self.0 = Instant::now();
        }
    }
}
