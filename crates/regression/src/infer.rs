//! Choosing the encoding of the table that a model is fitted to.

use std::collections::{BTreeMap, HashSet};

use formats::Table;

use crate::codes::Level;
use crate::error::list;
use crate::levels::Census;
use crate::rows::{Kept, doubt_about_gaps};
use crate::spec::Roles;
use crate::{Choice, Encoding, Error, Predictor, Response, Spec};

/// The curvature at the mode is a dense matrix of this order.
const MAX_PARAMETERS: usize = 4000;

impl Encoding {
    /// The encoding that `spec` asks of `table`, and the rows to fit. Its parameters are not yet named.
    pub(crate) fn infer(
        table: &Table,
        spec: &Spec,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Kept), Error> {
        let roles = spec.roles(table)?;
        let first_note = notes.len();
        let kept = rows_to_fit(table, &roles, spec.drop_missing, notes)?;
        let name = |column: usize| table.names()[column].clone();
        let declared = |column| roles.categorical.contains(&column);
        let classes = match spec.family.response() {
            Response::Event | Response::Class => Census::take(table, &kept, roles.response)
                .classes(spec.family, declared(roles.response), notes)?,
            Response::Number | Response::Count => Vec::new(),
        };
        let (mut predictors, mut mostly_digits) = (Vec::new(), Vec::new());
        for &column in &roles.predictors {
            let levels = if table.numeric(column).is_ok() && !declared(column) {
                None
            } else {
                let census = Census::take(table, &kept, column);
                let levels = census.predictor(declared(column), notes)?;
                if levels.is_some() && !declared(column) && census.is_mostly_digits() {
                    mostly_digits.push(name(column));
                }
                levels
            };
            predictors.push(Predictor {
                name: name(column),
                levels,
            });
        }
        if !mostly_digits.is_empty() {
            notes.push(format!(
                "Mostly digits, but read as categories: {}.",
                list(mostly_digits)
            ));
        }
        let mut encoding = Self {
            family: spec.family,
            response: name(roles.response),
            classes,
            exposure: roles.exposure.map(name),
            weights: roles.weights.map(name),
            intercept: spec.intercept,
            predictors,
            parameters: Vec::new(),
            units: BTreeMap::new(),
            spells_codes: true,
        };
        encoding.check_size(table, kept.len())?;
        let with_unit =
            |name: &String| Some((name.clone(), table.unit(table.find(name).ok()?)?.clone()));
        encoding.units = encoding.numeric_names(true).filter_map(with_unit).collect();
        notes.splice(first_note..first_note, encoding.reading(table, true));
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
        let (cause, choice) = match identifier {
            Some(Predictor { name, .. }) if self.weights.is_none() => (
                format!(
                    "column {name:?} has another level in every row, so it names the rows and cannot explain them"
                ),
                Some(Choice::Exclude),
            ),
            _ if count > MAX_PARAMETERS => (
                format!(
                    "the model would have {count} parameters, but at most {MAX_PARAMETERS} are allowed; use fewer predictors, levels or classes"
                ),
                None,
            ),
            _ => return Ok(()),
        };
        Err(Error::data(table, cause).settled_by(choice))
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

    /// The parameters' names with each code as its number, unless two would then be one. Stored fingerprints have these.
    pub(crate) fn names_by_number(&self) -> Vec<String> {
        let mut plain = self.clone();
        let of_predictors = plain
            .predictors
            .iter_mut()
            .flat_map(|predictor| predictor.levels.iter_mut().flatten());
        for level in of_predictors.chain(&mut plain.classes) {
            let number = level.to_string().replace(',', ".").parse::<f64>();
            if let Some(number) = number.ok().filter(|number| number.is_finite()) {
                *level = Level::Number(number);
            }
        }
        // A failure leaves the names as they are.
        let _ = plain.name_parameters();
        plain.parameters
    }
}

/// The rows that are complete and that count. One that does not count must not bring a level or a class either.
fn rows_to_fit(
    table: &Table,
    roles: &Roles,
    drop_missing: bool,
    notes: &mut Vec<String>,
) -> Result<Kept, Error> {
    let special = [Some(roles.response), roles.exposure, roles.weights]
        .into_iter()
        .flatten();
    let used: Vec<_> = special.chain(roles.predictors.iter().copied()).collect();
    let mut kept = Kept::complete(table, &used, drop_missing)?;
    let mut dropped = vec![(table.rows() - kept.len(), "missing values")];
    if let Some(totals) = table.rows_of_totals() {
        dropped.push((
            kept.retain(|row| !totals.contains(&row)),
            "holding the totals",
        ));
    }
    if let Some(column) = roles.weights {
        let mut weights = kept.weights(table, &table.names()[column])?.into_iter();
        dropped.push((kept.retain(|_| weights.next() > Some(0.0)), "a weight of 0"));
    }
    if let Some(column) = roles.exposure {
        dropped.push((
            kept.drop_unexposed(table, column, roles.response),
            "an exposure and a count of 0",
        ));
    }
    for (count, cause) in dropped.into_iter().filter(|dropped| dropped.0 > 0) {
        notes.push(format!(
            "Dropped {count} of {} rows for {cause}.",
            table.rows()
        ));
    }
    for &column in &used {
        let name = &table.names()[column];
        notes.extend(
            doubt_about_gaps(table, column)
                .map(|advice| format!("Some dropped rows lack {name:?}; {advice}.")),
        );
    }
    if kept.len() == 0 {
        return Err(Error::data(table, "no row is left to fit"));
    }
    Ok(kept)
}
