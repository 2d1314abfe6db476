//! Which waits between neighbouring observations are one step of the chain.

use std::ops::Range;

/// Waits that differ by this factor are different numbers of steps. Months, quarters and years differ by less.
const SPREAD: f64 = 1.5;
/// Waits on a calendar differ by less than this, as February and March do.
const CALENDAR_SPREAD: f64 = 1.15;
/// If the shortest waits are rarer than one in so many, they are strays.
const STRAYS: usize = 10;

/// The waits that count as one step.
pub(super) struct Spacing {
    pub(super) step: Range<f64>,
    /// The middle one of them.
    pub(super) usual: f64,
    /// Whether they are at least half of all waits.
    pub(super) is_most: bool,
}

impl Spacing {
    /// From `waits` that ascend. A step is the shortest wait of a regular calendar, however many observations were skipped.
    /// Failing that, it is what most waits are near to. Absent if there is no such wait.
    pub(super) fn of(waits: &[f64]) -> Option<Self> {
        let below = |end: f64| waits.partition_point(|&wait| wait < end);
        let near = |&first: &usize| first..below(SPREAD * waits[first]);
        // Of two that hold as many, the shorter waits win.
        let fullest = |end: usize| {
            let firsts = (0..end).filter(|&at| at == 0 || waits[at - 1] < waits[at]);
            firsts
                .rev()
                .map(|first| near(&first))
                .max_by_key(Range::len)
        };
        let is_most = |places: &Range<usize>| 2 * places.len() >= waits.len();
        let is_regular = |places: &Range<usize>| {
            STRAYS * places.len() >= waits.len()
                && waits[places.end - 1] < CALENDAR_SPREAD * waits[places.start]
        };
        let places = fullest(below(SPREAD * waits.first()?))
            .filter(|shortest| is_most(shortest) || is_regular(shortest))
            .or_else(|| fullest(waits.len()).filter(is_most))?;
        Some(Self {
            step: waits[places.start]..SPREAD * waits[places.start],
            usual: waits[places.start.midpoint(places.end)],
            is_most: is_most(&places),
        })
    }
}
