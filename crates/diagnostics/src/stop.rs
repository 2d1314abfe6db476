//! Ending a run when it is long enough.

use std::sync::Arc;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::columns::each_column;
use crate::verdict::thresholds::{MIN_ESS, fails_ess, fails_rhat};
use crate::{Note, ParameterSummary};

/// The fewest draws in a chain from which an ESS is believed.
const FIRST_LOOK: usize = 100;
/// Bounds on the factor by which a run grows between looks.
const GROWTH: (f64, f64) = (1.15, 3.0);
/// Up to this many parameters, a slightly longer run meets every threshold, so none is excused.
const OUTRIGHT: usize = 200;

/// Says when every bulk ESS has reached a target, and the verdict would object to no R-hat or tail
/// ESS. With up to 200 parameters each must meet those thresholds outright, not only within chance.
///
/// Ask after every round. It looks at the draws only when the ESS last seen says that the target is
/// due, and never before the run has grown by 15%, so all its looks together cost less than eight
/// summaries of the final run.
///
/// ```
/// use diagnostics::StopRule;
///
/// let mut rng = mc_core::Stream::new(1, 0);
/// let (mut rule, mut chain) = (StopRule::new(1000.0), ndarray::Array2::zeros((0, 1)));
/// // With a `Run`: run.until(|run| rule.reached(run.observers().map(Recorder::values)))
/// while !rule.reached([chain.view()]) {
///     chain.push_row(ndarray::aview1(&[rng.normal()]))?;
/// }
/// assert!(chain.nrows() < 2000 && rule.least_ess() >= Some(1000.0));
/// # Ok::<(), ndarray::ShapeError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopRule {
    target: f64,
    next_look: usize,
    least_ess: Option<f64>,
}

impl StopRule {
    /// The rule for a bulk ESS of `target`, over all chains together.
    pub fn new(target: f64) -> Self {
        Self {
            target,
            next_look: FIRST_LOOK,
            least_ess: None,
        }
    }

    /// Whether to stop, given each chain's draws so far as draws by parameters. It also says yes when
    /// a draw is not finite, which no further draws can mend. A run that never mixes never gets a yes,
    /// so give it a cap.
    pub fn reached<'a>(&mut self, chains: impl IntoIterator<Item = ArrayView2<'a, f64>>) -> bool {
        let chains: Vec<_> = chains.into_iter().collect();
        let length = chains.iter().map(|chain| chain.nrows()).min().unwrap_or(0);
        if length < self.next_look {
            return false;
        }
        let scores = Arc::default();
        let count = chains[0].ncols();
        let rows = each_column(&chains, |_, column| {
            ParameterSummary::new(column, count, &scores, None)
        });
        self.least_ess = rows.iter().filter_map(|row| row.ess_bulk).reduce(f64::min);
        let shortfall = self.target / self.least_ess.unwrap_or(0.0);
        // A little more than is due, as the least of many estimates tends to fall short again.
        self.next_look = (length as f64 * (1.05 * shortfall).max(GROWTH.0).min(GROWTH.1)) as usize;
        let objects = |row: &ParameterSummary| {
            fails_rhat(row)
                || fails_ess(row, self.target.min(MIN_ESS))
                || (row.within_chance && count <= OUTRIGHT)
                || row.note == Some(Note::Stuck)
        };
        rows.iter().any(|row| row.note == Some(Note::NonFinite))
            || (shortfall <= 1.0 && !rows.iter().any(objects))
    }

    /// The least bulk ESS at the last look.
    pub fn least_ess(&self) -> Option<f64> {
        self.least_ess
    }

    /// The draws in each chain at which it will look next: its guess at the length needed.
    pub fn next_look(&self) -> usize {
        self.next_look
    }
}
