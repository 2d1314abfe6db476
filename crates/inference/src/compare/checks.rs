//! A fit against its data, on few enough rows and draws that every run folder can afford it.

use mc_core::Stream;
use ndarray::{Array2, Axis};
use report::{Check, Form};

use super::scoring::{Response, Scoring, coordinates};
use crate::{Fit, Subject};

const ROWS: usize = 1000;
const DRAWS: usize = 400;
const RESPONSES: usize = 6;

impl Fit {
    /// Holds `model` against its data, so that the [report](Self::report) shows replicated data and the calibration of
    /// leave-one-out predictions. A fit with a folder has done so already. A model that is a bare density has no checks.
    pub fn check(&mut self, model: &dyn Subject) {
        let model = model.scoring();
        self.checks = checks(&*model, self).unwrap_or_default();
    }
}

fn checks(model: &dyn Scoring, fit: &Fit) -> Option<Vec<Check>> {
    let chains = coordinates(model, fit, DRAWS).ok()?;
    let views: Vec<_> = chains.iter().map(|chain| chain.view()).collect();
    let points = ndarray::concatenate(Axis(0), &views).ok()?;
    let responses = model.responses(&points.rows().into_iter().next()?.to_vec());
    let mut rng = Stream::substream(fit.seed, 0, 9);
    let check = |Response {
                     name,
                     rows,
                     values,
                     form,
                 }| {
        let (picked, all) = pick(model, rows.clone(), &mut rng);
        let replicates = model.replicate(points.view(), &picked, &mut rng);
        let mut fits = Array2::zeros((picked.len(), points.nrows()));
        model.at(points.view())(&picked, fits.as_slice_mut()?);
        let places = picked.iter().map(|row| row - rows.start);
        let observed: Vec<f64> = places.clone().map(|row| values[row]).collect();
        let is_binary = || {
            observed
                .iter()
                .chain(&replicates)
                .all(|&y| y == 0.0 || y == 1.0)
        };
        let form = match form {
            Form::Censored(marks) => Form::Censored(places.map(|row| marks[row]).collect()),
            Form::Counts if is_binary() => Form::Classes(vec!["0".into(), "1".into()]),
            other => other,
        };
        let mut check = Check::new(&name, form, observed, replicates.view(), fits.view()).ok()?;
        check.sampled_from = (all > picked.len()).then_some(all);
        Some(check)
    };
    Some(
        responses
            .into_iter()
            .take(RESPONSES)
            .filter_map(check)
            .collect(),
    )
}

/// One row from each of equal stretches of the weights of `rows`, and how many rows those count for in all.
fn pick(
    model: &dyn Scoring,
    rows: std::ops::Range<usize>,
    rng: &mut Stream,
) -> (Vec<usize>, usize) {
    let total: f64 = rows.clone().map(|row| model.weight(row)).sum();
    let all = (total.round() as usize).max(1);
    let count = all.min(ROWS);
    let (mut picked, mut passed) = (Vec::with_capacity(count), 0.0);
    let mut next = rng.uniform();
    for row in rows {
        passed += model.weight(row);
        while picked.len() < count && next * (total / count as f64) < passed {
            picked.push(row);
            next = picked.len() as f64 + rng.uniform();
        }
    }
    (picked, all)
}
