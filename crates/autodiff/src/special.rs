//! Special functions with their derivatives, accurate in the tails. Those over [`Lanes`] serve the laws and the
//! regression families alike.

use std::f64::consts::TAU;

use mc_core::simd::{Lanes, Scalar, Simd};
use mc_core::special::normal_cdf;

use crate::Dual;

/// ½ ln 2π.
pub const HALF_LN_TAU: f64 = 0.918_938_533_204_672_8;
/// Stirling's series is right to 1e-13 from here on.
const LARGE: f64 = 8.0;

/// ln x as `f64::ln` gives it for every x: -∞ at 0, NaN below, and ∞ at ∞.
#[inline(always)]
pub fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    /// 2⁶⁰ lifts any subnormal number into the normal range.
    const LIFT: i32 = 60;
    if Lanes::<S>::WIDTH == 1 {
        return x.constant(x.sum().ln());
    }
    let tiny = f64::MIN_POSITIVE;
    let log = x.if_below(tiny, x * 2_f64.powi(LIFT), x).ln();
    let log = x.if_below(tiny, log - f64::from(LIFT) * std::f64::consts::LN_2, log);
    let edge = x.if_below(0.0, x.constant(f64::NAN), x.constant(f64::NEG_INFINITY));
    x.if_below(f64::INFINITY, (-x).if_below(0.0, log, edge), x)
}

/// ln(1 + x) for every x.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let sum = x + 1.0;
    // The second term puts back what the sum lost to rounding, which matters only near 0.
    ln(sum)
        + x.abs()
            .if_below(1.0, (x - (sum - 1.0)) / sum, x.constant(0.0))
}

/// A sum of logarithms in each lane, as the logarithm of a product whose exponent is kept apart.
pub(crate) struct LogOfProduct<S: Simd> {
    exponent: Lanes<S>,
    mantissa: Lanes<S>,
}

impl<S: Simd> LogOfProduct<S> {
    /// Mantissas are below 2, so this many cannot overflow.
    const RUN: usize = 512;

    #[inline(always)]
    pub(crate) fn new(zero: Lanes<S>) -> Self {
        Self {
            exponent: zero,
            mantissa: zero.constant(1.0),
        }
    }

    /// Takes in the `count`th factor. One that is subnormal counts as 0.
    #[inline(always)]
    pub(crate) fn multiply(&mut self, factor: Lanes<S>, count: usize) {
        let (exponent, mantissa) = factor.split();
        let exponent = factor.if_below(
            f64::MIN_POSITIVE,
            factor.constant(f64::NEG_INFINITY),
            exponent,
        );
        self.exponent = self.exponent + factor.if_below(f64::INFINITY, exponent, factor);
        self.mantissa = self.mantissa * mantissa;
        if count % Self::RUN == Self::RUN - 1 {
            let (exponent, mantissa) = self.mantissa.split();
            (self.exponent, self.mantissa) = (self.exponent + exponent, mantissa);
        }
    }

    #[inline(always)]
    pub(crate) fn total(self) -> Lanes<S> {
        // The powers of two cancel first, as they do exactly.
        let (exponent, mantissa) = self.mantissa.split();
        (self.exponent + exponent) * std::f64::consts::LN_2 + mantissa.ln()
    }
}

/// 1 + e^-|x|, and the logistic function of x and of -x.
#[inline(always)]
pub(crate) fn chances<S: Simd>(x: Lanes<S>) -> (Lanes<S>, [Lanes<S>; 2]) {
    let odds = (-x.abs()).exp();
    let larger = (odds + 1.0).recip();
    let smaller = odds * larger;
    (
        odds + 1.0,
        [
            x.if_below(0.0, smaller, larger),
            x.if_below(0.0, larger, smaller),
        ],
    )
}

/// `factor` × `log`, but 0 wherever the factor is, as in y ln p at y = 0.
#[inline(always)]
pub fn times<S: Simd>(factor: Lanes<S>, log: Lanes<S>) -> Lanes<S> {
    factor
        .abs()
        .if_below(f64::MIN_POSITIVE, factor, factor * log)
}

/// 2 atanh s for s from 0 to ⅓, where 16 terms of its series leave less than the rounding.
#[inline(always)]
fn twice_atanh<S: Simd>(s: Lanes<S>) -> Lanes<S> {
    const SERIES: [f64; 16] = {
        let (mut series, mut k) = ([0.0; 16], 0);
        while k < 16 {
            series[k] = 2.0 / (2 * k + 1) as f64;
            k += 1;
        }
        series
    };
    s * (s * s).polynomial(&SERIES)
}

