//! Telling categories from numbers, and finding their levels.

use std::cmp::Reverse;

use formats::{Cell, Label, Table, Unit, folded, note_on_look_alikes, resembles_date};

use crate::codes::{FewKeys, Level, keys};
use crate::error::list;
use crate::rows::{Kept, MAX_LEVELS, too_many_levels, unread};
use crate::{Choice, Error, Family, Response};

/// Texts that start with a digit may be this many ranks or bands. More are likely measurements.
const MAX_BANDS: usize = 20;
/// Fewer different texts than this may be a category even if most occur once.
const FEW_LEVELS: usize = 6;

/// A text, with the number of cells that have it and the first row that does.
struct Text {
    text: String,
    count: usize,
    row: usize,
}

/// The distinct values in the kept rows of a column.
pub(crate) struct Census<'a> {
    table: &'a Table,
    column: usize,
    /// In order, once for each spelling. The list stops at one more than a category may have.
    numbers: Vec<(f64, Option<Label<'a>>)>,
    /// With the spellings of one word together, the commonest first. Dates and numbers with a unit are here too.
    texts: Vec<Text>,
    rows: usize,
    unread: bool,
}

impl<'a> Census<'a> {
    pub(crate) fn take(table: &'a Table, kept: &Kept, column: usize) -> Self {
        let (key_of, mut seen) = (keys(table, column), FewKeys::<(usize, usize)>::default());
        let mut distinct_numbers = 0;
        for row in kept.iter() {
            let key = key_of(row);
            let is_number = !f64::from_bits(key.0).is_nan();
            if let Some((count, _)) = seen.get(key) {
                *count += 1;
            } else if !is_number || distinct_numbers <= MAX_LEVELS {
                distinct_numbers += usize::from(is_number);
                seen.insert(key, (1, row));
            }
        }
        let (mut numbers, mut texts, mut unread) = (Vec::new(), Vec::new(), false);
        for (_, (count, row)) in seen.0 {
            match (table.cell(row, column), table.label(row, column)) {
                (Cell::Number(number), label) if table.unit(column).is_none() => {
                    numbers.push((number + 0.0, label))
                }
                (_, Some(label)) => texts.push(Text {
                    text: label.to_string(),
                    count,
                    row,
                }),
                (_, None) => unread = true,
            }
        }
        let spelling = |entry: &(f64, Option<Label<'_>>)| entry.1.map(|label| label.to_string());
        numbers.sort_by(|a, b| {
            a.0.total_cmp(&b.0)
                .then_with(|| spelling(a).cmp(&spelling(b)))
        });
        numbers.dedup_by(|a, b| a.0 == b.0 && spelling(a) == spelling(b));
        texts.sort_by_cached_key(|own| (folded(&own.text), Reverse(own.count), own.text.clone()));
        Self {
            table,
            column,
            numbers,
            texts,
            rows: kept.len(),
            unread,
        }
    }

    fn name(&self) -> &str {
        &self.table.names()[self.column]
    }

    /// A predictor's levels, unless it is numeric. `declared` says that the user called it a category.
    pub(crate) fn predictor(
        &self,
        declared: bool,
        notes: &mut Vec<String>,
    ) -> Result<Option<Vec<Level>>, Error> {
        if !declared {
            if self.texts.is_empty() || self.table.unit(self.column).is_some() {
                return Ok(None);
            }
            self.refuse_strays()?;
            self.refuse_measurements()?;
        }
        self.levels(self.merges_case(declared)?, notes).map(Some)
    }

    /// The values of a response that is a category.
    pub(crate) fn classes(
        mut self,
        family: Family,
        declared: bool,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Level>, Error> {
        let logistic = family.response() == Response::Event;
        if !declared {
            // An event is the same as `1`, `1.0` or `+1`.
            self.numbers.dedup_by_key(|number| number.0);
            for (number, label) in &mut self.numbers {
                *label = Some(Label::of_number(*number));
            }
        }
        if logistic && !declared {
            self.refuse_shares()?;
        }
        let (name, distinct) = (self.name(), self.numbers.len() + self.texts.len());
        if distinct > 2 && !declared {
            self.refuse_strays()?;
        }
        let classes = if logistic && self.numbers.len() > MAX_LEVELS {
            self.numbers
                .iter()
                .map(|number| Level::Number(number.0))
                .collect()
        } else {
            self.levels(
                if logistic {
                    distinct > 2
                } else {
                    self.merges_case(declared)?
                },
                notes,
            )?
        };
        let fractional = self.numbers.iter().any(|number| number.0.fract() != 0.0);
        let (cause, choice) = match classes.len() {
            0 | 1 => (
                format!(
                    "the response needs at least two values, but {name:?} is the same in every row"
                ),
                None,
            ),
            3.. if logistic => (
                format!(
                    "a logistic response has two values, but {name:?} has {}; recode it, or choose another family such as softmax or linear",
                    list(&classes)
                ),
                Some(Choice::Family),
            ),
            3.. if fractional && !declared && family.response() == Response::Class => (
                format!("{name:?} has fractions, which look like measurements and not classes"),
                Some(Choice::LinearOrCategorical),
            ),
            _ => return Ok(classes),
        };
        Err(Error::data(self.table, cause).settled_by(choice))
    }

    /// Shares of successes are not the two values of an event, even if there are only two.
    fn refuse_shares(&self) -> Result<(), Error> {
        let numbers = || self.numbers.iter().map(|number| number.0);
        let are_fractions =
            numbers().all(|x| (0.0..=1.0).contains(&x)) && numbers().any(|x| x.fract() != 0.0);
        if !are_fractions && self.table.unit(self.column) != Some(&Unit::Sign("%".into())) {
            return Ok(());
        }
        let cause = format!(
            "{:?} holds shares, which call for the binomial family and not for two values",
            self.name()
        );
        Err(Error::data(self.table, cause).settled_by(Choice::Binomial))
    }

    /// Texts among mostly numbers are more likely slips than levels.
    fn refuse_strays(&self) -> Result<(), Error> {
        let text_cells: usize = self.texts.iter().map(|text| text.count).sum();
        let numeric = self.numbers.len() > self.texts.len()
            || (!self.numbers.is_empty() && 2 * text_cells <= self.rows);
        let strays = self.texts_by_row();
        match strays.first() {
            Some(first) if numeric => {
                let (name, texts) = (self.name(), list(strays.iter().map(|stray| &stray.text)));
                let cause = format!(
                    "column {name:?} holds numbers, but also the text {texts} (in {text_cells} of {} rows); correct those cells or leave the column out",
                    self.rows
                );
                Err(Error::at(self.table, first.row, cause)
                    .settled_by(Choice::MissingOrCategorical))
            }
            _ => Ok(()),
        }
    }

    fn texts_by_row(&self) -> Vec<&Text> {
        let mut texts: Vec<_> = self.texts.iter().collect();
        texts.sort_by_key(|text| text.row);
        texts
    }

    /// Whether most cells of text pass `test`.
    fn are_mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        let cells = |text: &Text| text.count;
        let passing: usize = self
            .texts
            .iter()
            .filter(|text| test(&text.text))
            .map(cells)
            .sum();
        2 * passing > self.texts.iter().map(cells).sum()
    }

    /// Whether the texts could be numbers that were not recognised.
    pub(crate) fn is_mostly_digits(&self) -> bool {
        self.are_mostly(|text| {
            let digits = text.chars().filter(char::is_ascii_digit).count();
            starts_with_digit(text) || digits > text.chars().filter(|c| c.is_alphabetic()).count()
        })
    }

    /// Dates in another order than ISO's, and numbers in mixed units, are no levels unless the user says so.
    fn refuse_measurements(&self) -> Result<(), Error> {
        let texts = self.texts_by_row();
        let are_many =
            texts.len() > MAX_BANDS || (texts.len() >= FEW_LEVELS && 2 * texts.len() > self.rows);
        let (what, advice) = if self.are_mostly(resembles_date) {
            ("dates", "write them all as in 2024-01-31")
        } else if are_many && self.are_mostly(starts_with_digit) {
            ("numbers", "write them all with one unit or none")
        } else {
            return Ok(());
        };
        let words =
            |text: &str| text.replace(|c: char| c.is_ascii_digit() || " .,-".contains(c), "");
        let odd = texts
            .iter()
            .find(|other| words(&other.text) != words(&texts[0].text));
        let shown = list([texts[0]].iter().chain(odd).map(|text| &text.text));
        let cause = format!(
            "column {:?} looks like {what}, but has {shown}; {advice}, or leave the column out",
            self.name()
        );
        Err(Error::at(self.table, odd.unwrap_or(&texts[0]).row, cause)
            .settled_by(Choice::MissingOrCategorical))
    }

    /// The groups of texts that differ only in case, width or the kind of space.
    fn spellings(&self) -> impl Iterator<Item = Vec<&str>> {
        let groups = self
            .texts
            .chunk_by(|a, b| folded(&a.text) == folded(&b.text));
        groups.map(|group| group.iter().map(|text| &*text.text).collect())
    }

    /// `Male` and `male` are one word typed twice. In codes such as `AA`, `Aa` and `aa` the case may
    /// be the meaning, which only the user knows.
    fn merges_case(&self, declared: bool) -> Result<bool, Error> {
        match self
            .spellings()
            .find(|group| group.len() > 1 && !group.iter().all(|text| is_wordlike(text)))
        {
            None => Ok(true),
            Some(_) if declared => Ok(false),
            Some(group) => {
                let (name, group) = (self.name(), list(group));
                Err(Error::data(
                    self.table,
                    format!(
                        "column {name:?} has {group}, which differ only in case; spell them alike unless they are different levels"
                    ),
                ).settled_by(Choice::Categorical))
            }
        }
    }

    fn levels(&self, merge_case: bool, notes: &mut Vec<String>) -> Result<Vec<Level>, Error> {
        if self.unread {
            return Err(unread(self.table, self.column));
        }
        let mut levels = self.numbered_levels(notes)?;
        if let Some((infinite, _)) = self.numbers.iter().find(|number| number.0.is_infinite()) {
            return Err(Error::data(
                self.table,
                format!(
                    "column {:?} has {infinite}, which cannot be a level; correct the cell",
                    self.name()
                ),
            ));
        }
        let mut groups: Vec<_> = self.spellings().collect();
        groups.sort_by_cached_key(|group| group[0].to_lowercase());
        for mut group in groups {
            if merge_case && group.len() > 1 {
                notes.push(format!(
                    "In {:?}, {} count as one level.",
                    self.name(),
                    list(&group)
                ));
                group.truncate(1);
            }
            group.sort_unstable();
            levels.extend(group.into_iter().map(|text| Level::Text(text.into())));
        }
        let texts = levels.iter().filter_map(|level| match level {
            Level::Text(text) => Some(text.as_str()).filter(|_| merge_case),
            Level::Number(_) => None,
        });
        notes.extend(note_on_look_alikes(
            texts,
            &format!("levels of {:?}", self.name()),
        ));
        if levels.len() > MAX_LEVELS {
            return Err(too_many_levels(self.table, self.column));
        }
        Ok(levels)
    }

    /// The levels of the cells that are numbers. If any is a code, all keep their spelling.
    fn numbered_levels(&self, notes: &mut Vec<String>) -> Result<Vec<Level>, Error> {
        let labels = self
            .numbers
            .iter()
            .map(|number| number.1)
            .collect::<Option<Vec<_>>>();
        let labels = labels.ok_or_else(|| too_many_levels(self.table, self.column))?;
        if !labels.iter().any(Label::is_code) {
            return Ok(self
                .numbers
                .iter()
                .map(|number| Level::Number(number.0))
                .collect());
        }
        if let Some(pair) = labels
            .windows(2)
            .find(|pair| pair[0].number() == pair[1].number())
        {
            notes.push(format!(
                "In {:?}, {} are spelled differently, and so are two levels.",
                self.name(),
                list(pair)
            ));
        }
        Ok(labels
            .iter()
            .map(|label| Level::Text(label.to_string()))
            .collect())
    }
}

/// Whether the first letter or digit of `text` is a digit, as in `<5`, `$12` and `71 kg`.
fn starts_with_digit(text: &str) -> bool {
    text.chars()
        .find(|c| c.is_alphanumeric())
        .is_some_and(|c| c.is_ascii_digit())
}

/// Whether `text` has two different letters, and each word is in lower case, capitals or capitalised.
fn is_wordlike(text: &str) -> bool {
    let lower = text.to_lowercase();
    let mut letters = lower.chars().filter(|letter| letter.is_alphabetic());
    let first = letters.next();
    let plain = |word: &str| {
        !word.chars().skip(1).any(char::is_uppercase) || !word.chars().any(char::is_lowercase)
    };
    letters.any(|letter| Some(letter) != first)
        && text.split(|c: char| !c.is_alphabetic()).all(plain)
}
