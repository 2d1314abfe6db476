//! The plots of one parameter, and of the Stein discrepancy.

use diagnostics::Note;
use ndarray::{ArrayView1, Axis};

use super::chart::{Chart, decimate};
use super::frame::figure;
use super::scale::Scale;

/// As many chains as the style sheet has colours.
const COLOURS: usize = 8;
const BINS: usize = 20;
const LAGS: usize = 50;

type Chains<'a> = [ArrayView1<'a, f64>];

/// The key and the four plots. `divergences` are draw numbers.
pub(super) fn parameter(chains: &Chains<'_>, burn_in: usize, divergences: &[f64]) -> String {
    let kept: Vec<_> = (chains.iter())
        .map(|chain| chain.slice_axis(Axis(0), (burn_in.min(chain.len())..).into()))
        .collect();
    let histograms = diagnostics::rank_histogram(&kept, BINS);
    let shown = most_uneven(chains.len(), histograms.as_deref().unwrap_or_default());
    let plots = [
        ("Trace", Ok(trace(chains, &shown, burn_in, divergences))),
        ("Density", density(&kept, &shown)),
        ("Ranks", histograms.map(|shares| ranks(&shares, &shown))),
        ("Autocorrelation", autocorrelation(&kept, &shown)),
    ];
    let plots = plots.map(|(caption, chart)| match chart {
        Ok(chart) => figure(caption, &chart.finish(caption)),
        Err(note) => figure(caption, &format!("<p>No plot: {note}.</p>")),
    });
    format!(
        r#"<small>{}</small><div class="plots">{}</div>"#,
        key(&shown, chains.len()),
        plots.concat()
    )
}

/// The chains to colour: all of a few, or those whose ranks pile up most.
fn most_uneven(count: usize, histograms: &[Vec<f64>]) -> Vec<usize> {
    let peak = |chain: usize| histograms.get(chain).map_or(0.0, |shares| highest(shares));
    let mut chains: Vec<_> = (0..count).collect();
    chains.sort_by(|&a, &b| peak(b).total_cmp(&peak(a)));
    chains.truncate(COLOURS);
    chains.sort_unstable();
    chains
}

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

fn key(shown: &[usize], count: usize) -> String {
    let entry = |class: String, label: String| {
        format!(
            r#" <span class="key"><svg aria-hidden="true"><path class="{class}" d="M0 4h22"/></svg>{label}</span>"#
        )
    };
    let rest = (count > shown.len()).then(|| entry("rest".into(), format!("range of all {count}")));
    (shown.iter().enumerate())
        .map(|(colour, chain)| entry(format!("s{colour}"), format!("chain {}", chain + 1)))
        .chain(rest)
        .collect()
}

fn trace(chains: &Chains<'_>, shown: &[usize], burn_in: usize, divergences: &[f64]) -> Chart {
    let length = chains.iter().map(|chain| chain.len()).max().unwrap_or(0);
    let x = Scale::linear([0.0, length.max(5) as f64]);
    let y = Scale::linear(chains.iter().flatten().copied());
    let mut chart = Chart::new(x, y, "draw").with_grid();
    if burn_in > 0 {
        chart.boxes(
            "shade",
            [[0.0..burn_in as f64, f64::NEG_INFINITY..f64::INFINITY]],
        );
    }
    if chains.len() > shown.len() {
        let edge = |pick: fn(f64, f64) -> f64| {
            let values = |draw| {
                chains
                    .iter()
                    .filter_map(move |chain| chain.get(draw).copied())
            };
            let mut points = decimate(length, |draw| {
                values(draw)
                    .filter(|value| value.is_finite())
                    .fold(f64::NAN, pick)
            });
            points.retain(|point| point.1.is_finite());
            points
        };
        chart.line(
            "rest band",
            edge(f64::min)
                .into_iter()
                .chain(edge(f64::max).into_iter().rev()),
        );
    }
    for (colour, &chain) in shown.iter().enumerate() {
        let chain = &chains[chain];
        chart.line(
            &format!("s{colour} thin"),
            decimate(chain.len(), |draw| chain[draw]),
        );
    }
    chart.rug(divergences.iter().copied());
    chart
}