/// ln(1 + eˣ) and ln(1 + e⁻ˣ), and then the logistic function of x and of -x. None overflows or loses a tail.
#[inline(always)]
pub fn softplus<S: Simd>(x: Lanes<S>) -> ([Lanes<S>; 2], [Lanes<S>; 2]) {
    let (zero, odds) = (x.constant(0.0), (-x.abs()).exp());
    // ln(1 + u) = 2 atanh(u / (2 + u)), and one division serves that and the chances.
    let (one_more, two_more) = (odds + 1.0, odds + 2.0);
    let inverse = (one_more * two_more).recip();
    let (bend, larger) = (twice_atanh(odds * one_more * inverse), two_more * inverse);
    let smaller = odds * larger;
    (
        [
            x.if_below(0.0, zero, x) + bend,
            x.if_below(0.0, -x, zero) + bend,
        ],
        [
            x.if_below(0.0, smaller, larger),
            x.if_below(0.0, larger, smaller),
        ],
    )
}

/// a - b, but not NaN where both are -∞.
#[inline(always)]
pub(crate) fn gap<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> Lanes<S> {
    a.if_below(f64::MIN, a.constant(f64::MIN), a) - b
}

/// ln(eᵃ + eᵇ), and its slopes by a and by b.
#[inline(always)]
pub fn ln_add_exp<S: Simd>(a: Lanes<S>, b: Lanes<S>) -> (Lanes<S>, [Lanes<S>; 2]) {
    let gap = gap(a, b);
    let (logs, chances) = softplus(gap);
    (gap.if_below(0.0, b + logs[0], a + logs[1]), chances)
}

/// ln Γ(x) less the leading terms of Stirling's formula at x + `lift`, and its derivative. In each lane the lift is 0
/// or [`LARGE`], and then the product x (x + 1) ... (x + 7) brings the series back down.
#[inline(always)]
fn remainder<S: Simd>(x: Lanes<S>, lift: Lanes<S>, any_lift: bool) -> (Lanes<S>, Lanes<S>) {
    const COEFFICIENTS: [f64; 6] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360_360.0,
    ];
    let inverse = x.constant(1.0) / (x + lift);
    let (square, mut series, mut slope) = (inverse * inverse, x.constant(0.0), x.constant(0.0));
    for (k, coefficient) in COEFFICIENTS.into_iter().enumerate().rev() {
        series = series.mul_add(square, x.constant(coefficient));
        slope = (slope - coefficient * (2 * k + 1) as f64) * square;
    }
    let series = series * inverse;
    if !any_lift {
        return (series, slope);
    }
    let (mut product, mut derivative) = (x, x.constant(1.0));
    for k in 1..LARGE as i32 {
        derivative = derivative.mul_add(x + f64::from(k), product);
        product = product * (x + f64::from(k));
    }
    (
        lift.if_below(1.0, series, series - ln(product)),
        lift.if_below(1.0, slope, slope - derivative / product),
    )
}

#[inline(always)]
fn lift_of<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.if_below(LARGE, x.constant(LARGE), x.constant(0.0))
}

/// ln Γ(x) and its derivative, the digamma function, for positive x. Both are right to about 1e-13.
#[inline(always)]
pub fn ln_gamma<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let lift = lift_of(x);
    let (z, (rest, rest_slope)) = (x + lift, remainder(x, lift, true));
    let log = ln(z);
    (
        (z - 0.5) * log - z + HALF_LN_TAU + rest,
        log - z.constant(0.5) / z + rest_slope,
    )
}

/// The derivative of ln Γ, for a positive number.
pub fn digamma(x: f64) -> f64 {
    ln_gamma(Lanes::splat(Scalar, x)).1.sum()
}

/// ln Γ(x + n) - ln Γ(x) as a function of n. The large terms of the two are subtracted on paper, so it keeps its
/// digits however large x is.
#[derive(Clone, Copy, Debug)]
pub struct Rising<S: Simd> {
    x: Lanes<S>,
    lift: Lanes<S>,
    any_lift: bool,
    /// The logarithm and the reciprocal of x + lift.
    log: Lanes<S>,
    inverse: Lanes<S>,
    remainder: (Lanes<S>, Lanes<S>),
}

impl<S: Simd> Rising<S> {
    /// What all n share at a positive `x`.
    #[inline(always)]
    pub fn of(x: Lanes<S>) -> Self {
        let lift = lift_of(x);
        let any_lift = lift.sum() > 0.0;
        Self {
            x,
            lift,
            any_lift,
            log: ln(x + lift),
            inverse: x.constant(1.0) / (x + lift),
            remainder: remainder(x, lift, any_lift),
        }
    }

    /// x.
    #[inline(always)]
    pub fn base(self) -> Lanes<S> {
        self.x
    }

    /// The value at `n`, and its derivative by x.
    #[inline(always)]
    pub fn at(self, n: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let (top, growth) = (n + self.x + self.lift, (n * self.inverse).ln_1p());
        let (rest, rest_slope) = remainder(n + self.x, self.lift, self.any_lift);
        (
            (top - 0.5) * growth + n * (self.log - 1.0) + (rest - self.remainder.0),
            growth + n * self.inverse * 0.5 / top + (rest_slope - self.remainder.1),
        )
    }
}

