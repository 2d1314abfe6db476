//! The one way to open input: a path or standard input, gzipped or not, as bytes or as text.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::Error;
use crate::format::{Format, binary_refusal};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Enough of a file's first bytes to tell its format.
const OPENING_BYTES: u64 = 32;

/// Uncompressed bytes, and the name that messages give them.
pub(crate) struct Input<'a> {
    pub(crate) source: String,
    pub(crate) reader: Box<dyn Read + 'a>,
    /// How many bytes there are, where the file system vouches for it.
    pub(crate) size: Option<u64>,
    /// The file, if those are its own bytes.
    pub(crate) file: Option<File>,
    opening: Vec<u8>,
}

impl<'a> Input<'a> {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Self::new("standard input", io::stdin(), None);
        }
        let source = path.display().to_string();
        let file = File::open(path).map_err(|cause| Error::io(&source, cause))?;
        let size = file
            .metadata()
            .ok()
            .filter(|about| about.is_file())
            .map(|about| about.len());
        let handle = file.try_clone().ok();
        let input = Self::new(&source, file, size)?;
        Ok(Self {
            file: input.size.and(handle),
            ..input
        })
    }

    pub(crate) fn new(
        source: &str,
        reader: impl Read + 'a,
        size: Option<u64>,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::io(source, cause);
        let (mut opening, mut reader) = peek(reader).map_err(failed)?;
        let gzipped = opening.starts_with(GZIP_MAGIC);
        if gzipped {
            (opening, reader) = peek(MultiGzDecoder::new(reader)).map_err(failed)?;
        }
        Ok(Self {
            source: source.into(),
            reader,
            size: size.filter(|_| !gzipped),
            file: None,
            opening,
        })
    }

    /// The format that the caller `declared`, or else the file's first bytes, or else its name.
    pub(crate) fn format(&self, declared: Option<Format>) -> Format {
        declared
            .or_else(|| Format::from_opening(&self.opening))
            .unwrap_or_else(|| Format::from_name(&self.source))
    }

    /// Names the file's format in an error if it is a known binary one, other than `wanted`.
    pub(crate) fn expect_format(&self, wanted: Option<Format>) -> Result<(), Error> {
        let is_wanted = wanted.is_some() && Format::from_opening(&self.opening) == wanted;
        match binary_refusal(&self.source, &self.opening) {
            Some(problem) if !is_wanted => Err(Error::file(&self.source, problem)),
            _ => Ok(()),
        }
    }

    /// Transcodes to UTF-8 from what a byte-order mark, or else `label`, names.
    pub(crate) fn into_text(self, label: Option<&str>) -> Result<Self, Error> {
        self.expect_format(None)?;
        let look_up = |label: &str| {
            // Windows and Python call it so, but WHATWG lists it only as windows-949.
            let listed = if label.eq_ignore_ascii_case("cp949") {
                "windows-949"
            } else {
                label
            };
            Encoding::for_label_no_replacement(listed.as_bytes())
                .ok_or_else(|| Error::Encoding(label.into()))
        };
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(label.map(look_up).transpose()?)
            .bom_override(true)
            .build(self.reader);
        Ok(Self {
            reader: Box::new(reader),
            size: None,
            file: None,
            ..self
        })
    }
}

/// The first bytes of `reader`, and a reader that still has them.
fn peek<'a>(mut reader: impl Read + 'a) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut opening = Vec::new();
    reader
        .by_ref()
        .take(OPENING_BYTES)
        .read_to_end(&mut opening)?;
    Ok((
        opening.clone(),
        Box::new(Cursor::new(opening).chain(reader)),
    ))
}
