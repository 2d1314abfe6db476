//! Numbers that are not negative and neither overflow nor underflow.

use std::ops::{Add, AddAssign, Div, Mul};

/// 2^512, 2^256 and their reciprocals.
const STEP: f64 = f64::from_bits((1023 + 512) << 52);
const HIGH: f64 = f64::from_bits((1023 + 256) << 52);
const DOWN: f64 = 1.0 / STEP;
const LOW: f64 = 1.0 / HIGH;

/// mantissa × 2^(512 × exponent). In a chain with drift, the odds of two states pass 1e308 within a few
/// hundred steps, and may come back again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wide {
    mantissa: f64,
    exponent: i64,
}

impl Wide {
    pub(crate) const ZERO: Self = Self {
        mantissa: 0.0,
        exponent: i64::MIN / 4,
    };
    pub(crate) const ONE: Self = Self {
        mantissa: 1.0,
        exponent: 0,
    };

    /// The mantissa may be one step out of range.
    #[inline]
    fn settled(mantissa: f64, exponent: i64) -> Self {
        match mantissa {
            LOW..HIGH => Self { mantissa, exponent },
            0.0 => Self::ZERO,
            ..LOW => Self {
                mantissa: mantissa * STEP,
                exponent: exponent - 1,
            },
            _ => Self {
                mantissa: mantissa * DOWN,
                exponent: exponent + 1,
            },
        }
    }

    #[inline]
    pub(crate) fn new(value: f64) -> Self {
        let once = Self::settled(value, 0);
        Self::settled(once.mantissa, once.exponent)
    }

    /// The nearest `f64`, which may be 0 or ∞.
    pub(crate) fn value(self) -> f64 {
        let factor = if self.exponent < 0 { DOWN } else { STEP };
        (0..self.exponent.unsigned_abs().min(3)).fold(self.mantissa, |value, _| value * factor)
    }

    pub(crate) fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value)
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        match self.exponent - other.exponent {
            0 => Self::settled(self.mantissa + other.mantissa, self.exponent),
            1 => Self::settled(self.mantissa + other.mantissa * DOWN, self.exponent),
            -1 => Self::settled(self.mantissa * DOWN + other.mantissa, other.exponent),
            2.. => self,
            _ => other,
        }
    }
}

impl AddAssign for Wide {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::settled(
            self.mantissa * other.mantissa,
            self.exponent + other.exponent,
        )
    }
}

impl Div for Wide {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::settled(
            self.mantissa / other.mantissa,
            self.exponent - other.exponent,
        )
    }
}

/// The sum by halves, whose rounding error grows only as the logarithm of the count.
pub(crate) fn total(values: &[Wide]) -> Wide {
    match values.split_at(values.len() / 2) {
        _ if values.len() <= 16 => values.iter().fold(Wide::ZERO, |sum, &value| sum + value),
        (first, second) => total(first) + total(second),
    }
}
