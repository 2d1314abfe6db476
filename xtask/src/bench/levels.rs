//! Whole fits of a tall table of categories, shaped like a year of flights.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use diagnostics::Summary;
use mc_core::special::logistic;
use mc_core::{AliasTable, Stream};
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, peer};
use crate::validate::program::Program;

const ROWS: usize = 330_000;
const COLUMNS: [(&str, usize); 5] = [
    ("origin", 3),
    ("carrier", 16),
    ("hour", 20),
    ("dest", 100),
    ("date", 365),
];
/// The rows of the commonest destination, and the carriers that fly to each.
const BUSIEST: f64 = 15_000.0;
const CARRIERS_EACH: usize = 4;

/// The table as CSV, with the responses `late` and `delay`.
fn write_table() -> Result<PathBuf> {
    let mut rng = Stream::new(2013, 0);
    let effects =
        COLUMNS.map(|(_, levels)| Vec::from_iter((0..levels).map(|_| 0.3 * rng.normal())));
    // Sizes fall evenly on a log scale at the rare end, down to a single row.
    let size = |rank: f64| BUSIEST * (-0.0405 * rank - 5.6 * (rank / 99.0).powi(6)).exp();
    let sizes = Vec::from_iter((0..100).map(|rank| size(f64::from(rank))));
    let (common, hours) = (
        AliasTable::new(&sizes)?,
        AliasTable::new(&Vec::from_iter(
            (0..20).map(|hour| 1.0 + f64::from(hour.min(8))),
        ))?,
    );
    let mut text = String::from("late,delay,origin,carrier,hour,dest,date\n");
    for row in 0..ROWS {
        let dest = if row < 100 {
            row
        } else {
            common.draw(&mut rng)
        };
        let levels = [
            rng.below(3),
            (dest + 3 * rng.below(CARRIERS_EACH)) % 16,
            hours.draw(&mut rng),
            dest,
            row * 365 / ROWS,
        ];
        let eta = levels
            .iter()
            .zip(&effects)
            .map(|(&level, effects)| effects[level])
            .sum::<f64>()
            - 1.2;
        write!(
            text,
            "{},{:.1}",
            u8::from(rng.uniform() < logistic(eta)),
            20.0 * eta + 40.0 * rng.normal()
        )?;
        for (level, (name, _)) in levels.iter().zip(COLUMNS) {
            write!(text, ",{}{level:03}", &name[..2])?;
        }
        text.push('\n');
    }
    let path = data_file("flights.csv")?;
    std::fs::write(&path, text)?;
    Ok(path)
}

/// The peer's estimates and standard errors, by name.
type Estimates = std::collections::HashMap<String, [f64; 2]>;

/// A coefficient with a smaller standard error than this share of the response's scale is all but normal, and its prior
/// does not matter.
const WELL_KNOWN: f64 = 0.1;

fn compare(family: &str, response: &str, scale: f64) -> Result<Comparison> {
    let (program, path) = (Program::build(false)?, write_table()?);
    let predictors = COLUMNS.map(|column| column.0).join(",");
    let arguments = format!(
        "fit {} --family {family} --response {response} --predictors {predictors} --seed 1",
        path.display()
    );
    let (ours, fit) = fastest(|| program.judged(crate::process::root(), &arguments))?;
    let summary: Summary = serde_json::from_value(fit)?;
    ensure!(
        summary.verdict.ok,
        "the verdict has problems: {:?}",
        summary.verdict.problems
    );
    let theirs: Timed<Estimates> = peer(
        "levels",
        family,
        json!({"table": path, "response": response}),
    )?;
    for row in &summary.parameters {
        let Some([estimate, error]) = theirs
            .answer
            .get(&row.name)
            .filter(|own| own[1] < WELL_KNOWN * scale)
        else {
            continue;
        };
        let (mean, sd) = row.mean.zip(row.sd).context("a coefficient has no mean")?;
        ensure!(
            (mean - estimate).abs() < 0.3 * error && (sd / error - 1.0).abs() < 0.15,
            "the answers differ: {} is {mean} ± {sd}, not {estimate} ± {error}",
            row.name
        );
    }
    Ok(Comparison::Seconds {
        ours,
        peer: theirs.seconds,
    })
}

pub(super) fn logistic_fit() -> Result<Comparison> {
    compare("logistic", "late", 1.0)
}

pub(super) fn linear_fit() -> Result<Comparison> {
    compare("linear", "delay", 20.0)
}
