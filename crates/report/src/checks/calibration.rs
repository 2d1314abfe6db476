//! Whether rows fall where the other rows predict them.

use super::{Check, Form};
use crate::chart::Chart;
use crate::frame::figure;
use crate::scale::Scale;

/// The places at which the levels' distribution is looked at.
const GRID: usize = 100;
/// A count leaves its band when its Chernoff exponent n KL passes this, which is 3.5 sds for large counts. Over the
/// whole grid, uniform levels then leave the band about once in a hundred times.
const EXPONENT: f64 = 6.1;
const BINS: usize = 10;
/// The most rows in a scatter plot.
const POINTS: usize = 600;

/// The least and the greatest share of `count` trials, each with this `chance`, that the band allows.
fn band(chance: f64, count: usize) -> [f64; 2] {
    let part = |share: f64, of: f64| {
        if share > 0.0 {
            share * (share / of).ln()
        } else {
            0.0
        }
    };
    let allows =
        |share| count as f64 * (part(share, chance) + part(1.0 - share, 1.0 - chance)) <= EXPONENT;
    [0.0, 1.0].map(|mut outer| {
        let mut inner = chance;
        for _ in 0..30 {
            let middle = 0.5 * (inner + outer);
            *(if allows(middle) {
                &mut inner
            } else {
                &mut outer
            }) = middle;
        }
        outer
    })
}

/// Each place of the grid with the share of the levels below it, and its band.
fn shares(check: &Check) -> impl Iterator<Item = (f64, f64, [f64; 2])> {
    let count = check.forecasts.len();
    (1..GRID).map(move |step| {
        let place = step as f64 / GRID as f64;
        let below = check.forecasts.iter().filter(|own| own.level <= place);
        (
            place,
            below.count() as f64 / count as f64,
            band(place, count),
        )
    })
}

pub(super) fn levels_hold(check: &Check) -> bool {
    shares(check).all(|(_, share, [low, high])| (low..=high).contains(&share))
}

/// The levels' distribution function less the uniform one (Säilynoja, Bürkner and Vehtari, 2022).
pub(super) fn levels(check: &Check) -> String {
    let gaps: Vec<_> = shares(check)
        .map(|(place, share, [low, high])| (place, [low, share, high].map(|own| own - place)))
        .collect();
    let reach = gaps
        .iter()
        .flat_map(|own| own.1)
        .fold(0.0, |most: f64, gap| gap.abs().max(most));
    let (x, y) = (Scale::linear([0.0, 1.0]), Scale::linear([-reach, reach]));
    let mut chart = Chart::new(x, y, "predicted chance of a smaller value").with_grid();
    let curve = |k: usize| {
        let inner = gaps.iter().map(move |(place, own)| (*place, own[k]));
        [(0.0, 0.0)].into_iter().chain(inner).chain([(1.0, 0.0)])
    };
    chart.line("s0 solid pale", curve(0).chain(curve(2).rev()));
    chart.line("mark", curve(1));
    let caption = "Calibration: share seen less predicted";
    figure(caption, &chart.finish(caption))
}

/// For bins of the predicted chances of classes: their mean, the share that came true, and its band.
fn bins(check: &Check) -> Vec<(f64, f64, [f64; 2])> {
    let mut pairs = Vec::new();
    for (own, &y) in check.forecasts.iter().zip(&check.observed) {
        // Of two classes, one says it all.
        let classes = own
            .chances
            .iter()
            .enumerate()
            .skip(usize::from(own.chances.len() == 2));
        pairs.extend(classes.map(|(class, &chance)| (chance, f64::from(y == class as f64))));
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let bin = |own: &[(f64, f64)]| {
        let mean =
            |pick: fn(&(f64, f64)) -> f64| own.iter().map(pick).sum::<f64>() / own.len() as f64;
        let chance = mean(|pair| pair.0).clamp(1e-3, 1.0 - 1e-3);
        (chance, mean(|pair| pair.1), band(chance, own.len()))
    };
    // Leaving a row out moves its chance away from its outcome. Among rows that are alike that alone would sort them by
    // outcome, so the bins are fixed and wide, and never cut at the quantiles.
    let place = |pair: &(f64, f64)| ((pair.0 * BINS as f64) as usize).min(BINS - 1);
    pairs
        .chunk_by(|a, b| place(a) == place(b))
        .map(bin)
        .collect()
}

/// Whether the last class's chances are neither too bold nor bent, each within three sds (after Spiegelhalter, 1986).
/// Smooth scores are used since a bin's edge may fall among rows that are alike.
pub(super) fn chances_hold(check: &Check) -> bool {
    let mut pairs: Vec<(f64, f64)> = (check.forecasts.iter().zip(&check.observed))
        .filter_map(|(own, &y)| {
            Some((
                *own.chances.last()?,
                f64::from(y + 1.0 == own.chances.len() as f64),
            ))
        })
        .collect();
    pairs.retain(|pair| pair.0.is_finite());
    let trends: [fn(f64) -> f64; 2] = [|chance| chance - 0.5, |chance| (chance - 0.5).abs() - 0.25];
    trends.iter().all(|trend| {
        let score: f64 = pairs
            .iter()
            .map(|(chance, seen)| trend(*chance) * (seen - chance))
            .sum();
        let variance: f64 = pairs
            .iter()
            .map(|(chance, _)| trend(*chance).powi(2) * chance * (1.0 - chance))
            .sum();
        score.abs() <= 3.0 * variance.sqrt() + 1.0
    })
}

/// What came true against what was predicted.
pub(super) fn predictions(check: &Check) -> String {
    if let Form::Classes(names) = &check.form {
        let label = match &names[..] {
            [_, event] => format!("predicted chance of {event}"),
            _ => "predicted chance of a class".into(),
        };
        let (bins, unit) = (bins(check), Scale::linear([0.0, 1.0]));
        let mut chart = Chart::new(unit, unit, &label).with_grid();
        chart.line("s0", [(0.0, 0.0), (1.0, 1.0)]);
        chart.spans("s0 bar pale", bins.iter().map(|own| (own.0, own.2)));
        chart.dots("dot", bins.iter().map(|own| (own.0, own.1)));
        let caption = "Calibration: share that came true";
        return figure(caption, &chart.finish(caption));
    }
    let rows = (0..check.observed.len()).step_by(check.observed.len().div_ceil(POINTS));
    // Counts are drawn from 1, so that a logarithmic axis has a place for 0.
    let largest = check.observed.iter().fold(0.0, |most: f64, y| y.max(most));
    let lift = f64::from(check.form == Form::Counts && largest > 50.0);
    let point = |row: usize| {
        (
            check.forecasts[row].median + lift,
            check.observed[row] + lift,
        )
    };
    let values = rows.clone().flat_map(|row| <[f64; 2]>::from(point(row)));
    let (scale, more) = (Scale::suiting(values), if lift > 0.0 { " + 1" } else { "" });
    let mut chart = Chart::new(scale, scale, &format!("predicted median{more}")).with_grid();
    chart.line("s0", scale.ends().map(|end| (end, end)));
    for (class, censored) in [("dot small alarm", true), ("dot small faint dark", false)] {
        chart.dots(
            class,
            rows.clone()
                .filter(|&row| check.is_censored(row) == censored)
                .map(point),
        );
    }
    let caption = match check.form {
        Form::Censored(_) => "Seen (orange: cut short) and predicted".into(),
        _ => format!("Seen{more} against predicted"),
    };
    figure(&caption, &chart.finish(&caption))
}
