//! From a file to a chain, with errors that name the row and the way out.

use anyhow::{Result, anyhow, bail, ensure};
use formats::{Panel, Reading, SequenceOptions, SquareOptions};
use markov::{Error, Rounding, SecondOrder, TransitionMatrix};
use ndarray::Array2;

use super::{Args, Input};
use crate::output::note;

/// Numbers indexed by (from, to), not yet judged as probabilities.
pub(super) struct Written {
    pub(super) states: usize,
    pub(super) cells: Cells,
    pub(super) labels: Option<Vec<String>>,
    /// Whether the file's corner cell says that moves go from column to row.
    declares_columns: bool,
    /// The check of the Markov assumption, which only whole histories allow.
    pub(super) second_order: Option<SecondOrder>,
}

pub(super) enum Cells {
    Dense(Array2<f64>),
    Sparse(Vec<(usize, usize, f64)>),
}

impl Written {
    /// The matrix in the file, or the counts of the moves in it. Says how it was read.
    pub(super) fn read(args: &Args, notes: &mut Vec<String>) -> Result<Self> {
        let (written, reading) = match args.input {
            Input::Matrix | Input::Generator | Input::Counts => Self::from_matrix(args, notes)?,
            Input::Sequence | Input::Panel => Self::from_sequences(args, notes)?,
        };
        note(&reading.to_string());
        Ok(written)
    }

    fn from_sequences(args: &Args, notes: &mut Vec<String>) -> Result<(Self, Reading)> {
        let options = SequenceOptions {
            format: args.written.format,
            header: (args.header || args.no_header).then_some(args.header),
            letters: args.letters,
            panel: args.state.clone().map(|state| Panel {
                id: args.id.clone(),
                at: args.at.clone(),
                state,
            }),
            encoding: args.written.encoding.clone(),
            conventions: args.written.conventions(),
        };
        let mut file = formats::read_sequences(&args.file, &options)?;
        notes.extend(file.notes);
        let moves = file.runs.iter().flat_map(|run| run.windows(2));
        let moves: Vec<_> = moves.map(|pair| (pair[0], pair[1], 1.0)).collect();
        file.reading.add(format!("{} moves", moves.len()));
        let written = Self {
            states: file.labels.len(),
            cells: Cells::Sparse(moves),
            labels: Some(file.labels),
            declares_columns: false,
            second_order: SecondOrder::test(&file.runs),
        };
        Ok((written, file.reading))
    }

    fn from_matrix(args: &Args, notes: &mut Vec<String>) -> Result<(Self, Reading)> {
        let (path, encoding) = (&args.file, args.written.encoding.as_deref());
        let mut reading = Reading::of("a Matrix Market file");
        let mut written = if formats::is_matrix_market(path) {
            let file = formats::read_matrix_market(path, encoding)?;
            let (rows, columns) = (file.rows, file.columns);
            ensure!(
                rows == columns,
                args.fault(Error::NotSquare { rows, columns })
            );
            // This also keeps a claimed size from deciding any allocation.
            ensure!(
                rows <= 2 * file.entries.len(),
                args.fault(format!("{} entries cannot fill the rows of {rows} states; give every state a move, to itself if it is absorbing", file.entries.len()))
            );
            Self {
                states: rows,
                cells: Cells::Sparse(file.entries),
                labels: None,
                declares_columns: false,
                second_order: None,
            }
        } else {
            let options = SquareOptions {
                format: args.written.format,
                encoding: args.written.encoding.clone(),
                no_totals: args.no_totals,
                conventions: args.written.conventions(),
            };
            let mut file = formats::read_square_with(path, &options)?;
            if file.transposed {
                // A faulty cell is named by its row and column as written.
                file.values.swap_axes(0, 1);
            }
            reading = file.reading;
            notes.extend(file.notes);
            Self {
                states: file.values.nrows(),
                cells: Cells::Dense(file.values),
                labels: file.labels,
                declares_columns: file.transposed,
                second_order: None,
            }
        };
        written.check_entries(args)?;
        let by_column = args.by_column || written.declares_columns;
        match &mut written.cells {
            _ if !by_column => {}
            Cells::Dense(values) => values.swap_axes(0, 1),
            Cells::Sparse(entries) => entries
                .iter_mut()
                .for_each(|cell| *cell = (cell.1, cell.0, cell.2)),
        }
        reading.add(if by_column {
            "moves from column to row"
        } else {
            "moves from row to column"
        });
        Ok((written, reading))
    }

