//! The self-tuning sampler on a model of the user's own, and on a million rows.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use diagnostics::{Summary, summarize};
use formats::Table;
use langevin::{Laplace, Potential, RowSum};
use mc_core::{Settings, Stream};
use ndarray::{Array2, ArrayView2, Axis};
use regression::{Family, FitOptions, Regression, Sampler, Spec};

use super::fits::Reference;
use super::{Check, read_json};
use crate::accuracy::{Gap, Moments};

const ESS: f64 = 4000.0;
const PRIOR_SD: f64 = 2.5;
const ROWS: usize = 1_000_000;
/// The share of the rows in which each flag is set, and its coefficient.
const FLAGS: [(f64, f64); 10] = [
    (0.5, 0.5),
    (0.4, -0.5),
    (0.3, 0.3),
    (0.2, -0.3),
    (0.1, 0.8),
    (0.01, -0.8),
    (1e-3, 1.0),
    (1e-4, -1.0),
    (3e-5, -1.0),
    (1e-5, 0.5),
];
const INTERCEPT: f64 = -3.0;
/// The most of NUTS's row visits that the sampler may need.
const SHARE_OF_NUTS: f64 = 0.02;

pub(super) fn checks() -> Vec<Check> {
    vec![
        Check::new("sg/row-gradients".into(), |_, data| row_gradients(data)),
        Check::new("sg/million-rows".into(), |_, _| million_rows()).slow(true),
    ]
}

/// A logistic regression that knows only its gradients. Each row is the response, then the predictors, and
/// counts `count(row)` times.
fn logistic(rows: ArrayView2<'_, f64>, count: impl Fn(usize) -> f64 + Sync) -> impl Potential {
    let prior = |theta: &[f64], gradient: &mut [f64]| {
        gradient
            .iter_mut()
            .zip(theta)
            .for_each(|(sum, value)| *sum += value / PRIOR_SD.powi(2));
        f64::NAN
    };
    RowSum::new(
        rows.ncols(),
        rows.nrows(),
        prior,
        move |theta: &[f64], index, weight, gradient: &mut [f64]| {
            let row = rows.row(index);
            let x = || [&1.0].into_iter().chain(row.iter().skip(1));
            let eta: f64 = x().zip(theta).map(|(x, slope)| x * slope).sum();
            let residual = weight * count(index) * (1.0 / (1.0 + (-eta).exp()) - row[0]);
            gradient
                .iter_mut()
                .zip(x())
                .for_each(|(sum, x)| *sum += residual * x);
            f64::NAN
        },
    )
}

fn trusted(summary: &Summary) -> Result<Vec<Moments>> {
    ensure!(
        summary.verdict.ok,
        "the verdict has problems: {:?}",
        summary.verdict.problems
    );
    Moments::of(summary)
}

fn row_gradients(data: &Path) -> Result<String> {
    let columns = ["switch", "arsenic", "dist100", "assoc", "educ4"];
    let table = formats::read_table(&data.join("tables/wells.csv"), &Default::default())?;
    let places = columns
        .iter()
        .map(|name| table.find(name))
        .collect::<Result<Vec<_>, _>>()?;
    let rows = table.values().select(Axis(1), &places);
    let draws = langevin::sample(
        &logistic(rows.view(), |_| 1.0),
        Settings::new(1).draws(4000),
    )?;
    let mut summary = summarize(&draws);
    summary.require_ess(ESS);

    let reference: Reference = read_json(&data.join("fits/wells.json"))?;
    let names = ["intercept"].iter().chain(&columns[1..]);
    let truth: Option<Vec<_>> = names
        .map(|name| reference.parameters.get(*name).copied())
        .collect();
    let gap = Gap::between(
        &trusted(&summary)?,
        &truth.context("the reference lacks a parameter")?,
    );
    ensure!(gap.is_within_tolerance(), "out of tolerance: {gap}");
    Ok(format!("the largest errors are {gap}"))
}

/// With 0/1 predictors the table collapses exactly to a few hundred weighted rows. NUTS runs on those, and
/// is charged the million rows for each gradient that it takes.
fn million_rows() -> Result<String> {
    let (mut rng, width) = (Stream::new(2021, 0), 1 + FLAGS.len());
    let (mut rows, mut counts) = (Array2::zeros((ROWS, width)), BTreeMap::new());
    for mut row in rows.rows_mut() {
        let (mut cells, mut eta) = ([false; 1 + FLAGS.len()], INTERCEPT);
        for (cell, (share, slope)) in cells[1..].iter_mut().zip(FLAGS) {
            *cell = rng.uniform() < share;
            eta += slope * f64::from(*cell);
        }
        cells[0] = rng.uniform() * (1.0 + (-eta).exp()) < 1.0;
        row.assign(&ndarray::aview1(&cells.map(f64::from)));
        *counts.entry(cells).or_insert(0.0) += 1.0;
    }
    let cells = counts
        .iter()
        .flat_map(|(cells, count)| cells.map(f64::from).into_iter().chain([*count]));
    let collapsed = Array2::from_shape_vec((counts.len(), width + 1), cells.collect())?;

    let fit = |values: Array2<f64>, sampler, seed| {
        let names: Vec<_> = (0..values.ncols())
            .map(|column| format!("x{column}"))
            .collect();
        let spec = Spec {
            prior_sd: Some(PRIOR_SD),
            weights: names.get(width).cloned(),
            ..Spec::new(Family::Logistic, "x0")
        };
        let model = Regression::new(Table::from_matrix(names, values)?, &spec)?;
        anyhow::Ok(model.fit(&FitOptions {
            sampler,
            ess: ESS,
            ..FitOptions::new(seed)
        })?)
    };
    let nuts = fit(collapsed.clone(), Sampler::Nuts, 2)?;
    let truth = trusted(&nuts.summary).context("NUTS")?;

    let (distinct, weights) = collapsed.view().split_at(Axis(1), width);
    let laplace = Laplace::find(
        &logistic(distinct, |row| weights[[row, 0]]),
        &vec![0.0; width],
    )?;
    let factor = laplace.metric.factor(width);
    let normal = laplace.mode.iter().zip(factor.rows());
    let normal: Vec<_> = normal
        .map(|(&mean, row)| Moments {
            mean,
            sd: row.dot(&row).sqrt(),
            mcse_mean: 0.0,
            mcse_sd: 0.0,
        })
        .collect();
    let laplace_gap = Gap::between(&normal, &truth);
    ensure!(
        !laplace_gap.is_within_tolerance(),
        "the table is too easy: Laplace has {laplace_gap}"
    );

    let sg = fit(rows, Sampler::Sg, 1)?;
    let gap = Gap::between(&trusted(&sg.summary)?, &truth);
    let gradients = (nuts.draws.facts.warmup + nuts.draws.facts.sampling).evaluations;
    let share = sg.rows_visited as f64 / (gradients as f64 * ROWS as f64);
    let detail = format!(
        "sg has {gap} from {:.2}% of the rows of NUTS's {gradients} gradients; Laplace has {laplace_gap}",
        100.0 * share
    );
    ensure!(
        gap.is_within_tolerance() && share < SHARE_OF_NUTS,
        "{detail}"
    );
    Ok(detail)
}
