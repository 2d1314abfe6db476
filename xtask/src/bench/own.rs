//! A user's own models: the gradient, a whole fit, and a tall table.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use diagnostics::Summary;
use inference::Options;
use mc_core::{Draws, Gradient, Pulls, Stream};
use mcmc::laws::{bernoulli_logit, normal};
use mcmc::{Matrix, Model};
use ndarray::{Array3, Axis};
use serde::Deserialize;
use serde_json::json;

use super::harness::{Comparison, data_file, duration, fastest, logistic_data, peer};
use super::own_models::{Own, load};
use super::stan::{ESS, StanRun, least_ess};
use crate::accuracy::{Gap, Moments};
use crate::validate::program::Program;

const TUNED: [&str; 8] = [
    "schools",
    "slopes",
    "items",
    "student",
    "mixture",
    "volatility",
    "process",
    "predators",
];
const OTHERS: [&str; 3] = ["hidden", "epidemic", "factors"];
const FITTED: [&str; 3] = ["slopes", "items", "volatility"];

fn prepare(name: &str) -> Result<(Own, PathBuf)> {
    let ((model, data), path) = (load(name)?, data_file(&format!("own-{name}.json"))?);
    std::fs::write(&path, data.to_string())?;
    Ok((model, path))
}

fn geometric_mean(pairs: &[[f64; 2]]) -> Comparison {
    let [ours, peer] = [0, 1].map(|side| {
        (pairs.iter().map(|pair| pair[side].ln()).sum::<f64>() / pairs.len() as f64).exp()
    });
    Comparison::Seconds { ours, peer }
}

#[derive(Deserialize)]
struct Evaluation {
    seconds: f64,
    gradient: Vec<f64>,
}

#[derive(Deserialize)]
struct Evaluations {
    stan: Evaluation,
    jax: Option<Evaluation>,
}

/// Our time, in the coordinates that NUTS would begin with. For a pooled parameter those are the non-centred ones.
fn our_gradient(model: &Own, point: &[f64]) -> Result<Evaluation> {
    let (mut gradient, zeros) = (point.to_vec(), vec![0.0; model.parameters().value_count()]);
    let pulls = Pulls {
        precisions: zeros.clone(),
        targets: zeros,
    };
    let mut once = || match model.hierarchy() {
        Some(hierarchy) => {
            hierarchy.log_density_and_gradient(&pulls, black_box(point), &mut gradient)
        }
        None => model.log_density_and_gradient(black_box(point), &mut gradient),
    };
    // The least of sixty short turns, as for Stan.
    let (calls, mut seconds) = ((0.005 / fastest(|| Ok(once()))?.0).ceil(), f64::INFINITY);
    for _ in 0..12 {
        seconds = seconds.min(fastest(|| Ok((0..calls as u64).map(|_| once()).sum::<f64>()))?.0);
    }
    Ok(Evaluation {
        seconds: seconds / calls,
        gradient,
    })
}

fn gradients(names: &[&str]) -> Result<Comparison> {
    let (mut pairs, mut slower) = (Vec::new(), Vec::new());
    for &name in names {
        let ((model, path), mut rng) = (prepare(name)?, Stream::new(1, 0));
        let point: Vec<f64> = (0..model.parameters().dimension())
            .map(|_| 0.6 * (rng.uniform() - 0.5))
            .collect();
        let ours = our_gradient(&model, &point)?;
        let Evaluations { stan, jax } = peer(
            "own",
            "gradient",
            json!({"name": name, "data": path, "point": point}),
        )?;
        for theirs in [&stan].into_iter().chain(&jax) {
            let agree = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * (1.0 + a.abs());
            ensure!(
                theirs.gradient.len() == point.len()
                    && ours.gradient.iter().zip(&theirs.gradient).all(agree),
                "the gradients of {name} differ"
            );
        }
        let jax = jax.map(|jax| jax.seconds);
        eprintln!(
            "{name}: {}; Stan {}; JAX {}",
            duration(ours.seconds),
            duration(stan.seconds),
            jax.map_or("not run".into(), duration)
        );
        pairs.push([ours.seconds, stan.seconds.min(jax.unwrap_or(f64::INFINITY))]);
        slower.extend((ours.seconds > stan.seconds).then_some(name));
    }
    ensure!(slower.is_empty(), "slower than Stan: {}", slower.join(", "));
    Ok(geometric_mean(&pairs))
}

