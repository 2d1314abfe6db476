//! A kernel applied to numbers and arrays, and noted on the tape.

use mc_core::simd::{self, Lanes, Scalar, Simd, WithSimd};

use super::{Kernel, Slope, add_terms, unrolled};
use crate::special::{self, LogOfProduct};
use crate::tape::{LINE, Op, Slopes, note_mistake, with_tape};
use crate::{Array, Dual, Value};

/// `kernel` at each element of `arguments`. The result is one number if they all are.
///
/// Arrays of different lengths are a [mistake](crate::take_mistake).
#[inline]
pub fn apply<K: Kernel<N>, const N: usize>(kernel: K, arguments: [Value; N]) -> Value {
    apply_to(kernel, arguments.each_ref())
}

/// [`apply`] without a copy of the arguments, which on short arrays takes as long as the arithmetic.
#[inline(always)]
pub(crate) fn apply_to<K: Kernel<N>, const N: usize>(kernel: K, arguments: [&Value; N]) -> Value {
    match length(arguments) {
        Ok(None) => over_numbers(kernel, arguments).into(),
        Ok(Some(len)) => over_arrays(kernel, arguments, len).into(),
        Err(invalid) => invalid.into(),
    }
}

/// The same for `arguments` among which is an array.
#[inline(always)]
pub(crate) fn apply_to_arrays<K: Kernel<N>, const N: usize>(
    kernel: K,
    arguments: [&Value; N],
) -> Array {
    match length(arguments) {
        Ok(len) => over_arrays(kernel, arguments, len.unwrap_or(1)),
        Err(invalid) => invalid,
    }
}

/// [`contribute`](crate::contribute) for the sum of what [`apply`] gives. If the kernel
/// [is summed](Kernel::IS_SUMMED), the slopes go straight to the arguments, and nothing is left on the tape.
#[inline(always)]
pub fn contribute<K: Kernel<N>, const N: usize>(
    kernel: K,
    arguments: [&Value; N],
    weight: f64,
) -> f64 {
    if !K::IS_SUMMED {
        return crate::contribute(apply_to(kernel, arguments).sum(), weight);
    }
    let Ok(len) = length(arguments) else {
        return f64::NAN;
    };
    with_tape(
        #[inline(always)]
        |tape| {
            tape.make_adjoints();
            let mut sums = (0.0, [0.0; N]);
            match len {
                None => sums = at_numbers(kernel, &arguments),
                Some(len) => {
                    let (earlier, own) = (&tape.values[..], &mut tape.adjoints[..]);
                    let (owner, weight) = (tape.id, Some(weight));
                    simd::dispatch(&mut Forward {
                        kernel,
                        arguments,
                        owner,
                        earlier,
                        own,
                        len,
                        weight,
                        sums: &mut sums,
                    });
                }
            }
            unrolled!(k in N => {
                if let Value::One(number) = arguments[k] {
                    tape.seed(number, weight * sums.1[k]);
                }
            });
            weight * sums.0
        },
    )
}

/// The length that the arrays among `arguments` share, or the result of a mistake.
#[inline(always)]
fn length<const N: usize>(arguments: [&Value; N]) -> Result<Option<usize>, Array> {
    let mut shared = None;
    unrolled!(k in N => {
        if let Value::Many(array) = arguments[k]
            && let Some(other) = shared.replace(array.len())
            && other != array.len()
        {
            return Err(mismatch(other, array.len()));
        }
    });
    Ok(shared)
}

#[cold]
pub(crate) fn mismatch(first: usize, second: usize) -> Array {
    note_mistake(format!("an array of {first} numbers meets one of {second}"));
    Array::invalid(first)
}

/// The kernel where every argument is a single number.
#[inline]
fn at_numbers<K: Kernel<N>, const N: usize>(kernel: K, arguments: &[&Value; N]) -> (f64, [f64; N]) {
    let mut at = [Lanes::splat(Scalar, 0.0); N];
    unrolled!(k in N => {
        if let Value::One(number) = arguments[k] {
            at[k] = Lanes::splat(Scalar, number.value());
        }
    });
    let (value, slopes) = add_terms(kernel.each(at), kernel.shared(at));
    (kernel.finish(at, value).sum(), slopes.map(Lanes::sum))
}

fn over_numbers<K: Kernel<N>, const N: usize>(kernel: K, arguments: [&Value; N]) -> Dual {
    let (value, slopes) = at_numbers(kernel, &arguments);
    Dual::chain_all(
        value,
        arguments.iter().map(|argument| argument.at(0)).zip(slopes),
    )
}

/// Where the slopes by argument `k` are kept, counted from the result's first slot, if they are wanted and are found
/// nowhere else. For `k` = N it is where all end.
#[inline(always)]
fn place_of_slopes<K: Kernel<N>, const N: usize>(
    arguments: &[&Value; N],
    len: usize,
    k: usize,
) -> Option<usize> {
    let is_kept = |j: usize| matches!(K::SLOPES[j], Slope::Stored) && !arguments[j].is_constant();
    let mut earlier = 1;
    unrolled!(j in N => { earlier += usize::from(j < k && is_kept(j)); });
    (k == N || is_kept(k)).then_some(earlier * len.next_multiple_of(LINE))
}

