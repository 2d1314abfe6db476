//! A pass over the data goes a few rows at a time, so that they stay in the first-level cache between
//! the product with the coefficients and the sum for the gradient.

use std::ops::Range;

use langevin::Batch;
use mc_core::simd::Simd;

use super::LINE;

/// The rows that a [`Likelihood`](crate::Likelihood) is given at once: a multiple of every register's
/// width.
pub const BLOCK: usize = 32;

/// The rows of a pass over the data.
#[derive(Clone, Debug)]
pub(crate) enum Rows<'a> {
    Range(Range<usize>),
    Batch(Batch<'a>),
}

impl Rows<'_> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Batch(batch) => batch.rows.len(),
        }
    }
}

/// Up to [`BLOCK`] rows. Places beyond the last row repeat it with weight 0, so loops need no tail.
pub(crate) struct Block<'a> {
    pub(crate) rows: [usize; BLOCK],
    pub(crate) weights: [f64; BLOCK],
    /// The places in use, rounded up to whole registers.
    pub(crate) used: usize,
    /// Whether every place holds the row after the one before.
    consecutive: bool,
    /// The rows to fetch while these are worked on.
    pub(crate) upcoming: &'a [usize],
}

impl<'a> Block<'a> {
    /// The rows of the pass from its `first` on.
    #[inline(always)]
    pub(crate) fn new(pass: &Rows<'a>, first: usize) -> Self {
        let count = (pass.len() - first).min(BLOCK);
        let (mut rows, mut weights, mut upcoming) = ([0; BLOCK], [0.0; BLOCK], &[][..]);
        match pass {
            Rows::Range(range) => {
                for k in 0..BLOCK {
                    rows[k] = range.start + first + k.min(count - 1);
                    weights[k] = f64::from(k < count);
                }
            }
            Rows::Batch(batch) if count == BLOCK => {
                rows.copy_from_slice(&batch.rows[first..][..BLOCK]);
                weights.copy_from_slice(&batch.weights[first..][..BLOCK]);
                upcoming = &batch.rows[first + BLOCK..batch.rows.len().min(first + 2 * BLOCK)];
            }
            Rows::Batch(batch) => {
                rows.fill(batch.rows[first + count - 1]);
                rows[..count].copy_from_slice(&batch.rows[first..]);
                weights[..count].copy_from_slice(&batch.weights[first..]);
            }
        }
        let consecutive = count == BLOCK && matches!(pass, Rows::Range(_));
        Self {
            rows,
            weights,
            used: count.next_multiple_of(LINE),
            consecutive,
            upcoming,
        }
    }

    /// This block's entries of a vector that has one for each row.
    #[inline(always)]
    pub(crate) fn gather(&self, values: &[f64], out: &mut [f64; BLOCK]) {
        if self.consecutive {
            out.copy_from_slice(&values[self.rows[0]..][..BLOCK]);
        } else {
            out[..self.used]
                .iter_mut()
                .zip(&self.rows)
                .for_each(|(out, &row)| *out = values[row]);
        }
    }
}

/// A way of storing a design. Coefficients are padded to [`Design::padded_width`](super::Design).
pub(crate) trait Layout {
    /// The partial sums that [`add_combination`](Self::add_combination) keeps for each column.
    const PARTS: usize = 1;

    /// Each row times `coefficients`.
    fn times<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        coefficients: &[f64],
        out: &mut [f64; BLOCK],
    );

    /// Adds the rows, times `factors`, to `sum`. Its padding may be left with rubbish.
    fn add_combination<S: Simd>(
        &self,
        simd: S,
        block: &Block<'_>,
        factors: &[f64; BLOCK],
        sum: &mut [f64],
    );

    /// The block's `responses`.
    #[inline(always)]
    fn responses(&self, block: &Block<'_>, responses: &[f64], out: &mut [f64; BLOCK]) {
        block.gather(responses, out);
    }

    /// Asks for `rows` and their `responses` to be brought into the cache.
    fn prefetch(&self, rows: &[usize], responses: &[f64]);
}
