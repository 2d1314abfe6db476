//! Telling categories from numbers, and finding their levels.

use std::cmp::Reverse;

use formats::{Cell, Table};

use crate::encoding::FewKeys;
use crate::error::list;
use crate::rows::{Kept, too_many_levels, unread};
use crate::{Error, Family, Level, Response};

/// The most levels that a category may have.
pub(crate) const MAX_LEVELS: usize = 1000;

/// The distinct values in the kept rows of a column.
pub(crate) struct Census<'a> {
    table: &'a Table,
    column: usize,
    /// In order, with their counts. The count stops at one more than a category may have.
    numbers: Vec<(f64, usize)>,
    /// In order ignoring case and then the commonest first, with their counts and first rows.
    texts: Vec<(&'a str, usize, usize)>,
    rows: usize,
    unread: bool,
}

impl<'a> Census<'a> {
    pub(crate) fn take(table: &'a Table, kept: &Kept, column: usize) -> Self {
        let (values, mut seen, mut distinct_numbers) =
            (table.values(), FewKeys::<(usize, usize)>::default(), 0);
        for row in kept.iter() {
            let value = values[[row, column]];
            let bits = if value == 0.0 { 0 } else { value.to_bits() };
            if let Some((count, _)) = seen.get(bits) {
                *count += 1;
            } else if value.is_nan() || distinct_numbers <= MAX_LEVELS {
                distinct_numbers += usize::from(!value.is_nan());
                seen.insert(bits, (1, row));
            }
        }
        let (mut numbers, mut texts, mut unread) = (Vec::new(), Vec::new(), false);
        for (_, (count, row)) in seen.0 {
            match table.cell(row, column) {
                Cell::Number(number) => numbers.push((number + 0.0, count)),
                Cell::Text(text) => texts.push((text, count, row)),
                Cell::Missing | Cell::Unread => unread = true,
            }
        }
        numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
        texts.sort_by_cached_key(|&(text, count, _)| (text.to_lowercase(), Reverse(count), text));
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
            if self.texts.is_empty() {
                return Ok(None);
            }
            self.refuse_strays()?;
        }
        self.levels(self.merges_case(declared)?, notes).map(Some)
    }

    /// The values of a response that is a category.
    pub(crate) fn classes(
        &self,
        family: Family,
        declared: bool,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Level>, Error> {
        let (name, distinct) = (self.name(), self.numbers.len() + self.texts.len());
        if distinct > 2 && !declared {
            self.refuse_strays()?;
        }
        let logistic = family.response() == Response::Event;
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
        let cause = match classes.len() {
            0 | 1 => format!(
                "the response needs at least two values, but {name:?} is the same in every row"
            ),
            3.. if logistic => format!(
                "a logistic response has two values, but {name:?} has {}; recode it, or choose another --family such as softmax or linear",
                list(&classes)
            ),
            3.. if fractional && !declared => format!(
                "{name:?} has fractions, which look like measurements and not classes; use --family linear, or name it in --categorical"
            ),
            _ => return Ok(classes),
        };
        Err(Error::data(self.table, cause))
    }

    /// Texts among mostly numbers are more likely slips than levels.
    fn refuse_strays(&self) -> Result<(), Error> {
        let text_cells: usize = self.texts.iter().map(|text| text.1).sum();
        let numeric = self.numbers.len() > self.texts.len()
            || (!self.numbers.is_empty() && 2 * text_cells <= self.rows);
        let mut strays = self.texts.clone();
        strays.sort_by_key(|text| text.2);
        match strays.first() {
            Some(&(_, _, row)) if numeric => {
                let (name, texts) = (self.name(), list(strays.iter().map(|text| text.0)));
                let cause = format!(
                    "column {name:?} holds numbers, but also the text {texts} (in {text_cells} of {} rows); correct or empty those cells, leave the column out, or name it in --categorical",
                    self.rows
                );
                Err(Error::at(self.table, row, cause))
            }
            _ => Ok(()),
        }
    }

    /// The groups of texts that differ only in case.
    fn spellings(&self) -> impl Iterator<Item = Vec<&'a str>> {
        (self
            .texts
            .chunk_by(|a, b| a.0.to_lowercase() == b.0.to_lowercase()))
        .map(|group| group.iter().map(|text| text.0).collect())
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
                        "column {name:?} has {group}, which differ only in case; spell them alike, or name the column in --categorical to keep them apart"
                    ),
                ))
            }
        }
    }

    fn levels(&self, merge_case: bool, notes: &mut Vec<String>) -> Result<Vec<Level>, Error> {
        if self.unread {
            return Err(unread(self.table, self.column));
        }
        let mut levels: Vec<_> = self
            .numbers
            .iter()
            .map(|number| Level::Number(number.0))
            .collect();
        if let Some((infinite, _)) = self.numbers.iter().find(|number| number.0.is_infinite()) {
            return Err(Error::data(
                self.table,
                format!(
                    "column {:?} has {infinite}, which cannot be a level; correct the cell",
                    self.name()
                ),
            ));
        }
        for mut group in self.spellings() {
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
        if levels.len() > MAX_LEVELS {
            return Err(too_many_levels(self.table, self.column));
        }
        Ok(levels)
    }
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
