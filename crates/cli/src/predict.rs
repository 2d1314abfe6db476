//! `ergodic predict`, and the record of a run that it reads.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use formats::{Table, TableOptions, encode_name};
use regression::{Encoding, Expected, Family, Level, Prediction};
use serde::{Deserialize, Serialize};

use crate::fit_args::FileArgs;
use crate::output::{Output, note};

const FORMAT_VERSION: u64 = 1;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder written by `ergodic fit --out`
    dir: PathBuf,
    /// The rows to predict for; columns are matched by name
    table: PathBuf,
    /// Leave the prediction empty for a row with a missing value
    #[arg(long)]
    drop_missing: bool,
    #[command(
        flatten,
        next_help_heading = "File (with none of these, as in the fit)"
    )]
    file: FileArgs,
}

/// `run.json`: what it takes, beside the draws, to treat a new table as the fitted one was.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunRecord {
    format_version: u64,
    table: TableOptions,
    /// How many columns the fitted table had, if they were known only by position.
    unnamed_columns: Option<usize>,
    encoding: Encoding,
}

/// How many columns `table` has, if they are known only by position.
pub(crate) fn unnamed_columns(table: &Table) -> Option<usize> {
    table.is_positional().then(|| table.names().len())
}

impl RunRecord {
    pub(crate) const FILE: &str = "run.json";

    pub(crate) fn new(
        table: TableOptions,
        unnamed_columns: Option<usize>,
        encoding: &Encoding,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            table,
            unnamed_columns,
            encoding: encoding.clone(),
        }
    }

    fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u64,
        }
        let path = folder.join(Self::FILE);
        let file = path.display();
        let bytes = std::fs::read(&path).map_err(|cause| {
            anyhow!("{file}: {cause}; name a folder written by `ergodic fit --out`")
        })?;
        let damaged = |cause| anyhow!("{file} is damaged: {cause}; fit the model again");
        let Version { format_version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        ensure!(
            format_version <= FORMAT_VERSION,
            "{file} has format version {format_version}, but this program reads up to {FORMAT_VERSION}; use a newer ergodic, or fit the model again"
        );
        serde_json::from_slice(&bytes).map_err(damaged)
    }

    /// Reads another table for this model, by default as the fitted one was read.
    pub(crate) fn read_table(&self, path: &Path, options: Option<&TableOptions>) -> Result<Table> {
        let table = formats::read_table(path, options.unwrap_or(&self.table))?;
        // Without names, a column left out would silently shift those after it.
        if let (Some(fitted), Some(found)) = (self.unnamed_columns, unnamed_columns(&table)) {
            let lacks_last_response =
                found + 1 == fitted && self.encoding.response == format!("V{fitted}");
            ensure!(
                found == fitted || lacks_last_response,
                "{} has {found} unnamed columns, but the fitted table had {fitted}; keep each column in its place, the response's too",
                table.source()
            );
        }
        Ok(table)
    }
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    let record = RunRecord::read(&args.dir)?;
    let options = Some(args.file.options()).filter(|given| *given != TableOptions::default());
    let table = record.read_table(&args.table, options.as_ref())?;
    let run = formats::read_draws(&[&args.dir], &Default::default())?;
    let encoding = &record.encoding;
    let predictions = encoding.predict(&run.draws, &table, args.drop_missing)?;
    run.notes.iter().for_each(|line| note(line));
    if let (Family::Logistic, [_, event]) = (encoding.family, &encoding.classes[..]) {
        note(&format!(
            "The mean is the probability that {} is {event}.",
            encoding.response
        ));
    }
    let empty = predictions.iter().filter(|row| row.is_none()).count();
    if empty > 0 {
        note(&format!(
            "{empty} of {} rows have a missing value, and so no prediction.",
            table.rows()
        ));
    }
    // The draws are judged afresh too, as files may have been cut or removed since the fit.
    let ok = run.recorded_problems.is_empty() && diagnostics::summarize(&run.draws).verdict.ok;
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
        if self.family != Family::Softmax {
            return ["mean", "mean_q5", "mean_q95", "new_q5", "new_q95"]
                .map(String::from)
                .into();
        }
        let columns = self.classes.iter().flat_map(|class| {
            ["p", "p_q5", "p_q95"].map(|figure| encode_name(&format!("{figure}[{class}]")))
        });
        ["likeliest".into()].into_iter().chain(columns).collect()
    }
}

fn write_numbers(f: &mut fmt::Formatter<'_>, numbers: &[f64]) -> fmt::Result {
    // Unlike `Display`, `Debug` turns to exponents for very large and very small numbers.
    numbers
        .iter()
        .try_for_each(|number| write!(f, ",{number:?}"))
}

fn write_expected(
    f: &mut fmt::Formatter<'_>,
    Expected { mean, interval }: &Expected,
) -> fmt::Result {
    write_numbers(f, &[*mean, interval[0], interval[1]])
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
                }
            }
        }
        Ok(())
    }
}
