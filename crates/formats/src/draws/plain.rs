//! Draws in a plain table: which columns are bookkeeping, and which rows make each chain.

use std::collections::BTreeMap;

use super::samplers::{self, Group, Role};
use super::sheet::{Chain, ONLY_WARMUP, Sheet, truth};
use super::stan::statistic;
use crate::error::{Choice, Error, Fault, excerpt};
use crate::stan::bracketed;
use crate::table::{Cell, Table};

/// The share of a counter's steps that must go up. The others are where a new chain starts.
const RISING_SHARE: f64 = 0.9;

/// Names that only weights have, in lower case, in the singular and without punctuation.
#[rustfmt::skip]
const WEIGHTS: &[&str] = &[
    "logweight", "lnweight", "logwt", "importanceweight", "logimportanceweight", "importanceratio",
    "logimportanceratio", "sampleweight", "particleweight", "posteriorweight", "normalizedweight",
    "normalisedweight",
];

/// Whether `name` has a chain's number, as `chain1`, `mu_chain_2` and R's `chain:1.mu` do.
fn names_a_chain(name: &str) -> bool {
    name.to_lowercase()
        .split_once("chain")
        .is_some_and(|(before, after)| {
            let number = after.trim_start_matches([' ', '_', '.', ':', '-']);
            !before.ends_with(char::is_alphabetic)
                && number.starts_with(|c: char| c.is_ascii_digit())
        })
}

/// A cell as a truth value.
fn flag(cell: Cell<'_>) -> Option<bool> {
    match cell {
        Cell::Text(text) => truth(text),
        Cell::Number(0.0) => Some(false),
        Cell::Number(1.0) => Some(true),
        _ => None,
    }
}

/// A table's columns, with ArviZ's groups taken off their names.
struct Columns<'a> {
    table: &'a Table,
    names: Vec<(Group, String)>,
}

impl Columns<'_> {
    fn cells(&self, column: usize) -> impl Iterator<Item = Cell<'_>> {
        (0..self.table.rows()).map(move |row| self.table.cell(row, column))
    }

    /// A parameter may be called "draw" or "chain" too, but then it is not in whole numbers.
    fn has_no_fraction(&self, column: usize) -> bool {
        self.cells(column)
            .all(|cell| !matches!(cell, Cell::Number(x) if x.fract() != 0.0))
    }

    fn has_only_flags(&self, column: usize) -> bool {
        self.cells(column)
            .all(|cell| cell == Cell::Missing || flag(cell).is_some())
    }

    /// The columns whose names give them `role` under any sampler, and whose cells could have it.
    fn with_role(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(move |&column| {
            let (group, name) = &self.names[column];
            matches!(group, Group::None | Group::Statistics)
                && samplers::bookkeeping(name) == Some(role)
                && match role {
                    Role::Warmup => self.has_only_flags(column),
                    _ => self.has_no_fraction(column),
                }
        })
    }

    /// Whether `column` nearly always goes up from one row of a chain to the next.
    fn rises(&self, column: usize, chains: &[Vec<usize>]) -> bool {
        let values = self.table.values();
        let steps = || chains.iter().flat_map(|rows| rows.windows(2));
        let rising = steps()
            .filter(|pair| values[[pair[1], column]] > values[[pair[0], column]])
            .count();
        rising > 0 && rising as f64 >= RISING_SHARE * steps().count() as f64
    }

    /// Whether `column` may hold the draws' weights. The commoner its name is for a parameter, the more its cells must show.
    fn may_be_weights(&self, column: usize) -> bool {
        let mut name = self.names[column].1.to_lowercase();
        name.retain(char::is_alphanumeric);
        let cells = self
            .table
            .values()
            .index_axis_move(ndarray::Axis(1), column);
        let has_no_negative = || !cells.iter().any(|&cell| cell < 0.0);
        match name.strip_suffix('s').unwrap_or(&name) {
            "weight" => has_no_negative(),
            "w" | "wt" => cells.len() > 20 && has_no_negative() && (cells.sum() - 1.0).abs() < 0.1,
            name => WEIGHTS.contains(&name),
        }
    }

    /// Refuses columns that would pass for parameters, but may be weights or the chains of one parameter.
    fn check_parameters(&self) -> Result<(), Fault> {
        let bare =
            || (0..self.names.len()).filter(|&column| self.names[column].0 != Group::Posterior);
        let name = |column: usize| excerpt(&self.names[column].1);
        let mut chains = bare().filter(|&column| names_a_chain(&self.names[column].1));
        let problem = if let Some(column) = bare().find(|&column| self.may_be_weights(column)) {
            format!(
                "the draws seem weighted by the column {}; give the unweighted chains",
                name(column)
            )
        } else if let (Some(one), Some(other)) = (chains.next(), chains.next()) {
            format!(
                "the columns {} and {} seem to be chains; give each chain a file, or stack them and number them in a column named chain",
                name(one),
                name(other)
            )
        } else {
            return Ok(());
        };
        Err(Fault::settled_by(Choice::AsParameters, problem))
    }

    /// The statistics of the sampler that one of the columns gives away.
    fn sampler(&self) -> Option<&'static samplers::Sampler> {
        let own = |column: &usize| self.names[*column].0 != Group::Posterior;
        (0..self.names.len()).filter(own).find_map(|column| {
            let (sampler, is_flag) = samplers::shown_by(&self.names[column].1)?;
            (!is_flag || self.has_only_flags(column)).then_some(sampler)
        })
    }
}

