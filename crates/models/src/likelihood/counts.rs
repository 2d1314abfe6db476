//! Regressions for counts, with mean μ = exp(η).

use mc_core::simd::{Lanes, Simd};

use super::lanewise::{self, RowTerms};
use super::{Likelihood, LogNormal, Terms};

fn check_count(response: f64) -> Result<(), &'static str> {
    if (0.0..=1e15).contains(&response) && response.fract() == 0.0 {
        Ok(())
    } else {
        Err("a whole number from 0 to 1e15")
    }
}

/// y ~ Poisson(μ), so the variance is μ too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Poisson;

#[inline(always)]
fn poisson_terms<S: Simd>(count: Lanes<S>, eta: Lanes<S>) -> RowTerms<S> {
    let mean = eta.exp();
    [mean - count * eta, mean - count, eta.constant(0.0)]
}

impl Likelihood for Poisson {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, poisson_terms)
    }

    fn curvature(&self, _: f64, eta: f64) -> Option<f64> {
        Some(eta.exp())
    }

    fn constant(&self, response: f64) -> f64 {
        libm::lgamma(response + 1.0)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        check_count(response)
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        lanewise::block(
            simd,
            terms,
            #[inline(always)]
            |y, eta| poisson_terms(y, eta),
        )
    }
}

/// y is negative binomial with variance μ + μ² / φ, so a large dispersion φ is nearly Poisson. Its
/// extra parameter is ln φ.
///
/// With t = η - ln φ, a row adds φ ln(1 + eᵗ) + y ln(1 + e⁻ᵗ) - ln Γ(y + φ) + ln Γ(φ) to the potential. The terms
/// are arranged so that it reaches the Poisson's as φ grows, with no loss to rounding.
#[derive(Clone, Copy, Debug)]
pub struct NegativeBinomial {
    /// The prior of φ.
    pub dispersion: LogNormal,
}

/// Stirling's series is right to 1e-13 from here on.
const LARGE: f64 = 8.0;
/// Beyond this size of ln φ, nothing changes that a double could hold.
const MOST_LOG_DISPERSION: f64 = 200.0;

/// ln Γ(x) - (x - ½) ln x + x - ½ ln 2π and its derivative, for x of at least [`LARGE`].
#[inline(always)]
fn stirling_remainder<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    const COEFFICIENTS: [f64; 6] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360_360.0,
    ];
    let inverse = x.constant(1.0) / x;
    let (mut series, mut slope) = (x.constant(0.0), x.constant(0.0));
    for (k, coefficient) in COEFFICIENTS.into_iter().enumerate().rev() {
        series = series * inverse * inverse + coefficient;
        slope = (slope - coefficient * (2 * k + 1) as f64) * inverse * inverse;
    }
    (series * inverse, slope)
}

/// ln Γ(x) less the leading terms of Stirling's formula at x + `lift`, and its derivative. The lift is 0 or
/// [`LARGE`], and the product x (x + 1) ... (x + 7) brings the series back down.
#[inline(always)]
fn remainder<S: Simd>(x: Lanes<S>, lift: f64) -> (Lanes<S>, Lanes<S>) {
    let (series, slope) = stirling_remainder(x + lift);
    if lift == 0.0 {
        return (series, slope);
    }
    let (mut product, mut derivative) = (x, x.constant(1.0));
    for k in 1..LARGE as i32 {
        derivative = derivative.mul_add(x + f64::from(k), product);
        product = product * (x + f64::from(k));
    }
    (series - product.ln(), slope - derivative / product)
}

/// What all rows share at one value of φ.
#[derive(Clone, Copy)]
struct Shared<S: Simd> {
    log_dispersion: f64,
    dispersion: f64,
    lift: f64,
    /// ln(φ + lift).
    log_lifted: f64,
    remainder: (Lanes<S>, Lanes<S>),
}

impl<S: Simd> Shared<S> {
    #[inline(always)]
    fn at(any: Lanes<S>, log_dispersion: f64) -> Self {
        let log_dispersion = log_dispersion.clamp(-MOST_LOG_DISPERSION, MOST_LOG_DISPERSION);
        let dispersion = log_dispersion.exp();
        let lift = if dispersion < LARGE { LARGE } else { 0.0 };
        Self {
            log_dispersion,
            dispersion,
            lift,
            log_lifted: (dispersion + lift).ln(),
            remainder: remainder(any.constant(dispersion), lift),
        }
    }

    /// ln Γ(y + φ) - ln Γ(φ) and its derivative by φ. The large terms of the two are subtracted on paper.
    #[inline(always)]
    fn log_rising(self, count: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        let lifted = self.dispersion + self.lift;
        let growth = (count * lifted.recip()).ln_1p();
        let (rest, rest_slope) = remainder(count + self.dispersion, self.lift);
        (
            (count + (lifted - 0.5)) * growth
                + count * (self.log_lifted - 1.0)
                + (rest - self.remainder.0),
            growth + count * (0.5 / lifted) / (count + lifted) + (rest_slope - self.remainder.1),
        )
    }

    #[inline(always)]
    fn terms(self, count: Lanes<S>, eta: Lanes<S>) -> RowTerms<S> {
        let (zero, one) = (eta.constant(0.0), eta.constant(1.0));
        let phi = self.dispersion;
        let t = eta - self.log_dispersion;
        let odds = (-t.abs()).exp();
        let bend = odds.ln_1p();
        let above = t.if_below(0.0, zero, t) + bend;
        let below = t.if_below(0.0, -t, zero) + bend;
        let slope =
            (t.if_below(0.0, odds, one) * phi - count * t.if_below(0.0, one, odds)) / (odds + 1.0);
        let (rising, rising_slope) = self.log_rising(count);
        [
            above * phi + count * below - rising,
            slope,
            (above - rising_slope) * phi - slope,
        ]
    }
}

impl Likelihood for NegativeBinomial {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, |y, eta| {
            Shared::at(y, at[1]).terms(y, eta)
        })
    }

    #[inline(always)]
    fn extras(&self) -> usize {
        1
    }

    fn add_extras_prior(&self, extras: &[f64], gradient: &mut [f64]) -> f64 {
        self.dispersion.add(extras[0], &mut gradient[0])
    }

    fn report(&self, extras: &mut [f64]) {
        extras[0] = extras[0].exp();
    }

    fn start(&self, extras: &mut [f64]) {
        extras.fill(self.dispersion.log_median);
    }

    fn constant(&self, response: f64) -> f64 {
        libm::lgamma(response + 1.0)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        check_count(response)
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        let shared = Shared::at(Lanes::splat(simd, 0.0), terms.extras[0]);
        lanewise::block(
            simd,
            terms,
            #[inline(always)]
            |y, eta| shared.terms(y, eta),
        )
    }
}
