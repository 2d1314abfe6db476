//! Cuts a stream of text into records and fields, allocating nothing for either.

use std::borrow::Cow;
use std::io::Read;

use memchr::{memchr_iter, memchr2, memchr3};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::number::{Marks, leading_number};
use crate::input::Input;
use crate::{Error, MAX_COLUMNS, MAX_LINE_BYTES};

const CHUNK: usize = 1 << 17;
/// How many comments are kept, and how many bytes of each: enough for a sampler's settings.
const KEPT_COMMENTS: usize = 1024;
const COMMENT_BYTES: usize = 128;

/// What to do with a last line that has no line end.
#[derive(Clone, Copy)]
pub(crate) enum LastLine {
    Keep,
    /// Drop it if it has too few fields.
    DropShort,
    DropUnended,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    quoted: bool,
}

/// The fields of one row, valid until the scanner moves on.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    bytes: &'a [u8],
    spans: &'a [Span],
    /// The line on which it starts, counted from 1.
    pub(crate) line: u64,
}

impl<'a> Record<'a> {
    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of fields up to the last that is not empty.
    pub(crate) fn used(&self) -> usize {
        (0..self.len())
            .rfind(|&index| !self.field(index).is_empty())
            .map_or(0, |last| last + 1)
    }

    /// A field without its padding and outer quotes; empty past the end.
    #[inline]
    pub(crate) fn field(&self, index: usize) -> &'a [u8] {
        self.spans
            .get(index)
            .map_or(&[], |span| self.bytes[span.start..span.end].trim_ascii())
    }

    /// A field as text, with doubled quotes undone and accents composed. The error says
    /// what is wrong with it.
    pub(crate) fn text(&self, index: usize) -> Result<Cow<'a, str>, &'static str> {
        let text = str::from_utf8(self.field(index))
            .ok()
            .filter(|text| !text.contains('\0'));
        let text = text.ok_or("this is not UTF-8 text; save the table as CSV in UTF-8, or name its encoding with --encoding (windows-1252, euc-kr, utf-16le, ...)")?.trim();
        Ok(if text.contains("\"\"") && self.spans[index].quoted {
            text.replace("\"\"", "\"").nfc().collect()
        } else if text.is_ascii() || is_nfc(text) {
            text.into()
        } else {
            text.nfc().collect()
        })
    }
}

/// A place to which the scanner can return.
#[derive(Clone, Copy)]
pub(super) struct Position {
    offset: usize,
    line: u64,
}

