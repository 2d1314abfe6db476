//! Project automation: checks, validation and benchmarks.
#![forbid(unsafe_code)]
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod accuracy;
mod bench;
mod calibrate;
mod ci;
mod evidence;
mod layering;
mod process;
mod python;
mod release;
mod validate;

use clap::Parser;

/// Without this, the tasks that only make sense in a release build are checked and linted, but not compiled.
const MEASURES: bool = cfg!(feature = "measure");

/// Checks, validates and benchmarks the workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check formatting, layering, lints, tests and docs
    Ci,
    /// Compare results with outside reference data
    Validate(validate::Args),
    /// Time the workloads beside other libraries
    Bench(bench::Args),
    /// Measure how often a fit's verdict is right
    Calibrate(calibrate::Args),
    /// Measure how often an evidence's interval covers, and whether separated modes are found
    Evidence(evidence::Args),
    /// Build the archives of a release in target/dist
    Release(release::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci => ci::run(),
        Task::Validate(args) => validate::run(args),
        Task::Release(args) => release::run(args),
        Task::Bench(args) if const { MEASURES } => bench::run(args),
        Task::Calibrate(args) if const { MEASURES } => calibrate::run(args),
        Task::Evidence(args) if const { MEASURES } => evidence::run(args),
        _ => anyhow::bail!("this task needs a release build; run it through `cargo xtask`"),
    }
}
