//! `ergodic diagnose` and `diagnostics` against the figures that Stan, R's posterior, ArviZ and
//! stein-thinning publish. Variants that do not split chains are not offered, so not compared.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use diagnostics::{Draws, Note, Trace, autocorrelation, energy_bfmi};
use serde_json::{Value, json};

use super::{Check, Program, read_json};

pub(super) fn checks() -> Vec<Check> {
    let check = |name: &'static str, body: fn(&Folder<'_>) -> Result<String>| {
        Check::new(format!("draws/{name}"), move |program, dir| {
            let path = dir.join("draws").join(name);
            body(&Folder { program, path })
        })
    };
    vec![
        check("bernoulli", bernoulli),
        check("blocker", blocker),
        check("centered_eight", centered_eight),
        check("posterior_eight_schools", |folder| {
            let expected = folder.expected("expected.json")?;
            report([folder.run("draws.csv")?.compare(&expected["values"], 3)])
        }),
        check("stein", stein),
        check("pathological", pathological),
        check("formats", layouts),
        check("with_warmup", |f| f.counts("output_warmup#.csv", 100)),
        check("without_warmup", |f| f.counts("output_no_warmup#.csv", 0)),
        check("eight_schools_with_warmup", |f| f.counts("chain#.csv", 500)),
        check("logistic", |f| f.counts("logistic_output_#.csv", 0)),
    ]
}

struct Folder<'a> {
    program: &'a Program,
    path: PathBuf,
}

impl Folder<'_> {
    fn expected(&self, name: &str) -> Result<Value> {
        read_json(&self.path.join(name))
    }

    /// The program's JSON, or else its message.
    fn diagnose(&self, arguments: &str) -> Result<Value> {
        (self.program).judged(&self.path, &format!("diagnose {arguments}"))
    }

    fn run(&self, files: &str) -> Result<Run> {
        let paths: Vec<_> = files.split(' ').map(|name| self.path.join(name)).collect();
        Ok(Run {
            printed: self.diagnose(files)?,
            draws: formats::read_draws(&paths, &Default::default())?.draws,
        })
    }

    /// Checks for four chains of 100 draws, after `warmup` saved rows.
    fn counts(&self, pattern: &str, warmup: usize) -> Result<String> {
        let files = ["1", "2", "3", "4"].map(|chain| pattern.replace('#', chain));
        let printed = self.diagnose(&files.join(" "))?;
        let found = json!([printed["chains"], printed["draws"], printed["warmup"]]);
        ensure!(
            found == json!([4, 100, warmup]),
            "chains, draws, warm-up: {found}"
        );
        Ok(format!("4 × 100 draws after {warmup} of warm-up"))
    }
}

struct Run {
    printed: Value,
    draws: Draws,
}

fn defined<T>(figure: Result<T, Note>) -> Result<T> {
    figure.map_err(|note| anyhow!("the figure is absent: {note}"))
}

