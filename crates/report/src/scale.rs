//! Axes: where a value falls, and how ticks are written.

use diagnostics::{magnitude, rounded};

/// The range of an axis.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    low: f64,
    high: f64,
    log: bool,
    /// Whether places go by the square root, from 0.
    root: bool,
    /// Whether ticks fall only on whole numbers.
    whole: bool,
}

impl Scale {
    /// Covers the finite `values`.
    pub(super) fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = (finite.map(|value| (value, value)))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or((0.0, 1.0));
        let pad = match (low == high, low == 0.0) {
            (false, _) => 0.0,
            (true, true) => 1.0,
            (true, false) => low.abs() / 10.0,
        };
        Self {
            low: (low - pad).max(f64::MIN),
            high: (high + pad).min(f64::MAX),
            log: false,
            root: false,
            whole: false,
        }
    }

    /// Covers the positive `values` with whole powers of ten.
    pub(super) fn log(values: impl IntoIterator<Item = f64>) -> Self {
        let Self { low, high, .. } = Self::linear(values.into_iter().map(f64::log10));
        Self {
            low: low.floor(),
            high: high.ceil(),
            log: true,
            root: false,
            whole: false,
        }
    }

    /// Covers the positive `values` on a logarithmic axis, and no more.
    pub(super) fn log_within(values: impl IntoIterator<Item = f64>) -> Self {
        Self {
            log: true,
            ..Self::linear(values.into_iter().map(f64::log10))
        }
    }

    /// Logarithmic if the `values` are positive and span well over a power of ten, with most of them at the low end.
    pub(super) fn suiting(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let plain = Self::linear(values.iter().copied());
        let low = values.iter().filter(|&&value| plain.place(value) < 0.25);
        if plain.low > 0.0 && plain.high > 15.0 * plain.low && 2 * low.count() > values.len() {
            Self::log_within(values)
        } else {
            plain
        }
    }

    /// Covers the counts up to `high` by their square roots.
    pub(super) fn root(high: f64) -> Self {
        Self {
            root: true,
            whole: true,
            ..Self::linear([0.0, high])
        }
    }

    pub(super) fn is_log(&self) -> bool {
        self.log
    }

    /// The value at a `place`, on an axis that is linear or logarithmic.
    pub(super) fn value(&self, place: f64) -> f64 {
        let value = (1.0 - place) * self.low + place * self.high;
        if self.log { 10_f64.powf(value) } else { value }
    }

    pub(super) fn ends(&self) -> [f64; 2] {
        [0.0, 1.0].map(|place| self.value(place))
    }

    #[cfg(feature = "markov")]
    pub(super) fn whole(mut self) -> Self {
        self.whole = true;
        self
    }

    /// From 0 at the low end to 1 at the high end; not finite for a value that has no place.
    pub(super) fn place(&self, value: f64) -> f64 {
        if self.root {
            return (value / self.high).sqrt();
        }
        let value = if self.log { value.log10() } else { value };
        // Halving keeps the widest range from overflowing.
        (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }

    /// Round values with their labels, and the origin that the labels count from if it is not 0.
    pub(super) fn ticks(&self) -> (Vec<(f64, String)>, Option<String>) {
        let rough = self.high / 5.0 - self.low / 5.0;
        let rough = if self.whole { rough.max(1.0) } else { rough };
        let Some(power) = magnitude(rough).filter(|_| rough.is_normal()) else {
            return (Vec::new(), None);
        };
        let unit = 10_f64.powf(power.into());
        let factor = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * unit >= rough);
        let (step, last) = factor.map_or((10.0 * unit, power + 1), |factor| (factor * unit, power));
        let step = if self.log { step.max(1.0) } else { step };
        let first = (self.low / step).ceil();
        let far = first.abs() > 1e3;
        let ticks = (0..7)
            .map(f64::from)
            .filter(|index| (first + index) * step <= self.high);
        let ticks = ticks.map(|index| {
            let value = (first + index) * step;
            if self.log {
                let power = 10_f64.powf(value);
                (power, rounded(power, value as i32))
            } else if far {
                (value, format!("+{}", rounded(index * step, last)))
            } else {
                (value, rounded(value, last))
            }
        });
        (ticks.collect(), far.then(|| rounded(first * step, last)))
    }
}
