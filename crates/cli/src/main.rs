//! The `ergodic` program: arguments, progress and printing. The mathematics is in the libraries.
#![forbid(unsafe_code)]

mod demo;
mod diagnose;
mod fit;
mod fit_args;
mod markov;
mod output;
mod overseer;
mod pagerank;
mod predict;
mod progress;
mod record;
mod report;
mod resume;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Resume(resume::Args),
}

impl Program {
    /// Whether the verdict is clean.
    fn run(self) -> anyhow::Result<bool> {
        if self.verbose > 0 {
            let level = if self.verbose == 1 {
                tracing::Level::DEBUG
            } else {
                tracing::Level::TRACE
            };
            tracing_subscriber::fmt()
                .with_max_level(level)
                .with_writer(std::io::stderr)
                .init();
        }
        let threads = self.threads.map_or(0, usize::from);
        let output = Output { json: self.json };
        // Inside the pool, a round of chains starts without waking another thread first.
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?
            .install(|| match self.command {
                Command::Demo(args) => demo::run(&args, output),
                Command::Diagnose(args) => diagnose::run(&args, output),
                Command::Fit(args) => fit::run(&args, output, None),
                Command::Resume(args) => resume::run(&args, output, None),
                Command::Markov(args) => markov::run(&args, output),
                Command::Pagerank(args) => pagerank::run(&args, output),
                Command::Predict(args) => predict::run(&args, output),
            })
    }
}

fn main() -> ExitCode {
    match Program::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(3),
        Err(error) => {
            output::note(&format!("error: {error}"));
            ExitCode::from(if error.is::<output::Usage>() { 2 } else { 1 })
        }
    }
}
