//! Matching a matrix's columns to its rows by their labels.

use std::collections::HashMap;

use ndarray::{Array2, Axis};

use crate::error::excerpt;

/// Whether the names only count, from 0 or 1, as `0, 1, 2` and `V1, V2, V3` do.
pub(super) fn only_count(names: &[String]) -> bool {
    let place = |name: &String| name.trim_start_matches(['V', 'X']).parse().ok();
    (0..2).any(|first| (names.iter().zip(first..)).all(|(name, k)| place(name) == Some(k)))
}

/// Names the states, and puts the columns in the order of the rows.
pub(super) fn label(
    mut values: Array2<f64>,
    rows: Option<Vec<String>>,
    header: Option<Vec<String>>,
) -> Result<(Array2<f64>, Option<Vec<String>>), String> {
    for (names, kind) in [(&rows, "rows"), (&header, "columns")] {
        let mut sorted: Vec<_> = names.iter().flatten().collect();
        sorted.sort_unstable();
        if sorted.first().is_some_and(|name| name.is_empty()) {
            return Err(format!("one of the {kind} has no label; name every state"));
        }
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!(
                "two {kind} are labelled {}; give each state its own name, or make the matrix square if these are no labels",
                excerpt(pair[0])
            ));
        }
    }
    let (Some(names), Some(columns)) = (&rows, &header) else {
        let labels = rows.or(header);
        return Ok((values, labels));
    };
    let order_by = |key: fn(&str) -> String| {
        let mut places: HashMap<_, _> = columns.iter().map(|name| key(name)).zip(0..).collect();
        let place = |name| places.remove(&key(String::as_str(name))).ok_or(name);
        names.iter().map(place).collect::<Result<Vec<usize>, _>>()
    };
    let labels = match order_by(str::to_owned).or_else(|_| order_by(str::to_lowercase)) {
        Ok(order) => {
            if !order.is_sorted() {
                values = values.select(Axis(1), &order);
            }
            rows
        }
        Err(_) if only_count(names) => header,
        Err(_) if only_count(columns) && !names.iter().all(|name| name.parse::<f64>().is_ok()) => {
            rows
        }
        Err(name) => {
            return Err(format!(
                "row {} has no column of that name; give each state one row and one column, labelled alike",
                excerpt(name)
            ));
        }
    };
    Ok((values, labels))
}
