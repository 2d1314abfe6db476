//! `ergodic diagnose`.

mod stein;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use diagnostics::stein::Check;
use diagnostics::{Draws, Problem, ProblemKind, Summary, Verdict};
use formats::{Axes, DrawsFile, DrawsOptions};
use serde::Serialize;

use crate::file_args::InputArgs;
use crate::output::{Output, note};
use crate::parsers::choice;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stan CSV files, plain tables, a .npy array or a run folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Draws to drop from each chain, beyond the warm-up that the file marks
    #[arg(long, value_name = "N|auto", default_value = "0", value_parser = BurnIn::parse)]
    burn_in: BurnIn,
    /// Gradients of the log density, shaped like the draws, for the kernel Stein discrepancy
    #[arg(long, num_args = 1.., value_name = "FILE")]
    scores: Vec<PathBuf>,
    /// Whether the Stein kernel sees the draws scaled per coordinate, or as given
    #[arg(long, value_enum, default_value_t, requires = "scores")]
    kernel: Kernel,
    /// Pick the M rows that best represent the target, by Stein thinning
    #[arg(long, value_name = "M", requires = "scores")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    thin_to: Option<u32>,
    /// Seed of the Stein test's bootstrap
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The first row of a plain table is a draw; columns are V1, V2, ...
    #[arg(long)]
    no_header: bool,
    /// The order of a .npy array's first two axes [default: chain,draw, unless that is in doubt]
    #[arg(long, value_parser = choice(&[("chain,draw", Axes::ChainDraw), ("draw,chain", Axes::DrawChain)]))]
    axes: Option<Axes>,
    /// Columns named like weights (weight, log_weight) or chains (chain1, chain2) are parameters
    #[arg(long)]
    as_parameters: bool,
    /// Write the verdict, the table and plots as one page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten, next_help_heading = "File")]
    input: InputArgs,
}

#[derive(Clone, Copy)]
enum BurnIn {
    Auto,
    Draws(usize),
}

impl BurnIn {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        (text.parse().map(Self::Draws)).map_err(|_| "give a number of draws, or auto")
    }
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Kernel {
    #[default]
    Standardized,
    Raw,
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    args.report.as_deref().map(check_report_path).transpose()?;
    let file = args.read(&args.files)?;
    let scores =
        (!args.scores.is_empty()).then(|| anyhow::Ok(file.align(&args.read(&args.scores)?)?));
    let scores = scores.transpose()?;

    let shown = file.with_log_density();
    let burn_in = match args.burn_in {
        BurnIn::Auto => diagnostics::burn_in(&shown),
        BurnIn::Draws(count) => count,
    };
    let length = shown.draws_per_chain();
    ensure!(
        burn_in < length,
        "--burn-in {burn_in} leaves no draws: the shortest chain has {length}; drop fewer"
    );
    let mut summary = match burn_in {
        0 => diagnostics::summarize(&shown),
        _ => diagnostics::summarize(&shown.skip(burn_in)),
    };
    if args.files.iter().all(|path| path.is_dir()) {
        // A folder must get the verdict that its fit did. That judged the parameters alone, and knew their tails.
        let log_density = mc_core::Statistic::LogDensity.name();
        summary.verdict.retain(|problem| {
            problem.parameters != [log_density] && problem.kind != ProblemKind::HeavyTails
        });
    }
    // The columns 5% and 95%, under the key that a fit gives them.
    summary.set_level(diagnostics::Summary::USUAL_LEVEL, &[]);
    carry_problems(&file, burn_in, &mut summary.verdict)?;
    let stein = scores.map(|scores| stein::check(args, &file, &scores, burn_in));
    let stein = stein.transpose()?;
    summary
        .verdict
        .extend(stein.as_ref().and_then(Check::problem));
    let outcome = Outcome {
        chains: shown.chains().len(),
        draws: length - burn_in,
        longest: shown
            .chains()
            .iter()
            .map(|chain| chain.nrows() - burn_in)
            .fold(0, usize::max),
        warmup: file.warmup.as_ref().map_or(0, Draws::draws_per_chain),
        burn_in,
        notes: &file.notes,
        stein,
        summary,
    };
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(&outcome);
    if let Some(path) = &args.report {
        let title = args.title();
        let mut page = report::Page::new(&title, &shown, &outcome.summary);
        page.facts = outcome.facts();
        page.notes = outcome.notes.to_vec();
        page.burn_in = burn_in;
        page.ksd_trace = outcome.stein.as_ref().map(|stein| &stein.trace[..]);
        let page = page.render()?;
        std::fs::write(path, page).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    }
    printed.map(|()| outcome.summary.verdict.ok)
}

