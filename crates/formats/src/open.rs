//! Opening a file whose cells are wanted as text, one record after another.

use crate::error::Error;
use crate::format::Format;
use crate::input::Input;
use crate::parquet;
use crate::text::Scanner;

/// The text of `input`, which is in `format`. Parquet comes as CSV with a header.
pub(crate) fn text_of<'a>(
    input: Input<'a>,
    format: Format,
    encoding: Option<&str>,
) -> Result<Scanner<'a>, Error> {
    match format {
        Format::Parquet => Scanner::new(parquet::as_text(input)?, None),
        Format::Csv | Format::Npy | Format::Libsvm => Scanner::new(input, encoding),
    }
}
