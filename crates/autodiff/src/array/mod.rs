//! Many numbers at once.

mod functions;
mod grid;
mod matrix;
mod panels;
mod picks;
mod recursion;
mod triangular;

use std::cell::RefCell;
use std::ops::Range;

use mc_core::simd;

use crate::tape::{
    Op, Place, Slopes, Tape, note_mistake, read_tape, used_on_another_thread, with_tape,
};
use crate::{Dual, kernel};
pub use grid::Grid;
pub(crate) use matrix::Product;
pub use matrix::{Matrix, MatrixRows};
pub(crate) use picks::scatter;
pub use picks::{Picks, Selection};

/// Numbers that are worked on together, in vector registers.
///
/// It is a handle to the tape, so a copy costs nothing. Operators work element by element, with another array, a
/// slice or a single number on the other side.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    first: Place,
    /// Twice its length, and 1 more if it is constant. Two words travel in registers.
    size: usize,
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
            first: Place::new(start as u32, tape.claim()),
            size: 2 * len + usize::from(constant),
        }
    }

    #[inline]
    fn start(self) -> u32 {
        self.first.slot()
    }

    /// Its first slot on the tape `owner`, which must be its own.
    #[inline]
    pub(crate) fn start_for(self, owner: u32) -> usize {
        if self.first.tape() != owner {
            used_on_another_thread();
        }
        self.start() as usize
    }

    /// Its first slot on `tape`, which must be its own.
    #[inline]
    pub(crate) fn start_on(self, tape: &Tape) -> usize {
        self.start_for(tape.id)
    }

    #[inline]
    pub(crate) fn values_on(self, tape: &Tape) -> &[f64] {
        &tape.values[self.start_on(tape)..][..self.len()]
    }

    /// `len` constants, which `fill` writes without using the tape.
    #[inline]
    pub(crate) fn constants(len: usize, fill: impl FnOnce(&mut [f64])) -> Self {
        with_tape(|tape| {
            let start = tape.reserve_for_data(len);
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
                (*value, *slope, *slot) = (number.value(), number.scale(), number.place.slot());
                owners |= number.place.tape();
            }
            if owners != 0 {
                tape.check_owner(owners);
                tape.push(Op::Gather {
                    out,
                    len,
                    indices,
                    slopes: scales,
                });
            }
            Self::on(tape, out, len, owners == 0)
        })
    }

    /// The array of `element(0)`, `element(1)`, ... in that order, so `element` may carry a recursion along.
    pub fn from_fn(len: usize, element: impl FnMut(usize) -> Dual) -> Self {
        (0..len).map(element).collect()
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.size / 2
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether it depends on no input.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.size % 2 == 1
    }

    /// Element `index`, counted from 0. One out of range is a [mistake](crate::take_mistake).
    #[inline]
    pub fn at(self, index: usize) -> Dual {
        match read_tape(|tape| self.values_on(tape).get(index).copied()) {
            Some(value) if self.is_constant() => value.into(),
            Some(value) => Dual::new(value, 1.0, self.first.plus(index)),
            None => {
                note_mistake(format!(
                    "the index {index} is out of range for {} numbers",
                    self.len()
                ));
                f64::NAN.into()
            }
        }
    }

    /// Each element in turn.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Dual> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// Overwrites `out` with the elements.
    pub(crate) fn write_elements(self, tape: &Tape, out: &mut [Dual]) {
        let pairs = out.iter_mut().zip(self.values_on(tape));
        if self.is_constant() {
            return pairs.for_each(|(out, value)| *out = value.into());
        }
        for (k, (out, &value)) in pairs.enumerate() {
            *out = Dual::new(value, 1.0, self.first.plus(k));
        }
    }

    /// These elements, and then those of `rest`.
    pub fn followed_by(self, rest: impl Into<Self>) -> Self {
        let rest = rest.into();
        with_tape(|tape| {
            let len = self.len() + rest.len();
            let out = tape.reserve(len);
            for (part, place) in [(self, out), (rest, out + self.len())] {
                let input = part.start_on(tape);
                tape.values.copy_within(input..input + part.len(), place);
                let sweep =
                    |_: &[f64], adjoints: &mut [f64], [place, input, len, ..]: [usize; 6]| {
                        let (earlier, own) = adjoints.split_at_mut(place);
                        simd::accumulate(&mut earlier[input..][..len], &own[..len]);
                    };
                tape.push(Op::Other(sweep, [place, input, part.len(), 0, 0, 0]));
            }
            Self::on(tape, out, len, self.is_constant() && rest.is_constant())
        })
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
                self.len()
            ));
            return Self::invalid(range.len());
        }
        Self {
            first: self.first.plus(range.start),
            size: 2 * range.len() + self.size % 2,
        }
    }

    /// One number whose slopes by the elements are `slopes`.
    pub(crate) fn reduce(self, tape: &mut Tape, value: f64, slopes: Slopes) -> Dual {
        if self.is_constant() {
            return value.into();
        }
        let out = tape.number(value);
        tape.push(Op::Reduce {
            out: out.place.slot() as usize,
            input: self.start() as usize,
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
        if other.len() != self.len() {
            return kernel::mismatch(self.len(), other.len()).sum();
        }
        let [ours, theirs] = with_tape(|tape| {
            let value = simd::inner_product(self.values_on(tape), other.values_on(tape));
            [(self, other), (other, self)]
                .map(|(one, by)| one.reduce(tape, value, Slopes::At(by.start() as usize)))
        });
        Dual::chain_all(ours.value(), [(ours, 1.0), (theirs, 1.0)])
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
            top => if self.iter().any(|x| x.value().is_nan()) {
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
            Self::on(tape, out, len, self.is_constant())
        })
    }
}

impl FromIterator<Dual> for Array {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Dual>>(elements: I) -> Self {
        thread_local! {
            static SPARE: RefCell<Vec<Vec<Dual>>> = const { RefCell::new(Vec::new()) };
        }
        let mut numbers = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        elements
            .into_iter()
            .for_each(|element| numbers.push(element));
        let array = Self::gather(numbers.iter());
        numbers.clear();
        SPARE.with_borrow_mut(|spare| spare.push(numbers));
        array
    }
}