impl Args {
    fn read(&self, paths: &[PathBuf]) -> Result<DrawsFile> {
        let options = DrawsOptions {
            as_parameters: self.as_parameters,
            no_header: self.no_header,
            format: self.input.format,
            encoding: self.input.encoding.clone(),
            axes: self.axes,
            conventions: self.input.conventions(),
        };
        let file = formats::read_draws(paths, &options)?;
        note(&file.reading.to_string());
        file.notes.iter().for_each(|line| note(line));
        Ok(file)
    }

    fn title(&self) -> String {
        let first = self.files[0].display();
        match self.files.len() - 1 {
            0 => first.to_string(),
            more => format!("{first} and {more} more"),
        }
    }
}

/// Lets a report replace only a web page. No input is one, under any name or link, so a slip such
/// as `--report chain-*.csv` loses nothing.
pub(crate) fn check_report_path(path: &Path) -> Result<()> {
    use std::io::Read;

    let mut opening = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)
            .and_then(|file| file.take(14).read_to_end(&mut opening))
            .map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    }
    ensure!(
        opening.is_empty() || opening.eq_ignore_ascii_case(b"<!doctype html"),
        "{} exists and is not a report; give --report a new name, ending in .html",
        path.display()
    );
    Ok(())
}

/// Keeps a run's verdict from coming out cleaner than when it was fitted, except for what
/// dropping burn-in can cure.
fn carry_problems(file: &DrawsFile, burn_in: usize, verdict: &mut Verdict) -> Result<()> {
    use ProblemKind::{BurnIn, Ess, Rhat};

    for recorded in &file.recorded_problems {
        let problem: Problem = serde_json::from_value(recorded.clone()).map_err(|cause| {
            anyhow!("the run's summary.json has a problem that this version cannot read: {cause}")
        })?;
        let judged_anew = burn_in > 0 && matches!(problem.kind, BurnIn | Ess | Rhat);
        if !judged_anew && !verdict.has(problem.kind) {
            verdict.push(problem);
        }
    }
    Ok(())
}

#[derive(Serialize)]
struct Outcome<'a> {
    chains: usize,
    draws: usize,
    #[serde(skip)]
    longest: usize,
    warmup: usize,
    burn_in: usize,
    notes: &'a [String],
    #[serde(flatten)]
    stein: Option<Check>,
    #[serde(flatten)]
    summary: Summary,
}

impl Outcome<'_> {
    /// The lines above the table, on the terminal and in the report.
    fn facts(&self) -> Vec<(String, String)> {
        let mut size = format!("{} × {}", self.chains, self.draws);
        if self.longest > self.draws {
            size += &format!(" to {}", self.longest);
        }
        let mut facts = vec![("Chains × draws", size)];
        for (label, count) in [("Warm-up", self.warmup), ("Burn-in", self.burn_in)] {
            if count > 0 {
                facts.push((label, format!("{count} draws dropped from each chain")));
            }
        }
        facts.extend(self.stein.iter().flat_map(stein::facts));
        (facts.into_iter().map(|(label, fact)| (label.into(), fact))).collect()
    }
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, fact) in self.facts() {
            writeln!(f, "{label}: {fact}")?;
        }
        write!(f, "\n{}", self.summary)
    }
}
