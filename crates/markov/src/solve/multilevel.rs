//! An approximate inverse of M by aggregation (Horton and Leutenegger, 1994; Notay, 2010).
//!
//! Gauss-Seidel sweeps soon even out an error among states that exchange much flow, and hardly touch the rest of it. So
//! such states are lumped, which gives a smaller chain of the same kind, until one is small enough to eliminate. No lump
//! spans a weak link, so the balance between weakly joined parts is settled by that elimination.

use super::dense::Dense;
use super::fronts::Fronts;
use super::moves::Moves;
use crate::sparse::Sparse;

/// A chain of this many states is eliminated in a millisecond or two.
const COARSEST: usize = 400;
/// A link is strong if its flow is this share of the greatest at both of its ends. The value is the usual one.
const STRONG: f64 = 0.25;
/// The most states that start a lump. Larger lumps make a poorer correction.
const LUMP: usize = 8;
/// Pairs of sweeps that estimate how the visits to neighbouring states compare.
const WEIGHT_SWEEPS: usize = 4;
/// The visits that those sweeps add to each state, which keeps every weight positive.
const WEIGHT_FLOOR: f64 = 1e-6;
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

impl Correction {
    pub(super) fn new(moves: &Moves) -> Self {
        Self::with_weights(
            moves,
            moves
                .pivots
                .iter()
                .map(|pivot| pivot.rounded.recip())
                .collect(),
        )
    }

    /// `weights` is a first guess at the visits to each state, up to a factor.
    fn with_weights(moves: &Moves, mut weights: Vec<f64>) -> Self {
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
            return Self::Exact(Fronts::whole(Dense::eliminate(values, size + 1, size)));
        }
        let floors: Vec<f64> = (0..size)
            .map(|state| WEIGHT_FLOOR * weights[state] * moves.pivots[state].rounded)
            .collect();
        for _ in 0..WEIGHT_SWEEPS {
            sweep(
                moves,
                true,
                &floors,
                &mut weights,
                (0..size).chain((0..size).rev()),
            );
        }
        let (lumps, count) = lump(moves, &weights);
        let coarse = lumped(moves, &weights, &lumps, count);
        tracing::debug!(
            states = count,
            moves = coarse.outward.values.len(),
            "lumped"
        );
        let next = Self::with_weights(&coarse, vec![1.0; count]);
        Self::Lumped(Box::new(Lumping {
            lumps,
            weights,
            coarse,
            next,
        }))
    }

    /// Roughly the x of M x = b, or if `left` of x M = b: a sweep down the states, the correction, and a sweep back up.
    pub(super) fn cycle(&self, moves: &Moves, b: &[f64], left: bool) -> Vec<f64> {
        if let Self::Exact(fronts) = self {
            let mut x = b.to_vec();
            fronts.solve(&mut x, left);
            return x;
        }
        let side = moves.side(left);
        let mut x = vec![0.0; b.len()];
        for state in 0..b.len() {
            let earlier = side.row(state).take_while(|entry| entry.0 < state);
            let inflow: f64 = earlier.map(|(other, value)| value * x[other]).sum();
            x[state] = (b[state] + inflow) * moves.pivots[state].rounded.recip();
        }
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
