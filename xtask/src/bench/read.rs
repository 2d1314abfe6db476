//! Reading a CSV file of numbers.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use mc_core::Stream;
use ndarray::Axis;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, peer};

const ROWS: usize = 200_000;
const COLUMNS: usize = 50;
pub(super) const MATRIX_MEGABYTES: f64 = (8 * ROWS * COLUMNS) as f64 / 1e6;

/// Standard normals with six decimals.
fn write_table() -> Result<PathBuf> {
    let (path, mut rng) = (data_file("read.csv")?, Stream::new(2021, 0));
    let mut file = BufWriter::new(File::create(&path)?);
    let names: Vec<_> = (1..=COLUMNS).map(|column| format!("x{column}")).collect();
    writeln!(file, "{}", names.join(","))?;
    for cell in 1..=ROWS * COLUMNS {
        let end = if cell % COLUMNS == 0 { '\n' } else { ',' };
        write!(file, "{:.6}{end}", rng.normal())?;
    }
    file.flush()?;
    Ok(path)
}

/// Only the sums leave, so that one matrix is in memory at a time.
fn column_sums(path: &Path) -> Result<Vec<f64>> {
    let table = formats::read_table(path, &Default::default())?;
    Ok(table.values().sum_axis(Axis(0)).to_vec())
}

pub(super) fn csv() -> Result<Comparison> {
    let path = write_table()?;
    let (ours, sums) = fastest(|| column_sums(&path))?;
    let theirs: Timed<Vec<f64>> = peer("tables", "read", json!({"table": path}))?;
    let close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-7;
    ensure!(
        sums.len() == theirs.answer.len() && sums.iter().zip(&theirs.answer).all(close),
        "the columns' sums differ"
    );
    Ok(Comparison::Seconds {
        ours,
        peer: theirs.seconds,
    })
}

pub(super) fn csv_seconds() -> Result<f64> {
    let path = write_table()?;
    Ok(fastest(|| column_sums(&path))?.0)
}
