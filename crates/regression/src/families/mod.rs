//! The families of regression. Each is one file, and one row of [`TABLE`].

mod binomial;
mod counts;
mod dispersion;
mod linear;
mod logistic;
mod negative_binomial;
mod ordinal;
mod poisson;
mod positive;
mod softmax;
mod student;

use diagnostics::Problem;
use models::{AnyLikelihood, Collapsed, Glm, LogNormal, Observations};
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::predictive::{Noise, Prediction};
use dispersion::Dispersion;
pub(crate) use linear::judge_noise;
pub(crate) use ordinal::anchor;

/// The likelihood of a response given its linear predictor η.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Family {
    /// A response with two values, whose event has probability 1 / (1 + exp(-η)).
    Logistic,
    /// A number that is normal about η, with an unknown sd `sigma`.
    Linear,
    /// A count whose mean and variance are μ = exposure × exp(η).
    Poisson,
    /// A count with that mean, and variance μ + μ² / `dispersion`.
    NegativeBinomial,
    /// A class k, with probability proportional to exp(ηₖ). The first class has η = 0.
    Softmax,
    /// Successes out of trials, each with the probability 1 / (1 + exp(-η)).
    Binomial,
    /// An ordered class, with P(y ≤ k) = 1 / (1 + exp(η - `cut[k]`)) and no intercept.
    Ordinal,
    /// η plus `sigma` times Student's t with `nu` degrees of freedom.
    StudentT,
    /// A positive number with mean μ = exp(η) and variance μ² / `shape`.
    Gamma,
    /// A positive number, perhaps censored, whose logarithm is normal about η with the sd `sigma`.
    Lognormal,
    /// A time, perhaps censored, with P(Y > y) = exp(-(y / exp(η))^`shape`).
    Weibull,
}

/// Each family with its name, the kind of its response, the names of any positive parameters that follow the
/// coefficients, and its rules.
type Row = (
    Family,
    &'static str,
    Response,
    &'static [&'static str],
    &'static dyn Rules,
);

#[rustfmt::skip]
const TABLE: [Row; 11] = [
    (Family::Logistic, "logistic", Response::Event, &[], &logistic::Logistic),
    (Family::Linear, "linear", Response::Number, &["sigma"], &linear::Linear),
    (Family::Poisson, "poisson", Response::Count, &[], &poisson::Poisson),
    (Family::NegativeBinomial, "negative-binomial", Response::Count, &["dispersion"], &negative_binomial::NegativeBinomial),
    (Family::Softmax, "softmax", Response::Class, &[], &softmax::Softmax),
    (Family::Binomial, "binomial", Response::Successes, &[], &binomial::Binomial),
    (Family::Ordinal, "ordinal", Response::Rank, &[], &ordinal::Ordinal),
    (Family::StudentT, "student-t", Response::Number, &["sigma", "nu"], &student::StudentT),
    (Family::Gamma, "gamma", Response::Positive, &["shape"], &positive::Gamma),
    (Family::Lognormal, "lognormal", Response::Positive, &["sigma"], &positive::Lognormal),
    (Family::Weibull, "weibull", Response::Positive, &["shape"], &positive::Weibull),
];

/// What a family's response is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    /// One of two values, of which the second is the event.
    Event,
    /// One of several values, each but the first with a linear predictor of its own.
    Class,
    /// Any number.
    Number,
    /// A whole number from 0, which may have an exposure.
    Count,
    /// The successes in each row's trials, or their share.
    Successes,
    /// One of several values that have an order.
    Rank,
    /// A positive number.
    Positive,
}

