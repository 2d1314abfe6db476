//! Standard normal draws in blocks: eight xoshiro256++ generators side by side, then Box-Muller.
//!
//! With u and v uniform, √(-2 ln u) (cos 2πv, sin 2πv) are two independent normals. Unlike a
//! ziggurat this has no branch, so it runs in vector registers. u has 52 bits, so |z| < 8.6.

use std::f64::consts::FRAC_PI_2;

use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::simd::{self, Lanes, Simd, WithSimd};

/// Fixed, so that a seed means the same generators on every processor.
const GENERATORS: usize = 8;
/// Draws made at a time.
pub(crate) const BLOCK: usize = 256;

/// Word w of generator g is at `[w][g]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NormalSource([[u64; GENERATORS]; 4]);

impl NormalSource {
    /// Generators that follow `base` at intervals of 2^128 steps.
    pub(crate) fn after(base: &Xoshiro256PlusPlus) -> Self {
        let mut generator = base.clone();
        let mut words = [[0; GENERATORS]; 4];
        for lane in 0..GENERATORS {
            generator.jump();
            for (word, bytes) in words.iter_mut().zip(generator.state().as_chunks().0) {
                word[lane] = u64::from_le_bytes(*bytes);
            }
        }
        Self(words)
    }

    pub(crate) fn fill(&mut self, blocks: &mut [[f64; BLOCK]]) {
        simd::dispatch(Fill {
            source: self,
            blocks,
        });
    }

    /// One output of each generator, as the bits of an `f64`.
    #[inline(always)]
    fn next(&mut self) -> [f64; GENERATORS] {
        let [a, b, c, d] = &mut self.0;
        let mut output = [0.0; GENERATORS];
        for g in 0..GENERATORS {
            output[g] = f64::from_bits(a[g].wrapping_add(d[g]).rotate_left(23).wrapping_add(a[g]));
            let shifted = b[g] << 17;
            c[g] ^= a[g];
            d[g] ^= b[g];
            b[g] ^= c[g];
            a[g] ^= d[g];
            c[g] ^= shifted;
            d[g] = d[g].rotate_left(45);
        }
        output
    }
}

struct Fill<'a> {
    source: &'a mut NormalSource,
    blocks: &'a mut [[f64; BLOCK]],
}

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        const ONE: u64 = 1.0_f64.to_bits();
        let one_to_two = |bits: u64| (bits >> 12) | ONE;
        let zero = Lanes::splat(simd, 0.0);
        let mut source = self.source.clone();
        for block in self.blocks {
            for outputs in block.as_chunks_mut().0 {
                *outputs = source.next();
            }
            // Short loops keep more iterations in flight than one long one would.
            let (radii, angles) = S::as_mut_simd_f64s(block)
                .0
                .split_at_mut(BLOCK / 2 / S::F64_LANES);
            for radius in radii.iter_mut() {
                let u = zero.with(*radius).map_bits(one_to_two) - (1.0 - f64::EPSILON / 2.0);
                *radius = (u.ln() * -2.0).sqrt().raw();
            }
            for (first, second) in radii.iter_mut().zip(angles) {
                let (radius, bits) = (zero.with(*first), zero.with(*second));
                // Doubling a quarter turn covers half the circle; a spare bit picks the half.
                let half_angle = (bits.map_bits(one_to_two) - 1.5) * FRAC_PI_2;
                let (sin, cos) = half_angle.sin_cos_near_zero();
                let sign = bits.map_bits(|bits| (bits << 63) | ONE);
                *first = (radius * sign * ((cos - sin) * (cos + sin))).raw();
                *second = (radius * (sin + sin) * cos).raw();
            }
        }
        *self.source = source;
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn generators_are_jumps_of_the_reference_xoshiro() {
        let mut reference = Xoshiro256PlusPlus::seed_from_u64(5);
        let mut source = NormalSource::after(&reference);
        let outputs: Vec<_> = (0..10).map(|_| source.next()).collect();
        for lane in 0..GENERATORS {
            reference.jump();
            let mut generator = reference.clone();
            assert!(
                outputs
                    .iter()
                    .all(|output| output[lane].to_bits() == generator.next_u64())
            );
        }
    }
}
