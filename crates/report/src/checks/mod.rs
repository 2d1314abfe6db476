//! A model against its data: replicated data, and the calibration of leave-one-out predictions.

mod calibration;
mod replicates;

use diagnostics::loo::smooth;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Slice};

use super::Mismatch;
use super::frame::escape;

/// The replicated data sets that a check keeps.
const KEPT: usize = 200;

/// What kind of thing a response is, which decides how it is drawn.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Form {
    /// Any number.
    Numbers,
    /// Whole numbers from 0.
    Counts,
    /// Indices into these names, from 0.
    Classes(Vec<String>),
    /// Times, of which those marked are known only to be longer. Replicates are never censored.
    Censored(Vec<bool>),
}

/// What the other rows predict of one.
#[derive(Clone, Debug)]
struct Forecast {
    /// The probability of a smaller value, with ties broken evenly. It is uniform if the model is right.
    level: f64,
    median: f64,
    /// For classes, the probability of each.
    chances: Vec<f64>,
}

/// One response beside what a fit makes of it, for [`Page::checks`](crate::Page::checks).
///
/// ```
/// use report::diagnostics::ndarray::Array2;
/// use report::{Check, Form};
///
/// // The model says N(0, 1) at every draw, but the data have an sd of 3.
/// let mut rng = mc_core::Stream::new(1, 0);
/// let y: Vec<f64> = (0..200).map(|_| 3.0 * rng.normal()).collect();
/// let replicates = Array2::from_shape_fn((200, 500), |_| rng.normal());
/// let log_likelihoods = Array2::from_shape_fn((200, 500), |(row, _)| -0.5 * y[row] * y[row] - 0.919);
/// let check = Check::new("y", Form::Numbers, y, replicates.view(), log_likelihoods.view())?;
/// assert!(!check.is_calibrated() && check.coverage() < 0.5);
/// # Ok::<(), report::Mismatch>(())
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    name: String,
    form: Form,
    observed: Vec<f64>,
    /// Rows by data sets.
    replicates: Array2<f64>,
    forecasts: Vec<Forecast>,
    /// The rows whose weights failed.
    rough: usize,
    /// The number of rows of which these are a sample, if they are not all.
    pub sampled_from: Option<usize>,
}

impl Check {
    /// The check of `observed`, given new data and the whole log likelihoods, each as rows by posterior draws.
    ///
    /// # Errors
    /// If the shapes differ, there is no row or no draw, or a class has no name.
    pub fn new(
        name: &str,
        form: Form,
        observed: Vec<f64>,
        replicates: ArrayView2<'_, f64>,
        log_likelihoods: ArrayView2<'_, f64>,
    ) -> Result<Self, Mismatch> {
        let suits = match &form {
            Form::Classes(names) => observed
                .iter()
                .all(|y| (0.0..names.len() as f64).contains(y)),
            Form::Censored(marks) => marks.len() == observed.len(),
            Form::Numbers | Form::Counts => true,
        };
        let agree =
            replicates.dim() == log_likelihoods.dim() && replicates.nrows() == observed.len();
        if !(suits && agree) || replicates.is_empty() {
            return Err(Mismatch);
        }
        let gap = replicates.ncols().div_ceil(KEPT) as isize;
        let mut check = Self {
            name: name.into(),
            replicates: replicates
                .slice_axis(Axis(1), Slice::new(0, None, gap))
                .to_owned(),
            forecasts: Vec::new(),
            rough: 0,
            sampled_from: None,
            form,
            observed,
        };
        // Ties are broken by multiples of the golden ratio. One fixed random sequence would bring its own chance
        // unevenness to every check.
        let golden = (5.0_f64.sqrt() - 1.0) / 2.0;
        for row in 0..check.observed.len() {
            let forecast = check.forecast(
                row,
                replicates.row(row),
                log_likelihoods.row(row),
                (golden * (row + 1) as f64).fract(),
            );
            check.forecasts.push(forecast);
        }
        Ok(check)
    }

    fn is_censored(&self, row: usize) -> bool {
        matches!(&self.form, Form::Censored(marks) if marks[row])
    }

