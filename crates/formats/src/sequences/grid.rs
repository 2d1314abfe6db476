//! A file of several columns: one history a row, or with time running down, one a column.

use std::collections::{HashMap, HashSet};

use super::cells::{Cells, Histories, cell, distinct};
use super::timeline::{Observation, add_in_order, date, no_time, time, uneven};
use crate::error::{Choice, Fault};
use crate::text::{is_row_index, resembles_date};

const ID_NAMES: [&str; 4] = ["id", "name", "subject", "patient"];
#[rustfmt::skip]
pub(super) const TIME_NAMES: [&str; 11] = [
    "date", "day", "time", "datetime", "timestamp", "week", "month", "quarter", "year", "period", "step",
];
/// With fewer rows, the patterns of a long table arise by chance.
const TALL_ROWS: usize = 8;
/// Whole numbers in this range may be years.
const YEARS: std::ops::Range<f64> = 1700.0..2200.0;

/// The table with its header set apart.
struct Grid<'a> {
    cells: &'a Cells,
    header: Option<&'a [u32]>,
    rows: Vec<&'a [u32]>,
}

pub(super) fn histories(cells: &Cells, header: Option<bool>) -> Result<Histories, Fault> {
    let mut grid = Grid::of(cells, header);
    if grid.is_list_of_moves() {
        return Err("this is a list of moves with their counts, and holds no histories; write it as a matrix of counts".into());
    }
    let had_index = grid.drop_spare_index();
    let mut histories = if grid.time_runs_down() {
        grid.by_column()?
    } else {
        grid.by_row()?
    };
    histories
        .reading
        .leave_out(had_index.then_some("the row index"));
    histories.reading.list(
        "header",
        grid.header
            .into_iter()
            .flatten()
            .map(|&code| cells.text(code)),
    );
    Ok(histories)
}

fn is_date(text: &str) -> bool {
    date(text).is_some() || resembles_date(text)
}

pub(super) fn names_id(cells: &Cells, code: u32) -> bool {
    let name = cells.text(code);
    is_row_index(name) || name.ends_with("_id") || cells.is_among(code, &ID_NAMES)
}

fn long_table() -> Fault {
    let problem = "the rows are not whole histories: an id repeats, or a column holds something other than states; give each history one row, with an id first";
    Fault::settled_by(Choice::Panel, problem)
}

impl<'a> Grid<'a> {
    fn of(cells: &'a Cells, header: Option<bool>) -> Self {
        let mut rows = cells.rows();
        let top = rows[0];
        let later = distinct(rows[1..].iter().flat_map(|row| &row[1..]).copied());
        let names_first = (names_id(cells, top[0]) || cells.is_among(top[0], &TIME_NAMES))
            && (!later.contains(&top[0]) || rows[1..].iter().all(|row| row[0] != top[0]));
        let fresh = !top[1..].iter().any(|code| later.contains(code));
        let unrepeated = distinct(top.iter().copied()).len() == top.len();
        let heads_dates = rows.len() > 1 && rows[1..].iter().all(|row| is_date(cells.text(row[0])));
        let judged = match heads_dates {
            true => !is_date(cells.text(top[0])),
            false => rows.len() > 1 && unrepeated && (fresh || names_first),
        };
        let header = header.unwrap_or(judged).then(|| rows.remove(0));
        Self {
            cells,
            header,
            rows,
        }
    }

    fn first_column(&self) -> impl Iterator<Item = u32> {
        self.rows.iter().map(|row| row[0])
    }

    fn width(&self) -> usize {
        self.rows.iter().map(|row| row.len()).max().unwrap_or(0)
    }

    /// Removes a row index that stands before a column of ids or times, and tells whether there was one.
    fn drop_spare_index(&mut self) -> bool {
        let cells = self.cells;
        let Some(&[first, second, _, ..]) = self.header else {
            return false;
        };
        let is_spare = is_row_index(cells.text(first))
            && (names_id(cells, second) || cells.is_among(second, &TIME_NAMES))
            && self.rows.iter().all(|row| row.len() > 1);
        if is_spare {
            for row in self.header.iter_mut().chain(&mut self.rows) {
                *row = &row[1..];
            }
        }
        is_spare
    }

    fn is_list_of_moves(&self) -> bool {
        let has = |names: &[&str]| {
            self.header
                .into_iter()
                .flatten()
                .any(|&code| self.cells.is_among(code, names))
        };
        has(&["from", "source"])
            && has(&["to", "target"])
            && has(&["count", "n", "freq", "frequency", "weight"])
    }

    fn time_runs_down(&self) -> bool {
        self.header
            .is_some_and(|header| self.cells.is_among(header[0], &TIME_NAMES))
            || self
                .first_column()
                .all(|code| is_date(self.cells.text(code)))
    }

    /// Whether one of several columns is headed `state` or the like, so that the others are no states.
    fn has_one_column_of_states(&self) -> bool {
        self.header
            .into_iter()
            .flatten()
            .any(|&code| self.cells.names_states(code))
    }

    fn by_column(&self) -> Result<Histories, Fault> {
        let width = self.width();
        let is_unique = distinct(self.first_column()).len() == self.rows.len();
        if !is_unique
            || (width > 2 && (self.has_one_column_of_states() || self.has_stray_column(1)))
        {
            return Err(long_table());
        }
        let column = |column| self.rows.iter().map(|row| cell(row, column)).collect();
        let layout = "one history a column, with time running down the first";
        self.in_time(
            layout,
            &self.first_column().collect::<Vec<_>>(),
            (1..width).map(column).collect(),
        )
    }

