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

#[test]
fn weakly_joined_blocks_too_full_to_eliminate_are_iterated_within_the_bound() {
    let size = 8000;
    let mut rng = Stream::new(1, 0);
    let blocks: Vec<_> = (0..4)
        .flat_map(|block| expander(block * size, size, &mut rng))
        .collect();
    for weight in [1e-6, 1e-13] {
        let bridges = (0..4).map(|block| (block * size, (block + 1) % 4 * size, weight));
        let edges = blocks.iter().copied().chain(bridges).collect();
        let (error, bound) = error_on_flows(4 * size, edges).unwrap();
        assert!(
            error <= bound.unwrap() && bound.unwrap() < 1e-9,
            "{error:e} {bound:?}"
        );
    }
}

#[test]
fn the_time_across_a_weak_bridge_is_iterated_within_the_bound() {
    // A crossing of the only way out takes the weight behind it over its own, by Kac's formula.
    let size = 30_000;
    for weight in [1e-6, 1e-13] {
        let mut edges = expander(0, size, &mut Stream::new(1, 0));
        edges.push((0, size, weight));
        let exact = edges.iter().map(|edge| edge.2).sum::<f64>() / weight;
        edges.push((size, size, 1.0));
        let fate = TransitionMatrix::from_graph(size + 1, edges)
            .unwrap()
            .absorption()
            .unwrap();
        let bound = fate.error_bound.unwrap();
        assert!(
            (fate.steps[0] / exact - 1.0).abs() <= bound && bound < 1e-9,
            "{bound:e}"
        );
    }
}

#[test]
fn a_lattice_with_barriers_between_its_wells_is_iterated_within_the_bound() {
    // In four dimensions, few states are too many to eliminate cheaply.
    let side = 16_usize;
    let strides = [0, 1, 2, 3].map(|axis| side.pow(axis));
    let weight = |state: usize| {
        let places = strides.map(|stride| (state / stride % side) as f64 / 15.0);
        let energies = places.map(|x| (4.0 * std::f64::consts::PI * x).cos() + 0.3 * x);
        (-8.0 * energies.iter().sum::<f64>()).exp()
    };
    let mut edges = Vec::new();
    for stride in strides {
        for low in (0..side.pow(4)).filter(|state| state / stride % side + 1 < side) {
            let flow = weight(low).min(weight(low + stride));
            edges.extend([(low, low + stride, flow), (low + stride, low, flow)]);
        }
    }
    let (error, bound) = error_on_flows(side.pow(4), edges).unwrap();
    assert!(
        error <= bound.unwrap() && bound.unwrap() < 1e-9,
        "{error:e} {bound:?}"
    );
}

#[test]
fn elimination_is_refused_when_it_would_fill() {
    let chain =
        TransitionMatrix::from_graph(60_000, expander(0, 60_000, &mut Stream::new(1, 0))).unwrap();
    assert!(matches!(
        chain.stationary_by_elimination(),
        Err(Error::TooFull { .. })
    ));
}

/// A Metropolis walk on a lattice, whose states have probabilities in proportion to 2^`level`.
fn check_lattice(side: usize, dimensions: u32, level: &dyn Fn(usize) -> i32) {
    let states = side.pow(dimensions);
    let mut rates = Vec::new();
    for stride in (0..dimensions).map(|axis| side.pow(axis)) {
        for low in (0..states).filter(|state| state / stride % side + 1 < side) {
            for (from, to) in [(low, low + stride), (low + stride, low)] {
                rates.push((from, to, 2.0_f64.powi((level(to) - level(from)).min(0))));
            }
        }
    }
    let walk = markov::Generator::from_rates(states, rates).unwrap();
    let law = walk
        .uniformized()
        .stationary_by_elimination()
        .unwrap()
        .remove(0);
    let top = (0..states).map(level).max().unwrap();
    let weights: Vec<_> = (0..states)
        .map(|state| f64::from(level(state) - top).exp2())
        .collect();
    let sum: f64 = weights.iter().sum();
    for (found, weight) in law.probabilities.iter().zip(weights) {
        let exact = weight / sum;
        assert!(
            (found - exact).abs() <= 1e-12 * exact.max(1e-280),
            "{found:e}, not {exact:e}"
        );
    }
}

#[test]
fn lattices_with_steep_wells_are_right_in_every_entry() {
    for slope in [0, 1, 12, 60] {
        check_lattice(60, 2, &|state| -slope * (state / 60 + state % 60) as i32);
        check_lattice(61, 2, &|state| {
            slope * ((state / 61) as i32 - 30).abs() + (state % 3) as i32
        });
    }
}

#[test]
fn a_cube_is_right_in_every_entry_by_nested_dissection() {
    check_lattice(42, 3, &|state| -((state % 42 + state / 42 % 5) as i32));
}

#[test]
fn sparse_and_dense_elimination_agree_on_random_chains() {
    let rng = &mut Stream::new(1, 0);
    for case in 0..60 {
        let states = 100 + rng.below(300);
        let reach = [5, 30, states][case % 3];
        let mut edges = Vec::new();
        for from in 0..states {
            for _ in 0..3 + rng.below(2) {
                edges.push((
                    from,
                    (from + states - reach / 2 + rng.below(reach)) % states,
                    (4.0 * rng.normal()).exp(),
                ));
            }
            edges.push((from, (from + 1) % states, 1e-3));
        }
        let sparse = TransitionMatrix::from_graph(states, edges).unwrap();
        // This table comes from dense eliminations alone, and Kac's formula gives the law from it.
        let times = sparse.mean_first_passage().unwrap();
        let steps = sparse.hitting(&[7]).unwrap().steps;
        for (state, p) in only_law(&sparse).probabilities.into_iter().enumerate() {
            let away: f64 = sparse
                .row(state)
                .map(|(to, p)| p * times[[to, state]])
                .sum();
            assert!((p * (1.0 + away) - 1.0).abs() < 1e-12);
            assert!((steps[state] - times[[state, 7]]).abs() <= 1e-12 * steps[state]);
        }
    }
}
