//! Draws from a fixed discrete law in constant time.

use serde::{Deserialize, Serialize};

use crate::Stream;

/// Why numbers cannot be weights.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WeightError {
    /// A weight is negative, NaN or +∞.
    #[error("the weight at index {index} is {value}")]
    Invalid {
        /// Counted from 0.
        index: usize,
        /// The weight, or its logarithm where those were given.
        value: f64,
    },
    /// There are no weights, or all are zero.
    #[error("there is no mass: no weight is above zero")]
    NoMass,
}

impl WeightError {
    /// The largest of some logarithms of weights, which is finite if they are usable.
    pub(crate) fn largest_logarithm(logarithms: &[f64]) -> Result<f64, Self> {
        if let Some(index) = logarithms
            .iter()
            .position(|&own| own.is_nan() || own == f64::INFINITY)
        {
            return Err(Self::Invalid {
                index,
                value: logarithms[index],
            });
        }
        logarithms
            .iter()
            .copied()
            .reduce(f64::max)
            .filter(|largest| largest.is_finite())
            .ok_or(Self::NoMass)
    }
}

/// Walker's alias table: O(n) to build, and then one random number and one lookup for each draw.
///
/// An index of weight zero is never drawn. Each other probability is right within about 1e-16.
///
/// ```
/// let table = mc_core::AliasTable::new(&[1.0, 0.0, 3.0])?;
/// let mut rng = mc_core::Stream::new(1, 0);
/// let last = (0..10_000).filter(|_| table.draw(&mut rng) == 2).count();
/// assert!(last.abs_diff(7500) < 200);
/// # Ok::<(), mc_core::WeightError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AliasTable {
    /// Each slot gives its own index below the threshold, which is a share of 2⁶⁴, and else its alias.
    slots: Vec<(u64, usize)>,
}

impl AliasTable {
    /// The table for probabilities in proportion to `weights`.
    ///
    /// # Errors
    /// If a weight is negative or not finite, or none is positive.
    pub fn new(weights: &[f64]) -> Result<Self, WeightError> {
        if let Some(index) = weights
            .iter()
            .position(|weight| !(*weight >= 0.0 && weight.is_finite()))
        {
            return Err(WeightError::Invalid {
                index,
                value: weights[index],
            });
        }
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let heaviest = weights
            .iter()
            .position(|&weight| weight == largest && weight > 0.0)
            .ok_or(WeightError::NoMass)?;
        let mut shares: Vec<f64> = weights.iter().map(|weight| weight / largest).collect();
        let scale = weights.len() as f64 / ndarray::aview1(&shares).sum();
        shares.iter_mut().for_each(|share| *share *= scale);
        // What rounding leaves unpaired keeps its whole slot, unless it has no weight.
        let unpaired =
            |(index, &weight): (usize, &f64)| (0, if weight > 0.0 { index } else { heaviest });
        let mut slots: Vec<_> = weights.iter().enumerate().map(unpaired).collect();
        let (mut short, mut tall): (Vec<usize>, Vec<usize>) =
            (0..weights.len()).partition(|&index| shares[index] < 1.0);
        while let (Some(taker), Some(&giver)) = (short.pop(), tall.last()) {
            slots[taker] = ((shares[taker] * 2.0_f64.powi(64)) as u64, giver);
            shares[giver] = (shares[giver] + shares[taker]) - 1.0;
            if shares[giver] < 1.0 {
                short.extend(tall.pop());
            }
        }
        Ok(Self { slots })
    }

    /// An index, counted from 0.
    #[inline]
    pub fn draw(&self, rng: &mut Stream) -> usize {
        let (index, chance) = spin(self.slots.len(), rng);
        choose(index, chance, self.slots[index])
    }
}

