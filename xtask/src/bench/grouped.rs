//! Group-level terms: five real tables beside Stan, and ten million rows beside a tenth of them.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use diagnostics::Summary;
use mc_core::special::logistic;
use mc_core::{Draws, Stream};
use ndarray::{Array2, Array3};
use serde::Deserialize;
use serde_json::{Value, json};

use super::harness::{Comparison, data_file, duration, peer};
use super::stan::{ESS, StanRun, least_ess};
use crate::accuracy::{Gap, Moments};
use crate::validate::grouped::{NAMES, arguments, check};
use crate::validate::program::Program;

/// A run's length depends on its seed, so the median of this many is taken.
const SEEDS: u64 = 5;
/// The least ratios: on every table, and on the largest.
const BAR_OF_EACH: f64 = 3.0;
const BAR_OF_LARGEST: f64 = 100.0;
const MOST_MEGABYTES: f64 = 4000.0;

#[derive(Deserialize)]
struct NamedRun {
    #[serde(flatten)]
    run: StanRun,
    names: Vec<String>,
}

/// The coefficients, sds and correlations in the JSON of a `fit`.
fn leading(fit: &Value) -> Result<Summary> {
    let summary: Summary = serde_json::from_value(fit.clone())?;
    let details = fit["details"].as_u64().context("the fit has no effects")?;
    Ok(summary.leading(summary.parameters.len() - details as usize))
}

/// The whole process, with its sampling scaled up if a tail ESS fell short. Also the last fit.
fn our_seconds(program: &Program, folder: &Path, name: &str) -> Result<(f64, Value)> {
    let (mut times, mut fit) = (Vec::new(), Value::Null);
    let above = folder.parent().context("the tables' folder is in none")?;
    for seed in (1..=SEEDS).rev() {
        let arguments = format!("{} --seed {seed}", arguments(folder, name)?);
        let began = std::time::Instant::now();
        let output = program.command(&arguments).current_dir(above).output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
        let seconds = began.elapsed().as_secs_f64();
        fit = program.judged(above, &arguments)?;
        let sampling = fit["seconds"]["sampling"]
            .as_f64()
            .context("the fit has no times")?;
        times.push(seconds + sampling * (ESS / least_ess(&leading(&fit)?) - 1.0).max(0.0));
    }
    times.sort_by(f64::total_cmp);
    Ok((times[times.len() / 2], fit))
}

pub(super) fn against_stan(folder: &Path) -> Result<Comparison> {
    let (program, folder) = (Program::build(false)?, std::path::absolute(folder)?);
    let mut logs = [0.0; 2];
    for name in NAMES {
        let (ours, fit) = our_seconds(&program, &folder, name)?;
        let summary = leading(&fit)?;
        check(&folder, name, fit)?;
        let out = data_file(&format!("grouped-{name}.npy"))?;
        let NamedRun { run, names } = peer(
            "grouped",
            "fit",
            json!({"name": name, "folder": folder, "out": out}),
        )?;
        let theirs = diagnostics::summarize(&Draws::from_array(
            ndarray_npy::read_npy::<_, Array3<f64>>(&out)?.view(),
        )?);
        ensure!(
            summary.parameters.iter().map(|row| &row.name).eq(&names),
            "Stan's parameters are {:?}",
            names
        );
        let gap = Gap::between(&Moments::of(&summary)?, &Moments::of(&theirs)?);
        ensure!(
            gap.is_within_tolerance(),
            "the answers of {name} differ: {gap}"
        );
        let peer = run.seconds_to_ess(&theirs);
        eprintln!(
            "{name}: {}; Stan {}, from an ESS of {:.0} in {}; {:.0}x",
            duration(ours),
            duration(peer),
            least_ess(&theirs),
            duration(run.seconds),
            peer / ours
        );
        let bar = if name == "insteval" {
            BAR_OF_LARGEST
        } else {
            BAR_OF_EACH
        };
        ensure!(peer >= bar * ours, "{name} is below its bar of {bar}x");
        logs = [logs[0] + ours.ln(), logs[1] + peer.ln()];
    }
    let [ours, peer] = logs.map(|sum| (sum / NAMES.len() as f64).exp());
    Ok(Comparison::Seconds { ours, peer })
}

/// The intercept, the slope, and the sds of two crossed factors.
const TRUTH: [f64; 4] = [-0.5, 0.4, 1.0, 0.5];

/// Binary rows, a hundred for each level of one factor and a thousand for each of another, in no order.
fn crossed(rows: usize) -> Array2<f64> {
    let mut rng = Stream::new(1, 0);
    let [users, items] = [(100, TRUTH[2]), (1000, TRUTH[3])]
        .map(|(each, sd)| Vec::from_iter((0..rows / each).map(|_| sd * rng.normal())));
    let mut table = Array2::zeros((rows, 4));
    for mut row in table.rows_mut() {
        let (x, user, item) = (rng.normal(), rng.below(users.len()), rng.below(items.len()));
        let y = rng.uniform() < logistic(TRUTH[0] + TRUTH[1] * x + users[user] + items[item]);
        row.assign(&ndarray::aview1(&[
            f64::from(y),
            x,
            user as f64,
            item as f64,
        ]));
    }
    table
}

/// The processor time of this process's finished children.
fn children_seconds() -> Result<f64> {
    /// Linux gives such times in hundredths of a second.
    const TICKS: f64 = 100.0;
    let status = std::fs::read_to_string("/proc/self/stat")?;
    let fields = status
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    Ok(fields
        .skip(13)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / TICKS)
}

/// The processor time and the peak megabytes of a default fit, which must be clean and near the truth.
fn measure(program: &Program, rows: usize) -> Result<[f64; 2]> {
    let (table, json) = (data_file("crossed.npy")?, data_file("crossed.json")?);
    ndarray_npy::write_npy(&table, &crossed(rows))?;
    let arguments = format!(
        "fit {} --family logistic --formula V1~V2+(1|V3)+(1|V4) --seed 1 --json",
        table.display()
    );
    let (before, mut peak) = (children_seconds()?, 0.0);
    let mut child = program
        .command(&arguments)
        .stdout(std::fs::File::create(&json)?)
        .stderr(Stdio::null())
        .spawn()?;
    while child.try_wait()?.is_none() {
        peak = super::scaling::peak_megabytes_of(&child.id().to_string()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    let seconds = children_seconds()? - before;
    std::fs::remove_file(table)?;
    let summary = leading(&serde_json::from_slice(&std::fs::read(json)?)?)?;
    ensure!(summary.verdict.ok, "{summary}");
    for (found, truth) in Moments::of(&summary)?.into_iter().zip(TRUTH) {
        ensure!(
            (found.mean - truth).abs() < 5.0 * found.sd,
            "the truth is {TRUTH:?}, but\n{summary}"
        );
    }
    eprintln!(
        "{rows} rows: {}, {peak:.0} MB, an ESS of {:.0}",
        duration(seconds),
        least_ess(&summary)
    );
    Ok([seconds, peak])
}

/// The peer is ten fits of a tenth of the rows and levels.
pub(super) fn ten_million() -> Result<Comparison> {
    let program = Program::build(false)?;
    let ([tenth, _], [ours, peak]) = (
        measure(&program, 1_000_000)?,
        measure(&program, 10_000_000)?,
    );
    ensure!(peak < MOST_MEGABYTES, "it took {peak:.0} MB");
    Ok(Comparison::Seconds {
        ours,
        peer: 10.0 * tenth,
    })
}
