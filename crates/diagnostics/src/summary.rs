//! The summary of a whole run.

use mc_core::Draws;
use ndarray::Axis;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::parameter::Workspace;
use crate::ranks::NormalScores;
use crate::{ParameterSummary, Verdict};

/// Parameters copied out together: those that share a cache line in a row of draws.
const BLOCK: usize = 8;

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
    let length = draws.draws_per_chain();
    let scores = NormalScores::new(length / 2 * 2 * draws.chains().len());
    // With few parameters, smaller blocks keep every thread busy.
    let block = (draws.names().len() / (4 * rayon::current_num_threads())).clamp(1, BLOCK);
    let parameters: Vec<_> = (draws.names().par_chunks(block).enumerate())
        .map_init(Workspace::default, |workspace, (index, names)| {
            let columns = columns(draws, index * block, names.len());
            let rows = names.iter().enumerate().map(|(column, name)| {
                let chains: Vec<&[f64]> = (columns.iter().zip(draws.chains()))
                    .map(|(values, chain)| &values[column * chain.nrows()..][..chain.nrows()])
                    .collect();
                ParameterSummary {
                    name: name.clone(),
                    ..workspace.summarize(&chains, length, &scores)
                }
            });
            rows.collect::<Vec<_>>()
        })
        .flatten_iter()
        .collect();
    Summary {
        verdict: Verdict::judge(draws, &parameters),
        parameters,
    }
}

/// For each chain, `count` columns from `first` on, one after another.
fn columns(draws: &Draws, first: usize, count: usize) -> Vec<Vec<f64>> {
    let blocks = draws.chains().iter().map(|chain| {
        let mut values = vec![0.0; count * chain.nrows()];
        let block = chain.slice_axis(Axis(1), (first..first + count).into());
        for (draw, row) in block.outer_iter().enumerate() {
            for column in 0..count {
                values[column * chain.nrows() + draw] = row[column];
            }
        }
        values
    });
    blocks.collect()
}
