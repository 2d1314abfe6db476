//! Reproducible random numbers, addressed by seed and index.

use std::convert::Infallible;

use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::normals::{BLOCK, NormalSource};

/// A stretch of the xoshiro256++ sequence that no other stream of the same seed overlaps.
///
/// Stream i of a seed starts i × 2^192 steps along, and its sub-stream k another (k + 1) × 2^159.
/// (Seeding with `seed + i` instead would make runs with neighbouring seeds share chains.) A stream
/// is a [`rand::Rng`], so it works with every distribution of [`rand_distr`]. It is not for secrets.
///
/// ```
/// use mc_core::Stream;
///
/// let mut noise = [0.0; 100];
/// Stream::new(42, 0).fill_normal(&mut noise);
/// assert_eq!(noise[0], Stream::new(42, 0).normal());
/// assert_ne!(noise[0], Stream::new(42, 1).normal());
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    generator: Xoshiro256PlusPlus,
    normal_source: NormalSource,
    /// One block, made ahead, so that small requests get the speed of large ones.
    normals: Vec<f64>,
    normals_used: usize,
}

impl Stream {
    /// Stream `index` of `seed`.
    pub fn new(seed: u64, index: u64) -> Self {
        Self::at(seed, index, 0)
    }

    /// Sub-stream `part` of stream `index` of `seed`, for blocks of work that belong to one chain.
    pub fn substream(seed: u64, index: u64, part: u32) -> Self {
        Self::at(seed, index, u64::from(part) + 1)
    }

    fn at(seed: u64, index: u64, slot: u64) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        // A jump of any length costs as much as about a thousand of the fixed ones.
        if index <= 1000 {
            (0..index).for_each(|_| generator.long_jump());
        } else {
            generator.jump_ce(index, 192);
        }
        if slot > 0 {
            generator.jump_ce(slot, 159);
        }
        Self::on(generator)
    }

    /// Streams 0, 1, 2, ... of `seed`, each by one cheap jump from the last.
    pub(crate) fn all(seed: u64) -> impl Iterator<Item = Self> {
        let jumped = |generator: &Xoshiro256PlusPlus| {
            let mut next = generator.clone();
            next.long_jump();
            Some(next)
        };
        std::iter::successors(Some(Xoshiro256PlusPlus::seed_from_u64(seed)), jumped).map(Self::on)
    }

    fn on(generator: Xoshiro256PlusPlus) -> Self {
        let normal_source = NormalSource::after(&generator);
        Self {
            generator,
            normal_source,
            normals: vec![0.0; BLOCK],
            normals_used: BLOCK,
        }
    }

    /// A uniform draw from [0, 1), with 53 random bits.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.generator.random()
    }

    /// Uniform on (-2, 2), where starts and checks put a free coordinate that nothing is known of.
    #[inline]
    pub fn near_zero(&mut self) -> f64 {
        4.0 * self.uniform() - 2.0
    }

    /// Fills `out` with uniform draws from (0, 1), in vector registers. These are not the numbers that
    /// [`uniform`](Self::uniform) would give.
    pub fn fill_uniform(&mut self, out: &mut [f64]) {
        let (blocks, tail) = out.as_chunks_mut();
        self.normal_source.fill_uniform(blocks);
        tail.fill_with(|| self.generator.sample(rand::distr::Open01));
    }

    /// An exponential draw of mean 1: the law of -ln U, without the logarithm.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        self.generator.sample(rand_distr::Exp1)
    }

    /// A uniform draw from 0..`count`, each probability right within 2^-64. It is 0 if `count` is.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.generator.next_u64()) * count as u128) >> 64) as usize
    }

    /// A standard normal draw.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        let mut draw = [0.0];
        self.fill_normal(&mut draw);
        draw[0]
    }

    /// Fills `out` with standard normal draws: the same ones however the requests are cut.
    #[inline]
    pub fn fill_normal(&mut self, out: &mut [f64]) {
        match self.take_ready(out.len()) {
            Some(ready) => out.copy_from_slice(ready),
            None => self.fill_normal_across_blocks(out),
        }
    }

    /// Sets each of `out` to `combine(x, z)`, for the x beside it in `inputs` and a standard normal
    /// z. For short vectors this is quicker than [`fill_normal`](Self::fill_normal) and a loop.
    #[inline]
    pub fn map_normal(
        &mut self,
        inputs: &[f64],
        out: &mut [f64],
        combine: impl Fn(f64, f64) -> f64,
    ) {
        if let Some(ready) = self.take_ready(out.len()) {
            for ((out, &x), &z) in out.iter_mut().zip(inputs).zip(ready) {
                *out = combine(x, z);
            }
        } else {
            self.fill_normal_across_blocks(out);
            out.iter_mut()
                .zip(inputs)
                .for_each(|(z, &x)| *z = combine(x, *z));
        }
    }

    #[inline]
    fn take_ready(&mut self, count: usize) -> Option<&[f64]> {
        let ready = self.normals.get(self.normals_used..)?.get(..count)?;
        self.normals_used += count;
        Some(ready)
    }

    fn fill_normal_across_blocks(&mut self, out: &mut [f64]) {
        let ready = self.normals.get(self.normals_used..).unwrap_or_default();
        let (head, rest) = out.split_at_mut(ready.len());
        head.copy_from_slice(ready);
        let (blocks, tail) = rest.as_chunks_mut();
        if !blocks.is_empty() {
            self.normal_source.fill(blocks);
        }
        // A stream read from a damaged file may have any length here.
        self.normals.resize(BLOCK, 0.0);
        self.normal_source.fill(self.normals.as_chunks_mut().0);
        tail.copy_from_slice(&self.normals[..tail.len()]);
        self.normals_used = tail.len();
    }
}

impl TryRng for Stream {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.generator.try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.generator.try_next_u64()
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.generator.try_fill_bytes(bytes)
    }
}
