//! A table turned into a posterior density.

use formats::Table;
use langevin::Potential;
use models::{Design, GaussianPrior, Logistic, Scaling};

use crate::{Error, Spec};

/// The default prior's sd, on the log-odds for one sd of a predictor.
const DEFAULT_PRIOR_SD: f64 = 2.5;

/// A regression that is ready to be [fitted](Self::fit). The [crate docs](crate) have an example.
#[derive(Debug)]
pub struct Regression {
    pub(crate) potential: Logistic,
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
        let columns = spec.predictor_columns(&table, response)?;
        [response]
            .iter()
            .chain(&columns)
            .try_for_each(|&column| table.numeric(column))?;
        let event = event(&table, response)?;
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
        let notes = vec![
            format!("The event is {} = {event}.", table.names()[response]),
            prior_note,
        ];
        let intercept = spec.intercept.then(|| "intercept".to_owned());
        let names = intercept
            .into_iter()
            .chain(columns.iter().map(|&j| table.names()[j].clone()))
            .collect();
        let scaling = Scaling::standardizing(&design, spec.intercept);
        Ok(Self {
            potential: Logistic::new(design, &responses, scaling, prior)?,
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

    /// What was decided on the user's behalf, a sentence each: the event and the prior.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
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
