//! The one way to open input: a path or standard input, gzipped or not, as bytes or as text.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::Error;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Uncompressed bytes, and the name that messages give them.
pub(crate) struct Input<'a> {
    pub(crate) source: String,
    pub(crate) reader: Box<dyn Read + 'a>,
    /// How many bytes there are, where the file system vouches for it.
    pub(crate) size: Option<u64>,
    /// The file, if those are its own bytes.
    pub(crate) file: Option<File>,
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
        mut reader: impl Read + 'a,
        size: Option<u64>,
    ) -> Result<Self, Error> {
        let mut magic = Vec::new();
        reader
            .by_ref()
            .take(2)
            .read_to_end(&mut magic)
            .map_err(|cause| Error::io(source, cause))?;
        let gzipped = magic == GZIP_MAGIC;
        let whole = Cursor::new(magic).chain(reader);
        let reader: Box<dyn Read> = if gzipped {
            Box::new(MultiGzDecoder::new(whole))
        } else {
            Box::new(whole)
        };
        Ok(Self {
            source: source.into(),
            reader,
            size: size.filter(|_| !gzipped),
            file: None,
        })
    }

    /// Transcodes to UTF-8 from what a byte-order mark, or else `label`, names.
    pub(crate) fn into_text(self, label: Option<&str>) -> Result<Self, Error> {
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
            source: self.source,
            reader: Box::new(reader),
            size: None,
            file: None,
        })
    }
}
