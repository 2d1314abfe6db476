//! Series in which each element carries on from the one before.

use mc_core::simd::{self, Simd, WithSimd};

use crate::tape::{LINE, Op, with_tape};
use crate::{Array, Dual, array};

impl Array {
    /// Each element plus all before it.
    pub fn cumulative_sum(self) -> Self {
        self.autoregression(1.0)
    }

    /// The series h with h₀ = x₀ and hₜ = `factor` hₜ₋₁ + xₜ.
    pub fn autoregression(self, factor: impl Into<Dual>) -> Self {
        let factor = array([factor.into()]);
        with_tape(|tape| {
            let (input, at_factor, len) = (self.start_on(tape), factor.start_on(tape), self.len());
            let out = tape.reserve(len);
            tape.values.copy_within(input..input + len, out);
            let multiple = tape.values[at_factor];
            simd::dispatch(Carry::<false>(&mut tape.values[out..][..len], multiple));
            tape.push(Op::Other(sweep, [out, input, at_factor, len, 0, 0]));
            Self::on(tape, out, len, self.is_constant() && factor.is_constant())
        })
    }
}

/// The adjoints follow the same recursion backward in time.
fn sweep(values: &[f64], adjoints: &mut [f64], [out, input, at_factor, len, ..]: [usize; 6]) {
    let (earlier, own) = adjoints.split_at_mut(out);
    let own = &mut own[..len];
    simd::dispatch(Carry::<true>(own, values[at_factor]));
    simd::accumulate(&mut earlier[input..][..len], own);
    if let Some((_, later)) = own.split_first() {
        earlier[at_factor] += simd::inner_product(later, &values[out..][..later.len()]);
    }
}

/// Adds a multiple of each element to the next, or to the one before.
struct Carry<'a, const BACKWARD: bool>(&'a mut [f64], f64);

impl<const BACKWARD: bool> WithSimd for Carry<'_, BACKWARD> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(series, factor) = self;
        let place = |k: usize, len: usize| if BACKWARD { len - 1 - k } else { k };
        // Every processor with vector lanes has a fused multiply-add; on others it is a slow call.
        let fused = |a: f64, b: f64, c: f64| {
            if S::F64_LANES > 1 {
                a.mul_add(b, c)
            } else {
                a * b + c
            }
        };
        let mut powers = [factor; LINE];
        for k in 1..LINE {
            powers[k] = powers[k - 1] * factor;
        }
        let (lines, rest) = if BACKWARD {
            let (rest, lines) = series.as_rchunks_mut::<LINE>();
            (lines, rest)
        } else {
            series.as_chunks_mut::<LINE>()
        };
        // Each line begins from zero, so lines overlap in time, and only its last element waits for the line before.
        let mut last = 0.0;
        for index in 0..lines.len() {
            let (line, mut own) = (&mut lines[place(index, lines.len())], 0.0);
            for (k, power) in powers.into_iter().enumerate() {
                let element = &mut line[place(k, LINE)];
                own = if k == 0 {
                    *element
                } else {
                    fused(factor, own, *element)
                };
                *element = fused(power, last, own);
            }
            last = line[place(LINE - 1, LINE)];
        }
        for k in 0..rest.len() {
            let element = &mut rest[place(k, rest.len())];
            last = factor * last + *element;
            *element = last;
        }
    }
}
