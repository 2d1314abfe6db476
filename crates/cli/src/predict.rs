//! `ergodic predict`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use formats::{Table, encode_name};
use regression::{Expected, Family, Level, Prediction, Response, Source};
use serde::Serialize;

use crate::file_args::FileArgs;
use crate::output::{Output, note};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder written by `ergodic fit --out`
    dir: PathBuf,
    /// The rows to predict for; columns are matched by name
    table: PathBuf,
    /// Leave the prediction empty for a row with a missing value
    #[arg(long)]
    drop_missing: bool,
    #[command(flatten, next_help_heading = "File (by default, as in the fit)")]
    file: FileArgs,
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    let record = inference::Record::<Source>::read(&args.dir)?.model;
    let fit = inference::Fit::open(&args.dir)?;
    let fitted = record
        .fitted
        .as_ref()
        .context("the run's record does not say how its table was read; fit the model again")?;
    let table = fitted.read_table(&args.table, &args.file.over(&record.table))?;
    let encoding = &fitted.encoding;
    let predictions = encoding.predict(fit.joint_draws(), &table, args.drop_missing);
    if let Some(cells) = table.mapped() {
        cells.watch().check()?;
    }
    let predictions = predictions?;
    encoding
        .reading(&table, false)
        .iter()
        .for_each(|line| note(line));
    if let (Response::Event, [_, event]) = (encoding.family.response(), &encoding.classes[..]) {
        note(&format!(
            "The mean is the probability that {} is {event}.",
            encoding.response
        ));
    }
    if encoding.response_name() != encoding.response {
        note(&format!(
            "The predictions are of {}.",
            encoding.response_name()
        ));
    }
    encoding
        .new_levels(&table, args.drop_missing)?
        .iter()
        .for_each(|line| note(line));
    let empty = predictions.iter().filter(|row| row.is_none()).count();
    if empty > 0 {
        note(&format!(
            "{empty} of {} rows have a missing value, and so no prediction.",
            table.rows()
        ));
    }
    let withheld = (predictions.iter().flatten())
        .filter(|row| matches!(row, Prediction::Value { expected, .. } if expected.mean.is_nan()))
        .count();
    if withheld > 0 {
        note(&format!(
            "{withheld} of {} rows have no mean, since the tail of its draws is too long to support one. Their quantiles hold.",
            table.rows()
        ));
    }
    let ok = fit.summary.verdict.ok;
    output.print(&Outcome {
        ok,
        classes: &encoding.classes,
        predictions,
        family: encoding.family,
        table: &table,
    })?;
    if !ok {
        note(&format!(
            "The fit's verdict has problems, so these predictions cannot be trusted; see `ergodic diagnose {}`.",
            args.dir.display()
        ));
    }
    Ok(ok)
}

#[derive(Serialize)]
struct Outcome<'a> {
    ok: bool,
    family: Family,
    classes: &'a [Level],
    predictions: Vec<Option<Prediction>>,
    #[serde(skip)]
    table: &'a Table,
}

impl Outcome<'_> {
    fn header(&self) -> Vec<String> {
        if !matches!(self.family.response(), Response::Class | Response::Rank) {
            return [
                "mean",
                "mean_q5",
                "mean_q95",
                "new_q5",
                "new_q95",
                "mean_mcse",
            ]
            .map(String::from)
            .into();
        }
        let columns = self.classes.iter().flat_map(|class| {
            ["p", "p_q5", "p_q95"].map(|figure| encode_name(&format!("{figure}[{class}]")))
        });
        let errors = (self.classes.iter()).map(|class| encode_name(&format!("p_mcse[{class}]")));
        ["likeliest".into()]
            .into_iter()
            .chain(columns)
            .chain(errors)
            .collect()
    }
}

fn write_numbers(f: &mut fmt::Formatter<'_>, numbers: &[f64]) -> fmt::Result {
    // Unlike `Display`, `Debug` turns to exponents for very large and very small numbers.
    numbers.iter().try_for_each(|number| {
        if number.is_nan() {
            f.write_str(",")
        } else {
            write!(f, ",{number:?}")
        }
    })
}

fn write_expected(
    f: &mut fmt::Formatter<'_>,
    Expected { mean, interval, .. }: &Expected,
) -> fmt::Result {
    write_numbers(f, &[*mean, interval[0], interval[1]])
}

fn write_error(f: &mut fmt::Formatter<'_>, expected: &Expected) -> fmt::Result {
    write_numbers(f, &[expected.mcse.unwrap_or(f64::NAN)])
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = self.header();
        for (row, prediction) in self.predictions.iter().enumerate() {
            let place = self.table.place(row);
            let (unit, number) = place.split_once(' ').ok_or(fmt::Error)?;
            if row == 0 {
                write!(f, "{unit},{}", header.join(","))?;
            }
            write!(f, "\n{number}")?;
            match prediction {
                None => f.write_str(&",".repeat(header.len()))?,
                Some(Prediction::Value {
                    expected,
                    observation,
                }) => {
                    write_expected(f, expected)?;
                    write_numbers(f, observation)?;
                    write_error(f, expected)?;
                }
                Some(Prediction::Classes {
                    probabilities,
                    likeliest,
                }) => {
                    match &self.classes[*likeliest] {
                        Level::Number(number) => write!(f, ",{number}")?,
                        Level::Text(text) => write!(f, ",{}", encode_name(text))?,
                    }
                    probabilities
                        .iter()
                        .try_for_each(|each| write_expected(f, each))?;
                    probabilities
                        .iter()
                        .try_for_each(|each| write_error(f, each))?;
                }
            }
        }
        Ok(())
    }
}