    fn forecast(
        &mut self,
        row: usize,
        new: ArrayView1<'_, f64>,
        fits: ArrayView1<'_, f64>,
        chance: f64,
    ) -> Forecast {
        let least = fits.fold(f64::INFINITY, |least, own| own.min(least));
        let mut weights: Vec<f64> = fits
            .iter()
            .map(|own| (least - own).exp().min(1.0))
            .collect();
        let smoothed = smooth(&mut weights, 1.0);
        self.rough += usize::from(!smoothed.is_reliable);
        let shares = weights.iter().map(|weight| weight / smoothed.total);
        let mut pairs: Vec<(f64, f64)> = new.iter().copied().zip(shares).collect();
        let y = self.observed[row];
        let mass = |holds: &dyn Fn(f64) -> bool| -> f64 {
            pairs
                .iter()
                .filter(|own| holds(own.0))
                .map(|own| own.1)
                .sum()
        };
        let below = mass(&|x| x < y);
        let span = if self.is_censored(row) {
            1.0 - below
        } else {
            mass(&|x| x == y)
        };
        // The observation is one more draw, or its level could take only as many values as there are draws.
        let own = smoothed.ess.recip();
        let level = (below + chance * (span + own)) / (1.0 + own);
        let mut chances = Vec::new();
        if let Form::Classes(names) = &self.form {
            chances.extend((0..names.len()).map(|class| mass(&|x| x == class as f64)));
            if let [first, second] = &mut chances[..] {
                // With two classes the likelihood gives both, without the noise of replicates.
                let seen: f64 = pairs
                    .iter()
                    .zip(fits)
                    .map(|(own, fit)| own.1 * fit.exp())
                    .sum();
                *second = if y == 1.0 { seen } else { 1.0 - seen };
                *first = 1.0 - *second;
            }
        }
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = 0.5;
        let median = pairs.iter().find(|own| {
            left -= own.1;
            left <= 0.0
        });
        Forecast {
            level,
            median: median.map_or(f64::NAN, |own| own.0),
            chances,
        }
    }

    /// The share of the rows that lie within their 90% leave-one-out intervals.
    pub fn coverage(&self) -> f64 {
        let within = |own: &&Forecast| (0.05..=0.95).contains(&own.level);
        self.forecasts.iter().filter(within).count() as f64 / self.forecasts.len() as f64
    }

    /// Whether the leave-one-out predictions keep within the bands that a right model leaves about once in a hundred
    /// times each.
    pub fn is_calibrated(&self) -> bool {
        calibration::levels_hold(self) && calibration::chances_hold(self)
    }

    fn describe(&self) -> String {
        let mut text = String::from(if self.is_calibrated() {
            "The leave-one-out predictions are calibrated, as far as these rows can tell."
        } else {
            "<span class=\"flag\">▲ The leave-one-out predictions are not calibrated.</span>"
        });
        if !matches!(self.form, Form::Classes(_)) {
            text += &format!(
                " Their 90% intervals hold {:.0}% of the rows.",
                100.0 * self.coverage()
            );
        }
        if let Some(all) = self.sampled_from {
            text += &format!(
                " The plots show a sample of {} of the {all} rows.",
                self.observed.len()
            );
        }
        if self.rough > 0 {
            text += &format!(
                " For {} of the rows the prediction is rough, and looks better than it is.",
                self.rough
            );
        }
        text
    }
}

pub(super) fn section(checks: &[Check]) -> String {
    if checks.is_empty() {
        return String::new();
    }
    let mut html = String::from(
        "<h2>Does the model fit?</h2><p class=\"aside\">The data are black, and blue is what the fitted model would \
         give. In a calibration plot each row is predicted from the others, and a right model keeps within the band or \
         near the diagonal.</p>",
    );
    for check in checks {
        html += &format!(
            "<section class=\"parameter\"><h3>{}</h3><small>{}</small><div class=\"plots three\">{}{}{}</div></section>\n",
            escape(&check.name),
            check.describe(),
            replicates::plot(check),
            calibration::levels(check),
            calibration::predictions(check),
        );
    }
    html
}
