//! Large and extreme chains whose laws are known.

use markov::{Error, Stationary, TransitionMatrix};
use mc_core::Stream;

use super::{chain, dense, shuffled};

fn only_law(chain: &TransitionMatrix) -> Stationary {
    let [law] = chain.stationary().unwrap().try_into().unwrap();
    law
}

/// The chain in which the k-th state, numbered `order[k]`, has probability in proportion to 2^`level(k)`.
fn check_birth_death(order: &[usize], level: &dyn Fn(i32) -> i32, make_dense: bool) {
    let states = order.len() as i32;
    let moves =
        (0..states).flat_map(|from| [from - 1, from + 1].map(|to| (from, to.clamp(0, states - 1))));
    let entries = moves.flat_map(|(from, to)| {
        let p = 0.3 * 2.0_f64.powi((level(to) - level(from)).min(0));
        let (from, to) = (order[from as usize], order[to as usize]);
        [(from, to, p), (from, from, 0.5 - p)]
    });
    let sparse = TransitionMatrix::from_entries(order.len(), entries).unwrap();
    let law = only_law(&if make_dense {
        chain(dense(&sparse))
    } else {
        sparse
    });
    let top = (0..states).map(level).max().unwrap();
    let weights: Vec<f64> = (0..states)
        .map(|k| f64::from(level(k) - top).exp2())
        .collect();
    let sum: f64 = weights.iter().sum();
    for (weight, &state) in weights.iter().zip(order) {
        let (found, exact) = (law.probabilities[state], weight / sum);
        assert!(
            (found - exact).abs() <= 1e-12 * exact.max(1e-300),
            "state {state} of {states}: {found:e}, not {exact:e}"
        );
    }
}

#[test]
fn birth_death_chains_are_right_in_every_entry() {
    for (states, slope) in [
        (12, 150),
        (40, 1),
        (40, 20),
        (58, 90),
        (400, 3),
        (1500, 1),
        (1500, 4),
        (5000, 1),
    ] {
        let (up, down) = (|k| slope * k, |k| -slope * k);
        let (two_wells, one_well) = (
            |k: i32| slope * (k - states / 2).abs(),
            |k: i32| -slope * (k - states / 2).abs(),
        );
        for level in [&up as &dyn Fn(i32) -> i32, &down, &two_wells, &one_well] {
            for order in [
                (0..states as usize).collect(),
                shuffled(states as usize, &mut Stream::new(1, 0)),
            ] {
                check_birth_death(&order, level, false);
                check_birth_death(&order, level, states <= 1500);
            }
        }
    }
}

#[test]
fn a_million_states_in_two_wells() {
    check_birth_death(
        &(0..1_000_000).collect::<Vec<_>>(),
        &|k| (k - 500_000).abs(),
        false,
    );
}

/// With as much weight into each state as out of it, the law is in proportion to that weight.
fn error_on_flows(
    states: usize,
    edges: Vec<(usize, usize, f64)>,
) -> Result<(f64, Option<f64>), Error> {
    let mut weights = vec![0.0; states];
    edges
        .iter()
        .for_each(|&(from, _, weight)| weights[from] += weight);
    let sum: f64 = weights.iter().sum();
    let law = TransitionMatrix::from_graph(states, edges)?
        .stationary()?
        .remove(0);
    Ok((
        law.probabilities
            .iter()
            .zip(weights)
            .map(|(p, weight)| (p - weight / sum).abs())
            .sum(),
        law.error_bound,
    ))
}

/// Random cycles through `first..first + states`: one through all, and three through some.
fn expander(first: usize, states: usize, rng: &mut Stream) -> Vec<(usize, usize, f64)> {
    let mut edges = Vec::new();
    for length in [states, states - 1, states / 2, states / 3] {
        let (order, weight) = (shuffled(states, rng), 0.5 + rng.uniform());
        edges.extend(
            (0..length).map(|k| (first + order[k], first + order[(k + 1) % length], weight)),
        );
    }
    edges
}

#[test]
fn a_random_sparse_chain_is_solved_by_iteration_within_its_bound() {
    let (error, bound) =
        error_on_flows(50_000, expander(0, 50_000, &mut Stream::new(1, 0))).unwrap();
    assert!(
        error <= bound.unwrap() && bound.unwrap() < 2e-7,
        "{error:e} {bound:?}"
    );
}

#[test]
fn a_grid_is_solved() {
    let (side, mut rng, mut edges) = (120, Stream::new(1, 0), Vec::new());
    for (row, column) in ndarray::indices((side, side - 1)) {
        for (a, b) in [
            (row * side + column, row * side + column + 1),
            (column * side + row, (column + 1) * side + row),
        ] {
            let weight = 0.1 + rng.uniform();
            edges.extend([(a, b, weight), (b, a, weight)]);
        }
    }
    let (error, bound) = error_on_flows(side * side, edges).unwrap();
    assert!(error <= bound.unwrap_or(1e-13), "{error:e} {bound:?}");
}

#[test]
fn weakly_joined_expanders_do_not_pass_on_a_small_residual() {
    let (half, mut rng) = (4000, Stream::new(1, 0));
    let bridge = vec![(0, half, 1e-14), (half, 0, 1e-14)];
    let edges = [
        expander(0, half, &mut rng),
        expander(half, half, &mut rng),
        bridge,
    ]
    .concat();
    let (error, bound) = error_on_flows(2 * half, edges).unwrap();
    assert!(error < 1e-12 && bound.is_none(), "{error:e} {bound:?}");
}
