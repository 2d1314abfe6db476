//! The generalised Pareto law of a sample's largest values.

use crate::simd::{self, Lanes, Simd, WithSimd};

/// The values from which a bound below the cutoff is guessed.
const SCOUTS: usize = 256;
/// So many factors below `WIDEST_FACTOR` can be multiplied before their logarithm must be taken.
const FACTORS: usize = 8;
const WIDEST_FACTOR: f64 = 1e30;

/// A fit to the largest min(n / 5, 3 √n) of n values: P(X - cutoff > y) ∝ (1 + k y / σ)^(-1/k).
///
/// Moments of order 1 / k and up are infinite. A bounded law has k < 0, and a normal one k near 0.
#[derive(Clone, Debug, PartialEq)]
pub struct ParetoTail {
    /// The shape k, drawn a little toward ½ as in Pareto-smoothed importance sampling.
    pub k: f64,
    scale: f64,
    cutoff: f64,
    /// The places of the values above the cutoff, by rising value.
    places: Vec<usize>,
}

impl ParetoTail {
    /// Fits the upper tail of `values` by Zhang and Stephens's posterior mean. Absent if fewer than five lie above
    /// the cutoff, as when there are few or they are tied, or if any is not finite.
    pub fn fit(values: &[f64]) -> Option<Self> {
        Self::fit_correlated(values, 1.0)
    }

    /// As [`fit`](Self::fit), for values of which each is worth `efficiency` independent ones. The tail then has
    /// min(n / 5, 3 √(n / efficiency)) of them.
    pub fn fit_correlated(values: &[f64], efficiency: f64) -> Option<Self> {
        let count = values.len() as f64;
        let length = (count / 5.0).min(3.0 * (count / efficiency).sqrt()).ceil() as usize;
        let is_finite = || values.iter().all(|value| value.is_finite());
        if length >= values.len() || !(simd::total(values).is_finite() || is_finite()) {
            return None;
        }
        let mut places = largest(values, length + 1);
        let cutoff = values[places[0]];
        places.retain(|&place| values[place] > cutoff);
        let excesses: Vec<f64> = places.iter().map(|&place| values[place] - cutoff).collect();
        let n = excesses.len() as f64;
        let largest = *excesses.last().filter(|_| excesses.len() >= 5)?;
        // Values that differ by round-off alone are tied, whatever shape their noise has.
        if largest <= 1e-12 * cutoff.abs() {
            return None;
        }

        // With b = -k / σ, the best k for each b has a closed form. Average b over a grid by its likelihood.
        let size = 30 + n.sqrt() as usize;
        let quartile = excesses[(n / 4.0 + 0.5) as usize - 1];
        let candidate = |j: usize| {
            largest.recip() + (1.0 - (size as f64 / (j as f64 + 0.5)).sqrt()) / (3.0 * quartile)
        };
        let grid: Vec<f64> = (0..size).map(candidate).collect();
        let candidates: Vec<_> = (grid.iter().zip(shapes(&excesses, &grid)))
            .map(|(&b, k)| (b, n * ((-b / k).ln() - k - 1.0)))
            .filter(|(_, log_likelihood)| log_likelihood.is_finite())
            .collect();
        let best = candidates
            .iter()
            .map(|candidate| candidate.1)
            .fold(f64::NEG_INFINITY, f64::max);
        let (sum, total) = candidates
            .iter()
            .fold((0.0, 0.0), |(sum, total), (b, own)| {
                let weight = (own - best).exp();
                (sum + b * weight, total + weight)
            });
        let k = shapes(&excesses, &[sum / total])[0];
        k.is_finite().then(|| Self {
            k: (n * k + 5.0) / (n + 10.0),
            scale: -k * total / sum,
            cutoff,
            places,
        })
    }

    /// The standard error of k for independent values, (1 + k) / √(values in the tail).
    pub fn standard_error(&self) -> f64 {
        (1.0 + self.k.max(0.0)) / (self.places.len() as f64).sqrt()
    }

