//! The same model, in columns whose sums of products keep their digits.
//!
//! Every sampler and check reads the design through such sums. They lose a column that others nearly give, as a year
//! and its square give its cube, and the bulk of a column whose mean one stray value has dragged away.

mod differences;
mod strays;

use models::{ColumnSummary, Design, Difference, Observations};

use crate::Encoding;
use crate::error::list;
use crate::priors::{Bulk, Sample};
pub(crate) use strays::confirm_two_values;

/// A design, and the columns of it that have a coefficient.
pub(crate) struct Columns {
    pub(crate) design: Design,
    /// For each term after the intercept, its column and that column's summary.
    pub(crate) used: Vec<usize>,
    pub(crate) summaries: Vec<ColumnSummary>,
}

impl Columns {
    /// The terms after the intercept that are neither levels nor flags.
    fn numbers(&self, encoding: &Encoding) -> Vec<usize> {
        let plain = encoding
            .layout()
            .filter(|(predictor, _)| predictor.levels.is_none());
        plain
            .map(|(_, places)| places.start - usize::from(encoding.intercept))
            .filter(|&term| !self.summaries[term].two_valued)
            .collect()
    }

    /// The values of each of `terms` in `rows`.
    fn gather(&self, terms: &[usize], rows: &[usize]) -> Vec<Vec<f64>> {
        let column = |&term: &usize| {
            Vec::from_iter(
                rows.iter()
                    .map(|&row| self.design.cell(row, self.used[term])),
            )
        };
        terms.iter().map(column).collect()
    }

    /// Where the bulk of each of `terms` lies.
    fn bulks(&self, terms: &[usize], rows: &[usize], observations: &Observations) -> Vec<Bulk> {
        let weights = Vec::from_iter(rows.iter().map(|&row| observations.weight(row)));
        let of = |values: &Vec<f64>| Bulk::of(values, &weights, true);
        self.gather(terms, rows).iter().map(of).collect()
    }
}

/// What a look at the numeric predictors found.
pub(crate) struct Survey {
    /// Absent if there are no numbers.
    pub(crate) sample: Option<Sample>,
    numbers: Vec<usize>,
    bulks: Vec<Bulk>,
    strays: Vec<strays::Stray>,
}

impl Survey {
    pub(crate) fn of(columns: &Columns, encoding: &Encoding, observations: &Observations) -> Self {
        let numbers = columns.numbers(encoding);
        let sample = (!numbers.is_empty())
            .then(|| Sample::draw(&columns.design, &columns.used, &columns.summaries));
        let rows = sample.as_ref().map_or(&[][..], |sample| &sample.rows);
        let bulks = columns.bulks(&numbers, rows, observations);
        let strays = strays::find(columns, &numbers, &bulks);
        Self {
            sample,
            numbers,
            bulks,
            strays,
        }
    }

    /// A note on any stray values. `place` names a row of the design.
    pub(crate) fn note(
        &self,
        encoding: &Encoding,
        place: impl Fn(usize) -> String,
    ) -> Option<String> {
        strays::describe(&self.strays, encoding, place)
    }

    /// Replaces each number that others nearly give by what they leave of it, and has those with stray values centred
    /// on their bulk. Returns the differences taken, or why double precision will not do.
    pub(crate) fn condition(
        &self,
        columns: &mut Columns,
        encoding: &Encoding,
        observations: &Observations,
    ) -> Result<Vec<Difference>, String> {
        let Some(sample) = &self.sample else {
            return Ok(Vec::new());
        };
        let rows = (sample.rows.iter().copied()).chain(self.strays.iter().map(|stray| stray.row));
        let differences = differences::find(columns, self, encoding.intercept, observations, rows.collect())
            .map_err(|places| {
                let names = Vec::from_iter(encoding.term_names());
                format!(
                    "{} are collinear to within the rounding of their values, which is too coarse to tell whether they truly are; centre or difference them (before taking any powers), or leave one out",
                    list(places.into_iter().map(|place| &names[place]))
                )
            })?;
        let first = usize::from(encoding.intercept);
        differences::take(columns, &differences, first, observations)
            .map_err(|cause| cause.to_string())?;
        let changed = Vec::from_iter(differences.iter().map(|each| each.place - first));
        let new_bulks = columns.bulks(&changed, &sample.rows, observations);
        for (&term, bulk) in self.numbers.iter().zip(&self.bulks) {
            let bulk = changed
                .binary_search(&term)
                .map_or(bulk, |index| &new_bulks[index]);
            let mean = &mut columns.summaries[term].mean;
            if encoding.intercept && (*mean - bulk.centre).abs() > DRAGGED * bulk.spread {
                *mean = bulk.centre;
            }
        }
        Ok(differences)
    }
}

/// Centred on a mean this many robust sds away, the bulk of a column is the intercept but for a part in ten thousand
/// of its sum of squares. That is all the curvature sees once the far rows are fitted perfectly.
const DRAGGED: f64 = 100.0;
