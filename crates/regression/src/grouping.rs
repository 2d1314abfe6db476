//! The columns that put rows into groups, and the terms that vary between those.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use formats::{Cell, Table, folded};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::derived::Product;
use crate::error::list;
use crate::formula::{Formula, Mistake};
use crate::rows::Kept;
use crate::terms::Coder;

/// The most levels of one grouping.
const MAX_LEVELS: usize = 1 << 20;

/// Groups of rows, each with effects of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grouping {
    /// A level is a combination of these columns' values.
    pub columns: Vec<String>,
    /// The names of the terms that vary, such as `intercept`.
    pub terms: Vec<String>,
    /// The levels in order, with the values of several columns joined by `:`.
    pub levels: Vec<String>,
    pub(crate) products: Vec<Product>,
    /// The runs of terms that are correlated. They cover all of them.
    pub(crate) blocks: Vec<Range<usize>>,
}

impl Grouping {
    /// Its columns, joined by `:`.
    pub fn name(&self) -> String {
        self.columns.join(":")
    }

    /// The name of the effect of a term in a level, both by their places.
    ///
    /// # Panics
    /// If there is no such term or level.
    pub fn effect(&self, term: usize, level: usize) -> String {
        format!(
            "{}|{}[{}]",
            self.terms[term],
            self.name(),
            self.levels[level]
        )
    }

    pub(crate) fn sd(&self, term: usize) -> String {
        format!("sd({}|{})", self.terms[term], self.name())
    }

    /// The pairs of correlated terms, in the order of their parameters.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let of_block = |block: &Range<usize>| {
            let start = block.start;
            block
                .clone()
                .flat_map(move |later| (start..later).map(move |earlier| (earlier, later)))
        };
        self.blocks.iter().flat_map(of_block)
    }

    pub(crate) fn correlation(&self, (earlier, later): (usize, usize)) -> String {
        format!(
            "cor({},{}|{})",
            self.terms[earlier],
            self.terms[later],
            self.name()
        )
    }

    /// The names of its sds, and then of its correlations.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = String> {
        let sds = (0..self.terms.len()).map(|term| self.sd(term));
        sds.chain(self.pairs().map(|pair| self.correlation(pair)))
    }

    pub(crate) fn is_coherent(&self) -> bool {
        let covered = self.blocks.iter().try_fold(0, |next, block| {
            (block.start == next && block.end > next).then_some(block.end)
        });
        covered == Some(self.terms.len())
            && self.products.len() == self.terms.len()
            && !self.columns.is_empty()
    }

    /// The groupings of `formula`, with the terms of the same columns together.
    pub(crate) fn all(
        formula: &Formula,
        coder: &mut Coder<'_>,
        (table, kept): (&Table, &Kept),
        notes: &mut Vec<String>,
    ) -> Result<Vec<Self>, Error> {
        let mut groupings: Vec<Self> = Vec::new();
        for varying in &formula.varying {
            let columns = coder.all_products(&varying.terms)?;
            let refuse = |problem| {
                Mistake {
                    place: varying.place.clone(),
                    problem,
                }
                .within(&coder.derived.text)
            };
            let is_same = |other: &Self| {
                other.columns.len() == varying.columns.len()
                    && other
                        .columns
                        .iter()
                        .all(|name| varying.columns.contains(name))
            };
            let place = groupings
                .iter()
                .position(is_same)
                .unwrap_or(groupings.len());
            if place == groupings.len() {
                let levels = sorted_levels(table, kept, &varying.columns, notes)?;
                if levels.len() < 2 {
                    return Err(refuse(format!(
                        "{:?} is the same in every row, so there are no groups",
                        varying.columns.join(":")
                    )));
                }
                let columns = varying.columns.clone();
                groupings.push(Self {
                    columns,
                    levels,
                    terms: Vec::new(),
                    products: Vec::new(),
                    blocks: Vec::new(),
                });
            }
            let grouping = &mut groupings[place];
            let first = grouping.terms.len();
            if first + columns.len() > models::Factor::MOST_TERMS {
                let most = models::Factor::MOST_TERMS;
                return Err(refuse(format!(
                    "more than {most} terms would vary with {:?}; a category's effects can vary as in (1 | g:x)",
                    grouping.name()
                )));
            }
            for (name, product) in columns {
                if grouping.terms.contains(&name) {
                    return Err(refuse(format!(
                        "{name} varies with {:?} twice; a term has an intercept unless it begins with 0 +",
                        grouping.name()
                    )));
                }
                grouping.terms.push(name);
                grouping.products.push(product);
            }
            let own = first..grouping.terms.len();
            if varying.correlated {
                grouping
                    .blocks
                    .extend(Some(own).filter(|own| !own.is_empty()));
            } else {
                grouping.blocks.extend(own.map(|term| term..term + 1));
            }
        }
        Ok(groupings)
    }

    /// The level of each kept row. Any that the fit never saw is one past the last.
    pub(crate) fn codes(&self, table: &Table, kept: &Kept) -> Result<Vec<u32>, Error> {
        let Found {
            mut codes, names, ..
        } = Found::among(table, kept, &self.columns)?;
        let known: HashMap<&str, u32> = self.levels.iter().map(String::as_str).zip(0..).collect();
        let place = |name: &String| {
            known
                .get(&**name)
                .copied()
                .unwrap_or(self.levels.len() as u32)
        };
        let places = Vec::from_iter(names.iter().map(place));
        codes
            .iter_mut()
            .for_each(|code| *code = places[*code as usize]);
        Ok(codes)
    }
}

/// Hashes one number. The standard hash would take longer than a sweep over the same rows.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64(bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type ByNumber = HashMap<u64, u32, BuildHasherDefault<Mixer>>;

