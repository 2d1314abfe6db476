//! `ergodic markov`.

mod estimate;
mod input;
mod outcome;
mod page;
mod rates;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use markov::{Error, Generator, TransitionMatrix};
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
#[command(group(clap::ArgGroup::new("span").args(["steps", "time"])))]
pub(crate) struct Args {
    /// A matrix (CSV with or without state labels, Matrix Market, .npy), or observed states
    file: PathBuf,
    /// What the file holds; a generator has rates in continuous time; counts, sequences and panels are estimated from, with intervals
    #[arg(long, value_enum, default_value_t)]
    input: Input,
    /// Divide each row by its sum, whatever that is; for a generator, take the diagonal from the other rates
    #[arg(long)]
    normalize: bool,
    /// Each column, not each row, holds the moves from one state
    #[arg(long)]
    by_column: bool,
    /// How stationary laws are found
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Give the distribution after --steps or --time from this state
    #[arg(
        long,
        value_name = "STATE",
        requires = "span",
        allow_negative_numbers = true
    )]
    from: Option<String>,
    /// The steps to take from --from
    #[arg(long, value_name = "T", requires = "from")]
    steps: Option<u64>,
    /// For a generator, the time to run from --from
    #[arg(long, value_name = "T", requires = "from", value_parser = time, allow_negative_numbers = true)]
    time: Option<f64>,
    /// Give the mean number of steps, or the mean time, from each state to this one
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
    Generator,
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

fn time(text: &str) -> Result<f64, &'static str> {
    let time = text
        .parse()
        .ok()
        .filter(|time| (0.0..f64::INFINITY).contains(time));
    time.ok_or("give a number that is at least 0")
}

pub(crate) fn run(args: &Args, output: Output) -> Result<bool> {
    args.check_usage()?;
    args.report.as_deref().map(check_report_path).transpose()?;
    let mut outcome = Outcome::default();
    let notes = &mut outcome.notes;
    let chain = match args.input {
        Input::Generator => {
            let generator = input::Written::read(args, notes)?.into_generator(args, notes)?;
            return in_continuous_time(args, &generator, outcome, output);
        }
        Input::Matrix => input::Written::read(args, notes)?.into_chain(args, notes)?,
        Input::Counts | Input::Sequence | Input::Panel => {
            let (chain, estimate) = estimate::read(args, notes)?;
            outcome.estimate = Some(estimate);
            chain
        }
    };
    answer_questions(args, &chain, &mut outcome)?;
    if analyse(args, &chain, &chain.classes(), &mut outcome)?
        && let Some(fate) = optional("Absorption is", chain.absorption(), &mut outcome.notes)
    {
        outcome.absorption = Some(ByState::of(
            &chain,
            &fate.states,
            fate.probabilities.outer_iter().map(|row| row.to_vec()),
        ));
        outcome.steps_to_absorption = Some(ByState::of(&chain, &fate.states, fate.steps));
        outcome
            .notes
            .extend(iterated("The absorption figures", fate.error_bound));
    }
    add_mixing(args, &chain, &mut outcome);
    let distances = (args.report.as_ref()).and_then(|_| distances(&chain, &mut outcome));
    deliver(args, &outcome, output, || (chain, distances))
}

fn in_continuous_time(
    args: &Args,
    generator: &Generator,
    mut outcome: Outcome,
    output: Output,
) -> Result<bool> {
    let chain = generator.uniformized();
    outcome.is_timed = true;
    if let Some((start, time)) = args.start(chain)?.zip(args.time) {
        let after = generator
            .distribution_after(start.view(), time)
            .map_err(|cause| args.fault(cause))?;
        outcome.distribution = Some(after.probabilities.to_vec());
        outcome.distribution_error_bound = Some(after.error_bound);
    }
    if let Some(to) = &args.to {
        let hitting = generator
            .hitting(&[args.state(chain, to)?])
            .map_err(|cause| args.fault(cause))?;
        outcome
            .notes
            .extend(iterated("The times to the target", hitting.error_bound));
        outcome.time_to_target = Some(hitting.times.to_vec());
    }
    if analyse(args, chain, &generator.classes(), &mut outcome)?
        && let Some(fate) = optional("Absorption is", generator.absorption(), &mut outcome.notes)
    {
        outcome.absorption = Some(ByState::of(
            chain,
            &fate.states,
            fate.probabilities.outer_iter().map(|row| row.to_vec()),
        ));
        outcome.time_to_absorption = Some(ByState::of(chain, &fate.states, fate.times));
        outcome
            .notes
            .extend(iterated("The absorption figures", fate.error_bound));
    }
    let relaxation = generator.relaxation();
    outcome.relaxation =
        Some(optional("The relaxation time is", relaxation, &mut outcome.notes).flatten());
    if args.report.is_some() {
        outcome.notes.push("The heat map shows where each jump leads. The distance to the limit is drawn only in discrete time.".into());
    }
    deliver(args, &outcome, output, || (generator.jump_chain(), None))
}