/// Alias tables for the rows of a matrix of weights, in one block of memory. As every row has the same length, a draw's
/// slot is known before its row is, which speeds up a path of dependent draws.
#[derive(Clone, Debug, PartialEq)]
pub struct AliasRows {
    slots: Vec<(u64, usize)>,
    /// Each slot in a quarter of the room, to stay in the cache: the alias under the threshold's leading bits.
    briefs: Vec<u32>,
    alias_mask: u32,
    width: usize,
}

impl AliasRows {
    /// The tables for the rows of `weights`.
    ///
    /// # Errors
    /// As [`AliasTable::new`], for any row.
    pub fn new(weights: ndarray::ArrayView2<'_, f64>) -> Result<Self, WeightError> {
        let mut slots = Vec::with_capacity(weights.len());
        for row in weights.outer_iter() {
            slots.extend(AliasTable::new(&row.to_vec())?.slots);
        }
        let alias_mask = u32::try_from(weights.ncols().next_power_of_two() - 1).unwrap_or(u32::MAX);
        let brief = |&(threshold, alias): &(u64, usize)| {
            (threshold >> 32) as u32 & !alias_mask | alias as u32
        };
        Ok(Self {
            briefs: slots.iter().map(brief).collect(),
            alias_mask,
            slots,
            width: weights.ncols(),
        })
    }

    /// A column, drawn by the weights of `row`.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline]
    pub fn draw(&self, row: usize, rng: &mut Stream) -> usize {
        let (index, chance) = spin(self.width, rng);
        let place = row * self.width + index;
        let (brief, leading) = (self.briefs[place], (chance >> 32) as u32);
        if (brief ^ leading) <= self.alias_mask {
            return choose(index, chance, self.slots[place]);
        }
        std::hint::select_unpredictable(leading < brief, index, (brief & self.alias_mask) as usize)
    }
}

/// A slot out of `count`, and a uniform place within it: the high and low halves of one product.
#[inline]
fn spin(count: usize, rng: &mut Stream) -> (usize, u64) {
    let product = u128::from(rand::Rng::next_u64(rng)) * count as u128;
    ((product >> 64) as usize, product as u64)
}

#[inline]
fn choose(index: usize, chance: u64, (threshold, alias): (u64, usize)) -> usize {
    std::hint::select_unpredictable(chance < threshold, index, alias)
}

#[test]
fn a_row_draws_what_its_own_table_does() {
    // The widest row leaves so few leading bits that some draws need the whole threshold.
    for width in [1, 2, 100, 1 << 20] {
        let mut rng = Stream::new(1, 0);
        let weights = ndarray::Array2::from_shape_simple_fn((2, width), || rng.exponential());
        let rows = AliasRows::new(weights.view()).unwrap();
        let (own, mut same) = (
            AliasTable::new(&weights.row(1).to_vec()).unwrap(),
            rng.clone(),
        );
        assert!((0..100_000).all(|_| rows.draw(1, &mut rng) == own.draw(&mut same)));
    }
}

#[test]
fn the_slots_add_up_to_the_weights() {
    let mut rng = Stream::new(1, 0);
    for count in 1..200 {
        let mut weights: Vec<f64> = (0..count)
            .map(|_| rng.below(3) as f64 * (5.0 * rng.normal()).exp())
            .collect();
        weights[rng.below(count)] = 1.0;
        let (mut found, total) = (vec![0.0; count], weights.iter().sum::<f64>());
        for (index, (threshold, alias)) in AliasTable::new(&weights)
            .unwrap()
            .slots
            .into_iter()
            .enumerate()
        {
            let own = threshold as f64 / 2.0_f64.powi(64);
            found[index] += own / count as f64;
            found[alias] += (1.0 - own) / count as f64;
        }
        assert!(
            found
                .iter()
                .zip(&weights)
                .all(|(found, weight)| (found - weight / total).abs() < 1e-14
                    && (*found == 0.0) == (*weight == 0.0))
        );
    }
    assert_eq!(AliasTable::new(&[0.0, 0.0]), Err(WeightError::NoMass));
}
