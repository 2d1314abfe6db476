//! Naming what separates the data, so that only the prior bounds the fit.

use langevin::Potential;
use models::Glm;
use ndarray::Array1;

use super::climb::length;
use crate::Encoding;
use crate::error::list;

/// A coefficient or a row takes part if it moves by this share of the most that any does.
const MOVING: f64 = 0.05;

/// The note on separation along `step`, in which the likelihood rises without end.
///
/// A contrast also moves when it is the baseline that is separated. So a level is named by its own rows: all of them
/// move, and not all of the other levels' do.
pub(super) fn describe(model: &Glm, encoding: &Encoding, step: &Array1<f64>) -> String {
    let (terms, least) = (encoding.terms(), MOVING * length(step));
    let size = |place: usize| {
        step.iter()
            .skip(place)
            .step_by(terms)
            .fold(0.0, |most, entry| entry.abs().max(most))
    };
    let moving_rows = moving_rows(model, step);
    let columns = Vec::from_iter(model.scaling().columns());
    let mut named = Vec::new();
    for (predictor, places) in encoding.layout() {
        let largest = places.clone().map(size).fold(0.0, f64::max);
        if largest <= least {
            continue;
        }
        if let Some(levels) = &predictor.levels {
            let own = &columns[places.start - usize::from(encoding.intercept)..][..places.len()];
            let mut all_move = vec![true; levels.len()];
            for row in (0..model.rows()).filter(|&row| !moving_rows[row]) {
                let mut level = 0;
                model.design().entries(row, |column, _| {
                    level = own.binary_search(&column).map_or(level, |k| k + 1)
                });
                all_move[level] = false;
            }
            if all_move.contains(&true) && all_move.contains(&false) {
                let separated = levels.iter().zip(all_move).filter(|level| level.1);
                named.extend(
                    separated.map(|(level, _)| (largest, format!("{}[{level}]", predictor.name))),
                );
                continue;
            }
        }
        named.extend(
            places
                .map(size)
                .zip(predictor.terms())
                .filter(|term| term.0 > least),
        );
    }
    named.sort_by(|a, b| b.0.total_cmp(&a.0));
    if named.is_empty() {
        named.push((0.0, "intercept".into()));
    }
    let what = if encoding.family.is_count() {
        "counts of 0"
    } else {
        "responses"
    };
    format!(
        "Separation: some {what} are predicted perfectly by {}. The data bound these effects on one side only, so their size depends on the prior.",
        list(named.into_iter().map(|term| term.1))
    )
}

/// Whether `step` moves a linear predictor of each row.
fn moving_rows(model: &Glm, step: &Array1<f64>) -> Vec<bool> {
    let step = step
        .to_shape((model.likelihood().predictors(), model.scaling().dimension()))
        .expect("there is a step for each coefficient");
    let mut moving = vec![false; model.rows()];
    // Newton's step along the way out moves the rows nearest to the boundary by 1, and the others by more.
    (model.scaled().along(step.view())).each(&Vec::from_iter(0..model.rows()), |row, changes| {
        moving[row] = changes.iter().any(|change| change.abs() > MOVING);
    });
    moving
}
