//! Vector arithmetic, with the instruction set chosen at run time.
//!
//! Importers build without `target-cpu`, so a hot loop is written once over [`Lanes`] and compiled
//! for AVX-512, AVX2, Neon and plain scalars. All that a [`WithSimd`] body calls must be
//! `#[inline(always)]`: a function or closure that stays a call is compiled without the wide
//! instructions.

mod elementary;
mod lanes;

use std::cell::Cell;

use pulp::Arch;

pub use lanes::Lanes;
pub use pulp::{Scalar, Simd, WithSimd};

thread_local! {
    /// The instruction set that [`at_each_width`] has put in the place of the widest.
    static CHOSEN: Cell<Option<Arch>> = const { Cell::new(None) };
}

/// Runs `work` with the widest instructions that this processor has.
#[inline]
pub fn dispatch<W: WithSimd>(work: W) -> W::Output {
    CHOSEN.get().unwrap_or_default().dispatch(work)
}

/// Calls `work` once for each instruction set that this processor has, with every [`dispatch`] on this thread held
/// to it. So tests can cover them all.
pub fn at_each_width<R>(mut work: impl FnMut() -> R) -> Vec<R> {
    #[cfg(target_arch = "x86_64")]
    let narrower = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let narrower = None;
    let run = |arch| {
        let before = CHOSEN.replace(Some(arch));
        let output = work();
        CHOSEN.set(before);
        output
    };
    [Arch::Scalar, Arch::new()]
        .into_iter()
        .chain(narrower)
        .map(run)
        .collect()
}

/// [`dispatch`] at [each width](at_each_width).
pub fn dispatch_each<W: WithSimd + Clone>(work: W) -> Vec<W::Output> {
    at_each_width(|| dispatch(work.clone()))
}

/// Σ aᵢ bᵢ over two slices of one length, inside a [`WithSimd`] body.
#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let zero = Lanes::splat(simd, 0.0);
    let ((a, a_tail), (b, b_tail)) = (S::as_simd_f64s(a), S::as_simd_f64s(b));
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    // Four sums hide the latency of the multiply-add.
    let mut sums = [zero; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for k in 0..4 {
            sums[k] = zero.with(a[k]).mul_add(zero.with(b[k]), sums[k]);
        }
    }
    let mut sum = zero;
    if !a_tail.is_empty() {
        sum = Lanes::load_partial(simd, a_tail) * Lanes::load_partial(simd, b_tail);
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum = zero.with(*a).mul_add(zero.with(*b), sum);
    }
    (sum + ((sums[0] + sums[1]) + (sums[2] + sums[3]))).sum()
}

/// [`dot`] with the widest instructions, for callers outside a [`WithSimd`] body.
pub fn inner_product(a: &[f64], b: &[f64]) -> f64 {
    struct Dot<'a>(&'a [f64], &'a [f64]);
    impl WithSimd for Dot<'_> {
        type Output = f64;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            dot(simd, self.0, self.1)
        }
    }
    dispatch(Dot(a, b))
}

/// y += `scale` x over two slices of one length, inside a [`WithSimd`] body.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, y: &mut [f64], scale: f64, x: &[f64]) {
    let factor = Lanes::splat(simd, scale);
    let ((y, y_tail), (x, x_tail)) = (S::as_mut_simd_f64s(y), S::as_simd_f64s(x));
    for (y, x) in y.iter_mut().zip(x) {
        *y = factor.with(*x).mul_add(factor, factor.with(*y)).raw();
    }
    for (y, x) in y_tail.iter_mut().zip(x_tail) {
        *y += scale * x;
    }
}

/// `sums` += `terms` over two slices of one length, with the widest instructions.
#[inline]
pub fn accumulate(sums: &mut [f64], terms: &[f64]) {
    struct Add<'a>(&'a mut [f64], &'a [f64]);
    impl WithSimd for Add<'_> {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) {
            self.0
                .iter_mut()
                .zip(self.1)
                .for_each(|(sum, term)| *sum += term);
        }
    }
    /// A shorter sum is done before the instructions are chosen.
    const LONG: usize = 32;
    if sums.len() < LONG {
        Add(sums, terms).with_simd(Scalar)
    } else {
        dispatch(Add(sums, terms))
    }
}

/// The sum of `values`, inside a [`WithSimd`] body.
#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let zero = Lanes::splat(simd, 0.0);
    let (whole, tail) = S::as_simd_f64s(values);
    let (fours, rest) = whole.as_chunks::<4>();
    let mut sums = [Lanes::load_partial(simd, tail), zero, zero, zero];
    for four in fours {
        for k in 0..4 {
            sums[k] = sums[k] + zero.with(four[k]);
        }
    }
    for one in rest {
        sums[1] = sums[1] + zero.with(*one);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
}

/// [`sum`] with the widest instructions, for callers outside a [`WithSimd`] body.
pub fn total(values: &[f64]) -> f64 {
    struct Sum<'a>(&'a [f64]);
    impl WithSimd for Sum<'_> {
        type Output = f64;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            sum(simd, self.0)
        }
    }
    dispatch(Sum(values))
}
