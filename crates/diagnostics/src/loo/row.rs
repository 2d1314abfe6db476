//! One row's predictive density by Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).

use mc_core::ParetoTail;
use mc_core::simd::{self, Lanes, Simd, WithSimd, inner_product, total};

/// Beyond this shape, no feasible number of draws gives a useful error.
const HIGHEST_K: f64 = 0.7;
/// Weights that are worth fewer draws fail, whatever their tail's shape.
const FEWEST_DRAWS: f64 = 20.0;

/// A row that alone decides a parameter has k = 1, but a few thousand draws often show under 0.7. Its leverage shows it.
const HIGHEST_LEVERAGE: f64 = 0.8;

/// What smoothing found in a set of importance weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothed {
    /// The shape of their tail. Absent if the largest are tied.
    pub pareto_k: Option<f64>,
    /// Their sum.
    pub total: f64,
    /// The independent draws that they are worth, (Σ w)² / Σ w².
    pub ess: f64,
    /// Whether estimates from them hold: k is at most min(0.7, 1 - 1 / log₁₀ draws), and they are worth 20 draws.
    pub is_reliable: bool,
}

/// Smooths `weights`, of which the largest is 1, for draws that are each worth `efficiency` independent ones.
pub fn smooth(weights: &mut [f64], efficiency: f64) -> Smoothed {
    smooth_noting(weights, efficiency, |_, _| ())
}

/// Tells `note` the place of each weight that changes, and by what factor.
fn smooth_noting(
    weights: &mut [f64],
    efficiency: f64,
    mut note: impl FnMut(usize, f64),
) -> Smoothed {
    let tail = ParetoTail::fit_correlated(weights, efficiency);
    for (place, size) in tail.iter().flat_map(ParetoTail::smoothed) {
        let size = size.min(1.0);
        note(place, size / weights[place]);
        weights[place] = size;
    }
    let sum = total(weights);
    let ess = sum * sum / inner_product(weights, weights);
    let limit = HIGHEST_K.min(1.0 - (weights.len() as f64).log10().recip());
    let pareto_k = tail.map(|tail| tail.k);
    Smoothed {
        pareto_k,
        total: sum,
        ess,
        is_reliable: pareto_k.is_none_or(|k| k <= limit) && ess >= FEWEST_DRAWS,
    }
}

/// One row's figures.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    /// ln p(yᵢ | y₋ᵢ).
    pub(super) elpd: f64,
    /// ln p(yᵢ | y).
    pub(super) fitted: f64,
    pub(super) pareto_k: Option<f64>,
    pub(super) is_reliable: bool,
}

/// The buffers for one row after another, and what their errors have in common.
pub(super) struct Smoother {
    efficiency: f64,
    weights: Vec<f64>,
    /// Each weight times the likelihood.
    products: Vec<f64>,
    /// What each draw adds to the error of the reliable rows' total, to first order.
    pub(super) influence: Vec<f64>,
}

impl Smoother {
    pub(super) fn new(draws: usize, efficiency: f64) -> Self {
        Self {
            efficiency,
            weights: vec![0.0; draws],
            products: vec![0.0; draws],
            influence: vec![0.0; draws],
        }
    }

    /// The row that has the log likelihoods `values` and counts `copies` times. Absent unless they are finite.
    pub(super) fn row(&mut self, values: &[f64], copies: f64) -> Option<Row> {
        let [least, most] = total(values)
            .is_finite()
            .then(|| simd::dispatch(Extremes(values)))?;
        let draws = values.len() as f64;
        let fitted = most + (exponentials(values, most, 1.0, &mut self.products) / draws).ln();
        // Of a row that counts less than once, there is only that much to leave out.
        let share = copies.min(1.0);
        exponentials(values, least, -share, &mut self.weights);
        if share == 1.0 {
            self.products.fill(1.0);
        } else {
            exponentials(values, most, 1.0 - share, &mut self.products);
        }
        let products = &mut self.products;
        let mut found = smooth_noting(&mut self.weights, self.efficiency, |place, factor| {
            products[place] *= factor;
        });
        found.is_reliable &= share * leverage(values, most) <= HIGHEST_LEVERAGE;
        let sum = total(products);
        if found.is_reliable {
            let [gain, loss] = [copies / sum, copies / found.total];
            let terms = products.iter().zip(&self.weights);
            for (influence, (product, weight)) in self.influence.iter_mut().zip(terms) {
                *influence += gain * product - loss * weight;
            }
        }
        Some(Row {
            elpd: share * least + (1.0 - share) * most + (sum / found.total).ln(),
            fitted,
            pareto_k: found.pareto_k,
            is_reliable: found.is_reliable,
        })
    }
}

/// The h of log likelihoods `most` - (√h z + r)² / 2, for standard normal z, from the mean and the variance of `values`.
/// Their weights have k = h.
fn leverage(values: &[f64], most: f64) -> f64 {
    let count = values.len() as f64;
    let gap = most - total(values) / count;
    // It is at most twice the gap, which settles nearly all rows.
    if 2.0 * gap <= HIGHEST_LEVERAGE {
        return 0.0;
    }
    let variance = values
        .iter()
        .map(|value| (most - value - gap).powi(2))
        .sum::<f64>()
        / count;
    2.0 * gap - (4.0 * gap * gap - 2.0 * variance).max(0.0).sqrt()
}

/// The least and the largest value.
struct Extremes<'a>(&'a [f64]);

impl WithSimd for Extremes<'_> {
    type Output = [f64; 2];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [f64; 2] {
        let (whole, rest) = S::as_simd_f64s(self.0);
        let [mut low, mut high] = [simd.splat_f64s(self.0[0]); 2];
        for &values in whole {
            low = simd.min_f64s(low, values);
            high = simd.max_f64s(high, values);
        }
        let ends = [simd.reduce_min_f64s(low), simd.reduce_max_f64s(high)];
        rest.iter().fold(ends, |[low, high], &value| {
            [low.min(value), high.max(value)]
        })
    }
}

/// Writes exp(`factor` (x - `origin`)) for each x of `values`, and returns their sum.
fn exponentials(values: &[f64], origin: f64, factor: f64, out: &mut [f64]) -> f64 {
    struct Work<'a>(&'a [f64], f64, f64, &'a mut [f64]);
    impl WithSimd for Work<'_> {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let Self(values, origin, factor, out) = self;
            let zero = Lanes::splat(simd, 0.0);
            let (whole, rest) = S::as_simd_f64s(values);
            let (whole_out, rest_out) = S::as_mut_simd_f64s(out);
            for (out, &values) in whole_out.iter_mut().zip(whole) {
                *out = ((zero.with(values) - origin) * factor).exp().raw();
            }
            let last = (Lanes::load_partial(simd, rest) - origin) * factor;
            last.exp().store_partial(rest_out);
            simd::sum(simd, out)
        }
    }
    simd::dispatch(Work(values, origin, factor, out))
}
