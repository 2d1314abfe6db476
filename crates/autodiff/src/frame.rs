//! Calls that start a computation, and free its part of the tape when it ends.

use std::cell::Cell;
use std::ops::Deref;

use crate::tape::{Mark, read_tape, with_tape};
use crate::{Array, Dual};

thread_local! {
    static SPARE: Cell<Vec<Dual>> = const { Cell::new(Vec::new()) };
}

/// The numbers that a computation begins with. A slice of them becomes an [`Array`], or is picked from, without a copy.
#[derive(Debug)]
pub struct Inputs {
    numbers: Vec<Dual>,
    /// The first of the tape's mirrors that are of these numbers.
    first_mirror: usize,
}

impl Deref for Inputs {
    type Target = [Dual];

    #[inline]
    fn deref(&self) -> &[Dual] {
        &self.numbers
    }
}

impl Inputs {
    /// Puts `array` in the place of as many numbers from `first` on. Any beyond the end are added, after NaN for a gap.
    pub fn replace(&mut self, first: usize, array: Array) {
        let (end, old_address) = (first + array.len(), self.numbers.as_ptr().addr());
        if self.numbers.len() < end {
            self.numbers.resize(end, f64::NAN.into());
        }
        let address = self.numbers.as_ptr().addr();
        with_tape(|tape| {
            array.write_elements(tape, &mut self.numbers[first..end]);
            for mirror in &mut tape.mirrors[self.first_mirror..] {
                mirror.0 = mirror.0 - old_address + address;
            }
            tape.mirrors
                .push((address + first * size_of::<Dual>(), array));
        });
    }
}

/// Rewinds the tape when dropped, so that a panic in the user's code leaves it usable.
struct Frame(Mark);

impl Frame {
    fn open() -> Self {
        Self(with_tape(|tape| tape.mark()))
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        with_tape(|tape| tape.rewind(self.0));
    }
}

/// Overwrites `slopes` with the gradient of `function` at `x`, and returns its value. The [crate docs](crate) have an
/// example.
pub fn gradient(x: &[f64], slopes: &mut [f64], function: impl FnOnce(&[Dual]) -> Dual) -> f64 {
    slopes.fill(0.0);
    differentiate(x, slopes, |inputs| function(inputs))
}

/// Adds the gradient of `function` at `x` to `slopes`, and returns its value. `function` may change and extend its
/// inputs. With no `slopes`, nothing is followed and this costs only the value.
///
/// # Panics
/// If there are some slopes, but not one for each of `x`.
#[inline]
pub fn differentiate(
    x: &[f64],
    slopes: &mut [f64],
    function: impl FnOnce(&mut Inputs) -> Dual,
) -> f64 {
    let is_followed = !slopes.is_empty();
    assert!(
        !is_followed || slopes.len() == x.len(),
        "each input needs a slope"
    );
    let (frame, mut inputs, array) = open_with(x, is_followed);
    let result = function(&mut inputs);
    SPARE.set(inputs.numbers);
    if is_followed {
        add_slopes(frame.0, result, array, slopes);
    }
    result.value()
}

#[inline(always)]
fn open_with(x: &[f64], is_followed: bool) -> (Frame, Inputs, Array) {
    let mut numbers = SPARE.take();
    numbers.resize(x.len(), 0.0.into());
    let (mark, array) = with_tape(|tape| {
        let (mark, first) = (tape.mark(), tape.reserve(x.len()));
        tape.values[first..][..x.len()].copy_from_slice(x);
        let array = Array::on(tape, first, x.len(), !is_followed);
        array.write_elements(tape, &mut numbers);
        tape.mirrors.push((numbers.as_ptr().addr(), array));
        (mark, array)
    });
    let first_mirror = mark.mirrors;
    (
        Frame(mark),
        Inputs {
            numbers,
            first_mirror,
        },
        array,
    )
}

#[inline(always)]
fn add_slopes(mark: Mark, result: Dual, inputs: Array, slopes: &mut [f64]) {
    with_tape(|tape| {
        tape.sweep(mark, result);
        let adjoints = &tape.adjoints[inputs.start_on(tape)..];
        mc_core::simd::accumulate(slopes, &adjoints[..inputs.len()]);
    });
}

/// Calls `function` with `x` as constants, and follows no derivative.
pub fn evaluate<R>(x: &[f64], function: impl FnOnce(&mut Inputs) -> R) -> R {
    let mut result = None;
    differentiate(x, &mut [], |inputs| {
        result = Some(function(inputs));
        Dual::from(0.0)
    });
    result.expect("the function was called")
}

/// Inside a function that is being differentiated, takes the derivatives of `term` at once, frees its memory, and
/// returns its value. A long sum taken block by block in this way stays in the cache.
///
/// The value must be added, as it is, to what the function returns.
pub fn settle(term: impl FnOnce() -> Dual) -> f64 {
    let frame = Frame::open();
    let term = term();
    with_tape(|tape| tape.sweep(frame.0, term));
    term.value()
}

/// Inside a function that is being differentiated, counts the derivatives of `weight` times `term` toward the result,
/// and returns that product's value. As with [`settle`], it must be added as it is to what the function returns.
#[inline]
pub fn contribute(term: Dual, weight: f64) -> f64 {
    with_tape(|tape| {
        tape.make_adjoints();
        tape.seed(&term, weight);
    });
    weight * term.value()
}

/// About how many numbers are on this thread's tape, or were read for it. Its growth over a computation measures the work.
pub fn tape_length() -> usize {
    with_tape(|tape| tape.work())
}

/// The array of `numbers`, if they lie within one that some [`Inputs`] hold.
#[inline]
pub(crate) fn mirrored(numbers: &[Dual]) -> Option<Array> {
    let (from, to) = (numbers.as_ptr().addr(), numbers.as_ptr_range().end.addr());
    let overlaps = |&&(address, array): &&(usize, Array)| {
        from < address + array.len() * size_of::<Dual>() && address < to
    };
    let (address, array) = read_tape(|tape| tape.mirrors.iter().rfind(overlaps).copied())?;
    let first = from.checked_sub(address)? / size_of::<Dual>();
    (first + numbers.len() <= array.len()).then(|| array.slice(first..first + numbers.len()))
}
