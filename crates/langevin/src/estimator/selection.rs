//! Which rows go into a batch.

use mc_core::Stream;
use serde::{Deserialize, Serialize};

/// How a [`Minibatch`](super::Minibatch) picks its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Selection {
    /// Each row independently and uniformly.
    #[default]
    WithReplacement,
    /// Distinct rows, independent of the batches before. The variance is less by (N - n) / (N - 1).
    WithoutReplacement,
    /// In passes over the data, each in a new random order. Every batch is full: the rows left over
    /// from one pass open the first batch of the next, so all rows are used equally often.
    Reshuffled,
}

/// A [`Selection`] with its place in the data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Picker {
    pub(super) selection: Selection,
    order: Vec<usize>,
    used: usize,
}

impl Picker {
    pub(super) fn start(&mut self, rows: usize) {
        if self.selection != Selection::WithReplacement && self.order.len() != rows {
            (self.order, self.used) = ((0..rows).collect(), 0);
        }
    }

    #[inline]
    pub(super) fn pick(&mut self, rows: usize, batch: &mut [usize], rng: &mut Stream) {
        match self.selection {
            Selection::WithReplacement => batch.iter_mut().for_each(|row| *row = rng.below(rows)),
            Selection::WithoutReplacement | Selection::Reshuffled => {
                if self.selection == Selection::WithoutReplacement {
                    self.used = 0;
                }
                // A Fisher-Yates shuffle, spread over the pass so that no step pays for all of it.
                for row in batch {
                    self.order
                        .swap(self.used, self.used + rng.below(rows - self.used));
                    *row = self.order[self.used];
                    self.used = if self.used + 1 == rows {
                        0
                    } else {
                        self.used + 1
                    };
                }
            }
        }
    }
}
