//! Many numbers at once.

mod functions;
mod grid;
mod matrix;
mod picks;
mod triangular;

use std::ops::Range;

use mc_core::simd;

use crate::tape::{Op, Slopes, Tape, note_mistake, with_tape};
use crate::{Dual, kernel};
pub use grid::Grid;
pub(crate) use matrix::Product;
pub use matrix::{Matrix, MatrixRows};
pub use picks::{Picks, Selection};

/// Numbers that are worked on together, in vector registers.
///
/// It is a handle to the tape, so a copy costs nothing. Operators work element by element, with another array, a
/// slice or a single number on the other side.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    start: u32,
    len: u32,
    tape: u32,
    constant: bool,
}

/// The [`Array`] of a list of `f64` or of [`Dual`].
#[inline]
pub fn array(numbers: impl Into<Array>) -> Array {
    numbers.into()
}

impl Array {
    #[inline]
    pub(crate) fn on(tape: &mut Tape, start: usize, len: usize, constant: bool) -> Self {
        Self {
            start: start as u32,
            len: len as u32,
            tape: tape.claim(),
            constant,
        }
    }

    /// Its first slot on `tape`, which must be its own.
    #[inline]
    pub(crate) fn start_on(self, tape: &Tape) -> usize {
        tape.check_owner(self.tape);
        self.start as usize
    }

    #[inline]
    pub(crate) fn values_on(self, tape: &Tape) -> &[f64] {
        &tape.values[self.start_on(tape)..][..self.len()]
    }

    /// `len` constants, which `fill` writes without using the tape.
    #[inline]
    pub(crate) fn constants(len: usize, fill: impl FnOnce(&mut [f64])) -> Self {
        with_tape(|tape| {
            let start = tape.reserve(len);
            fill(&mut tape.values[start..][..len]);
            Self::on(tape, start, len, true)
        })
    }

    /// What an operation gives after a mistake.
    pub(crate) fn invalid(len: usize) -> Self {
        Self::constants(len.max(1), |out| out.fill(f64::NAN))
    }

