//! Predictions for new rows, and the score on held-out rows.

use std::fmt;

use formats::Table;
use mc_core::Draws;
use models::{AnyLikelihood, LogNormal};
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::encoding::Encoded;
use crate::families::total;
use crate::predictive::{Noise, Prediction, mean};
use crate::{Encoding, Error, Response};

/// About how many linear predictors a thread holds at once.
const BLOCK_CELLS: usize = 1 << 17;

/// How well a model predicts rows that it was not fitted to. Smaller is better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// What is measured.
    pub metric: Loss,
    /// Its value.
    pub value: f64,
    /// The error from having only these rows; absent unless they count for more than one.
    pub standard_error: Option<f64>,
    /// The mean of minus the log posterior predictive density, which judges the whole predictive law and so compares
    /// families.
    pub log_loss: f64,
    /// Its error, like `standard_error`.
    pub log_loss_error: Option<f64>,
    /// The rows in use.
    pub rows: usize,
    /// The rows left out for a missing cell.
    pub dropped_rows: usize,
}

/// A loss averaged over rows, each counted as often as its weight says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// For classes: the mean of -ln E\[p(y | θ)\].
    LogLoss,
    /// For numbers and counts: the root of the mean of (y - E\[μ\])².
    Rmse,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_error = |value: f64, error: Option<f64>| match error.filter(|&error| error > 0.0) {
            Some(error) => {
                let places = (1.0 - error.log10().floor()).max(0.0) as usize;
                format!("{value:.places$} ± {error:.places$}")
            }
            None => format!("{value} (too few different rows for an error)"),
        };
        write!(
            f,
            "Held-out log-loss on {} rows: {}",
            self.rows,
            with_error(self.log_loss, self.log_loss_error)
        )?;
        if self.metric == Loss::Rmse {
            write!(f, "; RMSE {}", with_error(self.value, self.standard_error))?;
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
        let made = posterior.map_rows(&table, &encoded, |_, eta| {
            self.family.rules().predict(eta, &posterior.noise)
        })?;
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

    /// The log-loss, and for numbers the RMSE too, on the rows of `table`.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the response or the weights are absent or unusable.
    pub fn score(&self, draws: &Draws, table: &Table, drop_missing: bool) -> Result<Score, Error> {
        let posterior = Posterior::new(self, draws)?;
        let table = table.with_zero_features(self.column_names());
        let encoded = self.held_out(&table, drop_missing)?;
        let observed = &encoded.observations;
        let rules = self.family.rules();
        let log_extra: Vec<f64> = posterior
            .noise
            .extra
            .iter()
            .map(|extra| extra.ln())
            .collect();
        let losses = posterior.map_rows(&table, &encoded, |row, eta| {
            let response = observed.responses[row];
            let means: Option<Vec<f64>> = eta.iter().map(|&eta| rules.mean(eta)).collect();
            let square = means.map(|means| (response - mean(&means)).powi(2));
            let log_loss = posterior.log_loss(eta, &log_extra, response);
            (log_loss + square.unwrap_or(0.0))
                .is_finite()
                .then_some((log_loss, square))
        })?;
        // The mean of the rows' losses, and its standard error.
        let average = |losses: &[f64]| {
            let count = total(observed, |_| 1.0);
            let mean = total(observed, |row| losses[row]) / count;
            // Relative to the largest, so that fourth powers of the response cannot overflow.
            let size = losses
                .iter()
                .fold(f64::MIN_POSITIVE, |most, loss| loss.abs().max(most));
            let spread = total(observed, |row| ((losses[row] - mean) / size).powi(2)) / count;
            (
                mean,
                (count > 1.0).then(|| size * (spread / (count - 1.0)).sqrt()),
            )
        };
        let (log_losses, squares): (Vec<_>, Vec<_>) = losses.into_iter().unzip();
        let (log_loss, log_loss_error) = average(&log_losses);
        let (metric, value, standard_error) =
            match squares.into_iter().collect::<Option<Vec<f64>>>() {
                None => (Loss::LogLoss, log_loss, log_loss_error),
                Some(squares) => {
                    let (square, error) = average(&squares);
                    (
                        Loss::Rmse,
                        square.sqrt(),
                        error.map(|error| 0.5 * error / square.sqrt().max(f64::MIN_POSITIVE)),
                    )
                }
            };
        Ok(Score {
            metric,
            value,
            standard_error,
            log_loss,
            log_loss_error,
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
        let classes = match self.family.response() {
            Response::Event => 2..=2,
            Response::Class => 2..=usize::MAX,
            Response::Number | Response::Count => 0..=0,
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
    noise: Noise,
    likelihood: AnyLikelihood,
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
        let terms = encoding.terms();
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
            noise: Noise::new(count, extra),
            // The prior plays no part in a row's likelihood.
            likelihood: encoding
                .family
                .rules()
                .likelihood(encoding.classes.len(), LogNormal::new(1.0, 1.0)?),
        })
    }

    /// Minus the log of the mean likelihood of `response`, over the draws in `eta` and `log_extra`.
    fn log_loss(&self, eta: ArrayView2<'_, f64>, log_extra: &[f64], response: f64) -> f64 {
        let mut at = vec![0.0; eta.nrows() + self.likelihood.extras()];
        let mut unused = at.clone();
        let loss = |draw: usize| {
            at.iter_mut()
                .zip(eta.column(draw).iter().chain(log_extra.get(draw)))
                .for_each(|(at, value)| *at = *value);
            self.likelihood.row(response, &at, &mut unused)
        };
        let losses: Vec<f64> = (0..eta.ncols()).map(loss).collect();
        let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
        let share =
            losses.iter().map(|loss| (least - loss).exp()).sum::<f64>() / losses.len() as f64;
        least - share.ln() + self.likelihood.constant(response)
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
