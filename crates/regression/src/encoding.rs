//! How a table's columns become a design, so that another table can be treated alike.

use std::collections::{BTreeMap, HashMap};

use formats::{Table, Unit};
use models::Observations;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::codes::{Level, codes};
use crate::derived::{Derived, Sparse};
use crate::rows::{Kept, numbers};
use crate::{Error, Family, Grouping};

/// A column that explains the response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predictor {
    /// Its name in the table, or in the formula.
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
    /// The response's values: for logistic the non-event and the event, for softmax and ordinal the classes, and
    /// otherwise none.
    pub classes: Vec<Level>,
    /// The column whose logarithm is added to the linear predictor.
    pub exposure: Option<String>,
    /// The column that says how many times a row counts.
    pub weights: Option<String>,
    /// Whether there is a constant term. An ordinal model's is reported as part of its cuts.
    pub intercept: bool,
    /// The predictors, in the order of their coefficients.
    pub predictors: Vec<Predictor>,
    /// The parameters' names: for each linear predictor in turn the intercept and the design's
    /// columns, and then any such as `sigma` or the cuts, and each grouping's sds and correlations. The groups'
    /// effects are not among them.
    pub parameters: Vec<String>,
    /// By name, the columns of numbers that were dates or had a unit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, Unit>,
    /// Whether codes such as `007` are levels as they were spelled. Release 0.1.0 kept only their numbers.
    #[serde(default)]
    pub(crate) spells_codes: bool,
    /// For the binomial family, the column of trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trials: Option<String>,
    /// If successes are written as shares of their trials, what stands for all of them: 1 or 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_share: Option<f64>,
    /// The column that is 0 where a time is censored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// The groupings whose levels have effects of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Grouping>,
    #[serde(default, skip_serializing_if = "Derived::is_empty")]
    pub(crate) derived: Derived,
}

impl Encoding {
    /// The design's columns, without the intercept.
    pub(crate) fn width(&self) -> usize {
        self.predictors.iter().map(Predictor::width).sum()
    }

    /// The linear predictors in a row: one, or for softmax one for each class but the first.
    pub(crate) fn linear_predictors(&self) -> usize {
        match self.family.response() {
            crate::Response::Class => self.classes.len().saturating_sub(1).max(1),
            _ => 1,
        }
    }