fn density(chains: &Chains<'_>, shown: &[usize]) -> Result<Chart, Note> {
    let density = diagnostics::density(chains)?;
    let points = &density.points;
    let mut peaks: Vec<_> = shown
        .iter()
        .map(|&chain| highest(&density.shares[chain]))
        .collect();
    peaks.sort_by(f64::total_cmp);
    if !density.discrete {
        // A stuck chain's spike is cut off, or it would flatten the others.
        let top = highest(&peaks).min(3.0 * peaks[peaks.len() / 2]);
        let mut chart = Chart::new(
            Scale::linear(points.iter().copied()),
            Scale::linear([0.0, top]),
            "value",
        );
        for (colour, &chain) in shown.iter().enumerate() {
            let shares = density.shares[chain].iter().copied();
            chart.line(&format!("s{colour}"), points.iter().copied().zip(shares));
        }
        return Ok(chart);
    }
    let (low, high) = (points[0], points[points.len() - 1]);
    let gap = (points.windows(2).map(|pair| pair[1] - pair[0])).fold(f64::INFINITY, f64::min);
    let group = 0.7 * gap.max((high - low) / 40.0);
    let x = Scale::linear([low - group * 0.7, high + group * 0.7]);
    let mut chart = Chart::new(
        x,
        Scale::linear([0.0, highest(&peaks)]),
        "share of draws by value",
    )
    .with_grid();
    let width = group / shown.len() as f64;
    for (colour, &chain) in shown.iter().enumerate() {
        let bars = points
            .iter()
            .zip(&density.shares[chain])
            .map(|(point, &share)| {
                let left = point - group / 2.0 + colour as f64 * width;
                [left..left + width, 0.0..share]
            });
        chart.boxes(&format!("s{colour} solid"), bars);
    }
    Ok(chart)
}

/// One histogram above another, each with the level of an even spread.
fn ranks(shares: &[Vec<f64>], shown: &[usize]) -> Chart {
    let (even, width) = (1.0 / BINS as f64, 100.0 / BINS as f64);
    let peaks = shown.iter().map(|&chain| highest(&shares[chain]));
    let row = 1.1 * peaks.fold(1.5 * even, f64::max);
    let y = Scale::linear([0.0, row * shown.len() as f64]);
    let mut chart = Chart::new(Scale::linear([0.0, 100.0]), y, "rank among all chains, %");
    for (colour, &chain) in shown.iter().enumerate() {
        let base = row * (shown.len() - 1 - colour) as f64;
        let bars = shares[chain].iter().enumerate().map(|(bin, share)| {
            [
                bin as f64 * width..(bin as f64 + 0.9) * width,
                base..base + share,
            ]
        });
        chart.boxes(&format!("s{colour} solid"), bars);
        chart.level("rule", base + even);
        chart.label(base + row / 3.0, &(chain + 1).to_string());
    }
    chart
}

fn autocorrelation(chains: &Chains<'_>, shown: &[usize]) -> Result<Chart, Note> {
    let series: Vec<_> = (shown.iter().map(|&chain| chains[chain]))
        .map(|chain| diagnostics::autocorrelation(chain, LAGS.min(chain.len() / 2)))
        .collect();
    let Some(lags) = series.iter().flatten().map(Vec::len).max() else {
        return Err(series
            .into_iter()
            .find_map(Result::err)
            .unwrap_or(Note::TooShort));
    };
    let y = Scale::linear(series.iter().flatten().flatten().copied().chain([0.0, 1.0]));
    let mut chart =
        Chart::new(Scale::linear([0.0, lags.max(6) as f64 - 1.0]), y, "lag").with_grid();
    chart.level("rule", 0.0);
    for (colour, values) in series.iter().enumerate() {
        let points = (0..).map(f64::from).zip(values.iter().flatten().copied());
        chart.line(&format!("s{colour}"), points);
    }
    Ok(chart)
}

/// The discrepancy of the first 1, 2, ... draws, on logarithmic axes.
pub(super) fn ksd(trace: &[f64]) -> String {
    // The early draws take most of a logarithmic axis, so each decade is decimated by itself.
    let starts = std::iter::successors(Some(0_usize), |start| Some(start * 10 + 9));
    let points = starts
        .take_while(|&start| start < trace.len())
        .flat_map(|start| {
            let decade = &trace[start..trace.len().min(start * 10 + 9)];
            let points = decimate(decade.len(), |draw| decade[draw]).into_iter();
            points.map(move |(draw, value)| (draw + start as f64, value))
        });
    let x = Scale::log([1.0, trace.len() as f64]);
    let mut chart = Chart::new(x, Scale::log(trace.iter().copied()), "draws included").with_grid();
    chart.line("s0", points);
    figure(
        "KSD",
        &chart.finish("Kernel Stein discrepancy against the number of draws"),
    )
}
