//! `cargo xtask bench --scaling`: what a second thread gains, and what a larger input costs.

use anyhow::{Context, Result, ensure};

use super::diagnostics::{ksd_seconds, summary_seconds};
use super::harness::duration;
use super::tall;
use crate::process;

/// A workload at one size.
struct Case {
    name: &'static str,
    size: &'static str,
    /// Whether to time it on one thread as well as on two.
    speed_up: bool,
    /// The peak memory that it must stay under.
    megabytes: Option<f64>,
    seconds: fn() -> Result<f64>,
}

/// The name of a table of its own: the cost of an effective draw as the rows grow.
const DRAW_COSTS: &str = "tall-draw";

const CASES: &[Case] = &[
    Case {
        name: "tall",
        size: "1,000,000 x 50",
        speed_up: true,
        megabytes: None,
        seconds: || tall::fit_seconds(tall::ROWS),
    },
    Case {
        name: "tall-long",
        size: "10,000,000 x 50",
        speed_up: false,
        megabytes: None,
        seconds: || tall::fit_seconds(10 * tall::ROWS),
    },
    Case {
        name: "nuts",
        size: "1000 x 25",
        speed_up: true,
        megabytes: None,
        seconds: super::steps::nuts_seconds,
    },
    Case {
        name: "summary",
        size: "4 x 1000 x 1000",
        speed_up: true,
        megabytes: None,
        seconds: || summary_seconds(1000, 1000),
    },
    Case {
        name: "summary-long",
        size: "4 x 10,000 x 1000",
        speed_up: false,
        megabytes: None,
        seconds: || summary_seconds(10_000, 1000),
    },
    Case {
        name: "ksd",
        size: "10,000 x 50",
        speed_up: true,
        megabytes: None,
        seconds: || ksd_seconds(10_000, 50),
    },
    Case {
        name: "ksd-long",
        size: "100,000 x 10",
        speed_up: false,
        megabytes: Some(200.0),
        seconds: || ksd_seconds(100_000, 10),
    },
    Case {
        name: "pagerank",
        size: "1e6 nodes, 1e7 edges",
        speed_up: true,
        megabytes: None,
        seconds: || super::pagerank::seconds(super::pagerank::NODES),
    },
    Case {
        name: "pagerank-long",
        size: "1e7 nodes, 1e8 edges",
        speed_up: false,
        megabytes: None,
        seconds: || super::pagerank::seconds(10 * super::pagerank::NODES),
    },
    Case {
        name: "stationary-sparse",
        size: "1,000,000 states",
        speed_up: false,
        megabytes: Some(1000.0),
        seconds: || super::chains::birth_death_seconds(1_000_000),
    },
    Case {
        name: "stationary-grid",
        size: "1000 x 1000",
        speed_up: false,
        megabytes: Some(4000.0),
        seconds: || super::chains::lattice_seconds(1000, 2),
    },
    Case {
        name: "stationary-cube",
        size: "100 x 100 x 100",
        speed_up: false,
        megabytes: Some(4000.0),
        seconds: || super::chains::lattice_seconds(100, 3),
    },
    Case {
        name: "stationary-tandem",
        size: "1000 x 1000",
        speed_up: false,
        megabytes: Some(4000.0),
        seconds: super::chains::tandem_seconds,
    },
    Case {
        name: "stationary-blocks",
        size: "10 x 10,000 states",
        speed_up: false,
        megabytes: Some(1000.0),
        seconds: super::chains::blocks_seconds,
    },
    Case {
        name: "integrate",
        size: "100,000,000 x 2",
        speed_up: true,
        megabytes: None,
        seconds: super::integrals::pi_seconds,
    },
    Case {
        name: "read",
        size: "200,000 x 50",
        speed_up: false,
        megabytes: Some(2.0 * super::read::MATRIX_MEGABYTES),
        seconds: super::read::csv_seconds,
    },
];

/// Prints the table of the cases whose names start with `prefix`.
pub(super) fn run(prefix: &str) -> Result<()> {
    let names: Vec<_> = CASES
        .iter()
        .map(|case| case.name)
        .chain([DRAW_COSTS])
        .collect();
    ensure!(
        names.iter().any(|name| name.starts_with(prefix)),
        "no workload starts with {prefix:?}; there are {}",
        names.join(", ")
    );
    println!(
        "| Workload | Size | Time on two threads | Speed-up over one | Peak memory |\n|---|---|---|---|---|"
    );
    let mut missed = Vec::new();
    for case in CASES.iter().filter(|case| case.name.starts_with(prefix)) {
        let [seconds, megabytes] = in_child(case, 2)?;
        let speed_up = if case.speed_up {
            format!("{:.2}x", in_child(case, 1)?[0] / seconds)
        } else {
            String::new()
        };
        println!(
            "| `{}` | {} | {} | {speed_up} | {megabytes:.0} MB |",
            case.name,
            case.size,
            duration(seconds)
        );
        if case.megabytes.is_some_and(|limit| megabytes >= limit) {
            missed.push(case.name);
        }
    }
    if DRAW_COSTS.starts_with(prefix) {
        tall::draw_costs()?;
    }
    ensure!(
        missed.is_empty(),
        "over the memory limit: {}",
        missed.join(", ")
    );
    Ok(())
}

/// Peak memory belongs to a process, so each measurement gets its own.
fn in_child(case: &Case, threads: usize) -> Result<[f64; 2]> {
    let mut child = process::command(
        std::env::current_exe()?,
        &format!("bench --case {}", case.name),
    );
    let reply = process::output(child.env("RAYON_NUM_THREADS", threads.to_string()))?;
    Ok(serde_json::from_str(&reply)?)
}

/// The child's side: prints the seconds and the peak resident megabytes, input included.
pub(super) fn measure(name: &str) -> Result<()> {
    let case = CASES
        .iter()
        .find(|case| case.name == name)
        .context("there is no such case")?;
    let seconds = (case.seconds)()?;
    println!("{}", serde_json::json!([seconds, peak_megabytes()?]));
    Ok(())
}

/// The most memory that this process has held.
pub(super) fn peak_megabytes() -> Result<f64> {
    peak_megabytes_of("self")
}

/// The same for the `process` with this number.
pub(super) fn peak_megabytes_of(process: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))
        .context("peak memory is measured only on Linux")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let kibibytes: f64 = peak
        .context("the system reports no peak memory")?
        .trim()
        .parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
