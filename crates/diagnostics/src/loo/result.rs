//! The estimate for one model, with its errors and its verdict.

use std::fmt;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::sweep::{Pooled, Sweep};
use super::{Error, Pointwise, subsample};
use crate::{Problem, ProblemKind, Verdict};

/// The most draws × rows that are all smoothed: a few seconds' work.
const MOST_CELLS: usize = 400_000_000;
/// A subsample has room for at least this many rows, so that its error is well known.
const FEWEST_ROWS: usize = 1600;
/// The rows that a message names.
const NAMED: usize = 5;

/// How a row's density was found once its weights had failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// The draws were moved to where the posterior without the row lies.
    MomentMatching,
    /// The model was fitted again without the row.
    Refit,
}

/// A row that moves the posterior too far for the weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Influential {
    /// Its place, counted from 0.
    pub row: usize,
    /// What the model calls it.
    pub name: String,
    /// The shape of its weights' tail. Absent if a few weights hold everything.
    pub pareto_k: Option<f64>,
    /// How it was repaired, if it was.
    pub remedy: Option<Remedy>,
}

/// The rows that were smoothed, where those are not all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Subsample {
    /// How many they were.
    pub rows: usize,
    /// The standard error that taking only those adds to the elpd.
    pub error: f64,
    /// How many of the others are influential, to judge by the sample.
    pub unseen_influential: usize,
}

/// How well a model predicts each row from the others. The [module docs](super) have an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loo {
    /// Σᵢ ln p(yᵢ | y₋ᵢ). Larger is better.
    pub elpd: f64,
    /// Its standard error from having only these data: √(n × the terms' variance).
    pub elpd_error: f64,
    /// The effective number of parameters: what the fit gains on a row by having seen it, in all.
    pub p_loo: f64,
    /// The standard error of the elpd from having only these draws. It leaves out any unreliable row.
    pub monte_carlo_error: f64,
    /// The subsample, if the data are tall.
    pub subsample: Option<Subsample>,
    /// The independent draws that each draw is worth.
    pub efficiency: f64,
    /// The rows at which the weights failed.
    pub influential: Vec<Influential>,
    /// It fails while any of those is not repaired.
    pub verdict: Verdict,
    /// Each row's term. Outside a subsample it is approximate.
    pub pointwise: Vec<f64>,
    /// The shape of each row's weights. Absent outside a subsample, and where the weights are tied.
    pub pareto_k: Vec<Option<f64>>,
    /// How many times each row counts, unless all count once.
    pub weights: Option<Vec<f64>>,
}

/// The weighted sum of `terms`, and its standard error over samples of as many rows.
pub(super) fn total(weights: Option<&[f64]>, terms: impl Iterator<Item = f64> + Clone) -> [f64; 2] {
    let weighted = terms
        .enumerate()
        .map(|(row, term)| (weights.map_or(1.0, |all| all[row]), term));
    let count: f64 = weighted.clone().map(|pair| pair.0).sum();
    let sum: f64 = weighted.clone().map(|(weight, term)| weight * term).sum();
    let squares = weighted.map(|(weight, term)| weight * (term - sum / count).powi(2));
    [sum, squares.sum::<f64>().sqrt()]
}

impl Loo {
    /// The estimate from `chains` of posterior draws, each with a draw in every row. Beyond 4 × 10⁸ draws × rows, the
    /// rows are subsampled.
    ///
    /// # Errors
    /// With under 100 draws or 2 rows, or a log likelihood that is not finite.
    pub fn new(model: &dyn Pointwise, chains: &[Array2<f64>]) -> Result<Self, Error> {
        let draws: usize = chains.iter().map(Array2::nrows).sum();
        Self::within(model, chains, MOST_CELLS / draws.max(1))
    }

