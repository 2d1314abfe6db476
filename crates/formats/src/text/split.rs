//! Cuts a line into fields, allocating nothing for them.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memchr3};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::number::{Leading, short_decimal};
use crate::MAX_COLUMNS;
use crate::error::{Choice, Fault};

/// As a separator, any run of spaces and tabs.
pub(crate) const BLANKS: u8 = b' ';

#[derive(Clone, Copy)]
pub(super) struct Span {
    start: usize,
    end: usize,
    pub(super) quoted: bool,
}

impl Span {
    fn bare(start: usize, end: usize) -> Self {
        Self {
            start,
            end,
            quoted: false,
        }
    }
}

/// The fields of one row, valid until the scanner moves on.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// All of it, without its line end.
    pub(crate) bytes: &'a [u8],
    pub(super) spans: &'a [Span],
    /// The line on which it starts, counted from 1.
    pub(crate) line: u64,
}

impl<'a> Record<'a> {
    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of fields up to the last that is not empty.
    #[inline]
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

    /// A field's number, if it is short and plain, and far enough from the line's end to be read at once.
    #[inline]
    pub(crate) fn short_number(&self, index: usize) -> Option<Leading> {
        let span = self.spans.get(index)?;
        short_decimal(&self.bytes[span.start..])
            .filter(|found| found.length == span.end - span.start)
    }

    pub(crate) fn is_quoted(&self, index: usize) -> bool {
        self.spans.get(index).is_some_and(|span| span.quoted)
    }

    /// A field as text, with doubled quotes undone and accents composed.
    pub(crate) fn text(&self, index: usize) -> Result<Cow<'a, str>, Fault> {
        let text = decoded(self.field(index))?;
        Ok(if self.is_quoted(index) && text.contains("\"\"") {
            text.replace("\"\"", "\"").into()
        } else {
            text
        })
    }

    /// The fields up to the last that is not empty, as text.
    pub(crate) fn texts(&self) -> Result<Vec<String>, Fault> {
        (0..self.used())
            .map(|index| self.text(index).map(String::from))
            .collect()
    }
}

/// `bytes` as text without padding, with accents composed.
pub(crate) fn decoded(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Fault::settled_by(Choice::Encoding, "this is not UTF-8 text"))?;
    Ok(if text.is_ascii() || is_nfc(text) {
        text.trim().into()
    } else {
        text.trim().nfc().collect()
    })
}

/// Where a record ends, or `None` if more bytes are needed to tell.
type End = Result<Option<usize>, &'static str>;

#[derive(Clone, Copy)]
pub(super) struct Splitter {
    pub(super) separator: u8,
    /// What may open a comment.
    pub(super) comment_marks: &'static [u8],
    /// Whether a line may end in one field of the form `{...}`, whatever that holds.
    pub(super) braces: bool,
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

impl Splitter {
    /// Finds the fields of the first record in `bytes`, which are the `last` there are or not.
    /// Stops listing fields just past the limit on columns.
    #[inline]
    pub(super) fn split(self, bytes: &[u8], last: bool, spans: &mut Vec<Span>) -> End {
        if self.braces
            && let Some(end) = line_end(bytes, last)
            && bytes[..end].trim_ascii_end().ends_with(b"}")
            && let Some(brace) = memchr(b'{', &bytes[1..end]).map(|at| at + 1)
            && self.split_cells(&bytes[..=brace], true, spans).is_ok()
            && let Some(tail) = spans.last_mut()
        {
            tail.quoted = tail.end == brace + 1 && bytes[tail.start..=brace].trim_ascii() == b"{";
            tail.end = end;
            return Ok(Some(end));
        }
        self.split_cells(bytes, last, spans)
    }

    #[inline]
    fn split_cells(self, bytes: &[u8], last: bool, spans: &mut Vec<Span>) -> End {
        let stop = memchr3(b'\n', b'\r', b'"', bytes);
        if stop.is_some_and(|at| bytes[at] == b'"') {
            return self.split_quoted(bytes, last, spans);
        }
        let end = stop.or(last.then_some(bytes.len()));
        self.split_bare(&bytes[..end.unwrap_or(0)], spans);
        Ok(end)
    }

    /// Cuts a whole `line` in which quotes mean nothing.
    #[inline]
    pub(super) fn split_bare(self, line: &[u8], spans: &mut Vec<Span>) {
        spans.clear();
        let mut start = 0;
        if self.separator != BLANKS {
            for end in memchr_iter(self.separator, line).take(MAX_COLUMNS) {
                spans.push(Span::bare(start, end));
                start = end + 1;
            }
            spans.push(Span::bare(start, line.len()));
            return;
        }
        for word in line.split(|&byte| is_blank(byte)) {
            if spans.len() > MAX_COLUMNS || (!spans.is_empty() && self.opens_remark(word)) {
                break;
            }
            if !word.is_empty() {
                spans.push(Span::bare(start, start + word.len()));
            }
            start += word.len() + 1;
        }
    }

    /// Among blanks, a comment's mark that stands alone ends the row.
    #[inline]
    fn opens_remark(self, word: &[u8]) -> bool {
        matches!(word, [mark] if self.comment_marks.contains(mark))
    }

    fn split_quoted(self, bytes: &[u8], last: bool, spans: &mut Vec<Span>) -> End {
        spans.clear();
        let (separator, spaced) = (self.separator, self.separator == BLANKS);
        let is_padding = |&&byte: &&u8| is_blank(byte) && (spaced || byte != separator);
        let is_separator = |byte: u8| byte == separator || (spaced && is_blank(byte));
        let mut start = 0;
        loop {
            start += bytes[start..].iter().take_while(is_padding).count();
            let quoted = bytes.get(start) == Some(&b'"');
            start += usize::from(quoted);
            let tail = match quoted.then(|| after_closing_quote(bytes, start)) {
                None => start,
                Some(Some(tail)) => tail,
                Some(None) if last => return Err("a quote is never closed; close it or remove it"),
                Some(None) => return Ok(None),
            };
            let ends_field = |&byte: &u8| is_separator(byte) || byte == b'\n' || byte == b'\r';
            let stop = bytes[tail..]
                .iter()
                .position(ends_field)
                .map(|at| tail + at);
            let Some(stop) = stop.or(last.then_some(bytes.len())) else {
                return Ok(None);
            };
            if quoted && !bytes[tail..stop].trim_ascii().is_empty() {
                return Err(
                    "text follows a closing quote; put the whole cell in quotes and double the quotes inside it",
                );
            }
            if spaced && !quoted && (start == stop || self.opens_remark(&bytes[start..stop])) {
                return Ok(line_end(&bytes[stop..], last).map(|at| stop + at));
            }
            let end = if quoted { tail - 1 } else { stop };
            spans.push(Span { start, end, quoted });
            if !bytes.get(stop).copied().is_some_and(is_separator) || spans.len() > MAX_COLUMNS {
                return Ok(Some(stop));
            }
            start = stop + 1;
        }
    }

    /// The cells of a `line` that is already in hand, unless it is malformed.
    pub(super) fn cells(self, line: &str) -> Option<Vec<String>> {
        let mut spans = Vec::new();
        self.split(line.as_bytes(), true, &mut spans).ok()?;
        let record = Record {
            bytes: line.as_bytes(),
            spans: &spans,
            line: 0,
        };
        record.texts().ok()
    }
}

/// Where the first line of `bytes` ends, unless more are needed to tell.
#[inline]
pub(super) fn line_end(bytes: &[u8], last: bool) -> Option<usize> {
    memchr2(b'\n', b'\r', bytes).or(last.then_some(bytes.len()))
}

fn after_closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}