#[inline(never)]
fn over_arrays<K: Kernel<N>, const N: usize>(
    kernel: K,
    arguments: [&Value; N],
    len: usize,
) -> Array {
    with_tape(
        #[inline(always)]
        |tape| {
            let place = |k| place_of_slopes::<K, N>(&arguments, len, k).unwrap_or(0);
            let (out, owner) = (tape.reserve(place(N)), tape.id);
            let (earlier, own) = tape.values.split_at_mut(out);
            let sums = &mut (0.0, [0.0; N]);
            simd::dispatch(&mut Forward {
                kernel,
                arguments,
                owner,
                earlier,
                own,
                len,
                weight: None,
                sums,
            });
            let mut constant = true;
            unrolled!(k in N => {
                if !arguments[k].is_constant() {
                    constant = false;
                    let slopes = match K::SLOPES[k] {
                        Slope::Stored => Slopes::At(out + place(k)),
                        Slope::Constant(slope) => Slopes::Same(slope),
                        Slope::Result => Slopes::At(out),
                        Slope::Argument(other) => match arguments[other] {
                            Value::One(number) => Slopes::Same(number.value()),
                            Value::Many(array) => Slopes::At(array.start_on(tape)),
                        },
                    };
                    match arguments[k] {
                        Value::Many(array) => tape.push(Op::Chain { out, input: array.start_on(tape), len, slopes }),
                        Value::One(number) => {
                            tape.check_owner(number.place.tape());
                            tape.push(Op::Broadcast { out, input: number.place.slot() as usize, len, slopes, scale: number.scale() });
                        }
                    }
                }
            });
            Array::on(tape, out, len, constant)
        },
    )
}

/// A kernel's pass over arrays, whose values are in `earlier`. Without a `weight`, it writes the results to `own`, and
/// the slopes after them. With one, `own` are the adjoints, to which it adds each array's slopes times the weight; the
/// totals of the results, and of the slopes by each single number, go to `sums`.
struct Forward<'a, K, const N: usize> {
    kernel: K,
    arguments: [&'a Value; N],
    owner: u32,
    earlier: &'a [f64],
    own: &'a mut [f64],
    len: usize,
    weight: Option<f64>,
    sums: &'a mut (f64, [f64; N]),
}

impl<K: Kernel<N>, const N: usize> WithSimd for &mut Forward<'_, K, N> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (kernel, arguments, own) = (self.kernel, &self.arguments, &mut *self.own);

        let (zero, width) = (Lanes::splat(simd, 0.0), Lanes::<S>::WIDTH);
        let registers = self.len.div_ceil(width);
        let weight = self.weight.filter(|_| K::IS_SUMMED);
        // A single number has no registers, and stays as it begins.
        let (mut at, mut inputs, mut sinks) = ([zero; N], [&[][..]; N], [None; N]);
        let mut varies = false;
        unrolled!(k in N => {
            match arguments[k] {
                Value::One(number) => at[k] = zero.constant(number.value()),
                Value::Many(array) => {
                    let start = array.start_for(self.owner);
                    inputs[k] = S::as_simd_f64s(&self.earlier[start..][..registers * width]).0;
                    sinks[k] = (!array.is_constant()).then_some(start as u32);
                    varies |= K::SHARED[k];
                }
            }
            if weight.is_none() {
                sinks[k] = place_of_slopes::<K, N>(arguments, self.len, k).map(|place| place as u32);
            }
        });
        let (mut shared, mut sums) = ((zero, [zero; N]), (zero, [zero; N]));
        let per_log = weight.and_then(|_| kernel.per_log(*arguments));
        let mut log = LogOfProduct::new(zero);
        for register in 0..registers {
            unrolled!(k in N => {
                if let Some(&input) = inputs[k].get(register) {
                    at[k] = zero.with(input);
                }
            });
            let (mut terms, mut factor) = match per_log {
                Some(_) => kernel.less_log(at),
                None => (kernel.each(at), zero),
            };
            if const { has_shared(K::SHARED) } && !(varies && per_log.is_some()) {
                if varies || register == 0 {
                    shared = kernel.shared(at);
                }
                terms = add_terms(terms, shared);
            }
            terms.0 = kernel.finish(at, terms.0);
            let first = (register * width) as u32 as usize;
            let Some(weight) = weight else {
                terms.0.store(&mut own[first..first + width]);
                unrolled!(k in N => {
                    if let (Slope::Stored, Some(sink)) = (K::SLOPES[k], sinks[k]) {
                        terms.1[k].store(&mut own[sink as usize + first..sink as usize + first + width]);
                    }
                });
                continue;
            };
            if first + width > self.len {
                let lane = Lanes::load(simd, &LANE_NUMBERS);
                let used = (self.len - first) as u32 as f64;
                terms.0 = lane.if_below(used, terms.0, zero);
                factor = lane.if_below(used, factor, zero.constant(1.0));
                unrolled!(k in N => { terms.1[k] = lane.if_below(used, terms.1[k], zero); });
            }
            sums = add_terms(sums, terms);
            if per_log.is_some() {
                log.multiply(factor, register);
            }
            unrolled!(k in N => {
                if let Some(sink) = sinks[k] {
                    let sink = &mut own[sink as usize + first..sink as usize + first + width];
                    terms.1[k].mul_add(zero.constant(weight), Lanes::load(simd, sink)).store(sink);
                }
            });
        }
        if let Some((in_value, in_slopes)) = per_log {
            let log = log.total();
            sums.0 = sums.0 + log * in_value;
            unrolled!(k in N => { sums.1[k] = sums.1[k] + special::times(zero.constant(in_slopes[k]), log); });
        }
        if weight.is_some() {
            self.sums.0 = sums.0.sum();
            unrolled!(k in N => {
                if matches!(arguments[k], Value::One(number) if !number.is_constant()) {
                    self.sums.1[k] = sums.1[k].sum();
                }
            });
        }
    }
}

const LANE_NUMBERS: [f64; LINE] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

const fn has_shared<const N: usize>(shared: [bool; N]) -> bool {
    let mut k = 0;
    while k < N && !shared[k] {
        k += 1;
    }
    k < N
}
