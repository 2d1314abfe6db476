//! A vector register of `f64` with ordinary operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

/// As many `f64` as one register of the instruction set `S` holds. Operators work lane by lane, and
/// take a plain `f64` on the right too.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<S: Simd> {
    simd: S,
    raw: S::f64s,
}

impl<S: Simd> Lanes<S> {
    /// The number of lanes: 1, 2, 4 or 8.
    pub const WIDTH: usize = S::F64_LANES;

    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self {
            simd,
            raw: simd.splat_f64s(value),
        }
    }

    /// The first [`WIDTH`](Self::WIDTH) of `values`.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        Self {
            simd,
            raw: S::as_simd_f64s(&values[..Self::WIDTH]).0[0],
        }
    }

    /// As many of `values` as fit, then zeros.
    #[inline(always)]
    pub fn load_partial(simd: S, values: &[f64]) -> Self {
        Self {
            simd,
            raw: simd.partial_load_f64s(values),
        }
    }

    /// Overwrites the first [`WIDTH`](Self::WIDTH) of `out`.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline(always)]
    pub fn store(self, out: &mut [f64]) {
        S::as_mut_simd_f64s(&mut out[..Self::WIDTH]).0[0] = self.raw;
    }

    /// Overwrites as many of `out` as there are lanes or places.
    #[inline(always)]
    pub fn store_partial(self, out: &mut [f64]) {
        self.simd.partial_store_f64s(out, self.raw);
    }

    /// The register `raw`, on the same instruction set.
    #[inline(always)]
    pub fn with(self, raw: S::f64s) -> Self {
        Self { raw, ..self }
    }

    /// The bare register.
    #[inline(always)]
    pub fn raw(self) -> S::f64s {
        self.raw
    }

    /// `value` in every lane, on the same instruction set.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    /// self × `factor` + `addend`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add_e_f64s(self.raw, factor.raw, addend.raw))
    }

    /// The absolute value.
    #[inline(always)]
    pub fn abs(self) -> Self {
        // The library's own form calls a function that is not always inlined.
        let all_but_sign = self.constant(f64::from_bits(u64::MAX >> 1));
        self.with(self.simd.and_f64s(self.raw, all_but_sign.raw))
    }

    /// 1 / self.
    #[inline(always)]
    pub fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    /// The square root.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f64s(self.raw))
    }

    /// `then` in lanes where self < `bound`, and `otherwise` in the rest, NaN included.
    #[inline(always)]
    pub fn if_below(self, bound: f64, then: Self, otherwise: Self) -> Self {
        let mask = self.simd.less_than_f64s(self.raw, self.constant(bound).raw);
        self.with(self.simd.select_f64s(mask, then.raw, otherwise.raw))
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.raw)
    }

    /// The wrapping sum of the lanes' bits as integers.
    #[inline(always)]
    pub(crate) fn add_bits(self, other: Self) -> Self {
        let [a, b] = [bytemuck::cast(self.raw), bytemuck::cast(other.raw)];
        self.with(bytemuck::cast(self.simd.add_u64s(a, b)))
    }

    #[inline(always)]
    pub(crate) fn xor_bits(self, other: Self) -> Self {
        self.with(self.simd.xor_f64s(self.raw, other.raw))
    }

    /// Applies an integer operation to each lane's bits. Simple ones become vector instructions.
    #[inline(always)]
    pub(crate) fn map_bits(mut self, operation: impl Fn(u64) -> u64) -> Self {
        for bits in bytemuck::cast_slice_mut::<_, u64>(std::slice::from_mut(&mut self.raw)) {
            *bits = operation(*bits);
        }
        self
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$instruction(self.raw, other.raw))
            }
        }

        impl<S: Simd> $name<f64> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f64s(self.raw))
    }
}
