//! The cost of one step or effective draw of a sampler, and of one normal draw.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use diagnostics::{Draws, ParameterSummary, Summary, summarize};
use langevin::{Laplace, Posterior};
use mc_core::rand::{RngExt, SeedableRng};
use mc_core::{Fold, Kernel, Moments, Run, Settings, Start, Stream, rand_distr};
use mcmc::{Metropolis, RandomWalk};
use models::{Design, GaussianPrior, Glm, Logistic, Scaling, Simulated};
use serde::Deserialize;
use serde_json::json;

use super::harness::{Comparison, data_file, fastest, logistic_data, peer};
use crate::validate::program::Program;

/// The draws that a timed run of SGLD keeps. The peer keeps only their sums.
const KEPT_DRAWS: u64 = 500;

/// A timed chain, with the mean and sd of each coordinate.
#[derive(Deserialize)]
struct Timed {
    seconds: f64,
    mean: Vec<f64>,
    sd: Vec<f64>,
}

/// Runs one chain through the driver, summing draws and their squares as the peer does.
fn time_steps<T: Sync, K>(target: &T, kernel: &K, start: &[f64], steps: u64) -> Result<Timed>
where
    K: Kernel<T, State = [f64]> + Clone + Send,
{
    let zeros = vec![0.0; start.len()];
    let sums = Fold::new((zeros.clone(), zeros), |(sums, squares), x: &[f64]| {
        for (((sum, square), x), origin) in sums.iter_mut().zip(squares).zip(x).zip(start) {
            *sum += x - origin;
            *square += (x - origin) * (x - origin);
        }
    });
    let settings = Settings::new(1).chains(1).warmup(0).draws(steps);
    let (seconds, (sums, squares)) = fastest(|| {
        let mut run = Run::new(
            target,
            kernel.clone(),
            Start::at(start),
            sums.clone(),
            settings,
        )?;
        run.finish()?;
        Ok(run.into_observers().remove(0).value)
    })?;
    let n = steps as f64;
    let mean = sums
        .iter()
        .zip(start)
        .map(|(sum, origin)| origin + sum / n)
        .collect();
    let sd = sums
        .iter()
        .zip(squares)
        .map(|(sum, square)| (square / n - (sum / n).powi(2)).sqrt());
    Ok(Timed {
        seconds,
        mean,
        sd: sd.collect(),
    })
}

/// Compares the times of a step, if the chains agree: over the coordinates, means within 0.15 sd and
/// sds within 10% in root mean square.
fn compare(ours: &Timed, theirs: &Timed, steps: u64) -> Result<Comparison> {
    let typical = |gap: &dyn Fn(usize) -> f64| {
        ((0..ours.sd.len())
            .map(|j| (gap(j) / theirs.sd[j]).powi(2))
            .sum::<f64>()
            / ours.sd.len() as f64)
            .sqrt()
    };
    let (means, sds) = (
        typical(&|j| ours.mean[j] - theirs.mean[j]),
        typical(&|j| ours.sd[j] - theirs.sd[j]),
    );
    ensure!(
        means < 0.15 && sds < 0.1,
        "the answers differ: means by {means:.2} sd, sds by {sds:.2}"
    );
    Ok(Comparison::Seconds {
        ours: ours.seconds / steps as f64,
        peer: theirs.seconds / steps as f64,
    })
}

/// No intercept, and the prior N(0, 10 I).
fn logistic_model(data: &Simulated) -> Result<Glm> {
    let (design, scaling) = (
        Design::new(data.predictors.view())?,
        Scaling::none(data.coefficients.len(), false),
    );
    Ok(Glm::new(
        Logistic,
        design,
        data.responses.clone(),
        scaling,
        GaussianPrior::Raw(10.0_f64.sqrt()),
    )?)
}

fn sgld(rows: usize, columns: usize, batch: usize, steps: u64) -> Result<Comparison> {
    let (data, table) = logistic_data(rows, columns)?;
    let model = logistic_model(&data)?;
    let start = Laplace::find(&model, &vec![0.0; columns])?.mode;
    // Large enough that both chains mix well within the run, so their answers can be compared.
    let step_size = 1.0 / rows as f64;
    let (program, thin) = (Program::build(false)?, steps / KEPT_DRAWS);
    let command = format!(
        "fit {} --family logistic --response V1 --no-intercept --prior-sd {} --sampler sgld --gradient plain --precondition none --step-size {step_size} --batch-size {batch} --chains 1 --warmup {steps} --draws {KEPT_DRAWS} --thin {thin} --seed 1",
        table.display(),
        10_f64.sqrt()
    );
    let mut ours = Timed {
        seconds: f64::INFINITY,
        mean: Vec::new(),
        sd: Vec::new(),
    };
    fastest(|| {
        let fit = program.judged(crate::process::root(), &command)?;
        ensure!(fit["bias"].is_object(), "the bias was not estimated");
        let figures = |key: &str| {
            fit["parameters"]
                .as_array()?
                .iter()
                .map(|row| row[key].as_f64())
                .collect::<Option<Vec<_>>>()
        };
        (ours.mean, ours.sd) = figures("mean")
            .zip(figures("sd"))
            .context("a parameter has no sd")?;
        ours.seconds = ours.seconds.min(
            fit["seconds"]["sampling"]
                .as_f64()
                .context("there is no time")?,
        );
        Ok(())
    })?;
    let arguments = json!({"table": table, "start": start, "batch": batch, "step_size": step_size, "steps": steps});
    compare(&ours, &peer("samplers", "sgld", arguments)?, steps)
}

