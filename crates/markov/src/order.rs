//! A check of the Markov assumption against a chain that remembers two states.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

/// Rare states are pooled until every cell expects this many, so that the statistic keeps to its chi-squared law.
const LEAST_EXPECTED: f64 = 2.0;
/// The p-value below which the assumption is doubted: one sound data set in a hundred.
const DOUBT: f64 = 0.01;

/// A test of whether, given the present state, the next depends on the one before (Anderson and Goodman, 1957).
///
/// For each present state, it tabulates the states before against the states after. The statistic is Pearson's
/// Σ (seen - expected)² / expected over all those tables. Histories that follow different chains, or a chain that
/// changes over time, can also fail it.
///
/// ```
/// let pairs = "aabb".repeat(50);
/// assert!(markov::SecondOrder::test([pairs.chars()]).unwrap().is_significant());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecondOrder {
    /// Pearson's statistic.
    pub statistic: f64,
    /// Those of its chi-squared law under a Markov chain.
    pub degrees_of_freedom: usize,
    /// The probability of so large a statistic from a Markov chain.
    pub p_value: f64,
}

impl SecondOrder {
    /// Tests the runs of three states within each of `sequences`. Absent if they are too few, or too regular, to show a
    /// difference.
    pub fn test<S: Hash + Eq>(
        sequences: impl IntoIterator<Item: IntoIterator<Item = S>>,
    ) -> Option<Self> {
        let mut numbers = HashMap::new();
        let mut counts = HashMap::new();
        for sequence in sequences {
            let mut last = [None; 2];
            for state in sequence {
                let fresh = numbers.len() as u32;
                let after = *numbers.entry(state).or_insert(fresh);
                if let [Some(before), Some(present)] = last {
                    *counts.entry([present, before, after]).or_insert(0.0) += 1.0;
                }
                last = [last[1], Some(after)];
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|cell| cell.0);
        let mut statistic = 0.0;
        let mut degrees_of_freedom = 0;
        for table in counts.chunk_by(|a, b| a.0[0] == b.0[0]) {
            let (own, freedom) = pearson(table);
            statistic += own;
            degrees_of_freedom += freedom;
        }
        (degrees_of_freedom > 0).then(|| Self {
            statistic,
            degrees_of_freedom,
            p_value: chi_squared_tail(statistic, degrees_of_freedom),
        })
    }

    /// Whether the p-value is below 0.01.
    pub fn is_significant(&self) -> bool {
        self.p_value < DOUBT
    }
}

/// The statistic and the degrees of freedom of one present state's `table`.
fn pearson(table: &[([u32; 3], f64)]) -> (f64, usize) {
    let total: f64 = table.iter().map(|cell| cell.1).sum();
    let [(rows, row_sums), (columns, column_sums)] = [1, 2].map(|side| {
        let mut margin = BTreeMap::new();
        table
            .iter()
            .for_each(|(states, count)| *margin.entry(states[side]).or_insert(0.0) += count);
        pooled(margin, (LEAST_EXPECTED * total).sqrt())
    });
    let mut cells = BTreeMap::new();
    for ([_, before, after], count) in table {
        *cells.entry((rows[before], columns[after])).or_insert(0.0) += count;
    }
    let share = |((row, column), count): ((usize, usize), f64)| {
        count * count / (row_sums[row] * column_sums[column])
    };
    let shares: f64 = cells.into_iter().map(share).sum();
    (
        total * (shares - 1.0).max(0.0),
        (row_sums.len() - 1) * (column_sums.len() - 1),
    )
}

/// Each state's pool, and each pool's count. The rarest states share pools of at least `least`, if there are so many.
fn pooled(margin: BTreeMap<u32, f64>, least: f64) -> (HashMap<u32, usize>, Vec<f64>) {
    let mut margin = Vec::from_iter(margin);
    margin.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut unpooled: f64 = margin.iter().map(|state| state.1).sum();
    let mut pools = HashMap::new();
    let mut sums = vec![0.0];
    for (state, count) in margin {
        if sums[sums.len() - 1] >= least && unpooled >= least {
            sums.push(0.0);
        }
        let pool = sums.len() - 1;
        pools.insert(state, pool);
        sums[pool] += count;
        unpooled -= count;
    }
    (pools, sums)
}

/// P(χ² > x), by Q(a + 1, y) = Q(a, y) + yᵃ e⁻ʸ / Γ(a + 1) for y = x / 2, from a = 0 or ½.
fn chi_squared_tail(x: f64, freedom: usize) -> f64 {
    let y = x / 2.0;
    let (mut shape, mut tail, mut log_term) = if freedom.is_multiple_of(2) {
        (0.0, 0.0, -y)
    } else {
        let log_term = 0.5 * (4.0 * y / std::f64::consts::PI).ln() - y;
        (0.5, 2.0 * mc_core::special::normal_cdf(-x.sqrt()), log_term)
    };
    for _ in 0..freedom / 2 {
        tail += log_term.exp();
        shape += 1.0;
        log_term += (y / shape).ln();
    }
    tail.min(1.0)
}
