//! The generalised Pareto law of a sample's largest values.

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
    pub(super) places: Vec<usize>,
}

impl ParetoTail {
    /// Fits the upper tail of `values` by Zhang and Stephens's posterior mean. Absent if fewer than five lie above
    /// the cutoff, as when there are few or they are tied, or if any is not finite.
    pub fn fit(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let below = values
            .len()
            .checked_sub((count / 5.0).min(3.0 * count.sqrt()).ceil() as usize + 1)?;
        let cutoff = *values
            .to_vec()
            .select_nth_unstable_by(below, f64::total_cmp)
            .1;
        let mut places: Vec<usize> = (0..values.len())
            .filter(|&place| values[place] > cutoff)
            .collect();
        places.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let excesses: Vec<f64> = places.iter().map(|&place| values[place] - cutoff).collect();
        let (n, largest) = (
            excesses.len() as f64,
            *excesses.last().filter(|_| excesses.len() >= 5)?,
        );

        // Values that differ by round-off alone are tied, whatever shape their noise has.
        if largest <= 1e-12 * cutoff.abs() || !values.iter().all(|value| value.is_finite()) {
            return None;
        }

        // With b = -k / σ, the best k for each b has a closed form. Average b over a grid by its likelihood.
        let shape = |b: f64| excesses.iter().map(|y| (-b * y).ln_1p()).sum::<f64>() / n;
        let (grid, quartile) = (
            30 + n.sqrt() as usize,
            excesses[(n / 4.0 + 0.5) as usize - 1],
        );
        let candidate = |j: usize| {
            let b = largest.recip()
                + (1.0 - (grid as f64 / (j as f64 + 0.5)).sqrt()) / (3.0 * quartile);
            let k = shape(b);
            (b, n * ((-b / k).ln() - k - 1.0))
        };
        let candidates: Vec<_> = (0..grid)
            .map(candidate)
            .filter(|(_, log_likelihood)| !log_likelihood.is_nan())
            .collect();
        let best = candidates
            .iter()
            .map(|candidate| candidate.1)
            .fold(f64::NEG_INFINITY, f64::max);
        let (sum, total) = candidates
            .iter()
            .fold((0.0, 0.0), |(sum, total), (b, own)| {
                (sum + b * (own - best).exp(), total + (own - best).exp())
            });
        let k = shape(sum / total);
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

    /// The expected size of each value in the tail, rising.
    pub(super) fn quantiles(&self) -> impl Iterator<Item = f64> {
        (0..self.places.len()).map(|rank| {
            let depth = -(-(rank as f64 + 0.5) / self.places.len() as f64).ln_1p();
            self.cutoff
                + self.scale
                    * if self.k == 0.0 {
                        depth
                    } else {
                        (self.k * depth).exp_m1() / self.k
                    }
        })
    }
}
