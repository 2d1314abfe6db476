//! The record of a computation, and the sweep back over it.
//!
//! Every number that depends on the inputs has a slot, with an adjoint: the derivative of the result by that number.
//! An array's slots are consecutive, and hold its values too. Most operations leave their partial derivatives in
//! further slots, so the sweep needs only a few kinds of step.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use mc_core::simd::{self, Simd, WithSimd};

use crate::Dual;
use crate::array::Product;

/// The numbers in the widest register. Arrays are padded so that kernels need no tails.
pub(crate) const LINE: usize = 8;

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
    /// Each element from one number, whose slope is `scale` more. If they are `summed`, `out` is their sum.
    Broadcast {
        out: usize,
        input: usize,
        len: usize,
        slopes: Slopes,
        scale: f64,
        summed: bool,
    },
    /// One number from each element.
    Reduce {
        out: usize,
        input: usize,
        len: usize,
        slopes: Slopes,
    },
    /// Each element from the slot that the tape's indices give, from `indices` on.
    Gather {
        out: usize,
        len: usize,
        indices: usize,
        slopes: Slopes,
    },
    Product(Product),
    Other(Sweep, [usize; 6]),
}

/// How long the tape was at some point.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    slots: usize,
    joins: usize,
    ops: usize,
    indices: usize,
}

pub(crate) struct Tape {
    /// Tells this thread's numbers from another's. It is 0 until the first use.
    pub(crate) id: u32,
    /// Slots in use. Slot 0 is that of constants, and its adjoint means nothing.
    pub(crate) used: usize,
    pub(crate) values: Vec<f64>,
    /// All zero beyond the slots in use.
    pub(crate) adjoints: Vec<f64>,
    pub(crate) indices: Vec<u32>,
    joins: Vec<Join>,
    /// Each with the number of joins before it.
    ops: Vec<(usize, Op)>,
    mistake: Option<String>,
}

thread_local! {
    static TAPE: RefCell<Tape> = const {
        RefCell::new(Tape {
            id: 0,
            used: 1,
            values: Vec::new(),
            adjoints: Vec::new(),
            indices: Vec::new(),
            joins: Vec::new(),
            ops: Vec::new(),
            mistake: None,
        })
    };
}

/// Lends this thread's tape. `work` must call none of the user's code.
#[inline(always)]
pub(crate) fn with_tape<R>(work: impl FnOnce(&mut Tape) -> R) -> R {
    // Unlike `with`, this is inlined, which keeps what `work` captures in registers.
    TAPE.try_with(|tape| work(&mut tape.borrow_mut()))
        .expect("the thread is still running")
}

/// Notes a number that was made from two others, and returns its slot. It is a call of its own, with plain arguments,
/// so that the caller's numbers stay in registers.
#[inline(never)]
pub(crate) fn join(a: u32, b: u32, by_a: f64, by_b: f64, owner_a: u32, owner_b: u32) -> u32 {
    with_tape(move |tape| {
        tape.check_owner(owner_a);
        tape.check_owner(owner_b);
        let out = tape.used as u32;
        tape.used += 1;
        tape.joins.push(Join {
            out,
            inputs: [a, b],
            slopes: [by_a, by_b],
        });
        out
    })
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
    pub(crate) fn claim(&mut self) -> u32 {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        if self.id == 0 {
            self.id = NEXT.fetch_add(1, Ordering::Relaxed);
        }
        self.id
    }

    #[inline]
    pub(crate) fn check_owner(&self, id: u32) {
        assert!(
            id == self.id,
            "a Dual or an Array was used on another thread than the one that made it"
        );
    }

    /// A slot for one number, which keeps its value itself.
    #[inline]
    pub(crate) fn number(&mut self, value: f64) -> Dual {
        self.used += 1;
        Dual {
            value,
            scale: 1.0,
            slot: (self.used - 1) as u32,
            tape: self.id,
        }
    }

    /// The first of `len` new slots with room for values. It starts a cache line, and a register can be read from any
    /// of them without reaching a later array.
    #[inline]
    pub(crate) fn reserve(&mut self, len: usize) -> usize {
        let skew = self.values.as_ptr().addr() / size_of::<f64>() % LINE;
        let start = (self.used + skew).next_multiple_of(LINE) - skew;
        self.used = start + len + LINE;
        if self.values.len() < self.used {
            assert!(
                self.used < u32::MAX as usize,
                "a computation may have at most 2³² numbers"
            );
            self.values.resize(2 * self.used, 0.0);
        }
        start
    }

    #[inline]
    pub(crate) fn push(&mut self, op: Op) {
        self.ops.push((self.joins.len(), op));
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            slots: self.used,
            joins: self.joins.len(),
            ops: self.ops.len(),
            indices: self.indices.len(),
        }
    }

    /// Forgets all since `mark`.
    pub(crate) fn rewind(&mut self, mark: Mark) {
        let end = self.used.min(self.adjoints.len());
        self.adjoints[mark.slots.min(end)..end].fill(0.0);
        self.used = mark.slots;
        self.joins.truncate(mark.joins);
        self.ops.truncate(mark.ops);
        self.indices.truncate(mark.indices);
    }

    /// Adds the derivatives of `result` to the adjoints, through all that was done since `mark`.
    pub(crate) fn sweep(&mut self, mark: Mark, result: Dual) {
        if self.adjoints.len() < self.used {
            self.adjoints.resize(2 * self.used, 0.0);
        }
        if result.slot != 0 {
            self.check_owner(result.tape);
            self.adjoints[result.slot as usize] += result.scale;
        }
        simd::dispatch(Backward(self, mark));
    }
}

