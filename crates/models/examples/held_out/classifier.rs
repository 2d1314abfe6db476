//! A network of 100 hidden units, sampled and optimised on four fifths of a table and scored on the rest.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use formats::{TableOptions, read_table};
use langevin::{Kinetic, Minibatch, Minimum, Unadjusted};
use mc_core::{Estimate, Run, Settings, Start, Stream};
use models::{Average, Design, Network};
use ndarray::{Array2, ArrayView2, Axis};

use super::score::{Score, is_held_out, mean, shown};

const HIDDEN: usize = 100;
const PRIOR_SD: f64 = 0.5;
const BATCH: usize = 100;
/// The step size times the square root of the number of rows, as curvature grows with the rows.
const STEP: f64 = 0.4;
const FRICTION: f64 = 2.0;
const WARMUP: u64 = 500;
const DRAWS: u64 = 100;
const THIN: u64 = 15;
const DESCENT_STEPS: usize = 1000;

/// Reads inputs and, from the last column, classes.
pub(crate) fn read(path: &Path, no_header: bool) -> Result<(Array2<f64>, Vec<usize>)> {
    let table = read_table(
        path,
        &TableOptions {
            no_header,
            ..TableOptions::default()
        },
    )?;
    let last = table.names().len().saturating_sub(1);
    (0..=last).try_for_each(|column| table.numeric(column))?;
    let (inputs, classes) = table.values().split_at(Axis(1), last);
    let labels = classes.iter().enumerate().map(|(row, &class)| {
        ensure!(
            class >= 0.0 && class.fract() == 0.0,
            "{}, {}: the class {class} is not one of 0, 1, 2, ...",
            table.source(),
            table.place(row)
        );
        Ok(class as usize)
    });
    Ok((inputs.to_owned(), labels.collect::<Result<_>>()?))
}

pub(crate) struct Study {
    network: Network,
    step_size: f64,
    held_out: Array2<f64>,
    answers: Vec<usize>,
}

pub(crate) struct Sampled {
    pub(crate) accuracy: Score,
    pub(crate) log_loss: Score,
    chains: Vec<Average>,
}

impl Study {
    /// Centres each input, and divides it by half its range, both as in the training rows.
    pub(crate) fn new(inputs: ArrayView2<'_, f64>, labels: &[usize]) -> Result<Self> {
        let (held, kept): (Vec<_>, Vec<_>) = (0..labels.len()).partition(|&row| is_held_out(row));
        let training = inputs.select(Axis(0), &kept);
        let centres = training.mean_axis(Axis(0)).context("there are no rows")?;
        let scales = training.map_axis(Axis(0), |column| {
            let range =
                column.fold(f64::MIN, |a, &b| a.max(b)) - column.fold(f64::MAX, |a, &b| a.min(b));
            if range > 0.0 { 2.0 / range } else { 0.0 }
        });
        let scaled = |rows: Array2<f64>| (rows - &centres) * &scales;
        let labels_of = |rows: &[usize]| rows.iter().map(|&row| labels[row]).collect();
        let network = Network::new(
            Design::new(scaled(training).view())?,
            labels_of(&kept),
            HIDDEN,
            PRIOR_SD,
        )?;
        ensure!(
            labels.iter().all(|&label| label < network.classes()),
            "the last class occurs only in held-out rows"
        );
        Ok(Self {
            network,
            step_size: STEP / (kept.len().max(1000) as f64).sqrt(),
            held_out: scaled(inputs.select(Axis(0), &held)),
            answers: labels_of(&held),
        })
    }

    fn rows<'a>(&'a self, chances: &'a [f64]) -> impl Iterator<Item = (&'a [f64], &'a usize)> {
        chances.chunks(self.network.classes()).zip(&self.answers)
    }

    fn accuracy(&self, chances: &[f64]) -> Result<Estimate> {
        mean(self.rows(chances).map(|(row, &answer)| {
            f64::from(row.iter().filter(|&&other| other >= row[answer]).count() == 1)
        }))
    }

    fn losses<'a>(&'a self, chances: &'a [f64]) -> impl Iterator<Item = f64> {
        self.rows(chances).map(|(row, &answer)| -row[answer].ln())
    }

    /// Four chains of kinetic Langevin steps, each step cut into `parts`.
    pub(crate) fn sample(&self, parts: u64) -> Result<Sampled> {
        let network = &self.network;
        let kernel = Unadjusted::new(
            Kinetic::new(FRICTION),
            Minibatch::new(BATCH),
            self.step_size / parts as f64,
        )
        // The weights' bias would say nothing of the predictions'.
        .without_bias_estimate();
        let average = Average::of(self.answers.len() * network.classes(), |theta, out| {
            network.predict(theta, self.held_out.view(), out)
        });
        let settings = Settings::new(parts)
            .warmup(WARMUP * parts)
            .draws(DRAWS)
            .thin(THIN * parts);
        let mut run = Run::new(
            network,
            kernel,
            Start::random(|rng| network.start(rng)),
            average,
            settings,
        )?;
        run.finish()?;
        let chains: Vec<_> = run.observers().map(|chain| chain.value.clone()).collect();
        Ok(Sampled {
            accuracy: Score::of(&chains, |chances| self.accuracy(chances))?,
            log_loss: Score::of(&chains, |chances| mean(self.losses(chances)))?,
            chains,
        })
    }

    /// Describes the single best-fitting network, and compares it row by row with `sampled`.
    pub(crate) fn against_map(&self, sampled: &Sampled) -> Result<String> {
        let start = self.network.start(&mut Stream::new(1, 0));
        let best = Minimum::find(&self.network, &start, 0.01, DESCENT_STEPS)?;
        let mut chances = vec![0.0; self.answers.len() * self.network.classes()];
        self.network
            .predict(&best.theta, self.held_out.view(), &mut chances);
        let gap = Score::of(&sampled.chains, |averaged| {
            mean(
                self.losses(averaged)
                    .zip(self.losses(&chances))
                    .map(|(averaged, single)| averaged - single),
            )
        })?;
        Ok(format!(
            "MAP (gradient norm {:.3}): accuracy {}, log-loss {}; averaged less MAP log-loss {gap}",
            best.gradient_norm,
            shown(&self.accuracy(&chances)?),
            shown(&mean(self.losses(&chances))?)
        ))
    }
}
