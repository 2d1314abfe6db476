//! Regression that shrugs off outliers.

use autodiff::kernel::Kernel;
use autodiff::laws;
use autodiff::laws::Family;
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::{EachRow, Likelihood, LogNormal, lanewise};

/// (y - η) / σ follows Student's t with ν degrees of freedom. The extra parameters are ln σ and ln ν.
#[derive(Clone, Copy, Debug)]
pub struct StudentT {
    /// The prior of σ.
    pub sigma: LogNormal,
    /// The prior of ν.
    pub nu: LogNormal,
}

impl Likelihood for StudentT {
    lanewise::from_each!();
    lanewise::positive_extras!(sigma, nu);

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        let sigma = Lanes::splat(simd, rows.extras[0].exp());
        let nu = sigma.constant(rows.extras[1].exp());
        let (shared, by_shared) = laws::StudentT.shared([sigma, nu, sigma, sigma]);
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |y, eta| {
                let (own, [_, by_nu, by_eta, by_sigma]) = laws::StudentT.each([y, nu, eta, sigma]);
                [
                    -(own + shared),
                    -by_eta,
                    -(by_sigma + by_shared[3]) * sigma,
                    -(by_nu + by_shared[1]) * nu,
                ]
            },
        );
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        laws::StudentT::draw([0.0, at[2].exp(), at[0], at[1].exp()], rng)
    }
}
