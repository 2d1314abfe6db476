//! One file of draws: its numbers, and what its rows and columns mean.

use std::path::Path;

use mc_core::Draws;
use ndarray::Array2;

use super::stan::Settings;
use super::{DrawsOptions, plain};
use crate::delimited::{Delimited, LastLine};
use crate::error::excerpt;
use crate::input::Input;
use crate::table::text;
use crate::{Cell, Error, Format, Table, npy};

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) source: String,
    pub(super) values: Array2<f64>,
    /// Names, each with its column of `values`.
    pub(super) parameters: Vec<(String, usize)>,
    pub(super) statistics: Vec<(String, usize)>,
    /// For each chain, its rows of `values` in order.
    pub(super) chains: Vec<Vec<usize>>,
    /// How many rows of each chain are warm-up. Always fewer than it has.
    pub(super) warmup: usize,
    pub(super) max_depth: Option<u32>,
    /// The seed, if this project wrote the file.
    pub(super) own_seed: Option<u64>,
    /// Whether this project wrote it with a stochastic-gradient sampler.
    pub(super) unadjusted: bool,
}

impl Sheet {
    pub(super) fn read(
        path: &Path,
        options: &DrawsOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let input = Input::open(path)?;
        let source = input.source.clone();
        if Format::from_name(&source) == Format::Npy {
            return Self::from_npy(input);
        }
        let mut text = Delimited::open(input, options.encoding.as_deref(), !options.no_header)?;
        let opening = Settings::of(text.comments());
        let stan = opening.is_stan();
        opening.require_mcmc(&source)?;
        // Stan ends every line, so one without an end may be cut inside its last number.
        text.treat_last_line(if stan {
            LastLine::DropUnended
        } else {
            LastLine::DropShort
        });
        let table = text::read_rows(&mut text, &source, stan || !options.no_header)?;
        if let Some(line) = text.dropped_line() {
            notes.push(format!(
                "{source}, line {line}: the last line is cut short and was left out."
            ));
        }
        let sheet = if stan {
            Settings::of(text.comments()).layout(&table, notes)?
        } else {
            plain::layout(&table, notes)?
        };
        sheet.filled_from(table)
    }

    /// Takes the table's numbers. A missing cell is NaN, and a truth value is 0 or 1.
    fn filled_from(mut self, table: Table) -> Result<Self, Error> {
        self.source = table.source().into();
        if self.parameters.is_empty() {
            return Err(Error::file(&self.source, "no column holds a parameter"));
        }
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

    fn from_npy(input: Input<'_>) -> Result<Self, Error> {
        let source = input.source.clone();
        let (values, chains) = npy::read_chains(input)?;
        let names = Draws::default_names(values.ncols());
        Ok(Self {
            source,
            parameters: names.into_iter().zip(0..).collect(),
            values,
            chains,
            ..Self::default()
        })
    }
}

pub(super) fn truth(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}