    /// `runs` whose cells belong to `times`: in their order, if they are numbers or dates.
    fn in_time(
        &self,
        layout: &str,
        times: &[u32],
        runs: Vec<Vec<u32>>,
    ) -> Result<Histories, Fault> {
        let cells = self.cells;
        let mut histories = Histories::new(layout, []);
        let known: Vec<_> = times.iter().map_while(|&code| time(cells, code)).collect();
        if let Some(&unknown) = times.get(known.len()) {
            // Words such as `mon` and `tue` are taken in the file's order.
            if times
                .iter()
                .any(|&code| time(cells, code).is_some() || is_date(cells.text(code)))
            {
                return Err(no_time(cells, unknown));
            }
            histories.runs = runs;
            return Ok(histories);
        }
        let observe = |run: &Vec<u32>| {
            let moments = known.iter().zip(times).zip(run);
            moments
                .map(|((&time, &at), &state)| Observation { time, at, state })
                .collect()
        };
        let series = runs
            .iter()
            .filter(|run| !run.is_empty())
            .map(observe)
            .collect();
        if !add_in_order(cells, series, &mut histories)? {
            return Err(uneven());
        }
        if !known.is_sorted() {
            histories.reading.add("sorted by time");
        }
        Ok(histories)
    }

    fn by_row(&self) -> Result<Histories, Fault> {
        let (rows, width) = (&self.rows, self.width());
        let later = distinct(rows.iter().flat_map(|row| &row[1..]).copied());
        let firsts = distinct(self.first_column());
        let is_unique = firsts.len() == rows.len();
        let is_named = self
            .header
            .is_some_and(|header| names_id(self.cells, header[0]));
        // A first column whose values are mostly no states holds ids, even if they repeat.
        let foreign = firsts.difference(&later).count();
        let has_id = is_named || (rows.len() > 2 && foreign > 1 && 2 * foreign > firsts.len());
        let first = usize::from(has_id);
        let is_one_history = has_id && width == 2;
        if (has_id && !is_unique)
            || (!is_one_history
                && (self.has_one_column_of_states() || self.has_stray_column(first)))
            || self.has_ids_and_times(first)
        {
            return Err(long_table());
        }
        if has_id && !is_named && self.may_be_times(is_one_history) {
            return Err("the first column may be times or ids; head it time or id".into());
        }
        let mut histories = if is_one_history {
            let states: Vec<_> = rows.iter().map(|row| cell(row, 1)).collect();
            Histories::new("one state a row", [&states[..]])
        } else {
            let times = self.header.map_or(&[][..], |header| &header[first..]);
            let runs = rows.iter().map(|row| &row[first..]);
            let is_time =
                |&code: &u32| time(self.cells, code).is_some() || is_date(self.cells.text(code));
            if times.len() + first >= width && times.iter().all(is_time) {
                self.in_time("one history a row", times, runs.map(Vec::from).collect())?
            } else {
                Histories::new("one history a row", runs)
            }
        };
        histories
            .reading
            .leave_out(has_id.then_some("the first column, which names the rows"));
        Ok(histories)
    }

    /// Whether the first column would give other histories as times than as ids.
    fn may_be_times(&self, is_one_history: bool) -> bool {
        let numbers = self
            .first_column()
            .map(|code| self.cells.value(code).number());
        let Some(numbers) = numbers.collect::<Option<Vec<_>>>() else {
            return false;
        };
        let descends = numbers.is_sorted_by(|a, b| a > b);
        if is_one_history {
            descends
        } else {
            (descends || numbers.is_sorted()) && numbers.iter().all(|number| YEARS.contains(number))
        }
    }

    /// Whether two columns from the `first` on are ids and times: both repeat, yet no pair of them does.
    fn has_ids_and_times(&self, first: usize) -> bool {
        let rows = &self.rows;
        let column = |column| rows.iter().map(move |row| cell(row, column));
        let (left, right) = (
            distinct(column(first)).len(),
            distinct(column(first + 1)).len(),
        );
        let pairs: HashSet<_> = column(first).zip(column(first + 1)).collect();
        // Within each id, such times only rise.
        let rises = |id: usize, at: usize| {
            let mut latest = HashMap::new();
            column(id).zip(column(at)).all(|(id, at)| {
                time(self.cells, at)
                    .is_some_and(|now| latest.insert(id, now).is_none_or(|before| before < now))
            })
        };
        let has_runs = |ids: usize, id, at| 2 * ids <= rows.len() && rises(id, at);
        let is_grid =
            rows.len() >= TALL_ROWS && left.min(right) > 1 && left * right <= 2 * rows.len();
        self.width() >= first + 3
            && rows.len() >= TALL_ROWS / 2
            && pairs.len() == rows.len()
            && (is_grid || has_runs(left, first, first + 1) || has_runs(right, first + 1, first))
    }

    /// Whether in a tall table some column from the `first` on varies, yet shares no value with any other.
    fn has_stray_column(&self, first: usize) -> bool {
        const SHARED: usize = usize::MAX;
        let (mut homes, mut columns) = (vec![None; self.cells.texts.len()], HashMap::new());
        let cells = || {
            self.rows
                .iter()
                .flat_map(|row| row.iter().enumerate().skip(first))
        };
        for (column, &code) in cells() {
            let home = homes[code as usize].get_or_insert(column);
            *home = if *home == column { column } else { SHARED };
        }
        for &home in homes.iter().flatten() {
            *columns.entry(home).or_insert(0) += 1;
        }
        let shared = cells().filter(|(_, code)| homes[**code as usize] == Some(SHARED));
        let mixed: HashSet<_> = shared.map(|(column, _)| column).chain([SHARED]).collect();
        self.rows.len() >= TALL_ROWS
            && columns
                .iter()
                .any(|(home, &own)| own > 1 && !mixed.contains(home))
    }
}
