//! Bayesian matrix factorisation at rank 20.
//!
//! `cargo run --release --example matrix_factorization [FILE [--no-header]]`
//!
//! FILE is a table whose first three columns are numbers: the user, the item and the rating. Without one, 100,000
//! ratings of true rank 5 are simulated for 943 users and 1682 items.
#![allow(clippy::print_stdout)]

#[path = "held_out/ratings.rs"]
mod ratings;
#[path = "held_out/score.rs"]
mod score;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use formats::{TableOptions, read_table};
use models::Rating;

fn read(path: &Path, no_header: bool) -> Result<Vec<Rating>> {
    let table = read_table(
        path,
        &TableOptions {
            no_header,
            ..TableOptions::default()
        },
    )?;
    (0..3).try_for_each(|column| table.numeric(column))?;
    let mut seen = [HashMap::new(), HashMap::new()];
    let rate = |row: ndarray::ArrayView1<'_, f64>| {
        let [user, item] = [0, 1].map(|side| {
            let next = seen[side].len();
            *seen[side].entry(row[side].to_bits()).or_insert(next)
        });
        Rating {
            user,
            item,
            value: row[2],
        }
    };
    Ok(table.values().rows().into_iter().map(rate).collect())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let ratings = match &arguments[..] {
        [] => {
            println!("Simulated ratings, with noise of sd {}.", ratings::NOISE);
            ratings::simulate()
        }
        [file] => read(file.as_ref(), false)?,
        [file, flag] if flag == "--no-header" => read(file.as_ref(), true)?,
        _ => bail!("usage: matrix_factorization [FILE [--no-header]]"),
    };
    let study = ratings::Study::new(&ratings)?;
    println!(
        "RMSE on every fifth of {} ratings, ± the standard error over those ratings.",
        ratings.len()
    );
    println!("Predicting the mean: {}", score::shown(&study.baseline()?));
    println!(
        "Averaged: {}",
        study.sample(1)?.with_bias_from(&study.sample(2)?)
    );
    println!("The bias comes from a second run at half the step.");
    Ok(())
}
