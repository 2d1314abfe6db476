//! An answer with its error.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::EstimateError;
use crate::special::student_quantile;

/// A Monte Carlo answer with its error. Read `caution` before trusting either.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard deviation over repeated runs.
    pub standard_error: f64,
    /// The draws behind it.
    pub draws: u64,
    /// How well the standard error is itself known: the degrees of freedom of the interval's Student law.
    pub degrees_of_freedom: f64,
    /// What speaks against it, if anything.
    pub caution: Option<Caution>,
}

/// A reason to distrust an [`Estimate`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Caution {
    /// Too few draws make up the variance, such as under 10 for a mean (30 in a long run): an event is rare, or the tail is heavy.
    #[error(
        "a handful of draws decide the error, so it may be far too small; draw more, or use importance sampling"
    )]
    FewDrawsMatter,
    /// The largest terms fall off too slowly for an average to settle.
    #[error(
        "the tail is too heavy (Pareto k = {pareto_k:.2}), so the error may be far too small; use a wider proposal"
    )]
    HeavyTail {
        /// The tail's shape. The variance is infinite from 0.5 on, and the mean from 1.
        pareto_k: f64,
    },
    /// The draws ran out before the error was as small as asked. The error stated is still right.
    #[error("the limit on draws came before the error wanted")]
    NotReached,
}

impl Estimate {
    /// The estimate whose sampling variance is `variance_per_draw` / `draws`.
    pub(crate) fn new(
        value: f64,
        variance_per_draw: f64,
        draws: u64,
    ) -> Result<Self, EstimateError> {
        if !(value.is_finite() && variance_per_draw.is_finite()) {
            return Err(EstimateError::NotFinite);
        }
        let standard_error = (variance_per_draw.max(0.0) / draws as f64).sqrt();
        Ok(Self {
            value,
            standard_error,
            draws,
            degrees_of_freedom: draws.saturating_sub(1).max(1) as f64,
            caution: None,
        })
    }

    /// The 95% confidence interval.
    pub fn interval(&self) -> (f64, f64) {
        self.interval_at(0.95)
    }

    /// The confidence interval at `level`, between 0 and 1: the value ± Student's quantile times the error.
    pub fn interval_at(&self, level: f64) -> (f64, f64) {
        let reach =
            student_quantile(0.5 + 0.5 * level, self.degrees_of_freedom) * self.standard_error;
        (self.value - reach, self.value + reach)
    }

    /// The draws in all that would bring the standard error to `wanted`: n (error / wanted)². Absent unless
    /// `wanted` is positive. Stratified and Sobol points need fewer.
    pub fn draws_for(&self, wanted: f64) -> Option<u64> {
        let factor = (self.standard_error / wanted).powi(2);
        (wanted > 0.0).then(|| (self.draws as f64 * factor).round() as u64)
    }

    /// The estimate of `factor` times the quantity.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            standard_error: self.standard_error * factor.abs(),
            ..self
        }
    }
}

/// Shows the error to two digits and the value to the same place, as in `3.1408 ± 0.0016` or
/// `(9.871 ± 0.082)e-10`, and then any caution.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lead = self.value.abs().max(self.standard_error).log10().floor();
        let exponent = if (-4.0..7.0).contains(&lead) || !lead.is_finite() {
            0
        } else {
            lead as i32
        };
        let (value, error) = (
            self.value / 10.0_f64.powi(exponent),
            self.standard_error / 10.0_f64.powi(exponent),
        );
        let places = (1.0 - error.log10().floor()).clamp(0.0, 17.0) as usize;
        match exponent {
            _ if error == 0.0 => write!(f, "{} ± 0", self.value),
            0 => write!(f, "{value:.places$} ± {error:.places$}"),
            _ => write!(f, "({value:.places$} ± {error:.places$})e{exponent}"),
        }?;
        self.caution
            .iter()
            .try_for_each(|caution| write!(f, " ({caution})"))
    }
}
