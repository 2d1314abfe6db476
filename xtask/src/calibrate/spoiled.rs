//! Runs that are biased on purpose, by a known amount.

use anyhow::Result;
use diagnostics::ProblemKind;
use regression::{FitOptions, GradientKind, Sampler};

use super::describe;
use super::problems::Problem;
use super::reference::{Errors, by_nuts};

/// The true bias aimed at, and how near to it a step size must come.
const AIM: f64 = 0.25;
const NEAR: f64 = 0.03;
const MOST_TRIES: u64 = 12;

/// What became of a biased run.
pub(super) struct Flagged {
    /// Whether its verdict says `bias`.
    pub(super) at_all: bool,
    /// For a shifted run, whether it would with no estimate for the sds.
    pub(super) by_mean: Option<bool>,
}

/// Whether the verdict flags the bias, or nothing if no stable step size gives the bias aimed at.
///
/// The number decides the kind of bias, the dynamics and the batch. The step size is found by comparing
/// runs with NUTS alone, and a run from a fresh seed at the default ESS is then judged.
pub(super) fn flagged(number: u64) -> Result<Option<Flagged>> {
    let wide = number.is_multiple_of(2);
    let (aim, problem) = if wide {
        ("wide", Problem::regular(number))
    } else {
        ("shifted", Problem::skewed(number))
    };
    let sampler = [Sampler::Sg, Sampler::Sgld][number as usize / 2 % 2];
    let label = format!("{aim} {number} | {problem} | {}", sampler.name());
    let model = problem.model()?;
    let (truth, doubt) = by_nuts(&model, number, 10_000.0)?;
    let manual = |seed, step_size| FitOptions {
        sampler,
        step_size: Some(step_size),
        batch_size: Some(problem.rows / [3, 6, 12][number as usize / 4 % 3]),
        gradient: Some(GradientKind::Plain),
        ..FitOptions::new(seed)
    };
    let (mut step_size, mut too_short, mut too_long) = (0.25, 0.0, f64::INFINITY);
    for attempt in 1..=MOST_TRIES {
        let search = FitOptions {
            draws: Some(4000),
            ..manual(number + (attempt << 32), step_size)
        };
        // A step that is too long may end in an error.
        let gap = model
            .fit(&search)
            .ok()
            .and_then(|fit| Errors::between(&fit.draws, &truth).ok());
        let bias = gap.map_or(f64::INFINITY, |gap| if wide { gap.sd } else { gap.mean });
        if let Some(gap) = gap.filter(|_| (bias - AIM).abs() <= NEAR) {
            return Ok(Some(match model.fit(&manual(number, step_size)) {
                Ok(fit) => {
                    let flagged = fit.summary.verdict.has(ProblemKind::Bias);
                    println!(
                        "{label} | {}{doubt}{}",
                        describe(&fit, gap),
                        if flagged { "" } else { " | MISSED" }
                    );
                    let mut draws = fit.draws;
                    if let Some(bias) = &mut draws.facts.bias {
                        bias.sd.fill(0.0);
                    }
                    let by_mean = diagnostics::summarize(&draws)
                        .verdict
                        .has(ProblemKind::Bias);
                    Flagged {
                        at_all: flagged,
                        by_mean: (!wide).then_some(by_mean),
                    }
                }
                Err(error) => {
                    println!("{label} | failed instead of flagging: {error}");
                    Flagged {
                        at_all: false,
                        by_mean: None,
                    }
                }
            }));
        }
        *(if bias < AIM {
            &mut too_short
        } else {
            &mut too_long
        }) = step_size;
        step_size *= (AIM / bias).clamp(0.4, 2.0);
        if step_size <= too_short || step_size >= too_long {
            step_size = (too_short * too_long).sqrt();
        }
    }
    println!("{label} | no step size was found that gives this bias");
    Ok(None)
}
