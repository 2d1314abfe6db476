//! One sort of a parameter's draws, and the quantiles, ranks and folded ranks that follow from it.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use mc_core::special::normal_quantile;

/// A value and its position before sorting.
type Entry = (f64, usize);

/// Φ⁻¹((r - 3/8) / (S + 1/4)) for every rank r of S draws, with the half ranks that ties give.
#[derive(Debug)]
pub(crate) struct NormalScores(Vec<f64>);

impl NormalScores {
    pub(crate) fn new(count: usize) -> Self {
        let score = |i| normal_quantile((0.5 * i as f64 + 0.625) / (count as f64 + 0.25));
        let mut scores: Vec<f64> = (0..count).map(score).collect();
        for i in (0..count.saturating_sub(1)).rev() {
            scores.push(-scores[i]);
        }
        Self(scores)
    }
}

/// Finite values in ascending order.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    sorted: Vec<Entry>,
}

impl Order {
    /// Plain integers sort fastest, so each key is a value's leading bits followed by its
    /// position. The few values that agree in their leading bits are put right afterwards.
    pub(crate) fn new(values: &[f64]) -> Self {
        let low = values.len().next_power_of_two() as u64 - 1;
        let key = |(position, value): (usize, &f64)| {
            let bits = value.to_bits();
            let ordered = bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | 1 << 63);
            ordered & !low | position as u64
        };
        let mut keys: Vec<u64> = values.iter().enumerate().map(key).collect();
        keys.sort_unstable();
        let positions = keys.iter().map(|key| (key & low) as usize);
        let mut sorted: Vec<Entry> = positions
            .map(|position| (values[position], position))
            .collect();
        for run in sorted.chunk_by_mut(|a, b| a.0.to_bits() ^ b.0.to_bits() <= low) {
            if run.len() > 1 {
                run.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            }
        }
        Self { sorted }
    }

    /// The value with `rank` others below it.
    pub(crate) fn value(&self, rank: usize) -> f64 {
        self.sorted[rank].0
    }

    pub(crate) fn len(&self) -> usize {
        self.sorted.len()
    }

    /// The middle value of the narrowest quarter. There must be a value.
    pub(crate) fn mode(&self) -> f64 {
        let quarter = self.len() / 4;
        let (mut narrowest, mut middle) = (f64::INFINITY, f64::NAN);
        for run in self.sorted.windows(quarter + 1) {
            let width = run[quarter].0 - run[0].0;
            if width < narrowest {
                (narrowest, middle) = (width, run[quarter / 2].0);
            }
        }
        middle
    }

    /// How often `value` occurs.
    pub(crate) fn count_of(&self, value: f64) -> usize {
        let below = self.sorted.partition_point(|entry| entry.0 < value);
        self.sorted[below..].partition_point(|entry| entry.0 == value)
    }

    /// Each value's distance from `centre`, the largest first.
    pub(crate) fn furthest_from(&self, centre: f64) -> impl Iterator<Item = f64> {
        let mut rest = &self.sorted[..];
        std::iter::from_fn(move || {
            let entry = if centre - rest.first()?.0 > rest.last()?.0 - centre {
                rest.split_off_first()
            } else {
                rest.split_off_last()
            };
            Some((entry?.0 - centre).abs())
        })
    }

    /// How often each distinct value occurs.
    pub(crate) fn counts(&self) -> impl Iterator<Item = usize> {
        self.sorted.chunk_by(|a, b| a.0 == b.0).map(<[Entry]>::len)
    }

    /// The quantile by linear interpolation (R's type 7). There must be a value.
    pub(crate) fn quantile(&self, probability: f64) -> f64 {
        // Counted from 1 as in R, so that the same positions round to whole numbers.
        let place = 1.0 + (self.sorted.len() - 1) as f64 * probability;
        let [below, above] = [place.floor(), place.ceil()].map(|i| self.sorted[i as usize - 1].0);
        ((1.0 - place.fract()) * below + place.fract() * above).clamp(below, above)
    }

    /// The order of the values at positions below `count`.
    pub(crate) fn first(&self, count: usize) -> Cow<'_, Self> {
        if count == self.sorted.len() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self {
            sorted: self
                .sorted
                .iter()
                .copied()
                .filter(|entry| entry.1 < count)
                .collect(),
        })
    }

    /// Each value's normal score, at its position.
    pub(crate) fn normalized(&self, scores: &NormalScores) -> Vec<f64> {
        self.scored(|twice_rank| scores.0[twice_rank])
    }

    /// Each value's rank from 0, at its position.
    pub(crate) fn ranks(&self) -> Vec<f64> {
        self.scored(|twice_rank| 0.5 * twice_rank as f64)
    }

    /// The `score` of twice each value's rank. Equal values share their mean rank.
    fn scored(&self, score: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut out = vec![0.0; self.sorted.len()];
        let mut first = 0;
        for ties in self.sorted.chunk_by(|a, b| a.0 == b.0) {
            let score = score(2 * first + ties.len() - 1);
            for &(_, position) in ties {
                out[position] = score;
            }
            first += ties.len();
        }
        out
    }

    /// The order of |value - `centre`|. Distances fall and then rise along the sorted values, so
    /// merging from both ends orders them without a second sort.
    pub(crate) fn folded(&self, centre: f64) -> Self {
        let (all, count) = (&self.sorted[..], self.sorted.len());
        let distance = |(value, position): Entry| ((value - centre).abs(), position);
        let (mut left, mut right) = (0, count);
        let mut furthest = || {
            let take_left = centre - all[left].0 > all[right - 1].0 - centre;
            let entry = all[select_unpredictable(take_left, left, right - 1)];
            (left, right) = (
                left + usize::from(take_left),
                right - usize::from(!take_left),
            );
            distance(entry)
        };
        let mut above = all.partition_point(|entry| entry.0 < centre);
        let mut below = above.wrapping_sub(1);
        let mut nearest = || {
            let take_below = all.get(below).map_or(f64::NAN, |entry| centre - entry.0)
                <= all
                    .get(above)
                    .map_or(f64::INFINITY, |entry| entry.0 - centre);
            let entry = all[select_unpredictable(take_below, below, above)];
            (below, above) = (
                below.wrapping_sub(usize::from(take_below)),
                above + usize::from(!take_below),
            );
            distance(entry)
        };
        // Each step of a merge waits for the one before, so two run side by side and meet in the middle.
        let mut sorted = vec![(0.0, 0); count];
        for k in 0..count.div_ceil(2) {
            (sorted[k], sorted[count - 1 - k]) = (nearest(), furthest());
        }
        Self { sorted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use mc_core::Stream;

    #[test]
    fn scores_match_counted_ranks_with_ties_and_near_ties() {
        let mut rng = Stream::new(1, 0);
        for count in 1..80 {
            let mut draw = || rng.normal().round() * (1.0 + f64::EPSILON * rng.normal());
            let values: Vec<f64> = (0..count).map(|_| draw()).collect();
            let check = |values: &[f64], scores: &[f64]| {
                for (x, score) in values.iter().zip(scores) {
                    let below = values.iter().filter(|&y| y < x).count();
                    let equal = values.iter().filter(|&y| y == x).count();
                    let rank = below as f64 + (equal + 1) as f64 / 2.0;
                    let expected = normal_quantile((rank - 0.375) / (count as f64 + 0.25));
                    assert!((score - expected).abs() < 1e-12);
                }
            };
            let (table, order) = (NormalScores::new(count), Order::new(&values));
            let out = order.normalized(&table);
            check(&values, &out);
            let median = order.quantile(0.5);
            let out = order.folded(median).normalized(&table);
            check(
                &values
                    .iter()
                    .map(|x| (x - median).abs())
                    .collect::<Vec<_>>(),
                &out,
            );
        }
    }
}