pub(super) fn sgld_paper() -> Result<Comparison> {
    sgld(100_000, 10, 1000, 10_000)
}

pub(super) fn sgld_wide() -> Result<Comparison> {
    sgld(1_000_000, 50, 1000, 10_000)
}

pub(super) fn sgld_small() -> Result<Comparison> {
    sgld(1_000_000, 50, 32, 50_000)
}

pub(super) fn random_walk() -> Result<Comparison> {
    let (dimension, steps) = (10, 500_000);
    let scale = RandomWalk::best_scale(dimension);
    let normal = |x: &[f64]| -0.5 * x.iter().map(|x| x * x).sum::<f64>();
    let start = black_box(vec![0.0; dimension]);
    let ours = time_steps(
        &normal,
        &Metropolis::new(RandomWalk::new(scale)),
        &start,
        steps,
    )?;
    let arguments = json!({"dimension": dimension, "scale": scale, "steps": steps});
    compare(&ours, &peer("samplers", "random_walk", arguments)?, steps)
}

pub(super) fn normals() -> Result<Comparison> {
    const FILLS: usize = 10_000;
    let time = |fill: &mut dyn FnMut(&mut [f64])| {
        let mut buffer = vec![0.0; 4096];
        let (seconds, ()) = fastest(|| {
            (0..FILLS).for_each(|_| fill(black_box(&mut buffer)));
            Ok(())
        })?;
        let variance = buffer.iter().copied().collect::<Moments>().variance()?;
        ensure!(
            (variance.value - 1.0).abs() < 5.0 * variance.standard_error,
            "the variance is {variance}"
        );
        Ok(seconds / (FILLS * buffer.len()) as f64)
    };
    let (mut stream, mut xoshiro) = (
        Stream::new(1, 0),
        rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1),
    );
    Ok(Comparison::Seconds {
        ours: time(&mut |buffer| stream.fill_normal(buffer))?,
        peer: time(&mut |buffer| {
            // A local copy can stay in registers.
            let mut local = xoshiro.clone();
            buffer.fill_with(|| local.sample(rand_distr::StandardNormal));
            xoshiro = local;
        })?,
    })
}

/// Four chains of 1000 draws after the default warm-up, on 1000 rows by 25 columns.
fn nuts_run(data: &Simulated) -> Result<(f64, Summary)> {
    let model = logistic_model(data)?;
    let start = || Start::dispersed(data.coefficients.len());
    let (seconds, draws) = fastest(|| {
        Ok(mc_core::sample(
            &Posterior(&model),
            mcmc::nuts(),
            start(),
            Settings::new(1),
        )?)
    })?;
    Ok((seconds, summarize(&draws)))
}

pub(super) fn nuts_seconds() -> Result<f64> {
    Ok(nuts_run(&logistic_data(1000, 25)?.0)?.0)
}

/// The time for each effective draw of the worst parameter. One estimator of ESS judges both sides.
pub(super) fn nuts() -> Result<Comparison> {
    let ((data, table), file) = (logistic_data(1000, 25)?, data_file("nuts-draws.npy")?);
    let (our_seconds, ours) = nuts_run(&data)?;
    let peer_seconds: f64 = peer::<serde_json::Value>(
        "samplers",
        "nuts",
        json!({"table": table, "out": file}),
    )?["seconds"]
        .as_f64()
        .context("the peer gave no time")?;
    let theirs = summarize(&Draws::from_array(
        ndarray_npy::read_npy::<_, ndarray::Array3<f64>>(file)?.view(),
    )?);
    let timed = |seconds: f64, summary: &Summary| {
        let column = |pick: fn(&ParameterSummary) -> Option<f64>| {
            summary
                .parameters
                .iter()
                .filter_map(pick)
                .collect::<Vec<_>>()
        };
        let least_ess = column(|row| row.ess_bulk)
            .into_iter()
            .fold(f64::INFINITY, f64::min);
        Timed {
            seconds: seconds / least_ess,
            mean: column(|row| row.mean),
            sd: column(|row| row.sd),
        }
    };
    compare(&timed(our_seconds, &ours), &timed(peer_seconds, &theirs), 1)
}
