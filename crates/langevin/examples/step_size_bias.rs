//! ULA on a rotated normal: the ESS favours ever longer steps, while the Stein discrepancy finds their bias.
//!
//! An argument names an SVG file for the figure.
#![allow(clippy::print_stdout)]

mod plot;

use diagnostics::stein::{self, Sample, Scale};
use mc_core::{Settings, Start, with_gradient};

/// Along the axes of the target, which lie at 45 degrees. Steps are stable up to four times the smaller.
const VARIANCES: [f64; 2] = [2.0, 0.3];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let target = with_gradient(|x, gradient| {
        let (sum, gap) = (x[0] + x[1], x[0] - x[1]);
        let (along, across) = (0.5 * sum / VARIANCES[0], 0.5 * gap / VARIANCES[1]);
        gradient.copy_from_slice(&[-along - across, -along + across]);
        -0.5 * (sum * along + gap * across)
    });
    // ULA's variance along an axis is s² / (1 - h / (4 s²)).
    let sd = |h: f64| {
        VARIANCES
            .iter()
            .map(|v| 0.5 * v / (1.0 - h / (4.0 * v)))
            .sum::<f64>()
            .sqrt()
    };
    let (mut sizes, mut discrepancies) = (Vec::new(), Vec::new());
    println!(
        "| Step | ESS | KSD | Exact excess sd | Reported | Verdict |\n|--:|--:|--:|--:|--:|---|"
    );
    for step in [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0] {
        let settings = Settings::new(1).chains(4).warmup(1000).draws(2000).thin(5);
        let draws = mc_core::sample(&target, langevin::ula(step), Start::dispersed(2), settings)?;
        let chains: Vec<_> = draws.chains().iter().map(|chain| chain.view()).collect();
        let points = ndarray::concatenate(ndarray::Axis(0), &chains)?;
        let scores = stein::scores(&target, points.view());
        let ksd = Sample::new(points.view(), scores.view(), Scale::Raw)?.ksd();
        let summary = diagnostics::summarize(&draws);
        let ess = summary.parameters[0]
            .ess_bulk
            .ok_or("the ESS is undefined")?;
        let bias = draws
            .facts
            .bias
            .as_ref()
            .ok_or("there is no bias estimate")?;
        let reported = bias
            .sd
            .first()
            .map_or("unstable".into(), |sd| format!("{:.2}%", 100.0 * sd));
        let verdict = if !bias.is_tolerable() {
            "biased"
        } else if summary.verdict.has(diagnostics::ProblemKind::Rhat) {
            "not mixed"
        } else {
            ""
        };
        println!(
            "| {step} | {ess:.0} | {ksd:.3} | {:.2}% | {reported} | {verdict} |",
            100.0 * (sd(step) / sd(0.0) - 1.0)
        );
        sizes.push([step, ess]);
        discrepancies.push([step, ksd]);
    }
    let panel = |title, ticks, line| plot::Panel {
        title,
        logarithmic: true,
        ticks: [&[1e-4, 1e-3, 0.01, 0.1, 1.0], ticks],
        lines: vec![line],
    };
    Ok(plot::save(&[
        panel(
            "ESS by step size",
            &[1.0, 10.0, 100.0, 1e3, 1e4],
            ("higher looks better", sizes),
        ),
        panel(
            "KSD by step size",
            &[0.01, 0.1, 1.0, 10.0],
            ("lower is better", discrepancies),
        ),
    ])?)
}
