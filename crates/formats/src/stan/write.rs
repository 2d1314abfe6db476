//! Writing draws so that CmdStan, CmdStanPy, CmdStanR, RStan and ArviZ all open them.
//!
//! Between them, those readers insist on some of NUTS's statistics, a model's name, a version of Stan,
//! a metric, a depth, a warm-up, a step size and the elapsed time. Where a run has no such thing, the
//! file says `nan` or gives a value that raises no alarm.

use std::io::{self, BufWriter, Write};

use mc_core::{Bias, Draws, Statistic};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::names::{Headings, identifier};
use crate::percent::encode_name;

/// The keys of the comments that are this project's own.
pub(crate) mod key {
    pub(crate) const VERSION: &str = "ergodic_version";
    pub(crate) const ENDED: &str = "ergodic_ended";
    pub(crate) const BIAS: &str = "ergodic_bias";
    pub(crate) const FILLERS: &str = "ergodic_fillers";
    pub(crate) const WARMUP: &str = "ergodic_warmup";
    pub(crate) const NAMES: &str = "ergodic_names";
}

/// The file from which CmdStanPy 2 takes a run's settings.
pub(crate) const CONFIG: &str = "chain-1_config.json";
/// The release of Stan whose layout the files have.
const STAN_VERSION: [u32; 3] = [2, 35, 0];
const MODEL: &str = "ergodic";
/// Stands for no limit on the depth. R's integers go no higher.
pub(crate) const NO_DEPTH: u32 = i32::MAX as u32;
/// The statistics that every file has, each with what fills its column if the sampler gave none.
const REQUIRED: [(Statistic, f64); 4] = [
    (Statistic::LogDensity, f64::NAN),
    (Statistic::TreeDepth, 0.0),
    (Statistic::Divergent, 0.0),
    (Statistic::Energy, f64::NAN),
];

/// What the comments of a Stan CSV file say about the run, beside the bias in [`Draws::facts`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunHeader {
    /// The sampler that ran.
    pub sampler: String,
    /// The seed of the run.
    pub seed: u64,
    /// The steps of warm-up, which are not in the file.
    pub warmup: u64,
    /// The steps from one draw to the next.
    pub thin: u64,
    /// Whether these are all the run's draws. False while it is going, and more may be appended.
    pub ended: bool,
}

impl RunHeader {
    /// The steps after warm-up that leave this many `draws`.
    fn steps(&self, draws: usize) -> u64 {
        (draws as u64).saturating_mul(self.thin.max(1))
    }
}

fn max_depth(draws: &Draws) -> u32 {
    draws.facts.max_tree_depth.unwrap_or(NO_DEPTH)
}

/// Where a statistic's column comes from.
#[derive(Clone, Copy)]
enum Origin {
    Column(usize),
    Filler(f64),
}

/// The statistics in a file of `draws`: `lp__` first, then the sampler's others, then fillers.
fn statistics(draws: &Draws) -> Vec<(&str, Origin)> {
    let names = draws.statistics().names();
    let own = names
        .iter()
        .zip(0..)
        .map(|(name, column)| (name.as_str(), Origin::Column(column)));
    let lacking = REQUIRED
        .into_iter()
        .filter(|(wanted, _)| !names.iter().any(|name| name == wanted.name()));
    let mut all: Vec<_> = own
        .chain(lacking.map(|(wanted, filler)| (wanted.name(), Origin::Filler(filler))))
        .collect();
    all.sort_by_key(|(name, _)| *name != Statistic::LogDensity.name());
    all
}

