//! Elementwise functions, each written once over vector lanes with its derivatives.

mod pass;

use mc_core::simd::{Lanes, Simd};

use crate::Value;
pub use pass::{apply, contribute};
pub(crate) use pass::{apply_to, apply_to_arrays, mismatch};

/// A value, and its slope by each of N arguments.
pub type Terms<S, const N: usize> = (Lanes<S>, [Lanes<S>; N]);

/// Where the slope by an argument can be found, if it need not be stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slope {
    /// Only in what the kernel returns.
    Stored,
    /// It is always this.
    Constant(f64),
    /// It equals the argument at this place.
    Argument(usize),
    /// It equals the result.
    Result,
}

/// A function of N numbers: the sum of [`each`](Self::each) and [`shared`](Self::shared). Both must be
/// `#[inline(always)]`, as [`mc_core::simd`] explains.
pub trait Kernel<const N: usize>: Copy {
    /// The arguments that `shared` reads.
    const SHARED: [bool; N] = [false; N];
    /// Where each slope can be found.
    const SLOPES: [Slope; N] = [Slope::Stored; N];

    /// Whether [`contribute`] gets a loop of its own, which is worth its code for a law.
    const IS_SUMMED: bool = false;

    /// The part that is taken for every element.
    fn each<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N>;

    /// The part that is taken only once if its arguments are single numbers, such as a law's constant.
    #[inline(always)]
    fn shared<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        (at[0].constant(0.0), [at[0].constant(0.0); N])
    }

    /// A sum may take one logarithm of a product in place of one for each element. If it can with these `arguments`,
    /// this is the multiple of that logarithm in the value, and in each slope by a single number.
    #[inline(always)]
    fn per_log(self, arguments: [&Value; N]) -> Option<(f64, [f64; N])> {
        let _ = arguments;
        None
    }

    /// [`each`](Self::each) without that logarithm, and the number whose logarithm it is. It includes the
    /// [`shared`](Self::shared) part if that differs between elements.
    #[inline(always)]
    fn less_log<S: Simd>(self, at: [Lanes<S>; N]) -> (Terms<S, N>, Lanes<S>) {
        (self.each(at), at[0].constant(1.0))
    }

    /// A last change to the sum of the two parts, where the arguments are out of range.
    #[inline(always)]
    fn finish<S: Simd>(self, at: [Lanes<S>; N], value: Lanes<S>) -> Lanes<S> {
        let _ = at;
        value
    }
}

/// `for $k in 0..$count`, written out. A loop that the compiler chooses not to unroll would send every register that
/// it indexes through memory.
macro_rules! unrolled {
    ($k:ident in $count:expr => $body:block) => {
        unrolled!(@each $k, $count, $body, 0 1 2 3 4);
        #[allow(clippy::needless_range_loop)]
        for $k in 5..$count $body
    };
    (@each $k:ident, $count:expr, $body:block, $($place:literal)*) => {$(
        if $place < $count {
            let $k: usize = $place;
            $body
        }
    )*};
}
pub(crate) use unrolled;

/// The sum of two parts.
#[inline(always)]
pub fn add_terms<S: Simd, const N: usize>(
    (value, mut slopes): Terms<S, N>,
    other: Terms<S, N>,
) -> Terms<S, N> {
    unrolled!(k in N => { slopes[k] = slopes[k] + other.1[k]; });
    (value + other.0, slopes)
}

/// Declares a kernel without a shared part, from an expression for its value and slopes.
macro_rules! kernel {
    ($(#[$doc:meta])* $visibility:vis $Name:ident[$N:literal] $(, slopes $slopes:expr)?, |$at:pat_param| $body:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $Name;

        impl $crate::kernel::Kernel<$N> for $Name {
            $(const SLOPES: [$crate::kernel::Slope; $N] = $slopes;)?

            #[inline(always)]
            fn each<S: mc_core::simd::Simd>(self, $at: [mc_core::simd::Lanes<S>; $N]) -> $crate::kernel::Terms<S, $N> {
                $body
            }
        }
    };
}
pub(crate) use kernel;