    fn check_entries(&self, args: &Args) -> Result<()> {
        let has_rates = args.input == Input::Generator;
        let is_sound = |&(row, column, value): &(usize, usize, f64)| {
            value.is_finite() && (value >= 0.0 || (has_rates && row == column))
        };
        let Some((row, column, value)) = self.entries().find(|cell| !is_sound(cell)) else {
            return Ok(());
        };
        let rule = if has_rates {
            "every entry must be finite, and off the diagonal at least 0"
        } else if row == column && value < 0.0 {
            "every entry must be finite and at least 0; if these are rates in continuous time, pass --input generator"
        } else {
            "every entry must be finite and at least 0"
        };
        let (row, column) = (self.label(row), self.label(column));
        bail!(args.fault(format!(
            "row {row:?} has {value} in column {column:?}; {rule}"
        )))
    }

    pub(super) fn entries(&self) -> Box<dyn Iterator<Item = (usize, usize, f64)> + '_> {
        match &self.cells {
            Cells::Dense(values) => Box::new(values.indexed_iter().map(|((i, j), &p)| (i, j, p))),
            Cells::Sparse(entries) => Box::new(entries.iter().copied()),
        }
    }

    /// What holds the moves from one state.
    pub(super) fn line(&self, args: &Args) -> &'static str {
        if args.by_column || self.declares_columns {
            "column"
        } else {
            "row"
        }
    }

    /// The lines that run the other way, and how to read those.
    pub(super) fn other_way(&self, args: &Args) -> (&'static str, &'static str) {
        if self.declares_columns {
            ("rows", "write from\\to in the corner cell")
        } else if args.by_column {
            ("rows", "leave out --by-column")
        } else {
            ("columns", "pass --by-column")
        }
    }

    pub(super) fn label(&self, state: usize) -> String {
        (self.labels.as_ref()).map_or_else(|| (state + 1).to_string(), |all| all[state].clone())
    }

    pub(super) fn into_chain(
        self,
        args: &Args,
        notes: &mut Vec<String>,
    ) -> Result<TransitionMatrix> {
        let (mut sums, mut across) = (vec![0.0; self.states], vec![0.0; self.states]);
        self.entries().for_each(|(from, to, value)| {
            sums[from] += value;
            across[to] += value;
        });
        let line = self.line(args);
        let refused = match Rounding::of(&sums) {
            _ if args.normalize => sums.iter().position(|&sum| sum == 0.0),
            Ok(Rounding { percent, worst, .. }) => {
                notes.extend(percent.then(|| "The entries are read as percentages.".into()));
                notes.extend(worst.map(|(state, sum)| {
                    let (label, sum) = (self.label(state), tidy(sum));
                    format!("The {line}s were rescaled; the furthest off is {label:?}, which sums to {sum}.")
                }));
                None
            }
            Err(Error::Row { row, .. }) => Some(row - 1),
            Err(other) => return Err(args.fault(other)),
        };
        if let Some(state) = refused {
            let (label, sum) = (self.label(state), tidy(sums[state]));
            let advice = self.advice(args, &sums, &across);
            bail!(args.fault(format!("{line} {label:?} sums to {sum}, but the {line}s must all be within 0.2% of 1, or all of 100; {advice}")));
        }
        let chain = match self.cells {
            Cells::Dense(values) => TransitionMatrix::from_weights(values),
            Cells::Sparse(entries) => TransitionMatrix::from_graph(self.states, entries),
        };
        let chain = chain.and_then(|chain| {
            self.labels
                .into_iter()
                .try_fold(chain, TransitionMatrix::with_labels)
        });
        chain.map_err(|cause| args.fault(cause))
    }

    fn advice(&self, args: &Args, sums: &[f64], across: &[f64]) -> String {
        let (other, switch) = self.other_way(args);
        if Rounding::of(across).is_ok() {
            return format!("the {other} are, so {switch}");
        }
        let mut ways = Vec::new();
        if Rounding::is_as_near(across, sums) {
            ways.push(format!(
                "the {other} come at least as near, so if they hold the moves, {switch} and pass --normalize"
            ));
        }
        if self.entries().all(|cell| cell.2.fract() == 0.0) && sums.iter().any(|&sum| sum > 1.0) {
            ways.push("if these are counts of moves, pass --input counts".into());
        }
        ways.push(if sums.contains(&0.0) {
            "give a state that is never left a 1 on the diagonal".into()
        } else {
            "to rescale the entries as they stand, pass --normalize".into()
        });
        ways.join("; ")
    }
}

/// A sum without the round-off of adding it up.
pub(super) fn tidy(sum: f64) -> f64 {
    format!("{sum:.11e}").parse().unwrap_or(sum)
}

impl Args {
    /// An error that names the file.
    pub(super) fn fault(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {cause}", self.file.display())
    }

    pub(super) fn state(&self, chain: &TransitionMatrix, label: &str) -> Result<usize> {
        chain.state(label).ok_or_else(|| {
            let known: Vec<_> = (0..chain.states().min(12))
                .map(|state| chain.label(state))
                .collect();
            let more = if chain.states() > known.len() {
                ", ..."
            } else {
                ""
            };
            self.fault(format!(
                "there is no state {label:?}; the states are {}{more}",
                known.join(", ")
            ))
        })
    }
}
