//! Draws in a plain table: which columns are bookkeeping, and which rows make each chain.

use std::collections::BTreeMap;

use super::sheet::{Sheet, truth};
use super::stan::{bracketed, statistic};
use crate::error::excerpt;
use crate::{Cell, Error, Table};

const CHAIN: [&str; 3] = ["chain", "chains", "chain_id"];
const DRAW: [&str; 5] = ["iteration", "iterations", "iter", "draw", "draws"];
/// What row labels are called once a table has been read and saved again.
const ROW: [&str; 8] = [
    "unnamed: 0",
    "index",
    "row",
    "id",
    "sample",
    "step",
    "X",
    "...1",
];
/// The sampler's statistics as ArviZ and PyMC name them, and as Stan does.
const ARVIZ: [(&str, &str); 7] = [
    ("diverging", "divergent__"),
    ("energy", "energy__"),
    ("lp", "lp__"),
    ("tree_depth", "treedepth__"),
    ("step_size", "stepsize__"),
    ("n_steps", "n_leapfrog__"),
    ("acceptance_rate", "accept_stat__"),
];

/// A name without its case, or the marks that R and CmdStanPy put on bookkeeping columns.
fn bare(name: &str) -> String {
    name.trim_matches(['.', '_']).to_lowercase()
}

pub(super) fn layout(table: &Table, notes: &mut Vec<String>) -> Result<Sheet, Error> {
    let (source, names, values) = (table.source(), table.names(), table.values());
    let named = |words: &'static [&str]| {
        (0..names.len()).filter(move |&column| words.contains(&bare(&names[column]).as_str()))
    };
    let cells = |column: usize| (0..table.rows()).map(move |row| table.cell(row, column));
    // A parameter may be called "draw" or "chain" too, but then it is not in whole numbers.
    let labels = |&column: &usize| {
        cells(column).all(|cell| !matches!(cell, Cell::Number(x) if x.fract() != 0.0))
    };
    if names.iter().any(|name| name == ".log_weight") {
        let problem = "the draws are weighted by .log_weight; give the unweighted chains";
        return Err(Error::file(source, problem));
    }
    let chain = named(&CHAIN).find(labels);
    let counters: Vec<_> = named(&DRAW).filter(labels).collect();
    let mut chains = split(table, chain)?;
    if let Some(&counter) = counters.first() {
        table.numeric(counter)?;
        for rows in &mut chains {
            sort(table, rows, counter)?;
        }
    }

    let counts_rows = |column: usize| {
        let rises = |pair: &[usize]| values[[pair[1], column]] > values[[pair[0], column]];
        labels(&column) && table.rows() > 1 && (chains.iter()).all(|c| c.windows(2).all(rises))
    };
    let from_stan = names.iter().any(|name| name == "lp__");
    let from_arviz = named(&["diverging"]).any(|column| {
        cells(column).all(|cell| match cell {
            Cell::Text(text) => truth(text).is_some(),
            _ => cell == Cell::Number(0.0) || cell == Cell::Number(1.0),
        })
    });
    let mut sheet = Sheet::default();
    for (column, name) in names.iter().enumerate() {
        if chain == Some(column) || counters.contains(&column) {
            continue;
        }
        let lower = name.to_lowercase();
        let alias = ARVIZ.iter().find(|(word, _)| from_arviz && *word == lower);
        if name.is_empty() {
            if !labels(&column) {
                let problem = format!("column {} has no name; give it one", column + 1);
                return Err(Error::file(source, problem));
            }
        } else if ROW.iter().any(|word| word == name || *word == lower) && counts_rows(column) {
            notes.push(format!(
                "{source}: column {} numbers the rows and was left out.",
                excerpt(name)
            ));
        } else if let Some((_, name)) = alias {
            sheet.statistics.push((name.to_string(), column));
        } else if name.ends_with("__") {
            sheet.statistics.push((statistic(name), column));
        } else if from_stan {
            sheet.parameters.push((bracketed(name), column));
        } else {
            sheet.parameters.push((name.clone(), column));
        }
    }
    sheet.chains = chains;
    Ok(sheet)
}

/// The rows of each chain, with the chains in the order of their labels.
fn split(table: &Table, column: Option<usize>) -> Result<Vec<Vec<usize>>, Error> {
    let Some(column) = column else {
        return Ok(vec![(0..table.rows()).collect()]);
    };
    let mut chains = BTreeMap::<_, Vec<usize>>::new();
    for row in 0..table.rows() {
        let label = match table.cell(row, column) {
            Cell::Number(number) => (number as i64, 0, String::new()),
            // Shorter first, so that "chain 2" comes before "chain 10".
            Cell::Text(text) => (0, text.len(), text.to_lowercase()),
            Cell::Missing | Cell::Unread => {
                return Err(Error::At {
                    file: table.source().into(),
                    place: table.place(row),
                    problem: "the row names no chain; give its chain's number, or remove it".into(),
                });
            }
        };
        chains.entry(label).or_default().push(row);
    }
    Ok(chains.into_values().collect())
}

/// Puts a chain's rows in the order of their numbers, on which autocorrelation depends.
fn sort(table: &Table, rows: &mut [usize], counter: usize) -> Result<(), Error> {
    let numbers = table.values().index_axis_move(ndarray::Axis(1), counter);
    rows.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]));
    match rows.windows(2).find(|at| numbers[at[0]] == numbers[at[1]]) {
        None => Ok(()),
        Some(at) => Err(Error::At {
            file: table.source().into(),
            place: table.place(at[1]),
            problem: format!(
                "column {} has {} here and on {}; give each draw one row, and tell chains apart in a column named chain",
                excerpt(&table.names()[counter]),
                numbers[at[0]],
                table.place(at[0])
            ),
        }),
    }
}
