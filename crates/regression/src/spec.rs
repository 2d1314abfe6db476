//! Which model to fit, on which columns.

use formats::Table;
use serde::{Deserialize, Serialize};

use crate::formula::Formula;
use crate::{Choice, DefaultPriors, Error, Family, PriorLaw, Response};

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
    /// The model in the notation of R and lme4, in place of `response` and `predictors`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// Columns of categories, each with the level that is to be its baseline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<(String, String)>,
    /// Priors in the table's units, in place of the defaults and of `prior_sd`. Each is for a parameter, for all
    /// levels of a column, or for every `cut`, `sd` or `cor`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub priors: Vec<(String, PriorLaw)>,
    /// For the binomial family, the column of trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trials: Option<String>,
    /// For lognormal and Weibull times, the column that is 1 where the event was seen and 0 where the time is censored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    /// For the ordinal family, the response's values from the lowest up. Numbers need none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<String>,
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
            formula: None,
            references: Vec::new(),
            priors: Vec::new(),
            trials: None,
            event: None,
            order: Vec::new(),
        }
    }

    /// The model that `formula` describes, with the default priors.
    ///
    /// ```
    /// use regression::{Family, Regression, Spec};
    ///
    /// let csv = "price,area,side\n3,40,east\n5,60,west\n4,70,east\n9,90,west\n7,120,east\n4,45,west\n";
    /// let table = formats::read_table_from(csv.as_bytes(), "flats.csv", &Default::default())?;
    /// let model = Regression::new(table, &Spec::from_formula(Family::Linear, "log(price) ~ log(area) * side")?)?;
    /// assert_eq!(model.names(), ["intercept", "log(area)", "side[west]", "log(area):side[west]", "sigma"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Formula`], if it has a mistake that shows without the table.
    pub fn from_formula(family: Family, formula: &str) -> Result<Self, Error> {
        Ok(Self {
            formula: Some(formula.into()),
            ..Self::new(family, Formula::check(formula)?)
        })
    }

    /// Checks what can be checked without the table, as building a model does first.
    ///
    /// # Errors
    /// If an option does not suit the family or the formula, or a prior's arguments are out of range.
    pub fn check(&self) -> Result<(), Error> {
        let response = self.family.response();
        let (cause, choice) = if self.exposure.is_some() && response != Response::Count {
            (
                "an exposure applies to the poisson and negative-binomial families only",
                Choice::NoExposure,
            )
        } else if self.trials.is_some() != (response == Response::Successes) {
            (
                "the binomial family needs a column of trials, and no other takes one",
                Choice::Trials,
            )
        } else if self.event.is_some() && !self.family.is_censored() {
            (
                "an event applies to the lognormal and weibull families only",
                Choice::NoEvent,
            )
        } else if !self.order.is_empty() && response != Response::Rank {
            ("an order applies to the ordinal family only", Choice::Order)
        } else if self.formula.is_some() && self.predictors.is_some() {
            ("a formula names its own predictors", Choice::Formula)
        } else {
            return self
                .priors
                .iter()
                .try_for_each(|prior| prior.1.check())
                .map_err(Error::Options);
        };
        Err(Error::Options(cause.into()).settled_by(choice))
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
        let (exposure, weights) = (find(&self.exposure)?, find(&self.weights)?);
        let (trials, event) = (find(&self.trials)?, find(&self.event)?);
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
        let others = [
            (exposure, "the exposure"),
            (weights, "the weights"),
            (trials, "the trials"),
            (event, "the event"),
        ];
        let free = (0..names.len())
            .filter(|&j| !names[j].is_empty() && !table.is_row_index(j) && !excluded.contains(&j))
            .filter(|&j| others.iter().all(|role| role.0 != Some(j)));
        let free_names = || Vec::from_iter(free.clone().map(|j| names[j].clone()));
        let formula = self
            .formula
            .as_ref()
            .map(|text| Formula::new(text, table, &free_names()))
            .transpose()?;
        let response = table.find(
            formula
                .as_ref()
                .map_or(&self.response, |formula| &formula.response.columns[0]),
        )?;
        for (column, role) in [(Some(response), "the response")].into_iter().chain(others) {
            column.map_or(Ok(()), |column| assign(column, role))?;
        }
        let mut predictors = match (&formula, &self.predictors) {
            (Some(formula), _) => columns_of(formula, table, response, &excluded)?,
            (None, Some(chosen)) => find_all(chosen)?,
            (None, None) => free.filter(|&j| j != response).collect(),
        };
        predictors.retain(|column| !excluded.contains(column));
        // What a formula spells out is meant, as in a term of the trials' logarithm.
        for &column in predictors.iter().filter(|_| formula.is_none()) {
            assign(column, "a predictor")?;
        }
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
            trials,
            event,
            formula,
            predictors,
            categorical,
        })
    }
}

/// Every column that `formula` reads, but for the `response`.
fn columns_of(
    formula: &Formula,
    table: &Table,
    response: usize,
    excluded: &[usize],
) -> Result<Vec<usize>, Error> {
    let terms = formula.used().flat_map(|variable| &variable.of.columns);
    let groups = formula.varying.iter().flat_map(|varying| &varying.columns);
    let offsets = formula.offsets.iter().flat_map(|offset| &offset.columns);
    let mut columns = Vec::new();
    for name in terms
        .chain(groups)
        .chain(offsets)
        .chain(&formula.response.columns[1..])
    {
        let column = table.find(name)?;
        if column == response && formula.response.columns.len() == 1 {
            return Err(Error::data(
                table,
                format!("{name:?} is the response, so it cannot be a predictor too"),
            ));
        } else if excluded.contains(&column) {
            return Err(Error::data(
                table,
                format!("{name:?} is excluded, but the formula names it"),
            ));
        }
        columns.push(column);
    }
    columns.sort_unstable();
    columns.dedup();
    Ok(columns)
}

/// A [`Spec`]'s columns, by number.
pub(crate) struct Roles {
    pub(crate) response: usize,
    pub(crate) exposure: Option<usize>,
    pub(crate) weights: Option<usize>,
    pub(crate) trials: Option<usize>,
    pub(crate) event: Option<usize>,
    pub(crate) formula: Option<Formula>,
    /// Under a formula, all the other columns that it reads.
    pub(crate) predictors: Vec<usize>,
    pub(crate) categorical: Vec<usize>,
}