pub(super) fn layout(table: &Table, as_parameters: bool) -> Result<Sheet, Error> {
    let source = table.source();
    if table.names().iter().any(|name| name == ".log_weight") {
        let problem = "the draws are weighted by .log_weight; give the unweighted chains";
        return Err(Error::file(source, problem));
    }
    let columns = Columns {
        table,
        names: table
            .names()
            .iter()
            .map(|name| samplers::ungrouped(name))
            .collect(),
    };
    if !as_parameters {
        columns
            .check_parameters()
            .map_err(|fault| Error::file(source, fault))?;
    }
    let chain = columns.with_role(Role::Chain).next();
    let warmup = columns.with_role(Role::Warmup).next();
    let chains = split(table, chain)?;
    let rising = |role| {
        columns
            .with_role(role)
            .filter(|&column| columns.rises(column, &chains))
    };
    let counters: Vec<_> = columns
        .with_role(Role::Draw)
        .chain(rising(Role::DrawIfRising))
        .collect();
    let row_labels: Vec<_> = rising(Role::RowIfRising).collect();
    let counter = counters.first().copied();
    let roles = [
        ("chains by", chain),
        ("draws ordered by", counter),
        ("warm-up marked by", warmup),
    ];
    let named =
        |&(role, column): &(_, Option<usize>)| Some((role, columns.names[column?].1.clone()));
    let mut sheet = Sheet {
        kind: "a table".into(),
        roles: roles.iter().filter_map(named).collect(),
        ..Sheet::default()
    };
    for rows in chains {
        sheet.chains.push(ordered(table, rows, counter, warmup)?);
    }

    let sampler = columns.sampler();
    let from_stan = table.names().iter().any(|name| name == "lp__");
    for (column, (group, name)) in columns.names.iter().enumerate() {
        if [chain, counter, warmup].contains(&Some(column)) {
            continue;
        }
        let is_label = table.is_row_index(column) || name.is_empty();
        if is_label && !columns.has_no_fraction(column) {
            return Err(Error::file(
                source,
                format!("column {} has no name; give it one", column + 1),
            ));
        }
        let role = match group {
            _ if is_label || counters.contains(&column) || row_labels.contains(&column) => {
                Some(Role::Unused)
            }
            Group::None => sampler.and_then(|sampler| sampler.role(name)),
            Group::Statistics => samplers::ARVIZ.role(name).or(Some(Role::Unused)),
            Group::Posterior => None,
            Group::Other => Some(Role::Unused),
        };
        let is_new = |name: &str| sheet.statistics.iter().all(|known| known.0 != name);
        match role {
            Some(Role::Statistic(known)) if is_new(known.name()) => {
                sheet.statistics.push((known.name().into(), column))
            }
            Some(_) => sheet.left_out.push(table.describe(column)),
            None if name.ends_with("__") => sheet.statistics.push((statistic(name), column)),
            None if from_stan => sheet.parameters.push((bracketed(name), column)),
            None => sheet.parameters.push((name.clone(), column)),
        }
    }
    Ok(sheet)
}

/// A chain with its warm-up first, and each part in the order of its `counter`, which may start anew.
fn ordered(
    table: &Table,
    rows: Vec<usize>,
    counter: Option<usize>,
    mark: Option<usize>,
) -> Result<Chain, Error> {
    let is_warmup =
        |&row: &usize| mark.is_some_and(|mark| flag(table.cell(row, mark)) == Some(true));
    let (mut warmup, mut kept): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_warmup);
    if kept.is_empty() {
        return Err(Error::file(table.source(), ONLY_WARMUP));
    }
    if let Some(counter) = counter {
        table.numeric(counter)?;
        sort(table, &mut warmup, counter)?;
        sort(table, &mut kept, counter)?;
    }
    Ok(Chain {
        warmup: warmup.len(),
        rows: [warmup, kept].concat(),
    })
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
