//! Likelihoods with one linear predictor, written once for vectors and for single rows.

use mc_core::simd::{Lanes, Scalar, Simd};

use super::Terms;

/// A row's potential, its slope in η, and its slope in the extra parameter if there is one.
pub(super) type RowTerms<S> = [Lanes<S>; 3];

/// Sums `terms_of(response, η)` over a block, as [`Likelihood::block`](super::Likelihood::block) does.
#[inline(always)]
pub(super) fn block<S: Simd>(
    simd: S,
    terms: Terms<'_>,
    terms_of: impl Fn(Lanes<S>, Lanes<S>) -> RowTerms<S>,
) -> f64 {
    let (zero, etas) = (Lanes::splat(simd, 0.0), &mut terms.etas[0]);
    let (mut value, mut by_extra) = (zero, zero);
    for k in (0..terms.used.min(etas.len())).step_by(Lanes::<S>::WIDTH) {
        let weight = Lanes::load(simd, &terms.weights[k..]);
        // A row of no weight must not overflow, as 0 × ∞ is NaN.
        let eta = weight
            .abs()
            .if_below(f64::MIN_POSITIVE, zero, Lanes::load(simd, &etas[k..]));
        let [own, slope, own_by_extra] = terms_of(Lanes::load(simd, &terms.responses[k..]), eta);
        (slope * weight).store(&mut etas[k..]);
        (value, by_extra) = (
            own.mul_add(weight, value),
            own_by_extra.mul_add(weight, by_extra),
        );
    }
    terms
        .by_extras
        .iter_mut()
        .for_each(|sum| *sum += by_extra.sum());
    value.sum()
}

/// `terms_of` for one row, as [`Likelihood::row`](super::Likelihood::row) gives it.
pub(super) fn row(
    response: f64,
    eta: f64,
    slopes: &mut [f64],
    terms_of: impl Fn(Lanes<Scalar>, Lanes<Scalar>) -> RowTerms<Scalar>,
) -> f64 {
    let [value, rest @ ..] =
        terms_of(Lanes::splat(Scalar, response), Lanes::splat(Scalar, eta)).map(Lanes::sum);
    slopes
        .iter_mut()
        .zip(rest)
        .for_each(|(slope, found)| *slope = found);
    value
}
