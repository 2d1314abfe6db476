//! `ergodic markov`.

mod estimate;
mod input;
mod outcome;
mod page;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use markov::{Error, TransitionMatrix};
use ndarray::Array1;

use self::outcome::{ByState, Class};
use crate::diagnose::check_report_path;
use crate::file_args::InputArgs;
use crate::output::{Output, Usage, note};
use outcome::Outcome;

/// The most numbers in the stationary laws, and in the absorption probabilities.
const MAX_NUMBERS: usize = 10_000_000;
/// Past this size, the mixing time costs far more than everything else, so only a report has it.
const QUICK_MIXING_STATES: usize = 300;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A matrix (CSV with or without state labels, Matrix Market, .npy), or observed states
    file: PathBuf,
    /// What the file holds; counts, sequences and panels are estimated from, with intervals
    #[arg(long, value_enum, default_value_t)]
    input: Input,
    /// Divide each row by its sum, whatever that is
    #[arg(long)]
    normalize: bool,
    /// Each column, not each row, holds the moves from one state
    #[arg(long)]
    by_column: bool,
    /// How stationary laws are found
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Give the distribution after --steps steps from this state
    #[arg(
        long,
        value_name = "STATE",
        requires = "steps",
        allow_negative_numbers = true
    )]
    from: Option<String>,
    /// The steps to take from --from
    #[arg(long, value_name = "T", requires = "from")]
    steps: Option<u64>,
    /// Give the mean number of steps from each state to this one
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    to: Option<String>,
    /// Take a row and a column for a state, even if they look like totals
    #[arg(long)]
    no_totals: bool,
    /// Write the tables, a heat map, the stationary law and the distance to it as one page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// A state that is known never to be left; may be repeated
    #[arg(long, value_name = "STATE", help_heading = ESTIMATION, allow_negative_numbers = true)]
    absorbing: Vec<String>,
    /// The probability of the intervals
    #[arg(long, value_name = "P", default_value = "0.95", value_parser = level, help_heading = ESTIMATION)]
    level: f64,
    /// Seed of the draws behind the intervals
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = ESTIMATION)]
    seed: u64,
    /// The first row of the sequences is a heading [default: judged from the file]
    #[arg(long, conflicts_with = "no_header", help_heading = ESTIMATION)]
    header: bool,
    /// The first row of the sequences holds states
    #[arg(long, help_heading = ESTIMATION)]
    no_header: bool,
    /// Each character of the sequences is a state, even in short lines
    #[arg(long, help_heading = ESTIMATION)]
    letters: bool,
    /// The panel's column that says whose history a row belongs to [default: all rows make one]
    #[arg(long, value_name = "NAME", help_heading = ESTIMATION)]
    id: Option<String>,
    /// The panel's column of times; no move is counted across a gap in them [default: the file's order]
    #[arg(long, value_name = "NAME", help_heading = ESTIMATION)]
    at: Option<String>,
    /// The panel's column of states
    #[arg(long, value_name = "NAME", required_if_eq("input", "panel"), help_heading = ESTIMATION)]
    state: Option<String>,
    #[command(flatten, next_help_heading = "File")]
    written: InputArgs,
}

const ESTIMATION: &str = "Counts and sequences";

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Input {
    #[default]
    Matrix,
    Counts,
    Sequence,
    Panel,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Method {
    /// Elimination, or iteration with a proved bound where a sparse chain would fill up
    #[default]
    Auto,
    /// Elimination only, which keeps the digits of the smallest probabilities
    Gth,
    /// The eigenvector for the eigenvalue 1
    Eigen,
}

fn level(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|&p| p > 0.0 && p <= 0.999);
    level.ok_or("give a probability above 0 and at most 0.999, such as 0.95")
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    args.check_usage()?;
    args.report.as_deref().map(check_report_path).transpose()?;
    let mut outcome = Outcome::default();
    let chain = if args.input == Input::Matrix {
        input::Written::read(args, &mut outcome.notes)?.into_chain(args, &mut outcome.notes)?
    } else {
        let (chain, estimate) = estimate::read(args, &mut outcome.notes)?;
        outcome.estimate = Some(estimate);
        chain
    };
    answer_questions(args, &chain, &mut outcome)?;
    analyse(args, &chain, &mut outcome)?;
    let distances = (args.report.as_ref()).and_then(|_| distances(&chain, &mut outcome));
    outcome.notes.iter().for_each(|line| note(line));
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(&outcome);
    if let Some(path) = &args.report {
        let page = page::render(&args.file.to_string_lossy(), &chain, &outcome, distances);
        std::fs::write(path, page).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    }
    printed.map(|()| true)
}

impl Args {
    /// The distribution that `--from` stands for, and the steps to take from it.
    fn start(&self, chain: &TransitionMatrix) -> Result<Option<(Array1<f64>, u64)>> {
        let Some((from, steps)) = self.from.as_ref().zip(self.steps) else {
            return Ok(None);
        };
        let mut start = Array1::zeros(chain.states());
        start[self.state(chain, from)?] = 1.0;
        Ok(Some((start, steps)))
    }

