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
/// With t = η - ln φ, a row adds φ ln(1 + eᵗ) + y ln(1 + e⁻ᵗ) - ln Γ(y + φ) + ln Γ(φ) to the potential.
#[derive(Clone, Copy, Debug)]
pub struct NegativeBinomial {
    /// The prior of φ.
    pub dispersion: LogNormal,
}

/// ln Γ(x) - ½ ln 2π and its derivative, by Stirling's series at x + 8, to about 1e-13.
#[inline(always)]
fn log_gamma<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    // The product x (x + 1) ... (x + 7) and its derivative bring the series back to x.
    let (mut product, mut derivative) = (x, x.constant(1.0));
    for k in 1..8 {
        derivative = derivative.mul_add(x + f64::from(k), product);
        product = product * (x + f64::from(k));
    }
    let (z, mut series, mut series_slope) = (x + 8.0, x.constant(0.0), x.constant(0.0));
    let (log, inverse) = (z.ln(), x.constant(1.0) / z);
    let coefficients = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360_360.0,
    ];
    for (k, coefficient) in coefficients.into_iter().enumerate().rev() {
        series = series * inverse * inverse + coefficient;
        series_slope = (series_slope + coefficient * (2 * k + 1) as f64) * inverse * inverse;
    }
    let value = (z - 0.5) * log - z + series * inverse - product.ln();
    (
        value,
        log - inverse * 0.5 - series_slope - derivative / product,
    )
}

/// What all rows share at one value of φ.
#[derive(Clone, Copy)]
struct Shared<S: Simd> {
    log_dispersion: f64,
    dispersion: f64,
    gamma: (Lanes<S>, Lanes<S>),
}

impl<S: Simd> Shared<S> {
    #[inline(always)]
    fn at(any: Lanes<S>, log_dispersion: f64) -> Self {
        // Beyond this the differences of ln Γ are lost to rounding, so the model declines to answer.
        let dispersion = if (-200.0..22.0).contains(&log_dispersion) {
            log_dispersion.exp()
        } else {
            f64::NAN
        };
        Self {
            log_dispersion,
            dispersion,
            gamma: log_gamma(any.constant(dispersion)),
        }
    }

    #[inline(always)]
    fn terms(self, count: Lanes<S>, eta: Lanes<S>) -> RowTerms<S> {
        let (zero, one, phi, t) = (
            eta.constant(0.0),
            eta.constant(1.0),
            self.dispersion,
            eta - self.log_dispersion,
        );
        let odds = (-t.abs()).exp();
        let bend = (odds + 1.0).ln();
        let (above, below) = (
            t.if_below(0.0, zero, t) + bend,
            t.if_below(0.0, -t, zero) + bend,
        );
        let slope =
            (t.if_below(0.0, odds, one) * phi - count * t.if_below(0.0, one, odds)) / (odds + 1.0);
        let (gamma, digamma) = log_gamma(count + phi);
        [
            above * phi + count * below - (gamma - self.gamma.0),
            slope,
            (above - (digamma - self.gamma.1)) * phi - slope,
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

    fn start(&self, extras: &mut [f64]) {
        extras.fill(self.dispersion.log_median);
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