struct Backward<'a>(&'a mut Tape, Mark);

/// adjoint × slope, but 0 where the result does not depend on a number, whatever that number's slope.
#[inline(always)]
fn through(adjoint: f64, slope: f64) -> f64 {
    if adjoint == 0.0 { 0.0 } else { adjoint * slope }
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(tape, mark) = self;
        let (values, adjoints) = (&tape.values[..], &mut tape.adjoints[..]);
        let mut joins_end = tape.joins.len();
        let ops = tape.ops[mark.ops..]
            .iter()
            .rev()
            .map(|(joins, op)| (*joins, Some(op)));
        for (joins_start, op) in ops.chain([(mark.joins, None)]) {
            for join in tape.joins[joins_start..joins_end].iter().rev() {
                let adjoint = adjoints[join.out as usize];
                if adjoint != 0.0 {
                    adjoints[join.inputs[0] as usize] += adjoint * join.slopes[0];
                    adjoints[join.inputs[1] as usize] += adjoint * join.slopes[1];
                }
            }
            joins_end = joins_start;
            if let Some(op) = op {
                op.sweep(simd, values, adjoints, &tape.indices);
            }
        }
    }
}

impl Op {
    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, values: &[f64], adjoints: &mut [f64], indices: &[u32]) {
        match *self {
            Self::Chain {
                out,
                input,
                len,
                slopes,
            } => {
                let (earlier, own) = adjoints.split_at_mut(out);
                let pairs = earlier[input..][..len].iter_mut().zip(&own[..len]);
                match slopes {
                    Slopes::Same(slope) => {
                        for (sum, &adjoint) in pairs {
                            *sum += through(adjoint, slope);
                        }
                    }
                    Slopes::At(at) => {
                        for ((sum, &adjoint), &slope) in pairs.zip(&values[at..][..len]) {
                            *sum += through(adjoint, slope);
                        }
                    }
                }
            }
            Self::Broadcast {
                out,
                input,
                len,
                slopes,
                scale,
                summed: true,
            } => {
                let total = match slopes {
                    Slopes::Same(slope) => slope * len as f64,
                    Slopes::At(at) => simd::sum(simd, &values[at..][..len]),
                };
                adjoints[input] += through(adjoints[out], total * scale);
            }
            Self::Broadcast {
                out,
                input,
                len,
                slopes,
                scale,
                summed: false,
            } => {
                let own = &adjoints[out..][..len];
                let total = match slopes {
                    Slopes::Same(slope) => through(simd::sum(simd, own), slope),
                    Slopes::At(at) => match simd::dot(simd, own, &values[at..][..len]) {
                        total if total.is_nan() => own
                            .iter()
                            .zip(&values[at..])
                            .map(|(&a, &s)| through(a, s))
                            .sum(),
                        total => total,
                    },
                };
                adjoints[input] += through(total, scale);
            }
            Self::Reduce {
                out,
                input,
                len,
                slopes,
            } => {
                let adjoint = adjoints[out];
                let sums = &mut adjoints[input..][..len];
                match slopes {
                    _ if adjoint == 0.0 => {}
                    Slopes::Same(slope) => {
                        for sum in sums {
                            *sum += adjoint * slope;
                        }
                    }
                    Slopes::At(at) => simd::add_scaled(simd, sums, adjoint, &values[at..][..len]),
                }
            }
            Self::Gather {
                out,
                len,
                indices: first,
                slopes,
            } => {
                let (earlier, own) = adjoints.split_at_mut(out);
                let pairs = indices[first..][..len].iter().zip(&own[..len]);
                match slopes {
                    Slopes::Same(slope) => {
                        // Neighbours often share a slot, and their sum then need not pass through memory.
                        let (mut open, mut sum) = (0, 0.0);
                        for (&slot, adjoint) in pairs {
                            if slot != open {
                                earlier[open as usize] += sum * slope;
                                (open, sum) = (slot, 0.0);
                            }
                            sum += adjoint;
                        }
                        earlier[open as usize] += sum * slope;
                    }
                    Slopes::At(at) => {
                        for ((&slot, &adjoint), &slope) in pairs.zip(&values[at..][..len]) {
                            earlier[slot as usize] += through(adjoint, slope);
                        }
                    }
                }
            }
            Self::Product(ref product) => product.sweep(simd, adjoints, indices),
            Self::Other(sweep, slots) => sweep(values, adjoints, slots),
        }
    }
}
