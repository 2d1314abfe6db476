//! A finished fit: as text, as JSON, as a web page, and in a run folder.

use std::fmt;
use std::path::Path;

use diagnostics::Summary;
use formats::{RunFolder, RunHeader};
use mc_core::{Bias, Draws};
use ndarray::{Array3, Axis};
use ndarray_npy::WriteNpyExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Sampler};

/// The settings that a fit ran with, given or chosen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// Steps of warm-up in each chain.
    pub warmup: u64,
    /// Steps for each kept draw.
    pub thin: u64,
    /// The step size, unless each chain tuned its own.
    pub step_size: Option<f64>,
    /// Rows in a minibatch.
    pub batch_size: Option<usize>,
}

/// Where a fit's time went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seconds {
    /// On reading the data and making the model.
    pub read: f64,
    /// On the mode, tuning, attempts that were dropped, and warm-up.
    pub warmup: f64,
    /// On sampling and judging.
    pub sampling: f64,
}

/// A further result of a fit, such as a score on held-out rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Its key in the JSON.
    pub key: String,
    /// Its value there.
    pub value: Value,
    /// The same in a sentence, if it is printed and reported too.
    pub text: Option<String>,
}

/// A posterior with its errors. Read `summary.verdict` before trusting the numbers.
///
/// It displays as the program prints it, and serialises as `summary.json`, without the draws.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The sampler that ran.
    pub sampler: Sampler,
    /// The seed.
    pub seed: u64,
    /// The model's rows.
    pub rows: usize,
    /// The sampler's settings.
    pub tuning: Tuning,
    /// The draws, named and in the model's own units.
    pub draws: Draws,
    /// Estimates, Monte Carlo errors and the verdict.
    pub summary: Summary,
    /// How many of its last rows are details, such as the effects of levels, which the text and the report leave out.
    pub details: usize,
    /// If the summary has more rows than `draws` has columns: a few evenly spaced draws of them all.
    pub thinned: Option<Draws>,
    /// The report's heading.
    pub title: String,
    /// Labelled values that the report shows first, such as the model.
    pub facts: Vec<(String, String)>,
    /// What was decided in making the model, such as its priors.
    pub model_notes: Vec<String>,
    /// What came to light in fitting, and why the sampler was chosen.
    pub notes: Vec<String>,
    /// Further results.
    pub findings: Vec<Finding>,
    /// The model against its data, once it has been [checked](Self::check).
    pub checks: Vec<report::Check>,
    /// Row likelihoods or gradients evaluated, tuning and warm-up included.
    pub rows_visited: u64,
    /// Where the time went.
    pub seconds: Seconds,
}

/// The keys of `summary.json`, in their order.
#[derive(Serialize, Deserialize)]
struct Stored {
    sampler: Sampler,
    seed: u64,
    rows: usize,
    chains: usize,
    draws: usize,
    #[serde(flatten)]
    tuning: Tuning,
    rows_visited: u64,
    seconds: Seconds,
    notes: Vec<String>,
    bias: Option<Bias>,
    #[serde(default, skip_serializing_if = "is_zero")]
    details: usize,
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    findings: Map<String, Value>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Serialize for Fit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Stored {
            sampler: self.sampler,
            seed: self.seed,
            rows: self.rows,
            chains: self.draws.chains().len(),
            draws: self.draws.draws_per_chain(),
            tuning: self.tuning,
            rows_visited: self.rows_visited,
            seconds: self.seconds,
            notes: self.all_notes(),
            bias: self.draws.facts.bias.clone(),
            details: self.details,
            summary: self.summary.clone(),
            findings: (self.findings.iter())
                .map(|each| (each.key.clone(), each.value.clone()))
                .collect(),
        };
        stored.serialize(serializer)
    }
}

