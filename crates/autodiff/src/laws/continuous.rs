//! Laws of one real number.

use std::f64::consts::{LN_2, PI};

use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::Placement::{self, Linear, Logarithmic};
use super::univariate::{Family, Half, Range, Univariate, draw_gamma, family, sampled};
use crate::kernel::{Kernel, Terms};
use crate::special::{
    HALF_LN_TAU, Rising, ln, ln_1p, ln_beta_tails, ln_gamma, ln_gamma_tails, softplus, times,
};
use crate::{Dual, Value};

/// Beyond this many elements, one logarithm of their product saves time.
const MANY: usize = 16;
/// The logarithm of a product is right to about 1e-16 for each factor, and Student's t multiplies that by its degrees.
const MOST_DEGREES: f64 = 1e3;

/// The terms of f((x - location) / scale), from f and its slope at that z.
#[inline(always)]
fn placed<S: Simd>(
    value: Lanes<S>,
    slope: Lanes<S>,
    z: Lanes<S>,
    inverse: Lanes<S>,
) -> Terms<S, 3> {
    let by_x = slope * inverse;
    (value, [by_x, -by_x, -by_x * z])
}

/// z = (x - location) / scale, and 1 / scale.
#[inline(always)]
fn standardised<S: Simd>(x: Lanes<S>, location: Lanes<S>, scale: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let inverse = scale.recip();
    ((x - location) * inverse, inverse)
}

/// The terms of `constant` - ln scale.
#[inline(always)]
fn per_scale<S: Simd>(constant: f64, scale: Lanes<S>) -> Terms<S, 3> {
    let zero = scale.constant(0.0);
    (-ln(scale) + constant, [zero, zero, -scale.recip()])
}

/// Both tails of a symmetric law at z, from the logarithm of the `far` one as a function of |z|.
fn symmetric(z: Dual, far: impl Fn(Dual) -> Dual) -> [Dual; 2] {
    let far = far(z.abs());
    if z < 0.0 {
        [far, far.ln_1m_exp()]
    } else {
        [far.ln_1m_exp(), far]
    }
}

fn normal_tails(z: Dual) -> [Dual; 2] {
    [z.ln_normal_cdf(), (-z).ln_normal_cdf()]
}

/// Both tails, from minus the logarithm of the upper one.
fn hazard_tails(hazard: Dual) -> [Dual; 2] {
    [(-hazard).ln_1m_exp(), -hazard]
}

family! {
    /// The normal law: exp(-z²/2) / (sd √2π), with z = (x - mean) / sd.
    normal: Normal[3](x: Real; mean: Real, sd: Positive)
    each {
        let (z, inverse) = standardised(x, mean, sd);
        placed(z * z * -0.5, -z, z, inverse)
    }
    shared [false, false, true] { per_scale(-HALF_LN_TAU, sd) }
    per_log { sd.length().is_some_and(|len| len > MANY).then_some((-1.0, [0.0; 3])) }
    less_log {
        let (value, [by_x, by_mean, by_sd]) = Normal.each([x, mean, sd]);
        ((value - HALF_LN_TAU, [by_x, by_mean, by_sd - sd.recip()]), sd)
    }
    draw(rng) { mean + sd * rng.normal() }
    tails { normal_tails((x - mean) / sd) }
    placement { Linear([mean, sd]) }
}

/// The terms of Student's t without those in ln(1 + z²/ν), and z²/ν.
#[inline(always)]
fn student_less_log<S: Simd>(
    [x, degrees, location, scale]: [Lanes<S>; 4],
) -> (Terms<S, 4>, Lanes<S>) {
    let (z, inverse) = standardised(x, location, scale);
    let (square, weight) = (z * z / degrees, (degrees + 1.0) / z.mul_add(z, degrees));
    let (zero, [by_x, by_location, by_scale]) = placed(x.constant(0.0), -weight * z, z, inverse);
    (
        (zero, [by_x, weight * square * 0.5, by_location, by_scale]),
        square,
    )
}

