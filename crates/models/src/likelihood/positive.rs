//! Regressions for positive numbers, in which η shifts the response's logarithm.
//!
//! Each is written in t = ln y - η, which keeps its digits where y / exp(η) would overflow.

use autodiff::Dual;
use autodiff::laws::{self, Family};
use autodiff::special::{HALF_LN_TAU, ln, ln_gamma};
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::reach::composed;
use super::{EachRow, Likelihood, LogNormal, Reach, lanewise};

/// The density of y is that of ln y over y. A censored row has a probability, and no such term.
fn log_of_seen(response: f64) -> f64 {
    if response > 0.0 { response.ln() } else { 0.0 }
}

fn check_time(response: f64) -> Result<(), &'static str> {
    (response != 0.0)
        .then_some(())
        .ok_or("a positive time, or minus one that is censored")
}

/// y is gamma with mean exp(η) and variance mean² / k. The extra parameter is the logarithm of the shape k.
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    /// The prior of k.
    pub shape: LogNormal,
}

impl Likelihood for Gamma {
    lanewise::from_each!();
    lanewise::positive_extras!(shape);

    fn constant(&self, response: f64) -> f64 {
        log_of_seen(response)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        (response > 0.0).then_some(()).ok_or("positive")
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let log_shape = rows.extras[0];
        let shape = Lanes::splat(simd, log_shape.exp());
        let (log_gamma, digamma) = ln_gamma(shape);
        let shared = log_gamma + shape * (1.0 - log_shape);
        let by_shared = (digamma - log_shape) * shape;
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y, eta| {
                let t = ln(y) - eta;
                let excess = t.exp() - 1.0;
                let misfit = (excess - t) * shape;
                [misfit + shared, -excess * shape, misfit + by_shared]
            },
        );
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        laws::Gamma::draw([1.0, at[1].exp(), (at[1] - at[0]).exp()], rng)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        let (t, speed, rate) = (
            reach.range(0).map(|eta| response.ln() - eta),
            reach.sds[0],
            reach.sds[1],
        );
        let most = |f: fn(f64) -> f64| f(t[0]).max(f(t[1]));
        // k (eᵗ - 1 - t), by Leibniz's rule.
        let misfit = rate.powi(3) * most(|t| t.exp_m1() - t)
            + 3.0 * rate * rate * speed * most(|t| t.exp_m1().abs())
            + (3.0 * rate + speed) * speed * speed * most(f64::exp);
        // The rest has the slope k (ψ(k) - ln k) in ln k. By Binet's formula that is a function within ¼ of -¾, smoothed
        // by a density whose second derivative has an integral of size below 1.
        Some(reach.range(1)[1].exp() * misfit + 0.25 * rate.powi(3))
    }
}

/// P(Y > y) = exp(-(y / exp(η))ᵏ). The extra parameter is the logarithm of the shape k.
///
/// A response of -y says only that the time is above y.
#[derive(Clone, Copy, Debug)]
pub struct Weibull {
    /// The prior of k.
    pub shape: LogNormal,
}

impl Likelihood for Weibull {
    lanewise::from_each!();
    lanewise::positive_extras!(shape);

    fn constant(&self, response: f64) -> f64 {
        log_of_seen(response)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        check_time(response)
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let (log_shape, shape) = (rows.extras[0], rows.extras[0].exp());
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y: Lanes<S>, eta| {
                let seen = y.if_below(0.0, y.constant(0.0), y.constant(1.0));
                let log_hazard = (ln(y.abs()) - eta) * shape;
                let hazard = log_hazard.exp();
                [
                    hazard - seen * (log_hazard + log_shape),
                    (seen - hazard) * shape,
                    (hazard - seen) * log_hazard - seen,
                ]
            },
        );
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        laws::Weibull::draw([1.0, at[1].exp(), at[0].exp()], rng)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        let ([_, high], derivatives) = reach.standardised(response.abs().ln(), 1.0);
        let hazard = high.exp();
        Some(composed([hazard.max(1.0), hazard, hazard], derivatives))
    }
}

/// ln y ~ N(η, σ²). The extra parameter is ln σ.
///
/// A response of -y says only that the time is above y.
#[derive(Clone, Copy, Debug)]
pub struct LogLinear {
    /// The prior of σ.
    pub sigma: LogNormal,
}

/// -ln P(Z > z) for a standard normal Z, and its slope.
fn normal_hazard(z: f64) -> (f64, f64) {
    let total = -Dual::from(-z).ln_normal_cdf().value();
    // Far out the two large terms would cancel, and the slope is z but for 1 / z.
    let slope = if z > 1e3 {
        z + z.recip()
    } else {
        (total - 0.5 * z * z - HALF_LN_TAU).exp()
    };
    (total, slope)
}

impl Likelihood for LogLinear {
    lanewise::from_each!();
    lanewise::positive_extras!(sigma);

    fn constant(&self, response: f64) -> f64 {
        log_of_seen(response)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        check_time(response)
    }

    fn as_normal(&self, response: f64) -> Option<f64> {
        (response > 0.0).then(|| response.ln())
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let (log_sigma, inverse) = (rows.extras[0], (-rows.extras[0]).exp());
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y: Lanes<S>, eta| {
                let z = (ln(y.abs()) - eta) * inverse;
                let seen = y.if_below(0.0, y.constant(0.0), y.constant(1.0));
                let (mut value, mut slope) = (z * z * 0.5 + (log_sigma + HALF_LN_TAU), z);
                if seen.sum() < Lanes::<S>::WIDTH as f64 {
                    let [mut times, mut values, mut slopes] = [[0.0; 8]; 3];
                    y.store(&mut times);
                    value.store(&mut values);
                    z.store(&mut slopes);
                    for k in (0..Lanes::<S>::WIDTH).filter(|&k| times[k] < 0.0) {
                        (values[k], slopes[k]) = normal_hazard(slopes[k]);
                    }
                    (value, slope) = (Lanes::load(simd, &values), Lanes::load(simd, &slopes));
                }
                [value, slope * -inverse, seen - slope * z]
            },
        );
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        laws::Lognormal::draw([1.0, at[0], at[1].exp()], rng)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        /// The normal hazard is below |z| + 1, its slope below 1, and its second derivative below this.
        const MOST_BEND: f64 = 0.3;
        let ([low, high], derivatives) = reach.standardised(response.abs().ln(), -1.0);
        let censored = f64::from(response < 0.0);
        Some(composed(
            [high.max(-low) + censored, 1.0, censored * MOST_BEND],
            derivatives,
        ))
    }
}
