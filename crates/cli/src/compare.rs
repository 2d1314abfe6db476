//! `ergodic compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use inference::{Assessment, Fit, Record};
use regression::Source;

use crate::output::{Output, Usage};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders written by `ergodic fit --out`, of models of the same rows
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Add each model's marginal likelihood, by bridge sampling
    #[arg(long)]
    evidence: bool,
    /// Where the runs' table is now, if it has moved or came from standard input
    #[arg(long, value_name = "TABLE")]
    table: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    if args.table.as_deref() == Some(Path::new("-")) && args.runs.len() > 1 {
        return Err(
            Usage("the table is read once for each run, so put it in a file".into()).into(),
        );
    }
    // A mistyped folder is found before any work is done.
    let sources = args
        .runs
        .iter()
        .map(|run| source_of(run))
        .collect::<Result<Vec<_>>>()?;
    let mut models: Vec<Assessment> = Vec::new();
    for (run, source) in args.runs.iter().zip(sources) {
        let own = match source {
            Some(source) => assess(run, source, args)?,
            None => stored(run, args)?,
        };
        models.push(own);
    }
    let comparison = inference::compare(&models)?;
    output.print(&comparison)?;
    Ok(comparison.verdict.ok)
}

/// Where the run's regression comes from. A model that was written in Rust has no source.
fn source_of(run: &Path) -> Result<Option<Source>> {
    let keys = Record::<serde_json::Map<_, _>>::read(run)?.model;
    let is_regression = keys.contains_key("spec");
    Ok(is_regression
        .then(|| Record::read(run))
        .transpose()?
        .map(|record| record.model))
}

fn assess(run: &Path, mut source: Source, args: &Args) -> Result<Assessment> {
    let (name, fit) = (run.display().to_string(), Fit::open(run)?);
    if let Some(table) = &args.table {
        source.move_to(table);
    }
    ensure!(
        args.table.is_some() || source.data.as_os_str() != "-",
        "the table of {name} came from standard input; give it again with --table"
    );
    ensure!(
        source.data.as_os_str() == "-" || source.data.exists(),
        "the table of {name} is not at {}; say where it is with --table",
        source.data.display()
    );
    source.test = None;
    let prepared = source.prepare(true)?;
    let model = &prepared.model;
    let found = Assessment::new(&name, model, &fit).and_then(|own| match args.evidence {
        true => own.with_evidence(model, &fit),
        false => Ok(own),
    });
    prepared.check_unchanged()?;
    found.map_err(|error| anyhow::anyhow!("{name}: {error}"))
}

fn stored(run: &Path, args: &Args) -> Result<Assessment> {
    let mut own = Assessment::open(run)?;
    own.name = run.display().to_string();
    if args.evidence {
        own.evidence.as_ref().with_context(|| {
            format!(
                "{} was saved without its evidence; call `with_evidence` before `save`",
                own.name
            )
        })?;
    } else {
        own.evidence = None;
    }
    Ok(own)
}