pub(super) struct Scanner<'a> {
    pub(super) input: Input<'a>,
    pub(super) separator: u8,
    /// Whether bytes already scanned are kept, so that `position` can be set back.
    pub(super) retain: bool,
    pub(super) position: Position,
    /// The table's width once it is known: a comment that wide may be a row.
    pub(super) width: Option<usize>,
    /// The first comments, each with its line.
    pub(super) comments: Vec<(u64, String)>,
    pub(super) last_line: LastLine,
    pub(super) dropped_line: Option<u64>,
    buffer: Vec<u8>,
    exhausted: bool,
    spans: Vec<Span>,
    record_start: Position,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(input: Input<'a>) -> Self {
        let position = Position { offset: 0, line: 1 };
        Self {
            input,
            separator: b',',
            retain: true,
            position,
            width: None,
            comments: Vec::new(),
            last_line: LastLine::Keep,
            dropped_line: None,
            buffer: Vec::new(),
            exhausted: false,
            spans: Vec::new(),
            record_start: position,
        }
    }

    /// The record that `advance` found last.
    pub(super) fn record(&self) -> Record<'_> {
        Record {
            bytes: &self.buffer[self.record_start.offset..],
            spans: &self.spans,
            line: self.record_start.line,
        }
    }

    /// The number of bytes held that have been scanned.
    pub(super) fn scanned(&self) -> usize {
        self.position.offset
    }

    /// Takes the separator from a spreadsheet's `sep=;` line, if the text opens with one.
    pub(super) fn declared_separator(&mut self) -> Result<bool, Error> {
        self.refill()?;
        let line = self
            .buffer
            .split(|byte| b"\r\n".contains(byte))
            .next()
            .unwrap_or(&[]);
        let bare = line.strip_prefix(b"\"").unwrap_or(line);
        let Some((key, [separator, rest @ ..])) = bare.split_at_checked(4) else {
            return Ok(false);
        };
        let declared = key.eq_ignore_ascii_case(b"sep=")
            && b",;\t|".contains(separator)
            && rest.iter().all(|byte| b"\",; \t".contains(byte));
        if declared {
            self.separator = *separator;
            self.position.offset = line.len();
        }
        Ok(declared)
    }

    /// Moves to the next record that is neither empty nor a comment. False at the end.
    pub(super) fn advance(&mut self) -> Result<bool, Error> {
        loop {
            let rest = &self.buffer[self.position.offset..];
            if rest.is_empty() && self.exhausted {
                return Ok(false);
            }
            let comment = rest.first() == Some(&b'#');
            let end = split(rest, self.separator, self.exhausted, &mut self.spans)
                .map_err(|problem| self.error(problem))?;
            if end.unwrap_or(rest.len()) > MAX_LINE_BYTES {
                return Err(self.error(format!("the line is longer than the limit of {} MiB; check that this is a table and that its quotes are closed", MAX_LINE_BYTES >> 20)));
            }
            // A line is whole only once the byte after its CR is known.
            let Some(end) = end.filter(|end| end + 1 < rest.len() || self.exhausted) else {
                self.refill()?;
                continue;
            };
            if self.spans.len() > MAX_COLUMNS {
                return Err(self.error(format!("there are more columns than the limit of {MAX_COLUMNS}; check that each row is on its own line")));
            }
            let line = self.position.line;
            // The opening lines are scanned more than once.
            let unseen = self.comments.last().is_none_or(|last| last.0 < line);
            if comment && unseen && self.comments.len() < KEPT_COMMENTS {
                let text = String::from_utf8_lossy(&rest[..end.min(COMMENT_BYTES)]);
                self.comments.push((line, text.into()));
            }
            if comment
                && !matches!(self.last_line, LastLine::DropUnended)
                && self.width == Some(self.spans.len())
                && (self.spans.len() > 1 || rest.get(1) != Some(&b' '))
            {
                return Err(self.error("the line starts with # like a comment, but has the fields of a row; delete it, or put its first cell in quotes to keep it"));
            }
            let inner_breaks = if self.spans.iter().any(|span| span.quoted) {
                line_breaks(&rest[..end])
            } else {
                0
            };
            let ending = if rest[end..].starts_with(b"\r\n") {
                2
            } else {
                usize::from(end < rest.len())
            };
            self.record_start = self.position;
            self.position.offset += end + ending;
            self.position.line += 1 + inner_breaks;
            if !comment && self.record().used() > 0 {
                let cut = self.width.is_some_and(|width| match self.last_line {
                    LastLine::Keep => false,
                    LastLine::DropShort => self.spans.len() < width,
                    LastLine::DropUnended => true,
                });
                if cut && ending == 0 {
                    self.dropped_line = Some(line);
                    return Ok(false);
                }
                return Ok(true);
            }
        }
    }

    /// The fast path: appends the next line if it is all buffered and holds one bare number for
    /// each column, parsing and splitting in one pass. Otherwise leaves it to `advance`.
    pub(super) fn plain_row(
        &mut self,
        columns: &mut [Marks],
        values: &mut Vec<f64>,
    ) -> Option<u64> {
        let (before, width, line) = (values.len(), columns.len(), self.position.line);
        let all = &self.buffer[self.position.offset..];
        let all = &all[..all.len().min(MAX_LINE_BYTES)];
        let mut rest = all;
        for (column, marks) in columns.iter_mut().enumerate() {
            let Some((number, length)) = leading_number(rest) else {
                break;
            };
            let (field, after) = rest.split_at(length);
            rest = match (after, column + 1 == width) {
                ([byte, next @ ..], false) if *byte == self.separator => next,
                ([b'\n', next @ ..] | [b'\r', b'\n', next @ ..], true) => next,
                _ => break,
            };
            marks.note_plain(field, line);
            values.push(number);
        }
        if values.len() < before + width {
            values.truncate(before);
            return None;
        }
        self.position.offset += all.len() - rest.len();
        self.position.line += 1;
        Some(line)
    }

    fn error(&self, problem: impl Into<String>) -> Error {
        Error::line(&self.input.source, self.position.line, problem)
    }

    fn refill(&mut self) -> Result<(), Error> {
        if !self.retain {
            self.buffer.drain(..self.position.offset);
            self.position.offset = 0;
        }
        // Doubling keeps the rescanning of a long line linear.
        let wanted = CHUNK.max(self.buffer.len() - self.position.offset);
        self.buffer.reserve(wanted);
        let read = self
            .input
            .reader
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer);
        self.exhausted = read.map_err(|cause| Error::io(&self.input.source, cause))? < wanted;
        Ok(())
    }
}

