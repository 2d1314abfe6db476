//! Calls that start a computation, and free its part of the tape when it ends.

use std::cell::Cell;

use crate::tape::{Mark, with_tape};
use crate::{Array, Dual};

thread_local! {
    static INPUTS: Cell<Vec<Dual>> = const { Cell::new(Vec::new()) };
    /// The address of the numbers that [`as_array`] has lent, and the array of them.
    static MIRROR: Cell<Option<(usize, Array)>> = const { Cell::new(None) };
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
/// inputs. Only as many coordinates as there are `slopes` are followed, so with none this costs only the value.
pub fn differentiate(
    x: &[f64],
    slopes: &mut [f64],
    function: impl FnOnce(&mut Vec<Dual>) -> Dual,
) -> f64 {
    let (frame, mut inputs) = (Frame::open(), INPUTS.take());
    let (followed, constant) = x.split_at(slopes.len().min(x.len()));
    inputs.clear();
    let first = with_tape(|tape| {
        let (first, id) = (tape.reserve(followed.len()), tape.claim());
        tape.values[first..][..followed.len()].copy_from_slice(followed);
        let input = |(&value, slot)| Dual {
            value,
            scale: 1.0,
            slot,
            tape: id,
        };
        inputs.extend(followed.iter().zip(first as u32..).map(input));
        first
    });
    inputs.extend(constant.iter().copied().map(Dual::from));
    let result = function(&mut inputs);
    INPUTS.set(inputs);
    if !followed.is_empty() {
        with_tape(|tape| {
            tape.sweep(frame.0, result);
            for (slope, adjoint) in slopes
                .iter_mut()
                .zip(&tape.adjoints[first..][..followed.len()])
            {
                *slope += adjoint;
            }
        });
    }
    result.value
}

/// Calls `function` with `x` as constants, and follows no derivative.
pub fn evaluate<R>(x: &[f64], function: impl FnOnce(&mut Vec<Dual>) -> R) -> R {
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
    if term.slot != 0 {
        with_tape(|tape| tape.sweep(frame.0, term));
    }
    term.value
}

/// The numbers now on this thread's tape. Its growth over a computation measures the work.
pub fn tape_length() -> usize {
    with_tape(|tape| tape.used)
}

/// Calls `work`, during which any slice of `numbers` becomes an [`Array`], or is picked from, without a copy.
pub fn as_array<R>(numbers: &[Dual], work: impl FnOnce() -> R) -> R {
    struct Restore(Option<(usize, Array)>);
    impl Drop for Restore {
        fn drop(&mut self) {
            MIRROR.set(self.0);
        }
    }
    let array = Array::holding(numbers).unwrap_or_else(|| numbers.into());
    let _restore = Restore(MIRROR.replace(Some((numbers.as_ptr().addr(), array))));
    work()
}

/// The array of `numbers`, if they lie within what [`as_array`] has lent.
#[inline]
pub(crate) fn mirrored(numbers: &[Dual]) -> Option<Array> {
    let (address, array) = MIRROR.get()?;
    let first = numbers.as_ptr().addr().checked_sub(address)? / size_of::<Dual>();
    (first + numbers.len() <= array.len()).then(|| array.slice(first..first + numbers.len()))
}