impl Family {
    /// Every family.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.0)
    }

    fn row(self) -> Row {
        TABLE
            .into_iter()
            .find(|row| row.0 == self)
            .expect("every family has a row")
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.row().1
    }

    /// What its response is.
    pub fn response(self) -> Response {
        self.row().2
    }

    /// The names of the positive parameters that follow the coefficients.
    pub(crate) fn extras(self) -> &'static [&'static str] {
        self.row().3
    }

    pub(crate) fn rules(self) -> &'static dyn Rules {
        self.row().4
    }

    pub(crate) fn is_count(self) -> bool {
        self.response() == Response::Count
    }

    pub(crate) fn has_classes(self) -> bool {
        matches!(
            self.response(),
            Response::Event | Response::Class | Response::Rank
        )
    }

    /// Whether its times may be censored.
    pub(crate) fn is_censored(self) -> bool {
        self.response() == Response::Positive && self.rules().censors()
    }
}

/// Where a table's linear predictor lies, and how widely.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    /// The origin and unit of the sampler's coordinates. The unit is also the prior median of any extra parameter.
    pub(crate) origin: f64,
    pub(crate) unit: f64,
    /// The linear predictor of a model with only an intercept.
    pub(crate) centre: f64,
    /// The size of a large effect, to which the default prior is scaled.
    pub(crate) reach: f64,
}

impl Location {
    /// That of log odds, or of a log rate, about 0.
    const LOGARITHMIC: Self = Self {
        origin: 0.0,
        unit: 1.0,
        centre: 0.0,
        reach: 1.0,
    };
}

/// All that sets one family apart.
pub(crate) trait Rules: Sync {
    /// The likelihood, for so many `classes` and with `extra` as the prior of any extra parameter.
    fn likelihood(&self, classes: usize, extra: LogNormal) -> AnyLikelihood;

    /// The same, in the form that suits a fit to `observations` best.
    fn likelihood_of(
        &self,
        observations: &Observations,
        classes: usize,
        extra: LogNormal,
    ) -> AnyLikelihood {
        let _ = observations;
        self.likelihood(classes, extra)
    }

    /// The default prior of the extra parameter at `place`, if that of the `first` is as given.
    fn extra_prior(&self, place: usize, first: LogNormal) -> LogNormal {
        let _ = place;
        first
    }

    /// Whether the likelihood takes a negative response for a censored one.
    fn censors(&self) -> bool {
        false
    }

    /// What the exponential of a coefficient is, if it means something.
    fn ratio(&self) -> Option<&'static str> {
        None
    }

    /// The check of the variance, if the mean fixes that.
    fn dispersion(&self) -> Option<Dispersion> {
        None
    }

    /// Where the linear predictor lies, or what is wrong with the response.
    fn locate(&self, observations: &Observations, intercept: bool) -> Result<Location, String>;

    /// One row's prediction, from `eta` as linear predictors by draws. There is none if it overflows.
    fn predict(&self, eta: ArrayView2<'_, f64>, noise: &Noise, trials: f64) -> Option<Prediction>;

    /// For a response that is a number, its expectation given the linear predictor and the first extra parameter.
    fn mean(&self, eta: f64, extra: f64) -> Option<f64>;

    /// The exact sampler, if the coefficients can be integrated out.
    fn collapse(&self, model: &Glm, extra: LogNormal) -> Option<Result<Collapsed, models::Error>> {
        let _ = (model, extra);
        None
    }

    /// What the residuals at `mode` say against this family. The posterior has the covariance `root` `root`ᵀ there.
    fn check(
        &self,
        model: &Glm,
        names: &[String],
        mode: &[f64],
        root: &Array2<f64>,
    ) -> Option<Problem> {
        self.dispersion()?.check(model, names, mode, root)
    }

    /// What a reader should know of the `draws` of the extra parameter `name`.
    fn remark(&self, name: &str, draws: &[f64]) -> Option<String> {
        let _ = (name, draws);
        None
    }
}

/// The sum of `term` over the rows, each counted as its weight says.
pub(crate) fn total(observations: &Observations, term: impl Fn(usize) -> f64) -> f64 {
    (0..observations.responses.len())
        .map(|row| observations.weight(row) * term(row))
        .sum()
}

fn mean_offset(observations: &Observations) -> f64 {
    let sum =
        |_| total(observations, |row| observations.offset(row)) / total(observations, |_| 1.0);
    observations.offsets.as_ref().map_or(0.0, sum)
}