fn line_breaks(bytes: &[u8]) -> u64 {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes);
    breaks
        .filter(|&at| !bytes[at..].starts_with(b"\r\n"))
        .count() as u64
}

/// Finds the fields of the first record and where it ends, or `None` if more bytes are needed.
/// Stops listing fields just past the limit on columns.
fn split(
    bytes: &[u8],
    separator: u8,
    last: bool,
    spans: &mut Vec<Span>,
) -> Result<Option<usize>, &'static str> {
    spans.clear();
    let stop = if bytes.first() == Some(&b'#') {
        memchr2(b'\n', b'\r', bytes)
    } else {
        memchr3(b'\n', b'\r', b'"', bytes)
    };
    if stop.is_some_and(|at| bytes[at] == b'"') {
        return split_quoted(bytes, separator, last, spans);
    }
    let Some(line_end) = stop.or(last.then_some(bytes.len())) else {
        return Ok(None);
    };
    let mut start = 0;
    for end in memchr_iter(separator, &bytes[..line_end]).take(MAX_COLUMNS) {
        spans.push(Span {
            start,
            end,
            quoted: false,
        });
        start = end + 1;
    }
    spans.push(Span {
        start,
        end: line_end,
        quoted: false,
    });
    Ok(Some(line_end))
}

fn split_quoted(
    bytes: &[u8],
    separator: u8,
    last: bool,
    spans: &mut Vec<Span>,
) -> Result<Option<usize>, &'static str> {
    let mut start = 0;
    loop {
        let padding = bytes[start..]
            .iter()
            .take_while(|&&byte| byte != separator && b" \t".contains(&byte))
            .count();
        let quoted = bytes.get(start + padding) == Some(&b'"');
        let mut tail = start;
        if quoted {
            start += padding + 1;
            tail = start;
            loop {
                match memchr::memchr(b'"', &bytes[tail..]) {
                    Some(at) => tail += at + 1,
                    None if last => return Err("a quote is never closed; close it or remove it"),
                    None => return Ok(None),
                }
                if bytes.get(tail) != Some(&b'"') {
                    break;
                }
                tail += 1;
            }
        }
        let stop = memchr3(separator, b'\n', b'\r', &bytes[tail..]).map(|at| tail + at);
        let Some(stop) = stop.or(last.then_some(bytes.len())) else {
            return Ok(None);
        };
        if quoted && !bytes[tail..stop].trim_ascii().is_empty() {
            return Err(
                "text follows a closing quote; put the whole cell in quotes and double the quotes inside it",
            );
        }
        spans.push(Span {
            start,
            end: if quoted { tail - 1 } else { stop },
            quoted,
        });
        if bytes.get(stop) != Some(&separator) || spans.len() > MAX_COLUMNS {
            return Ok(Some(stop));
        }
        start = stop + 1;
    }
}