pub(super) fn gradient() -> Result<Comparison> {
    gradients(&TUNED)
}

pub(super) fn other_gradients() -> Result<Comparison> {
    gradients(&OTHERS)
}

pub(super) fn fit() -> Result<Comparison> {
    let mut pairs = Vec::new();
    for name in FITTED {
        let ((model, path), began) = (prepare(name)?, Instant::now());
        let fit = inference::fit(&model, Options::new(1))?;
        // A fit stops by its bulk ESS, so its sampling is scaled up to the tail's, as Stan's is.
        let ours = began.elapsed().as_secs_f64()
            + fit.seconds.sampling * (ESS / least_ess(&fit.summary) - 1.0).max(0.0);
        ensure!(
            fit.summary.verdict.ok,
            "{name}: {:?}",
            fit.summary.verdict.problems
        );
        let out = path.with_extension("npy");
        let run: StanRun = peer(
            "own",
            "fit",
            json!({"name": name, "data": path, "out": out}),
        )?;
        let theirs = diagnostics::summarize(&Draws::from_array(
            ndarray_npy::read_npy::<_, Array3<f64>>(&out)?.view(),
        )?);
        // Both sides begin with two parameters that they write alike.
        let first_two = |summary: &Summary| {
            let mut shared = summary.clone();
            shared.parameters.truncate(2);
            Moments::of(&shared)
        };
        let gap = Gap::between(&first_two(&fit.summary)?, &first_two(&theirs)?);
        ensure!(
            gap.is_within_tolerance(),
            "the answers of {name} differ: {gap}"
        );
        let peer = run.seconds_to_ess(&theirs);
        eprintln!(
            "{name}: {}; Stan {}, from an ESS of {:.0} in {}",
            duration(ours),
            duration(peer),
            least_ess(&theirs),
            duration(run.seconds)
        );
        pairs.push([ours, peer]);
    }
    Ok(geometric_mean(&pairs))
}

/// Both sides read the table from its file.
pub(super) fn tall() -> Result<Comparison> {
    const COLUMNS: usize = 20;
    let (program, (_, path)) = (Program::build(false)?, logistic_data(500_000, COLUMNS)?);
    let arguments = format!(
        "fit {} --family logistic --response V1 --no-intercept --prior-sd 3 --seed 1",
        path.display()
    );
    let (peer, theirs) = fastest(|| program.judged(crate::process::root(), &arguments))?;
    let (ours, fit) = fastest(|| {
        let table = formats::read_table(&path, &Default::default())?;
        let (mut model, design) = (
            Model::builder(),
            Matrix::dense(table.values().split_at(Axis(1), 1).1),
        );
        let slopes = model.vector("slopes", COLUMNS, normal(0.0, 3.0));
        model.observe("y", table.values().column(0), move |x, rows| {
            bernoulli_logit(rows.of(&design).dot(&x[slopes]))
        });
        Ok(inference::fit(&model.build()?, Options::new(1))?)
    })?;
    ensure!(
        fit.summary.verdict.ok,
        "the verdict has problems: {:?}",
        fit.summary.verdict.problems
    );
    let gap = Gap::between(
        &Moments::of(&fit.summary)?,
        &Moments::of(&serde_json::from_value(theirs)?)?,
    );
    ensure!(gap.is_within_tolerance(), "the answers differ: {gap}");
    Ok(Comparison::Seconds { ours, peer })
}
