//! Finite chains against closed forms, and the methods against one another.

mod continuous;
mod estimation;
mod large;
mod order;
mod powers;
mod properties;
mod sampling;
mod textbook;

use markov::TransitionMatrix;
use mc_core::Stream;
use ndarray::{Array2, Axis};

fn chain(probabilities: Array2<f64>) -> TransitionMatrix {
    TransitionMatrix::new(probabilities).unwrap()
}

fn random(states: usize) -> TransitionMatrix {
    let mut rng = Stream::new(1, states as u64);
    let weights = Array2::from_shape_fn((states, states), |_| rng.uniform());
    chain(&weights / &weights.sum_axis(Axis(1)).insert_axis(Axis(1)))
}

#[track_caller]
fn close<'a>(values: impl IntoIterator<Item = &'a f64>, expected: &[f64]) {
    let values: Vec<_> = values.into_iter().collect();
    assert_eq!(values.len(), expected.len());
    assert!(
        values
            .iter()
            .zip(expected)
            .all(|(&a, b)| (a - b).abs() < 1e-14),
        "{values:?} is not {expected:?}"
    );
}

fn dense(chain: &TransitionMatrix) -> Array2<f64> {
    chain.to_dense().unwrap().into_owned()
}

/// The same chain, stored dense and sparse.
fn both(matrix: Array2<f64>) -> [TransitionMatrix; 2] {
    let entries = matrix.indexed_iter().map(|((from, to), &p)| (from, to, p));
    let sparse = TransitionMatrix::from_entries(matrix.nrows(), entries).unwrap();
    [chain(matrix), sparse]
}

fn shuffled(states: usize, rng: &mut Stream) -> Vec<usize> {
    let mut order: Vec<usize> = (0..states).collect();
    mc_core::rand::seq::SliceRandom::shuffle(&mut order[..], rng);
    order
}
