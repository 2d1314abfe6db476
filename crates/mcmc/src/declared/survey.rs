//! Trial evaluations of a declared model: they find its constraints, its costs and its mistakes.

use std::ops::Range;

use autodiff::laws::{Fault, Law, Placement};
use autodiff::{
    Dual, Inputs, Selection, differentiate, settle as in_own_frame, take_mistake, tape_length,
};
use mc_core::Stream;

use super::builder::{MOVING_BOUNDS, constraint_of};
use super::{Block, Declared, ModelError, Observation};
use crate::{Constraint, Parameters};

/// Points that are tried for one at which nothing is at fault. A fault that recurs at all of them is the model's.
const POINTS: u64 = 24;
/// The last of them close in on the origin.
const NEAR_POINTS: u64 = 3;
/// Draws from the prior at which every prior must have the same bounds.
const PRIOR_DRAWS: u64 = 4;
const NOT_SEPARATE: &str = "its law depends on which other rows are taken with it; apply sums, means and recursions to whole columns, before `rows.of` or in `transformed`";
/// Numbers on the tape for a block of rows. With their adjoints they fill 80 kB; half or twice that is no quicker.
const BLOCK_WORK: usize = 5000;
const FEWEST_ROWS: usize = 128;
/// A block is at least this many times the work that it shares with every other.
const OVERHEAD: usize = 8;
/// With more shared work than this, a share of the rows is no job for another thread.
pub(super) const MOST_FIXED_WORK: usize = 1 << 12;

pub(super) fn invalid(place: String, reason: impl Into<String>) -> ModelError {
    ModelError::Invalid {
        place,
        reason: reason.into(),
    }
}

impl Block<'_> {
    pub(super) fn place(&self, index: Option<usize>) -> String {
        match index.filter(|_| self.is_vector) {
            Some(index) => format!("parameter \"{}[{}]\"", self.name, index + 1),
            None => format!("parameter {:?}", self.name),
        }
    }
}

/// Fails if the last operations noted a mistake.
fn unmistaken(place: impl FnOnce() -> String) -> Result<(), ModelError> {
    take_mistake().map_or(Ok(()), |mistake| Err(invalid(place(), mistake)))
}

/// The first fault of `law` at `at`, or else the first observation that has no finite density.
fn fault_of(law: &dyn Law, at: autodiff::Value) -> Option<Fault> {
    let terms = law.terms(at);
    law.fault(at).or_else(|| {
        let mut values =
            (0..terms.length().unwrap_or(1)).map(|index| (index, terms.at(index).value()));
        values
            .find(|(_, value)| !value.is_finite())
            .map(|(index, value)| (index, format!("the log density is {value}")))
    })
}

