//! Everything that a change must pass, the quickest checks first.

use std::time::Instant;

use anyhow::{Context, Result};

use crate::process::{self, cargo, command};
use crate::{layering, python};

pub(crate) fn run() -> Result<()> {
    step("format", check_format)?;
    step("layering", layering::check)?;
    // Both lanes leave a core idle at times, which the other then takes.
    std::thread::scope(|scope| {
        let others = scope.spawn(lint_and_test_lapack);
        let tests = step("tests", || {
            process::run(&mut cargo("test --locked --workspace --no-fail-fast"))
        });
        others.join().expect("no check panics").and(tests)
    })?;
    // This replaces the program that the tests run, so it must wait for them.
    step("mpi", test_two_ranks)
}

fn lint_and_test_lapack() -> Result<()> {
    step("python", lint_python)?;
    step("clippy", || {
        process::run(&mut cargo(
            "clippy --quiet --locked --workspace --all-targets -- -D warnings",
        ))
    })?;
    step("docs", || {
        process::run(
            cargo("doc --quiet --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"),
        )
    })?;
    // Selecting the workspace keeps the other features as they were, so less is rebuilt.
    step("lapack", || {
        process::run(&mut cargo(
            "test --quiet --locked --workspace --features markov/lapack --test markov chains::",
        ))
    })
}

fn test_two_ranks() -> Result<()> {
    if std::env::var_os("CI").is_none() && command("mpirun", "--version").output().is_err() {
        println!("skipped: there is no mpirun");
        return Ok(());
    }
    process::run(&mut cargo(
        "test --locked --workspace --features ergodic/mpi --test ranks",
    ))
}

fn step(name: &str, check: impl FnOnce() -> Result<()>) -> Result<()> {
    println!("== {name}");
    let start = Instant::now();
    check().with_context(|| format!("the {name} step failed"))?;
    println!("== {name} passed in {:.0} s", start.elapsed().as_secs_f64());
    Ok(())
}

fn check_format() -> Result<()> {
    process::run(&mut cargo("fmt --all --check"))?;
    // This peer is a workspace of its own, which `--all` does not reach.
    process::run(&mut cargo(
        "fmt --check --manifest-path xtask/nuts-rs/Cargo.toml",
    ))
}

fn lint_python() -> Result<()> {
    let python = python::environment("lint", "xtask/lint-requirements.txt")?;
    // The peers are large, so they are not installed here and mypy sees their names as untyped.
    let tools = [
        "-m ruff format --check --no-cache crates",
        "-m ruff check --no-cache crates",
        "-m mypy --ignore-missing-imports --disallow-untyped-defs --cache-dir target/mypy",
    ];
    tools
        .into_iter()
        .try_for_each(|tool| process::run(command(&python, tool).arg("xtask/peers")))
}
