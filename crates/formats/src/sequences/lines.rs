//! A file of one column: a state on each line, or a whole history in letters, words or a path.

use super::cells::{Cells, Histories, distinct};
use super::grid;
use super::states::{Sequences, number_states};
use crate::error::{Choice, Fault, excerpt};
use crate::text::{Value, words};

/// A line of this many letters is no word, and one of this many words is no name.
const RUN_LETTERS: usize = 20;
const RUN_WORDS: usize = 5;
/// Longer ones first, so that no part of one is left in a state's name.
const ARROWS: [&str; 6] = ["-->", "->", "=>", ">>", "→", ">"];

pub(super) fn read(cells: &Cells, header: Option<bool>, letters: bool) -> Result<Sequences, Fault> {
    let first = cells.codes[0];
    let recurs = cells.codes[1..].contains(&first);
    let headed = header.unwrap_or(cells.names_states(first) && !recurs);
    let lines = &cells.codes[usize::from(headed)..];
    let kinds = distinct(lines.iter().copied());
    let texts = || kinds.iter().map(|&line| cells.text(line));
    let varied = 2 * kinds.len() > lines.len();
    let fasta = cells.text(first).starts_with('>') && texts().any(|line| line.len() >= RUN_LETTERS);
    let long =
        texts().any(|line| line.len() >= RUN_LETTERS && line.chars().all(char::is_alphanumeric));
    let word_counts = || texts().map(|line| line.split_whitespace().count());
    let spaced = (varied && word_counts().any(|count| count >= RUN_WORDS))
        || (kinds.len() == lines.len() && word_counts().any(|count| count > 1));
    let arrow = ARROWS
        .into_iter()
        .find(|arrow| texts().any(|line| is_path(line, arrow)));

    let mut sequences = if letters || fasta {
        cut_into_letters(cells, lines, fasta)?
    } else if let Some(arrow) = arrow {
        cut_at_arrows(cells, lines, arrow, header.is_none() && !headed)?
    } else if spaced && !long {
        // Its columns may have a header of their own.
        let headed_by_one = headed && !cells.text(first).contains(' ');
        let (lines, header) = if headed_by_one {
            (lines, None)
        } else {
            (&cells.codes[..], header)
        };
        return cut_into_words(cells, lines, header);
    } else if lines.len() == 1 || (varied && long) {
        cut_into_letters(cells, lines, false)?
    } else if header.is_some() || headed || recurs {
        number_states(cells, Histories::new("one state a line", [lines]))?
    } else {
        let is_word = |code: u32| cells.value(code) == Value::Text;
        let others = || kinds.iter().copied().filter(|&code| code != first);
        let has_number = others().any(|code| cells.value(code).is_number());
        // pandas heads a column of words with 0.
        match (is_word(first), others().any(is_word)) {
            (false, has_word) if !long && (has_number || !has_word || cells.text(first) != "0") => {
                read(cells, Some(false), false)?
            }
            (true, false) => read(cells, Some(true), false)?,
            _ => {
                let name = excerpt(cells.text(first));
                let problem = format!(
                    "the first line, {name}, occurs nowhere else, so it may be a heading or a state"
                );
                return Err(Fault::settled_by(Choice::HeaderOrLetters, problem));
            }
        }
    };
    sequences
        .reading
        .list("header", headed.then(|| cells.text(first)));
    Ok(sequences)
}

/// Whether `arrow` joins states in `line`. A lone one with no spaces round it, as in `age>50`, does not,
/// nor do the ends of HTML tags.
fn is_path(line: &str, arrow: &str) -> bool {
    let states: Vec<_> = line.split(arrow).collect();
    let is_joined =
        states.len() > 2 || (states.len() == 2 && (arrow != ">" || line.contains(" > ")));
    is_joined && !line.contains("</") && states.iter().all(|state| !state.trim().is_empty())
}

/// Whether a line is a path such as `ad > mail > shop`.
pub(super) fn is_any_path(line: &str) -> bool {
    ARROWS.iter().any(|arrow| is_path(line, arrow))
}

/// Makes a row of each line's `pieces`.
fn cut<'a, P: IntoIterator<Item: AsRef<str>>>(
    cells: &'a Cells,
    lines: &[u32],
    pieces: impl Fn(&'a str) -> Result<P, Fault>,
) -> Result<Cells, Fault> {
    let mut cut = Cells::new(cells.notation.clone());
    for &line in lines {
        pieces(cells.text(line))?
            .into_iter()
            .try_for_each(|piece| cut.push(piece.as_ref()))?;
        cut.end_row();
    }
    Ok(cut)
}

fn cut_into_words(cells: &Cells, lines: &[u32], header: Option<bool>) -> Result<Sequences, Fault> {
    let cut = cut(cells, lines, |line| {
        words(line).ok_or_else(|| format!("{} has a stray quote", excerpt(line)).into())
    })?;
    number_states(&cut, grid::histories(&cut, header)?)
}

/// If the first line `may_be_header`, it is one if it is a single word that is in no path.
fn cut_at_arrows(
    cells: &Cells,
    lines: &[u32],
    arrow: &str,
    may_be_header: bool,
) -> Result<Sequences, Fault> {
    let cut = cut(cells, lines, |line| Ok(line.split(arrow).map(str::trim)))?;
    let rows = cut.rows();
    let headed = may_be_header && rows[0].len() == 1 && !cut.codes[1..].contains(&rows[0][0]);
    let layout = format!("one path a line, with {arrow} between its states");
    let mut histories = Histories::new(&layout, rows[usize::from(headed)..].iter().copied());
    histories
        .reading
        .list("header", headed.then(|| cut.text(rows[0][0])));
    number_states(&cut, histories)
}

/// A FASTA record runs on to the next `>`.
fn cut_into_letters(cells: &Cells, lines: &[u32], fasta: bool) -> Result<Sequences, Fault> {
    let mut cut = Cells::new(cells.notation.clone());
    for line in lines.iter().map(|&line| cells.text(line)) {
        let is_heading = fasta && line.starts_with('>');
        for letter in line
            .chars()
            .filter(|letter| !is_heading && !letter.is_whitespace())
        {
            // In FASTA, lower case only marks repeats.
            let letter = if fasta {
                letter.to_ascii_uppercase()
            } else {
                letter
            };
            cut.push(letter.encode_utf8(&mut [0; 4]))?;
        }
        if is_heading || !fasta {
            cut.end_row();
        }
    }
    cut.end_row();
    let layout = if fasta {
        "one history a FASTA record"
    } else {
        "one history a line, with a state for each letter"
    };
    number_states(&cut, Histories::new(layout, cut.rows()))
}
