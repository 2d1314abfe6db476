//! Which model to fit, on which columns.

use formats::Table;
use serde::{Deserialize, Serialize};

use crate::{Choice, DefaultPriors, Error, Family};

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
    /// Columns that are categories even if they hold numbers. Text columns are anyway.
    pub categorical: Vec<String>,
    /// For counts, the column of times or sizes to which the means are proportional.
    pub exposure: Option<String>,
    /// The column that says how many times each row counts.
    pub weights: Option<String>,
    /// Whether a row with a missing cell is dropped. Otherwise it is an error.
    pub drop_missing: bool,
    /// Whether there is a constant term.
    pub intercept: bool,
    /// N(0, sd²) on every coefficient in the table's own units. By default, weak priors scaled to
    /// the data.
    pub prior_sd: Option<f64>,
    /// The rules for those.
    #[serde(default)]
    pub default_priors: DefaultPriors,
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
            categorical: Vec::new(),
            exposure: None,
            weights: None,
            drop_missing: false,
            intercept: true,
            prior_sd: None,
            default_priors: DefaultPriors::Invariant,
        }
    }

    /// Checks what can be checked without the table, as building a model does first.
    ///
    /// # Errors
    /// If there is an exposure but the response is no count.
    pub fn check(&self) -> Result<(), Error> {
        if self.exposure.is_some() && !self.family.is_count() {
            let cause = "an exposure applies to the poisson and negative-binomial families only";
            return Err(Error::Options(cause.into()).settled_by(Choice::NoExposure));
        }
        Ok(())
    }

    pub(crate) fn has_invariant_priors(&self) -> bool {
        self.prior_sd.is_none() && self.default_priors == DefaultPriors::Invariant
    }

    pub(crate) fn roles(&self, table: &Table) -> Result<Roles, Error> {
        self.check()?;
        let find_all = |names: &[String]| {
            names
                .iter()
                .map(|name| table.find(name))
                .collect::<Result<Vec<_>, _>>()
        };
        let find = |name: &Option<String>| name.as_ref().map(|name| table.find(name)).transpose();
        let (response, exposure, weights) = (
            table.find(&self.response)?,
            find(&self.exposure)?,
            find(&self.weights)?,
        );
        let (names, excluded, categorical) = (
            table.names(),
            find_all(&self.exclude)?,
            find_all(&self.categorical)?,
        );
        let mut taken = vec![None; names.len()];
        let mut assign = |column: usize, role| match taken[column].replace(role) {
            None => Ok(()),
            Some(first) if first == role => Err(Error::data(
                table,
                format!("{:?} is listed twice among the predictors", names[column]),
            )),
            Some(first) => Err(Error::data(
                table,
                format!("{:?} is {first}, so it cannot be {role} too", names[column]),
            )),
        };
        let special = [
            (Some(response), "the response"),
            (exposure, "the exposure"),
            (weights, "the weights"),
        ];
        for (column, role) in special {
            column.map_or(Ok(()), |column| assign(column, role))?;
        }
        let mut predictors = match &self.predictors {
            Some(chosen) => find_all(chosen)?,
            None => (0..names.len())
                .filter(|&j| !names[j].is_empty() && !table.is_row_index(j))
                .filter(|&j| special.iter().all(|role| role.0 != Some(j)))
                .collect(),
        };
        predictors.retain(|column| !excluded.contains(column));
        predictors
            .iter()
            .try_for_each(|&column| assign(column, "a predictor"))?;
        let has_classes = self.family.has_classes();
        let usable = |j: &usize| {
            predictors.contains(j) || excluded.contains(j) || (has_classes && *j == response)
        };
        if let Some(&column) = categorical.iter().find(|column| !usable(column)) {
            return Err(Error::data(
                table,
                format!(
                    "{:?} is declared a category, but is not a predictor",
                    names[column]
                ),
            )
            .settled_by(Choice::NotCategorical));
        }
        Ok(Roles {
            response,
            exposure,
            weights,
            predictors,
            categorical,
        })
    }
}

/// A [`Spec`]'s columns, by number.
pub(crate) struct Roles {
    pub(crate) response: usize,
    pub(crate) exposure: Option<usize>,
    pub(crate) weights: Option<usize>,
    pub(crate) predictors: Vec<usize>,
    pub(crate) categorical: Vec<usize>,
}
