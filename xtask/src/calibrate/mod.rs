//! `cargo xtask calibrate`: how often a verdict is right, judged by an exact method.

mod groups;
mod problems;
mod reference;
mod spoiled;
mod tall;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use regression::{Fit, FitOptions, Sampler};

use problems::Problem;
use reference::{Errors, verdict};
use tall::Tall;

/// The ESS of the references, and of the runs of `sg`.
const ESS: f64 = 4000.0;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Varied tables of up to 30,000 rows, fitted by sg
    #[arg(long, default_value_t = 180)]
    problems: u64,
    /// Faulty tables of 60,000 to 300,000 rows, fitted with the defaults
    #[arg(long, default_value_t = 120)]
    tall: u64,
    /// Runs that are biased on purpose
    #[arg(long, default_value_t = 60)]
    spoiled: u64,
    /// Instead, rank the truth in so many simulated tables of each design and family with group-level terms
    #[arg(long)]
    groups: Option<u64>,
    /// Only those designs whose names contain this
    #[arg(long, default_value = "", requires = "groups")]
    design: String,
    /// The number of the first of each, which is also its seed
    #[arg(long, default_value_t = 0)]
    first: u64,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(tables) = args.groups {
        return groups::run(tables, args.first, &args.design);
    }
    let numbers = |count| args.first..args.first + count;
    let problems = numbers(args.problems)
        .map(|number| (number, false))
        .chain(numbers(args.tall).map(|number| (number, true)));
    let outcomes = problems
        .map(|(number, tall)| judge(number, tall).with_context(|| format!("problem {number}")));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    let spoiled = numbers(args.spoiled)
        .map(|number| spoiled::flagged(number).with_context(|| format!("biased run {number}")));
    let flagged: Vec<_> = spoiled
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    println!(
        "\n{} of {} runs could be given the bias aimed at",
        flagged.len(),
        args.spoiled
    );

    let within = |limit| {
        outcomes
            .iter()
            .flatten()
            .map(|errors| errors.tolerances <= limit)
            .collect()
    };
    let shares: [(&str, Vec<bool>, f64); 5] = [
        (
            "Problems with a clean verdict",
            outcomes.iter().map(Option::is_some).collect(),
            0.98,
        ),
        ("Clean verdicts within the tolerance", within(1.0), 0.99),
        (
            "Clean verdicts within twice the tolerance",
            within(2.0),
            1.0,
        ),
        (
            "Biased runs flagged",
            flagged.iter().map(|run| run.at_all).collect(),
            0.95,
        ),
        (
            "Shifted runs flagged without the estimate for sds",
            flagged.iter().filter_map(|run| run.by_mean).collect(),
            0.95,
        ),
    ];
    let met = shares.map(|(what, outcomes, bar)| {
        let hits = outcomes.iter().filter(|hit| **hit).count();
        println!(
            "{what}: {hits} of {} (the bar is {}%)",
            outcomes.len(),
            100.0 * bar
        );
        hits as f64 >= bar * outcomes.len() as f64
    });
    ensure!(!met.contains(&false), "a share is under its bar");
    Ok(())
}

/// The errors of a fit, if its verdict is clean.
fn judge(number: u64, tall: bool) -> Result<Option<Errors>> {
    let (label, model, options) = if tall {
        let problem = Tall::new(number);
        (
            format!("tall {number} | {problem}"),
            problem.model()?,
            FitOptions::new(number),
        )
    } else {
        let problem = Problem::varied(number);
        (
            format!("{number} | {problem}"),
            problem.model()?,
            FitOptions {
                sampler: Sampler::Sg,
                ess: ESS,
                ..FitOptions::new(number)
            },
        )
    };
    let began = Instant::now();
    let fit = match model.fit(&options) {
        Ok(fit) => fit,
        Err(error) => {
            println!("{label} | failed: {error}");
            return Ok(None);
        }
    };
    let seconds = began.elapsed().as_secs_f64();
    let (truth, remark) = if tall {
        reference::by_weights
    } else {
        reference::by_nuts
    }(&model, number, ESS)?;
    let errors = Errors::between(&fit.draws, &truth)?;
    println!(
        "{label} | {} | {seconds:.1} s, reference {:.1} s{remark}{}",
        describe(&fit, errors),
        began.elapsed().as_secs_f64() - seconds,
        if errors.tolerances <= 1.0 {
            ""
        } else {
            " | OUT OF TOLERANCE"
        }
    );
    Ok(fit.summary.verdict.ok.then_some(errors))
}

fn describe(fit: &Fit, truth: Errors) -> String {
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
        "{}, step {:.3}, batch {}, {:.1e} rows | estimated {estimate} | true {truth} | {}",
        fit.sampler.name(),
        fit.tuning.step_size.unwrap_or(f64::NAN),
        fit.tuning.batch_size.unwrap_or(0),
        fit.rows_visited as f64,
        verdict(fit)
    )
}
