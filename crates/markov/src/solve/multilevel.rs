//! An approximate inverse of M by aggregation (Horton and Leutenegger, 1994; Notay, 2010).
//!
//! Gauss-Seidel sweeps soon even out an error among states that exchange much flow, and hardly touch the rest of it. So
//! such states are lumped, which gives a smaller chain of the same kind, until one is small enough to eliminate. No lump
//! spans a weak link, so the balance between weakly joined parts is settled by that elimination.

use super::dense::Dense;
use super::fronts::Fronts;
use super::moves::Moves;
use crate::sparse::Sparse;
use crate::sum::{Sum, rounded, widened};

/// A chain of this many states is eliminated in a millisecond or two.
const COARSEST: usize = 400;
/// A link is strong if its flow is this share of the greatest at both of its ends. The value is the usual one.
const STRONG: f64 = 0.25;
/// The most states that start a lump. Larger lumps make a poorer correction.
const LUMP: usize = 8;
/// Pairs of sweeps that estimate how the visits to neighbouring states compare.
const WEIGHT_SWEEPS: usize = 4;
/// What starts from each state in those sweeps, which keeps every weight positive.
const WEIGHT_FLOOR: f64 = 1e-6;
/// The weights have settled once they change within lumps by less than this share. Most do in a few rounds.
const SETTLED: f64 = 0.01;
const MAX_ROUNDS: usize = 20;
/// No iteration copes with so many visits, and more might overflow.
const MAX_VISITS: f64 = 1e50;
/// Each gains 15 digits, of which the first may lose as many as the exit times have beyond 16.
const REFINEMENTS: usize = 3;
/// The share of two-way flow that [`softened`] takes. A half suits even lattices best, and less suits rough ones.
const SOFTENING: f64 = 0.4;
/// A link is weak if its flow is under this share of all that leaves either end.
const WEAK: f64 = 1e-3;
const UNPLACED: u32 = u32::MAX;

/// What corrects the sweeps over one chain.
#[derive(Debug)]
pub(super) enum Correction {
    None,
    Exact(Fronts<f64>),
    Lumped(Box<Lumping>),
}

#[derive(Debug)]
pub(super) struct Lumping {
    /// Each state's lump, and its weight there.
    lumps: Vec<u32>,
    weights: Vec<f64>,
    /// The flows between lumps.
    coarse: Moves,
    next: Correction,
}

impl Lumping {
    /// How far `visits` are from the weights, as the root mean square of the logarithms of their ratios. A factor that is
    /// common to a lump does not count, since the correction supplies it.
    fn change_within(&self, visits: &[f64]) -> f64 {
        let mut firsts = vec![None; self.coarse.len()];
        let mut squares = 0.0;
        for ((&lump, weight), count) in self.lumps.iter().zip(&self.weights).zip(visits) {
            let change = (count / weight).ln();
            squares += (change - *firsts[lump as usize].get_or_insert(change)).powi(2);
        }
        (squares / visits.len() as f64).sqrt()
    }
}

impl Correction {
    /// Lumps with wrong weights can flatten a barrier between two wells. So they are made again from the visits that they
    /// give, until those settle.
    pub(super) fn new(moves: &Moves) -> Self {
        let starts = vec![WEIGHT_FLOOR; moves.len()];
        let mut weights = Vec::from_iter(moves.pivots.iter().map(|pivot| pivot.rounded.recip()));
        let mut rounds = 1;
        loop {
            let (correction, visits) = Self::with_weights(moves, &starts, weights);
            let Self::Lumped(lumping) = &correction else {
                return correction;
            };
            let change = lumping.change_within(&visits);
            tracing::debug!(rounds, change, "weighted the lumps");
            let fits = visits.iter().all(|&count| count < MAX_VISITS);
            if change < SETTLED || rounds == MAX_ROUNDS || !fits {
                return correction;
            }
            weights = visits;
            rounds += 1;
        }
    }

