//! Text a line at a time, whichever way its lines end.

use std::io::Read;
use std::path::Path;

use crate::input::Input;
use crate::{Error, MAX_LINE_BYTES};

const CHUNK_BYTES: u64 = 1 << 18;

pub(crate) struct Lines {
    input: Input<'static>,
    buffer: Vec<u8>,
    start: usize,
    number: u64,
    exhausted: bool,
}

impl Lines {
    pub(crate) fn open(path: &Path, encoding: Option<&str>) -> Result<Self, Error> {
        Ok(Self {
            input: Input::open(path)?.into_text(encoding)?,
            buffer: Vec::new(),
            start: 0,
            number: 0,
            exhausted: false,
        })
    }

    pub(crate) fn source(&self) -> &str {
        &self.input.source
    }

    /// Whether the first text that is not blank is `prefix`, in any letter case.
    pub(crate) fn opens_with(&mut self, prefix: &[u8]) -> Result<bool, Error> {
        if self.buffer.is_empty() {
            self.refill()?;
        }
        let opening = self.buffer.trim_ascii_start().get(..prefix.len());
        Ok(opening.is_some_and(|text| text.eq_ignore_ascii_case(prefix)))
    }

    /// The next line's number and text, without its end.
    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<(u64, &[u8])>, Error> {
        loop {
            let rest = self.buffer.get(self.start..).unwrap_or_default();
            let (length, ending) = match memchr::memchr2(b'\n', b'\r', rest) {
                // A CR at the end of the buffer may be half of a CRLF.
                Some(end) if end + 1 < rest.len() || self.exhausted => {
                    (end, 1 + usize::from(rest[end..].starts_with(b"\r\n")))
                }
                None if self.exhausted && rest.is_empty() => return Ok(None),
                None if self.exhausted => (rest.len(), 1),
                _ => {
                    self.refill()?;
                    continue;
                }
            };
            let start = self.start;
            self.start += length + ending;
            self.number += 1;
            return Ok(Some((self.number, &self.buffer[start..start + length])));
        }
    }

    fn refill(&mut self) -> Result<(), Error> {
        self.buffer.drain(..self.start);
        self.start = 0;
        if self.buffer.len() > MAX_LINE_BYTES {
            let problem = format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes");
            return Err(Error::line(self.source(), self.number + 1, problem));
        }
        let mut chunk = self.input.reader.by_ref().take(CHUNK_BYTES);
        let read = chunk.read_to_end(&mut self.buffer);
        self.exhausted = read.map_err(|cause| Error::io(self.source(), cause))? == 0;
        Ok(())
    }
}

/// A line or a field, fit for a message.
pub(crate) fn shown(bytes: &[u8]) -> String {
    crate::error::excerpt(&String::from_utf8_lossy(bytes))
}

/// The whole number that `bytes` spell in at most 18 digits.
#[inline]
pub(crate) fn whole_number(bytes: &[u8]) -> Option<u64> {
    if !(1..=18).contains(&bytes.len()) {
        return None;
    }
    bytes.iter().try_fold(0, |number, byte| {
        byte.is_ascii_digit()
            .then(|| 10 * number + u64::from(byte - b'0'))
    })
}
