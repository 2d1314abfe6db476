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
    /// One place in the file is malformed, ambiguous or past a limit.
    #[error("{file}, {place}: {problem}")]
    At {
        /// The file.
        file: String,
        /// Such as `line 17`.
        place: String,
        /// The cause and the way out.
        problem: String,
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
    /// The label names no text encoding.
    #[error("{0:?} is not a known encoding; use a label such as utf-8, windows-1252 or euc-kr")]
    Encoding(String),
    /// The folder holds results that would be lost.
    #[error("{0} already holds a run; choose another folder, or pass --force to replace it")]
    RunExists(String),
}

impl Error {
    pub(crate) fn io(file: impl ToString, cause: io::Error) -> Self {
        Self::Io {
            file: file.to_string(),
            cause,
        }
    }

    pub(crate) fn file(file: impl ToString, problem: impl Into<String>) -> Self {
        Self::File {
            file: file.to_string(),
            problem: problem.into(),
        }
    }

    pub(crate) fn line(file: &str, line: u64, problem: impl Into<String>) -> Self {
        Self::At {
            file: file.into(),
            place: format!("line {line}"),
            problem: problem.into(),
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