/// ln Φ(z) and its derivative.
pub(crate) fn ln_normal_cdf(z: f64) -> (f64, f64) {
    /// Beyond this, six terms of the asymptotic series are exact to rounding, and Φ has not yet underflowed.
    const FAR: f64 = -30.0;
    if z < FAR {
        // Φ(z) = φ(z) / -z × (1 - 1/z² + 3/z⁴ - ...)
        let series = (1..=6)
            .rev()
            .fold(1.0, |rest, k| 1.0 - f64::from(2 * k - 1) * rest / (z * z));
        return (-0.5 * z * z - HALF_LN_TAU + (series / -z).ln(), -z / series);
    }
    let cdf = normal_cdf(z);
    let value = if z > 0.0 {
        (-normal_cdf(-z)).ln_1p()
    } else {
        cdf.ln()
    };
    (value, (-0.5 * z * z).exp() / (TAU.sqrt() * cdf))
}

/// A series or a continued fraction takes about the root of its shapes in terms, so this allows shapes of 1e9.
const MOST_TERMS: u32 = 200_000;

/// 1 / (b₀ + a₁ / (b₁ + a₂ / ...)) by Lentz's method, for `terms(k)` = (aₖ, bₖ). It is written over [`Dual`], so the
/// derivatives by the shapes come with it. Those converge a little later than the value, so it takes a few terms more.
fn continued_fraction(first: Dual, terms: impl Fn(u32) -> (Dual, Dual)) -> Dual {
    const EXTRA_TERMS: u32 = 8;
    let (mut fraction, mut above, mut below, mut settled) = (first, first, Dual::from(0.0), 0);
    for k in 1..MOST_TERMS {
        let (a, b) = terms(k);
        (above, below) = (b + a / above, (b + a * below).recip());
        let change = above * below;
        fraction *= change;
        // At a whole shape one numerator is 0, so the value has ended while its derivative has not.
        let ends = a == 0.0 && !a.is_constant();
        settled = if ends {
            -(2 * EXTRA_TERMS as i32 + 4 * k as i32)
        } else {
            settled + i32::from((change.value() - 1.0).abs() < 1e-15 || change.value().is_nan())
        };
        if settled >= EXTRA_TERMS as i32 {
            break;
        }
    }
    fraction.recip()
}

/// The logarithms of P(a, x) and Q(a, x), the two tails of a gamma law of shape a and rate 1 at x.
pub fn ln_gamma_tails(a: Dual, x: Dual) -> [Dual; 2] {
    if x <= 0.0 || x == f64::INFINITY {
        return ends(x > 0.0);
    }
    let front = a * x.ln() - x - a.ln_gamma();
    if x > a + 1.0 {
        let fraction = continued_fraction(x + 1.0 - a, |k| {
            (
                f64::from(k) * (a - f64::from(k)),
                x + f64::from(2 * k + 1) - a,
            )
        });
        let upper = front + fraction.ln();
        return [upper.ln_1m_exp(), upper];
    }
    let (mut term, mut sum) = (a.recip(), a.recip());
    for k in 1..MOST_TERMS {
        term *= x / (a + f64::from(k));
        sum += term;
        if term.value() < 1e-17 * sum.value() || term.value().is_nan() {
            break;
        }
    }
    let lower = front + sum.ln();
    [lower, lower.ln_1m_exp()]
}

/// The logarithms of the two tails of a beta law of shapes a and b at x. `rest` is 1 - x, to its own precision.
pub fn ln_beta_tails(a: Dual, b: Dual, x: Dual, rest: Dual) -> [Dual; 2] {
    if x <= 0.0 || rest <= 0.0 {
        return ends(x > 0.0);
    }
    let lower_tail = |a: Dual, b: Dual, x: Dual, rest: Dual| {
        let fraction = continued_fraction(1.0.into(), |k| {
            let (n, m) = (f64::from(k), f64::from(k / 2));
            let numerator = if k.is_multiple_of(2) {
                m * (b - m)
            } else {
                -(a + m) * (a + b + m)
            };
            (numerator * x / ((a + n - 1.0) * (a + n)), 1.0.into())
        });
        a * x.ln() + b * rest.ln() + (a + b).ln_gamma() - a.ln_gamma() - b.ln_gamma()
            + (fraction / a).ln()
    };
    // The fraction converges quickly on the near side of the mean.
    if x * (a + b + 2.0) < a + 1.0 {
        let lower = lower_tail(a, b, x, rest);
        [lower, lower.ln_1m_exp()]
    } else {
        let upper = lower_tail(b, a, rest, x);
        [upper.ln_1m_exp(), upper]
    }
}

/// The logarithms of the two tails at a point below all of a law's mass, or `above` it.
pub(crate) fn ends(above: bool) -> [Dual; 2] {
    if above {
        [0.0, f64::NEG_INFINITY]
    } else {
        [f64::NEG_INFINITY, 0.0]
    }
    .map(Dual::from)
}
