//! Pairs plots, which show where trajectories diverged.

use diagnostics::Draws;
use mc_core::Statistic;

use super::chart::Chart;
use super::frame::figure;
use super::scale::Scale;

/// The parameters that are plotted against each other, of the first `EXAMINED`.
const PLOTTED: usize = 4;
const EXAMINED: usize = 2000;
/// The most ordinary draws in a plot, and the most divergent ones.
const POINTS: usize = 600;

/// One parameter's ordinary draws and its divergent ones.
struct Column<'a> {
    name: &'a str,
    values: [Vec<f64>; 2],
    /// How far the divergent draws' ranks are from even, in their mean or in their spread.
    oddness: f64,
}

impl Column<'_> {
    /// A funnel's neck shows only in the logarithm of its scale.
    fn scale(&self) -> Scale {
        Scale::suiting(self.values.iter().flatten().copied())
    }
}

/// Nothing, unless a draw after `burn_in` diverged.
pub(super) fn section(draws: &Draws, burn_in: usize) -> String {
    let flags = draws.statistics().column(Statistic::Divergent.name());
    let mut places = [Vec::new(), Vec::new()];
    for (chain, flags) in flags.iter().flatten().enumerate() {
        for (draw, &flag) in flags.iter().enumerate().skip(burn_in) {
            places[usize::from(flag > 0.0)].push((chain, draw));
        }
    }
    let count = places[1].len();
    if count == 0 || draws.names().len() < 2 {
        return String::new();
    }
    let column = |(index, name)| {
        let values = places.each_ref().map(|own| {
            let kept = own.iter().step_by(own.len().div_ceil(POINTS).max(1));
            Vec::from_iter(kept.map(|&(chain, draw)| draws.chains()[chain][[draw, index]]))
        });
        Column {
            name: String::as_str(name),
            oddness: oddness(&values),
            values,
        }
    };
    let mut columns: Vec<_> = draws
        .names()
        .iter()
        .enumerate()
        .take(EXAMINED)
        .map(column)
        .collect();
    columns.sort_by(|a, b| b.oddness.total_cmp(&a.oddness));
    columns.truncate(PLOTTED);
    let mut plots = String::new();
    for (first, up) in columns.iter().enumerate() {
        for across in &columns[first + 1..] {
            let mut chart = Chart::new(across.scale(), up.scale(), across.name).with_grid();
            for (kind, class) in ["dot small faint", "dot small alarm"]
                .into_iter()
                .enumerate()
            {
                let pairs = across.values[kind].iter().zip(&up.values[kind]);
                chart.dots(class, pairs.map(|(x, y)| (*x, *y)));
            }
            let caption = format!("{} against {}", up.name, across.name);
            plots += &figure(&caption, &chart.finish(&caption));
        }
    }
    format!(
        "<h2>Where trajectories diverged</h2><p class=\"aside\">Orange marks the divergent draws ({count} in all), for \
         the parameters in which they stand out most. If they gather in a neck or along an edge, the chains may not \
         reach what lies beyond it.</p><div class=\"plots three\">{plots}</div>\n"
    )
}

fn oddness([ordinary, divergent]: &[Vec<f64>; 2]) -> f64 {
    let mut sorted = ordinary.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    if sorted.first() == sorted.last() {
        return 0.0;
    }
    let rank = |value: &f64| sorted.partition_point(|own| own < value) as f64 / sorted.len() as f64;
    let gaps = divergent.iter().map(|value| rank(value) - 0.5);
    let mean = |sum: f64| sum / divergent.len() as f64;
    let outward = mean(gaps.clone().map(f64::abs).sum()) - 0.25;
    mean(gaps.sum()).abs() + outward.abs()
}