impl Fit {
    /// Reads the finished run in the folder `path`, whichever release wrote it.
    ///
    /// # Errors
    /// If the run is unfinished, or its summary or a chain's file is damaged. The error names the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = path.join(RunFolder::SUMMARY);
        if !file.exists() {
            return Err(Error::Unfinished(path.display().to_string()));
        }
        let stored: Stored = crate::record::read_json(&file)?;
        let read = formats::read_draws(&[path], &Default::default());
        let mut draws = read.map_err(|cause| Error::damaged(path, cause))?.draws;
        for (chain, values) in (1..).zip(draws.chains()) {
            if values.nrows() != stored.draws {
                let cause = format!(
                    "it has {} of the run's {} draws",
                    values.nrows(),
                    stored.draws
                );
                return Err(Error::damaged(
                    &path.join(RunFolder::chain_name(chain)),
                    cause,
                ));
            }
        }
        draws.facts.bias = stored.bias;
        let has_thinned = stored.summary.parameters.len() > draws.names().len();
        let thinned = has_thinned
            .then(|| read_thinned(&path.join(RunFolder::THINNED), &stored.summary))
            .transpose()?;
        let finding = |(key, value)| Finding {
            key,
            value,
            text: None,
        };
        Ok(Self {
            sampler: stored.sampler,
            seed: stored.seed,
            rows: stored.rows,
            tuning: stored.tuning,
            draws,
            details: stored.details.min(stored.summary.parameters.len()),
            thinned,
            summary: stored.summary,
            title: "Fit".into(),
            facts: Vec::new(),
            model_notes: Vec::new(),
            notes: stored.notes,
            findings: stored.findings.into_iter().map(finding).collect(),
            checks: Vec::new(),
            rows_visited: stored.rows_visited,
            seconds: stored.seconds,
        })
    }

    /// Writes the draws, the report and the summary to `folder`, and so finishes its run.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, folder: &RunFolder) -> Result<(), Error> {
        let header = RunHeader {
            sampler: self.sampler.name().into(),
            seed: self.seed,
            warmup: self.tuning.warmup,
            thin: self.tuning.thin,
            ended: true,
        };
        folder.write_draws(&self.draws, &header)?;
        if let Some(thinned) = &self.thinned {
            folder.write_with(RunFolder::THINNED, |file| {
                let chains = Vec::from_iter(thinned.chains().iter().map(|chain| chain.view()));
                let array = ndarray::stack(Axis(0), &chains).map_err(std::io::Error::other)?;
                array
                    .write_npy(std::io::BufWriter::new(file))
                    .map_err(std::io::Error::other)
            })?;
        }
        folder.write_text(RunFolder::REPORT, &self.report())?;
        Ok(folder.finish(self)?)
    }

    /// The report, as one HTML page: the verdict, the answers, any checks, every note and finding, and the chains.
    ///
    /// # Panics
    /// If the draws or the summary have been replaced, so that they name different parameters.
    pub fn report(&self) -> String {
        // Details are shown if they may be what is wrong.
        let count = if self.summary.verdict.ok {
            self.leading()
        } else {
            self.draws.names().len()
        };
        let part = (self.details > 0).then(|| leading_draws(&self.draws, count));
        let mut summary = self.summary.leading(count);
        // The page's words and plots are of 90% intervals.
        summary
            .parameters
            .iter_mut()
            .for_each(|row| row.interval = None);
        let mut page =
            report::Page::new(&self.title, part.as_ref().unwrap_or(&self.draws), &summary);
        let own = [
            ("Sampler", self.sampler.name().into()),
            ("Rows", self.rows.to_string()),
            ("Chains", self.draws.chains().len().to_string()),
            ("Draws per chain", self.draws.draws_per_chain().to_string()),
            ("Seed", self.seed.to_string()),
        ];
        let own = own
            .into_iter()
            .filter(|(name, _)| *name != "Rows" || self.rows > 0);
        page.facts = self
            .facts
            .iter()
            .cloned()
            .chain(own.map(|(name, value)| (name.into(), value)))
            .collect();
        page.checks = &self.checks;
        page.details = &self.summary.parameters[summary.parameters.len()..];
        page.notes = self.all_notes();
        page.notes.extend(
            self.describe_bias()
                .into_iter()
                .chain(self.sentences().cloned()),
        );
        page.render().expect("the summary is that of the draws")
    }

    /// Draws of every row of the summary: `draws`, unless some rows were too many to keep at every draw.
    pub fn joint_draws(&self) -> &Draws {
        self.thinned.as_ref().unwrap_or(&self.draws)
    }

    /// Gives each row of the summary the central interval of the probability `level`, which the text then shows.
    pub fn set_level(&mut self, level: f64) {
        let sources = Vec::from_iter([&self.draws].into_iter().chain(&self.thinned));
        self.summary.set_level(level, &sources);
    }

    /// The rows of the summary that are no details.
    fn leading(&self) -> usize {
        self.summary.parameters.len().saturating_sub(self.details)
    }

    fn all_notes(&self) -> Vec<String> {
        [&self.model_notes[..], &self.notes].concat()
    }

    fn sentences(&self) -> impl Iterator<Item = &String> {
        self.findings
            .iter()
            .filter_map(|finding| finding.text.as_ref())
    }

    fn describe_bias(&self) -> Option<String> {
        let bias = self.draws.facts.bias.as_ref()?;
        let mut line = format!(
            "Step size {:.2e}, batches of {} rows.",
            self.tuning.step_size?, self.tuning.batch_size?
        );
        if !bias.mean.is_empty() {
            let largest = |biases: &[f64]| {
                biases
                    .iter()
                    .fold(0.0, |most: f64, bias| most.max(bias.abs()))
            };
            let (mean, sd) = (largest(&bias.mean), 100.0 * largest(&bias.sd));
            line +=
                &format!(" Estimated bias: up to {mean:.3} sd in a mean and {sd:.1}% in an sd.");
        }
        Some(line)
    }
}

