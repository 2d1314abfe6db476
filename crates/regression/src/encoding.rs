//! How a table's columns become a design, so that another table can be treated alike.

use std::collections::HashMap;
use std::fmt;

use formats::{Cell, Table};
use models::Observations;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::rows::{Kept, numbers};
use crate::{Error, Family, Response};

/// One value of a category.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Level {
    /// A number, however it was written.
    Number(f64),
    /// A text.
    Text(String),
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A column that explains the response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    /// Its name in the table.
    pub name: String,
    /// A category's levels. Each but the first has an indicator in the design.
    pub levels: Option<Vec<Level>>,
}

impl Predictor {
    /// Its columns in the design.
    pub(crate) fn width(&self) -> usize {
        self.levels
            .as_ref()
            .map_or(1, |levels| levels.len().saturating_sub(1))
    }

    /// Their names.
    pub(crate) fn terms(&self) -> Vec<String> {
        match &self.levels {
            None => vec![self.name.clone()],
            Some(levels) => levels
                .iter()
                .skip(1)
                .map(|level| format!("{}[{level}]", self.name))
                .collect(),
        }
    }
}

/// All that is needed to turn another table into the design that a model was fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encoding {
    /// The likelihood.
    pub family: Family,
    /// The response's column.
    pub response: String,
    /// The response's values: for logistic the non-event and the event, for softmax the classes, and
    /// otherwise none.
    pub classes: Vec<Level>,
    /// The column whose logarithm is added to the linear predictor.
    pub exposure: Option<String>,
    /// The column that says how many times a row counts.
    pub weights: Option<String>,
    /// Whether there is a constant term.
    pub intercept: bool,
    /// The predictors, in the order of their coefficients.
    pub predictors: Vec<Predictor>,
    /// The parameters' names: for each linear predictor in turn the intercept and the design's
    /// columns, and then `sigma` or `dispersion`.
    pub parameters: Vec<String>,
}

impl Encoding {
    /// The design's columns, without the intercept.
    pub(crate) fn width(&self) -> usize {
        self.predictors.iter().map(Predictor::width).sum()
    }

    /// The linear predictors in a row: one, or for softmax one for each class but the first.
    pub(crate) fn linear_predictors(&self) -> usize {
        self.classes.len().saturating_sub(1).max(1)
    }

    /// Finds this model's columns in `table` by name. The response and the weights are needed, and
    /// read, only if `observed`. A row with a missing cell is an error unless `drop_missing`.
    pub(crate) fn encode<'a>(
        &self,
        table: &'a Table,
        observed: bool,
        drop_missing: bool,
    ) -> Result<Encoded<'a>, Error> {
        let outcomes =
            [Some(&self.response), self.weights.as_ref()].map(|name| name.filter(|_| observed));
        let names = (self.predictors.iter().map(|predictor| &predictor.name))
            .chain(&self.exposure)
            .chain(outcomes.into_iter().flatten());
        let columns = names
            .map(|name| table.find(name))
            .collect::<Result<Vec<_>, _>>()?;
        self.encode_rows(
            table,
            Kept::complete(table, &columns, drop_missing)?,
            observed,
        )
    }

    /// As [`encode`](Self::encode), for rows that are known to be complete.
    pub(crate) fn encode_rows<'a>(
        &self,
        table: &'a Table,
        kept: Kept,
        observed: bool,
    ) -> Result<Encoded<'a>, Error> {
        let (mut runs, mut categories, mut place) = (Vec::<Run>::new(), Vec::new(), 0);
        for predictor in &self.predictors {
            let column = table.find(&predictor.name)?;
            if let Some(levels) = &predictor.levels {
                categories.push((place, codes(table, &kept, column, levels)?));
            } else {
                kept.check_numeric(table, column)?;
                match runs.last_mut() {
                    Some(run) if (run.column + run.len, run.place + run.len) == (column, place) => {
                        run.len += 1
                    }
                    _ => runs.push(Run {
                        column,
                        place,
                        len: 1,
                    }),
                }
            }
            place += predictor.width();
        }
        let mut observations = Observations::default();
        if let Some(name) = &self.exposure {
            let exposures = numbers(table, &kept, name, "an exposure must be positive", |x| {
                x > 0.0
            })?;
            observations.offsets = Some(exposures.into_iter().map(f64::ln).collect());
        }
        if observed {
            observations.responses = self.responses(table, &kept)?;
            observations.weights = self
                .weights
                .as_ref()
                .map(|name| kept.weights(table, name))
                .transpose()?;
        }
        Ok(Encoded {
            values: table.values(),
            runs,
            categories,
            kept,
            observations,
        })
    }

    fn responses(&self, table: &Table, kept: &Kept) -> Result<Vec<f64>, Error> {
        let name = &self.response;
        match self.family.response() {
            Response::Event | Response::Class => {
                let codes = codes(table, kept, table.find(name)?, &self.classes)?;
                Ok(codes.into_iter().map(f64::from).collect())
            }
            Response::Number => numbers(
                table,
                kept,
                name,
                "a response's size may be at most 1e100",
                |y| y.abs() <= 1e100,
            ),
            Response::Count => {
                let rule = "a count must be a whole number from 0 to 1e15 (for a rate, give the count and --exposure)";
                numbers(table, kept, name, rule, |y| {
                    (0.0..=1e15).contains(&y) && y.fract() == 0.0
                })
            }
        }
    }
}

