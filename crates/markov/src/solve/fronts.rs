//! GTH elimination by the multifrontal method (Duff and Reid, 1983).
//!
//! A front is a few states to be eliminated, and its border: the later states that they are joined to. It is a small dense
//! chain. Eliminating its own states leaves new moves among the border, which are added into the parent's front.

use std::ops::{Add, AddAssign, Div, Mul, Range};

use super::dense::Dense;
use super::moves::Moves;
use super::plan::{Plan, turns};
use super::wide::Wide;
use crate::progress::Progress;

/// No product of two numbers above this underflows.
const TINY: f64 = 1e-150;
/// An underflow drops under 1e-323 from a move. Over this many steps, all of them together stay near 1e-300.
const LONGEST_STAY: f64 = 1e18;
/// Up to this many multiplications, a front is done before a matrix product would have begun.
const SMALL_FRONT_WORK: usize = 400;
/// Neighbouring columns are worth adding together if there are this many in a row, on average.
const LONG_RUN: usize = 10;
/// Work between two looks at the clock.
const REPORTED_WORK: f64 = 1e8;

/// Plain numbers, or wide ones where those lack the range.
pub(super) trait Number:
    Copy
    + PartialEq
    + From<f64>
    + Add<Output = Self>
    + AddAssign
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// As [`Dense::eliminate`], in place. The pivots are appended.
    fn eliminate(values: &mut Vec<Self>, width: usize, count: usize, pivots: &mut Vec<Self>);
}

impl Number for Wide {
    fn eliminate(values: &mut Vec<Self>, width: usize, count: usize, pivots: &mut Vec<Self>) {
        eliminate_by_rows(values, width, count, pivots);
    }
}

impl Number for f64 {
    fn eliminate(values: &mut Vec<f64>, width: usize, count: usize, pivots: &mut Vec<f64>) {
        if count * values.len() <= SMALL_FRONT_WORK {
            return eliminate_by_rows(values, width, count, pivots);
        }
        let dense = Dense::eliminate(std::mem::take(values), width, count);
        pivots.extend(dense.pivots);
        *values = dense.values;
    }
}

fn eliminate_by_rows<N: Number>(values: &mut [N], width: usize, count: usize, pivots: &mut Vec<N>) {
    for k in 0..count {
        let (upper, lower) = values.split_at_mut((k + 1) * width);
        let own = &mut upper[k * width + k + 1..];
        let pivot = own.iter().fold(N::from(0.0), |sum, &value| sum + value);
        own.iter_mut().for_each(|value| *value = *value / pivot);
        pivots.push(pivot);
        for row in lower.chunks_exact_mut(width) {
            spread::<N, N>(row[k], own, &mut row[k + 1..]);
        }
    }
}

/// Adds a child's `rows` into a `front` of this `width`, where `targets` gives the place of each of their columns.
#[inline(never)]
fn add_rows<N: Number>(rows: &[N], targets: &[usize], front: &mut [N], width: usize) {
    let rows = rows.chunks_exact(targets.len()).zip(targets);
    let runs = || targets.chunk_by(|a, b| a + 1 == *b);
    if runs().count() * LONG_RUN > targets.len() {
        for (values, &row) in rows {
            let row = &mut front[row * width..][..width];
            values
                .iter()
                .zip(targets)
                .for_each(|(&value, &column)| row[column] += value);
        }
        return;
    }
    let runs: Vec<_> = runs().map(|run| run[0]..run[0] + run.len()).collect();
    for (mut values, &row) in rows {
        let row = &mut front[row * width..][..width];
        for run in &runs {
            row[run.clone()]
                .iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum += value);
            values = &values[run.len()..];
        }
    }
}

/// A system's triangular factors. States are numbered by their turns.
#[derive(Debug)]
pub(super) struct Fronts<N> {
    order: Vec<u32>,
    fronts: Vec<Front>,
    borders: Vec<u32>,
    /// For each front, its own states' rows as [`Dense`] leaves them, and then the border's moves to those states.
    values: Vec<N>,
    pivots: Vec<N>,
}

#[derive(Debug)]
struct Front {
    own: Range<usize>,
    /// Its place in `borders`, where it ascends.
    border: Range<usize>,
    first_value: usize,
}