family! {
    /// Student's t: in proportion to (1 + z²/ν)^(-(ν + 1)/2), with ν = degrees and z = (x - location) / scale.
    student_t: StudentT[4](x: Real; degrees: Positive, location: Real, scale: Positive)
    each {
        let ((value, [by_x, by_degrees, by_location, by_scale]), square) = student_less_log([x, degrees, location, scale]);
        let log = ln_1p(square);
        (value - (degrees + 1.0) * 0.5 * log, [by_x, by_degrees - log * 0.5, by_location, by_scale])
    }
    shared [false, true, false, true] {
        let ((ratio, slope), zero) = (Rising::of(degrees * 0.5).at(x.constant(0.5)), x.constant(0.0));
        (ratio - ln(scale * (degrees * PI).sqrt()), [zero, (slope - degrees.recip()) * 0.5, zero, -scale.recip()])
    }
    per_log {
        match (degrees, scale) {
            (Value::One(degrees), Value::One(_)) if *degrees < MOST_DEGREES => Some((-0.5 * (degrees.value() + 1.0), [0.0, -0.5, 0.0, 0.0])),
            _ => None,
        }
    }
    less_log {
        let (terms, square) = student_less_log([x, degrees, location, scale]);
        (terms, square + 1.0)
    }
    draw(rng) { location + scale * sampled(rand_distr::StudentT::new(degrees), rng) }
    tails {
        symmetric((x - location) / scale, |z| {
            if z == 0.0 {
                // The beta tail has an infinite slope here, which the square's zero slope should cancel.
                let log_peak = ((degrees + 1.0) / 2.0).ln_gamma() - (degrees / 2.0).ln_gamma() - (degrees * PI).ln() / 2.0;
                return -2.0 * z * log_peak.exp() - LN_2;
            }
            let sum = degrees + z * z;
            ln_beta_tails(degrees / 2.0, 0.5.into(), degrees / sum, z * z / sum)[0] - LN_2
        })
    }
    placement { Linear([location, scale]) }
}

family! {
    /// The Cauchy law: 1 / (π scale (1 + z²)), with z = (x - location) / scale.
    cauchy: Cauchy[3](x: Real; location: Real, scale: Positive)
    each {
        let (z, inverse) = standardised(x, location, scale);
        placed(-ln_1p(z * z), z * -2.0 / (z * z + 1.0), z, inverse)
    }
    shared [false, false, true] { per_scale(-PI.ln(), scale) }
    draw(rng) { location + scale * (PI * (rng.uniform() - 0.5)).tan() }
    tails { symmetric((x - location) / scale, |z| if z > 1.0 { z.recip().atan() / PI } else { 0.5 - z.atan() / PI }.ln()) }
    placement { Linear([location, scale]) }
}

family! {
    /// The Laplace, or double exponential, law: exp(-|z|) / (2 scale), with z = (x - location) / scale.
    laplace: Laplace[3](x: Real; location: Real, scale: Positive)
    each {
        let (z, inverse) = standardised(x, location, scale);
        placed(-z.abs(), z.if_below(0.0, z.constant(1.0), z.constant(-1.0)), z, inverse)
    }
    shared [false, false, true] { per_scale(-LN_2, scale) }
    draw(rng) { location + scale * (rng.exponential() - rng.exponential()) }
    tails { symmetric((x - location) / scale, |z| -z - LN_2) }
    placement { Linear([location, scale]) }
}

family! {
    /// The logistic law: e⁻ᶻ / (scale (1 + e⁻ᶻ)²), with z = (x - location) / scale.
    logistic: Logistic[3](x: Real; location: Real, scale: Positive)
    each {
        let (z, inverse) = standardised(x, location, scale);
        let (logs, [p, q]) = softplus(z);
        placed(-(logs[0] + logs[1]), q - p, z, inverse)
    }
    shared [false, false, true] { per_scale(0.0, scale) }
    draw(rng) { location + scale * (rng.exponential() / rng.exponential()).ln() }
    tails { [(location - x) / scale, (x - location) / scale].map(|z| -z.ln_1p_exp()) }
    placement { Linear([location, scale]) }
}

family! {
    /// The uniform law: 1 / (high - low) between the two.
    uniform: Uniform[3](x: Real; low: Real, high: Real)
    each {
        let (zero, outside) = (x.constant(0.0), x.constant(f64::NEG_INFINITY));
        ((x - low).if_below(0.0, outside, (high - x).if_below(0.0, outside, x * 0.0)), [zero; 3])
    }
    shared [false, true, true] { (-ln(high - low), [x.constant(0.0), (high - low).recip(), (low - high).recip()]) }
    draw(rng) { if low < high { low + (high - low) * rng.uniform() } else { f64::NAN } }
    tails { [x - low, high - x].map(|part| (part / (high - low)).ln()) }
    bounds { [low, high] }
}

family! {
    /// The improper law of density 1 everywhere. It has no draws.
    flat: Flat[1](x: Real)
    each { (x * 0.0, [x.constant(0.0)]) }
    draw(rng) { f64::NAN }
    tails { [f64::NAN.into(); 2] }
}

family! {
    /// The improper law of density 1 from 0 up. It has no draws.
    flat_positive: FlatPositive[1](x: NotNegative)
    each { (x * 0.0, [x.constant(0.0)]) }
    draw(rng) { f64::NAN }
    tails { [f64::NAN.into(); 2] }
}

