//! The one error type of readers and writers.

use std::io;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system or the decompressor refused.
    #[error("{file}: {cause}")]
    Io {
        /// The file.
        file: String,
        /// The refusal.
        cause: io::Error,
    },
    /// The file as a whole is unusable.
    #[error("{file}: {problem}")]
    File {
        /// The file.
        file: String,
        /// The cause and the way out.
        problem: String,
    },
    /// One place in the file is malformed or past a limit.
    #[error("{file}, {place}: {problem}")]
    At {
        /// The file.
        file: String,
        /// Such as `line 17`.
        place: String,
        /// The cause and the way out.
        problem: String,
    },
    /// The file has another reading, which only the caller can choose.
    #[error("{file}{}: {problem}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    Unsettled {
        /// The file.
        file: String,
        /// Where the doubt arises, if in one line.
        line: Option<u64>,
        /// The cause.
        problem: String,
        /// What settles it.
        choice: Choice,
    },
    /// No single column has the name.
    #[error("{file} has no column {name:?}; {hint}")]
    NoColumn {
        /// The file.
        file: String,
        /// The name asked for.
        name: String,
        /// What may have been meant.
        hint: String,
    },
    /// A memory-mapped file was written to or shortened while it was in use.
    #[error("{0} changed while it was being read; start again once nothing writes to it")]
    Changed(String),
    /// The label names no text encoding.
    #[error("{0:?} is not a known encoding; use a label such as utf-8, windows-1252 or euc-kr")]
    Encoding(String),
    /// The folder holds results that would be lost.
    #[error("{0} already holds a run; choose another folder")]
    RunExists(String),
}

/// The option that settles an [`Error::Unsettled`]. A program maps each to its own flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// `encoding`, in any reader's options.
    Encoding,
    /// `decimal` in [`Conventions`](crate::Conventions).
    Decimal,
    /// `hash_lines` in [`Conventions`](crate::Conventions).
    HashLines,
    /// `missing` in [`Conventions`](crate::Conventions).
    Missing,
    /// `no_header`, for a table or for draws.
    NoHeader,
    /// `header`, for a graph or for sequences.
    Header,
    /// `header` or `letters` in [`SequenceOptions`](crate::SequenceOptions).
    HeaderOrLetters,
    /// `format` in [`TableOptions`](crate::TableOptions), set to LIBSVM.
    Libsvm,
    /// `format`, set to delimited text.
    Csv,
    /// `axes` in [`DrawsOptions`](crate::DrawsOptions).
    Axes,
    /// `as_parameters` in [`DrawsOptions`](crate::DrawsOptions).
    AsParameters,
    /// `weights` in [`GraphOptions`](crate::GraphOptions).
    Weights,
    /// `weights` in [`GraphOptions`](crate::GraphOptions), which if given says that the first column holds nodes.
    NoRowIndex,
    /// `form` in [`GraphOptions`](crate::GraphOptions).
    GraphForm,
    /// `no_totals` in [`SquareOptions`](crate::SquareOptions).
    NoTotals,
    /// [`read_sequences`](crate::read_sequences), in place of the reader of matrices.
    Sequences,
    /// `panel` in [`SequenceOptions`](crate::SequenceOptions).
    Panel,
    /// `force` in [`convert_table`](crate::convert_table).
    Force,
}

impl Error {
    /// The option that would settle this error, if one would.
    pub fn choice(&self) -> Option<Choice> {
        match self {
            Self::Unsettled { choice, .. } => Some(*choice),
            Self::RunExists(_) => Some(Choice::Force),
            _ => None,
        }
    }

    pub(crate) fn io(file: impl ToString, cause: io::Error) -> Self {
        Self::Io {
            file: file.to_string(),
            cause,
        }
    }

    pub(crate) fn file(file: impl ToString, fault: impl Into<Fault>) -> Self {
        fault.into().placed(file.to_string(), None)
    }

    pub(crate) fn line(file: &str, line: u64, fault: impl Into<Fault>) -> Self {
        fault.into().placed(file.into(), Some(line))
    }
}

/// An error that does not yet know its file and line.
#[derive(Debug)]
pub(crate) struct Fault {
    problem: String,
    choice: Option<Choice>,
}

impl Fault {
    pub(crate) fn settled_by(choice: Choice, problem: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            choice: Some(choice),
        }
    }

    fn placed(self, file: String, line: Option<u64>) -> Error {
        let problem = self.problem;
        match (self.choice, line) {
            (Some(choice), _) => Error::Unsettled {
                file,
                line,
                problem,
                choice,
            },
            (None, Some(line)) => Error::At {
                file,
                place: format!("line {line}"),
                problem,
            },
            (None, None) => Error::File { file, problem },
        }
    }
}

impl<T: Into<String>> From<T> for Fault {
    fn from(problem: T) -> Self {
        Self {
            problem: problem.into(),
            choice: None,
        }
    }
}

/// Users' text in quotes, escaped and short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The [`excerpt`] of a line or a field that may not be text.
pub(crate) fn shown(bytes: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(bytes))
}
