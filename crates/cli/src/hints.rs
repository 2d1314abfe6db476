//! The flag or command that leads out of a library's error. Libraries name causes, and know no flags.

use inference::{Conflict, Error};
use regression::Choice;
use unicode_width::UnicodeWidthStr;

/// What to add to the message of `error`.
pub(crate) fn way_out(error: &anyhow::Error) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return of_file(error);
    }
    match error.downcast_ref() {
        Some(regression::Error::Table(error)) => of_file(error),
        Some(regression::Error::Unsettled { choice, .. }) => Some(of_model(*choice).into()),
        Some(regression::Error::Changed(_)) => {
            Some("restore it, name its copy with --table, or fit again with --force".into())
        }
        Some(regression::Error::Fit(error)) => of_fit(error),
        _ => of_fit(error.downcast_ref()?),
    }
}

/// For a mistake in a formula, two lines: the formula, and marks under the place.
pub(crate) fn place(error: &anyhow::Error) -> Option<[String; 2]> {
    /// The characters that are shown on each side of the place.
    const AROUND: usize = 50;
    let Some(regression::Error::Formula { formula, place, .. }) = error.downcast_ref() else {
        return None;
    };
    let shown = |text: &str| diagnostics::printable(&text.replace(['\n', '\t', '\r'], " "));
    let (before, marked, after) = (
        formula.get(..place.start)?,
        formula.get(place.clone())?,
        formula.get(place.end..)?,
    );
    let start = before
        .char_indices()
        .rev()
        .nth(AROUND)
        .map_or(0, |(index, _)| index);
    let (before, marked) = (
        shown(&before[start..]),
        shown(&format!("{marked:.AROUND$}")),
    );
    let after = if place.len() <= AROUND {
        shown(&format!("{after:.AROUND$}"))
    } else {
        String::new()
    };
    let marks = " ".repeat(before.width()) + &"^".repeat(marked.width().max(1));
    Some([format!("  {before}{marked}{after}"), format!("  {marks}")])
}

fn of_file(error: &formats::Error) -> Option<String> {
    Some(crate::file_args::way_to_settle(error.choice()?).into())
}

/// A model's `note`, with any flag that answers it.
pub(crate) fn with_flag(note: &str) -> String {
    match Choice::of_note(note) {
        Some(choice) => format!("{}; {}.", note.trim_end_matches('.'), of_model(choice)),
        None => note.into(),
    }
}

fn of_model(choice: Choice) -> &'static str {
    match choice {
        Choice::Family => "see --family",
        Choice::LinearOrCategorical => "use --family linear, or name it in --categorical",
        Choice::Categorical => "to keep them apart, name the column in --categorical",
        Choice::NotCategorical => "take it out of --categorical",
        Choice::MissingOrCategorical => {
            "list any mark of a gap in --missing, or name a category in --categorical"
        }
        Choice::Binomial => "use --family binomial, and name the column of trials with --trials",
        Choice::Trials => "see --trials",
        Choice::NoEvent => "leave out --event",
        Choice::Order => "for --family ordinal, list the classes from the lowest up in --order",
        Choice::Formula => "leave out --predictors",
        Choice::Exposure => "see --exposure",
        Choice::NoExposure => "leave out --exposure",
        Choice::Exclude => "to leave it out, name it in --exclude",
        Choice::DropMissing => "to drop them, pass --drop-missing",
        Choice::Missing => {
            "if so, list only the true marks of a missing cell in --missing, or pass --missing ''"
        }
        Choice::DropMissingOrMissing => {
            "pass --drop-missing to drop the rows, or list only the true marks of a missing cell in --missing ('' for none)"
        }
    }
}

fn of_fit(error: &Error) -> Option<String> {
    match error {
        Error::Unfinished(folder) => Some(format!("see `ergodic resume {folder}`")),
        Error::File(formats::Error::Io { file, .. })
            if file.ends_with(formats::RunFolder::RECORD) =>
        {
            Some("name a folder written by `ergodic fit --out`".into())
        }
        Error::File(error) => of_file(error),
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
