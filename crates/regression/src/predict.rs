//! Predictions for new rows, and the score on held-out rows.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use formats::Table;
use mc_core::Draws;
use serde::{Deserialize, Serialize};

use crate::encoding::{Encoded, Members};
use crate::posterior::Posterior;
use crate::predictive::{Expected, Prediction, mean};
use crate::{Encoding, Error, Grouping, Response};

/// With fewer effective draws, the logarithm of a mean density is too low by a twentieth or more.
const FEWEST_DRAWS: f64 = 10.0;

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
    /// If the formula transforms the response, the log-loss of its column as it is in the table. That is the one to
    /// compare with other transforms and families.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untransformed_log_loss: Option<f64>,
    /// The rows whose density rests on under ten draws, as a precise row's does in a new level. If there are any, the
    /// log-loss is likely too high.
    #[serde(default)]
    pub unreliable_rows: usize,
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
        if let Some(loss) = self.untransformed_log_loss {
            write!(f, "; log-loss before the response's transform {loss:.3}")?;
        }
        if self.unreliable_rows > 0 {
            let count = self.unreliable_rows;
            write!(
                f,
                "; do not trust the log-loss, since {count} rows rest on under ten draws"
            )?;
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
    /// A level of a grouping that the fit never saw gets a fresh effect. With very many levels, the draws must be a
    /// fit's [`joint_draws`](crate::Fit::joint_draws). The [crate docs](crate) have an example.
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
        let made = posterior.map_rows(&table, &encoded, |row, eta| {
            let trials = encoded.observations.trials(row);
            let mut prediction = self.family.rules().predict(eta, &posterior.noise, trials)?;
            prediction.scale(
                self.whole_share.unwrap_or(trials),
                self.trials.is_some() && self.whole_share.is_none(),
            );
            Some(prediction)
        })?;
        let mut predictions = vec![None; table.rows()];
        for (row, prediction) in encoded.kept.iter().zip(made) {
            predictions[row] = Some(prediction);
        }
        Ok(predictions)
    }

    /// A sentence for each grouping of which `table` has levels that the fit never saw.
    ///
    /// # Errors
    /// If a column is absent, or a cell is unusable.
    pub fn new_levels(&self, table: &Table, drop_missing: bool) -> Result<Vec<String>, Error> {
        if self.groups.is_empty() {
            return Ok(Vec::new());
        }
        let table = table.with_zero_features(self.column_names());
        let encoded = self.encode(&table, false, drop_missing)?;
        let sentence = |(group, members): (&Grouping, &Members)| {
            let is_new = |level: &u32| *level as usize == group.levels.len();
            let first = table.place(encoded.kept.row(members.levels.iter().position(is_new)?));
            let count = members.levels.iter().filter(|level| is_new(level)).count();
            Some(format!(
                "{count} of {} rows, from {first} on, have a level of {:?} that the fit never saw. Each gets a fresh effect, so its intervals are wider.",
                encoded.rows(),
                group.name()
            ))
        };
        Ok(self
            .groups
            .iter()
            .zip(&encoded.groups)
            .filter_map(sentence)
            .collect())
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
        let total = |term: &dyn Fn(usize) -> f64| {
            (0..encoded.rows())
                .map(|row| observed.repeats(row) * term(row))
                .sum::<f64>()
        };
        let unreliable = AtomicUsize::new(0);
        let losses = posterior.map_rows(&table, &encoded, |row, eta| {
            let extra = |draw: usize| {
                posterior
                    .noise
                    .extras
                    .get((0, draw))
                    .copied()
                    .unwrap_or(f64::NAN)
            };
            let means: Option<Vec<f64>> = eta
                .iter()
                .zip(0..)
                .map(|(&eta, draw)| rules.mean(eta, extra(draw)))
                .collect();
            let whole = self.whole_share.unwrap_or(observed.trials(row));
            // A censored time is not the one that was to be predicted.
            let means = means.filter(|_| self.event.is_none());
            // Nor is there an error of a mean that the draws cannot support.
            let mean = means.and_then(|means| Expected::supported_mean(&means));
            let square = mean.map(|mean| (whole * (observed.responses[row] - mean)).powi(2));
            let logs = posterior.log_likelihoods(eta, observed, row);
            let log_loss = -log_mean_exp(&logs);
            // Unless one draw has this share of the weight, they are worth more than that many.
            let (count, top) = (
                logs.len() as f64,
                logs.iter().copied().fold(f64::MIN, f64::max),
            );
            if FEWEST_DRAWS * (top + log_loss).exp() > count {
                let squares: f64 = logs.iter().map(|log| (2.0 * (log + log_loss)).exp()).sum();
                unreliable.fetch_add(
                    usize::from(count * count < FEWEST_DRAWS * squares),
                    Ordering::Relaxed,
                );
            }
            (log_loss + square.unwrap_or(0.0))
                .is_finite()
                .then_some((log_loss, square))
        })?;
        // The mean of the rows' losses, and its standard error.
        let average = |losses: &[f64]| {
            let count = total(&|_| 1.0);
            let mean = total(&|row| losses[row]) / count;
            // Relative to the largest, so that fourth powers of the response cannot overflow.
            let size = losses
                .iter()
                .fold(f64::MIN_POSITIVE, |most, loss| loss.abs().max(most));
            let spread = total(&|row| ((losses[row] - mean) / size).powi(2)) / count;
            (
                mean,
                (count > 1.0).then(|| size * (spread / (count - 1.0)).sqrt()),
            )
        };
        let (log_losses, squares): (Vec<_>, Vec<_>) = losses.into_iter().unzip();
        let (log_loss, log_loss_error) = average(&log_losses);
        // A censored row's likelihood is a probability, which no transform changes.
        let is_density = |row: usize| self.event.is_none() || observed.responses[row] > 0.0;
        let jacobians = self.log_jacobians(&table, &encoded.kept)?;
        let untransformed_log_loss = jacobians
            .map(|logs| {
                log_loss
                    - total(&|row| if is_density(row) { logs[row] } else { 0.0 }) / total(&|_| 1.0)
            })
            .filter(|loss| loss.is_finite());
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
            untransformed_log_loss,
            unreliable_rows: unreliable.into_inner(),
            rows: encoded.rows(),
            dropped_rows: table.rows() - encoded.rows(),
        })
    }

    fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns(false).map(String::as_str)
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
    pub(crate) fn is_coherent(&self) -> bool {
        let classes = match self.family.response() {
            Response::Event => 2..=2,
            Response::Class => 2..=usize::MAX,
            Response::Rank => 2..=models::Ordinal::MOST_CLASSES,
            Response::Number | Response::Count | Response::Successes | Response::Positive => 0..=0,
        };
        let mut renamed = self.clone();
        renamed.parameters.clear();
        classes.contains(&self.classes.len())
            && (self.exposure.is_none() || self.family.is_count())
            && self.trials.is_some() == (self.family.response() == Response::Successes)
            && (self.event.is_none() || self.family.is_censored())
            && (self.intercept || self.family.response() != Response::Rank)
            && self.groups.iter().all(Grouping::is_coherent)
            && self
                .groups
                .iter()
                .flat_map(|group| &group.products)
                .chain(self.derived.products.values())
                .all(|product| self.derived.holds(product))
            && (self.intercept || self.width() > 0)
            && renamed.name_parameters().is_ok()
            && renamed.parameters == self.parameters
    }
}

fn log_mean_exp(logs: &[f64]) -> f64 {
    let most = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    most + (logs.iter().map(|log| (log - most).exp()).sum::<f64>() / logs.len() as f64).ln()
}
