//! Long rows of an id, a time and a state, in any order.

use std::collections::HashMap;

use super::cells::{Cells, Histories, cell, distinct};
use super::grid::{TIME_NAMES, names_id};
use super::timeline::{Observation, add_in_order, no_time, time};
use crate::error::{Choice, Fault, excerpt};
use crate::text::Value;

/// The columns of a table with one observation a row. Without a header they are `V1`, `V2`, ...
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Panel {
    /// Whose history a row belongs to. Without it, all rows make one.
    pub id: Option<String>,
    /// When it was observed, as a number, a date, a month or a quarter. No move is counted across a gap. Without it,
    /// a history's rows follow each other in the file's order.
    pub at: Option<String>,
    /// The state.
    pub state: String,
}

pub(super) fn histories(cells: &Cells, panel: &Panel, headed: bool) -> Result<Histories, Fault> {
    let mut rows = cells.rows();
    let header = if headed { rows.remove(0) } else { &[] };
    let names: Vec<_> = if headed {
        header
            .iter()
            .map(|&code| cells.text(code).to_owned())
            .collect()
    } else {
        let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        (1..=width).map(|column| format!("V{column}")).collect()
    };
    if let Some(row) = rows.iter().find(|row| row.len() > names.len()) {
        let first = excerpt(cells.text(row[0]));
        return Err(format!("the row that starts {first} has more cells than the header; put quotes round cells that hold the separator").into());
    }
    let find = |name: &String| {
        let exact = names.iter().position(|own| own == name);
        let alike = || {
            names
                .iter()
                .position(|own| own.to_lowercase() == name.to_lowercase())
        };
        exact.or_else(alike).ok_or_else(|| {
            format!(
                "there is no column {}; the columns are {}",
                excerpt(name),
                excerpt(&names.join(", "))
            )
        })
    };
    let id = panel.id.as_ref().map(find).transpose()?;
    let at = panel.at.as_ref().map(find).transpose()?;
    let state = find(&panel.state)?;
    if [id, at].contains(&Some(state)) || (id.is_some() && id == at) {
        return Err("the id, the time and the state must be different columns".into());
    }

    let mut histories = Histories::new("one observation a row", []);
    for (role, column) in [("id", id), ("time", at), ("state", Some(state))] {
        histories
            .reading
            .list(role, column.map(|column| &names[column]));
    }
    let unused = (0..names.len()).filter(|&column| ![id, at, Some(state)].contains(&Some(column)));
    for column in unused.clone().filter(|&column| column < header.len()) {
        let name = header[column];
        let role = if id.is_none() && names_id(cells, name) && has_groups(&rows, column) {
            "tells several histories apart, but was not given as the id"
        } else if at.is_none() && names_time(cells, name) && is_disordered(cells, &rows, id, column)
        {
            "shows that the rows are not in order, but was not given as the time"
        } else {
            continue;
        };
        let problem = format!("the column {} {role}", excerpt(cells.text(name)));
        return Err(Fault::settled_by(Choice::Panel, problem));
    }
    histories.reading.leave_out(unused.map(|column| {
        if names[column].is_empty() {
            "the row index"
        } else {
            &names[column]
        }
    }));
    let (mut series, mut places) = (Vec::<Vec<Observation>>::new(), HashMap::new());
    for row in &rows {
        let owner = id.map(|column| cell(row, column));
        if let Some(code) = owner.filter(|&code| cells.value(code) == Value::Missing) {
            return Err(format!(
                "a row has {} for its id; fill it in, or remove the row",
                excerpt(cells.text(code))
            )
            .into());
        }
        let place = *places.entry(owner).or_insert(series.len());
        series.resize_with(series.len().max(place + 1), Vec::new);
        let code = cell(row, at.unwrap_or(state));
        let time = match at {
            Some(_) => time(cells, code).ok_or_else(|| no_time(cells, code))?,
            None => series[place].len() as f64,
        };
        series[place].push(Observation {
            time,
            at: code,
            state: cell(row, state),
        });
    }
    if at.is_none() {
        let note = "With no column of times, each row is taken to be one step after the one before it in its history.";
        histories.notes.push(note.into());
    }
    if id.is_some() {
        check_repeats(cells, &mut series, &places)?;
    }
    add_in_order(cells, series, &mut histories)?;
    Ok(histories)
}

/// Refuses a time that comes twice in one of the `series`, and names its id. `places` gives each id's series.
fn check_repeats(
    cells: &Cells,
    series: &mut [Vec<Observation>],
    places: &HashMap<Option<u32>, usize>,
) -> Result<(), Fault> {
    for (place, own) in series.iter_mut().enumerate() {
        own.sort_by(|a, b| a.time.total_cmp(&b.time));
        if let Some(pair) = own.windows(2).find(|pair| pair[0].time == pair[1].time)
            && let Some((&Some(id), _)) = places.iter().find(|entry| *entry.1 == place)
        {
            let [id, time] = [id, pair[0].at].map(|code| excerpt(cells.text(code)));
            return Err(format!("the id {id} has the time {time} twice; remove a row, or give each history an id of its own").into());
        }
    }
    Ok(())
}

fn names_time(cells: &Cells, name: u32) -> bool {
    cells.is_among(name, &TIME_NAMES) || cells.is_among(name, &["t", "wave", "visit"])
}

/// Whether a column has several values, which come twice or more on average.
fn has_groups(rows: &[&[u32]], column: usize) -> bool {
    (2..=rows.len() / 2).contains(&distinct(rows.iter().map(|row| cell(row, column))).len())
}

/// Whether over a third of the steps within histories go back in time. A column of months or quarters does so less often.
fn is_disordered(cells: &Cells, rows: &[&[u32]], id: Option<usize>, column: usize) -> bool {
    let mut latest = HashMap::new();
    let mut steps = 0;
    let mut backward = 0;
    for row in rows {
        if let Some(now) = time(cells, cell(row, column))
            && let Some(before) = latest.insert(id.map(|id| cell(row, id)), now)
        {
            steps += 1;
            backward += usize::from(now < before);
        }
    }
    3 * backward > steps
}
