//! The record of a computation.
//!
//! Every number that depends on the inputs has a slot, with an adjoint: the derivative of the result by that number.
//! An array's slots are consecutive, and hold its values too. Most operations leave their partial derivatives in
//! further slots, so the sweep needs only a few kinds of step.

mod aligned;
mod sweep;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};

use mc_core::simd;

use crate::array::Product;
use crate::{Array, Dual};
use aligned::Aligned;
use sweep::{Backward, through};

/// The numbers in the widest register. Arrays are padded so that kernels need no tails.
pub(crate) const LINE: usize = 8;
/// The first slots are kept for copies of data. Their adjoints are never read, and so need no clearing.
const DATA_SLOTS: usize = 1 << 14;

/// The id of a tape before its first use.
const UNCLAIMED: u32 = u32::MAX;

/// A slot and the id of its tape, in one word. Both are 0 for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(u64);

impl Place {
    pub(crate) const CONSTANT: Self = Self(0);

    #[inline(always)]
    pub(crate) const fn new(slot: u32, tape: u32) -> Self {
        Self(slot as u64 | (tape as u64) << 32)
    }

    #[inline(always)]
    pub(crate) fn slot(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(crate) fn tape(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn plus(self, slots: usize) -> Self {
        Self(self.0.wrapping_add(slots as u64))
    }
}

/// A number that was made from two others.
#[derive(Clone, Copy)]
pub(crate) struct Join {
    pub(crate) out: u32,
    pub(crate) inputs: [u32; 2],
    pub(crate) slopes: [f64; 2],
}

/// The partial derivatives of an elementwise operation.
#[derive(Clone, Copy)]
pub(crate) enum Slopes {
    Same(f64),
    /// They are the values from this slot on.
    At(usize),
}

/// The sweep of an operation that has one of its own, given the values, the adjoints and the slots that it noted.
pub(crate) type Sweep = fn(&[f64], &mut [f64], [usize; 6]);

/// An operation on arrays. `out` and `input` are first slots.
pub(crate) enum Op {
    /// Each element from the same element of another array.
    Chain {
        out: usize,
        input: usize,
        len: usize,
        slopes: Slopes,
    },
    /// Each element from one number, whose slope is `scale` more.
    Broadcast {
        out: usize,
        input: usize,
        len: usize,
        slopes: Slopes,
        scale: f64,
    },
    /// One number from each element.
    Reduce {
        out: usize,
        input: usize,
        len: usize,
        slopes: Slopes,
    },
    /// Each element from the slot that the tape's indices give, from `indices` on, with the values from `slopes` on.
    Gather {
        out: usize,
        len: usize,
        indices: usize,
        slopes: usize,
    },
    /// Each element is the one of `input` that the tape's indices give, from `indices` on.
    Pick {
        out: usize,
        input: usize,
        len: usize,
        indices: usize,
    },
    Product(Product),
    Other(Sweep, [usize; 6]),
}

/// How long the tape was at some point.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    slots: usize,
    data: usize,
    joins: usize,
    ops: usize,
    indices: usize,
    pub(crate) mirrors: usize,
}

pub(crate) struct Tape {
    /// Tells this thread's numbers from another's.
    pub(crate) id: u32,
    /// Slots in use. Slot 0 is that of constants, and its adjoint means nothing.
    pub(crate) used: usize,
    /// Those in use among the [`DATA_SLOTS`].
    data: usize,
    /// Numbers read from matrices of data, ever.
    pub(crate) read: usize,
    pub(crate) values: Aligned,
    /// All zero beyond the slots in use.
    pub(crate) adjoints: Aligned,
    pub(crate) indices: Vec<u32>,
    /// The addresses of lists of inputs, each with the array of the same numbers. A later one overrides an earlier.
    pub(crate) mirrors: Vec<(usize, Array)>,
    joins: Vec<Join>,
    /// Each with the number of joins before it.
    ops: Vec<(usize, Op)>,
    mistake: Option<String>,
}

thread_local! {
    static TAPE: RefCell<Tape> = const {
        RefCell::new(Tape {
            id: UNCLAIMED,
            used: DATA_SLOTS,
            data: LINE,
            read: 0,
            values: Aligned::EMPTY,
            adjoints: Aligned::EMPTY,
            indices: Vec::new(),
            mirrors: Vec::new(),
            joins: Vec::new(),
            ops: Vec::new(),
            mistake: None,
        })
    };
}

/// The joins that [`Recent`] holds: 4 kB.
const RECENT_JOINS: usize = 128;

/// The latest joins, on their way to the tape. Unlike the tape it needs no borrow and no destructor, so noting a join
/// takes a few instructions in line, and the caller's numbers stay in registers.
struct Recent {
    /// Where the next number will lie, and the slot of the first that is waiting.
    next: Cell<Place>,
    first: Cell<u32>,
    /// Each at its slot's remainder.
    joins: [Cell<Join>; RECENT_JOINS],
}

thread_local! {
    static RECENT: Recent = const {
        Recent {
            next: Cell::new(Place::new(DATA_SLOTS as u32, UNCLAIMED)),
            first: Cell::new(DATA_SLOTS as u32),
            joins: [const { Cell::new(Join { out: 0, inputs: [0; 2], slopes: [0.0; 2] }) }; RECENT_JOINS],
        }
    };
}

// Unlike `with`, `try_with` is inlined, which keeps what the closure captures in registers.
#[inline(always)]
fn with_recent<R>(work: impl FnOnce(&Recent) -> R) -> R {
    RECENT.try_with(work).expect("it has no destructor")
}

/// Lends this thread's tape. `work` must call none of the user's code.
#[inline(always)]
pub(crate) fn with_tape<R>(work: impl FnOnce(&mut Tape) -> R) -> R {
    let lend = |tape: &RefCell<Tape>| {
        let tape = &mut *tape.borrow_mut();
        if with_recent(|recent| recent.next.get().slot() != recent.first.get()) {
            tape.take_recent();
        }
        let result = work(tape);
        with_recent(|recent| {
            recent.first.set(tape.used as u32);
            recent.next.set(Place::new(tape.used as u32, tape.id));
        });
        result
    };
    TAPE.try_with(lend).expect("the thread is still running")
}

/// Lends the tape for reading its arrays, which the latest joins do not change.
#[inline(always)]
pub(crate) fn read_tape<R>(work: impl FnOnce(&Tape) -> R) -> R {
    TAPE.try_with(|tape| work(&tape.borrow()))
        .expect("the thread is still running")
}

#[cold]
pub(crate) fn used_on_another_thread() -> ! {
    panic!(
        "a Dual, an Array or a Grid was used on another thread than the one that made it; make it inside the closure, from plain numbers"
    )
}

#[cold]
fn empty_recent() {
    with_tape(|_| ());
}

/// Notes a number that was made from two others, and returns its place. It is absent unless both are on this thread's
/// tape.
#[inline(always)]
pub(crate) fn join([a, b]: [Place; 2], slopes: [f64; 2]) -> Option<Place> {
    let out = with_recent(
        #[inline(always)]
        |recent| {
            let out = recent.next.get();
            if Place((a.0 ^ out.0) | (b.0 ^ out.0)).tape() != 0 {
                return None;
            }
            recent.joins[out.slot() as usize % RECENT_JOINS].set(Join {
                out: out.slot(),
                inputs: [a.slot(), b.slot()],
                slopes,
            });
            recent.next.set(out.plus(1));
            Some(out)
        },
    )?;
    if (out.plus(1).slot() as usize).is_multiple_of(RECENT_JOINS) {
        empty_recent();
    }
    Some(out)
}

/// The first mistake on this thread since the last call, in words: arrays of different lengths, say, or an index out
/// of range.
pub fn take_mistake() -> Option<String> {
    with_tape(|tape| tape.mistake.take())
}

/// Keeps `mistake` for [`take_mistake`], unless an earlier one is waiting.
#[cold]
pub fn note_mistake(mistake: String) {
    with_tape(|tape| _ = tape.mistake.get_or_insert(mistake));
}

impl Tape {
    fn take_recent(&mut self) {
        with_recent(|recent| {
            let slots = recent.first.get()..recent.next.get().slot();
            let waiting = &recent.joins[slots.start as usize % RECENT_JOINS..][..slots.len()];
            self.used += slots.len();
            self.joins.extend(waiting.iter().map(Cell::get));
        });
        self.check_length();
    }

