//! Cuts a stream of text into lines or records, and sets its comments apart.

use std::io::Read;

use super::conventions::HashLines;
use super::number::{Leading, leading_number};
use super::split::{BLANKS, Record, Span, Splitter, line_end};
use crate::error::{Choice, Error, Fault};
use crate::input::Input;
use crate::{MAX_COLUMNS, MAX_LINE_BYTES};

const CHUNK: usize = 1 << 17;
/// The memory for comments, which hold a sampler's settings and may hold the header.
const COMMENT_BYTES: usize = 2 * MAX_LINE_BYTES;

/// What to do with a last line that has no line end.
#[derive(Clone, Copy)]
pub(crate) enum LastLine {
    Keep,
    /// Drop it if it has too few fields.
    DropShort,
    DropUnended,
}

/// A place to which the scanner can return.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub(super) offset: usize,
    pub(super) line: u64,
}

pub(crate) struct Scanner<'a> {
    input: Input<'a>,
    pub(super) splitter: Splitter,
    /// Whether bytes already scanned are kept, so that `position` can be set back.
    pub(super) retain: bool,
    pub(super) position: Position,
    /// The table's width once it is known: a comment that wide may be a row.
    pub(super) width: Option<usize>,
    pub(super) hash_lines: Option<HashLines>,
    /// The first comments, each with its line.
    pub(super) comments: Vec<(u64, String)>,
    comment_bytes: usize,
    pub(super) last_line: LastLine,
    pub(super) dropped_line: Option<u64>,
    /// The first empty line below the first record.
    pub(super) empty_line: Option<u64>,
    buffer: Vec<u8>,
    exhausted: bool,
    spans: Vec<Span>,
    /// The start and the length of the line or record that was found last.
    found: (Position, usize),
}

/// Whether a comment's mark is joined to a word, as in `#rust`, and so may be part of a cell.
pub(crate) fn is_tag(line: &[u8]) -> bool {
    let after_mark = line.trim_ascii_start().get(1);
    after_mark.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii())
}

impl<'a> Scanner<'a> {
    /// Reads `input` as text in `encoding`.
    pub(crate) fn new(input: Input<'a>, encoding: Option<&str>) -> Result<Self, Error> {
        let position = Position { offset: 0, line: 1 };
        let mut scanner = Self {
            input: input.into_text(encoding)?,
            splitter: Splitter {
                separator: b',',
                comment_marks: b"#",
                braces: false,
            },
            retain: false,
            position,
            width: None,
            hash_lines: None,
            comments: Vec::new(),
            comment_bytes: 0,
            last_line: LastLine::Keep,
            dropped_line: None,
            empty_line: None,
            buffer: Vec::new(),
            exhausted: false,
            spans: Vec::new(),
            found: (position, 0),
        };
        scanner.refill()?;
        Ok(scanner)
    }

    pub(crate) fn source(&self) -> &str {
        &self.input.source
    }

    /// The text that is buffered and not yet scanned. At first, that is the file's opening.
    pub(crate) fn ahead(&self) -> &[u8] {
        &self.buffer[self.position.offset..]
    }

