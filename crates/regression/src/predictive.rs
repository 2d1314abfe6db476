//! One row's posterior predictive distribution, from the draws of its linear predictors.

use mc_core::special::normal_quantile;
use mc_core::{Draws, Stream};
use models::AnyLikelihood;
use ndarray::{Array2, ArrayView2, Axis, aview1};
use serde::{Deserialize, Deserializer, Serialize};

use crate::families::Rules;

/// The probability on each side of an interval.
pub(crate) const TAIL: f64 = 0.05;
/// New observations simulated for a row, unless there are more draws.
const SIMULATIONS: usize = 4000;
/// The kurtosis of the exponential law. Draws with less have no tail that could upset their mean, and are spared the
/// sorting that it takes to judge one.
const SHORT_TAILED: f64 = 9.0;

/// A posterior mean, and the 90% interval about it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The posterior mean. It is NaN, and null in JSON, if the draws' tail is too long to support one.
    #[serde(deserialize_with = "nan_for_null")]
    pub mean: f64,
    /// Its Monte Carlo standard error. Absent with the mean, or if there is only one draw.
    pub mcse: Option<f64>,
    /// The 5% and 95% quantiles.
    pub interval: [f64; 2],
}

fn nan_for_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
}

/// What a model says of one row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Prediction {
    /// For every family but softmax and ordinal.
    Value {
        /// The response's expectation; for logistic, the event's probability.
        expected: Expected,
        /// The 5% and 95% quantiles of a new observation; for logistic, each is 0 or 1.
        observation: [f64; 2],
    },
    /// For softmax and ordinal, in the order of [`Encoding::classes`](crate::Encoding::classes).
    Classes {
        /// Each class's probability.
        probabilities: Vec<Expected>,
        /// The index of the class with the largest mean probability.
        likeliest: usize,
    },
}

impl Prediction {
    /// That of the `chances` of each class in each draw.
    pub(crate) fn of_classes(chances: &Array2<f64>) -> Option<Self> {
        let probabilities = chances
            .outer_iter()
            .map(|p| Expected::of(p.to_vec()))
            .collect::<Option<Vec<_>>>()?;
        let likeliest = (0..probabilities.len())
            .max_by(|&a, &b| probabilities[a].mean.total_cmp(&probabilities[b].mean))?;
        Some(Self::Classes {
            probabilities,
            likeliest,
        })
    }

    /// A share of trials, in units in which all of them are `whole`.
    pub(crate) fn scale(&mut self, whole: f64, is_count: bool) {
        if let Self::Value {
            expected,
            observation,
        } = self
        {
            let figures = [&mut expected.mean]
                .into_iter()
                .chain(&mut expected.mcse)
                .chain(&mut expected.interval);
            figures.for_each(|figure| *figure *= whole);
            *observation = observation.map(|end| {
                if is_count {
                    (end * whole).round()
                } else {
                    end * whole
                }
            });
        }
    }
}

impl Expected {
    /// That of the draws `values`, unless their mean overflows.
    pub(crate) fn of(values: Vec<f64>) -> Option<Self> {
        let mean = Some(mean(&values)).filter(|mean| mean.is_finite())?;
        Some(Self {
            mean,
            mcse: batch_error(&values, mean),
            interval: interval(values),
        })
    }

    /// As [`of`](Self::of), for values that have no bound. The mean is withheld where a parameter's would be.
    pub(crate) fn of_unbounded(values: Vec<f64>) -> Option<Self> {
        let is_supported = Self::supported_mean(&values).is_some();
        let mut expected = Self::of(values)?;
        if !is_supported {
            (expected.mean, expected.mcse) = (f64::NAN, None);
        }
        Some(expected)
    }

    /// The mean of the draws `values`, unless their tail is too long for one.
    pub(crate) fn supported_mean(values: &[f64]) -> Option<f64> {
        let centre = mean(values);
        let size = furthest(values, centre);
        let squares = ((&aview1(values) - centre) / size).pow2();
        if squares.dot(&squares) * values.len() as f64 > SHORT_TAILED * squares.sum().powi(2) {
            let chain = (&aview1(values) / size).insert_axis(Axis(1));
            diagnostics::summarize(&Draws::new(["mean"], vec![chain]).ok()?).parameters[0].mean?;
        }
        Some(centre)
    }
}

