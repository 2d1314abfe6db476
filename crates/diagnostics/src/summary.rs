//! The summary of a whole run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use mc_core::{Draws, Statistic};
use serde::{Deserialize, Serialize};

use crate::columns::{each_column, views};
use crate::wandering::{LogDensity, wanders};
use crate::{Note, ParameterSummary, ProblemKind, Verdict, bias, burn_in, verdict};

/// Estimates, their errors and a verdict.
///
/// It displays as an aligned table with the verdict below. With over 100 parameters the verdict comes
/// first, and only the 20 worst rows follow; `{:#}` shows them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether the run can be trusted.
    pub verdict: Verdict,
    /// One row for each parameter, in the order of the draws' columns.
    pub parameters: Vec<ParameterSummary>,
    /// Says so if the sampler has a bias that the rows do not show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bias_note: Option<String>,
    /// The probability of each row's `interval`, once it has been [set](Self::set_level).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<f64>,
}

impl Summary {
    /// Adds an `ess` problem if a bulk ESS is below `wanted`, as when a run hit its cap first.
    pub fn require_ess(&mut self, wanted: f64) {
        if !self.verdict.has(ProblemKind::Ess)
            && let Some(problem) = verdict::ess_short_of(&self.parameters, wanted)
        {
            self.verdict.push(problem);
        }
    }

    /// The same with only the first `count` rows.
    #[must_use]
    pub fn leading(&self, count: usize) -> Self {
        Self {
            verdict: self.verdict.clone(),
            parameters: self.parameters.iter().take(count).cloned().collect(),
            bias_note: self.bias_note.clone(),
            level: self.level,
        }
    }

    /// The row of the parameter called `name`.
    pub fn parameter(&self, name: &str) -> Option<&ParameterSummary> {
        self.parameters.iter().find(|row| row.name == name)
    }

    /// Every row's column, with the number of problems that name it. Rows that are broken come first,
    /// then those with the most problems, then those that lack a mean or an sd, each by rising ESS.
    pub fn worst_first(&self) -> Vec<(usize, usize)> {
        let mut counts = HashMap::new();
        for name in self
            .verdict
            .problems
            .iter()
            .flat_map(|problem| &problem.parameters)
        {
            *counts.entry(name).or_insert(0) += 1;
        }
        let problems = |row: &ParameterSummary| counts.get(&row.name).copied().unwrap_or(0);
        let mut rows: Vec<_> = self.parameters.iter().map(problems).enumerate().collect();
        rows.sort_by_key(|&(column, problems)| {
            let row = &self.parameters[column];
            let broken = matches!(
                row.note,
                Some(Note::NonFinite | Note::Stuck | Note::Improper)
            );
            (
                !broken,
                Reverse(problems),
                row.sd.is_some(),
                row.least_ess() as u64,
            )
        });
        rows
    }
}

/// Summarises every parameter and judges the run. The [crate's docs](crate) have an example.
///
/// Every figure uses the whole of every chain, also where they differ in length. A mean or an sd that
/// the draws cannot support is absent, and the row's note says why. The result has the same bits on
/// any number of threads.
pub fn summarize(draws: &Draws) -> Summary {
    let names = draws.names();
    let scores = Arc::default();
    let log_density = LazyLock::new(|| LogDensity::of(draws));
    let measured = draws.facts.bias.as_ref();
    let by_column = measured.filter(|bias| bias::is_by_column(bias, names));
    let summarize_column = |column: usize, chains: &[&[f64]]| {
        let bias = by_column.map(|bias| (bias, column));
        let mut row = ParameterSummary::new(chains, names.len(), &scores, bias);
        row.name.clone_from(&names[column]);
        if let Some(ess) = row.ess_bulk
            && row.name != Statistic::LogDensity.name()
            && wanders(chains, ess, || log_density.as_ref())
        {
            row.withhold(Note::Improper);
            // A walk has no settled part that its start could be far from.
            return (row, 0);
        }
        (row, burn_in::transient(chains, names.len()))
    };
    let (parameters, transients): (Vec<_>, Vec<_>) = each_column(&views(draws), summarize_column)
        .into_iter()
        .unzip();
    Summary {
        verdict: Verdict::judge(draws, &parameters, &transients),
        parameters,
        level: None,
        bias_note: measured.and_then(|bias| bias::note(bias, names)),
    }
}
