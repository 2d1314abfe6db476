//! Cutting a line of an edge list into fields.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// As a separator, any run of spaces and tabs.
pub(super) const BLANKS: u8 = b' ';

/// Whether a line is more than blanks, separators or a comment.
#[inline]
pub(super) fn has_content(line: &[u8]) -> bool {
    let first = line.iter().find(|byte| !b" \t,;\"\x1a".contains(byte));
    first.is_some() && !matches!(line.trim_ascii_start().first(), Some(b'#' | b'%'))
}

/// The fields of a line without their padding, but with their quotes.
#[inline]
pub(super) fn split(line: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let is_separator = move |byte| byte == separator || (separator == BLANKS && byte == b'\t');
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest?;
        let padding = |byte: &&u8| **byte == b' ' || (**byte == b'\t' && separator != b'\t');
        let text = &text[text.iter().take_while(padding).count()..];
        let (opens_quoted, mut quoted) = (text.first() == Some(&b'"'), false);
        let end = text.iter().position(|&byte| {
            quoted ^= opens_quoted && byte == b'"';
            !quoted && is_separator(byte)
        });
        rest = end.map(|end| &text[end + 1..]);
        Some(text[..end.unwrap_or(text.len())].trim_ascii_end())
    })
}

#[inline]
pub(super) fn unquoted(field: &[u8]) -> &[u8] {
    match field {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        _ => field,
    }
}

/// Whether a field past the labels opens a comment. `#N/A` does not.
#[inline]
pub(super) fn is_comment(field: &[u8]) -> bool {
    matches!(field, [b'#' | b'%'] | [b'#' | b'%', b' ', ..])
}

/// The unquoted fields up to the last that is not empty.
pub(super) fn cells(line: &[u8], separator: u8) -> Vec<&[u8]> {
    let mut cells: Vec<_> = split(line, separator)
        .enumerate()
        .take_while(|&(column, field)| column < 2 || !is_comment(field))
        .map(|(_, field)| unquoted(field))
        .collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// A node's label, with quotes undone and accents composed.
pub(super) fn label(field: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let inner = unquoted(field);
    let text = str::from_utf8(inner)
        .ok()
        .filter(|text| !text.contains('\0'));
    match text
        .ok_or("this is not UTF-8 text; save it as UTF-8, or name its encoding with --encoding")?
        .trim()
    {
        "" => Err("a node's label is empty"),
        text if inner.len() == field.len() && text.starts_with('"') => {
            Err("a quote is not closed at the end of its field")
        }
        text if text.is_ascii() && !text.contains('"') => Ok(text.into()),
        text if inner.len() < field.len() => Ok(text.replace("\"\"", "\"").nfc().collect()),
        text => Ok(text.nfc().collect()),
    }
}