/// A unit in which the powers of distances from `centre` cannot overflow.
fn furthest(values: &[f64], centre: f64) -> f64 {
    values.iter().fold(f64::MIN_POSITIVE, |most, value| {
        (value - centre).abs().max(most)
    })
}

/// The standard error of the mean `centre` of correlated `values`, from the means of √n batches.
fn batch_error(values: &[f64], centre: f64) -> Option<f64> {
    let length = values.len().isqrt().max(1);
    let means = Vec::from_iter(values.chunks_exact(length).map(mean));
    let size = furthest(&means, centre);
    let squares: f64 = means
        .iter()
        .map(|mean| ((mean - centre) / size).powi(2))
        .sum();
    (means.len() > 1).then(|| {
        size * (squares / (means.len() - 1) as f64 * length as f64 / values.len() as f64).sqrt()
    })
}

/// What new observations are simulated from. Every row meets the same noise, so that its prediction does not depend
/// on its place in the table.
pub(crate) struct Noise {
    /// The draws of the positive extra parameters, a row for each: `sigma`, say, or the gaps between cuts.
    pub(crate) extras: Array2<f64>,
    /// Their logarithms, as the likelihood takes them.
    pub(crate) log_extras: Array2<f64>,
    pub(crate) likelihood: AnyLikelihood,
    /// A standard normal for each simulation. Each draw serves equally often.
    pub(crate) normals: Vec<f64>,
}

impl Noise {
    pub(crate) fn new(likelihood: AnyLikelihood, log_extras: Array2<f64>) -> Self {
        let draws = log_extras.ncols();
        // Multiples of the golden ratio cover (0, 1) more evenly than random numbers.
        let golden = (5.0_f64.sqrt() - 1.0) / 2.0;
        let normals = (1..=SIMULATIONS.next_multiple_of(draws))
            .map(|index| normal_quantile((golden * index as f64).fract()));
        Self {
            extras: log_extras.exp(),
            log_extras,
            likelihood,
            normals: normals.collect(),
        }
    }

    /// Writes the likelihood's arguments at one `draw` of a row's linear predictors `eta`.
    pub(crate) fn arguments(&self, eta: ArrayView2<'_, f64>, draw: usize, at: &mut Vec<f64>) {
        at.clear();
        at.extend(eta.column(draw).iter().chain(self.log_extras.column(draw)));
    }

    /// The interval of new responses that the likelihood draws.
    pub(crate) fn simulate(&self, eta: ArrayView2<'_, f64>, trials: f64) -> Option<[f64; 2]> {
        let (mut rng, mut at) = (Stream::new(0, 0), Vec::new());
        let draws = (0..eta.ncols())
            .cycle()
            .take(self.normals.len())
            .map(|draw| {
                self.arguments(eta, draw, &mut at);
                Some(self.likelihood.draw(&at, trials, &mut rng)).filter(|value| !value.is_nan())
            });
        Some(interval(draws.collect::<Option<_>>()?))
            .filter(|ends| ends.iter().all(|end| end.is_finite()))
    }

    /// The prediction of a family whose response is a number without bound, and which has an extra parameter.
    pub(crate) fn predict_number(
        &self,
        rules: &dyn Rules,
        eta: ArrayView2<'_, f64>,
    ) -> Option<Prediction> {
        let means = eta
            .iter()
            .zip(self.extras.row(0))
            .map(|(&eta, &extra)| rules.mean(eta, extra));
        Some(Prediction::Value {
            expected: Expected::of_unbounded(means.collect::<Option<_>>()?)?,
            observation: self.simulate(eta, 1.0)?,
        })
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    aview1(values).sum() / values.len() as f64
}

/// Order statistics, not interpolated, so that counts stay whole.
pub(crate) fn interval(mut values: Vec<f64>) -> [f64; 2] {
    let outside = (TAIL * values.len() as f64) as usize;
    [outside, values.len() - 1 - outside]
        .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
