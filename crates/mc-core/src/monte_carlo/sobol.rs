//! Sobol's sequence, plain and scrambled.

use std::sync::LazyLock;

use rand::Rng;

use crate::{EstimateError, Stream};

const DIMENSIONS: usize = 1000;

/// Joe and Kuo's direction numbers: for each bit of the index, one for each coordinate. The first binary digit
/// is the lowest bit, so that carries run from earlier digits to later ones.
static DIRECTIONS: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let table = sobol::params::JoeKuoD6::standard();
    let axes = sobol::Sobol::<u32>::init_direction_vals::<u32>(DIMENSIONS, 32, &table);
    (0..32)
        .map(|bit| axes.iter().map(|axis| axis[bit].reverse_bits()).collect())
        .collect()
});

/// The 2³² points of Sobol's sequence in the unit cube, unscrambled, in Gray-code order from the origin.
///
/// They give no error bar. To integrate, use [`Points::Sobol`](crate::Points::Sobol).
///
/// ```
/// let points: Vec<f64> = mc_core::Sobol::new(1)?.take(4).flatten().collect();
/// assert_eq!(points, [0.0, 0.5, 0.75, 0.25]);
/// # Ok::<(), mc_core::EstimateError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sobol {
    index: u64,
    digits: Vec<u32>,
}

impl Sobol {
    pub(super) const LENGTH: u64 = 1 << 32;

    /// The sequence in `dimension` coordinates.
    ///
    /// # Errors
    /// Unless there are 1 to 1000.
    pub fn new(dimension: usize) -> Result<Self, EstimateError> {
        if !(1..=DIMENSIONS).contains(&dimension) {
            return Err(EstimateError::Invalid(format!(
                "Sobol points have 1 to {DIMENSIONS} coordinates, not {dimension}"
            )));
        }
        Ok(Self {
            index: 0,
            digits: vec![0; dimension],
        })
    }

    #[inline]
    fn step(&mut self, directions: &[Vec<u32>]) {
        self.index += 1;
        if let Some(row) = directions.get(self.index.trailing_zeros() as usize) {
            self.digits
                .iter_mut()
                .zip(row)
                .for_each(|(digits, direction)| *digits ^= direction);
        }
    }

    /// A function that writes the next points under one random nested scrambling.
    pub(super) fn scrambled(mut self, rng: &mut Stream) -> impl FnMut(&mut [f64]) + use<> {
        let keys: Vec<[u64; 4]> = self
            .digits
            .iter()
            .map(|_| std::array::from_fn(|_| rng.next_u64()))
            .collect();
        let directions = DIRECTIONS.as_slice();
        move |points| {
            for point in points.chunks_exact_mut(keys.len()) {
                for ((u, &digits), keys) in point.iter_mut().zip(&self.digits).zip(&keys) {
                    *u = scramble(digits, keys);
                }
                self.step(directions);
            }
        }
    }
}

impl Iterator for Sobol {
    type Item = Vec<f64>;

    fn next(&mut self) -> Option<Vec<f64>> {
        (self.index < Self::LENGTH).then(|| {
            let point = self
                .digits
                .iter()
                .map(|digits| f64::from(digits.reverse_bits()) / Self::LENGTH as f64)
                .collect();
            self.step(&DIRECTIONS);
            point
        })
    }
}

/// Flips each of 52 digits by a hash of the digits before it, as Owen's scrambling does by independent coins.
/// Every step is one-to-one and carries only upward; adding a random key makes the result exactly uniform.
#[inline]
fn scramble(digits: u32, keys: &[u64; 4]) -> f64 {
    let mut x = u64::from(digits);
    for [offset, factor] in [[keys[0], keys[1]], [keys[2], keys[3]]] {
        x ^= x.wrapping_mul(0x9e37_79b9_7f4a_7c16);
        x = x.wrapping_add(offset).wrapping_mul(factor | 1);
        x ^= x.wrapping_mul(factor >> 32 << 1);
    }
    ((x.reverse_bits() >> 12) as i64 as f64 + 0.5) * f64::EPSILON
}
