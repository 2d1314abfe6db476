//! A whole fit of a tall logistic regression.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use diagnostics::Summary;
use mc_core::Stream;
use models::Simulated;
use regression::{Family, Fit, FitOptions, Regression, Sampler, Spec};
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, duration, fastest, peer};
use crate::accuracy::{Gap, Moments};
use crate::validate::program::Program;

pub(super) const ROWS: usize = 1_000_000;
const COLUMNS: usize = 50;
/// Fewer full gradients than NUTS needs for this ESS.
const GRADIENTS: f64 = 7000.0;
const ESS: f64 = 1000.0;
/// The noise in an ESS, and in where a run stops, can move the rows of an effective draw this much.
const MOST_GROWTH: f64 = 1.5;
/// Costs are averaged over this many seeds.
const SEEDS: u64 = 6;

fn simulate(rows: usize) -> Simulated {
    Simulated::logistic(rows, COLUMNS, &mut Stream::new(2021, 0))
}

/// A `.npy` table with the response first. It is written row by row, since a second copy in memory would
/// count toward the fit's peak.
fn write_table(data: &Simulated) -> Result<PathBuf> {
    let rows = data.responses.len();
    let path = data_file(&format!("logistic-{rows}x{COLUMNS}.npy"))?;
    let mut file = File::create(&path)?;
    ndarray_npy::write_zeroed_npy::<f64, _>(&file, (rows, 1 + COLUMNS))?;
    file.seek(SeekFrom::End(-i64::try_from(8 * rows * (1 + COLUMNS))?))?;
    let mut writer = BufWriter::new(&file);
    for (response, row) in data.responses.iter().zip(data.predictors.rows()) {
        for value in [response].into_iter().chain(row) {
            writer.write_all(&value.to_ne_bytes())?;
        }
    }
    writer.flush()?;
    // Otherwise the disk would be written to while the clock runs.
    file.sync_all()?;
    Ok(path)
}

/// The least bulk ESS of a fit that counts: by exact subsampling, with a clean verdict, and long enough.
fn checked_ess(sampler: Sampler, summary: &Summary) -> Result<f64> {
    ensure!(
        sampler == Sampler::Subsampled,
        "the sampler was {}",
        sampler.name()
    );
    ensure!(
        summary.verdict.ok,
        "the verdict has problems: {:?}",
        summary.verdict.problems
    );
    let sizes = summary
        .parameters
        .iter()
        .map(|row| row.ess_bulk.unwrap_or(0.0));
    let least = sizes.fold(f64::INFINITY, f64::min);
    ensure!(least >= ESS, "the least ESS is {least:.0}");
    Ok(least)
}

/// The normal approximation, which is all but exact at this many rows.
#[derive(serde::Deserialize)]
struct Normal {
    mean: Vec<f64>,
    sd: Vec<f64>,
}

pub(super) fn whole_process() -> Result<Comparison> {
    let (program, path) = (Program::build(false)?, write_table(&simulate(ROWS))?);
    let folder = path.parent().context("the table is in no folder")?;
    let name = path.strip_prefix(folder)?.display();
    let arguments = format!(
        "fit {name} --family logistic --response V1 --no-intercept --prior-sd {} --seed 1",
        10_f64.sqrt()
    );
    let (ours, fit) = fastest(|| program.judged(folder, &arguments))?;
    let sampler = serde_json::from_value(fit["sampler"].clone())?;
    let summary: Summary = serde_json::from_value(fit)?;
    checked_ess(sampler, &summary)?;

    let theirs: Timed<Normal> = peer("tall", "full_gradient", json!({"table": path}))?;
    let normal = theirs.answer.mean.iter().zip(&theirs.answer.sd);
    let truth: Vec<_> = normal
        .map(|(&mean, &sd)| Moments {
            mean,
            sd,
            mcse_mean: 0.0,
            mcse_sd: 0.0,
        })
        .collect();
    let gap = Gap::between(&Moments::of(&summary)?, &truth);
    ensure!(gap.is_within_tolerance(), "the answers differ: {gap}");
    Ok(Comparison::Seconds {
        ours,
        peer: GRADIENTS * theirs.seconds,
    })
}

/// What the program does, in this process so that its memory can be measured.
fn read_and_fit(path: &Path, seed: u64) -> Result<(Fit, f64)> {
    let spec = Spec {
        intercept: false,
        prior_sd: Some(10_f64.sqrt()),
        ..Spec::new(Family::Logistic, "V1")
    };
    let model = Regression::new(formats::read_table(path, &Default::default())?, &spec)?;
    let fit = model.fit(&FitOptions::new(seed))?;
    let ess = checked_ess(fit.sampler, &fit.summary)?;
    Ok((fit, ess))
}

/// The least time of two fits, reading included.
pub(super) fn fit_seconds(rows: usize) -> Result<f64> {
    let path = write_table(&simulate(rows))?;
    let time = || {
        let began = Instant::now();
        read_and_fit(&path, 1).map(|_| began.elapsed().as_secs_f64())
    };
    let seconds = time()?.min(time()?);
    std::fs::remove_file(&path)?;
    Ok(seconds)
}

/// Prints what an effective draw costs after warm-up as the table grows, and fails if its rows grow too.
pub(super) fn draw_costs() -> Result<()> {
    println!(
        "\n| Rows | Rows visited for an effective draw | Time for an effective draw |\n|---|---|---|"
    );
    let mut costs = Vec::new();
    for rows in [ROWS / 10, ROWS, 10 * ROWS] {
        let path = write_table(&simulate(rows))?;
        let mut sums = [0.0; 2];
        for seed in 1..=SEEDS {
            let (fit, ess) = read_and_fit(&path, seed)?;
            sums[0] += fit.draws.facts.sampling.rows as f64 / ess;
            sums[1] += fit.seconds.sampling / ess;
        }
        std::fs::remove_file(path)?;
        let [cost, seconds] = sums.map(|sum| sum / SEEDS as f64);
        println!("| {rows} | {cost:.0} | {} |", duration(seconds));
        costs.push(cost);
    }
    ensure!(
        costs.iter().all(|cost| *cost <= MOST_GROWTH * costs[0]),
        "the cost of an effective draw grows with the table"
    );
    Ok(())
}