    /// Finds this model's columns in `table` by name. The response and the weights are needed, and
    /// read, only if `observed`. A row with a missing cell is an error unless `drop_missing`.
    pub(crate) fn encode<'a>(
        &self,
        table: &'a Table,
        observed: bool,
        drop_missing: bool,
    ) -> Result<Encoded<'a>, Error> {
        let columns =
            (self.columns(observed).map(|name| table.find(name))).collect::<Result<Vec<_>, _>>()?;
        let mut kept = Kept::complete(table, &columns, drop_missing)?;
        if let Some(exposure) = self.exposure.iter().chain(&self.trials).find(|_| observed) {
            kept.drop_unexposed(table, table.find(exposure)?, table.find(&self.response)?);
        }
        self.encode_rows(table, kept, observed)
    }

    /// Every column that is read, some perhaps twice. Those of the response, the weights and the event are among them
    /// only if `observed`.
    pub(crate) fn columns(&self, observed: bool) -> impl Iterator<Item = &String> {
        let outcomes = [Some(&self.response), self.event.as_ref()]
            .into_iter()
            .flatten();
        (self
            .predictors
            .iter()
            .filter_map(|predictor| self.derived.column_of(predictor)))
        .chain(
            self.derived
                .categories
                .iter()
                .map(|category| &category.column),
        )
        .chain(self.groups.iter().flat_map(|group| &group.columns))
        .chain(self.numeric_names(observed))
        .chain(outcomes.filter(move |_| observed))
    }

    /// Those that are read as numbers, each once.
    pub(crate) fn numeric_names(&self, observed: bool) -> impl Iterator<Item = &String> {
        let response = Some(&self.response).filter(|_| self.classes.is_empty());
        let outcomes = (response.into_iter())
            .chain(
                self.derived
                    .response
                    .iter()
                    .flat_map(|response| &response.columns),
            )
            .chain(&self.weights)
            .filter(move |_| observed);
        let predictors = self
            .predictors
            .iter()
            .filter(|predictor| predictor.levels.is_none());
        let mut seen = std::collections::HashSet::new();
        predictors
            .filter_map(|predictor| self.derived.column_of(predictor))
            .chain(self.derived.numeric_columns())
            .chain(&self.exposure)
            .chain(&self.trials)
            .chain(outcomes)
            .filter(move |name| seen.insert(*name))
    }

    /// Refuses a column that is in other units than it was in the fit.
    fn check_unit(&self, table: &Table, name: &str) -> Result<(), Error> {
        let (fitted, found) = (self.units.get(name), table.unit(table.find(name)?));
        // Bare numbers may be taken for kilograms, but 0.1 may be 10% or 0.1%, and 2024 is no day.
        let may_be_bare = |unit: &Unit| matches!(unit, Unit::Sign(sign) if sign != "%");
        if fitted == found || fitted.xor(found).is_some_and(may_be_bare) {
            return Ok(());
        }
        let [fitted, found] = [fitted, found].map(|unit| match unit {
            Some(Unit::Days) => "dates".into(),
            Some(unit) => format!("numbers in {unit}"),
            None => "bare numbers".into(),
        });
        let cause = format!(
            "column {name:?} has {found}, but in the fit it had {fitted}; write it as it was there"
        );
        Err(Error::data(table, cause))
    }

    /// As [`encode`](Self::encode), for rows that are known to be complete.
    pub(crate) fn encode_rows<'a>(
        &self,
        table: &'a Table,
        kept: Kept,
        observed: bool,
    ) -> Result<Encoded<'a>, Error> {
        let (mut runs, mut categories, mut place) = (Vec::<Run>::new(), Vec::new(), 0);
        let mut places = HashMap::new();
        for predictor in &self.predictors {
            let Some(name) = self.derived.column_of(predictor) else {
                places.insert(&predictor.name, place);
                place += predictor.width();
                continue;
            };
            let column = table.find(name)?;
            if let Some(levels) = &predictor.levels {
                categories.push((
                    place,
                    codes(table, &kept, column, levels, self.spells_codes)?,
                ));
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
            let exposures = numbers(
                table,
                &kept,
                name,
                "an exposure must be positive, unless it and the count are both 0",
                |x| x > 0.0,
            )?;
            observations.offsets = Some(exposures.into_iter().map(f64::ln).collect());
        }
        let factors = self.derived.read(table, &kept)?;
        observations.offsets = factors.offsets(observations.offsets)?;
        observations.trials = self.read_trials(table, &kept)?;
        if observed {
            self.observe(table, &kept, &mut observations)?;
        }
        let members = |group: &Grouping| {
            Ok(Members {
                levels: group.codes(table, &kept)?,
                terms: group
                    .products
                    .iter()
                    .map(|product| factors.column(product))
                    .collect::<Result<_, _>>()?,
            })
        };
        let groups = self
            .groups
            .iter()
            .map(members)
            .collect::<Result<_, Error>>()?;
        let products = factors.products(&places)?;
        self.numeric_names(observed)
            .try_for_each(|name| self.check_unit(table, name))?;
        Ok(Encoded {
            values: table.values(),
            runs,
            categories,
            products,
            groups,
            kept,
            observations,
        })
    }
}

/// The rows as one [`Grouping`] sees them.
pub(crate) struct Members {
    /// Each row's level. One that the fit never saw is one past the last.
    pub(crate) levels: Vec<u32>,
    /// Each term's value in each row. An intercept has none.
    pub(crate) terms: Vec<Option<Vec<f64>>>,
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
    products: Vec<Sparse>,
    pub(crate) groups: Vec<Members>,
    /// The table's rows that are in use.
    pub(crate) kept: Kept,
    /// Offsets include log exposures, and classes are numbered from 0. Unless observed, there are no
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
            && self.products.is_empty()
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

    fn products(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.products
            .iter()
            .filter_map(move |products| products.entry(row))
    }

    /// Writes a row's raw predictors, without the intercept, into `out`, which must be all zero.
    pub(crate) fn fill(&self, row: usize, out: &mut [f64]) {
        let cells = self.cells(row);
        for run in &self.runs {
            out[run.place..][..run.len].copy_from_slice(&cells[run.column..][..run.len]);
        }
        self.indicators(row).for_each(|place| out[place] = 1.0);
        self.products(row)
            .for_each(|(place, value)| out[place] = value);
    }

    /// A row's predictors that are not zero, each with its place in the design.
    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let cells = self.cells(row);
        (self.runs.iter())
            .flat_map(move |run| (run.place..).zip(cells[run.column..][..run.len].iter().copied()))
            .filter(|entry| entry.1 != 0.0)
            .chain(self.indicators(row).map(|place| (place, 1.0)))
            .chain(self.products(row))
    }
}
