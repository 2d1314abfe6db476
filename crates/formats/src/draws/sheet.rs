//! One file of draws: its numbers, and what its rows and columns mean.

use mc_core::Bias;
use ndarray::Array2;

use crate::error::{Error, excerpt};
use crate::table::{Cell, Table};

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) source: String,
    /// What kind of file it is, such as `Stan CSV`.
    pub(super) kind: String,
    pub(super) values: Array2<f64>,
    /// Names, each with its column of `values`.
    pub(super) parameters: Vec<(String, usize)>,
    pub(super) statistics: Vec<(String, usize)>,
    pub(super) chains: Vec<Chain>,
    /// The columns that sort the rows, each after its role.
    pub(super) roles: Vec<(&'static str, String)>,
    pub(super) left_out: Vec<String>,
    pub(super) max_depth: Option<u32>,
    /// Absent if another program wrote the file.
    pub(super) own: Option<OwnHeader>,
}

/// A chain's rows of the sheet, in order.
pub(super) struct Chain {
    pub(super) rows: Vec<usize>,
    /// How many of them are warm-up. Always fewer than all.
    pub(super) warmup: usize,
}

impl Chain {
    pub(super) fn kept(&self) -> &[usize] {
        &self.rows[self.warmup..]
    }
}

pub(super) const ONLY_WARMUP: &str =
    "every row is warm-up, so there are no draws; let the run finish";

/// What this project's writer says of a run.
pub(super) struct OwnHeader {
    pub(super) seed: Option<u64>,
    pub(super) bias: Option<Bias>,
    /// Release 0.1.0 did not say.
    pub(super) ended: Option<bool>,
}

impl Sheet {
    /// Takes the table's numbers. A missing cell is NaN, and a truth value is 0 or 1.
    pub(super) fn filled_from(
        mut self,
        table: Table,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        self.source = table.source().into();
        if self.parameters.is_empty() {
            return Err(Error::file(&self.source, "no column holds a parameter"));
        }
        self.left_out.extend_from_slice(table.passed_over());
        notes.extend(
            self.parameters
                .iter()
                .flat_map(|&(_, column)| table.notes_on_numbers(column)),
        );
        let mut respelled = Vec::new();
        for (name, column) in self.parameters.iter().chain(&self.statistics) {
            let Err(fault) = table.numeric(*column) else {
                continue;
            };
            for row in 0..table.rows() {
                match table.cell(row, *column) {
                    Cell::Number(_) | Cell::Missing => {}
                    Cell::Unread => return Err(fault),
                    Cell::Text(text) => {
                        let truth = truth(text).ok_or_else(|| Error::At {
                            file: self.source.clone(),
                            place: table.place(row),
                            problem: format!(
                                "column {} has the text {} where a draw is needed; correct the cell or remove the column",
                                excerpt(name),
                                excerpt(text)
                            ),
                        })?;
                        respelled.push(([row, *column], f64::from(truth)));
                    }
                }
            }
        }
        self.values = table.into_values();
        for (cell, value) in respelled {
            self.values[cell] = value;
        }
        Ok(self)
    }
}

pub(super) fn truth(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
