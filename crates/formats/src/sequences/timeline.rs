//! Putting observations in the order of their times, and breaking them where one was skipped.

use super::cells::{Cells, Histories};
use crate::error::{Choice, Fault, excerpt};
use crate::text::days;

/// A wait of this many times the shortest is a gap. Months, quarters and years differ by less.
const GAP: f64 = 1.5;

/// The days to a date such as `2024-01-31`, or to a month such as `2024-01`.
pub(super) fn date(text: &str) -> Option<f64> {
    days(text).or_else(|| days(&format!("{text}-01")))
}

/// The time in a cell that holds a date or a number.
pub(super) fn time(cells: &Cells, code: u32) -> Option<f64> {
    cells
        .value(code)
        .number()
        .filter(|number| number.is_finite())
        .or_else(|| date(cells.text(code)))
}

/// The refusal of a cell that should hold a time.
pub(super) fn no_time(cells: &Cells, code: u32) -> Fault {
    let text = excerpt(cells.text(code));
    format!("the time {text} cannot be put in order; write times as numbers, or as dates such as 2024-01-31").into()
}

/// A state, with its time and the cell that gave it.
pub(super) struct Observation {
    pub(super) time: f64,
    pub(super) at: u32,
    pub(super) state: u32,
}

/// How many steps between neighbouring observations there were, and how many of them were gaps.
pub(super) struct Steps {
    pub(super) all: usize,
    pub(super) gaps: usize,
}

/// Adds each of `series` to `histories`, in order and cut at its gaps. The shortest wait in any is one step.
pub(super) fn add_in_order(
    cells: &Cells,
    mut series: Vec<Vec<Observation>>,
    histories: &mut Histories,
) -> Result<Steps, Fault> {
    let mut step = f64::INFINITY;
    for observations in &mut series {
        observations.sort_by(|a, b| a.time.total_cmp(&b.time));
        for pair in observations.windows(2) {
            if pair[0].time == pair[1].time {
                let problem = format!(
                    "one history has the time {} twice",
                    excerpt(cells.text(pair[0].at))
                );
                return Err(Fault::settled_by(Choice::Panel, problem));
            }
            step = step.min(pair[1].time - pair[0].time);
        }
    }
    let before = histories.runs.len();
    let runs = series
        .iter()
        .flat_map(|all| all.chunk_by(|a, b| b.time - a.time < GAP * step));
    histories
        .runs
        .extend(runs.map(|run| run.iter().map(|observation| observation.state).collect()));
    let steps = Steps {
        all: series.iter().map(|all| all.len() - 1).sum(),
        gaps: histories.runs.len() - before - series.len(),
    };
    if steps.gaps > 0 {
        histories.notes.push(format!(
            "Gaps in time: {} of {} steps are longer than the shortest, which is {step}. No move is counted across one.",
            steps.gaps, steps.all
        ));
    }
    Ok(steps)
}
