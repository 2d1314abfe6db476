//! Putting observations in the order of their times, and breaking them where one was skipped.

use std::collections::HashMap;

use super::cells::{Cells, Histories};
use super::spacing::Spacing;
use crate::error::{Choice, Fault, excerpt};
use crate::text::{days, is_compact_date};

/// With fewer waits, it can be chance that a state never follows itself.
const MANY_WAITS: usize = 30;

/// The days to a date such as `2024-01-31`, a month such as `2024-01` or `2024m1`, or a quarter such as `2024Q1`.
pub(super) fn date(text: &str) -> Option<f64> {
    let period = || {
        let (year, rest) = text.split_at_checked(4)?;
        let (kind, count) = rest.trim_start_matches(['-', ' ']).split_at_checked(1)?;
        let month = match (kind, count.parse::<u8>().ok()?) {
            ("Q" | "q", quarter @ 1..=4) => 3 * quarter - 2,
            ("M" | "m", month) => month,
            _ => return None,
        };
        days(&format!("{year}-{month:02}-01"))
    };
    days(text)
        .or_else(|| days(&format!("{text}-01")))
        .or_else(period)
}

/// The days to a date such as 20240131, or to a month such as 202401.
fn compact_date(number: f64) -> Option<f64> {
    let spellings = [number, 100.0 * number + 1.0];
    let digits =
        (spellings.into_iter()).find(|&it| number.fract() == 0.0 && is_compact_date(it))? as u32;
    let [year, month, day] = [digits / 10_000, digits / 100 % 100, digits % 100];
    days(&format!("{year}-{month:02}-{day:02}"))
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

/// Adds each of `series` to `histories`, in order and cut wherever a wait is not one step. Tells whether most are.
pub(super) fn add_in_order(
    cells: &Cells,
    mut series: Vec<Vec<Observation>>,
    histories: &mut Histories,
) -> Result<bool, Fault> {
    read_compact_dates(&mut series, histories);
    for observations in &mut series {
        observations.sort_by(|a, b| a.time.total_cmp(&b.time));
    }
    let pairs = || series.iter().flat_map(|all| all.windows(2));
    if let Some(pair) = pairs().find(|pair| pair[0].time == pair[1].time) {
        let time = excerpt(cells.text(pair[0].at));
        let problem = format!("one history has the time {time} twice");
        return Err(Fault::settled_by(Choice::Panel, problem));
    }
    let mut waits = Vec::from_iter(pairs().map(|pair| pair[1].time - pair[0].time));
    if waits.is_empty() {
        return Ok(true);
    }
    waits.sort_unstable_by(f64::total_cmp);
    let spacing = Spacing::of(&waits).ok_or_else(uneven)?;
    if !spacing.is_most
        && waits.len() >= MANY_WAITS
        && pairs().all(|pair| pair[0].state != pair[1].state)
    {
        return Err("the times are not evenly spaced, and no state follows itself, so the rows seem to be changes of state; give a row for every step, or remove the times to study the order of the states alone".into());
    }
    let runs = series
        .iter()
        .flat_map(|all| all.chunk_by(|a, b| spacing.step.contains(&(b.time - a.time))));
    histories
        .runs
        .extend(runs.map(|run| run.iter().map(|observation| observation.state).collect()));
    histories.notes.extend(note_on_gaps(&waits, &spacing));
    Ok(spacing.is_most)
}

/// The refusal of times that have no step.
pub(super) fn uneven() -> Fault {
    "the times are not evenly spaced; round them to the step that you mean, such as the year; or to count a move between any two neighbours, sort the states by time and remove the times".into()
}

/// As numbers, 202312 and 202401 would have a gap between them.
fn read_compact_dates(series: &mut [Vec<Observation>], histories: &mut Histories) {
    let mut dates = HashMap::new();
    for Observation { time, at, .. } in series.iter().flatten() {
        if dates
            .entry(*at)
            .or_insert_with(|| compact_date(*time))
            .is_none()
        {
            return;
        }
    }
    for observation in series.iter_mut().flatten() {
        observation.time = dates[&observation.at].unwrap_or(observation.time);
    }
    histories.reading.add("times as dates");
}

fn note_on_gaps(waits: &[f64], spacing: &Spacing) -> Option<String> {
    let shorter = waits.partition_point(|&wait| wait < spacing.step.start);
    let longer = waits.len() - waits.partition_point(|&wait| wait < spacing.step.end);
    // A difference of decimals has round-off.
    let usual: f64 = format!("{:.5e}", spacing.usual).parse().ok()?;
    (shorter + longer > 0).then(|| {
        format!(
            "Gaps in time: one step is taken to be {usual} (in days, for dates). Of {} waits, {longer} are longer and {shorter} shorter. No move is counted across those.",
            waits.len()
        )
    })
}
