//! The `ergodic` program: arguments, progress and printing. The mathematics is in the libraries.
#![forbid(unsafe_code)]

mod compare;
mod convert;
mod demo;
mod diagnose;
mod file_args;
mod fit;
mod fit_args;
mod hints;
mod markov;
mod output;
mod pagerank;
mod parsers;
mod predict;
mod ranks;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use output::Output;

/// Monte Carlo in which every answer comes with its error, and a run that cannot be trusted says so.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
struct Program {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of a table
    #[arg(long, global = true, help_heading = "General")]
    json: bool,
    /// Threads to use; results do not depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Log what is going on; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "General")]
    verbose: u8,
}

const EXIT_CODES: &str = "Exit codes: 0 done; 1 bad input or a failed run; 2 bad usage; 3 done, but the verdict has problems.";

#[derive(Subcommand)]
enum Command {
    /// Rank fits of the same rows by how well they predict each row from the others
    Compare(compare::Args),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// Stream a table into a .npy matrix, which fit reads without holding it in memory
    Convert(convert::Args),
    /// Fit a simulated logistic regression, and show the estimates beside the true values
    Demo(demo::Args),
    /// Judge MCMC draws from any sampler: estimates, errors, R-hat, ESS and a verdict
    Diagnose(diagnose::Args),
    /// Fit a Bayesian regression to a table
    Fit(Box<fit_args::Args>),
    /// Analyse a finite Markov chain: classes, stationary laws, absorption and mixing
    Markov(markov::Args),
    /// Rank the nodes of a graph, with a guaranteed error
    Pagerank(pagerank::Args),
    /// Predict for new rows from a run folder, with 90% intervals
    Predict(predict::Args),
    /// Finish an interrupted fit, with the draws that it would have had
    Resume(fit::ResumeArgs),
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<bool> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Program::command(), "ergodic", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(true)
}

impl Program {
    /// Whether the verdict is clean.
    fn run(self, ranks: inference::Ranks<'_>) -> anyhow::Result<bool> {
        if ranks.is_some()
            && matches!(&self.command, Command::Fit(args) if args.table.as_os_str() == "-")
        {
            return Err(output::Usage(
                "only one rank gets standard input; put the table in a file".into(),
            )
            .into());
        }
        if self.verbose > 0 && inference::leads(ranks) {
            let level = if self.verbose == 1 {
                tracing::Level::DEBUG
            } else {
                tracing::Level::TRACE
            };
            tracing_subscriber::fmt()
                .with_max_level(level)
                .with_writer(std::io::stderr)
                // A reader such as `head` may leave early, and complaining of that on standard error would panic.
                .log_internal_errors(false)
                .init();
        }
        let threads = self.threads.map_or(0, usize::from);
        let output = Output { json: self.json };
        // Inside the pool, a round of chains starts without waking another thread first.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?
            .install(|| match self.command {
                Command::Compare(args) => compare::run(&args, output),
                Command::Completions { shell } => print_completions(shell),
                Command::Convert(args) => convert::run(&args, output),
                Command::Demo(args) => demo::run(&args, output),
                Command::Diagnose(args) => diagnose::run(&args, output),
                Command::Fit(args) => fit::run(&args, output, ranks),
                Command::Resume(args) => fit::resume(&args, output, ranks),
                Command::Markov(args) => output::with_progress(|| markov::run(&args, output)),
                Command::Pagerank(args) => output::with_progress(|| pagerank::run(&args, output)),
                Command::Predict(args) => predict::run(&args, output),
            })
    }
}

fn main() -> ExitCode {
    let program = Program::parse();
    formats::exit_on_truncation();
    let shareable = matches!(program.command, Command::Fit(_) | Command::Resume(_));
    ranks::run(shareable, |ranks| program.run(ranks))
}
