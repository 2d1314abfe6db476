//! The progress bar. It draws only when standard error is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use regression::Status;

pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> anyhow::Result<Self> {
        let style = ProgressStyle::with_template("{msg:16} {wide_bar} {percent:>3}% {elapsed:>4}")?;
        let bar = ProgressBar::new(1)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        bar.set_message("finding the mode");
        Ok(Self(bar))
    }

    pub(crate) fn show(&self, status: Status) {
        if !self.0.is_hidden() {
            self.0.set_length(status.steps);
            self.0.set_position(status.progress.steps);
            self.0.set_message(if status.progress.warming_up {
                "warming up"
            } else {
                "sampling"
            });
        }
    }
}
