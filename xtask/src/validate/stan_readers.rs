//! Run folders open in Stan's tools and in ArviZ, with the right means, whatever the names.
//! A tool that is not installed is skipped. Python and R are taken from the path, and CmdStan from
//! the variable `CMDSTAN`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use mc_core::Stream;

use super::{Check, Program};
use crate::process::{command, output};

/// Between them: all of NUTS's statistics, no density, no warm-up, and names with a class.
const FITS: [&str; 4] = [
    "--family logistic --response y --sampler nuts",
    "--family logistic --response y --sampler sg",
    "--family linear --response if",
    "--family softmax --response site --chains 1",
];
const HEADER: &str = "y,site,if,Sepal.Width,나이,\"a, b: 100% (Total) #\"";
/// `stansummary` is asked for this many digits.
const DIGITS: i32 = 12;

/// A package, its language, and a script that prints the mean of each parameter in the files `chain-*.csv`.
const PACKAGES: [(&str, Language, &str); 4] = [
    (
        "cmdstanpy",
        Language::Python,
        "import cmdstanpy as c; print(*(x.mean() for x in (getattr(c, 'from_output_files', None) or c.from_csv)('.').stan_variables().values()))",
    ),
    (
        "arviz",
        Language::Python,
        "import arviz; print(*(float(x.mean()) for x in arviz.from_cmdstan('chain-*.csv').posterior.values()))",
    ),
    (
        "cmdstanr",
        Language::R,
        "x = cmdstanr::as_cmdstan_fit(Sys.glob('chain-*.csv'))$draws(); cat(format(apply(x, 3, mean)[-1], digits = 15))",
    ),
    (
        "rstan",
        Language::R,
        "x = as.matrix(rstan::read_stan_csv(Sys.glob('chain-*.csv'))); cat(format(head(colMeans(x), -1), digits = 15))",
    ),
];

#[derive(Clone, Copy)]
enum Language {
    Python,
    R,
}

impl Language {
    fn running(self, script: &str) -> Command {
        let mut command = match self {
            Self::Python => command("python3", "-c"),
            Self::R => command("Rscript", "-e"),
        };
        command.arg(script);
        command
    }

    fn has(self, package: &str) -> bool {
        let script = match self {
            Self::Python => format!("import {package}"),
            Self::R => format!("library({package})"),
        };
        self.running(&script)
            .output()
            .is_ok_and(|done| done.status.success())
    }
}

const ABSENT: &str = "skipped, as it is not installed";

pub(super) fn checks() -> Vec<Check> {
    let of_package = |(package, language, script): (&'static str, Language, &'static str)| {
        Check::new(format!("stan_readers/{package}"), move |program, _| {
            if !language.has(package) {
                return Ok(ABSENT.into());
            }
            compare(program, |run| {
                let printed = output(language.running(script).current_dir(run))?;
                printed
                    .split_whitespace()
                    .map(|mean| Ok(mean.parse()?))
                    .collect()
            })
        })
    };
    let summary = Check::new(
        "stan_readers/stansummary".into(),
        |program, _| match std::env::var_os("CMDSTAN") {
            Some(home) => compare(program, |run| stansummary(home.as_ref(), run)),
            None => Ok(ABSENT.into()),
        },
    );
    PACKAGES
        .into_iter()
        .map(of_package)
        .chain([summary])
        .collect()
}

fn stansummary(cmdstan: &Path, run: &Path) -> Result<Vec<f64>> {
    let chains = formats::read_draws(&[run], &Default::default())?.files;
    let file = run.with_extension("summary");
    let mut summarise = command(
        cmdstan.join("bin/stansummary"),
        &format!("--sig_figs {DIGITS} --csv_filename"),
    );
    output(summarise.arg(&file).args(chains))?;
    let mut options = formats::TableOptions::default();
    options.conventions.hash_lines = Some(formats::HashLines::Comments);
    let table = formats::read_table(&file, &options)?;
    let means = table
        .values()
        .index_axis_move(ndarray::Axis(1), table.find("Mean")?);
    let is_parameter = |&row: &usize| matches!(table.cell(row, 0), formats::Cell::Text(name) if !name.ends_with("__"));
    Ok((0..table.rows())
        .filter(is_parameter)
        .map(|row| means[row])
        .collect())
}

/// Makes each run, and checks the means that `read` finds in its folder against the program's.
fn compare(program: &Program, read: impl Fn(&Path) -> Result<Vec<f64>>) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let mut rng = Stream::new(1, 0);
    let row = |row: usize| {
        let [y, a, b, c, d] = std::array::from_fn(|_| rng.normal());
        format!(
            "{},{},{a},{b},{c},{d}\n",
            u8::from(y > 0.0),
            ["a", "b c", "1"][row % 3]
        )
    };
    std::fs::write(
        folder.path().join("t.csv"),
        format!("{HEADER}\n{}", String::from_iter((0..300).map(row))),
    )?;
    let mut count = 0;
    for (index, flags) in FITS.iter().enumerate() {
        let fit = program.judged(
            folder.path(),
            &format!("fit t.csv {flags} --seed 1 --draws 100 --out run{index}"),
        )?;
        let parameters = fit["parameters"]
            .as_array()
            .context("there are no parameters")?;
        let found = read(&folder.path().join(format!("run{index}"))).context(*flags)?;
        let agree = |(ours, theirs): (&serde_json::Value, &f64)| {
            ours["mean"]
                .as_f64()
                .is_some_and(|ours| (ours - theirs).abs() < 1e-9)
        };
        ensure!(
            found.len() == parameters.len() && parameters.iter().zip(&found).all(agree),
            "{flags}: it finds the means {found:?}"
        );
        count += found.len();
    }
    Ok(format!("{count} means agree in {} runs", FITS.len()))
}
