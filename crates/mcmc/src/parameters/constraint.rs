//! The maps from free coordinates u to constrained values x.

use mc_core::special::logistic;
use serde::{Deserialize, Serialize};

use super::correlation;

/// How far from 1 the sum of a given simplex may be.
const SUM_TOLERANCE: f64 = 1e-8;

/// The set that a parameter lives in, and so its map from free coordinates u.
///
/// Log Jacobians are computed from u, so they stay accurate where x has rounded to its bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Constraint {
    /// Any number: x = u.
    Real,
    /// Above zero: x = exp u.
    Positive,
    /// Between a and b: x = a + (b - a) logistic u. If one bound is infinite, x lies exp u from
    /// the other.
    Interval(f64, f64),
    /// K positive numbers that sum to 1, by stick-breaking from K - 1 free coordinates. The density
    /// is over the first K - 1 values.
    Simplex,
    /// Increasing: x₁ = u₁, and each later value adds exp uₖ.
    Ordered,
    /// Increasing and positive: as [`Ordered`](Self::Ordered), but x₁ = exp u₁.
    PositiveOrdered,
    /// The K × K entries, row after row, of the lower-triangular Cholesky factor of a correlation matrix. The density
    /// is over the K (K - 1) / 2 entries below the diagonal.
    CorrelationFactor,
}

/// The map of one coordinate, or of one gap in an ordered vector.
#[derive(Clone, Copy)]
enum Link {
    Identity,
    Beyond { bound: f64, sign: f64 },
    Between(f64, f64),
}

fn ln_logistic(u: f64) -> f64 {
    u.min(0.0) - (-u.abs()).exp().ln_1p()
}

impl Link {
    fn value(self, u: f64) -> f64 {
        match self {
            Self::Identity => u,
            Self::Beyond { bound, sign } => bound + sign * u.exp(),
            // Measuring from the nearer bound keeps the digits of a small gap.
            Self::Between(low, high) if u < 0.0 => low + (high - low) * logistic(u),
            Self::Between(low, high) => high - (high - low) * logistic(-u),
        }
    }

    fn log_jacobian(self, u: f64) -> f64 {
        match self {
            Self::Identity => 0.0,
            Self::Beyond { .. } => u,
            Self::Between(low, high) => (high - low).ln() + ln_logistic(u) + ln_logistic(-u),
        }
    }

    fn pull_back(self, u: f64, slope: f64, jacobian: f64) -> f64 {
        match self {
            Self::Identity => slope,
            Self::Beyond { sign, .. } => slope * sign * u.exp() + jacobian,
            Self::Between(low, high) => {
                let (p, q) = (logistic(u), logistic(-u));
                slope * ((high - low) * p * q) + jacobian * (q - p)
            }
        }
    }

    fn inverse(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            Self::Beyond { bound, sign } => (sign * (x - bound)).ln(),
            Self::Between(low, high) => (x - low).ln() - (high - x).ln(),
        }
    }
}

/// The log odds of break `k`, shifted so that u = 0 is the centre of the simplex.
fn log_odds(free: &[f64], k: usize) -> f64 {
    free[k] - ((free.len() - k) as f64).ln()
}

impl Constraint {
    fn link(self, index: usize) -> Link {
        let beyond = |bound, sign| Link::Beyond { bound, sign };
        match self {
            Self::Real => Link::Identity,
            Self::Ordered if index == 0 => Link::Identity,
            Self::Interval(low, high) => match (low.is_finite(), high.is_finite()) {
                (true, true) => Link::Between(low, high),
                (true, false) => beyond(low, 1.0),
                (false, true) => beyond(high, -1.0),
                (false, false) => Link::Identity,
            },
            _ => beyond(0.0, 1.0),
        }
    }

    fn is_ordered(self) -> bool {
        matches!(self, Self::Ordered | Self::PositiveOrdered)
    }

    pub(super) fn dimension(self, length: usize) -> usize {
        match self {
            Self::Simplex => length.saturating_sub(1),
            Self::CorrelationFactor => correlation::dimension(length),
            _ => length,
        }
    }

    /// Why no parameter of this `length` can be declared, if so.
    pub(super) fn fault(self, length: usize) -> Option<String> {
        match self {
            Self::Simplex if length < 2 => Some("a simplex needs at least 2 values".into()),
            Self::CorrelationFactor if length < 4 || length.isqrt().pow(2) != length => {
                Some("a correlation factor needs K × K values, with K at least 2".into())
            }
            Self::Interval(low, high) if low.is_nan() || high.is_nan() || low >= high => Some(
                format!("the lower bound {low} is not below the upper bound {high}"),
            ),
            Self::Interval(low, high) if low.is_finite() && high.is_finite() => (high - low)
                .is_infinite()
                .then(|| "the interval's width overflows; use an infinite bound".into()),
            _ => None,
        }
    }

