//! GTH elimination one state at a time, for a system that hardly fills: a thin one, or one with few cycles.
//!
//! The next state is always one with the least product of moves in and out, as that bounds the new moves
//! that its elimination makes (Markowitz, 1957). Once what remains is nearly full, the dense code finishes it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::System;
use super::dense::Dense;
use super::fronts::Fronts;
use super::wide::Wide;

/// The most states handed to the dense code: under a second's work.
const MAX_DENSE_REST: usize = 3000;
const NOWHERE: u32 = u32::MAX;

/// What an elimination may spend before it gives up.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// Entries read or written.
    pub(super) work: usize,
    /// New entries.
    pub(super) fill: usize,
}

#[derive(Debug)]
struct Eliminated {
    state: u32,
    pivot: Wide,
    /// Where its entries end in `Factors::onward` and `Factors::inward`.
    ends: (usize, usize),
}

/// A system's triangular factors.
#[derive(Debug, Default)]
pub(super) struct Factors {
    steps: Vec<Eliminated>,
    /// Each eliminated state's moves to later ones, divided by its pivot; and theirs to it.
    onward: Vec<(u32, Wide)>,
    inward: Vec<(u32, Wide)>,
    rest: Option<(Vec<usize>, Fronts<f64>)>,
}

/// The states not yet eliminated.
struct Active {
    rows: Vec<Vec<(u32, Wide)>>,
    exits: Vec<Wide>,
    /// The states that move to each. Some may be gone, but `in_degrees` counts only those that are not.
    sources: Vec<Vec<u32>>,
    in_degrees: Vec<usize>,
    gone: Vec<bool>,
    entries: usize,
}

impl Factors {
    /// Absent if it would exceed `budget`.
    pub(super) fn sparse(system: &System<'_>, mut budget: Budget) -> Option<Self> {
        let (size, mut active, mut factors) = (system.len(), Active::new(system), Self::default());
        let mut queue: BinaryHeap<_> = (0..size)
            .map(|state| Reverse((active.cost(state), state)))
            .collect();
        let (mut places, mut may_finish_dense) = (vec![NOWHERE; size], true);
        while let Some(Reverse((cost, state))) = queue.pop() {
            if active.gone[state] || cost != active.cost(state) {
                continue;
            }
            let left = size - factors.steps.len();
            // The dense code is about a hundred times as fast for each entry.
            if may_finish_dense
                && (64..=MAX_DENSE_REST).contains(&left)
                && 100 * cost > left * left / 3
                && 50 * active.entries > left * left
            {
                factors.rest = active.finish_dense();
                if factors.rest.is_some() {
                    break;
                }
                may_finish_dense = false;
            }
            let before = (factors.onward.len(), factors.inward.len());
            factors.eliminate(&mut active, state, &mut places, &mut budget)?;
            for &(neighbour, _) in factors.onward[before.0..]
                .iter()
                .chain(&factors.inward[before.1..])
            {
                queue.push(Reverse((
                    active.cost(neighbour as usize),
                    neighbour as usize,
                )));
            }
        }
        Some(factors)
    }

    fn eliminate(
        &mut self,
        active: &mut Active,
        state: usize,
        places: &mut [u32],
        budget: &mut Budget,
    ) -> Option<()> {
        let mut own = std::mem::take(&mut active.rows[state]);
        let pivot = own
            .iter()
            .fold(active.exits[state], |sum, entry| sum + entry.1);
        let exit = active.exits[state] / pivot;
        for (to, share) in &mut own {
            *share = *share / pivot;
            active.in_degrees[*to as usize] -= 1;
        }
        active.gone[state] = true;
        active.entries -= own.len() + active.in_degrees[state];
        for from in std::mem::take(&mut active.sources[state])
            .into_iter()
            .filter(|&from| !active.gone[from as usize])
        {
            let row = &mut active.rows[from as usize];
            budget.work = budget.work.checked_sub(row.len() + own.len())?;
            let (_, inward) =
                row.swap_remove(row.iter().position(|entry| entry.0 as usize == state)?);
            self.inward.push((from, inward));
            active.exits[from as usize] += inward * exit;
            row.iter()
                .zip(0..)
                .for_each(|(entry, place)| places[entry.0 as usize] = place);
            for &(to, share) in own.iter().filter(|entry| entry.0 != from) {
                // A place left over from another row points at another column, or past the end.
                if let Some(entry) = row
                    .get_mut(places[to as usize] as usize)
                    .filter(|entry| entry.0 == to)
                {
                    entry.1 += inward * share;
                } else {
                    budget.fill = budget.fill.checked_sub(1)?;
                    row.push((to, inward * share));
                    active.sources[to as usize].push(from);
                    active.in_degrees[to as usize] += 1;
                    active.entries += 1;
                }
            }
        }
        self.onward.extend(own);
        self.steps.push(Eliminated {
            state: state as u32,
            pivot,
            ends: (self.onward.len(), self.inward.len()),
        });
        Some(())
    }

