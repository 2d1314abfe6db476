//! A table turned into a posterior density.

use formats::Table;
use langevin::Potential;
use models::{Design, GaussianPrior, Glm, Logistic, Scaling};

use crate::{Error, Spec};

/// The default prior's sd, on the log-odds for one sd of a predictor.
const DEFAULT_PRIOR_SD: f64 = 2.5;
/// Beyond this size, or its reciprocal, the squares of a column or of its coefficient may overflow.
const MAX_MAGNITUDE: f64 = 1e100;

/// A regression that is ready to be [fitted](Self::fit). The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Regression {
    pub(crate) potential: Glm<Logistic>,
    names: Vec<String>,
    notes: Vec<String>,
}

impl Regression {
    /// Builds the model that `spec` describes.
    ///
    /// # Errors
    /// If a column is unknown, a cell in use is not a number, or the response does not suit the
    /// family. The message names the place.
    pub fn new(table: Table, spec: &Spec) -> Result<Self, Error> {
        let response = table.find(&spec.response)?;
        let mut columns = spec.predictor_columns(&table, response)?;
        [response]
            .iter()
            .chain(&columns)
            .try_for_each(|&column| table.numeric(column))?;
        let event = event(&table, response)?;
        let constant = constant_columns(&table, &columns)?;
        // The default prior is per sd of a column. Without one, it would only blur the intercept.
        let leave_out = spec.intercept && spec.prior_sd.is_none();
        columns.retain(|column| !(leave_out && constant.contains(column)));
        let values = table.values();
        let responses: Vec<f64> = values
            .column(response)
            .iter()
            .map(|&y| f64::from(y == event))
            .collect();
        let design = Design::from_rows(table.rows(), columns.len(), |row, out| {
            let row = values.row(row);
            out.iter_mut()
                .zip(&columns)
                .for_each(|(out, &column)| *out = row[column]);
        })?;

        let (prior, prior_note) = match spec.prior_sd {
            Some(sd) => (
                GaussianPrior::Raw(sd),
                format!("Prior: normal with sd {sd} on every coefficient."),
            ),
            None => (
                GaussianPrior::Scaled(DEFAULT_PRIOR_SD),
                format!(
                    "Prior: normal with sd {DEFAULT_PRIOR_SD} on every coefficient of the standardised predictors."
                ),
            ),
        };
        let mut notes = vec![
            format!("The event is {} = {event}.", table.names()[response]),
            prior_note,
        ];
        if spec.intercept {
            let outcome = if leave_out {
                "it is left out"
            } else {
                "only the prior tells it from the intercept"
            };
            notes.extend(constant.iter().map(|&j| {
                format!(
                    "{:?} is the same in every row, so {outcome}.",
                    table.names()[j]
                )
            }));
        }
        let intercept = spec.intercept.then(|| "intercept".to_owned());
        let names = intercept
            .into_iter()
            .chain(columns.iter().map(|&j| table.names()[j].clone()))
            .collect();
        let scaling = Scaling::standardizing(
            design.summarize(None).into_iter().enumerate(),
            spec.intercept,
        );
        Ok(Self {
            potential: Glm::new(Logistic, design, responses, scaling, prior)?,
            names,
            notes,
        })
    }

    /// The parameters' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The rows in use.
    pub fn rows(&self) -> usize {
        self.potential.rows()
    }

    /// What was decided on the user's behalf, a sentence each: the event, the prior and any
    /// constant columns.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// Those of `columns` that never vary. Refuses any whose numbers are too large or small to square.
fn constant_columns(table: &Table, columns: &[usize]) -> Result<Vec<usize>, Error> {
    let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); columns.len()];
    for row in table.values().outer_iter() {
        for ((low, high), &column) in ranges.iter_mut().zip(columns) {
            (*low, *high) = (low.min(row[column]), high.max(row[column]));
        }
    }
    let mut constant = Vec::new();
    for (&column, (low, high)) in columns.iter().zip(ranges) {
        let size = high.max(-low);
        if size > MAX_MAGNITUDE || (size > 0.0 && size < MAX_MAGNITUDE.recip()) {
            let name = &table.names()[column];
            let cause = format!(
                "the largest value of {name:?} has size {size:e}, outside 1e-100 to 1e100; change its units"
            );
            return Err(Error::data(table, cause));
        }
        if low == high {
            constant.push(column);
        }
    }
    Ok(constant)
}

/// The larger of the response's two values.
fn event(table: &Table, response: usize) -> Result<f64, Error> {
    let (name, mut seen) = (&table.names()[response], Vec::new());
    for (row, &value) in table.values().column(response).iter().enumerate() {
        match seen[..] {
            _ if seen.contains(&value) => {}
            [first, second] => {
                let place = table.place(row);
                let cause = format!(
                    "a logistic response has two values, but {name:?} has {first}, {second} and, in {place}, {value}; recode it or choose another response"
                );
                return Err(Error::data(table, cause));
            }
            _ => seen.push(value),
        }
    }
    match seen[..] {
        [first, second] => Ok(first.max(second)),
        _ => Err(Error::data(
            table,
            format!("a logistic response has two values, but {name:?} is the same in every row"),
        )),
    }
}