fn read_thinned(file: &Path, summary: &Summary) -> Result<Draws, Error> {
    let array: Array3<f64> =
        ndarray_npy::read_npy(file).map_err(|cause| Error::damaged(file, cause))?;
    let names = summary.parameters.iter().map(|row| row.name.clone());
    Draws::new(
        names,
        array.outer_iter().map(|chain| chain.to_owned()).collect(),
    )
    .map_err(|cause| Error::damaged(file, cause))
}

/// The first `count` columns of `draws`.
pub(crate) fn leading_draws(draws: &Draws, count: usize) -> Draws {
    let chains = draws
        .chains()
        .iter()
        .map(|chain| chain.view().split_at(Axis(1), count).0.to_owned());
    let statistics = draws.statistics();
    let part = Draws::new(&draws.names()[..count], chains.collect());
    let part = part
        .and_then(|part| part.with_statistics(statistics.names(), statistics.chains().to_vec()));
    let mut part = part.expect("a part of sound draws is sound");
    part.facts = draws.facts.clone();
    part
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.sampler.name())?;
        if self.rows > 0 {
            write!(f, " on {} rows", self.rows)?;
        }
        let (chains, draws) = (self.draws.chains().len(), self.draws.draws_per_chain());
        let seconds = self.seconds.read + self.seconds.warmup + self.seconds.sampling;
        writeln!(
            f,
            ": {chains} × {draws} draws, thinned by {}, seed {}, {seconds:.2} s",
            self.tuning.thin, self.seed
        )?;
        if let Some(line) = self.describe_bias() {
            writeln!(f, "{line}")?;
        }
        write!(f, "\n{}", self.summary.leading(self.leading()))?;
        if let Some(first) = self.summary.parameters.get(self.leading()) {
            let (count, name) = (self.details, diagnostics::printable(&first.name));
            write!(
                f,
                "\nIt also covers {count} effects, such as {name}, which are left out here. The JSON has them all."
            )?;
        }
        self.sentences()
            .try_for_each(|sentence| write!(f, "\n\n{sentence}"))
    }
}