    fn check_length(&self) {
        assert!(
            self.used < u32::MAX as usize - RECENT_JOINS,
            "a computation may have at most 2³² numbers"
        );
    }

    /// Gives every slot in use an adjoint.
    #[inline]
    pub(crate) fn make_adjoints(&mut self) {
        if self.adjoints.len() < self.used {
            self.adjoints.grow(2 * self.used);
        }
    }

    /// Adds `weight` times `term` to the result, ahead of the sweep. It must have an adjoint.
    #[inline]
    pub(crate) fn seed(&mut self, term: &Dual, weight: f64) {
        if !term.is_constant() {
            self.check_owner(term.place.tape());
            self.adjoints[term.place.slot() as usize] += through(weight, term.scale());
        }
    }

    #[inline]
    pub(crate) fn claim(&mut self) -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        if self.id == UNCLAIMED {
            self.id = NEXT.fetch_add(1, Ordering::Relaxed);
        }
        self.id
    }

    #[inline]
    pub(crate) fn check_owner(&self, id: u32) {
        if id != self.id {
            used_on_another_thread();
        }
    }

    /// A slot for one number, which keeps its value itself.
    #[inline]
    pub(crate) fn number(&mut self, value: f64) -> Dual {
        self.used += 1;
        Dual::new(value, 1.0, Place::new((self.used - 1) as u32, self.id))
    }