/// Writes chain number `chain`, counted from 0: `lp__`, the sampler's other statistics, and the
/// parameters. Numbers have the fewest digits that read back to the same bits.
///
/// A name that Stan would not accept is replaced, `site[b]` by `site_b`. The comments keep the
/// original, which [`read_draws`](crate::read_draws) restores, as it does the bias.
///
/// # Errors
/// If there is no such chain, or `writer` fails.
pub fn write_stan_csv(
    writer: impl Write,
    draws: &Draws,
    chain: usize,
    header: &RunHeader,
) -> io::Result<()> {
    let Some(parameters) = draws.chains().get(chain) else {
        let problem = format!(
            "there is no chain of index {chain} among {}",
            draws.chains().len()
        );
        return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
    };
    let mut out = BufWriter::with_capacity(1 << 16, writer);
    let headings = Headings::of(draws.names());
    writeln!(out, "# {} = {}", key::VERSION, env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "# {} = {}", key::ENDED, header.ended)?;
    if let Some(bias) = &draws.facts.bias {
        writeln!(out, "# {} = {}", key::BIAS, bias_as_json(bias)?)?;
    }
    if !headings.renamed.is_empty() {
        writeln!(out, "# {} = {}", key::NAMES, headings.renamed.join(" "))?;
    }
    let statistics = statistics(draws);
    let fillers = statistics
        .iter()
        .filter(|(_, origin)| matches!(origin, Origin::Filler(_)));
    let fillers: Vec<_> = fillers.map(|(name, _)| *name).collect();
    if !fillers.is_empty() {
        writeln!(out, "# {} = {}", key::FILLERS, fillers.join(" "))?;
    }
    writeln!(out, "# {} = {}", key::WARMUP, header.warmup)?;
    for (part, number) in ["major", "minor", "patch"].into_iter().zip(STAN_VERSION) {
        writeln!(out, "# stan_version_{part} = {number}")?;
    }
    writeln!(out, "# model = {MODEL}")?;
    writeln!(out, "# method = sample")?;
    writeln!(out, "# algorithm = {}", encode_name(&header.sampler))?;
    writeln!(out, "# num_samples = {}", header.steps(parameters.nrows()))?;
    writeln!(out, "# num_warmup = {}", header.warmup.max(1))?;
    writeln!(out, "# save_warmup = 0")?;
    writeln!(out, "# thin = {}", header.thin.max(1))?;
    writeln!(out, "# max_depth = {}", max_depth(draws))?;
    writeln!(out, "# metric = unit_e")?;
    writeln!(out, "# id = {}", chain + 1)?;
    writeln!(out, "# seed = {}", header.seed)?;

    let marked =
        |(name, _): &(&str, Origin)| format!("{}__", identifier(name).trim_end_matches('_'));
    let columns: Vec<_> = statistics
        .iter()
        .map(marked)
        .chain(headings.columns)
        .collect();
    writeln!(out, "{}", columns.join(","))?;
    let step_sizes = draws.statistics().column(Statistic::StepSize.name());
    let step_size = step_sizes.and_then(|all| all[chain].last().copied());
    write!(out, "# Adaptation terminated\n# Step size = ")?;
    write_number(&mut out, step_size.unwrap_or(f64::NAN))?;
    writeln!(out, "\n# The metric is not recorded")?;

    write_rows(&mut out, draws, chain, 0)?;
    if header.ended {
        writeln!(out, "# \n#  Elapsed Time: nan seconds (Warm-up)")?;
        writeln!(out, "#                nan seconds (Sampling)")?;
        writeln!(out, "#                nan seconds (Total)\n# ")?;
    }
    out.flush()
}

/// JSON has no NaN or infinity. A bias with either is as large as one whose check broke down.
fn bias_as_json(bias: &Bias) -> serde_json::Result<String> {
    let figures = [&bias.mean, &bias.mean_error, &bias.sd, &bias.sd_error];
    let finite = figures
        .into_iter()
        .flatten()
        .all(|figure| figure.is_finite());
    let mut bias = bias.clone();
    bias.tolerance = bias.tolerance.min(f64::MAX);
    if !finite {
        bias.merge(&Bias {
            unstable: true,
            ..Bias::default()
        });
    }
    serde_json::to_string(&bias)
}

/// Writes the draws of `chain` from the `first` on, and flushes.
pub(crate) fn write_rows(
    out: &mut BufWriter<impl Write>,
    draws: &Draws,
    chain: usize,
    first: usize,
) -> io::Result<()> {
    let origins = statistics(draws);
    let rows = draws.statistics().chains()[chain]
        .rows()
        .into_iter()
        .zip(draws.chains()[chain].rows());
    for (statistics, parameters) in rows.skip(first) {
        let statistics = origins.iter().map(|(_, origin)| match *origin {
            Origin::Column(column) => statistics[column],
            Origin::Filler(value) => value,
        });
        for (column, value) in statistics.chain(parameters.iter().copied()).enumerate() {
            if column > 0 {
                out.write_all(b",")?;
            }
            write_number(out, value)?;
        }
        out.write_all(b"\n")?;
    }
    out.flush()
}

fn write_number(out: &mut impl Write, value: f64) -> io::Result<()> {
    if value.is_nan() {
        out.write_all(b"nan")
    } else if value == 0.0 || (1e-5..1e16).contains(&value.abs()) {
        write!(out, "{value}")
    } else {
        write!(out, "{value:e}")
    }
}

/// The contents of [`CONFIG`] for the chains in these `files`.
pub(crate) fn config(draws: &Draws, header: &RunHeader, files: &[String]) -> Value {
    let [major, minor, patch] = STAN_VERSION.map(|number| number.to_string());
    json!({
        "stan_major_version": major,
        "stan_minor_version": minor,
        "stan_patch_version": patch,
        "model_name": MODEL,
        "method": {"value": "sample", "sample": {
            "algorithm": header.sampler,
            "num_samples": header.steps(draws.draws_per_chain()),
            "num_warmup": header.warmup,
            "save_warmup": false,
            "thin": header.thin.max(1),
            "max_depth": max_depth(draws),
            "num_chains": files.len(),
        }},
        "id": 1,
        "random": {"seed": header.seed},
        "output": {"file": files.join(",")},
    })
}