/// Finds the constraints, marks the pooled blocks and sizes the blocks of rows.
pub(super) fn settle(declared: &mut Declared<'_>) -> Result<Parameters, ModelError> {
    take_mistake();
    let (mut parameters, mut values) = (Parameters::new(), Vec::new());
    let mut constraints = Vec::new();
    for block in &mut declared.blocks {
        let mut found = Ok(Constraint::Real);
        // The earlier parameters are followed, so that what depends on them shows.
        differentiate(&values, &mut values.clone(), |x| {
            (found, block.pooled) = block.with_prior(x, |law| {
                let pooled = law.placement().is_some_and(|placement| match placement {
                    Placement::Linear([_, scale]) | Placement::Logarithmic([_, scale]) => {
                        !scale.is_constant()
                    }
                    Placement::Correlated(_, factor) => !factor.entries().is_constant(),
                });
                (constraint_of(law, block.values.len()), pooled)
            });
            0.0.into()
        });
        unmistaken(|| block.place(None))?;
        let constraint = found.map_err(|reason| invalid(block.place(None), reason))?;
        constraints.push(constraint);
        let mut own = Parameters::new();
        for list in [&mut parameters, &mut own] {
            match block.is_vector {
                true => _ = list.vector(&block.name, block.values.len(), constraint),
                false => _ = list.scalar(&block.name, constraint),
            }
        }
        parameters.check().or_else(|error| {
            if block.values.is_empty() {
                Ok(())
            } else {
                Err(error)
            }
        })?;
        own.with_values(&vec![0.0; own.dimension()], |centre| values.extend(centre));
    }
    declared
        .observations
        .iter()
        .try_for_each(Observation::check_data)?;
    declared.measure(&values);
    declared.check_bounds(&constraints, &values)?;
    take_mistake();
    let mut faults = Vec::new();
    for point in 0..POINTS {
        let mut rng = Stream::new(0, point);
        // None is the origin, where every correlation is 0 and so many a mistake does not show.
        let reach = match point.checked_sub(POINTS - NEAR_POINTS) {
            None => ((point + 1) as f64 / 2.0).min(4.0),
            Some(nearer) => 0.01_f64.powi(nearer as i32 + 1),
        };
        let free: Vec<f64> = (0..parameters.dimension())
            .map(|_| reach * (rng.uniform() - 0.5))
            .collect();
        match parameters.with_values(&free, |values| {
            autodiff::evaluate(values, |x| declared.check_at(x))
        }) {
            Ok(()) => return Ok(parameters),
            Err(fault) if fault.to_string().ends_with(NOT_SEPARATE) => return Err(fault),
            Err(fault) => faults.push(fault),
        }
    }
    // Far from the origin a density may merely underflow, or a bound may be a parameter that the data set. Starting values
    // can mend that, so only a mistake or a range that the data break is sure.
    let [first, second] = [0, 1].map(|point| faults[point].to_string());
    let is_matter_of_place = first.ends_with("the log density is -inf")
        || (first.contains("its law's bounds") && first != second);
    if is_matter_of_place {
        Ok(parameters)
    } else {
        Err(faults.swap_remove(0))
    }
}

impl Observation<'_> {
    fn place(&self, row: Option<usize>) -> String {
        match row {
            Some(row) => format!("data {:?}, row {}", self.name, row + 1),
            None => format!("data {:?}", self.name),
        }
    }

    fn check_data(&self) -> Result<(), ModelError> {
        if self.width == 0 || !self.data.len().is_multiple_of(self.width) {
            return Err(invalid(
                self.place(None),
                format!(
                    "{} numbers do not make rows of {}",
                    self.data.len(),
                    self.width
                ),
            ));
        }
        match self.data.iter().position(|value| !value.is_finite()) {
            Some(at) => Err(invalid(
                self.place(Some(at / self.width)),
                format!("the value is {}; leave the row out", self.data[at]),
            )),
            None => Ok(()),
        }
    }

    /// The numbers that its first `rows` rows put on the tape.
    fn work(&self, x: &[Dual], rows: usize) -> usize {
        let before = tape_length();
        self.with_rows(x, Selection::Range(0..rows), false, |law, data| {
            law.contribute(data, 1.0)
        });
        tape_length() - before
    }

    fn check_at(&self, x: &[Dual]) -> Result<(), ModelError> {
        // A column that was not cut down to the rows fits all of them, but no part.
        let part = (self.rows.len() > 1).then_some(0..self.rows.len().min(self.block) - 1);
        for block in self.blocks(self.rows.clone()).chain(part) {
            let mut fault = None;
            in_own_frame(|| {
                fault =
                    self.with_rows(
                        x,
                        Selection::Range(block.clone()),
                        true,
                        |law, data| match law.width() {
                            // Beyond the first block, a law of single numbers has a fault only where it has no density.
                            1 if self.width == 1
                                && block.start > 0
                                && law.total(data).value().is_finite() =>
                            {
                                None
                            }
                            width if width == self.width => fault_of(law, data)
                                .map(|(index, reason)| (Some(block.start + index), reason)),
                            width => Some((
                                None,
                                format!(
                                    "its rows have {} numbers, but their law is one of {width}",
                                    self.width
                                ),
                            )),
                        },
                    );
                0.0.into()
            });
            if let Some(mistake) = take_mistake() {
                let advice = if mistake.starts_with("an array of") {
                    "; pass all that has an entry for each row through `rows.of`"
                } else {
                    ""
                };
                return Err(invalid(self.place(None), mistake + advice));
            }
            if let Some((row, reason)) = fault {
                return Err(invalid(self.place(row), reason));
            }
        }
        self.check_separate(x)
    }

    /// Rows are taken in blocks and batches, so a row must have the same term alone as among others.
    fn check_separate(&self, x: &[Dual]) -> Result<(), ModelError> {
        let count = self.rows.len().min(FEWEST_ROWS);
        let terms = |rows: Range<usize>| {
            let mut out = vec![0.0; rows.len()];
            in_own_frame(|| {
                self.with_rows(x, Selection::Range(rows), false, |law, data| {
                    law.terms(data).spread(out.len()).write(&mut out)
                });
                0.0.into()
            });
            out
        };
        if count < 2 {
            return Ok(());
        }
        let together = terms(0..count);
        let differs = |&row: &usize| {
            (terms(row..row + 1)[0] - together[row]).abs() > 1e-7 * (1.0 + together[row].abs())
        };
        let found = [0, count / 2, count - 1].into_iter().find(differs);
        unmistaken(|| self.place(None))?;
        found.map_or(Ok(()), |row| {
            Err(invalid(self.place(Some(row)), NOT_SEPARATE))
        })
    }
}