    /// The array of `numbers`, whose iterator must not use the tape.
    #[inline]
    pub(crate) fn gather<'a>(numbers: impl ExactSizeIterator<Item = &'a Dual>) -> Self {
        with_tape(|tape| {
            let len = numbers.len();
            let (out, scales, indices) = (tape.reserve(len), tape.reserve(len), tape.indices.len());
            tape.indices.resize(indices + len, 0);
            let (values, slopes) = tape.values[out..].split_at_mut(scales - out);
            // Constants have no tape, so the owners' bits together are one tape's or none.
            let mut owners = 0;
            for (((number, value), slope), slot) in numbers
                .zip(values)
                .zip(slopes)
                .zip(&mut tape.indices[indices..])
            {
                (*value, *slope, *slot) = (number.value, number.scale, number.slot);
                owners |= number.tape;
            }
            if owners != 0 {
                tape.check_owner(owners);
                tape.push(Op::Gather {
                    out,
                    len,
                    indices,
                    slopes: Slopes::At(scales),
                });
            }
            Self::on(tape, out, len, owners == 0)
        })
    }

    /// The array whose elements `numbers` are, if there is one.
    pub(crate) fn holding(numbers: &[Dual]) -> Option<Self> {
        let first = numbers.first().filter(|first| !first.is_constant())?;
        with_tape(|tape| {
            let values = tape
                .values
                .get(first.slot as usize..)?
                .get(..numbers.len())?;
            let is_element = |((number, value), slot): ((&Dual, &f64), u32)| {
                (number.slot == slot)
                    & (number.scale == 1.0)
                    & (number.value == *value)
                    & (number.tape == tape.id)
            };
            let all = numbers
                .iter()
                .zip(values)
                .zip(first.slot..)
                .fold(true, |all, one| all & is_element(one));
            all.then(|| Self::on(tape, first.slot as usize, numbers.len(), false))
        })
    }

    /// The elements at `indices`, unless one is out of range.
    pub(crate) fn picked(self, indices: &[usize]) -> Option<Self> {
        with_tape(|tape| {
            let (input, first, len) = (self.start_on(tape), tape.indices.len(), indices.len());
            let out = tape.reserve(len);
            let (earlier, own) = tape.values.split_at_mut(out);
            let from = &earlier[input..][..self.len()];
            for (value, &index) in own.iter_mut().zip(indices) {
                *value = *from.get(index)?;
            }
            if !self.constant {
                tape.indices
                    .extend(indices.iter().map(|&index| (input + index) as u32));
                tape.push(Op::Gather {
                    out,
                    len,
                    indices: first,
                    slopes: Slopes::Same(1.0),
                });
            }
            Some(Self::on(tape, out, len, self.constant))
        })
    }

    /// The array of `element(0)`, `element(1)`, ... in that order, so `element` may carry a recursion along.
    pub fn from_fn(len: usize, element: impl FnMut(usize) -> Dual) -> Self {
        thread_local! {
            static SPARE: std::cell::RefCell<Vec<Vec<Dual>>> = const { std::cell::RefCell::new(Vec::new()) };
        }
        let mut numbers = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        numbers.extend((0..len).map(element));
        let array = Self::gather(numbers.iter());
        numbers.clear();
        SPARE.with_borrow_mut(|spare| spare.push(numbers));
        array
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Whether it depends on no input.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.constant
    }

    /// Element `index`, counted from 0. One out of range is a [mistake](crate::take_mistake).
    #[inline]
    pub fn at(self, index: usize) -> Dual {
        match with_tape(|tape| self.values_on(tape).get(index).copied()) {
            Some(value) if self.constant => value.into(),
            Some(value) => Dual {
                value,
                scale: 1.0,
                slot: self.start + index as u32,
                tape: self.tape,
            },
            None => {
                note_mistake(format!(
                    "the index {index} is out of range for {} numbers",
                    self.len
                ));
                f64::NAN.into()
            }
        }
    }

    /// Each element in turn.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Dual> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// Appends each element to `list`.
    pub fn append_to(self, list: &mut Vec<Dual>) {
        let (scale, tape) = if self.constant {
            (0.0, 0)
        } else {
            (1.0, self.tape)
        };
        let element = |(value, slot)| Dual {
            value,
            scale,
            slot: if self.constant { 0 } else { slot },
            tape,
        };
        with_tape(|tape| {
            list.extend(
                self.values_on(tape)
                    .iter()
                    .copied()
                    .zip(self.start..)
                    .map(element),
            )
        });
    }

    /// Overwrites `out` with the values, as far as both reach.
    pub fn write(self, out: &mut [f64]) {
        let len = out.len().min(self.len());
        with_tape(|tape| out[..len].copy_from_slice(&self.values_on(tape)[..len]));
    }

    /// The elements in `range`, without a copy. A range beyond the end is a [mistake](crate::take_mistake).
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        if range.start > range.end || range.end > self.len() {
            note_mistake(format!(
                "the range {range:?} is out of range for {} numbers",
                self.len
            ));
            return Self::invalid(range.len());
        }
        Self {
            start: self.start + range.start as u32,
            len: range.len() as u32,
            ..self
        }
    }

    /// One number whose slopes by the elements are `slopes`.
    pub(crate) fn reduce(self, tape: &mut Tape, value: f64, slopes: Slopes) -> Dual {
        if self.constant {
            return value.into();
        }
        let out = tape.number(value);
        tape.push(Op::Reduce {
            out: out.slot as usize,
            input: self.start as usize,
            len: self.len(),
            slopes,
        });
        out
    }

    /// The sum of the elements.
    pub fn sum(self) -> Dual {
        with_tape(|tape| self.reduce(tape, simd::total(self.values_on(tape)), Slopes::Same(1.0)))
    }

    /// The mean of the elements.
    pub fn mean(self) -> Dual {
        self.sum() / self.len() as f64
    }

    /// The sum of the products with `other`.
    pub fn dot(self, other: impl Into<Self>) -> Dual {
        let other = other.into();
        if other.len != self.len {
            return kernel::mismatch(self.len(), other.len()).sum();
        }
        let [ours, theirs] = with_tape(|tape| {
            let value = simd::inner_product(self.values_on(tape), other.values_on(tape));
            [(self, other), (other, self)]
                .map(|(one, by)| one.reduce(tape, value, Slopes::At(by.start as usize)))
        });
        Dual::chain_all(ours.value, [(ours, 1.0), (theirs, 1.0)])
    }

    fn largest(self) -> f64 {
        with_tape(|tape| {
            self.values_on(tape)
                .iter()
                .copied()
                .fold(f64::NEG_INFINITY, f64::max)
        })
    }

    /// ln Σ exp x, without overflow.
    pub fn ln_sum_exp(self) -> Dual {
        match self.largest() {
            top if top.is_finite() => (self - top).exp().sum().ln() + top,
            // The sum is that infinity, unless an element is NaN.
            top => if self.iter().any(|x| x.value.is_nan()) {
                f64::NAN
            } else {
                top
            }
            .into(),
        }
    }

    /// exp x / Σ exp x.
    pub fn softmax(self) -> Self {
        let odds = (self - self.largest()).exp();
        odds / odds.sum()
    }

    /// Each element plus all before it.
    pub fn cumulative_sum(self) -> Self {
        self.autoregression(1.0)
    }

    /// The series h with h₀ = x₀ and hₜ = `factor` hₜ₋₁ + xₜ.
    pub fn autoregression(self, factor: impl Into<Dual>) -> Self {
        let factor = array([factor.into()]);
        with_tape(|tape| {
            let (input, at_factor, len) = (self.start_on(tape), factor.start as usize, self.len());
            let (out, multiple, mut last) = (tape.reserve(len), tape.values[at_factor], 0.0);
            let (earlier, own) = tape.values.split_at_mut(out);
            // Two steps at a time halve the chain of dependent operations. Arrays are padded, so an odd one is safe.
            let pairs = earlier[input..][..len.next_multiple_of(2)]
                .as_chunks::<2>()
                .0;
            for (h, [first, second]) in own.as_chunks_mut::<2>().0.iter_mut().zip(pairs) {
                *h = [
                    multiple * last + first,
                    multiple * multiple * last + (multiple * first + second),
                ];
                last = h[1];
            }
            tape.push(Op::Other(
                sweep_autoregression,
                [out, input, at_factor, len, 0, 0],
            ));
            Self::on(tape, out, len, self.constant && factor.constant)
        })
    }

    /// Applies a function of your own to each element. It returns its value and its slope, and must not use a
    /// [`Dual`] or an array itself.
    pub fn map(self, function: impl Fn(f64) -> (f64, f64)) -> Self {
        with_tape(|tape| {
            let (input, len) = (self.start_on(tape), self.len());
            let (out, slopes) = (tape.reserve(len), tape.reserve(len));
            for k in 0..len {
                (tape.values[out + k], tape.values[slopes + k]) = function(tape.values[input + k]);
            }
            tape.push(Op::Chain {
                out,
                input,
                len,
                slopes: Slopes::At(slopes),
            });
            Self::on(tape, out, len, self.constant)
        })
    }

    /// The elements at `index(0)`, `index(1)`, ..., which must be in range and must not use the tape.
    pub(crate) fn rearranged(self, len: usize, index: impl Fn(usize) -> usize) -> Self {
        let first = with_tape(|tape| self.start_on(tape));
        Self::of_slots(len, self.constant, |k| first + index(k))
    }

    /// The elements of other arrays that lie in `slot(0)`, `slot(1)`, ...
    pub(crate) fn of_slots(len: usize, constant: bool, slot: impl Fn(usize) -> usize) -> Self {
        with_tape(|tape| {
            let (out, indices) = (tape.reserve(len), tape.indices.len());
            tape.indices.extend((0..len).map(|k| slot(k) as u32));
            let (earlier, own) = tape.values.split_at_mut(out);
            for (value, &slot) in own.iter_mut().zip(&tape.indices[indices..]) {
                *value = earlier[slot as usize];
            }
            if !constant {
                tape.push(Op::Gather {
                    out,
                    len,
                    indices,
                    slopes: Slopes::Same(1.0),
                });
            }
            Self::on(tape, out, len, constant)
        })
    }
}

fn sweep_autoregression(
    values: &[f64],
    adjoints: &mut [f64],
    [out, input, at_factor, len, ..]: [usize; 6],
) {
    let (factor, mut carried, mut by_factor) = (values[at_factor], 0.0, 0.0);
    let (earlier, own) = adjoints.split_at_mut(out);
    for ((sum, adjoint), h) in earlier[input..][..len]
        .iter_mut()
        .zip(&own[..len])
        .zip(&values[out..][..len])
        .rev()
    {
        by_factor += carried * h;
        carried = factor * carried + adjoint;
        *sum += carried;
    }
    earlier[at_factor] += by_factor;
}
