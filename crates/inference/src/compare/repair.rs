//! Mending the rows at which leave-one-out's weights fail, within a bound on the work.

use diagnostics::loo::{Loo, Remedy};
use ndarray::{Array2, Axis, concatenate, s};
use rayon::prelude::*;

use super::matching::{self, Sample};
use super::refit;
use super::scoring::Scoring;

/// The draws that a map is learned on, and those that judge it: as a rule, and where the work allows so few passes.
const DRAWS: [[usize; 2]; 2] = [[1000, 2000], [250, 600]];
const TALL_PASSES: usize = 100_000;
/// The row terms that each remedy may evaluate: about a minute on one core.
const WORK: usize = 10_000_000_000;
/// About how often the posterior is evaluated to match one row's moments, and to fit the model again.
const MATCHING_PASSES: usize = 10_000;
const REFIT_PASSES: usize = 200_000;
/// One or two outliers are repaired however tall the table, and never more rows than this are fitted again.
const FEWEST_MATCHED: usize = 2;
const MOST_REFITS: usize = 30;

/// Repairs what it can of `loo`, by moment matching and then by fitting again.
pub(super) fn repair(model: &dyn Scoring, chains: &[Array2<f64>], loo: &mut Loo, seed: u64) {
    let mut rows: Vec<_> = loo
        .unreliable()
        .map(|own| (own.pareto_k.unwrap_or(f64::INFINITY), own.row))
        .collect();
    if rows.is_empty() {
        return;
    }
    // A parameter costs about as much to move as ten rows do to read.
    let passes = WORK / (model.rows() + 10 * model.potential().dimension());
    let draws = DRAWS[usize::from(passes < TALL_PASSES)];
    let half = |side: usize| {
        let parts = chains.iter().map(|chain| {
            let (first, second) = chain.view().split_at(Axis(0), chain.nrows() / 2);
            [first, second][side]
        });
        let all = concatenate(Axis(0), &parts.collect::<Vec<_>>()).unwrap_or_default();
        let gap = all.nrows().div_ceil(draws[side]).max(1);
        Sample::new(
            model,
            all.slice(s![..;gap, ..]).as_standard_layout().into_owned(),
        )
    };
    let halves = [0, 1].map(half);
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    rows.truncate((passes / MATCHING_PASSES).max(FEWEST_MATCHED));
    let term = |row: usize, [log_ratio, error]: [f64; 2], remedy| {
        // What stays of a row that counts less than once is predicted by the whole posterior.
        let stays = 1.0 - model.weight(row).min(1.0);
        let values = halves[1].of_row(model, row) * stays;
        let most = values.fold(f64::NEG_INFINITY, |most, own| own.max(most));
        let mean = values.mapv(|own| (own - most).exp()).sum() / values.len() as f64;
        (row, [most + mean.ln() - log_ratio, error], remedy)
    };
    let efficiency = loo.efficiency;
    let matched = rows.par_iter().filter_map(|&(_, row)| {
        Some(term(
            row,
            matching::log_ratio(model, &halves, row, efficiency)?,
            Remedy::MomentMatching,
        ))
    });
    loo.repair(matched.collect::<Vec<_>>());

    // Unless all that are left can be fitted again, the verdict fails anyway.
    let left: Vec<usize> = loo.unreliable().map(|own| own.row).collect();
    if left.len() <= (passes / REFIT_PASSES).min(MOST_REFITS) {
        let refitted = left.par_iter().filter_map(|&row| {
            Some(term(
                row,
                refit::log_ratio(model, &halves[1], row, seed)?,
                Remedy::Refit,
            ))
        });
        loo.repair(refitted.collect::<Vec<_>>());
    }
}
