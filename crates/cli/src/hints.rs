//! The flag or command that leads out of a library's error. Libraries name causes, and know no flags.

use inference::{Conflict, Error};

/// What to add to the message of `error`.
pub(crate) fn way_out(error: &anyhow::Error) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return of_file(error);
    }
    match error.downcast_ref() {
        Some(regression::Error::Table(error)) => of_file(error),
        Some(regression::Error::Changed(_)) => {
            Some("restore it, name its copy with --table, or fit again with --force".into())
        }
        Some(regression::Error::Fit(error)) => of_fit(error),
        _ => of_fit(error.downcast_ref()?),
    }
}

fn of_file(error: &formats::Error) -> Option<String> {
    Some(crate::file_args::way_to_settle(error.choice()?).into())
}

fn of_fit(error: &Error) -> Option<String> {
    match error {
        Error::Unfinished(folder) => Some(format!("see `ergodic resume {folder}`")),
        Error::File(formats::Error::Io { file, .. })
            if file.ends_with(formats::RunFolder::RECORD) =>
        {
            Some("name a folder written by `ergodic fit --out`".into())
        }
        _ => None,
    }
}

/// The flags that `conflict` is about.
pub(crate) fn flags(conflict: Conflict) -> &'static str {
    match conflict {
        Conflict::Minibatches => "leave out --batch-size and --gradient",
        Conflict::StepSize => "--step-size needs --sampler",
        _ => "see --ess",
    }
}
