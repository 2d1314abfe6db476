//! The summary of a run and the kernel Stein discrepancy.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use diagnostics::stein::{Sample, Scale};
use diagnostics::{Draws, summarize};
use mc_core::Stream;
use ndarray::{Array2, Axis};
use serde::Deserialize;
use serde_json::json;

use super::harness::{Comparison, data_file, fastest, peer};
use crate::validate::program::Program;

#[derive(Deserialize)]
pub(super) struct Timed<T> {
    pub(super) seconds: f64,
    pub(super) answer: T,
}

/// A stationary AR(1) chain of standard normals with correlation 0.5.
fn chain(index: u64, shape: (usize, usize)) -> Array2<f64> {
    let mut rng = Stream::new(2021, index);
    let mut x = Array2::from_shape_fn(shape, |_| rng.normal());
    x.accumulate_axis_inplace(Axis(0), |last, x| *x = 0.5 * last + 0.75_f64.sqrt() * *x);
    x
}

fn four_chains(shape: (usize, usize)) -> Result<Draws> {
    let chains = (0..4).map(|index| chain(index, shape)).collect();
    Ok(Draws::new(Draws::default_names(shape.1), chains)?)
}

fn normal_ksd(x: &Array2<f64>) -> Result<f64> {
    Ok(Sample::new(x.view(), (-x).view(), Scale::Raw)?.ksd())
}

pub(super) fn summary() -> Result<Comparison> {
    let (draws, path) = (four_chains((1000, 1000))?, data_file("summary.npy")?);
    let chains: Vec<_> = draws.chains().iter().map(|chain| chain.view()).collect();
    ndarray_npy::write_npy(&path, &ndarray::stack(Axis(0), &chains)?)?;
    let (ours, summary) = fastest(|| Ok(summarize(&draws)))?;
    let theirs: Timed<BTreeMap<String, Vec<f64>>> =
        peer("diagnostics", "summary", json!({"draws": path}))?;
    let rows = serde_json::to_value(&summary.parameters)?;
    for (figure, values) in &theirs.answer {
        for (column, expected) in values.iter().enumerate() {
            let value = &rows[column][figure];
            ensure!(
                value
                    .as_f64()
                    .is_some_and(|value| (value / expected - 1.0).abs() < 1e-6),
                "the answers differ: {figure} of column {column} is {value}, not {expected}"
            );
        }
    }
    Ok(Comparison::Seconds {
        ours,
        peer: theirs.seconds,
    })
}

pub(super) fn ksd() -> Result<Comparison> {
    let (x, path) = (chain(0, (10_000, 50)), data_file("ksd.npy")?);
    ndarray_npy::write_npy(&path, &x)?;
    let (program, scores) = (Program::build(false)?, data_file("ksd-scores.npy")?);
    ndarray_npy::write_npy(&scores, &-&x)?;
    let command = format!(
        "diagnose {} --scores {} --kernel raw",
        path.display(),
        scores.display()
    );
    let (ours, result) = fastest(|| program.judged(crate::process::root(), &command))?;
    ensure!(result["ksd_p_value"].is_number(), "there was no test");
    let value = result["ksd"].as_f64().unwrap_or(f64::NAN);
    let Timed::<f64> { seconds, answer } = peer("diagnostics", "ksd", json!({"draws": path}))?;
    ensure!(
        (value / answer - 1.0).abs() < 1e-9,
        "the answers differ: {value} and {answer}"
    );
    Ok(Comparison::Seconds {
        ours,
        peer: seconds,
    })
}

/// Seconds to summarise four chains of `draws` draws.
pub(super) fn summary_seconds(draws: usize, parameters: usize) -> Result<f64> {
    let draws = four_chains((draws, parameters))?;
    Ok(fastest(|| Ok(summarize(&draws)))?.0)
}

pub(super) fn ksd_seconds(draws: usize, dimension: usize) -> Result<f64> {
    let x = chain(0, (draws, dimension));
    Ok(fastest(|| normal_ksd(&x))?.0)
}