    /// As [`new`](Self::new), but smooths at most `most_rows` rows, or 1600 if that is more.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn within(
        model: &dyn Pointwise,
        chains: &[Array2<f64>],
        most_rows: usize,
    ) -> Result<Self, Error> {
        let (rows, most_rows) = (model.rows(), most_rows.max(FEWEST_ROWS));
        if rows < 2 {
            return Err(Error::Rows(rows));
        }
        let pooled = Pooled::new(chains)?;
        let mut influence = vec![0.0; pooled.points.nrows()];
        let (pointwise, fitted, smoothed, subsample) = if rows <= most_rows {
            let all: Vec<usize> = (0..rows).collect();
            let sweep = Sweep::new(model, pooled.points.view());
            let smoothed = sweep.smooth(&all, pooled.efficiency, &mut influence)?;
            let (elpd, fitted) = smoothed
                .iter()
                .map(|own| (own.1.elpd, own.1.fitted))
                .unzip();
            (elpd, fitted, smoothed, None)
        } else {
            let found = subsample::estimate(model, &pooled, most_rows, &mut influence)?;
            (
                found.elpd,
                found.fitted,
                found.smoothed,
                Some(found.subsample),
            )
        };
        let weights = (0..rows).map(|row| model.weight(row));
        let weights: Option<Vec<f64>> =
            (weights.clone().any(|weight| weight != 1.0)).then(|| weights.collect());
        let gains = fitted
            .iter()
            .zip(&pointwise)
            .map(|(with, without)| with - without);
        let [p_loo, _] = total(weights.as_deref(), gains);
        let mut monte_carlo_error = pooled.error_of(&influence);
        if subsample.is_some() {
            // The whole log likelihood has a variance of about p / 2 under the posterior.
            let worth = pooled.efficiency.min(1.0) * influence.len() as f64;
            monte_carlo_error = monte_carlo_error.max((0.5 * p_loo / worth).sqrt());
        }
        let mut pareto_k = vec![None; rows];
        for (row, own) in &smoothed {
            pareto_k[*row] = own.pareto_k;
        }
        let failed = smoothed.iter().filter(|own| !own.1.is_reliable);
        let influential = failed.map(|&(row, own)| Influential {
            row,
            name: model.row_name(row),
            pareto_k: own.pareto_k,
            remedy: None,
        });
        let mut loo = Self {
            elpd: f64::NAN,
            elpd_error: f64::NAN,
            p_loo,
            monte_carlo_error,
            subsample,
            efficiency: pooled.efficiency,
            influential: influential.collect(),
            verdict: Verdict::default(),
            pointwise,
            pareto_k,
            weights,
        };
        loo.repair([]);
        Ok(loo)
    }

    /// Replaces the terms of some influential rows, each given with its row, its Monte Carlo error and how it was
    /// found, and judges the estimate again. Other rows are passed over.
    pub fn repair(&mut self, repairs: impl IntoIterator<Item = (usize, [f64; 2], Remedy)>) {
        for (row, [elpd, error], remedy) in repairs {
            let Ok(place) = self.influential.binary_search_by_key(&row, |own| own.row) else {
                continue;
            };
            let weight = self.weights.as_ref().map_or(1.0, |all| all[row]);
            self.influential[place].remedy = Some(remedy);
            self.p_loo += weight * (self.pointwise[row] - elpd);
            self.pointwise[row] = elpd;
            self.monte_carlo_error = self.monte_carlo_error.hypot(weight * error);
        }
        let terms = self.pointwise.iter().copied();
        [self.elpd, self.elpd_error] = total(self.weights.as_deref(), terms);
        let problems = self.problems();
        self.verdict
            .retain(|problem| problem.kind != ProblemKind::InfluentialRows);
        self.verdict.extend(problems);
    }

    /// The influential rows that have not been repaired.
    pub fn unreliable(&self) -> impl Iterator<Item = &Influential> + Clone {
        self.influential.iter().filter(|own| own.remedy.is_none())
    }

    /// The standard error of the elpd from the draws and any subsample together.
    pub fn computing_error(&self) -> f64 {
        let of_rows = self.subsample.map_or(0.0, |subsample| subsample.error);
        self.monte_carlo_error.hypot(of_rows)
    }

    /// Sentences on any subsample and any repairs.
    pub fn notes(&self) -> Vec<String> {
        let subsampled = self.subsample.map(|Subsample { rows, error, .. }| {
            format!(
                "{rows} of the {} rows were left out exactly and correct an approximation of the rest, which adds an error of {error:.2} to the elpd.",
                self.pointwise.len()
            )
        });
        let remedies = [
            (Remedy::MomentMatching, "moment matching"),
            (Remedy::Refit, "fitting again"),
        ];
        let repaired = remedies.into_iter().filter_map(|(remedy, how)| {
            let rows = self
                .influential
                .iter()
                .filter(|own| own.remedy == Some(remedy));
            Some(format!(
                "Influential, and repaired by {how}: {}.",
                list(rows)?
            ))
        });
        subsampled.into_iter().chain(repaired).collect()
    }

    fn problems(&self) -> Vec<Problem> {
        let seen = list(self.unreliable()).map(|rows| {
            format!(
                "The posterior moves too far without {rows}, so the elpd is likely too high. Look for mistakes in those rows, or try a model with heavier tails."
            )
        });
        let unseen = self.subsample.map(|subsample| subsample.unseen_influential);
        let unseen = unseen.filter(|&count| count > 0).map(|count| {
            format!(
                "About {count} rows outside the subsample are influential too, so the elpd is likely too high."
            )
        });
        let problem = |message| Problem {
            kind: ProblemKind::InfluentialRows,
            message,
            parameters: Vec::new(),
        };
        seen.into_iter().chain(unseen).map(problem).collect()
    }
}

/// The worst few of `rows` by name, unless there are none.
fn list<'a>(rows: impl Iterator<Item = &'a Influential>) -> Option<String> {
    let mut rows: Vec<_> = rows.collect();
    let shape = |own: &Influential| own.pareto_k.unwrap_or(f64::INFINITY);
    rows.sort_by(|a, b| shape(b).total_cmp(&shape(a)));
    let name = |own: &&Influential| match own.pareto_k {
        Some(k) => format!("{} (k = {k:.2})", own.name),
        None => own.name.clone(),
    };
    let names = rows.iter().take(NAMED).map(name).collect::<Vec<_>>();
    match rows.len() {
        0 => None,
        1..=NAMED => Some(names.join(", ")),
        count => Some(format!("{} and {} more", names.join(", "), count - NAMED)),
    }
}

impl fmt::Display for Loo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Leave-one-out elpd {:.1} ± {:.1} (Monte Carlo error {:.2}), with {:.1} effective parameters.",
            self.elpd, self.elpd_error, self.monte_carlo_error, self.p_loo
        )?;
        for note in self.notes() {
            writeln!(f, "{}", crate::printable(&note))?;
        }
        self.verdict.fmt(f)
    }
}
