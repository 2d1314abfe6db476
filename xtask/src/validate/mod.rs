//! Checks against outside reference data. Each family of checks is a module with a `checks` list.

mod chains;
mod draws;
mod fits;
mod graphs;
pub(crate) mod grouped;
pub(crate) mod posteriordb;
pub(crate) mod program;
mod stan_readers;
mod stochastic;
mod studies;
mod tables;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use program::Program;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use the build that tests use instead of compiling a release build, and skip the slow checks
    #[arg(long)]
    quick: bool,
    /// The folder of reference data
    dir: PathBuf,
    /// Run only the checks whose name contains this
    filter: Option<String>,
}

/// Passes with a few words on how close the result was, or fails with the reason.
type Body = Box<dyn Fn(&Program, &Path) -> Result<String>>;

struct Check {
    name: String,
    body: Body,
    /// Whether it takes more than about 20 seconds.
    slow: bool,
}

impl Check {
    fn new(name: String, body: impl Fn(&Program, &Path) -> Result<String> + 'static) -> Self {
        Self {
            name,
            body: Box::new(body),
            slow: false,
        }
    }

    fn slow(self, slow: bool) -> Self {
        Self { slow, ..self }
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    ensure!(args.dir.is_dir(), "{} is not a folder", args.dir.display());
    let filter = args.filter.unwrap_or_default();
    let mut checks = fits::checks();
    checks.extend(grouped::checks());
    checks.extend(stochastic::checks());
    checks.extend(studies::checks());
    checks.extend(tables::checks());
    checks.extend(draws::checks());
    checks.extend(stan_readers::checks());
    checks.extend(graphs::checks());
    checks.extend(chains::checks());
    checks.extend(posteriordb::checks());
    checks.retain(|check| check.name.contains(&filter));
    ensure!(!checks.is_empty(), "no check has {filter:?} in its name");

    let program = Program::build(args.quick)?;
    let mut failures = 0;
    for Check { name, body, slow } in &checks {
        if *slow && args.quick {
            println!("skip  {name}: too slow for --quick");
            continue;
        }
        let start = Instant::now();
        let outcome = body(&program, &args.dir);
        let seconds = start.elapsed().as_secs_f64();
        match outcome {
            Ok(detail) => println!("ok    {name} ({seconds:.1} s): {detail}"),
            Err(error) => {
                failures += 1;
                println!("FAIL  {name} ({seconds:.1} s): {error:#}");
            }
        }
    }
    ensure!(
        failures == 0,
        "{failures} of {} checks failed",
        checks.len()
    );
    Ok(())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
