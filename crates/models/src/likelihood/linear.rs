//! Linear regression.

use autodiff::kernel::Kernel;
use autodiff::laws::Family;
use autodiff::laws::Normal;
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::lanewise::{self, RowTerms};
use super::{EachRow, Likelihood, LogNormal, Reach, Terms};

/// y ~ N(η, σ²). Its extra parameter is ln σ.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    /// The prior of σ.
    pub sigma: LogNormal,
}

#[inline(always)]
fn terms_of<S: Simd>(response: Lanes<S>, eta: Lanes<S>, log_sigma: f64, sigma: f64) -> RowTerms<S> {
    let (value, [_, by_mean, by_sd]) = Normal.each([response, eta, eta.constant(sigma)]);
    [-value + log_sigma, -by_mean, -by_sd * sigma + 1.0]
}

impl Likelihood for Linear {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, |y, eta| {
            terms_of(y, eta, at[1], at[1].exp())
        })
    }

    lanewise::positive_extras!(sigma);

    fn constant(&self, _: f64) -> f64 {
        0.5 * std::f64::consts::TAU.ln()
    }

    fn as_normal(&self, response: f64) -> Option<f64> {
        Some(response)
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let (log_sigma, sigma) = (rows.extras[0], rows.extras[0].exp());
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y, eta| terms_of(y, eta, log_sigma, sigma),
        );
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        let (log_sigma, sigma) = (terms.extras[0], terms.extras[0].exp());
        lanewise::block(
            simd,
            terms,
            #[inline(always)]
            |y, eta| terms_of(y, eta, log_sigma, sigma),
        )
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        Normal::draw([0.0, at[0], at[1].exp()], rng)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        let ([low, high], derivatives) = reach.standardised(response, -1.0);
        Some(super::reach::composed(
            [high.max(-low), 1.0, 0.0],
            derivatives,
        ))
    }
}
