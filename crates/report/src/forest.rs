//! The forest plot: every parameter's interval, in the model's order.

use diagnostics::{ParameterSummary, Summary};

use super::chart::Chart;
use super::frame::{escape, figure};
use super::scale::Scale;

/// A vector with more elements than this gets a chart of its own in place of a line for each.
const LONG_VECTOR: usize = 16;
/// The most lines, the most such charts, and the most intervals in one of those.
const LINES: usize = 80;
const VECTORS: usize = 12;
const INTERVALS: usize = 240;

/// A parameter with its 5%, 50% and 95% quantiles.
type Interval<'a> = (&'a ParameterSummary, [f64; 3]);

/// The name of the vector that `name` is an element of, or else `name`.
fn stem(name: &str) -> &str {
    let base = name.split_once('[').filter(|_| name.ends_with(']'));
    base.map_or(name, |own| own.0)
}

pub(super) fn section(summary: &Summary, details: &[ParameterSummary]) -> String {
    let mut groups: Vec<Vec<Interval<'_>>> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for row in summary.parameters.iter().chain(details) {
        if let (Some(low), Some(middle), Some(high)) = (row.q5, row.q50, row.q95) {
            let place = *places.entry(stem(&row.name)).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push((row, [low, middle, high]));
        }
    }
    let (long, short): (Vec<_>, Vec<_>) = groups.iter().partition(|own| own.len() > LONG_VECTOR);
    let lines: Vec<String> = short.iter().flat_map(|group| lines(group)).collect();
    if groups.is_empty() {
        return String::new();
    }
    let mut html = String::from(
        "<h2>Answers</h2><p class=\"aside\">Each dot is a posterior median, and each bar a 90% interval. The upright \
         line is 0. Every parameter has its own scale, which the elements of a vector share.",
    );
    if lines.len() > LINES || long.len() > VECTORS {
        html += " There is room here for only the first of them.";
    }
    html += &format!(
        "</p><div class=\"forest\">{}</div>",
        lines[..lines.len().min(LINES)].concat()
    );
    let charts: String = long
        .iter()
        .take(VECTORS)
        .map(|group| caterpillar(group))
        .collect();
    html + &format!("<div class=\"plots three\">{charts}</div>\n")
}

fn lines<'a>(group: &'a [Interval<'_>]) -> impl Iterator<Item = String> + 'a {
    let ends = group.iter().flat_map(|own| own.1);
    let reach = ends.fold(f64::MIN_POSITIVE, |most, end| end.abs().max(most));
    group.iter().map(move |(row, ends)| {
        let [low, middle, high] = ends.map(|end| 150.0 + 144.0 * (end / reach).clamp(-1.0, 1.0));
        let [name, _, _, _, q5, q50, q95, ..] = row.cells();
        format!(
            "<span>{}</span><svg viewBox=\"0 0 300 16\" aria-hidden=\"true\"><path class=\"rule\" d=\"M150 -1.2v18.4\"/>\
             <path class=\"s0 bar\" d=\"M{low:.1} 8H{high:.1}\"/><path class=\"dot\" d=\"M{middle:.1} 8h0\"/></svg>\
             <span>{q50} <small>({q5} to {q95})</small></span>\n",
            escape(&name)
        )
    })
}

/// A long vector's intervals side by side. If there are too many for that, evenly spaced ones in order of size.
fn caterpillar(group: &[Interval<'_>]) -> String {
    let mut ends: Vec<[f64; 3]> = group.iter().map(|own| own.1).collect();
    let (count, name) = (ends.len(), stem(&group[0].0.name));
    let mut label = "element";
    if count > INTERVALS {
        ends.sort_by(|a, b| a[1].total_cmp(&b[1]));
        label = "rank of the median";
    }
    let shown = count.min(INTERVALS);
    let places = (0..shown).map(|index| index * (count - 1) / (shown - 1));
    let points: Vec<(f64, [f64; 3])> = places.map(|at| (at as f64 + 1.0, ends[at])).collect();
    let y = Scale::linear(points.iter().flat_map(|own| own.1));
    let mut chart = Chart::new(Scale::linear([0.0, count as f64 + 1.0]), y, label).with_grid();
    chart.spans(
        "s0 thin",
        points.iter().map(|(x, own)| (*x, [own[0], own[2]])),
    );
    chart.dots("dot small", points.iter().map(|(x, own)| (*x, own[1])));
    let caption = format!("{name}: {count} elements");
    figure(&caption, &chart.finish(&caption))
}
