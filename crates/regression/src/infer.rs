//! Choosing the encoding of the table that a model is fitted to.

use std::collections::{BTreeMap, HashSet};

use formats::{Table, folded};

use crate::codes::Level;
use crate::derived::Derived;
use crate::error::{list, nearest};
use crate::levels::Census;
use crate::rows::{Kept, doubt_about_gaps};
use crate::spec::Roles;
use crate::terms::Coder;
use crate::{Choice, Encoding, Error, Grouping, Predictor, Response, Spec};

/// The curvature at the mode is a dense matrix of this order.
pub(crate) const MAX_PARAMETERS: usize = 4000;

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
        check_formula(spec, &roles)?;
        let mut baselines = Baselines::new(table, spec)?;
        let mut classes = Vec::new();
        if spec.family.has_classes() {
            let census = Census::take(table, &kept, roles.response);
            classes = census.classes(spec.family, declared(roles.response), notes)?;
            match spec.family.response() {
                Response::Rank => classes = in_order(classes, spec, table, notes)?,
                _ => baselines.put_first(roles.response, &mut classes)?,
            }
        }
        let (mut mostly_digits, mut remarks) = (Vec::new(), Vec::new());
        let mut levels_of = |column: usize, is_factor: bool| {
            let declared = is_factor || declared(column);
            if table.numeric(column).is_ok() && !declared {
                return Ok(None);
            }
            let census = Census::take(table, &kept, column);
            let mut levels = census.predictor(declared, &mut remarks)?;
            if let Some(levels) = &mut levels {
                baselines.put_first(column, levels)?;
                mostly_digits
                    .extend((!declared && census.is_mostly_digits()).then(|| name(column)));
            }
            Ok(levels)
        };
        let has_intercept = roles
            .formula
            .as_ref()
            .is_none_or(|formula| formula.fixed.has_intercept());
        // The cuts of an ordinal model are its constant, however it is written.
        let intercept =
            (spec.intercept && has_intercept) || spec.family.response() == Response::Rank;
        let (predictors, groups, derived) =
            match spec.formula.as_deref().zip(roles.formula.as_ref()) {
                Some((text, formula)) => {
                    let weights = roles
                        .weights
                        .map(|column| kept.weights(table, &name(column)))
                        .transpose()?;
                    let mut coder =
                        Coder::new((text, formula), (table, &kept), weights, &mut levels_of);
                    let predictors = coder.predictors(intercept)?;
                    (
                        predictors,
                        Grouping::all(formula, &mut coder, (table, &kept), notes)?,
                        coder.derived,
                    )
                }
                None => {
                    let predictor = |&column: &usize| {
                        Ok(Predictor {
                            name: name(column),
                            levels: levels_of(column, false)?,
                        })
                    };
                    let predictors = roles.predictors.iter().map(predictor);
                    (
                        predictors.collect::<Result<_, Error>>()?,
                        Vec::new(),
                        Derived::default(),
                    )
                }
            };
        baselines.check_all_used()?;
        notes.append(&mut remarks);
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
            intercept,
            predictors,
            parameters: Vec::new(),
            units: BTreeMap::new(),
            spells_codes: true,
            trials: roles.trials.map(name),
            whole_share: None,
            event: roles.event.map(name),
            groups,
            derived,
        };
        if encoding.trials.is_some() {
            encoding.whole_share = encoding.find_whole_share(table, &kept)?;
        }
        encoding.check_size(table, kept.len())?;
        let with_unit =
            |name: &String| Some((name.clone(), table.unit(table.find(name).ok()?)?.clone()));
        encoding.units = encoding.numeric_names(true).filter_map(with_unit).collect();
        notes.splice(first_note..first_note, encoding.reading(table, true));
        Ok((encoding, kept))
    }

    fn check_size(&self, table: &Table, rows: usize) -> Result<(), Error> {
        let count = self.terms() * self.linear_predictors() + self.family.extras().len();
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
        if self.family.response() == Response::Rank {
            names.remove(0);
        }
        names.extend(
            self.family
                .extras()
                .iter()
                .map(|&name| name.into())
                .chain(self.cuts()),
        );
        names.extend(self.groups.iter().flat_map(Grouping::parameters));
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

/// Refuses what a formula asks of a family that cannot have it.
fn check_formula(spec: &Spec, roles: &Roles) -> Result<(), Error> {
    let Some((text, formula)) = spec.formula.as_ref().zip(roles.formula.as_ref()) else {
        return Ok(());
    };
    let (family, is_softmax) = (
        spec.family.name(),
        spec.family.response() == Response::Class,
    );
    let (place, problem) = match (formula.offsets.first(), formula.varying.first()) {
        _ if spec.family.has_classes() && !formula.response.is_plain() => (
            &formula.response.place,
            format!("the {family} response holds classes, so it cannot be transformed"),
        ),
        (Some(offset), _) if is_softmax => (
            &offset.place,
            "softmax has a linear predictor for each class, so it takes no offset".into(),
        ),
        (_, Some(varying)) if is_softmax => (
            &varying.place,
            "softmax has a linear predictor for each class, so it takes no group-level terms"
                .into(),
        ),
        _ => return Ok(()),
    };
    Err(Error::Formula {
        formula: text.clone(),
        place: place.clone(),
        problem,
    })
}

/// The place of the level that a user calls `name`.
fn find_level(levels: &[Level], name: &str) -> Option<usize> {
    let is_like = |level: &Level| match level {
        Level::Number(number) => name.trim().parse() == Ok(*number),
        Level::Text(text) => folded(text) == folded(name.trim()),
    };
    let exact = levels.iter().position(|level| level.to_string() == name);
    exact.or_else(|| levels.iter().position(is_like))
}

/// The baselines that were asked for: each column and level, and whether the column has turned out to be a category.
struct Baselines<'a>(&'a Table, Vec<(usize, &'a str, bool)>);

impl<'a> Baselines<'a> {
    fn new(table: &'a Table, spec: &'a Spec) -> Result<Self, Error> {
        let mut wanted: Vec<(usize, &str, bool)> = Vec::new();
        for (name, level) in &spec.references {
            let inner = name
                .strip_prefix("factor(")
                .and_then(|name| name.strip_suffix(')'));
            let column = table
                .find(name)
                .or_else(|error| inner.map_or(Err(error), |name| table.find(name)))?;
            if wanted.iter().any(|other| other.0 == column) {
                return Err(Error::Options(format!("{name:?} is given two baselines")));
            }
            wanted.push((column, level, false));
        }
        Ok(Self(table, wanted))
    }

    fn put_first(&mut self, column: usize, levels: &mut [Level]) -> Result<(), Error> {
        let Some((_, wanted, used)) = self.1.iter_mut().find(|each| each.0 == column) else {
            return Ok(());
        };
        let Some(place) = find_level(levels, wanted) else {
            let (name, known) = (
                &self.0.names()[column],
                Vec::from_iter(levels.iter().map(Level::to_string)),
            );
            let nearest = nearest(wanted, known.iter().map(String::as_str)).unwrap_or_default();
            return Err(Error::data(
                self.0,
                format!(
                    "column {name:?} has no level {wanted:?} to be its baseline; the nearest is {nearest:?}"
                ),
            ));
        };
        levels[..=place].rotate_right(1);
        *used = true;
        Ok(())
    }

    fn check_all_used(&self) -> Result<(), Error> {
        self.1.iter().find(|each| !each.2).map_or(Ok(()), |each| {
            let name = &self.0.names()[each.0];
            Err(Error::data(
                self.0,
                format!("{name:?} is given a baseline, but is no category among the predictors"),
            ))
        })
    }
}

/// The classes that were `found` of an ordinal response, in the order that `spec` gives them.
fn in_order(
    found: Vec<Level>,
    spec: &Spec,
    table: &Table,
    notes: &mut Vec<String>,
) -> Result<Vec<Level>, Error> {
    let name = &spec.response;
    let refuse = |cause: String| Err(Error::data(table, cause).settled_by(Choice::Order));
    let count = found.len().max(spec.order.len());
    if count > models::Ordinal::MOST_CLASSES {
        let most = models::Ordinal::MOST_CLASSES;
        let cause = format!(
            "an ordinal response has at most {most} classes, but {name:?} has {count}; group them, or choose another family"
        );
        return Err(Error::data(table, cause).settled_by(Choice::Family));
    }
    if spec.order.is_empty() {
        if found
            .iter()
            .any(|class| class.to_string().parse::<f64>().is_err())
        {
            return refuse(format!(
                "{name:?} has {}, whose order cannot be told",
                list(&found)
            ));
        }
        return Ok(found);
    }
    let (mut classes, mut empty) = (Vec::new(), Vec::new());
    for given in &spec.order {
        let known = find_level(&found, given).map(|place| found[place].clone());
        empty.extend(known.is_none().then_some(given));
        let class = known.unwrap_or_else(|| match given.parse() {
            Ok(number) if f64::is_finite(number) => Level::Number(number),
            _ => Level::Text(given.clone()),
        });
        if classes.contains(&class) {
            return refuse(format!("{given:?} comes twice in the order"));
        }
        classes.push(class);
    }
    let absent = Vec::from_iter(found.iter().filter(|class| !classes.contains(class)));
    if !absent.is_empty() {
        return refuse(format!(
            "{name:?} has {}, which the order leaves out",
            list(absent)
        ));
    }
    if !empty.is_empty() {
        notes.push(format!(
            "No row has {}, so the prior decides much of the cuts there.",
            list(empty)
        ));
    }
    Ok(classes)
}

/// The rows that are complete and that count. One that does not count must not bring a level or a class either.
fn rows_to_fit(
    table: &Table,
    roles: &Roles,
    drop_missing: bool,
    notes: &mut Vec<String>,
) -> Result<Kept, Error> {
    let special = [
        Some(roles.response),
        roles.exposure,
        roles.weights,
        roles.trials,
        roles.event,
    ]
    .into_iter()
    .flatten();
    let others = roles
        .predictors
        .iter()
        .copied()
        .filter(|&column| !special.clone().any(|own| own == column));
    let used: Vec<_> = special.clone().chain(others).collect();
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
    if let Some(column) = roles.trials {
        dropped.push((
            kept.drop_unexposed(table, column, roles.response),
            "having no trials",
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
