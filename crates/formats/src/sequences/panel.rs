//! Long rows of an id, a time and a state, in any order.

use std::collections::HashMap;

use super::cells::{Cells, Histories, cell};
use super::timeline::{Observation, add_in_order, no_time, time};
use crate::error::{Fault, excerpt};
use crate::text::Value;

/// The columns of a table with one observation a row. Without a header they are `V1`, `V2`, ...
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Panel {
    /// Whose history a row belongs to. Without it, all rows make one.
    pub id: Option<String>,
    /// When it was observed, as a number or an ISO date. No move is counted across a gap. Without it,
    /// a history's rows follow each other in the file's order.
    pub at: Option<String>,
    /// The state.
    pub state: String,
}

pub(super) fn histories(cells: &Cells, panel: &Panel, headed: bool) -> Result<Histories, Fault> {
    let mut rows = cells.rows();
    let names: Vec<_> = if headed {
        rows.remove(0)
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
    histories.reading.leave_out(unused.map(|column| {
        if names[column].is_empty() {
            "the row index"
        } else {
            &names[column]
        }
    }));
    let (mut series, mut places) = (Vec::<Vec<Observation>>::new(), HashMap::new());
    for row in rows {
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
    add_in_order(cells, series, &mut histories)?;
    Ok(histories)
}
