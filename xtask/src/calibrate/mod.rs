//! `cargo xtask calibrate`: how often the stochastic-gradient sampler's verdict is right, judged by NUTS.

mod problems;
mod spoiled;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use regression::{Fit, FitOptions, Regression, Sampler};

use crate::accuracy::{Gap, Moments};
use problems::Problem;

/// What each share must reach.
const BAR: f64 = 0.95;
const ESS: f64 = 4000.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many problems to fit; half as many runs are biased on purpose
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    problems: u32,
    /// The number of the first problem, which is also its seed
    #[arg(long, default_value_t = 0)]
    first: u32,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (first, count) = (u64::from(args.first), u64::from(args.problems));
    let (mut clean, mut within, mut flagged) = (Vec::new(), Vec::new(), Vec::new());
    for number in first..first + count {
        let outcome = self_tuned(number).with_context(|| format!("problem {number}"))?;
        clean.push(outcome.is_some());
        within.extend(outcome);
    }
    let spoiled = count.div_ceil(2);
    for number in first..first + spoiled {
        flagged.extend(spoiled::flagged(number).with_context(|| format!("biased run {number}"))?);
    }
    println!(
        "\n{} of {spoiled} runs could be given the bias aimed at",
        flagged.len()
    );
    let met = [
        ("Problems with a clean verdict", clean),
        ("Clean verdicts within tolerance", within),
        ("Biased runs flagged", flagged),
    ]
    .map(|(what, outcomes)| {
        let hits = outcomes.iter().filter(|hit| **hit).count();
        let share = hits as f64 / outcomes.len().max(1) as f64;
        println!(
            "{what}: {hits} of {} ({:.1}%)",
            outcomes.len(),
            100.0 * share
        );
        share >= BAR
    });
    ensure!(met == [true; 3], "a share is under {}%", 100.0 * BAR);
    Ok(())
}

/// Whether `sg` is within tolerance, if its verdict is clean.
fn self_tuned(number: u64) -> Result<Option<bool>> {
    let problem = Problem::varied(number);
    let (model, began) = (problem.model()?, Instant::now());
    let fit = match model.fit(&options(Sampler::Sg, number)) {
        Ok(fit) => fit,
        Err(error) => {
            println!("{number} | {problem} | failed: {error}");
            return Ok(None);
        }
    };
    let seconds = began.elapsed().as_secs_f64();
    let (truth, doubt) = reference(&model, number, ESS)?;
    let gap = Gap::between(&Moments::of(&fit.summary)?, &truth);
    println!(
        "{number} | {problem} | {} | {seconds:.1} s, NUTS {:.1} s{doubt}{}",
        describe(&fit, gap),
        began.elapsed().as_secs_f64() - seconds,
        if gap.is_within_tolerance() {
            ""
        } else {
            " | OUT OF TOLERANCE"
        }
    );
    Ok(fit.summary.verdict.ok.then_some(gap.is_within_tolerance()))
}

fn options(sampler: Sampler, seed: u64) -> FitOptions {
    FitOptions {
        sampler,
        ess: ESS,
        ..FitOptions::new(seed)
    }
}

/// NUTS's answer from random numbers of its own, and a remark if its verdict has problems.
fn reference(model: &Regression, number: u64, ess: f64) -> Result<(Vec<Moments>, String)> {
    let fit = model.fit(&FitOptions {
        ess,
        ..options(Sampler::Nuts, !number)
    })?;
    let doubt = if fit.summary.verdict.ok {
        String::new()
    } else {
        format!(" | NUTS has {}", verdict(&fit))
    };
    Ok((Moments::of(&fit.summary)?, doubt))
}

fn verdict(fit: &Fit) -> String {
    let problems = fit.summary.verdict.problems.iter();
    let kinds: Vec<_> = problems
        .map(|problem| format!("{:?}", problem.kind))
        .collect();
    if kinds.is_empty() {
        "clean".into()
    } else {
        kinds.join(", ")
    }
}

fn describe(fit: &Fit, truth: Gap) -> String {
    let worst = |biases: &[f64]| biases.iter().fold(0.0, |most, bias| bias.abs().max(most));
    let estimate = match &fit.draws.facts.bias {
        None => "nothing".into(),
        Some(bias) if bias.unstable => "unstable".into(),
        Some(bias) => format!(
            "mean {:.2} sd, sd {:.0}%",
            worst(&bias.mean),
            100.0 * worst(&bias.sd)
        ),
    };
    format!(
        "step {:.3}, batch {}, {:.1e} rows | estimated {estimate} | true {truth} | {}",
        fit.tuning.step_size.unwrap_or(f64::NAN),
        fit.tuning.batch_size.unwrap_or(0),
        fit.rows_visited as f64,
        verdict(fit)
    )
}
