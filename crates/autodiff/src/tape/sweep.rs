//! The sweep back over a tape, which hands each adjoint on to the numbers that it came from.

use mc_core::simd::{self, Lanes, Simd, WithSimd};

use super::{Join, LINE, Mark, Op, Slopes, Tape};
use crate::array::scatter;

pub(super) struct Backward<'a>(pub(super) &'a mut Tape, pub(super) Mark);

/// adjoint × slope, but 0 where the result does not depend on a number, whatever that number's slope.
#[inline(always)]
pub(crate) fn through(adjoint: f64, slope: f64) -> f64 {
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
            if joins_start < joins_end {
                sweep_joins(&tape.joins[joins_start..joins_end], adjoints);
            }
            joins_end = joins_start;
            if let Some(op) = op {
                op.sweep(simd, values, adjoints, &tape.indices);
            }
        }
    }
}

/// Most joins use the one just before them. What is owed to that waits in a register, which spares a recursion the
/// delay of a trip through memory.
#[inline(always)]
fn sweep_joins(joins: &[Join], adjoints: &mut [f64]) {
    let (mut creditor, mut owed) = (0, 0.0);
    for join in joins.iter().rev() {
        let adjoint = if creditor == join.out {
            adjoints[join.out as usize] + owed
        } else {
            adjoints[creditor as usize] += owed;
            adjoints[join.out as usize]
        };
        (creditor, owed) = (0, 0.0);
        if adjoint != 0.0 {
            let ([a, b], parts) = (join.inputs, join.slopes.map(|slope| adjoint * slope));
            if b > a {
                adjoints[a as usize] += parts[0];
                (creditor, owed) = (b, parts[1]);
            } else {
                adjoints[b as usize] += parts[1];
                (creditor, owed) = (a, parts[0]);
            }
        }
    }
    adjoints[creditor as usize] += owed;
}

/// `sums` += `through`(`adjoints`, `slopes`) for the first `len` of each. All three are padded to whole registers.
#[inline(always)]
fn add_through<S: Simd>(
    simd: S,
    sums: &mut [f64],
    adjoints: &[f64],
    slopes: Slopes,
    values: &[f64],
    len: usize,
) {
    let zero = Lanes::splat(simd, 0.0);
    let whole = len - len % S::F64_LANES;
    let (sums, last) = sums.split_at_mut(whole);
    let pairs = S::as_mut_simd_f64s(sums)
        .0
        .iter_mut()
        .zip(S::as_simd_f64s(adjoints).0);
    match slopes {
        Slopes::At(at) => {
            for ((sum, &adjoint), &slope) in pairs.zip(S::as_simd_f64s(&values[at..]).0) {
                *sum =
                    (zero.with(*sum) + lanes_through(zero.with(adjoint), zero.with(slope))).raw();
            }
        }
        Slopes::Same(slope) if slope.is_finite() => {
            for (sum, &adjoint) in pairs {
                *sum = zero
                    .with(adjoint)
                    .mul_add(zero.constant(slope), zero.with(*sum))
                    .raw();
            }
        }
        Slopes::Same(slope) => {
            for (sum, &adjoint) in pairs {
                *sum = (zero.with(*sum) + lanes_through(zero.with(adjoint), zero.constant(slope)))
                    .raw();
            }
        }
    }
    // An array's adjoints beyond its end are zero, so the last register adds nothing to a slice's neighbours.
    if whole < len {
        let slope = match slopes {
            Slopes::At(at) => Lanes::load(simd, &values[at + whole..]),
            Slopes::Same(slope) => zero.constant(slope),
        };
        (Lanes::load(simd, last) + lanes_through(Lanes::load(simd, &adjoints[whole..]), slope))
            .store(last);
    }
}

#[inline(always)]
fn lanes_through<S: Simd>(adjoint: Lanes<S>, slope: Lanes<S>) -> Lanes<S> {
    adjoint
        .abs()
        .if_below(f64::from_bits(1), adjoint.constant(0.0), adjoint * slope)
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
                add_through(simd, &mut earlier[input..], own, slopes, values, len);
            }
            Self::Broadcast {
                out,
                input,
                len,
                slopes,
                scale,
            } => {
                let own = &adjoints[out..][..len];
                let total = match slopes {
                    // Adjoints beyond the end are zero, so a short array is one whole line.
                    _ if len <= LINE => {
                        let mut sum = Lanes::splat(simd, 0.0);
                        for first in (0..LINE).step_by(S::F64_LANES) {
                            let slope = match slopes {
                                Slopes::Same(slope) => sum.constant(slope),
                                Slopes::At(at) => Lanes::load(simd, &values[at + first..]),
                            };
                            sum = sum
                                + lanes_through(Lanes::load(simd, &adjoints[out + first..]), slope);
                        }
                        sum.sum()
                    }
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
                for ((&slot, &adjoint), &slope) in pairs.zip(&values[slopes..][..len]) {
                    earlier[slot as usize] += through(adjoint, slope);
                }
            }
            Self::Pick {
                out,
                input,
                len,
                indices: first,
            } => {
                let (earlier, own) = adjoints.split_at_mut(out);
                scatter(&mut earlier[input..], &indices[first..][..len], &own[..len]);
            }
            Self::Product(ref product) => product.sweep(simd, adjoints, indices),
            Self::Other(sweep, slots) => sweep(values, adjoints, slots),
        }
    }
}
