//! Results go to standard output, and all else to standard error.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::anyhow;
use serde::Serialize;

/// Flags that contradict each other. The program exits as it does for any bad usage.
#[derive(Debug)]
pub(crate) struct Usage(pub(crate) String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints `result` as JSON or as text.
    pub(crate) fn print(self, result: &(impl Serialize + Display)) -> anyhow::Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(result)?
        } else {
            result.to_string()
        };
        match writeln!(io::stdout(), "{text}") {
            // A reader such as `head` may leave early.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(anyhow!("cannot print the result: {error}"))
            }
            _ => Ok(()),
        }
    }
}

/// Prints a line to standard error, with any control characters of the user's text made harmless.
pub(crate) fn note(line: &str) {
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{}", diagnostics::printable(line));
}

/// Runs `work`, and prints what the libraries say of its progress. Under `--verbose`, the log has that already.
pub(crate) fn with_progress<T>(work: impl FnOnce() -> T) -> T {
    if tracing::dispatcher::has_been_set() {
        return work();
    }
    let lines = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .without_time()
        .with_level(false)
        .with_target(false);
    tracing::subscriber::with_default(lines.finish(), work)
}
