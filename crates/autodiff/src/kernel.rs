//! Elementwise functions, each written once over vector lanes with its derivatives.

use mc_core::simd::{self, Lanes, Scalar, Simd, WithSimd};

use crate::tape::{LINE, Op, Slopes, note_mistake, with_tape};
use crate::{Array, Dual, Value};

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

    /// The part that is taken for every element.
    fn each<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N>;

    /// The part that is taken only once if its arguments are single numbers, such as a law's constant.
    #[inline(always)]
    fn shared<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        (at[0].constant(0.0), [at[0].constant(0.0); N])
    }

    /// A last change to the sum of the two parts, where the arguments are out of range.
    #[inline(always)]
    fn finish<S: Simd>(self, at: [Lanes<S>; N], value: Lanes<S>) -> Lanes<S> {
        let _ = at;
        value
    }
}

/// The sum of two parts.
#[inline(always)]
pub fn add_terms<S: Simd, const N: usize>(
    (value, mut slopes): Terms<S, N>,
    other: Terms<S, N>,
) -> Terms<S, N> {
    for (slope, other) in slopes.iter_mut().zip(other.1) {
        *slope = *slope + other;
    }
    (value + other.0, slopes)
}

/// `kernel` at each element of `arguments`. The result is one number if they all are.
///
/// Arrays of different lengths are a [mistake](crate::take_mistake).
#[inline]
pub fn apply<K: Kernel<N>, const N: usize>(kernel: K, arguments: [Value; N]) -> Value {
    evaluate(kernel, &arguments, false)
}

/// The sum of what [`apply`] gives, with less on the tape.
#[inline]
pub fn apply_and_sum<K: Kernel<N>, const N: usize>(kernel: K, arguments: [Value; N]) -> Dual {
    evaluate(kernel, &arguments, true).sum()
}

#[inline]
fn evaluate<K: Kernel<N>, const N: usize>(
    kernel: K,
    arguments: &[Value; N],
    summed: bool,
) -> Value {
    let mut lengths = arguments.iter().filter_map(|argument| argument.length());
    let Some(len) = lengths.next() else {
        let numbers = arguments.map(|argument| argument.at(0));
        let at = numbers.map(|number| Lanes::splat(Scalar, number.value));
        let (value, slopes) = add_terms(kernel.each(at), kernel.shared(at));
        let value = kernel.finish(at, value).sum();
        return Dual::chain_all(value, numbers.into_iter().zip(slopes.map(Lanes::sum))).into();
    };
    match lengths.find(|&other| other != len) {
        None => over_arrays(kernel, arguments, len, summed),
        Some(other) => mismatch(len, other).into(),
    }
}

#[cold]
pub(crate) fn mismatch(first: usize, second: usize) -> Array {
    note_mistake(format!("an array of {first} numbers meets one of {second}"));
    Array::invalid(first)
}

/// Where a register is read or written for element k: at `start` + (k & `mask`). A single number has a mask of 0.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    mask: usize,
}

#[inline(never)]
fn over_arrays<K: Kernel<N>, const N: usize>(
    kernel: K,
    arguments: &[Value; N],
    len: usize,
    summed: bool,
) -> Value {
    with_tape(|tape| {
        // One reservation holds the single numbers, the result, a place for unwanted slopes, and the wanted ones.
        let stride = len.next_multiple_of(LINE);
        let singles = tape.reserve((N + 1) * (LINE + stride));
        let out = singles + N * LINE;
        let (mut inputs, mut stored) = (
            [Place { start: 0, mask: 0 }; N],
            [Place {
                start: stride,
                mask: 0,
            }; N],
        );
        let mut next = stride + LINE;
        for k in 0..N {
            inputs[k] = match arguments[k] {
                Value::Many(array) => Place {
                    start: array.start_on(tape),
                    mask: usize::MAX,
                },
                Value::One(number) => {
                    tape.values[singles + k * LINE..][..LINE].fill(number.value);
                    Place {
                        start: singles + k * LINE,
                        mask: 0,
                    }
                }
            };
            if matches!(K::SLOPES[k], Slope::Stored) && !arguments[k].is_constant() {
                stored[k] = Place {
                    start: next,
                    mask: usize::MAX,
                };
                next += stride;
            }
        }
        tape.used = out + next;
        let (earlier, own) = tape.values.split_at_mut(out);
        let total = simd::dispatch(Forward {
            kernel,
            earlier,
            own,
            inputs,
            stored,
            len,
            summed,
        });
        let constant = arguments.iter().all(|argument| argument.is_constant());
        let sum = if summed && !constant {
            tape.number(total)
        } else {
            total.into()
        };
        for (k, argument) in arguments
            .iter()
            .enumerate()
            .filter(|(_, argument)| !argument.is_constant())
        {
            let slopes = match K::SLOPES[k] {
                Slope::Stored => Slopes::At(out + stored[k].start),
                Slope::Constant(slope) => Slopes::Same(slope),
                Slope::Result => Slopes::At(out),
                Slope::Argument(other) => match arguments[other] {
                    Value::One(number) => Slopes::Same(number.value),
                    Value::Many(_) => Slopes::At(inputs[other].start),
                },
            };
            let out = if summed { sum.slot as usize } else { out };
            let op = match *argument {
                Value::Many(_) if summed => Op::Reduce {
                    out,
                    input: inputs[k].start,
                    len,
                    slopes,
                },
                Value::Many(_) => Op::Chain {
                    out,
                    input: inputs[k].start,
                    len,
                    slopes,
                },
                Value::One(Dual {
                    slot,
                    scale,
                    tape: owner,
                    ..
                }) => {
                    tape.check_owner(owner);
                    Op::Broadcast {
                        out,
                        input: slot as usize,
                        len,
                        slopes,
                        scale,
                        summed,
                    }
                }
            };
            tape.push(op);
        }
        if summed {
            sum.into()
        } else {
            Array::on(tape, out, len, constant).into()
        }
    })
}

struct Forward<'a, K, const N: usize> {
    kernel: K,
    /// The values before the result, and those from it on.
    earlier: &'a [f64],
    own: &'a mut [f64],
    inputs: [Place; N],
    stored: [Place; N],
    len: usize,
    summed: bool,
}

impl<K: Kernel<N>, const N: usize> WithSimd for Forward<'_, K, N> {
    /// The sum of the results, if it is wanted.
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self {
            kernel,
            earlier,
            own,
            inputs,
            stored,
            len,
            summed,
        } = self;
        let mut at = [Lanes::splat(simd, 0.0); N];
        let has_shared = K::SHARED.contains(&true);
        let mut varies = false;
        for (input, shared) in inputs.iter().zip(K::SHARED) {
            varies |= shared && input.mask != 0;
        }
        let mut shared = (at[0], at);
        for k in (0..len).step_by(Lanes::<S>::WIDTH) {
            for (at, input) in at.iter_mut().zip(inputs) {
                *at = Lanes::load(simd, &earlier[input.start + (k & input.mask)..]);
            }
            let mut terms = kernel.each(at);
            if has_shared {
                if varies || k == 0 {
                    shared = kernel.shared(at);
                }
                terms = add_terms(terms, shared);
            }
            kernel.finish(at, terms.0).store(&mut own[k..]);
            for ((slope, place), kind) in terms.1.into_iter().zip(stored).zip(K::SLOPES) {
                if matches!(kind, Slope::Stored) {
                    slope.store(&mut own[place.start + (k & place.mask)..]);
                }
            }
        }
        if summed {
            simd::sum(simd, &own[..len])
        } else {
            0.0
        }
    }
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
