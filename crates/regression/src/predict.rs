//! Predictions for new rows, and the score on held-out rows.

use std::fmt;

use formats::Table;
use mc_core::Draws;
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encoding::Encoded;
use crate::predictive::{Prediction, Predictive, mean};
use crate::{Encoding, Error, Family};

/// About how many linear predictors a thread holds at once.
const BLOCK_CELLS: usize = 1 << 17;

/// How well a model predicts rows that it was not fitted to. Smaller is better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// What is measured.
    pub metric: Metric,
    /// Its value.
    pub value: f64,
    /// The error from having only these rows; absent unless they count for more than one.
    pub standard_error: Option<f64>,
    /// The rows in use.
    pub rows: usize,
    /// The rows left out for a missing cell.
    pub dropped_rows: usize,
}

/// A loss averaged over rows, each counted as often as its weight says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// For classes: the mean of -ln E\[p(y | θ)\].
    LogLoss,
    /// For numbers and counts: the root of the mean of (y - E\[μ\])².
    Rmse,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metric = match self.metric {
            Metric::LogLoss => "log-loss",
            Metric::Rmse => "RMSE",
        };
        write!(f, "Held-out {metric} on {} rows: ", self.rows)?;
        match self.standard_error.filter(|&error| error > 0.0) {
            Some(error) => {
                let places = (1.0 - error.log10().floor()).max(0.0) as usize;
                write!(f, "{:.places$} ± {error:.places$}", self.value)?;
            }
            None => write!(f, "{} (too few different rows for an error)", self.value)?,
        }
        match self.dropped_rows {
            0 => Ok(()),
            count => write!(f, "; {count} more were dropped for missing values"),
        }
    }
}

impl Encoding {
    /// One prediction for each row of `table`, whose columns are matched by name. The response
    /// need not be there. With `drop_missing`, a row with a missing cell gets `None`.
    /// The [crate docs](crate) have an example.
    ///
    /// # Errors
    /// If a column is absent, a cell is unusable or has an unseen level, a prediction overflows,
    /// or `draws` are not this model's.
    pub fn predict(
        &self,
        draws: &Draws,
        table: &Table,
        drop_missing: bool,
    ) -> Result<Vec<Option<Prediction>>, Error> {
        let posterior = Posterior::new(self, draws)?;
        let table = table.with_zero_features(self.column_names());
        let encoded = self.encode(&table, false, drop_missing)?;
        let made =
            posterior.map_rows(&table, &encoded, |_, eta| posterior.predictive.predict(eta))?;
        let mut predictions = vec![None; table.rows()];
        for (row, prediction) in encoded.kept.iter().zip(made) {
            predictions[row] = Some(prediction);
        }
        Ok(predictions)
    }

    /// Checks that `table` can be [scored](Self::score), which is worth knowing before sampling.
    ///
    /// # Errors
    /// If a column is absent, or a cell is unusable or has an unseen level.
    pub fn check_held_out(&self, table: &Table, drop_missing: bool) -> Result<(), Error> {
        let table = table.with_zero_features(self.column_names());
        self.held_out(&table, drop_missing).map(drop)
    }

    /// The log-loss or RMSE on the rows of `table`.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the response or the weights are absent or unusable.
    pub fn score(&self, draws: &Draws, table: &Table, drop_missing: bool) -> Result<Score, Error> {
        let posterior = Posterior::new(self, draws)?;
        let table = table.with_zero_features(self.column_names());
        let encoded = self.held_out(&table, drop_missing)?;
        let observed = &encoded.observations;
        let losses = posterior.map_rows(&table, &encoded, |row, eta| {
            let loss = posterior.predictive.loss(eta, observed.responses[row]);
            loss.is_finite().then_some(loss)
        })?;
        let weight = |row: usize| observed.weights.as_ref().map_or(1.0, |all| all[row]);
        let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
            let rows = losses.iter().enumerate();
            rows.map(|(row, &loss)| weight(row) * term(loss)).sum()
        };
        let count = sum(&|_| 1.0);
        let loss = sum(&|loss| loss) / count;
        // Relative to the mean, so that fourth powers of the response cannot overflow.
        let spread = sum(&|each| (each / loss.max(f64::MIN_POSITIVE) - 1.0).powi(2)) / count;
        let relative_error = (count > 1.0).then(|| (spread / (count - 1.0)).sqrt());
        let (metric, value, slope) = match self.family {
            Family::Logistic | Family::Softmax => (Metric::LogLoss, loss, 1.0),
            _ => (Metric::Rmse, loss.sqrt(), 0.5),
        };
        Ok(Score {
            metric,
            value,
            standard_error: relative_error.map(|error| slope * value * error),
            rows: encoded.rows(),
            dropped_rows: table.rows() - encoded.rows(),
        })
    }

    fn column_names(&self) -> impl Iterator<Item = &str> {
        self.predictors.iter().map(|predictor| &*predictor.name)
    }

    fn held_out<'a>(&self, table: &'a Table, drop_missing: bool) -> Result<Encoded<'a>, Error> {
        let encoded = self.encode(table, true, drop_missing)?;
        let weights = encoded.observations.weights.as_ref();
        if encoded.rows() == 0 || weights.is_some_and(|all| mean(all) == 0.0) {
            return Err(Error::data(table, "no row has a positive weight"));
        }
        Ok(encoded)
    }

    /// Whether the parts agree, which they may not in an encoding that was read from a file.
    fn is_coherent(&self) -> bool {
        let classes = match self.family {
            Family::Logistic => 2..=2,
            Family::Softmax => 2..=usize::MAX,
            _ => 0..=0,
        };
        let mut renamed = self.clone();
        renamed.parameters.clear();
        classes.contains(&self.classes.len())
            && (self.exposure.is_none() || self.family.is_count())
            && (self.intercept || self.width() > 0)
            && renamed.name_parameters().is_ok()
            && renamed.parameters == self.parameters
    }
}