    /// Overwrites b with the x of M x = b, or if `left` of x M = b.
    pub(super) fn solve(&self, b: &mut [Wide], left: bool) {
        // What a state passes on to later ones on the way down, and what it collects from them on the way up.
        let sides = |index: usize| {
            let (from, to) = (
                index
                    .checked_sub(1)
                    .map_or((0, 0), |before| self.steps[before].ends),
                self.steps[index].ends,
            );
            let (onward, inward) = (&self.onward[from.0..to.0], &self.inward[from.1..to.1]);
            if left {
                (onward, inward)
            } else {
                (inward, onward)
            }
        };
        for (index, &Eliminated { state, pivot, .. }) in self.steps.iter().enumerate() {
            let mass = if left {
                b[state as usize]
            } else {
                b[state as usize] / pivot
            };
            b[state as usize] = mass;
            sides(index)
                .0
                .iter()
                .for_each(|&(other, share)| b[other as usize] += mass * share);
        }
        if let Some((states, dense)) = &self.rest {
            let mut part: Vec<Wide> = states.iter().map(|&state| b[state]).collect();
            dense.solve_wide(&mut part, left);
            states.iter().zip(part).for_each(|(&state, x)| b[state] = x);
        }
        for (index, &Eliminated { state, pivot, .. }) in self.steps.iter().enumerate().rev() {
            let sum = sides(index)
                .1
                .iter()
                .fold(b[state as usize], |sum, &(other, share)| {
                    sum + share * b[other as usize]
                });
            b[state as usize] = if left { sum / pivot } else { sum };
        }
    }
}

impl Active {
    fn new(system: &System<'_>) -> Self {
        let size = system.len();
        let rows: Vec<Vec<_>> = (0..size)
            .map(|from| {
                system
                    .moves(from)
                    .map(|(to, value)| (to as u32, Wide::new(value)))
                    .collect()
            })
            .collect();
        let mut sources = vec![Vec::new(); size];
        rows.iter().zip(0..).for_each(|(row, from)| {
            row.iter()
                .for_each(|entry| sources[entry.0 as usize].push(from))
        });
        let (in_degrees, exits): (Vec<_>, _) = (
            sources.iter().map(Vec::len).collect(),
            (0..size).map(|from| Wide::new(system.exit(from))).collect(),
        );
        Self {
            rows,
            exits,
            sources,
            entries: in_degrees.iter().sum(),
            in_degrees,
            gone: vec![false; size],
        }
    }

    fn cost(&self, state: usize) -> usize {
        self.rows[state].len() * self.in_degrees[state]
    }

    /// Absent if plain numbers cannot hold what remains.
    fn finish_dense(&self) -> Option<(Vec<usize>, Fronts<f64>)> {
        let states: Vec<usize> = (0..self.gone.len())
            .filter(|&state| !self.gone[state])
            .collect();
        let (size, plain) = (states.len(), |value: Wide| {
            Some(value.value()).filter(|&plain| plain > 1e-290 || value.is_zero())
        });
        let mut values = vec![0.0; size * (size + 1)];
        for (row, &state) in values.chunks_exact_mut(size + 1).zip(&states) {
            row[size] = plain(self.exits[state])?;
            for &(to, value) in &self.rows[state] {
                row[states.binary_search(&(to as usize)).ok()?] = plain(value)?;
            }
        }
        let dense = Dense::eliminate(values, size + 1, size);
        (!dense.lost_range()).then(|| (states, Fronts::whole(dense)))
    }
}
