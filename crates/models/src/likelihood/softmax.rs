//! Regression for a response with several classes.

use mc_core::Stream;
use mc_core::simd::{Lanes, Simd};

use super::{Likelihood, Reach, Terms};

/// P(y = k) ∝ exp(ηₖ), for classes k = 0, 1, ... The first has η₀ = 0, and each of the others its own
/// linear predictor.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    /// The number of classes, at least 2.
    pub classes: usize,
}

impl Likelihood for Softmax {
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
        let top = at.iter().copied().fold(0.0, f64::max);
        slopes
            .iter_mut()
            .zip(at)
            .for_each(|(odds, eta)| *odds = (eta - top).exp());
        let total = (-top).exp() + slopes.iter().sum::<f64>();
        slopes.iter_mut().for_each(|odds| *odds /= total);
        let observed = (response as usize).checked_sub(1).map_or(0.0, |class| {
            slopes[class] -= 1.0;
            at[class]
        });
        top - observed + total.ln()
    }

    #[inline(always)]
    fn predictors(&self) -> usize {
        self.classes.saturating_sub(1)
    }

    fn check(&self, response: f64) -> Result<(), &'static str> {
        let known = response.fract() == 0.0 && (0.0..self.classes as f64).contains(&response);
        if known {
            Ok(())
        } else {
            Err("the number of a class, counted from 0")
        }
    }

    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64 {
        let zero = Lanes::splat(simd, 0.0);
        let mut value = zero;
        for k in (0..terms.used).step_by(Lanes::<S>::WIDTH) {
            let (response, weight) = (
                Lanes::load(simd, &terms.responses[k..]),
                Lanes::load(simd, &terms.weights[k..]),
            );
            let (mut top, mut observed) = (zero, zero);
            for (etas, class) in terms.etas.iter().zip(1..) {
                let eta = Lanes::load(simd, &etas[k..]);
                top = (eta - top).if_below(0.0, top, eta);
                observed = (response - f64::from(class))
                    .abs()
                    .if_below(0.5, eta, observed);
            }
            let mut total = (-top).exp();
            for etas in terms.etas.iter_mut() {
                let odds = (Lanes::load(simd, &etas[k..]) - top).exp();
                odds.store(&mut etas[k..]);
                total = total + odds;
            }
            let share = weight / total;
            for (etas, class) in terms.etas.iter_mut().zip(1..) {
                let own = (response - f64::from(class))
                    .abs()
                    .if_below(0.5, weight, zero);
                (Lanes::load(simd, &etas[k..]) * share - own).store(&mut etas[k..]);
            }
            if VALUE {
                value = (top - observed + total.ln()).mul_add(weight, value);
            }
        }
        value.sum()
    }

    fn draw(&self, at: &[f64], _: f64, rng: &mut Stream) -> f64 {
        // The largest η plus Gumbel noise falls on each class with that class's probability.
        let noisy = [0.0]
            .iter()
            .chain(at)
            .map(|eta| eta - rng.exponential().ln());
        noisy
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0.0, |best| best.0 as f64)
    }

    fn third_derivative(&self, _: f64, reach: Reach<'_>) -> Option<f64> {
        // It is the third central moment of the classes' speeds, which lie within the two largest sds of each other.
        let [first, second] = (reach.sds.iter()).fold([0.0, 0.0], |[first, second], sd| {
            [sd.max(first), sd.min(first).max(second)]
        });
        Some(super::reach::MOST_LOGISTIC_BEND * (first + second).powi(3))
    }
}