/// Steps, each with the distance to the limit from the worst start.
type Distances = Option<Vec<(u64, f64)>>;

/// Prints the outcome, and writes any report, with the chain and the distances that are to be `drawn`.
fn deliver(
    args: &Args,
    outcome: &Outcome,
    output: Output,
    drawn: impl FnOnce() -> (TransitionMatrix, Distances),
) -> Result<bool> {
    outcome.notes.iter().for_each(|line| note(line));
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(outcome);
    if let Some(path) = &args.report {
        let (chain, distances) = drawn();
        let page = page::render(&args.file.to_string_lossy(), &chain, outcome, distances);
        std::fs::write(path, page).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    }
    printed.map(|()| true)
}

impl Args {
    /// The distribution that `--from` stands for.
    fn start(&self, chain: &TransitionMatrix) -> Result<Option<Array1<f64>>> {
        let Some(from) = &self.from else {
            return Ok(None);
        };
        let mut start = Array1::zeros(chain.states());
        start[self.state(chain, from)?] = 1.0;
        Ok(Some(start))
    }

    fn check_usage(&self) -> Result<(), Usage> {
        let timed = self.input == Input::Generator;
        let matrix = timed || self.input == Input::Matrix;
        let sequence = matches!(self.input, Input::Sequence | Input::Panel);
        let clashes = [
            (
                self.time.is_some() && !timed,
                "--time needs --input generator; a chain in discrete time takes --steps",
            ),
            (
                self.steps.is_some() && timed,
                "a generator has no steps; use --time",
            ),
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
    if let Some((start, steps)) = args.start(chain)?.zip(args.steps) {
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

/// Adds what is the same in discrete and continuous time, and tells whether there is room for absorption too.
fn analyse(
    args: &Args,
    chain: &TransitionMatrix,
    classes: &[markov::Class],
    outcome: &mut Outcome,
) -> Result<bool> {
    let states = chain.states();
    let notes = &mut outcome.notes;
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
            Method::Auto => chain.stationary().map_err(|cause| args.fault(cause)),
            Method::Gth => (chain.stationary_by_elimination()).map_err(|cause| {
                args.fault(format!(
                    "{cause}; use --method auto, which iterates to a proved bound"
                ))
            }),
            Method::Eigen => (chain.stationary_by_eigenvector())
                .map_err(|cause| args.fault(format!("{cause}; use --method auto"))),
        }?;
        outcome.error_bound = laws
            .iter()
            .filter_map(|law| law.error_bound)
            .reduce(f64::max);
        outcome.stationary = Some(
            laws.iter()
                .map(|law| law.to_vector(states).to_vec())
                .collect(),
        );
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
    Ok(absorption_fits)
}

fn add_mixing(args: &Args, chain: &TransitionMatrix, outcome: &mut Outcome) {
    let notes = &mut outcome.notes;
    let recurrent = outcome.classes.iter().filter(|class| class.recurrent);
    outcome.second_eigenvalue_modulus = if recurrent.map(|class| class.period).eq([Some(1)]) {
        optional("The second eigenvalue is", chain.spectrum(), notes).map(|it| it.second_modulus)
    } else {
        Some(1.0)
    };
    if chain.states() <= QUICK_MIXING_STATES || args.report.is_some() {
        outcome.mixing_time =
            optional("The mixing time is", chain.mixing_time(0.25), notes).flatten();
    } else {
        notes.push(format!(
            "The mixing time is left out beyond {QUICK_MIXING_STATES} states, except with --report."
        ));
    }
}

/// The distance to the limit over several mixing times.
fn distances(chain: &TransitionMatrix, outcome: &mut Outcome) -> Distances {
    let until = outcome.mixing_time.unwrap_or(0).saturating_mul(6).max(10);
    optional(
        "The distance to the limit is",
        chain.distance_to_limit(until),
        &mut outcome.notes,
    )
}
