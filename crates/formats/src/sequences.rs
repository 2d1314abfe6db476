//! Observed states: one a line, one history a row, or runs of letters.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::Error;
use crate::delimited::{Delimited, Value};
use crate::error::excerpt;
use crate::input::Input;

/// The most observations in a file of sequences.
pub const MAX_OBSERVATIONS: usize = 100_000_000;
/// A line of this many letters is no word, and one of this many words is no name.
const RUN_LETTERS: usize = 20;
const RUN_WORDS: usize = 5;
const STATE_NAMES: [&str; 6] = ["state", "states", "status", "sequence", "value", "rating"];
const ID_NAMES: [&str; 8] = [
    "", "id", "name", "subject", "patient", "date", "day", "time",
];

/// What a file of sequences cannot always tell by itself.
#[derive(Clone, Debug, Default)]
pub struct SequenceOptions {
    /// Whether the first row names the columns. By default the rest of the file decides.
    pub header: Option<bool>,
    /// Takes each character as a state, even in short lines.
    pub letters: bool,
    /// The text's encoding, if not UTF-8.
    pub encoding: Option<String>,
}

/// Unbroken runs of observed states.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequences {
    /// The states: numbers ascending, then words sorted ignoring case.
    pub labels: Vec<String>,
    /// Places in `labels`. A missing observation ends a run.
    pub runs: Vec<Vec<usize>>,
    /// What was left out or merged.
    pub notes: Vec<String>,
}

/// Reads one state a line, a panel with one history a row and perhaps an id column, or runs of
/// letters (FASTA too).
///
/// # Errors
/// If the layout has two readings, or no state is ever followed by another.
pub fn read_sequences(path: &Path, options: &SequenceOptions) -> Result<Sequences, Error> {
    let input = Input::open(path)?;
    let source = input.source.clone();
    let mut text = Delimited::open(input, options.encoding.as_deref(), false)?;
    let mut cells = Cells::default();
    while let Some(record) = text.next_record()? {
        let at = |problem: &str| Error::line(&source, record.line, problem);
        for index in 0..record.used() {
            (cells.push(&record.text(index).map_err(at)?)).map_err(|problem| at(&problem))?;
        }
        cells.ends.push(cells.codes.len());
    }
    (cells.into_sequences(options)).map_err(|problem| Error::file(&source, problem))
}

/// Rows of cells, each distinct text held once.
#[derive(Default)]
struct Cells {
    texts: Vec<String>,
    known: HashMap<String, u32>,
    codes: Vec<u32>,
    ends: Vec<usize>,
}

fn numeric(text: &str) -> Option<f64> {
    match Value::of(text.as_bytes()) {
        Value::Plain(number) | Value::Comma(number) => Some(number),
        Value::Missing | Value::Text => None,
    }
}

fn is_missing(text: &str) -> bool {
    Value::of(text.as_bytes()) == Value::Missing
}

fn distinct<'a>(codes: impl Iterator<Item = &'a u32>) -> HashSet<u32> {
    codes.copied().collect()
}

impl Cells {
    fn push(&mut self, text: &str) -> Result<(), String> {
        if self.codes.len() == MAX_OBSERVATIONS {
            return Err(format!(
                "there are more observations than the limit of {MAX_OBSERVATIONS}; count the moves and pass --input counts"
            ));
        }
        // 1.0 and 1E+00 must be the state 1 before the layout is judged.
        let whole = (text.contains(['.', '+']).then(|| numeric(text)).flatten())
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map(|number| number.to_string());
        let text = whole.as_deref().unwrap_or(text);
        let code = self.known.get(text).copied().unwrap_or_else(|| {
            self.known.insert(text.into(), self.texts.len() as u32);
            self.texts.push(text.into());
            self.texts.len() as u32 - 1
        });
        self.codes.push(code);
        Ok(())
    }

    fn text(&self, code: u32) -> &str {
        &self.texts[code as usize]
    }

    fn is_among(&self, code: u32, names: &[&str]) -> bool {
        names.contains(&self.text(code).to_lowercase().as_str())
    }

