//! A Bayesian neural network, against the single best-fitting one.
//!
//! `cargo run --release --example neural_network [FILE [--no-header]]`
//!
//! FILE is a table of numbers whose last column is the class: 0, 1, 2, ... Without one, the data are simulated.
#![allow(clippy::print_stdout)]

#[path = "held_out/classifier.rs"]
mod classifier;
#[path = "held_out/score.rs"]
mod score;

use anyhow::{Result, bail};
use mc_core::Stream;
use ndarray::Array2;

/// Five classes in 16 dimensions. Each is a pair of opposite clusters, so no linear rule finds it.
fn simulate() -> (Array2<f64>, Vec<usize>) {
    let (rows, columns, classes, mut rng) = (2000, 16, 5, Stream::new(2021, 0));
    let centres = Array2::from_shape_simple_fn((classes, columns), || rng.normal());
    let clusters: Vec<_> = (0..rows).map(|_| rng.below(2 * classes)).collect();
    let inputs = Array2::from_shape_fn((rows, columns), |(row, column)| {
        [-1.0, 1.0][clusters[row] % 2] * centres[[clusters[row] / 2, column]] + rng.normal()
    });
    (inputs, clusters.iter().map(|cluster| cluster / 2).collect())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (inputs, labels) = match &arguments[..] {
        [] => simulate(),
        [file] => classifier::read(file.as_ref(), false)?,
        [file, flag] if flag == "--no-header" => classifier::read(file.as_ref(), true)?,
        _ => bail!("usage: neural_network [FILE [--no-header]]"),
    };
    let study = classifier::Study::new(inputs.view(), &labels)?;
    println!(
        "Scores on every fifth of {} rows, ± the standard error over those rows.",
        labels.len()
    );
    let sampled = study.sample(1)?;
    let finer = study.sample(2)?;
    let comparison = study.against_map(&sampled)?;
    println!(
        "Averaged: accuracy {}, log-loss {}\n{comparison}",
        sampled.accuracy.with_bias_from(&finer.accuracy),
        sampled.log_loss.with_bias_from(&finer.log_loss)
    );
    println!("Each bias comes from a second run at half the step.");
    Ok(())
}