    pub(super) fn requirement(self) -> String {
        match self {
            Self::Real => "finite".into(),
            Self::Positive => "positive and finite".into(),
            Self::Interval(low, high) => format!("strictly between {low} and {high}"),
            Self::Simplex => "positive, with a sum of 1".into(),
            Self::CorrelationFactor => {
                "lower triangular, with a positive diagonal and rows of length 1".into()
            }
            Self::Ordered => "finite and strictly increasing".into(),
            Self::PositiveOrdered => "positive, finite and strictly increasing".into(),
        }
    }

    #[inline(always)]
    pub(super) fn constrain(self, free: &[f64], values: &mut [f64]) {
        match self {
            // A call to copy one number would take longer than the rest of its work.
            Self::Real if free.len() == 1 => values[0] = free[0],
            Self::Real => values.copy_from_slice(free),
            Self::Positive => values
                .iter_mut()
                .zip(free)
                .for_each(|(value, u)| *value = u.exp()),
            Self::CorrelationFactor => correlation::constrain(free, values),
            _ => self.constrain_in_turn(free, values),
        }
    }

    fn constrain_in_turn(self, free: &[f64], values: &mut [f64]) {
        if self == Self::Simplex {
            let mut rest = 1.0;
            for (k, value) in values.iter_mut().enumerate() {
                *value = rest;
                if k < free.len() {
                    let odds = log_odds(free, k);
                    *value *= logistic(odds);
                    rest *= logistic(-odds);
                }
            }
            return;
        }
        let mut base = 0.0;
        for (k, (value, &u)) in values.iter_mut().zip(free).enumerate() {
            *value = base + self.link(k).value(u);
            if self.is_ordered() {
                base = *value;
            }
        }
    }

    pub(super) fn log_jacobian(self, free: &[f64]) -> f64 {
        match self {
            Self::Real => return 0.0,
            Self::Positive => return free.iter().sum(),
            Self::CorrelationFactor => return correlation::log_jacobian(free),
            _ => {}
        }
        let term = |k| match self {
            // The determinant is the product of all K values.
            Self::Simplex => {
                let odds = log_odds(free, k);
                ln_logistic(odds) + (free.len() - k) as f64 * ln_logistic(-odds)
            }
            _ => self.link(k).log_jacobian(free[k]),
        };
        (0..free.len()).map(term).sum()
    }

    /// As [`add_pulled_back`](Self::add_pulled_back), but it overwrites `out`, and returns the log Jacobian.
    #[inline(always)]
    pub(super) fn pull_back(
        self,
        free: &[f64],
        values: &[f64],
        slopes: &[f64],
        jacobian: f64,
        out: &mut [f64],
    ) -> f64 {
        match (self, free) {
            (Self::Real, [_]) => out[0] = slopes[0],
            (Self::Real, _) => out.copy_from_slice(slopes),
            (Self::Positive, &[log]) => {
                out[0] = slopes[0] * values[0] + jacobian;
                return log;
            }
            _ => {
                out.fill(0.0);
                self.add_pulled_back(free, values, slopes, jacobian, out);
                return self.log_jacobian(free);
            }
        }
        0.0
    }

    pub(super) fn add_pulled_back(
        self,
        free: &[f64],
        values: &[f64],
        slopes: &[f64],
        jacobian: f64,
        out: &mut [f64],
    ) {
        match self {
            Self::Real => return mc_core::simd::accumulate(out, slopes),
            Self::Positive => {
                let terms = slopes
                    .iter()
                    .zip(values)
                    .map(|(slope, value)| slope * value + jacobian);
                return out
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term);
            }
            Self::CorrelationFactor => {
                return correlation::add_pulled_back(free, values, slopes, jacobian, out);
            }
            _ => {}
        }
        if self == Self::Simplex {
            // The derivative of the density and the Jacobian by log xₖ.
            let by_log = |k: usize| slopes[k] * values[k] + jacobian;
            let mut later = 0.0;
            for k in (0..free.len()).rev() {
                later += by_log(k + 1);
                let odds = log_odds(free, k);
                out[k] += by_log(k) * logistic(-odds) - later * logistic(odds);
            }
            return;
        }
        let mut later = 0.0;
        for k in (0..free.len()).rev() {
            out[k] += self.link(k).pull_back(free[k], slopes[k] + later, jacobian);
            if self.is_ordered() {
                later += slopes[k];
            }
        }
    }

    /// The free coordinates of `values`, if they lie strictly inside the set.
    pub(super) fn unconstrain(self, values: &[f64]) -> Option<Vec<f64>> {
        let mut free = vec![0.0; self.dimension(values.len())];
        if self == Self::CorrelationFactor {
            correlation::unconstrain(values, &mut free)?;
        } else if self == Self::Simplex {
            let mut rest = *values.last()?;
            for k in (0..free.len()).rev() {
                free[k] = values[k].ln() - rest.ln() + ((free.len() - k) as f64).ln();
                rest += values[k];
            }
            if (rest - 1.0).abs() > SUM_TOLERANCE {
                return None;
            }
        } else {
            let mut base = 0.0;
            for (k, &value) in values.iter().enumerate() {
                free[k] = self.link(k).inverse(value - base);
                if self.is_ordered() {
                    base = value;
                }
            }
        }
        free.iter().all(|u| u.is_finite()).then_some(free)
    }
}