    fn check_usage(&self) -> Result<(), Usage> {
        let matrix = self.input == Input::Matrix;
        let sequence = matches!(self.input, Input::Sequence | Input::Panel);
        let clashes = [
            (
                (self.by_column || self.no_totals) && sequence,
                "--by-column and --no-totals apply to a matrix or counts",
            ),
            (
                (self.id.is_some() || self.at.is_some() || self.state.is_some())
                    && self.input != Input::Panel,
                "--id, --at and --state need --input panel",
            ),
            (
                !self.absorbing.is_empty() && matrix,
                "--absorbing needs --input counts, sequence or panel",
            ),
            (
                (self.header || self.no_header || self.letters) && !sequence,
                "--header, --no-header and --letters need --input sequence; a matrix's shape tells its header",
            ),
        ];
        let clash = clashes.into_iter().find(|clash| clash.0);
        clash.map_or(Ok(()), |(_, message)| Err(Usage(message.into())))
    }
}

/// A figure that nobody asked for by name, or a note on why it is absent.
fn optional<T>(what: &str, found: Result<T, Error>, notes: &mut Vec<String>) -> Option<T> {
    (found.map_err(|cause| notes.push(format!("{what} left out: {cause}.")))).ok()
}

fn answer_questions(args: &Args, chain: &TransitionMatrix, outcome: &mut Outcome) -> Result<()> {
    if let Some((start, steps)) = args.start(chain)? {
        let after = chain.distribution_after(start.view(), steps);
        outcome.distribution = Some(after.map_err(|cause| args.fault(cause))?.to_vec());
    }
    if let Some(to) = &args.to {
        let hitting = chain.hitting(&[args.state(chain, to)?]);
        let hitting = hitting.map_err(|cause| args.fault(cause))?;
        outcome
            .notes
            .extend(iterated("The steps to the target", hitting.error_bound));
        outcome.steps_to_target = Some(hitting.steps.to_vec());
    }
    Ok(())
}

fn iterated(what: &str, bound: Option<f64>) -> Option<String> {
    bound.map(|bound| {
        format!("{what} were found by iteration, to within {bound:.1e} of the largest.")
    })
}

fn analyse(args: &Args, chain: &TransitionMatrix, outcome: &mut Outcome) -> Result<()> {
    let (states, classes, notes) = (chain.states(), chain.classes(), &mut outcome.notes);
    let recurrent = || classes.iter().filter(|class| class.recurrent);
    let transient = states - recurrent().map(|class| class.states.len()).sum::<usize>();
    let count = recurrent().count();
    let mut fits = |what: &str, each: usize| {
        let fits = count.saturating_mul(each) <= MAX_NUMBERS;
        notes.extend((!fits).then(|| format!("{what} left out: {count} recurrent classes by {each} states is past the limit of {MAX_NUMBERS} numbers.")));
        fits
    };
    let (laws_fit, absorption_fits) = (
        fits("The stationary laws are", states),
        fits("Absorption is", transient),
    );
    if laws_fit {
        let laws = match args.method {
            Method::Auto | Method::Gth => chain.stationary().map_err(|cause| args.fault(cause)),
            Method::Eigen => (chain.stationary_by_eigenvector())
                .map_err(|cause| args.fault(format!("{cause}; use --method auto"))),
        }?;
        outcome.error_bound = laws
            .iter()
            .filter_map(|law| law.error_bound)
            .reduce(f64::max);
        ensure!(
            args.method != Method::Gth || outcome.error_bound.is_none(),
            args.fault("elimination would fill this sparse chain; use --method auto, which iterates to a proved bound")
        );
        outcome.stationary = Some(
            laws.iter()
                .map(|law| law.to_vector(states).to_vec())
                .collect(),
        );
    }
    if let Some(fate) = absorption_fits
        .then(|| optional("Absorption is", chain.absorption(), notes))
        .flatten()
    {
        let labels = || fate.states.iter().map(|&state| chain.label(state));
        let ends = fate.probabilities.outer_iter().map(|row| row.to_vec());
        outcome.absorption = Some(ByState(labels().zip(ends).collect()));
        outcome.steps_to_absorption = Some(ByState(labels().zip(fate.steps.to_vec()).collect()));
        notes.extend(iterated("The absorption figures", fate.error_bound));
    }
    outcome.second_eigenvalue_modulus = if recurrent().map(|class| class.period).eq([Some(1)]) {
        optional("The second eigenvalue is", chain.spectrum(), notes).map(|it| it.second_modulus)
    } else {
        Some(1.0)
    };
    if states <= QUICK_MIXING_STATES || args.report.is_some() {
        outcome.mixing_time =
            optional("The mixing time is", chain.mixing_time(0.25), notes).flatten();
    } else {
        notes.push(format!(
            "The mixing time is left out beyond {QUICK_MIXING_STATES} states, except with --report."
        ));
    }
    outcome.reversible = optional("Reversibility is", chain.is_reversible(), notes);
    outcome.states = (0..states).map(|state| chain.label(state)).collect();
    let labelled = |class: &markov::Class| Class {
        states: class
            .states
            .iter()
            .map(|&state| chain.label(state))
            .collect(),
        recurrent: class.recurrent,
        period: class.period,
    };
    outcome.classes = classes.iter().map(labelled).collect();
    Ok(())
}

/// The distance to the limit over several mixing times.
fn distances(chain: &TransitionMatrix, outcome: &mut Outcome) -> Option<Vec<(u64, f64)>> {
    let until = outcome.mixing_time.unwrap_or(0).saturating_mul(6).max(10);
    optional(
        "The distance to the limit is",
        chain.distance_to_limit(until),
        &mut outcome.notes,
    )
}