impl<N: Number> Fronts<N> {
    pub(super) fn new(moves: &Moves, plan: &Plan) -> Self {
        let size = moves.len();
        let turns = turns(&plan.order);
        let mut factors = Self {
            order: plan.order.clone(),
            fronts: Vec::with_capacity(plan.ends.len()),
            borders: Vec::new(),
            values: Vec::with_capacity(plan.kept),
            pivots: Vec::with_capacity(size),
        };
        // The fronts that await their parents: each one's border, and where the rows that it hands on begin.
        let mut waiting: Vec<(Range<usize>, usize)> = Vec::new();
        let mut handed: Vec<N> = Vec::new();
        let mut columns = vec![0; size];
        let mut border = Vec::new();
        let mut targets = Vec::new();
        let mut front = Vec::new();
        let mut progress = Progress::new();
        let mut work = 0.0;
        let mut reported = 0.0;
        for &end in &plan.ends {
            let own = factors.pivots.len()..end;
            let is_child =
                |child: &&(Range<usize>, usize)| (factors.borders[child.0.start] as usize) < end;
            let first_child = waiting.len() - waiting.iter().rev().take_while(is_child).count();

            border.clear();
            for &state in &plan.order[own.clone()] {
                for side in [&moves.outward, &moves.inward] {
                    border.extend(side.row(state as usize).map(|(other, _)| turns[other]));
                }
            }
            for (child, _) in &waiting[first_child..] {
                border.extend_from_slice(&factors.borders[child.clone()]);
            }
            border.retain(|&turn| {
                turn as usize >= end
                    && std::mem::replace(&mut columns[turn as usize], usize::MAX) != usize::MAX
            });
            border.sort_unstable();
            let members = own.clone().chain(border.iter().map(|&turn| turn as usize));
            members
                .enumerate()
                .for_each(|(column, turn)| columns[turn] = column);

            let height = own.len() + border.len();
            let width = height + 1;
            front.clear();
            front.resize(height * width, N::from(0.0));
            for (place, &state) in plan.order[own.clone()].iter().enumerate() {
                front[place * width + height] = moves.exits[state as usize].into();
                for (to, value) in moves.outward.row(state as usize) {
                    if turns[to] as usize >= own.start {
                        front[place * width + columns[turns[to] as usize]] = value.into();
                    }
                }
                for (from, value) in moves.inward.row(state as usize) {
                    if turns[from] as usize >= end {
                        front[columns[turns[from] as usize] * width + place] = value.into();
                    }
                }
            }
            for (child, first) in waiting.drain(first_child..).rev() {
                targets.clear();
                targets.extend(
                    factors.borders[child]
                        .iter()
                        .map(|&turn| columns[turn as usize]),
                );
                targets.push(height);
                add_rows(&handed[first..], &targets, &mut front, width);
                handed.truncate(first);
            }

            N::eliminate(&mut front, width, own.len(), &mut factors.pivots);
            let place = factors.borders.len()..factors.borders.len() + border.len();
            factors.borders.extend_from_slice(&border);
            if !border.is_empty() {
                waiting.push((place.clone(), handed.len()));
            }
            let first_value = factors.values.len();
            let (upper, lower) = front.split_at(own.len() * width);
            factors.values.extend_from_slice(upper);
            for row in lower.chunks_exact(width) {
                factors.values.extend_from_slice(&row[..own.len()]);
                handed.extend_from_slice(&row[own.len()..]);
            }
            factors.fronts.push(Front {
                own,
                border: place,
                first_value,
            });

            work += ((height as f64).powi(3) - (border.len() as f64).powi(3)) / 3.0;
            if work > reported + REPORTED_WORK {
                reported = work;
                let percent = (100.0 * work / plan.work).min(99.0);
                progress.report(format_args!(
                    "Eliminating {size} states: {percent:.0}% done"
                ));
            }
        }
        factors
    }

    /// Overwrites b with the x of M x = b, or if `left` of x M = b.
    pub(super) fn solve<X: Number + From<N>>(&self, b: &mut [X], left: bool) {
        self.solve_while(b, left, |_| true);
    }

    /// The same, unless some number on the way is not `fit`. Then b is left as it was.
    fn solve_while<X: Number + From<N>>(
        &self,
        b: &mut [X],
        left: bool,
        fit: impl Fn(&X) -> bool,
    ) -> bool {
        let mut x: Vec<X> = self.order.iter().map(|&state| b[state as usize]).collect();
        let mut local = Vec::new();
        for front in &self.fronts {
            self.substitute(front, &mut x, &mut local, left, true);
        }
        if !x.iter().all(&fit) {
            return false;
        }
        for front in self.fronts.iter().rev() {
            self.substitute(front, &mut x, &mut local, left, false);
        }
        let fits = x.iter().all(&fit);
        if fits {
            self.order
                .iter()
                .zip(x)
                .for_each(|(&state, x)| b[state as usize] = x);
        }
        fits
    }

