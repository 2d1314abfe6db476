//! `ergodic fit`.

use std::fmt;
use std::time::Instant;

use anyhow::Result;
use diagnostics::Summary;
use formats::{RunFolder, RunHeader};
use mc_core::Bias;
use regression::{Fit, FitOptions, Regression, Sampler, Score, Tuning};
use serde::Serialize;

use crate::fit_args::Args;
use crate::output::{Output, note};
use crate::predict::{RunRecord, unnamed_columns};
use crate::progress::Bar;
use crate::report;

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    let options = args.sampler.options()?;
    let spec = args.spec()?;
    // An existing run is refused before the work, not after it.
    let folder = args
        .out
        .as_ref()
        .map(|path| RunFolder::create(path, args.force))
        .transpose()?;
    let began = Instant::now();
    let table = formats::read_table(&args.table, &args.file.options())?;
    let unnamed = unnamed_columns(&table);
    let model = Regression::new(table, &spec)?;
    let record = RunRecord::new(args.file.options(), unnamed, model.encoding());
    let test = args
        .test
        .as_ref()
        .map(|path| record.read_table(path, None))
        .transpose()?;
    if let Some(test) = &test {
        model.encoding().check_held_out(test, spec.drop_missing)?;
    }
    let read_seconds = began.elapsed().as_secs_f64();
    let fit = sample(&model, &options)?;
    let mut outcome = Outcome::new(&model, &options, &fit, read_seconds);
    // A failure to score is reported last, so that it does not cost the fit.
    let score = test.map(|test| model.encoding().score(&fit.draws, &test, spec.drop_missing));
    let scored = score.transpose().map(|score| outcome.test = score);
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(&outcome);
    if let Some(folder) = folder {
        let Tuning { warmup, thin, .. } = fit.tuning;
        let header = RunHeader {
            sampler: fit.sampler.name().into(),
            seed: options.seed,
            warmup,
            thin,
        };
        folder.write_draws(&fit.draws, &header)?;
        folder.write_json(RunRecord::FILE, &record)?;
        folder.write_json("summary.json", &outcome)?;
        let facts = [
            ("Sampler", header.sampler),
            ("Rows", outcome.rows.to_string()),
            ("Chains", outcome.chains.to_string()),
            ("Draws per chain", outcome.draws.to_string()),
            ("Seed", outcome.seed.to_string()),
        ];
        let page = report::Page {
            title: &format!("Fit to {}", args.table.display()),
            facts: facts.map(|(name, value)| (name.into(), value)).into(),
            draws: &fit.draws,
            burn_in: 0,
            summary: &fit.summary,
            ksd_trace: None,
        };
        folder.write_text("report.html", &report::render(&page)?)?;
    }
    scored?;
    printed.map(|()| fit.summary.verdict.ok)
}

/// Fits `model` with its notes and progress on standard error.
pub(crate) fn sample(model: &Regression, options: &FitOptions) -> Result<Fit> {
    model.notes().iter().for_each(|line| note(line));
    let bar = Bar::new()?;
    let fit = model.fit_watched(options, |status| bar.show(status))?;
    drop(bar);
    fit.notes.iter().for_each(|line| note(line));
    Ok(fit)
}

/// What `fit` prints, and keeps as `summary.json`.
#[derive(Serialize)]
pub(crate) struct Outcome<'a> {
    sampler: Sampler,
    seed: u64,
    rows: usize,
    chains: usize,
    draws: usize,
    #[serde(flatten)]
    tuning: Tuning,
    rows_visited: u64,
    seconds: Seconds,
    notes: Vec<&'a String>,
    bias: Option<&'a Bias>,
    test: Option<Score>,
    #[serde(flatten)]
    pub(crate) summary: &'a Summary,
}

#[derive(Serialize)]
struct Seconds {
    read: f64,
    warmup: f64,
    sampling: f64,
}

impl<'a> Outcome<'a> {
    pub(crate) fn new(
        model: &'a Regression,
        options: &FitOptions,
        fit: &'a Fit,
        read_seconds: f64,
    ) -> Self {
        Self {
            sampler: fit.sampler,
            seed: options.seed,
            rows: model.rows(),
            chains: options.chains,
            draws: fit.draws.draws_per_chain(),
            tuning: fit.tuning,
            rows_visited: fit.rows_visited,
            seconds: Seconds {
                read: read_seconds,
                warmup: fit.warmup_seconds,
                sampling: fit.sampling_seconds,
            },
            notes: model.notes().iter().chain(&fit.notes).collect(),
            bias: fit.draws.facts.bias.as_ref(),
            test: None,
            summary: &fit.summary,
        }
    }
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            rows,
            chains,
            draws,
            seed,
            tuning,
            seconds,
            ..
        } = self;
        let (sampler, thin) = (self.sampler.name(), tuning.thin);
        let seconds = seconds.read + seconds.warmup + seconds.sampling;
        writeln!(
            f,
            "{sampler} on {rows} rows: {chains} × {draws} draws, thinned by {thin}, seed {seed}, {seconds:.2} s"
        )?;
        if let (Some(bias), Some(step_size), Some(batch)) =
            (self.bias, tuning.step_size, tuning.batch_size)
        {
            write!(f, "Step size {step_size:.2e}, batches of {batch} rows.")?;
            if !bias.unstable {
                let largest = |biases: &[f64]| biases.iter().fold(0.0, |most: f64, bias| most.max(bias.abs()));
                let (mean, sd) = (largest(&bias.mean), 100.0 * largest(&bias.sd));
                write!(f, " Estimated bias: up to {mean:.3} sd in a mean and {sd:.1}% in an sd.")?;
            }
            writeln!(f)?;
        }
        write!(f, "\n{}", self.summary)?;
        self.test
            .iter()
            .try_for_each(|score| write!(f, "\n\n{score}"))
    }
}
