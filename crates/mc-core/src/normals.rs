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

    pub(crate) fn fill_uniform(&mut self, blocks: &mut [[f64; BLOCK]]) {
        simd::dispatch(FillUniform(Fill {
            source: self,
            blocks,
        }));
    }

    /// Fills `block` with the generators' outputs in turn, as the bits of `f64`.
    #[inline(always)]
    fn fill_bits<S: Simd>(&mut self, simd: S, block: &mut [f64; BLOCK]) {
        for first in (0..GENERATORS).step_by(Lanes::<S>::WIDTH) {
            let mut words = [Lanes::splat(simd, 0.0); 4];
            for (lanes, word) in words.iter_mut().zip(&self.0) {
                *lanes = Lanes::load(simd, bytemuck::cast_slice(&word[first..]));
            }
            let [mut a, mut b, mut c, mut d] = words;
            for outputs in block.as_chunks_mut::<GENERATORS>().0 {
                let rotated = a.add_bits(d).map_bits(|bits| bits.rotate_left(23));
                rotated.add_bits(a).store(&mut outputs[first..]);
                let shifted = b.map_bits(|bits| bits << 17);
                (c, d) = (c.xor_bits(a), d.xor_bits(b));
                (b, a) = (b.xor_bits(c), a.xor_bits(d));
                (c, d) = (c.xor_bits(shifted), d.map_bits(|bits| bits.rotate_left(45)));
            }
            for (lanes, word) in [a, b, c, d].into_iter().zip(&mut self.0) {
                lanes.store(bytemuck::cast_slice_mut(&mut word[first..]));
            }
        }
    }
}

struct Fill<'a> {
    source: &'a mut NormalSource,
    blocks: &'a mut [[f64; BLOCK]],
}

const ONE: u64 = 1.0_f64.to_bits();

/// The midpoint of one of 2⁵² equal parts of the unit interval, picked by each lane's top bits.
#[inline(always)]
fn open_unit<S: Simd>(bits: Lanes<S>) -> Lanes<S> {
    bits.map_bits(|bits| (bits >> 12) | ONE) - (1.0 - f64::EPSILON / 2.0)
}

struct FillUniform<'a>(Fill<'a>);

impl WithSimd for FillUniform<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for block in self.0.blocks {
            self.0.source.fill_bits(simd, block);
            for bits in S::as_mut_simd_f64s(block).0 {
                *bits = open_unit(Lanes::splat(simd, 0.0).with(*bits)).raw();
            }
        }
    }
}

impl WithSimd for Fill<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let one_to_two = |bits: u64| (bits >> 12) | ONE;
        let zero = Lanes::splat(simd, 0.0);
        for block in self.blocks {
            self.source.fill_bits(simd, block);
            // Short loops keep more iterations in flight than one long one would.
            let (radii, angles) = S::as_mut_simd_f64s(block)
                .0
                .split_at_mut(BLOCK / 2 / S::F64_LANES);
            for radius in radii.iter_mut() {
                let u = open_unit(zero.with(*radius));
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
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[derive(Clone)]
    struct Bits(NormalSource);

    impl WithSimd for Bits {
        type Output = Vec<f64>;

        #[inline(always)]
        fn with_simd<S: Simd>(mut self, simd: S) -> Vec<f64> {
            let mut blocks = [[0.0; BLOCK]; 2];
            self.0.fill_bits(simd, &mut blocks[0]);
            self.0.fill_bits(simd, &mut blocks[1]);
            blocks.concat()
        }
    }

    #[test]
    fn generators_are_jumps_of_the_reference_xoshiro() {
        let base = Xoshiro256PlusPlus::seed_from_u64(5);
        for outputs in simd::dispatch_each(Bits(NormalSource::after(&base))) {
            let mut reference = base.clone();
            for lane in 0..GENERATORS {
                reference.jump();
                let mut generator = reference.clone();
                let mut ours = outputs[lane..].iter().step_by(GENERATORS);
                assert!(ours.all(|output| output.to_bits() == generator.next_u64()));
            }
        }
    }
}
