//! A sparse system, written out for the methods that pass over it many times.

use mc_core::simd::{Simd, WithSimd, dispatch};
use ndarray::Array1;

use crate::sparse::Sparse;
use crate::sum::Sum;

/// M = diag(pivots) - moves, where a state's pivot is the sum of its moves and its exit.
#[derive(Debug)]
pub(super) struct Moves {
    /// The moves from each state to the others, and those to it, both ascending.
    pub(super) outward: Sparse,
    pub(super) inward: Sparse,
    pub(super) exits: Vec<f64>,
    pub(super) pivots: Vec<Sum>,
}

impl Moves {
    /// No move may lead from a state to itself.
    pub(super) fn new(mut outward: Sparse, exits: Vec<f64>) -> Self {
        let inward = outward.transposed();
        if !(0..outward.rows()).all(|from| outward.parts(from).0.is_sorted()) {
            outward = inward.transposed();
        }
        let pivot = |(from, &exit)| Sum::total(outward.parts(from).1.iter().copied().chain([exit]));
        let pivots = exits.iter().enumerate().map(pivot).collect();
        Self {
            outward,
            inward,
            exits,
            pivots,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.exits.len()
    }

    /// The terms of each equation of M x = b, or if `left` of x M = b.
    pub(super) fn side(&self, left: bool) -> &Sparse {
        if left { &self.inward } else { &self.outward }
    }

    /// b - M x, or if `left` b - x M, to about 30 digits.
    pub(super) fn residual(&self, b: &[Sum], x: &[Sum], left: bool) -> Vec<Sum> {
        dispatch(Residual {
            moves: self,
            b,
            x,
            left,
        })
    }

    /// Bounds on what rounding may hide in each entry of that residual.
    pub(super) fn hidden(&self, b: &[Sum], x: &[Sum], left: bool) -> Array1<f64> {
        let side = self.side(left);
        let equation = |state: usize| {
            let own = b[state].rounded.abs() + self.pivots[state].rounded * x[state].rounded.abs();
            let others = side
                .row(state)
                .map(|(other, value)| value * x[other].rounded.abs());
            let terms = side
                .parts(state)
                .0
                .len()
                .max(self.outward.parts(state).0.len())
                + 4;
            (terms as f64 * f64::EPSILON).powi(2) * (own + others.sum::<f64>())
        };
        (0..b.len()).map(equation).collect()
    }

    /// The states joined to `state` either way, ascending, with the move to each and the move back.
    #[inline]
    pub(super) fn neighbours(&self, state: usize) -> impl Iterator<Item = (usize, f64, f64)> {
        let mut outward = self.outward.row(state).peekable();
        let mut inward = self.inward.row(state).peekable();
        std::iter::from_fn(move || {
            let other = match (outward.peek(), inward.peek()) {
                (Some(to), Some(from)) => to.0.min(from.0),
                (to, from) => to.or(from)?.0,
            };
            let forth = outward.next_if(|entry| entry.0 == other);
            let back = inward.next_if(|entry| entry.0 == other);
            Some((
                other,
                forth.map_or(0.0, |it| it.1),
                back.map_or(0.0, |it| it.1),
            ))
        })
    }

    /// Whether most moves have no move back.
    pub(super) fn is_one_way(&self) -> bool {
        let sample = (0..self.len()).step_by(self.len() / 1000 + 1);
        let balance =
            |(_, forth, back): (usize, f64, f64)| if forth.min(back) > 0.0 { -1 } else { 1 };
        sample
            .flat_map(|state| self.neighbours(state))
            .map(balance)
            .sum::<i64>()
            > 0
    }

    /// The most states at one distance from a start. Those cut the system in two, so elimination need not meet a much
    /// larger front. Hubs are passed over, as they are eliminated last.
    pub(super) fn breadth(&self) -> usize {
        let hub = 10 * self.len().isqrt();
        let joined = |state| [self.outward.parts(state).0, self.inward.parts(state).0];
        let mut seen: Vec<bool> = (0..self.len())
            .map(|state| joined(state).iter().any(|others| others.len() > hub))
            .collect();
        let mut breadth = 0;
        let mut level = Vec::new();
        let mut next = Vec::new();
        for start in 0..self.len() {
            if !std::mem::replace(&mut seen[start], true) {
                level.push(start);
            }
            while !level.is_empty() {
                breadth = breadth.max(level.len());
                for &other in level.drain(..).flat_map(joined).flatten() {
                    if !std::mem::replace(&mut seen[other as usize], true) {
                        next.push(other as usize);
                    }
                }
                std::mem::swap(&mut level, &mut next);
            }
        }
        breadth
    }
}

/// Compiles [`Moves::residual`] for each set of instructions, as a fused multiplication is otherwise a call.
struct Residual<'a> {
    moves: &'a Moves,
    b: &'a [Sum],
    x: &'a [Sum],
    left: bool,
}

impl WithSimd for Residual<'_> {
    type Output = Vec<Sum>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Vec<Sum> {
        let side = self.moves.side(self.left);
        let mut residual = self.b.to_vec();
        for (state, entry) in residual.iter_mut().enumerate() {
            let mut sum = *entry;
            sum.add_product(self.moves.pivots[state].times(-1.0), self.x[state]);
            for (other, value) in side.row(state) {
                sum.add_product(value.into(), self.x[other]);
            }
            *entry = sum.settled();
        }
        residual
    }
}
