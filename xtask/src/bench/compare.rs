//! Leave-one-out beside ArviZ, and the evidence of a black box beside dynesty.

use anyhow::{Result, ensure};
use inference::{Assessment, Options};
use mcmc::{BlackBox, Smc};
use ndarray::Axis;
use regression::{Family, Regression, Spec};
use serde::Deserialize;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, logistic_data, peer};
use super::scaling::peak_megabytes;
use crate::evidence::problems::Predators;

const MOST_MEGABYTES: f64 = 100.0;
/// The error in the log evidence that both sides must reach, and our seeds.
const WITHIN: f64 = 0.1;
const SEEDS: u64 = 10;

pub(super) fn loo() -> Result<Comparison> {
    let (_, table) = logistic_data(20_000, 10)?;
    let model = Regression::new(
        formats::read_table(&table, &Default::default())?,
        &Spec::new(Family::Logistic, "V1"),
    )?;
    let fit = model.fit(&Options {
        draws: Some(1000),
        ..Options::new(1)
    })?;
    let (ours, found) = fastest(|| Ok(Assessment::new("logistic", &model, &fit)?.loo))?;
    let megabytes = peak_megabytes()?;
    eprintln!("loo: the whole process took {megabytes:.0} MB at most");
    ensure!(
        megabytes < MOST_MEGABYTES && found.subsample.is_none(),
        "it took too much memory, or not every row"
    );

    let (chains, draws): (Vec<_>, _) = (
        fit.draws
            .chains()
            .iter()
            .map(|chain| chain.view())
            .collect(),
        data_file("loo.npy")?,
    );
    ndarray_npy::write_npy(&draws, &ndarray::stack(Axis(0), &chains)?)?;
    let theirs: Timed<Vec<f64>> = peer("compare", "loo", json!({"table": table, "draws": draws}))?;
    let largest_k = found
        .pareto_k
        .iter()
        .flatten()
        .fold(f64::MIN, |most, k| k.max(most));
    let figures = [found.elpd, found.elpd_error, found.p_loo, largest_k];
    eprintln!(
        "loo: elpd, its error, p_loo and the largest k are {figures:?}, and ArviZ's {:?}",
        theirs.answer
    );
    // The sampler's coordinates have another mean ESS than the coefficients, so the tails differ a little in length.
    let agree = figures
        .iter()
        .zip(&theirs.answer)
        .zip([0.01, 0.01, 0.01, 0.1])
        .all(|((a, b), room)| (a - b).abs() < room);
    ensure!(agree, "the answers differ");
    Ok(Comparison::Seconds {
        ours,
        peer: theirs.seconds,
    })
}

#[derive(Deserialize)]
struct Nested {
    method: String,
    calls: f64,
    log_evidence: f64,
    error: f64,
}

pub(super) fn evidence() -> Result<Comparison> {
    let (data, prior) = (Predators::simulate(), Predators::prior()?);
    let model = BlackBox::new(&prior, |x| data.log_likelihood(x));
    let arguments = json!({
        "observed": data.observed, "priors": Predators::PRIORS, "noise": Predators::NOISE, "steps": Predators::STEPS,
        "within": WITHIN,
    });
    let theirs: Nested = peer("compare", "evidence", arguments)?;
    eprintln!(
        "evidence: dynesty's best is {}, with {:.3} ± {:.3}",
        theirs.method, theirs.log_evidence, theirs.error
    );
    let mut calls = 0.0;
    for seed in 0..SEEDS {
        let found = Smc::new(seed).run(&model)?.evidence;
        let agrees = (found.log_evidence - theirs.log_evidence).abs()
            < 4.0 * found.error.hypot(theirs.error);
        ensure!(
            agrees && found.error < WITHIN && found.doubts.is_empty(),
            "the answers differ: ours is {found}"
        );
        calls += found.evaluations as f64 / SEEDS as f64;
    }
    Ok(Comparison::Calls {
        ours: calls,
        peer: theirs.calls,
    })
}
