//! Likelihoods with one linear predictor, written once for vectors and for single rows.

use mc_core::simd::{Lanes, Scalar, Simd};

use super::{EachRow, Likelihood, Terms};
use crate::BLOCK;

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

/// Does what [`Likelihood::each`] asks. `terms_of(response, η)` gives a row's potential, its slope by η, and then its
/// slope by each extra.
#[inline(always)]
pub(super) fn each<S: Simd, const N: usize>(
    simd: S,
    rows: EachRow<'_>,
    terms_of: impl Fn(Lanes<S>, Lanes<S>) -> [Lanes<S>; N],
) {
    let (zero, width) = (Lanes::splat(simd, 0.0), Lanes::<S>::WIDTH);
    let mut sums = [zero; N];
    let given = rows
        .responses
        .chunks_exact(width)
        .zip(rows.weights.chunks_exact(width));
    let wanted = rows
        .etas
        .chunks_exact_mut(width)
        .zip(rows.values.chunks_exact_mut(width));
    for ((responses, weights), (etas, values)) in given.zip(wanted) {
        let weight = Lanes::load(simd, weights);
        let mut terms = terms_of(Lanes::load(simd, responses), Lanes::load(simd, etas));
        for (term, sum) in terms.iter_mut().zip(&mut sums) {
            // A place with no row may hold anything, and 0 × ∞ is NaN.
            *term = weight
                .abs()
                .if_below(f64::MIN_POSITIVE, zero, *term * weight);
            *sum = *sum + *term;
        }
        terms[0].store(values);
        terms[1].store(etas);
    }
    for (total, sum) in rows.by_extras.iter_mut().zip(&sums[2..]) {
        *total += sum.sum();
    }
}

/// [`Likelihood::row`] by way of [`Likelihood::each`].
pub(super) fn row_by_each(
    likelihood: &impl Likelihood,
    response: f64,
    at: &[f64],
    slopes: &mut [f64],
) -> f64 {
    let mut value = [0.0];
    slopes.fill(0.0);
    slopes[0] = at[0];
    let (etas, by_extras) = slopes.split_at_mut(1);
    let rows = EachRow {
        responses: &[response],
        weights: &[1.0],
        etas,
        values: &mut value,
        extras: &at[1..],
        by_extras,
    };
    likelihood.each(Scalar, rows);
    value[0]
}

/// [`Likelihood::block`] by way of [`Likelihood::each`].
#[inline(always)]
pub(super) fn block_by_each<S: Simd>(
    likelihood: &impl Likelihood,
    simd: S,
    terms: Terms<'_>,
) -> f64 {
    let mut values = [0.0; BLOCK];
    let rows = EachRow {
        responses: terms.responses,
        weights: terms.weights,
        etas: &mut terms.etas[0][..terms.used.min(BLOCK)],
        values: &mut values,
        extras: terms.extras,
        by_extras: terms.by_extras,
    };
    likelihood.each(simd, rows);
    mc_core::simd::sum(simd, &values)
}

/// The methods `row` and `block` of a likelihood that is written once, as `each`.
macro_rules! from_each {
    () => {
        fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
            lanewise::row_by_each(self, response, at, slopes)
        }

        #[inline(always)]
        fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: super::Terms<'_>) -> f64 {
            lanewise::block_by_each(self, simd, terms)
        }
    };
}

/// The methods for extras that are the logarithms of positive parameters, whose priors are the fields named.
macro_rules! positive_extras {
    ($($prior:ident),+) => {
        #[inline(always)]
        fn extras(&self) -> usize {
            [$(self.$prior),+].len()
        }

        fn add_extras_prior(&self, extras: &[f64], gradient: &mut [f64]) -> f64 {
            let each = [$(self.$prior),+].into_iter().zip(extras).zip(gradient);
            each.map(|((prior, &extra), slope)| prior.add(extra, slope)).sum()
        }

        fn report(&self, extras: &mut [f64]) {
            extras.iter_mut().for_each(|extra| *extra = extra.exp());
        }

        fn start(&self, extras: &mut [f64]) {
            extras.copy_from_slice(&[$(self.$prior.log_median),+]);
        }
    };
}

pub(super) use {from_each, positive_extras};
