//! The data against replicated data, in the form that suits the response.

use ndarray::{ArrayView1, aview1};

use super::{Check, Form};
use crate::chart::Chart;
use crate::frame::figure;
use crate::scale::Scale;

/// The replicates that are drawn as curves.
const CURVES: usize = 30;
/// The most bars of counts, and of classes.
const BARS: usize = 24;
const GRID: usize = 80;

pub(super) fn plot(check: &Check) -> String {
    let (caption, chart) = match &check.form {
        Form::Numbers => ("Density of the data and of replicates", densities(check)),
        Form::Counts => ("Rows by count; 90% of replicates", counts(check)),
        Form::Classes(names) => ("Rows by class; 90% of replicates", classes(check, names)),
        Form::Censored(marks) => ("Share surviving, and replicates", survival(check, marks)),
    };
    figure(caption, &chart.finish(caption))
}

fn curves(check: &Check) -> impl Iterator<Item = ArrayView1<'_, f64>> + Clone {
    let all = check.replicates.ncols();
    (0..all)
        .step_by(all.div_ceil(CURVES))
        .map(|set| check.replicates.column(set))
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    let place = (share * sorted.len().saturating_sub(1) as f64).round() as usize;
    sorted.get(place).copied().unwrap_or(f64::NAN)
}

/// Kernel estimates with the data's bandwidth, over all but the furthest of the data and the replicates.
fn densities(check: &Check) -> Chart {
    let (data, new) = (
        sorted(check.observed.clone()),
        sorted(curves(check).flatten().copied()),
    );
    let ends = [&data, &new].map(|own| [0.005, 0.995].map(|share| quantile(own, share)));
    let is_positive = quantile(&new, 0.0) > 0.0;
    let floor = if is_positive { ends[0][0] } else { 0.0 };
    let x = match Scale::suiting([floor, quantile(&data, 0.5), ends[0][1]]).is_log() {
        true => Scale::log_within(ends.concat()),
        false => Scale::linear(ends.concat()),
    };
    // All is done in places along the axis, so a logarithmic one shows the density of the logarithm.
    let spread = x.place(quantile(&data, 0.75)) - x.place(quantile(&data, 0.25));
    let width = (0.67 * spread * (data.len() as f64).powf(-0.2) * GRID as f64).max(1.0);
    let density = |values: ArrayView1<'_, f64>| {
        let mut counts = [0.0; 3 * GRID + 1];
        for value in values {
            let place = ((x.place(*value) + 1.0) * GRID as f64).round();
            if (0.0..counts.len() as f64).contains(&place) {
                counts[place as usize] += 1.0;
            }
        }
        let kernel: Vec<f64> = (0..=2 * GRID)
            .map(|gap| (-0.5 * (gap as f64 / width).powi(2)).exp())
            .collect();
        let at = |step: usize| {
            let terms = counts
                .iter()
                .enumerate()
                .map(|(bin, count)| count * kernel[bin.abs_diff(step + GRID)]);
            (x.value(step as f64 / GRID as f64), terms.sum::<f64>())
        };
        (0..=GRID).map(at).collect::<Vec<_>>()
    };
    let (own, others) = (
        density(aview1(&data)),
        Vec::from_iter(curves(check).map(density)),
    );
    let heights = others.iter().flatten().chain(&own).map(|point| point.1);
    let mut chart = Chart::new(x, Scale::linear(heights.chain([0.0])), &check.name);
    others
        .into_iter()
        .for_each(|curve| chart.line("s0 thin pale", curve));
    chart.line("mark", own);
    chart
}