/// Draws laid out for matrix products.
struct Posterior {
    intercept: bool,
    /// The linear predictors of a row, and the draws of each.
    shape: (usize, usize),
    /// A row for each term, holding all draws for each linear predictor in turn.
    coefficients: Array2<f64>,
    predictive: Predictive,
}

impl Posterior {
    fn new(encoding: &Encoding, draws: &Draws) -> Result<Self, Error> {
        let refuse = |cause: String| Error::Options(format!("cannot predict: {cause}"));
        if !encoding.is_coherent() {
            return Err(refuse(
                "the model's description is damaged; fit it again".into(),
            ));
        }
        let pooled = |name: &str| {
            let values = draws.pooled(name).filter(|values| !values.is_empty());
            let values = values.filter(|values| values.iter().all(|value| value.is_finite()));
            values.ok_or_else(|| refuse(format!("the draws of {name:?} are absent or not finite")))
        };
        let terms = usize::from(encoding.intercept) + encoding.width();
        let (groups, count) = (
            encoding.linear_predictors(),
            pooled(&encoding.parameters[0])?.len(),
        );
        let mut coefficients = Vec::with_capacity(terms * groups * count);
        for term in 0..terms {
            for group in 0..groups {
                coefficients.extend(pooled(&encoding.parameters[group * terms + term])?);
            }
        }
        let extra = match encoding.family.extra() {
            Some(_) => pooled(&encoding.parameters[groups * terms])?.to_vec(),
            None => Vec::new(),
        };
        if extra.iter().any(|&value| value <= 0.0) {
            return Err(refuse(
                "a draw of sigma or the dispersion is not positive".into(),
            ));
        }
        Ok(Self {
            intercept: encoding.intercept,
            shape: (groups, count),
            coefficients: Array2::from_shape_vec((terms, groups * count), coefficients)
                .map_err(|cause| refuse(cause.to_string()))?,
            predictive: Predictive::new(encoding.family, extra),
        })
    }

    /// Calls `each` with every row's number and its linear predictors by draws. `None` is overflow.
    fn map_rows<T: Send>(
        &self,
        table: &Table,
        encoded: &Encoded<'_>,
        each: impl Fn(usize, ArrayView2<'_, f64>) -> Option<T> + Sync,
    ) -> Result<Vec<T>, Error> {
        let (terms, cells) = self.coefficients.dim();
        let block = (BLOCK_CELLS / cells).clamp(8, 64);
        let mut results: Vec<Option<T>> = (0..encoded.rows()).map(|_| None).collect();
        let blocks = results.par_chunks_mut(block).enumerate();
        blocks.for_each(|(index, results)| {
            let mut design = Array2::zeros((results.len(), terms));
            for (row, mut out) in (index * block..).zip(design.rows_mut()) {
                let out = out.as_slice_mut().expect("a new array is row-major");
                let (constant, predictors) = out.split_at_mut(usize::from(self.intercept));
                constant.fill(1.0);
                encoded.fill(row, predictors);
            }
            let mut etas = design.dot(&self.coefficients);
            let rows = (index * block..).zip(etas.axis_iter_mut(Axis(0)));
            for ((row, mut eta), result) in rows.zip(results) {
                if let Some(offsets) = &encoded.observations.offsets {
                    eta += offsets[row];
                }
                if eta.fold(true, |finite, value| finite & value.is_finite()) {
                    let eta = eta.to_shape(self.shape).expect("the sizes agree");
                    *result = each(row, eta.view());
                }
            }
        });
        let problem = "the prediction overflows; check the row's values and their units";
        (results.into_iter().zip(encoded.kept.iter()))
            .map(|(result, row)| result.ok_or_else(|| Error::at(table, row, problem.into())))
            .collect()
    }
}
