//! The summary of a whole run.

use std::sync::Arc;

use mc_core::Draws;
use serde::{Deserialize, Serialize};

use crate::columns::{each_column, views};
use crate::{ParameterSummary, ProblemKind, Verdict, burn_in, verdict};

/// Estimates, their errors and a verdict. Displays as an aligned table with the verdict below.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// Whether the run can be trusted.
    pub verdict: Verdict,
    /// One row for each parameter, in the order of the draws' columns.
    pub parameters: Vec<ParameterSummary>,
}

impl Summary {
    /// Adds an `ess` problem if a bulk ESS is below `wanted`, as when a run hit its cap first.
    pub fn require_ess(&mut self, wanted: f64) {
        if !self.verdict.has(ProblemKind::Ess) {
            let problem = verdict::ess_short_of(&self.parameters, wanted);
            problem
                .into_iter()
                .for_each(|problem| self.verdict.push(problem));
        }
    }

    /// The row of the parameter called `name`.
    pub fn parameter(&self, name: &str) -> Option<&ParameterSummary> {
        self.parameters.iter().find(|row| row.name == name)
    }
}

/// Summarises every parameter and judges the run. The [crate's docs](crate) have an example.
///
/// Means, sds and quantiles use every draw. Where chains differ in length, R-hat and ESS use as
/// many of each chain's first draws as the shortest has. The result has the same bits on any
/// number of threads.
pub fn summarize(draws: &Draws) -> Summary {
    let (scores, count) = (Arc::default(), draws.names().len());
    let (mut parameters, transients): (Vec<_>, Vec<_>) = each_column(&views(draws), |chains| {
        (
            ParameterSummary::new(chains, count, &scores),
            burn_in::transient(chains, count),
        )
    })
    .into_iter()
    .unzip();
    for (row, name) in parameters.iter_mut().zip(draws.names()) {
        row.name.clone_from(name);
    }
    Summary {
        verdict: Verdict::judge(draws, &parameters, &transients),
        parameters,
    }
}
