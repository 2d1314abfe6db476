//! `ergodic fit`.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use diagnostics::Summary;
use formats::{RunFolder, RunHeader};
use mc_core::{Bias, Cluster};
use regression::{Fit, FitOptions, Journal, Regression, Sampler, Score, Tuning};
use serde::Serialize;

use crate::fit_args::Args;
use crate::output::Output;
use crate::overseer::sample;
use crate::record::{Fitted, RunRecord, unnamed_columns};
use crate::report;

/// The processes that share a fit, if there are several.
pub(crate) type Ranks<'a> = Option<&'a dyn Cluster>;

/// Whether this process is the one that prints and writes.
pub(crate) fn leads(ranks: Ranks<'_>) -> bool {
    ranks.is_none_or(|cluster| cluster.rank() == 0)
}

/// Refuses ranks that were asked for different things, as only the leader's would be done.
pub(crate) fn check_one_job(ranks: Ranks<'_>, request: &impl fmt::Debug) -> Result<()> {
    let own = format!("{request:?}").into_bytes();
    ensure!(
        ranks.is_none_or(|cluster| cluster.all_gather(&own).iter().all(|other| *other == own)),
        "the ranks share one fit, but differ in their sampler flags or folder; give all the same command"
    );
    Ok(())
}

pub(crate) fn run(args: &Args, output: Output, ranks: Ranks<'_>) -> Result<bool> {
    let record = RunRecord::new(args)?;
    let unseeded = FitOptions {
        seed: 0,
        ..record.options.clone()
    };
    check_one_job(ranks, &(&args.out, args.sampler.seed, unseeded))?;
    // An existing run is refused before the work, not after it.
    let folder = args
        .out
        .as_ref()
        .filter(|_| leads(ranks))
        .map(|path| RunFolder::create(path, args.force))
        .transpose()?;
    folder
        .iter()
        .try_for_each(|folder| folder.write_record(&record))?;
    carry_out(record, folder.as_ref(), output, ranks)
        .inspect_err(|_| folder.iter().for_each(RunFolder::withdraw_record))
}

/// Fits what `record` describes, from the folder's checkpoint if it has one.
pub(crate) fn carry_out(
    mut record: RunRecord,
    folder: Option<&RunFolder>,
    output: Output,
    ranks: Ranks<'_>,
) -> Result<bool> {
    let began = Instant::now();
    let table = formats::read_table(&record.data, &record.table)?;
    let unnamed_columns = unnamed_columns(&table);
    let model = Regression::new(table, &record.spec)?;
    let fingerprint = if folder.is_some() {
        format!("{:016x}", model.fingerprint())
    } else {
        String::new()
    };
    ensure!(
        folder.is_none()
            || record
                .fitted
                .as_ref()
                .is_none_or(|before| before.fingerprint == fingerprint),
        "{} has changed since the run began; restore it, name its copy with --table, or fit again with --force",
        record.data.display()
    );
    let fitted = Fitted {
        fingerprint,
        unnamed_columns,
        encoding: model.encoding().clone(),
    };
    let test = record
        .test
        .as_ref()
        .map(|path| fitted.read_table(path, &record.table))
        .transpose()?;
    if let Some(test) = &test {
        model
            .encoding()
            .check_held_out(test, record.spec.drop_missing)?;
    }
    record.fitted = Some(fitted);
    let read_seconds = began.elapsed().as_secs_f64();

    let interval = Duration::try_from_secs_f64(record.checkpoint_seconds).unwrap_or(Duration::MAX);
    let journal = folder
        .map(|folder| Journal::new(folder, interval))
        .transpose()?;
    folder
        .iter()
        .try_for_each(|folder| folder.write_record(&record))?;
    let fit = match (sample(&model, &record.options, journal, ranks), folder) {
        (Err(error), Some(folder))
            if folder.has_checkpoint()
                && matches!(
                    error.downcast_ref(),
                    Some(regression::Error::Interrupted | regression::Error::Table(_))
                ) =>
        {
            return Err(anyhow!(
                "{error}; `ergodic resume {}` goes on from the last checkpoint",
                folder.path().display()
            ));
        }
        (Err(error), _)
            if !leads(ranks)
                && matches!(error.downcast_ref(), Some(regression::Error::Interrupted)) =>
        {
            return Ok(true);
        }
        (outcome, _) => outcome?,
    };
    if !leads(ranks) {
        return Ok(true);
    }
    let mut outcome = Outcome::new(&model, &record.options, &fit, read_seconds);
    // A failure to score is reported last, so that it does not cost the fit.
    let score = test.map(|test| {
        model
            .encoding()
            .score(&fit.draws, &test, record.spec.drop_missing)
    });
    let scored = score.transpose().map(|score| outcome.test = score);
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(&outcome);
    folder
        .iter()
        .try_for_each(|folder| write_results(folder, &record, &fit, &outcome))?;
    scored?;
    printed.map(|()| fit.summary.verdict.ok)
}

fn write_results(
    folder: &RunFolder,
    record: &RunRecord,
    fit: &Fit,
    outcome: &Outcome<'_>,
) -> Result<()> {
    let Tuning { warmup, thin, .. } = fit.tuning;
    let header = RunHeader {
        sampler: fit.sampler.name().into(),
        seed: outcome.seed,
        warmup,
        thin,
    };
    folder.write_draws(&fit.draws, &header)?;
    let facts = [
        ("Sampler", header.sampler),
        ("Rows", outcome.rows.to_string()),
        ("Chains", outcome.chains.to_string()),
        ("Draws per chain", outcome.draws.to_string()),
        ("Seed", outcome.seed.to_string()),
    ];
    let page = report::Page {
        title: &format!(
            "Fit to {}",
            record.data.file_name().unwrap_or_default().display()
        ),
        facts: facts.map(|(name, value)| (name.into(), value)).into(),
        draws: &fit.draws,
        burn_in: 0,
        summary: &fit.summary,
        ksd_trace: None,
    };
    folder.write_text(RunFolder::REPORT, &report::render(&page)?)?;
    folder.write_json(RunFolder::SUMMARY, outcome)?;
    folder.remove_checkpoint();
    Ok(())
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
                let largest = |biases: &[f64]| {
                    biases
                        .iter()
                        .fold(0.0, |most: f64, bias| most.max(bias.abs()))
                };
                let (mean, sd) = (largest(&bias.mean), 100.0 * largest(&bias.sd));
                write!(
                    f,
                    " Estimated bias: up to {mean:.3} sd in a mean and {sd:.1}% in an sd."
                )?;
            }
            writeln!(f)?;
        }
        write!(f, "\n{}", self.summary)?;
        self.test
            .iter()
            .try_for_each(|score| write!(f, "\n\n{score}"))
    }
}
