//! Regression for successes out of trials.

use autodiff::laws::BinomialLogit;
use autodiff::laws::Family;
use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::{EachRow, Likelihood, Logistic, Reach, lanewise};

/// Successes out of trials, each with the probability 1 / (1 + exp(-η)).
///
/// The response is the share of successes, and the row's weight includes its trials, as
/// [`Observations::set_trials`](crate::Observations::set_trials) arranges.
#[derive(Clone, Copy, Debug, Default)]
pub struct Binomial;

impl Likelihood for Binomial {
    lanewise::from_each!();

    fn curvature(&self, response: f64, eta: f64) -> Option<f64> {
        Logistic.curvature(response, eta)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        (0.0..=1.0)
            .contains(&response)
            .then_some(())
            .ok_or("a share from 0 to 1")
    }

    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>) {
        lanewise::each(
            simd,
            rows,
            #[inline(always)]
            |share: Lanes<S>, eta| {
                // A row's value is only ever added to others, so the logarithm needs no digits beyond those of 1.
                let (zero, odds) = (eta.constant(0.0), (-eta.abs()).exp());
                let (sum, against) = (
                    odds + 1.0,
                    eta.if_below(0.0, zero, eta.constant(1.0)) - share,
                );
                let smaller = odds / sum;
                [
                    eta.mul_add(against, sum.ln()),
                    against + eta.if_below(0.0, smaller, -smaller),
                ]
            },
        );
    }

    fn draw(&self, at: &[f64], trials: f64, rng: &mut Stream) -> f64 {
        BinomialLogit::draw([0.0, trials, at[0]], rng) / trials.max(1.0)
    }

    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        Logistic.third_derivative(response, reach)
    }
}