    /// One front's part of the pass `down` the order, which hands amounts on to later states, or of the pass back up.
    fn substitute<X: Number + From<N>>(
        &self,
        front: &Front,
        x: &mut [X],
        local: &mut Vec<X>,
        left: bool,
        down: bool,
    ) {
        // Where b is sparse, as for a stationary law, most fronts have nothing to hand on.
        if down
            && x[front.own.clone()]
                .iter()
                .all(|&x| x == <X as From<f64>>::from(0.0))
        {
            return;
        }
        let border = &self.borders[front.border.clone()];
        let count = front.own.len();
        let height = count + border.len();
        let (upper, lower) = self.values[front.first_value..].split_at(count * (height + 1));
        let earlier = |k: usize| &upper[k * (height + 1)..][..k];
        let later = |k: usize| &upper[k * (height + 1)..][k + 1..height];
        let pivot = |k: usize| X::from(self.pivots[front.own.start + k]);
        local.clear();
        local.extend_from_slice(&x[front.own.clone()]);
        local.extend(border.iter().map(|&turn| x[turn as usize]));
        let (own, outer) = local.split_at_mut(count);
        match (left, down) {
            (false, true) => {
                for k in 0..count {
                    own[k] = (own[k] + dot(earlier(k), own)) / pivot(k);
                }
                for (amount, row) in outer.iter_mut().zip(lower.chunks_exact(count)) {
                    *amount += dot(row, own);
                }
            }
            (false, false) => {
                for k in (0..count).rev() {
                    local[k] = local[k] + dot(later(k), &local[k + 1..]);
                }
            }
            (true, true) => {
                for k in 0..count {
                    spread(local[k], later(k), &mut local[k + 1..]);
                }
            }
            (true, false) => {
                for (&amount, row) in outer.iter().zip(lower.chunks_exact(count)) {
                    spread(amount, row, own);
                }
                for k in (0..count).rev() {
                    own[k] = own[k] / pivot(k);
                    spread(own[k], earlier(k), own);
                }
            }
        }
        x[front.own.clone()].copy_from_slice(&local[..count]);
        for (&turn, &amount) in border.iter().zip(&local[count..]) {
            x[turn as usize] = amount;
        }
    }
}

impl Fronts<f64> {
    /// A system that was eliminated as one front.
    pub(super) fn whole(dense: Dense) -> Self {
        let size = dense.pivots.len();
        let front = Front {
            own: 0..size,
            border: 0..0,
            first_value: 0,
        };
        Self {
            order: (0..size as u32).collect(),
            fronts: Vec::from_iter((size > 0).then_some(front)),
            borders: Vec::new(),
            values: dense.values,
            pivots: dense.pivots,
        }
    }

    /// Whether a product may have underflowed where it matters. In a chain with drift, the odds of a long way upstream
    /// often underflow, but that does no harm unless some state is so slow to exit that they add up.
    pub(super) fn lost_range(&self) -> bool {
        let is_tiny = |&value: &f64| (value > 0.0) & (value < TINY);
        let any_tiny = self
            .values
            .iter()
            .fold(false, |any, value| any | is_tiny(value));
        if !any_tiny && self.pivots.iter().all(|&pivot| pivot >= TINY) {
            return false;
        }
        let mut stays = vec![1.0; self.pivots.len()];
        !self.solve_while(&mut stays, false, |&stay: &f64| stay <= LONGEST_STAY)
    }

    /// As [`solve`](Self::solve), but in plain numbers if none is extreme, which is several times as fast.
    pub(super) fn solve_wide(&self, b: &mut [Wide], left: bool) {
        let moderate = |value: &f64| *value == 0.0 || (TINY..1.0 / TINY).contains(value);
        let mut plain: Vec<f64> = b.iter().map(|b| b.value()).collect();
        let holds = |(b, plain): (&Wide, &f64)| moderate(plain) && b.is_zero() == (*plain == 0.0);
        if b.iter().zip(&plain).all(holds) && self.solve_while(&mut plain, left, moderate) {
            b.iter_mut().zip(plain).for_each(|(b, x)| *b = Wide::new(x));
        } else {
            self.solve(b, left);
        }
    }
}

#[inline]
fn dot<N: Copy, X: Number + From<N>>(moves: &[N], x: &[X]) -> X {
    let terms = moves.iter().zip(x);
    terms.fold(<X as From<f64>>::from(0.0), |sum, (&share, &x)| {
        sum + X::from(share) * x
    })
}

#[inline]
fn spread<N: Copy, X: Number + From<N>>(amount: X, moves: &[N], x: &mut [X]) {
    for (x, &share) in x.iter_mut().zip(moves) {
        *x += amount * X::from(share);
    }
}
