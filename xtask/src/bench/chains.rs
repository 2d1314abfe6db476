//! The stationary law and the simulation of a finite chain.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use markov::TransitionMatrix;
use mc_core::Stream;
use ndarray::Array2;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, peer};
use crate::validate::program::Program;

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

/// Edges (from, to, weight) that weigh the same both ways, so that the stationary law follows each state's total.
struct Walk {
    edges: Vec<(usize, usize, f64)>,
    totals: Vec<f64>,
}

impl Walk {
    fn new(states: usize) -> Self {
        Self {
            edges: Vec::new(),
            totals: vec![0.0; states],
        }
    }

    fn join(&mut self, a: usize, b: usize, weight: f64) {
        self.edges.extend([(a, b, weight), (b, a, weight)]);
        self.totals[a] += weight;
        self.totals[b] += weight;
    }

    fn lattice(side: usize, dimensions: u32) -> Self {
        let mut rng = Stream::new(2021, 0);
        let mut walk = Self::new(side.pow(dimensions));
        for state in 0..walk.totals.len() {
            for stride in (0..dimensions).map(|axis| side.pow(axis)) {
                if state / stride % side + 1 < side {
                    walk.join(state, state + stride, 0.1 + rng.uniform());
                }
            }
        }
        walk
    }

    fn check(&self, law: &[f64], tolerance: f64) -> Result<()> {
        let sum: f64 = self.totals.iter().sum();
        let is_near = |(p, total): (&f64, &f64)| (p * sum / total - 1.0).abs() < tolerance;
        ensure!(
            law.len() == self.totals.len() && law.iter().zip(&self.totals).all(is_near),
            "the law is not that of a reversible walk"
        );
        Ok(())
    }

    /// Seconds to build the chain and find its law.
    fn seconds(mut self) -> Result<f64> {
        let began = Instant::now();
        let laws =
            TransitionMatrix::from_graph(self.totals.len(), std::mem::take(&mut self.edges))?
                .stationary()?;
        let seconds = began.elapsed().as_secs_f64();
        self.check(&laws[0].probabilities, 1e-12)?;
        Ok(seconds)
    }
}

/// Ours is the whole program, from a Matrix Market file to JSON. The peer's time is that of its solver alone.
pub(super) fn grid() -> Result<Comparison> {
    let walk = Walk::lattice(320, 2);
    let states = walk.totals.len();
    let path = data_file("grid.mtx")?;
    let mut file = BufWriter::new(File::create(&path)?);
    writeln!(
        file,
        "%%MatrixMarket matrix coordinate real general\n{states} {states} {}",
        walk.edges.len()
    )?;
    for &(from, to, weight) in &walk.edges {
        writeln!(
            file,
            "{} {} {}",
            from + 1,
            to + 1,
            weight / walk.totals[from]
        )?;
    }
    file.flush()?;
    let program = Program::build(false)?;
    let folder = path.parent().context("the file has no folder")?;
    let (ours, printed) = fastest(|| program.printed(folder, "markov grid.mtx --json"))?;
    let mut found: serde_json::Value = serde_json::from_str(&printed)?;
    walk.check(
        &serde_json::from_value::<Vec<f64>>(found["stationary"][0].take())?,
        1e-12,
    )?;
    let Timed::<Vec<f64>> { seconds, answer } =
        peer("chains", "sparse_stationary", json!({"matrix": path}))?;
    walk.check(&answer, 1e-8)?;
    Ok(Comparison::Seconds {
        ours,
        peer: seconds,
    })
}

pub(super) fn lattice_seconds(side: usize, dimensions: u32) -> Result<f64> {
    Walk::lattice(side, dimensions).seconds()
}

/// Ten random blocks of 10,000 states, each joined to the next by one edge of weight 1e-6.
pub(super) fn blocks_seconds() -> Result<f64> {
    const SIZE: usize = 10_000;
    let mut rng = Stream::new(2021, 0);
    let mut walk = Walk::new(10 * SIZE);
    for first in (0..10 * SIZE).step_by(SIZE) {
        for (state, link) in ndarray::indices((SIZE, 5)) {
            let other = if link == 0 {
                (state + 1) % SIZE
            } else {
                rng.below(SIZE)
            };
            walk.join(first + state, first + other, 0.1 + rng.uniform());
        }
        if first > 0 {
            walk.join(first - 1, first, 1e-6);
        }
    }
    walk.seconds()
}

/// Two queues in a row, each with room for 999. Far from full, they have Jackson's product form.
pub(super) fn tandem_seconds() -> Result<f64> {
    const SIDE: usize = 1000;
    let began = Instant::now();
    let rates = ndarray::indices((SIDE, SIDE))
        .into_iter()
        .flat_map(|(first, second)| {
            let state = first * SIDE + second;
            let arrival = (first + 1 < SIDE).then(|| (state, state + SIDE, 0.9));
            let handover = (first > 0 && second + 1 < SIDE).then(|| (state, state - SIDE + 1, 1.0));
            let departure = (second > 0).then(|| (state, state - 1, 1.2));
            [arrival, handover, departure].into_iter().flatten()
        });
    let laws = markov::Generator::from_rates(SIDE * SIDE, rates)?.stationary()?;
    let seconds = began.elapsed().as_secs_f64();
    for (first, second) in ndarray::indices((200, 200)) {
        let exact = 0.1 * 0.9_f64.powi(first as i32) * 0.25 * 0.75_f64.powi(second as i32);
        let found = laws[0].probabilities[first * SIDE + second];
        ensure!(
            (found / exact - 1.0).abs() < 1e-11,
            "a state has probability {found:e}, not {exact:e}"
        );
    }
    Ok(seconds)
}
