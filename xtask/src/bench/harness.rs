//! What every workload shares: timing, data files and calls to a peer.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use mc_core::Stream;
use models::Simulated;
use ndarray::{Axis, aview1, concatenate};
use serde::de::DeserializeOwned;

use crate::{process, python};

/// Timed runs of a workload. The peers' scripts take as many.
const REPEATS: usize = 5;

/// The cost of one unit of work on each side.
pub(super) enum Comparison {
    Seconds { ours: f64, peer: f64 },
    Calls { ours: f64, peer: f64 },
    EssPerGradient { ours: f64, peer: f64 },
}

impl Comparison {
    pub(super) fn ratio(&self) -> f64 {
        match self {
            Self::Seconds { ours, peer } | Self::Calls { ours, peer } => peer / ours,
            Self::EssPerGradient { ours, peer } => ours / peer,
        }
    }

    pub(super) fn shown(&self) -> [String; 2] {
        match *self {
            Self::Seconds { ours, peer } => [ours, peer].map(duration),
            Self::Calls { ours, peer } => [ours, peer].map(|calls| format!("{calls:.0} calls")),
            Self::EssPerGradient { ours, peer } => {
                [ours, peer].map(|rate| format!("{rate:.4} ESS a gradient"))
            }
        }
    }
}

/// Three significant digits, in the unit that suits.
pub(super) fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1e-9, "ns"));
    let places = (2.0 - (seconds / size).log10().floor()).clamp(0.0, 2.0) as usize;
    format!("{:.places$} {unit}", seconds / size)
}

/// The least time of several calls, after one that warms the caches, and the last result.
pub(super) fn fastest<T>(mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let (mut least, mut result) = (f64::INFINITY, work()?);
    for _ in 0..REPEATS {
        let began = Instant::now();
        result = std::hint::black_box(work()?);
        least = least.min(began.elapsed().as_secs_f64());
    }
    Ok((least, result))
}

/// Calls `function` of `xtask/peers/SCRIPT.py` with `arguments`, and reads its reply.
pub(super) fn peer<T: DeserializeOwned>(
    script: &str,
    function: &str,
    arguments: serde_json::Value,
) -> Result<T> {
    let python = python::environment("peers", "xtask/peers/requirements.txt")?;
    let mut command = process::command(python, &format!("-B xtask/peers/{script}.py {function}"));
    // A pinned kernel would keep NumPy from its fastest code.
    command
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE");
    Ok(serde_json::from_str(&process::output(
        command.arg(arguments.to_string()),
    )?)?)
}

/// A place under `target/` for data that both sides read.
pub(super) fn data_file(name: &str) -> Result<PathBuf> {
    let folder = process::root().join("target/bench");
    std::fs::create_dir_all(&folder)?;
    Ok(folder.join(name))
}

/// A simulated logistic regression, and a `.npy` table of it with the response first.
pub(super) fn logistic_data(rows: usize, columns: usize) -> Result<(Simulated, PathBuf)> {
    let data = Simulated::logistic(rows, columns, &mut Stream::new(2021, 0));
    let path = data_file(&format!("logistic-{rows}x{columns}.npy"))?;
    let table = concatenate![
        Axis(1),
        aview1(&data.responses).insert_axis(Axis(1)),
        data.predictors
    ];
    ndarray_npy::write_npy(&path, &table.as_standard_layout())?;
    Ok((data, path))
}