    /// `weights` is a guess at the visits to each state from these `starts`. It also gives a better one.
    fn with_weights(moves: &Moves, starts: &[f64], mut weights: Vec<f64>) -> (Self, Vec<f64>) {
        let size = moves.len();
        if size <= COARSEST {
            let mut values = vec![0.0; size * (size + 1)];
            for (from, row) in values.chunks_exact_mut(size + 1).enumerate() {
                moves
                    .outward
                    .row(from)
                    .for_each(|(to, value)| row[to] = value);
                row[size] = moves.exits[from];
            }
            let exact = Self::Exact(Fronts::whole(Dense::eliminate(values, size + 1, size)));
            let visits = exact.cycle(moves, starts, true);
            return (exact, visits);
        }
        let down_and_up = || (0..size).chain((0..size).rev());
        for _ in 0..WEIGHT_SWEEPS {
            sweep(moves, true, starts, &mut weights, down_and_up());
        }
        let (lumps, count) = lump(moves, &weights);
        let coarse = softened(&lumped(moves, &weights, &lumps, count));
        tracing::debug!(
            states = count,
            moves = coarse.outward.values.len(),
            "lumped"
        );
        let mut coarse_starts = vec![0.0; count];
        for (&lump, start) in lumps.iter().zip(starts) {
            coarse_starts[lump as usize] += start;
        }
        let (next, factors) = Self::with_weights(&coarse, &coarse_starts, vec![1.0; count]);
        let members = lumps.iter().zip(&weights);
        let mut visits =
            Vec::from_iter(members.map(|(&lump, weight)| weight * factors[lump as usize]));
        sweep(moves, true, starts, &mut visits, down_and_up());
        let lumping = Lumping {
            lumps,
            weights,
            coarse,
            next,
        };
        (Self::Lumped(Box::new(lumping)), visits)
    }

    /// Roughly the x of M x = b, or if `left` of x M = b: a sweep down the states, the correction, and a sweep back up.
    pub(super) fn cycle(&self, moves: &Moves, b: &[f64], left: bool) -> Vec<f64> {
        if let Self::Exact(fronts) = self {
            let mut x = b.to_vec();
            fronts.solve(&mut x, left);
            return x;
        }
        let side = moves.side(left);
        let mut x = first_sweep(moves, b, left);
        if let Self::Lumped(lumping) = self {
            let Lumping {
                lumps,
                weights,
                coarse,
                next,
            } = &**lumping;
            // The sweep began from zero, so the residual is the terms that it left out.
            let mut residual = vec![0.0; coarse.len()];
            for (state, (&lump, weight)) in lumps.iter().zip(weights).enumerate() {
                let later = side.row(state).rev().take_while(|entry| entry.0 > state);
                let missed: f64 = later.map(|(other, value)| value * x[other]).sum();
                residual[lump as usize] += if left { missed } else { weight * missed };
            }
            let change = next.cycle(coarse, &residual, left);
            for ((x, &lump), weight) in x.iter_mut().zip(lumps).zip(weights) {
                let change = change[lump as usize];
                *x += if left { weight * change } else { change };
            }
        }
        sweep(moves, left, b, &mut x, (0..b.len()).rev());
        x
    }

    /// The same cycle, with every residual and every sum of corrections held to about 30 digits.
    ///
    /// Behind a weak link, the answer on the right is a huge constant plus small differences. On the left, it follows from
    /// the sum of b over that part, in which nearly everything cancels. Plain numbers lose both.
    pub(super) fn precise_cycle(&self, moves: &Moves, b: &[Sum], left: bool) -> Vec<Sum> {
        let refine = |x: &mut [Sum], solve: &dyn Fn(&[f64]) -> Vec<f64>| {
            let change = solve(&rounded(&moves.residual(b, x, left)));
            for (x, change) in x.iter_mut().zip(change) {
                *x = x.plus(change.into());
            }
        };
        let Self::Lumped(lumping) = self else {
            let mut x = vec![Sum::default(); b.len()];
            for _ in 0..REFINEMENTS {
                refine(&mut x, &|residual| self.cycle(moves, residual, left));
            }
            return x;
        };
        let members = || lumping.lumps.iter().zip(&lumping.weights);
        let mut x = widened(&first_sweep(moves, &rounded(b), left));
        let mut residual = vec![Sum::default(); lumping.coarse.len()];
        for (missed, (&lump, &weight)) in moves.residual(b, &x, left).into_iter().zip(members()) {
            let sum = &mut residual[lump as usize];
            *sum = sum.plus(if left { missed } else { missed.times(weight) });
        }
        let change = lumping.next.precise_cycle(&lumping.coarse, &residual, left);
        for (x, (&lump, &weight)) in x.iter_mut().zip(members()) {
            let change = change[lump as usize];
            *x = x.plus(if left { change.times(weight) } else { change });
        }
        refine(&mut x, &|residual| {
            let mut change = vec![0.0; b.len()];
            sweep(moves, left, residual, &mut change, (0..b.len()).rev());
            change
        });
        x
    }
}

