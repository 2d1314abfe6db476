//! The stationary law and the simulation of a finite chain.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use markov::TransitionMatrix;
use mc_core::Stream;
use ndarray::Array2;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, peer};

const STEPS: usize = 2_000_000;

fn random_chain(states: usize) -> Result<(TransitionMatrix, PathBuf)> {
    let (mut rng, path) = (
        Stream::new(2021, 0),
        data_file(&format!("chain-{states}.npy"))?,
    );
    let chain =
        TransitionMatrix::from_weights(Array2::from_shape_fn((states, states), |_| rng.uniform()))?;
    ndarray_npy::write_npy(&path, &chain.to_dense()?)?;
    Ok((chain, path))
}

pub(super) fn stationary() -> Result<Comparison> {
    let (chain, path) = random_chain(2000)?;
    let (ours, laws) = fastest(|| Ok(chain.stationary()?))?;
    let Timed::<Vec<f64>> { seconds, answer } =
        peer("chains", "stationary", json!({"matrix": path}))?;
    for (value, expected) in laws[0].probabilities.iter().zip(answer) {
        ensure!(
            (value / expected - 1.0).abs() < 1e-12,
            "the answers differ: {value} and {expected}"
        );
    }
    Ok(Comparison::Seconds {
        ours,
        peer: seconds,
    })
}

/// Both sides allocate their path within the time.
pub(super) fn simulate() -> Result<Comparison> {
    let ((chain, matrix), mut rng) = (random_chain(100)?, Stream::new(1, 0));
    let (ours, path) = fastest(|| {
        let mut path = vec![0; STEPS];
        chain.simulator().fill(0, &mut path, &mut rng)?;
        Ok(path)
    })?;
    let Timed::<Vec<f64>> { seconds, answer } = peer(
        "chains",
        "simulate",
        json!({"matrix": matrix, "steps": STEPS}),
    )?;
    for (state, expected) in answer.into_iter().enumerate() {
        let visits = path.iter().filter(|&&visited| visited == state).count() as f64;
        ensure!(
            (visits - expected).abs() < 5.0 * (visits + expected).sqrt(),
            "the answers differ: {visits} and {expected} visits to state {state}"
        );
    }
    Ok(Comparison::Seconds {
        ours: ours / STEPS as f64,
        peer: seconds / STEPS as f64,
    })
}

/// Seconds to build a sparse birth-death chain with drift and find its stationary law.
pub(super) fn birth_death_seconds(states: usize) -> Result<f64> {
    let began = Instant::now();
    let moves = (0..states).flat_map(|k| {
        [
            (k, k.saturating_sub(1), 0.25),
            (k, (k + 1).min(states - 1), 0.75),
        ]
    });
    let top =
        TransitionMatrix::from_entries(states, moves)?.stationary()?[0].probabilities[states - 1];
    ensure!(
        (top - 2.0 / 3.0).abs() < 1e-12,
        "the last state has probability {top}, not 2/3"
    );
    Ok(began.elapsed().as_secs_f64())
}