family! {
    /// The law of x whose logarithm is normal, with this mean and sd.
    lognormal: Lognormal[3](x: Positive; mean: Real, sd: Positive)
    each {
        let log = ln(x);
        let (value, [by_log, by_mean, by_sd]) = Normal.each([log, mean, sd]);
        (value - log, [(by_log - 1.0) / x, by_mean, by_sd])
    }
    shared [false, false, true] { per_scale(-HALF_LN_TAU, sd) }
    draw(rng) { (mean + sd * rng.normal()).exp() }
    tails { normal_tails((x.ln() - mean) / sd) }
    placement { Logarithmic([mean, sd]) }
}

family! {
    /// The exponential law: rate exp(-rate x).
    exponential: Exponential[2](x: NotNegative; rate: Positive)
    each { (-rate * x, [-rate, -x]) }
    shared [false, true] { (ln(rate), [x.constant(0.0), rate.recip()]) }
    draw(rng) { rng.exponential() / rate }
    tails { hazard_tails(rate * x) }
}

family! {
    /// The gamma law: rate^shape x^(shape - 1) exp(-rate x) / Γ(shape).
    gamma: Gamma[3](x: Positive; shape: Positive, rate: Positive)
    each {
        let log = ln(x);
        ((shape - 1.0) * log - rate * x, [(shape - 1.0) / x - rate, log, -x])
    }
    shared [false, true, true] {
        let (log, (log_gamma, digamma)) = (ln(rate), ln_gamma(shape));
        (shape * log - log_gamma, [x.constant(0.0), log - digamma, shape / rate])
    }
    draw(rng) { draw_gamma(shape, rng) / rate }
    tails { ln_gamma_tails(shape, rate * x) }
}

family! {
    /// The law of x whose reciprocal is gamma: scale^shape x^(-shape - 1) exp(-scale / x) / Γ(shape).
    inverse_gamma: InverseGamma[3](x: Positive; shape: Positive, scale: Positive)
    each {
        let (log, inverse) = (ln(x), x.recip());
        (-(shape + 1.0) * log - scale * inverse, [(scale * inverse - shape - 1.0) * inverse, -log, -inverse])
    }
    shared [false, true, true] { Gamma.shared([x, shape, scale]) }
    draw(rng) { scale / draw_gamma(shape, rng) }
    tails {
        let [lower, upper] = ln_gamma_tails(shape, scale / x);
        [upper, lower]
    }
}

family! {
    /// The Weibull law, with P(X > x) = exp(-(x / scale)^shape).
    weibull: Weibull[3](x: Positive; shape: Positive, scale: Positive)
    each {
        let log = ln(x / scale);
        let hazard = (shape * log).exp();
        let pull = shape - shape * hazard;
        ((shape - 1.0) * log - hazard, [(pull - 1.0) / x, log - log * hazard, (-pull + 1.0) / scale])
    }
    shared [false, true, true] { (ln(shape / scale), [x.constant(0.0), shape.recip(), -scale.recip()]) }
    draw(rng) { scale * rng.exponential().powf(shape.recip()) }
    tails { hazard_tails((x / scale).pow(shape)) }
}

family! {
    /// The beta law: x^(a - 1) (1 - x)^(b - 1) / B(a, b).
    beta: Beta[3](x: Share; a: Positive, b: Positive)
    each {
        let (log, log_rest) = (ln(x), ln_1p(-x));
        let by_x = times(a - 1.0, x.recip()) + times(b - 1.0, (x - 1.0).recip());
        (times(a - 1.0, log) + times(b - 1.0, log_rest), [by_x, log, log_rest])
    }
    shared [false, true, true] {
        let (of_a, of_b, of_sum) = (ln_gamma(a), ln_gamma(b), ln_gamma(a + b));
        (of_sum.0 - of_a.0 - of_b.0, [x.constant(0.0), of_sum.1 - of_a.1, of_sum.1 - of_b.1])
    }
    draw(rng) { sampled(rand_distr::Beta::new(a, b), rng) }
    tails { ln_beta_tails(a, b, x, 1.0 - x) }
}

/// The law of the absolute value of a [`normal`] about 0.
#[inline]
pub fn half_normal(sd: impl Into<Value>) -> Univariate<Half<Normal>, 3> {
    Univariate::new([0.0.into(), 0.0.into(), sd.into()])
}

/// The law of the absolute value of a [`cauchy`] about 0.
#[inline]
pub fn half_cauchy(scale: impl Into<Value>) -> Univariate<Half<Cauchy>, 3> {
    Univariate::new([0.0.into(), 0.0.into(), scale.into()])
}

/// The law of the absolute value of a [`student_t`] about 0.
#[inline]
pub fn half_student_t(
    degrees: impl Into<Value>,
    scale: impl Into<Value>,
) -> Univariate<Half<StudentT>, 4> {
    Univariate::new([0.0.into(), degrees.into(), 0.0.into(), scale.into()])
}