    /// The first of `len` new slots with room for values. It starts a cache line, and a register can be read from any
    /// of them without reaching a later array.
    #[inline]
    pub(crate) fn reserve(&mut self, len: usize) -> usize {
        let start = self.used.next_multiple_of(LINE);
        self.used = start + len + LINE;
        if self.values.len() < self.used {
            self.check_length();
            self.values.grow(2 * self.used);
        }
        start
    }

    /// As [`reserve`](Self::reserve), for constants that come from outside the tape.
    #[inline]
    pub(crate) fn reserve_for_data(&mut self, len: usize) -> usize {
        let (start, end) = (self.data, self.data + len.next_multiple_of(LINE) + LINE);
        if end > DATA_SLOTS.min(self.values.len()) {
            return self.reserve(len);
        }
        self.data = end;
        start
    }

    /// A measure of the memory touched so far, in slots. A copy of data has no adjoints, and so counts half.
    pub(crate) fn work(&self) -> usize {
        self.used + self.data / 2 + self.read
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, op: Op) {
        self.ops.push((self.joins.len(), op));
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            slots: self.used,
            data: self.data,
            joins: self.joins.len(),
            ops: self.ops.len(),
            indices: self.indices.len(),
            mirrors: self.mirrors.len(),
        }
    }

    /// Forgets all since `mark`.
    pub(crate) fn rewind(&mut self, mark: Mark) {
        let end = self.used.min(self.adjoints.len());
        self.adjoints[mark.slots.min(end)..end].fill(0.0);
        self.used = mark.slots;
        self.data = mark.data;
        self.joins.truncate(mark.joins);
        self.ops.truncate(mark.ops);
        self.indices.truncate(mark.indices);
        self.mirrors.truncate(mark.mirrors);
    }

    /// Adds the derivatives of `result` to the adjoints, through all that was done since `mark`.
    pub(crate) fn sweep(&mut self, mark: Mark, result: Dual) {
        self.make_adjoints();
        self.seed(&result, 1.0);
        if (self.ops.len(), self.joins.len()) != (mark.ops, mark.joins) {
            simd::dispatch(Backward(self, mark));
        }
    }
}