    /// The record that `advance` found last.
    #[inline]
    pub(super) fn record(&self) -> Record<'_> {
        let (start, length) = self.found;
        Record {
            bytes: &self.buffer[start.offset..][..length],
            spans: &self.spans,
            line: start.line,
        }
    }

    /// The next line's number and text, without its end, for formats that are not delimited.
    #[inline]
    pub(crate) fn next_line(&mut self) -> Result<Option<(u64, &[u8])>, Error> {
        while !self.is_at_end() {
            let end = line_end(self.ahead(), self.exhausted);
            if let Some(end) = self.whole(end)? {
                self.pass(end, 0);
                let line = self.record();
                return Ok(Some((line.line, line.bytes)));
            }
        }
        Ok(None)
    }

    /// Moves to the next record that is neither empty nor a comment. False at the end.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<bool, Error> {
        while !self.is_at_end() {
            let first = self.ahead().iter().find(|&&byte| byte != b' ');
            if first.is_some_and(|byte| self.splitter.comment_marks.contains(byte)) {
                let end = line_end(self.ahead(), self.exhausted);
                match self.whole(end)? {
                    Some(end) if self.is_row(end)? => {}
                    Some(end) => {
                        self.pass_comment(end);
                        continue;
                    }
                    None => continue,
                }
            }
            let rest = &self.buffer[self.position.offset..];
            let end = self.splitter.split(rest, self.exhausted, &mut self.spans);
            let end = end.map_err(|problem| self.error(problem))?;
            let Some(end) = self.whole(end)? else {
                continue;
            };
            if self.spans.len() > MAX_COLUMNS {
                return Err(self.error(format!("there are more columns than the limit of {MAX_COLUMNS}; check that each row is on its own line")));
            }
            let quoted = self.spans.iter().any(|span| span.quoted);
            let inner_breaks = if quoted {
                line_breaks(&self.ahead()[..end])
            } else {
                0
            };
            let ended = self.pass(end, inner_breaks);
            let record = self.record();
            // pandas writes a missing cell in a table of one column as "".
            let is_gap = quoted && self.width == Some(1) && record.len() == 1;
            // DOS marked the end of a file with a byte of its own.
            if (record.used() == 0 && !is_gap) || record.bytes == b"\x1a" {
                let line = self.width.map(|_| record.line);
                self.empty_line = self.empty_line.or(line);
                continue;
            }
            let is_cut = self.width.is_some_and(|width| match self.last_line {
                LastLine::Keep => false,
                LastLine::DropShort => self.spans.len() < width,
                LastLine::DropUnended => true,
            });
            if is_cut && !ended {
                self.dropped_line = Some(record.line);
                return Ok(false);
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Whether the line ahead, which starts like a comment and ends at `end`, is a row.
    fn is_row(&mut self, end: usize) -> Result<bool, Error> {
        let line = &self.buffer[self.position.offset..][..end];
        let tagged = is_tag(line);
        if self.splitter.split(line, true, &mut self.spans).is_err() {
            self.splitter.split_bare(line, &mut self.spans);
        }
        // Among blanks, any sentence of the right length would have the fields of a row.
        let has_separators = self.splitter.separator != BLANKS && self.spans.len() > 1;
        let fits = self.width == Some(self.spans.len()) && (tagged || has_separators);
        match self.hash_lines {
            Some(HashLines::Comments) => Ok(false),
            Some(HashLines::Rows) => Ok(fits || tagged),
            None if fits => Err(self.error(doubtful_comment(line))),
            None => Ok(false),
        }
    }

    fn pass_comment(&mut self, end: usize) {
        let line = self.position.line;
        // The opening lines are scanned more than once.
        let unseen = self.comments.last().is_none_or(|last| last.0 < line);
        if unseen && self.comment_bytes < COMMENT_BYTES {
            let text = String::from_utf8_lossy(self.ahead()[..end].trim_ascii_start());
            self.comments.push((line, text.into()));
            self.comment_bytes += end + 2 * size_of::<(u64, String)>();
        }
        self.pass(end, 0);
    }

    /// The fast path: appends the next line if it is all buffered and holds one bare number for
    /// each column, parsing and splitting in one pass. Otherwise leaves it to `advance`.
    /// `note` sees each column, its number and its field, also of a line that is then left.
    #[inline(never)]
    pub(super) fn plain_row<C>(
        &mut self,
        columns: &mut [C],
        values: &mut Vec<f64>,
        note: impl Fn(&mut C, Leading, &[u8]),
    ) -> bool {
        let all = self.ahead();
        let all = &all[..all.len().min(MAX_LINE_BYTES)];
        let separator = self.splitter.separator;
        let before = values.len();
        values.resize(before + columns.len(), 0.0);
        let mut cells = columns.iter_mut().zip(&mut values[before..]);
        let mut rest = all;
        let after_row = loop {
            let Some(((column, value), found)) = cells.next().zip(leading_number(rest)) else {
                break None;
            };
            let (field, after) = rest.split_at(found.length);
            *value = found.number;
            match after {
                [byte, next @ ..] if *byte == separator => rest = next,
                [b'\n', next @ ..] | [b'\r', b'\n', next @ ..] if cells.len() == 0 => {
                    note(column, found, field);
                    break Some(next.len());
                }
                _ => break None,
            }
            note(column, found, field);
        };
        let Some(left) = after_row else {
            values.truncate(before);
            return false;
        };
        self.position.offset += all.len() - left;
        self.position.line += 1;
        true
    }

    #[inline]
    fn is_at_end(&self) -> bool {
        self.exhausted && self.ahead().is_empty()
    }

    /// `end`, if the line that it ends is all here. Otherwise reads more.
    #[inline]
    fn whole(&mut self, end: Option<usize>) -> Result<Option<usize>, Error> {
        let buffered = self.ahead().len();
        if end.unwrap_or(buffered) > MAX_LINE_BYTES {
            return Err(self.error(format!("the line is longer than the limit of {} MiB; check that this is a table and that its quotes are closed", MAX_LINE_BYTES >> 20)));
        }
        // A line is whole only once the byte after its CR is known.
        let end = end.filter(|end| end + 1 < buffered || self.exhausted);
        if end.is_none() {
            self.refill()?;
        }
        Ok(end)
    }

    /// Moves past `length` bytes and their line end, and tells whether there was one.
    #[inline]
    fn pass(&mut self, length: usize, inner_breaks: u64) -> bool {
        let ending = match self.ahead()[length..] {
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        self.found = (self.position, length);
        self.position.offset += length + ending;
        self.position.line += 1 + inner_breaks;
        ending > 0
    }

    fn error(&self, fault: impl Into<Fault>) -> Error {
        Error::line(self.source(), self.position.line, fault)
    }

    fn refill(&mut self) -> Result<(), Error> {
        if !self.retain {
            self.buffer.drain(..self.position.offset);
            self.position.offset = 0;
        }
        // Doubling keeps the rescanning of a long line linear.
        let wanted = CHUNK.max(self.ahead().len());
        self.buffer.reserve(wanted);
        let mut chunk = self.input.reader.by_ref().take(wanted as u64);
        let read = chunk.read_to_end(&mut self.buffer);
        self.exhausted = read.map_err(|cause| Error::io(self.source(), cause))? < wanted;
        Ok(())
    }
}

/// The refusal of a `line` that may be a comment or a row.
pub(super) fn doubtful_comment(line: &[u8]) -> Fault {
    let mark = line
        .trim_ascii_start()
        .first()
        .map_or('#', |&mark| mark.into());
    let problem =
        format!("the line starts with {mark} like a comment, but has the fields of a row");
    Fault::settled_by(Choice::HashLines, problem)
}

fn line_breaks(bytes: &[u8]) -> u64 {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes);
    breaks
        .filter(|&at| !bytes[at..].starts_with(b"\r\n"))
        .count() as u64
}
