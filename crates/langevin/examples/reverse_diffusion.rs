//! A normal mixture recovered from noise by its exact score.
//!
//! An argument names an SVG file for the figure.
#![allow(clippy::print_stdout)]

mod plot;

use langevin::diffusion::Noising;

/// Each component's weight, mean and sd.
const MIXTURE: [[f64; 3]; 3] = [[0.2, -2.0, 0.2], [0.5, 0.0, 0.25], [0.3, 2.0, 0.15]];
const SAMPLES: usize = 20_000;

/// The density and score at `x` of the mixture after noising until `time`, which is again a mixture.
fn noised(x: f64, time: f64) -> [f64; 2] {
    let (signal, noise) = (
        Noising::default().signal(time),
        Noising::default().noise(time),
    );
    let (mut density, mut slope) = (f64::MIN_POSITIVE, 0.0);
    for [weight, mean, sd] in MIXTURE {
        let (gap, variance) = (x - signal * mean, (signal * sd).powi(2) + noise * noise);
        let part = weight * (-0.5 * gap * gap / variance).exp()
            / (std::f64::consts::TAU * variance).sqrt();
        density += part;
        slope -= part * gap / variance;
    }
    [density, slope / density]
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let row = |name: &str, parts: [[f64; 3]; 3], bias: &str| {
        let cell = |k: usize| parts.map(|part| format!("{:.3}", part[k])).join(", ");
        println!(
            "| {name} | {} | {} | {} | {bias} |",
            cell(0),
            cell(1),
            cell(2)
        );
    };
    println!(
        "| Steps | Weights | Means | Sds | Reported excess of overall sd |\n|--:|---|---|---|--:|"
    );
    row("truth", MIXTURE, "");
    let mut histograms = Vec::new();
    for (steps, name) in [(20, "20 steps"), (100, "100 steps"), (500, "500 steps")] {
        let score = |x: &[f64], time, out: &mut [f64]| out[0] = noised(x[0], time)[1];
        let draws = Noising::default().sample(score, 1, SAMPLES, steps, 1)?;
        let values = draws.pooled("x[1]").ok_or("there are no draws")?;
        let within = |low: f64, high: f64| {
            values
                .iter()
                .copied()
                .filter(move |x| (low..high).contains(x))
        };
        let parts = [(f64::MIN, -1.0), (-1.0, 1.0), (1.0, f64::MAX)].map(|(low, high)| {
            let part: ndarray::Array1<f64> = within(low, high).collect();
            [
                part.len() as f64 / SAMPLES as f64,
                part.mean().unwrap_or(f64::NAN),
                part.std(0.0),
            ]
        });
        let excess = draws.facts.bias.as_ref().and_then(|bias| bias.sd.first());
        row(
            &steps.to_string(),
            parts,
            &excess.map_or("flagged".into(), |sd| format!("{:.1}%", 100.0 * sd)),
        );
        let bin = |x: f64| {
            [
                x,
                within(x - 0.025, x + 0.025).count() as f64 / (0.05 * SAMPLES as f64),
            ]
        };
        let grid = (-60..=60).map(|i| f64::from(i) / 20.0);
        histograms.push(plot::Panel {
            title: name,
            logarithmic: false,
            ticks: [&[-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0], &[0.0, 0.5, 1.0]],
            lines: vec![
                (
                    "exact density",
                    grid.clone().map(|x| [x, noised(x, 0.0)[0]]).collect(),
                ),
                ("samples", grid.map(bin).collect()),
            ],
        });
    }
    Ok(plot::save(&histograms)?)
}