impl Declared<'_> {
    /// A bound such as `x[a].max(1.0)` looks constant at the `centre`, so the `constraints` are sought again elsewhere.
    fn check_bounds(&self, constraints: &[Constraint], centre: &[f64]) -> Result<(), ModelError> {
        let bounded = constraints.iter().rposition(|own| *own != Constraint::Real);
        let Some(last) = bounded.filter(|&last| last > 0) else {
            return Ok(());
        };
        for draw in 0..PRIOR_DRAWS {
            let (mut rng, mut values) = (Stream::new(1, draw), centre.to_vec());
            for (index, block) in self.blocks[..=last].iter().enumerate() {
                let mut own = values[block.values.clone()].to_vec();
                let found = autodiff::evaluate(&values[..block.values.start], |x| {
                    block.with_prior(x, |law| {
                        if index < last {
                            law.draw(&mut rng, &mut own);
                        }
                        constraint_of(law, own.len())
                    })
                });
                if found != Ok(constraints[index]) {
                    return Err(invalid(block.place(None), MOVING_BOUNDS));
                }
                if own.iter().all(|value| value.is_finite()) {
                    values[block.values.clone()].copy_from_slice(&own);
                }
            }
        }
        Ok(())
    }

    fn measure(&mut self, values: &[f64]) {
        differentiate(values, &mut values.to_vec(), |x| {
            let before = tape_length();
            self.extend(x);
            self.fixed_work = x.len() + tape_length() - before;
            for observation in self
                .observations
                .iter_mut()
                .filter(|observation| !observation.rows.is_empty())
            {
                let many = observation.rows.len().min(FEWEST_ROWS);
                let (of_one, of_many) = (observation.work(x, 1), observation.work(x, many));
                let each = (of_many.saturating_sub(of_one) / many).max(1);
                observation.block = (BLOCK_WORK.max(OVERHEAD * of_one) / each)
                    .next_multiple_of(32)
                    .max(FEWEST_ROWS);
                self.row_work = self.row_work.max(each);
                self.fixed_work += of_one;
            }
            0.0.into()
        });
    }

    fn check_at(&self, x: &mut Inputs) -> Result<(), ModelError> {
        for block in &self.blocks {
            let fault = block.with_prior(x, |law| {
                fault_of(law, block.of(x)).map(|(index, reason)| (index * law.width(), reason))
            });
            unmistaken(|| block.place(None))?;
            if let Some((index, reason)) = fault {
                return Err(invalid(block.place(Some(index)), reason));
            }
        }
        for transformed in &self.transformed {
            let (values, place) = ((transformed.compute)(x), || {
                format!("quantity {:?}", transformed.name)
            });
            unmistaken(place)?;
            if values.len() != transformed.length {
                return Err(invalid(
                    place(),
                    format!(
                        "it was declared with {} numbers, but has {}",
                        transformed.length,
                        values.len()
                    ),
                ));
            }
            x.replace(x.len(), values);
        }
        for (name, term) in &self.terms {
            let (value, place) = (term(x).value(), || format!("term {name:?}"));
            unmistaken(place)?;
            if !value.is_finite() {
                return Err(invalid(place(), format!("the log density is {value}")));
            }
        }
        self.observations
            .iter()
            .try_for_each(|observation| observation.check_at(x))
    }
}