impl Run {
    fn chains(&self, name: &str) -> Result<Vec<ndarray::ArrayView1<'_, f64>>> {
        (self.draws.parameter(name))
            .or_else(|| self.draws.statistics().column(name))
            .with_context(|| format!("there is no column {name}"))
    }

    /// What the sources call `key`: as the program prints it, or else from the library.
    fn figure(&self, name: &str, key: &str) -> Result<f64> {
        let name = match name.split_once('.') {
            Some((stem, index)) => format!("{stem}[{index}]"),
            None => name.into(),
        };
        let key = match key {
            "rhat_rank" => "rhat",
            "median" => "q50",
            key => key,
        };
        let mut rows = self.printed["parameters"].as_array().into_iter().flatten();
        if let Some(figure) = rows
            .find(|row| row["name"] == name)
            .and_then(|row| row.get(key))
        {
            return figure
                .as_f64()
                .with_context(|| format!("{name} has no {key}"));
        }
        let trace = defined(Trace::new(&self.chains(&name)?))?;
        let share = |percent: &str| percent.parse::<f64>().map(|percent| percent / 100.0);
        defined(match (key, key.split_once("quantile")) {
            ("mad", _) => trace.mad(),
            ("rhat_split", _) => trace.rhat_classic(),
            ("ess_mean" | "ess_split", _) => trace.ess_mean(),
            ("ess_sd", _) => trace.ess_sd(),
            ("ess_median", _) => trace.ess_quantile(0.5),
            ("mcse_median", _) => trace.mcse_quantile(0.5),
            (_, Some(("ess_", percent))) => trace.ess_quantile(share(percent)?),
            (_, Some(("mcse_", percent))) => trace.mcse_quantile(share(percent)?),
            (_, Some(("", p))) => trace.quantile(p.parse()?),
            _ => bail!("no figure is known as {key}"),
        })
    }

    /// Compares a table of parameter to key to figure, printed to at least `digits` digits.
    fn compare(&self, table: &Value, digits: usize) -> Result<Vec<Figure>> {
        let mut figures = Vec::new();
        for (name, row) in entries(table).filter(|(name, _)| *name != "origin") {
            for (key, value) in entries(row) {
                if !(key.ends_with("_raw") || key.ends_with("_unsplit")) {
                    let found = self.figure(name, key)?;
                    figures.push(Figure::new(
                        format!("{key} of {name}"),
                        found,
                        value,
                        digits,
                    ));
                }
            }
        }
        ensure!(!figures.is_empty(), "the reference holds no figures");
        Ok(figures)
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// One comparison: how it differs, if it does.
struct Figure(Option<String>);

impl Figure {
    /// Agreement is to 1e-6 relative, or `found` rounded or cut to the digits published.
    /// `digits` is the fewest that the source prints, since JSON loses final zeros.
    fn new(what: String, found: f64, published: &Value, digits: usize) -> Self {
        let published = published.as_f64().unwrap_or(f64::NAN);
        let text = format!("{:e}", published.abs());
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        let digits = digits.max(mantissa.replace('.', "").len()) as i32;
        let unit = 10_f64.powi(exponent.parse().unwrap_or(0) + 1 - digits);
        let excess = (found - published) * published.signum();
        let agrees =
            excess.abs() <= 1e-6 * published.abs() || (-0.5 * unit..unit).contains(&excess);
        Self((!agrees).then(|| format!("{what} is {found}, published {published}")))
    }
}

fn report<const N: usize>(groups: [Result<Vec<Figure>>; N]) -> Result<String> {
    let groups = groups.into_iter().collect::<Result<Vec<_>>>()?;
    let count = groups.iter().flatten().count();
    let faults: Vec<_> = groups.into_iter().flatten().filter_map(|f| f.0).collect();
    let shown = faults[..faults.len().min(12)].join("; ");
    ensure!(
        faults.is_empty(),
        "{} of {count} differ: {shown}",
        faults.len()
    );
    Ok(format!("{count} figures agree"))
}

fn bernoulli(folder: &Folder<'_>) -> Result<String> {
    let run = folder.run("bern1.csv bern2.csv bern3.csv bern4.csv")?;
    let mut expected = folder.expected("expected.json")?;
    let theta = expected["from_R_posterior"]["theta"].as_object_mut();
    let theta = theta.context("there is no reference for theta")?;
    let lags = theta.remove("autocorrelation_chain1_lags_0_to_9");
    for (p, quantile) in entries(&theta.remove("quantiles").unwrap_or_default()) {
        theta.insert(format!("quantile{p}"), quantile.clone());
    }
    let lags = lags.context("there are no published autocorrelations")?;
    let found = defined(autocorrelation(run.chains("theta")?[0], 10))?;
    let lag = |at: usize| Figure::new(format!("autocorrelation {at}"), found[at], &lags[at], 3);
    report([
        run.compare(&expected["from_R_posterior"], 4),
        run.compare(&expected["from_cmdstan_2_35"], 12),
        Ok((0..10).map(lag).collect()),
        run.compare(&stansummary(&folder.path)?, 12),
    ])
}

/// The columns of CmdStan 2.35's summary whose definitions posterior shares.
fn stansummary(folder: &Path) -> Result<Value> {
    let path = folder.join("cmdstan-2-35-0-stansummary.csv");
    let mut options = formats::TableOptions::default();
    // A comment below the table happens to have as many commas as a row.
    options.conventions.hash_lines = Some(formats::HashLines::Comments);
    let table = formats::read_table(&path, &options)?;
    let (mean, sd, rhat) = (
        table.find("Mean")?,
        table.find("StdDev")?,
        table.find("R_hat")?,
    );
    let mut figures = json!({});
    for (row, values) in table.values().outer_iter().enumerate() {
        match table.cell(row, 0) {
            formats::Cell::Text(name @ ("lp__" | "theta")) => {
                figures[name] = json!({"mean": values[mean], "sd": values[sd]});
            }
            // These are constant in each chain, so their R-hat is round-off.
            formats::Cell::Text("stepsize__" | "divergent__") => {}
            formats::Cell::Text(name) => figures[name] = json!({"rhat_split": values[rhat]}),
            _ => bail!("{} names no column", table.place(row)),
        }
    }
    Ok(figures)
}

fn blocker(folder: &Folder<'_>) -> Result<String> {
    let run = folder.run("blocker.1.csv blocker.2.csv")?;
    let (stan, mut by_name) = (folder.expected("expected_stan.json")?, json!({}));
    for key in ["ess_split", "rhat_split"] {
        for (name, value) in entries(&stan["values"][key]) {
            by_name[name][key] = value.clone();
        }
    }
    let posterior = folder.expected("expected_posterior.json")?;
    report([
        run.compare(&posterior["values"], 15),
        run.compare(&by_name, 5),
    ])
}

fn centered_eight(folder: &Folder<'_>) -> Result<String> {
    let (run, expected) = (folder.run("draws.csv")?, folder.expected("expected.json")?);
    for kind in ["rhat", "ess", "divergences"] {
        problem(&run.printed, kind)?;
    }
    report([
        run.compare(&expected["published"], 2),
        run.compare(&expected["computed_here_with_arviz_0_22"], 15),
    ])
}

fn stein(folder: &Folder<'_>) -> Result<String> {
    let expected = folder.expected("expected.json")?;
    let printed =
        folder.diagnose("smp.csv --no-header --kernel raw --thin-to 20 --scores scr.csv")?;
    let rows = &printed["thinned_rows"];
    ensure!(*rows == expected["thinned_rows"], "thinning picks {rows}");
    let options = formats::DrawsOptions {
        no_header: true,
        ..Default::default()
    };
    let read = |name| formats::read_draws(&[folder.path.join(name)], &options);
    let (draws, scores) = (read("smp.csv")?.draws, read("scr.csv")?.draws);
    let raw = diagnostics::stein::Scale::Raw;
    let trace = diagnostics::stein::Sample::from_draws(&draws, &scores, raw)?.trace();
    let figures = [
        ("ksd", printed["ksd"].as_f64()),
        ("ksd_first_100", trace.get(99).copied()),
    ]
    .map(|(key, found)| Figure::new(key.into(), found.unwrap_or(f64::NAN), &expected[key], 15));
    Ok(report([Ok(figures.into())])? + ", and the 20 thinned rows")
}

fn problem<'a>(printed: &'a Value, kind: &str) -> Result<&'a Value> {
    let mut problems = printed["verdict"]["problems"]
        .as_array()
        .into_iter()
        .flatten();
    (problems.find(|problem| problem["kind"] == kind))
        .with_context(|| format!("the verdict lacks {kind}: {}", printed["verdict"]))
}

