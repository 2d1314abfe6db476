//! Finding what separates a file's cells.

use super::notation::Notation;
use super::sample::{commonest, sample_with};
use super::scanner::Scanner;
use super::split::{BLANKS, Record};
use crate::error::Error;

/// When spaces separate cells, if no other mark does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spaces {
    /// When they cut most rows alike.
    IfRegular,
    /// When they also stand between quoted cells. Elsewhere they may be part of a label.
    IfQuoted,
    Always,
}

/// Takes the separator from a spreadsheet's `sep=;` line, if the text opens with one.
pub(super) fn declared(scanner: &mut Scanner<'_>) -> Option<u8> {
    let mut lines = scanner.ahead().split(|byte| b"\r\n".contains(byte));
    let line = lines.next()?;
    let bare = line.strip_prefix(b"\"").unwrap_or(line);
    let (key, &[separator, ref rest @ ..]) = bare.split_at_checked(4)? else {
        return None;
    };
    let is_declared = key.eq_ignore_ascii_case(b"sep=")
        && b",;\t|".contains(&separator)
        && rest.iter().all(|byte| b"\",; \t".contains(byte));
    scanner.position.offset = if is_declared { line.len() } else { 0 };
    is_declared.then_some(separator)
}

/// A record as blanks cut it.
struct Words {
    line: u64,
    /// Their number, or 0 if one of them holds another separator.
    count: usize,
    numeric: bool,
    quoted: bool,
}

impl Words {
    fn of(record: Record<'_>, notation: &Notation) -> Self {
        let is_number = |index| {
            let field = record.field(index);
            // The commas in `1, 2` and `1 ,2` are separators.
            !field.starts_with(b",") && !field.ends_with(b",") && notation.value(field).is_number()
        };
        let is_one_cell = |index| {
            record.is_quoted(index)
                || !record.field(index).iter().any(|byte| b",;|".contains(byte))
                || is_number(index)
        };
        let all = 0..record.len();
        Self {
            line: record.line,
            count: if all.clone().all(is_one_cell) {
                all.end
            } else {
                0
            },
            numeric: all.clone().all(is_number),
            quoted: all.clone().any(|index| record.is_quoted(index)),
        }
    }
}

/// What one separator does to the sample.
struct Trial {
    separator: u8,
    /// How many records it cuts to the commonest width, and that width.
    agreeing: usize,
    width: usize,
    /// The lines that it cuts at all.
    lines: Vec<u64>,
}

impl Trial {
    fn of(scanner: &mut Scanner<'_>, separator: u8) -> Result<Self, Error> {
        scanner.splitter.separator = separator;
        let mut cuts = sample_with(scanner, |_, record| (record.line, record.len()))?;
        cuts.retain(|cut| cut.1 > 1);
        let (agreeing, width) = commonest(cuts.iter().map(|cut| cut.1));
        Ok(Self {
            separator,
            agreeing,
            width,
            lines: cuts.iter().map(|cut| cut.0).collect(),
        })
    }

    /// Whether blanks cut these lines better. They do for `a b 0,5`, and for spaces among tabs.
    fn yields_to(&self, words: &[Words], width: usize) -> bool {
        // Above the first line that is cut, words may be a title of the right length.
        let is_cut_above = |row: &Words| self.lines.first().is_some_and(|&first| first <= row.line);
        let is_row = |row: &Words| row.count == width && (row.numeric || is_cut_above(row));
        let Some(start) = words.iter().position(is_row) else {
            return false;
        };
        let table = &words[start..];
        let cut = self
            .lines
            .iter()
            .filter(|&&line| line >= table[0].line)
            .count();
        let numeric = table.iter().all(|row| row.numeric);
        let wider = width > self.width;
        let finer = match self.separator {
            b'\t' => numeric && wider,
            _ => numeric || wider,
        };
        table.len() >= cut
            && table.len() > self.lines.len() - cut
            && table.iter().all(|row| row.count == width)
            && (finer || table.len() > cut)
    }
}

/// The separator that cuts the most records to one width. A comma loses ties, as it also occurs in
/// numbers and prose.
pub(super) fn choose(
    scanner: &mut Scanner<'_>,
    notation: &Notation,
    spaces: Spaces,
) -> Result<u8, Error> {
    let candidates: &[u8] = if spaces == Spaces::IfQuoted {
        b",;\t"
    } else {
        b",|;\t"
    };
    let trials = candidates.iter().map(|&mark| Trial::of(scanner, mark));
    let trials = trials.collect::<Result<Vec<_>, _>>()?.into_iter();
    let best = trials
        .filter(|trial| trial.agreeing > 0)
        .max_by_key(|trial| trial.agreeing);

    scanner.splitter.separator = BLANKS;
    let words = sample_with(scanner, |_, record| Words::of(record, notation))?;
    let (agreeing, width) = commonest(words.iter().map(|row| row.count));
    let regular = width > 1
        && (2 * agreeing > words.len() || words.last().is_some_and(|row| row.count == width))
        && (spaces != Spaces::IfQuoted || words.iter().any(|row| row.quoted && row.count > 1));
    Ok(match best {
        Some(best)
            if regular && (agreeing > 2 * best.agreeing || best.yields_to(&words, width)) =>
        {
            BLANKS
        }
        Some(best) => best.separator,
        None if regular || spaces == Spaces::Always => BLANKS,
        None => b',',
    })
}
