//! `cargo xtask bench`: our code and a peer on the same work, on one core.

mod chains;
mod compare;
mod diagnostics;
mod efficiency;
mod grouped;
mod harness;
mod integrals;
mod levels;
mod network;
mod own;
mod own_models;
mod pagerank;
mod read;
mod scaling;
mod stan;
mod steps;
mod tall;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::process;
use harness::Comparison;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the workloads whose names start with this
    name: Option<String>,
    /// Report the speed-up on two threads, and time and peak memory on larger inputs
    #[arg(long)]
    scaling: bool,
    /// The folder of reference data; rows that need it are skipped if it is absent
    #[arg(long, default_value = "../shared/data")]
    data: PathBuf,
    /// Measure one case of the scaling table in this process
    #[arg(long, hide = true)]
    case: Option<String>,
    /// Measure one row of the main table in this process
    #[arg(long, hide = true)]
    row: Option<String>,
}

/// A row of the benchmark table. The ratio is the peer's cost over ours.
struct Workload {
    name: &'static str,
    peer: &'static str,
    /// The ratio that must be met.
    bar: f64,
    /// The ratio to tune toward.
    goal: f64,
    measure: Measure,
}

enum Measure {
    Simulated(fn() -> Result<Comparison>),
    /// Reads this subfolder of the reference data.
    Reference(&'static str, fn(&Path) -> Result<Comparison>),
}

const fn row(
    name: &'static str,
    peer: &'static str,
    [bar, goal]: [f64; 2],
    measure: fn() -> Result<Comparison>,
) -> Workload {
    Workload {
        name,
        peer,
        bar,
        goal,
        measure: Measure::Simulated(measure),
    }
}

const WORKLOADS: &[Workload] = &[
    row(
        "gradient",
        "the faster of Stan and JAX",
        [2.0, 4.0],
        own::gradient,
    ),
    row("gradient-others", "Stan", [1.0, 2.0], own::other_gradients),
    row("own-fit", "Stan", [5.0, 15.0], own::fit),
    row("own-tall", "ergodic fit", [0.6, 0.9], own::tall),
    Workload {
        name: "grouped",
        peer: "Stan",
        bar: 25.0,
        goal: 100.0,
        measure: Measure::Reference("grouped", grouped::against_stan),
    },
    row(
        "crossed",
        "ten fits of a tenth",
        [0.667, 1.0],
        grouped::ten_million,
    ),
    row("sgld-paper", "BlackJAX", [4.0, 8.0], steps::sgld_paper),
    row("sgld-wide", "BlackJAX", [3.0, 6.0], steps::sgld_wide),
    row("sgld-small", "BlackJAX", [3.5, 6.0], steps::sgld_small),
    row(
        "tall",
        "7000 gradients in JAX or NumPy",
        [400.0, 1000.0],
        tall::whole_process,
    ),
    row(
        "tall-levels",
        "SciPy's mode and Hessian",
        [1.0 / 30.0, 0.1],
        levels::logistic_fit,
    ),
    row(
        "tall-linear",
        "SciPy's normal equations",
        [0.2, 0.5],
        levels::linear_fit,
    ),
    row("rwm", "BlackJAX", [40.0, 80.0], steps::random_walk),
    row("normals", "rand_distr", [1.0, 2.0], steps::normals),
    Workload {
        name: "nuts-efficiency",
        peer: "nuts-rs",
        bar: 1.0,
        goal: 2.0,
        measure: Measure::Reference("posteriordb", efficiency::nuts),
    },
    row("nuts", "BlackJAX", [4.0, 8.0], steps::nuts),
    row("summary", "ArviZ", [10.0, 25.0], diagnostics::summary),
    row("ksd", "NumPy", [1.5, 2.2], diagnostics::ksd),
    row("loo", "NumPy and ArviZ", [10.0, 30.0], compare::loo),
    row("evidence", "dynesty", [1.0, 3.0], compare::evidence),
    row("pagerank", "igraph", [5.0, 10.0], pagerank::against_igraph),
    row("grid", "SciPy", [1.0, 3.0], chains::grid),
    row("stationary", "QuantEcon", [7.0, 12.0], chains::stationary),
    row("simulate", "QuantEcon", [5.0, 10.0], chains::simulate),
    row("network", "BlackJAX", [1.1, 1.5], network::sgld),
    row("integrate", "a bare loop", [0.9, 1.5], integrals::pi),
    row("vegas", "vegas", [2.0, 5.0], integrals::vegas),
    row("read", "pandas", [1.5, 3.0], read::csv),
];

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(case) = args.case {
        return scaling::measure(&case);
    }
    if let Some(row) = WORKLOADS
        .iter()
        .find(|row| Some(row.name) == args.row.as_deref())
    {
        return row.print(&args.data);
    }
    let prefix = args.name.unwrap_or_default();
    if args.scaling {
        return scaling::run(&prefix);
    }
    let chosen: Vec<_> = WORKLOADS
        .iter()
        .filter(|row| row.name.starts_with(&prefix))
        .collect();
    if chosen.is_empty() {
        let names: Vec<_> = WORKLOADS.iter().map(|row| row.name).collect();
        bail!(
            "no workload starts with {prefix:?}; there are {}",
            names.join(", ")
        );
    }
    let last_core = std::thread::available_parallelism()?.get() - 1;
    println!("| Workload | Ergodic | Peer | Ratio | Bar | Goal |\n|---|---|---|---|---|---|");
    let mut missed = Vec::new();
    for row in chosen {
        // In a shared process, what one workload leaves behind can slow the next fourfold.
        // Peers are children of the new process, so they inherit its one core.
        let status = process::command("taskset", &format!("--cpu-list {last_core}"))
            .arg(std::env::current_exe()?)
            .args(["bench", "--row", row.name, "--data"])
            .arg(&args.data)
            .status()
            .context("the benchmarks need taskset, to pin them to one core")?;
        missed.extend((!status.success()).then_some(row.name));
    }
    ensure!(
        missed.is_empty(),
        "failed or below the bar: {}",
        missed.join(", ")
    );
    Ok(())
}

impl Workload {
    /// Measures and prints the row, and fails if it is below its bar.
    fn print(&self, data: &Path) -> Result<()> {
        let Self {
            name,
            peer,
            bar,
            goal,
            ..
        } = self;
        let comparison = match self.measure {
            Measure::Simulated(measure) => measure()?,
            Measure::Reference(subfolder, measure) => {
                let folder = data.join(subfolder);
                if !folder.is_dir() {
                    eprintln!("{name} is skipped: no {}; see --data", folder.display());
                    return Ok(());
                }
                measure(&folder)?
            }
        };
        let (ratio, [ours, theirs]) = (comparison.ratio(), comparison.shown());
        println!("| `{name}` | {ours} | {peer}, {theirs} | {ratio:.3}x | {bar:.3}x | {goal}x |");
        ensure!(ratio >= *bar, "{name} is below its bar");
        Ok(())
    }
}
