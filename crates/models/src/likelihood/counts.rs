//! Regressions for counts, with mean μ = exp(η).

use autodiff::kernel::Kernel;
use autodiff::laws::{Family, NegativeBinomialLog};
use autodiff::laws::{Overdispersed, PoissonLog};
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::lanewise::{self, RowTerms};
use super::reach::{MOST_LOGISTIC_BEND, logistic_bends};
use super::{EachRow, Likelihood, LogNormal, Reach, Terms};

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
    let (value, [_, slope]) = PoissonLog.each([count, eta]);
    [-value, -slope, eta.constant(0.0)]
}

impl Likelihood for Poisson {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, poisson_terms)
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y, eta| poisson_terms(y, eta),
        );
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

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        PoissonLog::draw([0.0, at[0]], rng)
    }

    fn third_derivative(&self, _: f64, reach: Reach<'_>) -> Option<f64> {
        Some(reach.range(0)[1].exp() * reach.sds[0].powi(3))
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

/// Beyond this size of ln φ, nothing changes that a double could hold.
const MOST_LOG_DISPERSION: f64 = 200.0;

/// What all rows share at one value of ln φ.
#[inline(always)]
fn shape<S: Simd>(any: Lanes<S>, log_dispersion: f64) -> Overdispersed<S> {
    Overdispersed::of(
        any.constant(
            log_dispersion
                .clamp(-MOST_LOG_DISPERSION, MOST_LOG_DISPERSION)
                .exp(),
        ),
    )
}

#[inline(always)]
fn overdispersed_terms<S: Simd>(
    shape: Overdispersed<S>,
    count: Lanes<S>,
    eta: Lanes<S>,
) -> RowTerms<S> {
    let (value, [by_eta, by_log_dispersion]) = shape.at(count, eta);
    [-value, -by_eta, -by_log_dispersion]
}

impl Likelihood for NegativeBinomial {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, |y, eta| {
            overdispersed_terms(shape(y, at[1]), y, eta)
        })
    }

    lanewise::positive_extras!(dispersion);

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let shared = shape(Lanes::splat(simd, 0.0), rows.extras[0]);
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y, eta| overdispersed_terms(shared, y, eta),
        );
    }

    fn constant(&self, response: f64) -> f64 {
        libm::lgamma(response + 1.0)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        check_count(response)
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        let shared = shape(Lanes::splat(simd, 0.0), terms.extras[0]);
        lanewise::block(
            simd,
            terms,
            #[inline(always)]
            |y, eta| overdispersed_terms(shared, y, eta),
        )
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        NegativeBinomialLog::draw([0.0, at[0], at[1].exp()], rng)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        let (etas, logs, rate) = (reach.range(0), reach.range(1), reach.sds[1]);
        let (t, speed) = ([etas[0] - logs[1], etas[1] - logs[0]], reach.sds[0] + rate);
        let (shape, odds, [slope, bend]) = (logs[1].exp(), t[1].exp(), logistic_bends(t));
        // φ ln(1 + eᵗ), by Leibniz's rule.
        let of_shape = rate.powi(3) * odds.ln_1p()
            + 3.0 * rate * speed * (rate * odds.min(1.0) + speed * slope)
            + speed.powi(3) * bend;
        // The ratio of gamma functions is a sum of y terms ln(φ + k), each a softplus of ln φ - ln k. Its third
        // derivative is below k / φ, and below φ / k.
        let each = (response / logs[0].exp()).min(MOST_LOGISTIC_BEND);
        let of_gammas = (response * each).min(shape * (1.0 + response.max(1.0).ln()));
        Some(shape * of_shape + response * bend * speed.powi(3) + of_gammas * rate.powi(3))
    }
}