/// Numeric columns that are neighbours in the table and in the design, and so are copied at once.
struct Run {
    column: usize,
    place: usize,
    len: usize,
}

/// A table seen as rows of a design. Rows are counted among those kept.
pub(crate) struct Encoded<'a> {
    values: ArrayView2<'a, f64>,
    runs: Vec<Run>,
    /// Each category's first place in the design, and its level in each row.
    categories: Vec<(usize, Vec<u32>)>,
    /// The table's rows that are in use.
    pub(crate) kept: Kept,
    /// Offsets are log exposures, and classes are numbered from 0. Unless observed, there are no
    /// responses or weights.
    pub(crate) observations: Observations,
}

impl Encoded<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.kept.len()
    }

    /// The table's column for each of the design's, if the design is just those columns in full.
    pub(crate) fn table_columns(&self) -> Option<Vec<usize>> {
        let whole = self.categories.is_empty()
            && !self.runs.is_empty()
            && self.rows() == self.values.nrows();
        whole.then(|| {
            self.runs
                .iter()
                .flat_map(|run| run.column..run.column + run.len)
                .collect()
        })
    }

    fn cells(&self, row: usize) -> &[f64] {
        self.values
            .row(self.kept.row(row))
            .to_slice()
            .expect("a table is row-major")
    }

    fn indicators(&self, row: usize) -> impl Iterator<Item = usize> {
        self.categories
            .iter()
            .filter_map(move |(first, codes)| Some(first + codes[row].checked_sub(1)? as usize))
    }

    /// Writes a row's raw predictors, without the intercept, into `out`, which must be all zero.
    pub(crate) fn fill(&self, row: usize, out: &mut [f64]) {
        let cells = self.cells(row);
        for run in &self.runs {
            out[run.place..][..run.len].copy_from_slice(&cells[run.column..][..run.len]);
        }
        self.indicators(row).for_each(|place| out[place] = 1.0);
    }

    /// A row's predictors that are not zero, each with its place in the design.
    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let cells = self.cells(row);
        (self.runs.iter())
            .flat_map(move |run| (run.place..).zip(cells[run.column..][..run.len].iter().copied()))
            .filter(|entry| entry.1 != 0.0)
            .chain(self.indicators(row).map(|place| (place, 1.0)))
    }
}

/// Each kept row's place among `levels`. Case matters only between levels that differ in no other way.
fn codes(table: &Table, kept: &Kept, column: usize, levels: &[Level]) -> Result<Vec<u32>, Error> {
    let (mut exact, mut folded) = (HashMap::new(), HashMap::new());
    for (level, code) in levels.iter().zip(0..) {
        exact.insert(level.to_string(), code);
        folded
            .entry(level.to_string().to_lowercase())
            .and_modify(|only| *only = None)
            .or_insert(Some(code));
    }
    let look_up = |row| {
        let label = match table.cell(row, column) {
            Cell::Number(number) => (number + 0.0).to_string(),
            Cell::Text(text) => text.into(),
            Cell::Missing | Cell::Unread => return Err(crate::rows::unread(table, column)),
        };
        let code = exact
            .get(&label)
            .copied()
            .or_else(|| *folded.get(&label.to_lowercase())?);
        code.ok_or_else(|| {
            let (name, known) = (&table.names()[column], crate::error::list(levels));
            Error::at(table, row, format!("column {name:?} has the level {label:?}, which the fit never saw; it knows {known}"))
        })
    };
    // Equal cells have equal bits, texts too.
    let (values, mut seen, mut codes) = (
        table.values(),
        FewKeys::default(),
        Vec::with_capacity(kept.len()),
    );
    for row in kept.iter() {
        let bits = values[[row, column]].to_bits();
        codes.push(match seen.get(bits) {
            Some(code) => *code,
            None => *seen.insert(bits, look_up(row)?),
        });
    }
    Ok(codes)
}

/// A map from a cell's bits. With the few keys of a category, bisection is quicker than hashing.
#[derive(Default)]
pub(crate) struct FewKeys<V>(pub(crate) Vec<(u64, V)>);

impl<V> FewKeys<V> {
    pub(crate) fn get(&mut self, key: u64) -> Option<&mut V> {
        let place = self.0.binary_search_by_key(&key, |entry| entry.0).ok()?;
        Some(&mut self.0[place].1)
    }

    pub(crate) fn insert(&mut self, key: u64, value: V) -> &V {
        let place = self.0.partition_point(|entry| entry.0 < key);
        self.0.insert(place, (key, value));
        &self.0[place].1
    }
}