/// A bar for each of `labels`, with the rows that `bin` puts there. Heights are square roots, under which counts have
/// about the same noise at every size (Kleiber and Zeileis, 2016).
fn bars(check: &Check, labels: &[String], bin: impl Fn(f64) -> usize) -> Chart {
    let tally = |values: ArrayView1<'_, f64>| {
        let mut counts = vec![0.0; labels.len()];
        for &value in values.iter().filter(|value| !value.is_nan()) {
            counts[bin(value).min(labels.len() - 1)] += 1.0;
        }
        counts
    };
    let seen = tally(aview1(&check.observed));
    let new: Vec<_> = check.replicates.columns().into_iter().map(tally).collect();
    let ranges: Vec<[f64; 3]> = (0..labels.len())
        .map(|bar| {
            let own = sorted(new.iter().map(|counts| counts[bar]));
            [0.05, 0.5, 0.95].map(|share| quantile(&own, share))
        })
        .collect();
    let top = ranges
        .iter()
        .flatten()
        .chain(&seen)
        .fold(1.0, |most: f64, own| own.max(most));
    let mut chart = Chart::named(labels, Scale::root(1.05 * top), &check.name).with_grid();
    let boxes = |ends: fn([f64; 3]) -> std::ops::Range<f64>| {
        let each = ranges.iter().enumerate();
        each.map(move |(bar, own)| [bar as f64 - 0.4..bar as f64 + 0.4, ends(*own)])
    };
    chart.boxes("s0 solid pale", boxes(|own| own[0]..own[2]));
    chart.boxes("s0", boxes(|own| own[1]..own[1]));
    chart.dots("dot", (0..).map(f64::from).zip(seen));
    chart
}

/// Small counts have a bar each. If there are large ones, the bars widen.
fn counts(check: &Check) -> Chart {
    let data = sorted(check.observed.clone());
    let new = sorted(curves(check).flatten().copied());
    let low = quantile(&data, 0.0).min(quantile(&new, 0.002)).max(0.0);
    let high =
        quantile(&data, 1.0).max(quantile(&new, 0.99).min(10.0 * quantile(&data, 1.0) + 10.0));
    let growth = ((high + 2.0) / (low + 1.0)).powf(1.0 / (BARS - 6) as f64);
    let is_wide = high - low >= BARS as f64;
    let next = |&edge: &f64| {
        let wider = if is_wide {
            ((edge + 1.0) * growth - 1.0).round()
        } else {
            0.0
        };
        Some(wider.max(edge + 1.0)).filter(|&edge| edge <= high)
    };
    let edges: Vec<f64> = std::iter::successors(Some(low), next)
        .take(2 * BARS)
        .collect();
    let label = |(bar, edge): (usize, &f64)| match edges.get(bar + 1) {
        Some(next) if *next == edge + 1.0 => format!("{edge}"),
        Some(next) => format!("{edge}-{}", next - 1.0),
        None => format!("{edge}+"),
    };
    let labels: Vec<String> = edges.iter().enumerate().map(label).collect();
    bars(check, &labels, |value| {
        edges
            .partition_point(|&edge| edge <= value)
            .saturating_sub(1)
    })
}

fn classes(check: &Check, names: &[String]) -> Chart {
    let mut labels = names[..names.len().min(BARS)].to_vec();
    if names.len() > BARS {
        labels.push("others".into());
    }
    bars(check, &labels, |class| class as usize)
}

fn survival(check: &Check, censored: &[bool]) -> Chart {
    let mut rows: Vec<(f64, bool)> = check
        .observed
        .iter()
        .copied()
        .zip(censored.iter().copied())
        .collect();
    // At a tie, the event comes before the loss.
    rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let x = Scale::linear([0.0, rows[rows.len() - 1].0]);
    let times = || (0..=2 * GRID).map(|step| x.value(step as f64 / (2 * GRID) as f64));
    let mut chart = Chart::new(x, Scale::linear([0.0, 1.0]), &check.name).with_grid();
    for curve in curves(check) {
        let own = sorted(curve.iter().copied());
        let left = |time| 1.0 - own.partition_point(|&end| end <= time) as f64 / own.len() as f64;
        chart.line("s0 thin pale", times().map(|time| (time, left(time))));
    }
    let left = |time| {
        let past = rows.iter().enumerate().take_while(|(_, row)| row.0 <= time);
        let events = past.filter(|(_, row)| !row.1);
        events
            .map(|(gone, _)| 1.0 - 1.0 / (rows.len() - gone) as f64)
            .product()
    };
    chart.line("mark", times().map(|time| (time, left(time))));
    chart
}
