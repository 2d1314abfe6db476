//! exp, log, sine and cosine on vectors, by range reduction and Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

use super::Lanes;

const MANTISSA_BITS: u32 = 52;
/// Adding 1.5 × 2^52 rounds to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// ln 2 in two parts. The first has trailing zeros, so its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// The coefficients signᵏ / (first + k × stride)! for k = 0, 1, ...
const fn taylor<const N: usize>(first: usize, stride: usize, sign: f64) -> [f64; N] {
    let mut coefficients = [0.0; N];
    let (mut k, mut n, mut factorial, mut numerator) = (0, 0, 1.0, 1.0);
    while k < N {
        while n < first + k * stride {
            n += 1;
            factorial *= n as f64;
        }
        coefficients[k] = numerator / factorial;
        numerator *= sign;
        k += 1;
    }
    coefficients
}

const EXP: [f64; 14] = taylor(0, 1, 1.0);
const SIN: [f64; 8] = taylor(1, 2, -1.0);
const COS: [f64; 8] = taylor(2, 2, -1.0);
/// 2 atanh(s) / s as a series in s².
const ATANH: [f64; 10] = {
    let (mut coefficients, mut k) = ([0.0; 10], 0);
    while k < 10 {
        coefficients[k] = 2.0 / (2 * k + 1) as f64;
        k += 1;
    }
    coefficients
};

impl<S: Simd> Lanes<S> {
    /// Σ cₖ selfᵏ for an even number of terms. Even and odd powers run apart, halving the latency.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, c: &[f64; N]) -> Self {
        let square = self * self;
        let (mut even, mut odd) = (self.constant(c[N - 2]), self.constant(c[N - 1]));
        for k in (0..N / 2 - 1).rev() {
            even = even.mul_add(square, self.constant(c[2 * k]));
            odd = odd.mul_add(square, self.constant(c[2 * k + 1]));
        }
        odd.mul_add(self, even)
    }

    /// e^self, within 1e-15 relative. It is 0 below -708, ∞ above 709.4, and NaN for NaN.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let shifted = self.mul_add(self.constant(LOG2_E), self.constant(ROUNDER));
        let exponent = shifted - ROUNDER;
        let rest = exponent.mul_add(self.constant(-LN_2_HIGH), self);
        let rest = exponent.mul_add(self.constant(-LN_2_LOW), rest);
        let power_of_two = shifted.map_bits(|bits| bits.wrapping_add(1023) << MANTISSA_BITS);
        let value = rest.polynomial(&EXP) * power_of_two;
        let value = self.if_below(-708.0, self.constant(0.0), value);
        (-self).if_below(-709.4, self.constant(f64::INFINITY), value)
    }

    /// The natural logarithm, within 1e-15 relative, of lanes that are positive, finite and not
    /// subnormal. Other lanes give nonsense.
    #[inline(always)]
    pub fn ln(self) -> Self {
        const ONE: u64 = 1.0_f64.to_bits();
        const LOWEST: u64 = FRAC_1_SQRT_2.to_bits();
        const TWO_TO_52: f64 = (1_u64 << MANTISSA_BITS) as f64;
        // self = 2^exponent × mantissa, with the mantissa between √½ and √2.
        let carried = self.map_bits(|bits| bits.wrapping_add(ONE - LOWEST));
        let exponent = carried.map_bits(|bits| (bits >> MANTISSA_BITS) | TWO_TO_52.to_bits());
        let exponent = exponent - (TWO_TO_52 + 1023.0);
        let mantissa = carried.map_bits(|bits| (bits & ((1 << MANTISSA_BITS) - 1)) + LOWEST);
        let s = (mantissa - 1.0) / (mantissa + 1.0);
        exponent.mul_add(self.constant(LN_2), s * (s * s).polynomial(&ATANH))
    }

    /// The exponent and the mantissa, from 1 to 2, of lanes that are positive, finite and not subnormal.
    #[inline(always)]
    pub fn split(self) -> (Self, Self) {
        const TWO_TO_52: f64 = (1_u64 << MANTISSA_BITS) as f64;
        let exponent = self.map_bits(|bits| (bits >> MANTISSA_BITS) | TWO_TO_52.to_bits());
        let mantissa =
            self.map_bits(|bits| (bits & ((1 << MANTISSA_BITS) - 1)) | 1.0_f64.to_bits());
        (exponent - (TWO_TO_52 + 1023.0), mantissa)
    }

    /// ln(1 + self) for finite lanes above -1, accurate in relative terms near 0 too.
    #[inline(always)]
    pub fn ln_1p(self) -> Self {
        let sum = self + 1.0;
        // The second term puts back what the sum lost to rounding.
        sum.ln() + (self - (sum - 1.0)) / sum
    }

    /// The sine and cosine of lanes within π/4 of zero.
    #[inline(always)]
    pub(crate) fn sin_cos_near_zero(self) -> (Self, Self) {
        let square = self * self;
        let cosine = (-square).mul_add(square.polynomial(&COS), self.constant(1.0));
        (self * square.polynomial(&SIN), cosine)
    }
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::{Stream, simd::dispatch_each};

    #[derive(Clone)]
    struct Evaluate(f64);

    impl WithSimd for Evaluate {
        type Output = [f64; 4];

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> [f64; 4] {
            let x = Lanes::splat(simd, self.0);
            let (sin, cos) = x.sin_cos_near_zero();
            let mut out = [0.0; 4];
            for (k, value) in [x.exp(), x.ln(), sin, cos].into_iter().enumerate() {
                value.store_partial(&mut out[k..=k]);
            }
            out
        }
    }

    #[test]
    fn functions_match_the_standard_library() {
        let close = |value: f64, exact: f64| (value - exact).abs() <= 1e-15 * exact.abs();
        let mut rng = Stream::new(1, 0);
        for _ in 0..20_000 {
            let unit = 2.0 * rng.uniform() - 1.0;
            let (x, angle) = (708.0 * unit.powi(5), unit * std::f64::consts::FRAC_PI_4);
            assert!(
                dispatch_each(Evaluate(x))
                    .iter()
                    .all(|f| close(f[0], x.exp())),
                "exp {x}"
            );
            let y = x.exp();
            assert!(
                dispatch_each(Evaluate(y))
                    .iter()
                    .all(|f| close(f[1], y.ln())),
                "ln {y}"
            );
            for [_, _, sin, cos] in dispatch_each(Evaluate(angle)) {
                assert!(
                    close(sin, angle.sin()) && close(cos, angle.cos()),
                    "angle {angle}"
                );
            }
        }
    }

    #[test]
    fn exp_saturates_and_keeps_nan() {
        let inf = f64::INFINITY;
        for (x, exact) in [
            (-1000.0, 0.0),
            (-inf, 0.0),
            (1000.0, inf),
            (inf, inf),
            (0.0, 1.0),
        ] {
            assert!(
                dispatch_each(Evaluate(x)).iter().all(|f| f[0] == exact),
                "exp {x}"
            );
        }
        assert!(
            dispatch_each(Evaluate(f64::NAN))
                .iter()
                .all(|f| f[0].is_nan())
        );
    }
}
