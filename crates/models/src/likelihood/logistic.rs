//! Logistic regression.

use autodiff::kernel::Kernel;
use autodiff::laws::BernoulliLogit;
use autodiff::laws::Family;
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::{Binomial, EachRow, Likelihood, Reach, Terms, lanewise};

/// y ~ Bernoulli(1 / (1 + exp(-η))), for y of 0 or 1.
///
/// A row adds ln(1 + exp(∓η)) to the potential, in a form that neither overflows nor loses the linear
/// tail for any η.
#[derive(Clone, Copy, Debug, Default)]
pub struct Logistic;

impl Likelihood for Logistic {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        lanewise::row(response, at[0], slopes, |y, eta| {
            let (value, [_, slope]) = BernoulliLogit.each([y, eta]);
            [-value, -slope, eta.constant(0.0)]
        })
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        Binomial.each(simd, rows);
    }

    fn curvature(&self, _: f64, eta: f64) -> Option<f64> {
        let odds = (-eta.abs()).exp();
        Some(odds / ((1.0 + odds) * (1.0 + odds)))
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        if response == 0.0 || response == 1.0 {
            Ok(())
        } else {
            Err("0 or 1")
        }
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        let (zero, one, etas) = (
            Lanes::splat(simd, 0.0),
            Lanes::splat(simd, 1.0),
            &mut terms.etas[0],
        );
        let (mut value, mut product) = (zero, one);
        for k in (0..terms.used.min(etas.len())).step_by(Lanes::<S>::WIDTH) {
            let (sign, weight) = (
                one - Lanes::load(simd, &terms.responses[k..]) * 2.0,
                Lanes::load(simd, &terms.weights[k..]),
            );
            let against = Lanes::load(simd, &etas[k..]) * sign;
            let odds = (-against.abs()).exp();
            (sign * weight * against.if_below(0.0, odds, one) / (odds + 1.0)).store(&mut etas[k..]);
            if VALUE {
                value = against.if_below(0.0, zero, against).mul_add(weight, value);
                // Each factor is at most 2, so a whole block can share one logarithm.
                if terms.plain {
                    product = product * odds.mul_add(weight, one);
                } else {
                    value = (odds + 1.0).ln().mul_add(weight, value);
                }
            }
        }
        if VALUE {
            (value + product.ln()).sum()
        } else {
            0.0
        }
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        BernoulliLogit::draw([0.0, at[0]], rng)
    }

    fn third_derivative(&self, _: f64, reach: Reach<'_>) -> Option<f64> {
        Some(super::reach::logistic_bends(reach.range(0))[1] * reach.sds[0].powi(3))
    }
}
