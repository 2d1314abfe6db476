//! Linear regression.

use autodiff::kernel::Kernel;
use autodiff::laws::Normal;
use mc_core::simd::{Lanes, Simd};

use super::lanewise::{self, RowTerms};
use super::{Likelihood, LogNormal, Terms};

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

    #[inline(always)]
    fn extras(&self) -> usize {
        1
    }

    fn add_extras_prior(&self, extras: &[f64], gradient: &mut [f64]) -> f64 {
        self.sigma.add(extras[0], &mut gradient[0])
    }

    fn constant(&self, _: f64) -> f64 {
        0.5 * std::f64::consts::TAU.ln()
    }

    fn report(&self, extras: &mut [f64]) {
        extras[0] = extras[0].exp();
    }

    fn start(&self, extras: &mut [f64]) {
        extras.fill(self.sigma.log_median);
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
}