    /// The place of each value in the tail, rising, with its expected size under the fitted law.
    pub fn smoothed(&self) -> impl Iterator<Item = (usize, f64)> {
        let mut sizes: Vec<f64> = (0..self.places.len())
            .map(|rank| 1.0 - (rank as f64 + 0.5) / self.places.len() as f64)
            .collect();
        simd::dispatch(Quantiles(self, &mut sizes));
        self.places.iter().copied().zip(sizes)
    }
}

/// The places of the `count` largest of the finite `values`, by rising value.
fn largest(values: &[f64], count: usize) -> Vec<usize> {
    // As integers, these keys have the order of the values.
    let key = |value: f64| {
        let bits = value.to_bits() as i64;
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    };
    let mut scouts: Vec<i64> = (values.iter().step_by(values.len().div_ceil(SCOUTS)))
        .map(|&value| key(value))
        .collect();
    let expected = (count * scouts.len()) as f64 / values.len() as f64;
    let rank = (scouts.len() as f64 - expected - 2.5 * expected.sqrt() - 1.0).max(0.0);
    let guess = *scouts.select_nth_unstable(rank as usize).1;
    let at_least = |bound: i64| {
        let mut found = Vec::with_capacity(3 * count);
        for (first, chunk) in (0..).step_by(64).zip(values.chunks(64)) {
            // Written without a branch, which would be mispredicted at every large value.
            let (mut kept, mut length) = ([0_u8; 64], 0);
            for (offset, &value) in chunk.iter().enumerate() {
                kept[length % 64] = offset as u8;
                length += usize::from(key(value) >= bound);
            }
            let places = kept[..length].iter().map(|&at| first + usize::from(at));
            found.extend(places.map(|place: usize| (key(values[place]), place)));
        }
        found
    };
    let mut found = at_least(guess);
    if found.len() < count {
        found = at_least(i64::MIN);
    }
    let below = found.len() - count;
    found.select_nth_unstable_by_key(below, |pair| pair.0);
    found[below..].sort_unstable_by_key(|pair| pair.0);
    found[below..].iter().map(|pair| pair.1).collect()
}

/// For each b of the rising `grid`, the mean of ln(1 - b y) over the rising `excesses`.
fn shapes(excesses: &[f64], grid: &[f64]) -> Vec<f64> {
    let reach = grid[0] * excesses[excesses.len() - 1];
    let mut sums = grid.to_vec();
    // Near b = 0 a product would lose the digits that ln_1p keeps.
    if (1e-3..WIDEST_FACTOR).contains(&reach.abs()) {
        simd::dispatch(LogProducts(excesses, &mut sums));
    } else {
        for b in &mut sums {
            *b = excesses.iter().map(|y| (-*b * y).ln_1p()).sum();
        }
    }
    sums.iter().map(|sum| sum / excesses.len() as f64).collect()
}

/// Replaces each b by Σ ln(1 - b y).
struct LogProducts<'a>(&'a [f64], &'a mut [f64]);

impl WithSimd for LogProducts<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let one = Lanes::splat(simd, 1.0);
        for grid in self.1.chunks_mut(Lanes::<S>::WIDTH) {
            let b = Lanes::load_partial(simd, grid);
            let mut sum = one.constant(0.0);
            for group in self.0.chunks(FACTORS) {
                let mut product = one;
                for &y in group {
                    product = product * b.mul_add(one.constant(-y), one);
                }
                sum = sum + product.ln();
            }
            sum.store_partial(grid);
        }
    }
}

/// Replaces each probability of being exceeded by the value that has it.
struct Quantiles<'a>(&'a ParetoTail, &'a mut [f64]);

impl WithSimd for Quantiles<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let tail = self.0;
        for shares in self.1.chunks_mut(Lanes::<S>::WIDTH) {
            let depth = -Lanes::load_partial(simd, shares).ln();
            let excess = if tail.k.abs() < 1e-6 {
                depth * (depth * (0.5 * tail.k) + 1.0)
            } else {
                ((depth * tail.k).exp() - 1.0) / tail.k
            };
            (excess * tail.scale + tail.cutoff).store_partial(shares);
        }
    }
}