fn pathological(folder: &Folder<'_>) -> Result<String> {
    let expected = folder.expected("expected.json")?;
    let mix = folder.diagnose("mix_output.1.csv mix_output.2.csv")?;
    let flagged = problem(&mix, "rhat")?["parameters"].as_array();
    let flagged = flagged.into_iter().flatten().filter_map(Value::as_str);
    // CmdStan's diagnose does not look at lp__.
    let mut flagged: Vec<_> = (flagged.filter(|&name| name != "lp__"))
        .map(|name| name.replace('[', ".").replace(']', ""))
        .collect();
    flagged.sort();
    let published = &expected["mix_output"]["rank_rhat_above_1.01"];
    ensure!(json!(flagged) == *published, "R-hat flags {flagged:?}");
    ensure!(
        problem(&mix, "divergences").is_err(),
        "the mixture has no divergences"
    );

    let (run, expected) = (
        folder.run("eight_schools_output.csv")?,
        &expected["eight_schools_output"],
    );
    problem(&run.printed, "divergences")?;
    problem(&run.printed, "energy")?;
    let divergent = run.chains("divergent__")?[0];
    let figures = [
        ("divergences", divergent.sum(), 15),
        ("transitions", divergent.len() as f64, 15),
        (
            "e_bfmi",
            defined(energy_bfmi(run.chains("energy__")?[0]))?,
            2,
        ),
    ];
    let figures =
        figures.map(|(key, found, digits)| Figure::new(key.into(), found, &expected[key], digits));
    Ok(report([Ok(figures.into())])? + ", and both runs are flagged")
}

/// Each file's number of draws, or a word of the message that refuses it.
const LAYOUTS: [(&str, Result<u64, &str>); 9] = [
    ("bernoulli_no_samples.csv", Err("no rows")),
    ("bernoulli_thin.csv", Ok(1000)),
    ("bernoulli_variational.csv", Err("not MCMC draws")),
    ("bernoulli_warmup.csv", Ok(1000)),
    ("fixed_param_output.csv", Ok(10)),
    ("model1-1-dense_e_metric.csv", Ok(1)),
    ("model1-2-dense_e_metric.csv", Ok(1)),
    ("multidim_vars.csv", Ok(20)),
    ("no_param_hmc_sample.csv", Ok(100)),
];

fn layouts(folder: &Folder<'_>) -> Result<String> {
    let count = std::fs::read_dir(&folder.path)?.count();
    ensure!(count == LAYOUTS.len(), "the folder has {count} files");
    for (name, expected) in LAYOUTS {
        match (folder.diagnose(name), expected) {
            (Ok(printed), Ok(draws)) if printed["draws"] == draws => {}
            (Err(error), Err(cause)) if error.to_string().contains(cause) => {}
            (found, _) => bail!("{name}: {:?}", found.map(|json| json["draws"].clone())),
        }
    }
    folder
        .run("multidim_vars.csv")?
        .figure("y_rep[5,4,3]", "mean")?;
    Ok(format!("{count} files are read, or refused with the cause"))
}