/// A sweep down the states from zero, which needs only the terms of earlier states.
fn first_sweep(moves: &Moves, b: &[f64], left: bool) -> Vec<f64> {
    let side = moves.side(left);
    let mut x = vec![0.0; b.len()];
    for state in 0..b.len() {
        let earlier = side.row(state).take_while(|entry| entry.0 < state);
        let inflow: f64 = earlier.map(|(other, value)| value * x[other]).sum();
        x[state] = (b[state] + inflow) * moves.pivots[state].rounded.recip();
    }
    x
}

/// Gauss-Seidel: solves the equation of each of `states` in turn.
fn sweep(moves: &Moves, left: bool, b: &[f64], x: &mut [f64], states: impl Iterator<Item = usize>) {
    let side = moves.side(left);
    for state in states {
        x[state] = (b[state] + side.row_times(state, x)) * moves.pivots[state].rounded.recip();
    }
}

/// Each state's lump, and how many there are. All but one have two states or more.
fn lump(moves: &Moves, weights: &[f64]) -> (Vec<u32>, usize) {
    let flows = |state: usize| {
        let joined = moves.neighbours(state);
        joined.map(move |(other, forth, back)| {
            (other, weights[state] * forth + weights[other] * back)
        })
    };
    let closest: Vec<_> = (0..moves.len())
        .map(|state| flows(state).max_by(|a, b| a.1.total_cmp(&b.1)))
        .collect();
    let greatest = |state: usize| closest[state].map_or(0.0, |(_, flow)| flow);
    let mut lumps = vec![UNPLACED; moves.len()];
    let mut count = 0;
    let mut members = Vec::new();
    for state in 0..moves.len() {
        if lumps[state] != UNPLACED {
            continue;
        }
        let joins = |&(other, flow): &(usize, f64)| {
            lumps[other] == UNPLACED && flow >= STRONG * greatest(state).max(greatest(other))
        };
        members.extend(flows(state).filter(joins).take(LUMP - 1));
        if members.len() >= 2 {
            lumps[state] = count;
            members.iter().for_each(|&(other, _)| lumps[other] = count);
            count += 1;
        }
        members.clear();
    }
    // The rest go with their closest neighbours. Sweeps solve for states that have none, so one lump serves them all.
    let mut loner = None;
    for state in 0..moves.len() {
        if lumps[state] == UNPLACED {
            let other =
                closest[state].map_or_else(|| *loner.get_or_insert(state), |(other, _)| other);
            if lumps[other] == UNPLACED {
                lumps[other] = count;
                count += 1;
            }
            lumps[state] = lumps[other];
        }
    }
    (lumps, count as usize)
}

/// The flows between `count` lumps, and out of the system.
fn lumped(moves: &Moves, weights: &[f64], lumps: &[u32], count: usize) -> Moves {
    let members = lumps.iter().zip(weights).zip(0..);
    let members = Sparse::from_entries(
        count,
        members
            .map(|((&lump, &weight), state)| (lump, state, weight))
            .collect(),
    );
    let mut flows = Sparse::default();
    let mut exits = vec![0.0; count];
    // Where each lump last stood in a row, plus one.
    let mut places = vec![0; count];
    for (lump, exit) in exits.iter_mut().enumerate() {
        for (state, weight) in members.row(lump) {
            *exit += weight * moves.exits[state];
            for (to, value) in moves.outward.row(state) {
                let to = lumps[to] as usize;
                if places[to] > flows.starts[lump] {
                    flows.values[places[to] - 1] += weight * value;
                } else if to != lump {
                    flows.columns.push(to as u32);
                    flows.values.push(weight * value);
                    places[to] = flows.values.len();
                }
            }
        }
        flows.starts.push(flows.values.len());
    }
    Moves::new(flows, exits)
}

/// Takes a share off the flow that runs both ways between lumps, which leaves every net flow as it was.
///
/// Lumps turn a smooth error into stairs, across which about twice as much flows, so its correction would fall short by
/// that factor at every level (Braess, 1995). Drift and weak links have no such fault, and are left alone.
fn softened(moves: &Moves) -> Moves {
    let row = |from: usize| {
        let joined = moves.neighbours(from).filter(|link| link.1 > 0.0);
        joined.map(move |(to, forth, back)| {
            let both = forth.min(back);
            let is_weak = both < WEAK * moves.pivots[from].rounded.min(moves.pivots[to].rounded);
            (
                to,
                if is_weak {
                    forth
                } else {
                    forth - SOFTENING * both
                },
            )
        })
    };
    Moves::new(
        Sparse::from_rows((0..moves.len()).map(row)),
        moves.exits.clone(),
    )
}
