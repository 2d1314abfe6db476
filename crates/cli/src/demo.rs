//! `ergodic demo`.

use std::fmt;

use anyhow::Result;
use regression::{Family, Fit, Regression, Spec};
use serde::Serialize;

use crate::fit_args::SamplerArgs;
use crate::output::{Output, note};

const ROWS: usize = 100_000;
const PREDICTORS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten, next_help_heading = "Sampler")]
    sampler: SamplerArgs,
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    let options = args.sampler.options()?;
    note(&format!(
        "Simulating a logistic regression of {ROWS} rows and {PREDICTORS} predictors."
    ));
    let (table, truth) = regression::simulate_table(ROWS, PREDICTORS, options.seed)?;
    let model = Regression::new(table, &Spec::new(Family::Logistic, "y"))?;
    model.notes().iter().for_each(|line| note(line));
    let fit = inference::fit(&model, options)?;
    fit.notes.iter().for_each(|line| note(line));
    output.print(&Demo {
        outcome: &fit,
        truth,
    })?;
    Ok(fit.summary.verdict.ok)
}

#[derive(Serialize)]
struct Demo<'a> {
    #[serde(flatten)]
    outcome: &'a Fit,
    truth: Vec<f64>,
}

impl fmt::Display for Demo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n\n{:10} {:>8} {:>9} {:>7} {:>8}",
            self.outcome, "", "true", "estimate", "sd", "sds off"
        )?;
        for (row, truth) in self.outcome.summary.parameters.iter().zip(&self.truth) {
            write!(f, "\n{:10} {truth:8.4}", row.name)?;
            if let (Some(mean), Some(sd)) = (row.mean, row.sd) {
                write!(f, " {mean:9.4} {sd:7.4} {:8.1}", (mean - truth) / sd)?;
            }
        }
        Ok(())
    }
}