    fn rows(&self) -> Vec<&[u32]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        (starts.zip(&self.ends).map(|(&a, &b)| &self.codes[a..b])).collect()
    }

    fn into_sequences(self, options: &SequenceOptions) -> Result<Sequences, String> {
        if self.codes.len() > self.ends.len() {
            return self.panel(options.header);
        }
        let Some(&first) = self.codes.first() else {
            return Err("the file holds no states".into());
        };
        let named = self.is_among(first, &STATE_NAMES) && !self.codes[1..].contains(&first);
        let lines = &self.codes[usize::from(options.header.unwrap_or(named))..];
        let varied = 2 * self.texts.len() > lines.len();
        let any = |test: fn(&str) -> bool| lines.iter().any(|&line| test(self.text(line)));
        let fasta = self.text(first).starts_with('>') && any(|line| line.len() >= RUN_LETTERS);
        let long = any(|line| line.len() >= RUN_LETTERS && line.chars().all(char::is_alphanumeric));
        let spaced = any(|line| line.split_whitespace().count() >= RUN_WORDS);
        if options.letters || fasta || lines.len() == 1 || (varied && (long || spaced)) {
            let words = !options.letters && !fasta && !long && any(|line| line.contains(' '));
            let split = self.split(lines, words, fasta)?;
            return split.finish(&split.rows(), Vec::new());
        }
        if options.header.is_some() || named || self.codes[1..].contains(&first) {
            return self.finish(&[lines], Vec::new());
        }
        let is_text = |text: &String| Value::of(text.as_bytes()) == Value::Text;
        let name = excerpt(self.text(first));
        match (is_text(&self.texts[0]), self.texts[1..].iter().any(is_text)) {
            (false, _) if !long => self.finish(&[lines], Vec::new()),
            (true, false) => self.finish(&[&lines[1..]], vec![format!("{name} is the header.")]),
            _ => Err(format!(
                "the first line, {name}, occurs nowhere else; pass --header if it is a heading, --no-header if it is a state, or --letters if each letter is one"
            )),
        }
    }

    /// Cuts lines into words or letters. A FASTA record runs on to the next `>`.
    fn split(&self, lines: &[u32], words: bool, fasta: bool) -> Result<Self, String> {
        let mut split = Self::default();
        for line in lines.iter().map(|&line| self.text(line)) {
            let heading = fasta && line.starts_with('>');
            for word in line.split_whitespace().filter(|_| !heading) {
                if words {
                    split.push(word)?;
                    continue;
                }
                for letter in word.chars() {
                    // In FASTA, lower case only marks repeats.
                    let letter = if fasta {
                        letter.to_ascii_uppercase()
                    } else {
                        letter
                    };
                    split.push(letter.encode_utf8(&mut [0; 4]))?;
                }
            }
            if heading || !fasta {
                split.ends.push(split.codes.len());
            }
        }
        split.ends.push(split.codes.len());
        Ok(split)
    }

    fn panel(&self, header: Option<bool>) -> Result<Sequences, String> {
        let (mut rows, mut notes) = (self.rows(), Vec::new());
        rows.drain(..rows.iter().take_while(|row| row.len() == 1).count());
        let top = rows[0];
        let later = distinct(rows[1..].iter().flat_map(|row| &row[1..]));
        let id_named = self.is_among(top[0], &ID_NAMES) || self.text(top[0]).ends_with("_id");
        let id_named = id_named && !later.contains(&top[0]);
        let fresh = !top[1..].iter().any(|code| later.contains(code));
        let unrepeated = distinct(top.iter()).len() == top.len();
        let headed = header.unwrap_or(rows.len() > 1 && unrepeated && (fresh || id_named));
        if headed {
            notes.push(format!(
                "The row that starts {} is the header.",
                excerpt(self.text(top[0]))
            ));
            rows.remove(0);
        }
        let firsts = distinct(rows.iter().map(|row| &row[0]));
        let foreign = firsts.iter().filter(|code| !later.contains(code)).count();
        let unique = firsts.len() == rows.len();
        let has_id = (headed && id_named) || (unique && rows.len() > 2 && 2 * foreign > rows.len());
        let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let named_state = headed && top.iter().any(|&code| self.is_among(code, &STATE_NAMES));
        if (has_id && !unique)
            || ((named_state || self.has_stray_column(&rows, has_id)) && !(has_id && width == 2))
        {
            return Err("the rows are not whole histories: an id repeats, or a column holds something other than states; give each history one row of an id and its states, or keep only the column of states".into());
        }
        if !has_id {
            return self.finish(&rows, notes);
        }
        notes.push("The first column identifies the rows, and is left out.".into());
        if width == 2 {
            let runs = rows.split(|row| row.len() < 2);
            let runs: Vec<Vec<_>> = runs
                .map(|run| run.iter().map(|row| row[1]).collect())
                .collect();
            return self.finish(&runs.iter().map(Vec::as_slice).collect::<Vec<_>>(), notes);
        }
        self.finish(&rows.iter().map(|row| &row[1..]).collect::<Vec<_>>(), notes)
    }

    /// Whether in a tall table some column varies, yet shares no value with any other.
    fn has_stray_column(&self, rows: &[&[u32]], has_id: bool) -> bool {
        const SHARED: usize = usize::MAX;
        let (mut homes, mut columns) = (vec![None; self.texts.len()], HashMap::new());
        let cells = || {
            rows.iter()
                .flat_map(|row| row.iter().enumerate().skip(has_id.into()))
        };
        for (column, &code) in cells() {
            let home = homes[code as usize].get_or_insert(column);
            *home = if *home == column { column } else { SHARED };
        }
        homes
            .iter()
            .flatten()
            .for_each(|&home| *columns.entry(home).or_insert(0) += 1);
        let shared = cells().filter(|(_, code)| homes[**code as usize] == Some(SHARED));
        let mixed: HashSet<_> = shared.map(|(column, _)| column).chain([SHARED]).collect();
        rows.len() >= 8
            && columns
                .iter()
                .any(|(home, &own)| own > 1 && !mixed.contains(home))
    }

    /// Numbers the states in sorted order, and breaks `rows` at missing cells.
    fn finish(&self, rows: &[&[u32]], mut notes: Vec<String>) -> Result<Sequences, String> {
        let mut used = vec![false; self.texts.len()];
        rows.iter()
            .copied()
            .flatten()
            .for_each(|&code| used[code as usize] = true);
        let present =
            (self.texts.iter().enumerate()).filter(|(code, text)| used[*code] && !is_missing(text));
        let keyed = |(code, text): (usize, &String)| match numeric(text) {
            // Long numbers are codes, which an f64 could not tell apart.
            Some(number) if number.abs() < 1e15 => {
                (number + 0.0, String::new(), String::new(), code)
            }
            // In short names such as the genotypes AA and Aa, case is meant.
            _ if text.chars().count() <= 2 => {
                (f64::INFINITY, text.to_lowercase(), text.clone(), code)
            }
            _ => (f64::INFINITY, text.to_lowercase(), String::new(), code),
        };
        let mut keys: Vec<_> = present.map(keyed).collect();
        keys.sort_by(|a, b| {
            a.0.total_cmp(&b.0)
                .then_with(|| (&a.1, &a.2).cmp(&(&b.1, &b.2)))
        });
        let (mut states, mut labels) = (vec![None; self.texts.len()], Vec::new());
        for spellings in keys.chunk_by(|a, b| (a.0, &a.1, &a.2) == (b.0, &b.1, &b.2)) {
            spellings
                .iter()
                .for_each(|key| states[key.3] = Some(labels.len()));
            labels.push(self.texts[spellings[0].3].clone());
        }
        if keys.len() > labels.len() {
            notes.push("States that differ only in letter case, or in how a number is written, are taken as one.".into());
        }
        let state = |code: &u32| states[*code as usize];
        let missing = rows
            .iter()
            .copied()
            .flatten()
            .filter(|code| state(code).is_none())
            .count();
        if missing > 0 {
            notes.push(format!(
                "Missing observations: {missing}. No move is counted across one."
            ));
        }
        let runs = rows
            .iter()
            .flat_map(|row| row.split(|code| state(code).is_none()));
        let runs = runs.filter(|run| !run.is_empty());
        let runs: Vec<Vec<_>> = runs
            .map(|run| run.iter().filter_map(state).collect())
            .collect();
        if runs.iter().all(|run| run.len() < 2) {
            return Err("no state is followed by another, so there are no moves to count".into());
        }
        Ok(Sequences {
            labels,
            runs,
            notes,
        })
    }
}
