//! Which model to fit, on which columns.

use formats::Table;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The likelihood of a response given its linear predictor η.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Family {
    /// A response with two values, whose event has probability 1 / (1 + exp(-η)).
    Logistic,
}

/// The model's likelihood, the roles of the table's columns, and the prior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// The likelihood.
    pub family: Family,
    /// The column to explain.
    pub response: String,
    /// The columns to explain it by. By default, every named column that has no other role.
    pub predictors: Option<Vec<String>>,
    /// Columns that are not predictors.
    pub exclude: Vec<String>,
    /// Whether there is a constant term.
    pub intercept: bool,
    /// N(0, sd²) on every coefficient in the table's own units. By default, weak priors scaled to
    /// the data.
    pub prior_sd: Option<f64>,
}

impl Spec {
    /// `response` on all other columns and an intercept, with the default priors.
    pub fn new(family: Family, response: impl Into<String>) -> Self {
        let response = response.into();
        Self {
            family,
            response,
            predictors: None,
            exclude: Vec::new(),
            intercept: true,
            prior_sd: None,
        }
    }

    /// The numbers of the predictors' columns, given that of the response.
    pub(crate) fn predictor_columns(
        &self,
        table: &Table,
        response: usize,
    ) -> Result<Vec<usize>, Error> {
        let find_all = |names: &[String]| {
            names
                .iter()
                .map(|name| table.find(name))
                .collect::<Result<Vec<_>, _>>()
        };
        let (names, excluded) = (table.names(), find_all(&self.exclude)?);
        let mut columns = match &self.predictors {
            Some(chosen) => find_all(chosen)?,
            None => (0..names.len())
                .filter(|&j| j != response && !names[j].is_empty())
                .collect(),
        };
        columns.retain(|column| !excluded.contains(column));
        let mut used = vec![false; names.len()];
        for &column in &columns {
            let name = &names[column];
            let cause = if column == response {
                format!("{name:?} is the response, so it cannot be a predictor too")
            } else if std::mem::replace(&mut used[column], true) {
                format!("{name:?} is listed twice among the predictors")
            } else if self.intercept && name == "intercept" {
                "a column is named \"intercept\", as the constant term is; rename or exclude it, or pass --no-intercept".into()
            } else {
                continue;
            };
            return Err(Error::data(table, cause));
        }
        if columns.is_empty() && !self.intercept {
            return Err(Error::data(
                table,
                "with no predictors and no intercept there is nothing to fit",
            ));
        }
        Ok(columns)
    }
}