/// The different values of some columns, in the order in which they are met.
struct Found {
    codes: Vec<u32>,
    names: Vec<String>,
    /// Each one's place in sorted order: numbers before texts, and texts ignoring case.
    ranks: Vec<u64>,
}

impl Found {
    fn among(table: &Table, kept: &Kept, columns: &[String]) -> Result<Self, Error> {
        let mut each = columns
            .iter()
            .map(|name| Self::in_column(table, kept, table.find(name)?));
        let mut whole = each.next().expect("a grouping has a column")?;
        // A colon in a value must not make two combinations one.
        let escape = |found: &mut Self| {
            found
                .names
                .iter_mut()
                .for_each(|name| *name = name.replace('\\', "\\\\").replace(':', "\\:"))
        };
        if columns.len() > 1 {
            escape(&mut whole);
        }
        for next in each {
            let mut next = next?;
            escape(&mut next);
            let (mut seen, mut names, mut keys) = (ByNumber::default(), Vec::new(), Vec::new());
            for (code, &inner) in whole.codes.iter_mut().zip(&next.codes) {
                let (outer, inner) = (*code as usize, inner as usize);
                let key = whole.ranks[outer] << 32 | next.ranks[inner];
                *code = *seen.entry(key).or_insert_with(|| {
                    names.push(format!("{}:{}", whole.names[outer], next.names[inner]));
                    keys.push(key);
                    keys.len() as u32 - 1
                });
                check_count(names.len(), table, &columns.join(":"))?;
            }
            (whole.names, whole.ranks) = (names, ranks(keys.len(), |a, b| keys[a].cmp(&keys[b])));
        }
        Ok(whole)
    }

    fn in_column(table: &Table, kept: &Kept, column: usize) -> Result<Self, Error> {
        let (cells, is_spelled_alike) = (table.values(), table.is_spelled_alike(column));
        let (mut by_bits, mut by_name) = (ByNumber::default(), HashMap::<String, u32>::new());
        let (mut codes, mut numbers) = (Vec::with_capacity(kept.len()), Vec::new());
        for row in kept.iter() {
            let value = cells[[row, column]];
            if let Some(&code) = by_bits.get(&value.to_bits()) {
                codes.push(code);
                continue;
            }
            let code = *by_name
                .entry(name_of(table, row, column)?)
                .or_insert_with(|| {
                    numbers.push(if value.is_nan() { f64::INFINITY } else { value });
                    numbers.len() as u32 - 1
                });
            check_count(numbers.len(), table, &table.names()[column])?;
            if is_spelled_alike || value.is_nan() {
                by_bits.insert(value.to_bits(), code);
            }
            codes.push(code);
        }
        let mut names = vec![String::new(); numbers.len()];
        by_name
            .into_iter()
            .for_each(|(name, code)| names[code as usize] = name);
        let lower = |k: usize| names[k].chars().flat_map(char::to_lowercase);
        let order = |a: usize, b: usize| {
            numbers[a]
                .total_cmp(&numbers[b])
                .then_with(|| lower(a).cmp(lower(b)))
                .then_with(|| names[a].cmp(&names[b]))
        };
        Ok(Self {
            codes,
            ranks: ranks(names.len(), order),
            names,
        })
    }
}

fn ranks(count: usize, order: impl Fn(usize, usize) -> std::cmp::Ordering) -> Vec<u64> {
    let (mut sorted, mut ranks) = (Vec::from_iter(0..count), vec![0; count]);
    sorted.sort_unstable_by(|&a, &b| order(a, b));
    sorted
        .into_iter()
        .zip(0..)
        .for_each(|(item, rank)| ranks[item] = rank);
    ranks
}

fn check_count(levels: usize, table: &Table, name: &str) -> Result<(), Error> {
    if levels > MAX_LEVELS {
        return Err(Error::data(
            table,
            format!("{name:?} has more than {MAX_LEVELS} groups, which is too many"),
        ));
    }
    Ok(())
}

/// A cell as a level: a whole number however it is written, unless it is a code such as `007`. `1.1` and `1.10` are two.
fn name_of(table: &Table, row: usize, column: usize) -> Result<String, Error> {
    let number = match table.cell(row, column) {
        Cell::Number(number) if table.unit(column).is_none() => Some(number + 0.0),
        _ => None,
    };
    match (table.label(row, column), number) {
        (Some(label), Some(number)) => {
            let (spelled, plain) = (
                (label.is_code() || number.fract() != 0.0).then(|| label.to_string()),
                number.to_string(),
            );
            Ok(spelled
                .filter(|text| text.strip_suffix(".0") != Some(&plain))
                .unwrap_or(plain))
        }
        (Some(label), None) => Ok(label.to_string()),
        (None, _) => {
            let name = &table.names()[column];
            let cause = format!(
                "column {name:?} has too many different texts, dates or irregular numbers to tell its groups apart; number them from 1"
            );
            Err(table
                .numeric(column)
                .err()
                .filter(|fault| fault.choice().is_some())
                .map_or_else(|| Error::at(table, row, cause), Error::from))
        }
    }
}

fn sorted_levels(
    table: &Table,
    kept: &Kept,
    columns: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<String>, Error> {
    let Found { names, ranks, .. } = Found::among(table, kept, columns)?;
    let mut levels = vec![String::new(); names.len()];
    names
        .into_iter()
        .zip(ranks)
        .for_each(|(name, rank)| levels[rank as usize] = name);
    let has_letters = |level: &String| level.contains(char::is_alphabetic);
    if let Some(pair) = levels
        .windows(2)
        .find(|pair| has_letters(&pair[0]) && folded(&pair[0]) == folded(&pair[1]))
    {
        notes.push(format!(
            "In {:?}, {} differ only in case, and are different groups.",
            columns.join(":"),
            list(pair)
        ));
    }
    Ok(levels)
}
