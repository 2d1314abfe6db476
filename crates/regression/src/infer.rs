//! Choosing the encoding of the table that a model is fitted to.

use std::collections::HashSet;

use formats::Table;

use crate::levels::Census;
use crate::rows::Kept;
use crate::{Encoding, Error, Predictor, Response, Spec};

/// The curvature at the mode is a dense matrix of this order.
const MAX_PARAMETERS: usize = 4000;

impl Encoding {
    /// The encoding that `spec` asks of `table`, and the rows to fit. Its parameters are not yet named.
    pub(crate) fn infer(
        table: &Table,
        spec: &Spec,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Kept), Error> {
        let roles = spec.roles(table, notes)?;
        let used: Vec<_> = [roles.response]
            .into_iter()
            .chain(roles.exposure)
            .chain(roles.weights)
            .chain(roles.predictors.iter().copied())
            .collect();
        let mut kept = Kept::complete(table, &used, spec.drop_missing)?;
        if kept.len() < table.rows() {
            notes.push(format!(
                "Dropped {} of {} rows for missing values.",
                table.rows() - kept.len(),
                table.rows()
            ));
        }
        let name = |column: usize| table.names()[column].clone();
        if let Some(column) = roles.weights {
            // A row that does not count must not bring a level or a class with it either.
            let weights = kept.weights(table, &name(column))?;
            let counted: Vec<_> = kept
                .iter()
                .zip(weights)
                .filter(|row| row.1 > 0.0)
                .map(|row| row.0)
                .collect();
            if counted.len() < kept.len() {
                notes.push(format!(
                    "Dropped {} of {} rows for a weight of 0.",
                    kept.len() - counted.len(),
                    table.rows()
                ));
                kept = Kept::Only(counted);
            }
        }
        if kept.len() == 0 {
            return Err(Error::data(table, "no row is left to fit"));
        }

        let declared = |column| roles.categorical.contains(&column);
        let classes = match spec.family.response() {
            Response::Event | Response::Class => Census::take(table, &kept, roles.response)
                .classes(spec.family, declared(roles.response), notes)?,
            Response::Number | Response::Count => Vec::new(),
        };
        let mut predictors = Vec::new();
        for &column in &roles.predictors {
            let levels = if table.numeric(column).is_ok() && !declared(column) {
                None
            } else {
                Census::take(table, &kept, column).predictor(declared(column), notes)?
            };
            predictors.push(Predictor {
                name: name(column),
                levels,
            });
        }
        let encoding = Self {
            family: spec.family,
            response: name(roles.response),
            classes,
            exposure: roles.exposure.map(name),
            weights: roles.weights.map(name),
            intercept: spec.intercept,
            predictors,
            parameters: Vec::new(),
        };
        encoding.check_size(table, kept.len())?;
        Ok((encoding, kept))
    }

    fn check_size(&self, table: &Table, rows: usize) -> Result<(), Error> {
        let count =
            self.terms() * self.linear_predictors() + usize::from(self.family.extra().is_some());
        // With a handful of rows, a real category may have no level twice.
        let identifier = self.predictors.iter().find(|predictor| {
            rows > 20
                && predictor
                    .levels
                    .as_ref()
                    .is_some_and(|levels| levels.len() == rows)
        });
        let cause = match identifier {
            Some(Predictor { name, .. }) if self.weights.is_none() => format!(
                "column {name:?} has another level in every row, so it names the rows and cannot explain them; leave it out with --exclude"
            ),
            _ if count > MAX_PARAMETERS => format!(
                "the model would have {count} parameters, but at most {MAX_PARAMETERS} are allowed; use fewer predictors, levels or classes"
            ),
            _ => return Ok(()),
        };
        Err(Error::data(table, cause))
    }

    /// Names the parameters, once the predictors are final.
    pub(crate) fn name_parameters(&mut self) -> Result<(), String> {
        let mut names: Vec<_> = self.term_names().collect();
        if names.is_empty() {
            return Err("with no predictors and no intercept there is nothing to fit".into());
        }
        if self.family.response() == Response::Class {
            names = (self.classes[1..].iter())
                .flat_map(|class| names.iter().map(move |name| format!("{class}:{name}")))
                .collect();
        }
        names.extend(self.family.extra().map(String::from));
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(format!(
                "two parameters would be named {name:?}; rename that column or leave it out"
            ));
        }
        self.parameters = names;
        Ok(())
    }
}
