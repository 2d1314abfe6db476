//! Parquet files, through the `parquet` crate.

#[cfg(feature = "parquet")]
mod as_text;
#[cfg(feature = "parquet")]
mod column;
#[cfg(feature = "parquet")]
mod file;

#[cfg(feature = "parquet")]
pub(crate) use {as_text::as_text, column::Datum, file::Parquet};

#[cfg(not(feature = "parquet"))]
use crate::{error::Error, input::Input};

#[cfg(not(feature = "parquet"))]
pub(crate) fn unavailable(input: &Input<'_>) -> Error {
    let problem = "this is a Parquet file; turn on the feature \"parquet\" of the formats crate";
    Error::file(&input.source, problem)
}

#[cfg(not(feature = "parquet"))]
pub(crate) fn as_text(input: Input<'_>) -> Result<Input<'static>, Error> {
    Err(unavailable(&input))
}
