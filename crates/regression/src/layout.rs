//! Where each term's coefficient lies among a regression's parameters.
//!
//! Each linear predictor in turn has the intercept and then the predictors' terms. Any extra parameters come last.
//! An ordinal model reports its intercept and its extras together, as cuts after the terms.

use std::ops::Range;

use crate::{Encoding, Predictor, Response};

impl Encoding {
    /// The coefficients of one linear predictor.
    pub(crate) fn terms(&self) -> usize {
        usize::from(self.intercept) + self.width()
    }

    /// Each predictor with its places among those.
    pub(crate) fn layout(&self) -> impl Iterator<Item = (&Predictor, Range<usize>)> {
        self.predictors
            .iter()
            .scan(usize::from(self.intercept), |next, predictor| {
                let first = std::mem::replace(next, *next + predictor.width());
                Some((predictor, first..*next))
            })
    }

    /// Their names, with no class.
    pub(crate) fn term_names(&self) -> impl Iterator<Item = String> {
        let intercept = self.intercept.then(|| "intercept".to_owned());
        intercept
            .into_iter()
            .chain(self.predictors.iter().flat_map(Predictor::terms))
    }

    /// The names of all coefficients, in the order in which they are sampled.
    pub(crate) fn coefficient_names(&self) -> Vec<String> {
        match self.family.response() {
            Response::Rank => ["cut".into()]
                .into_iter()
                .chain(self.term_names().skip(1))
                .collect(),
            _ => self.parameters[..self.terms() * self.linear_predictors()].to_vec(),
        }
    }

    /// The names of an ordinal model's cuts.
    pub(crate) fn cuts(&self) -> impl Iterator<Item = String> {
        let classes = if self.family.response() == Response::Rank {
            self.classes.len()
        } else {
            0
        };
        (1..classes).map(|k| format!("cut[{k}]"))
    }

    /// The parameters but for the groupings'.
    pub(crate) fn common_parameters(&self) -> &[String] {
        let of_groups: usize = self
            .groups
            .iter()
            .map(|group| group.parameters().count())
            .sum();
        &self.parameters[..self.parameters.len() - of_groups]
    }

    /// The model in the notation of R, shortened if it has many predictors.
    pub(crate) fn formula(&self) -> String {
        const SHOWN: usize = 30;
        let mut terms = vec![if self.intercept { "1" } else { "0" }.to_owned()];
        terms.extend(
            self.predictors
                .iter()
                .take(SHOWN)
                .map(|predictor| predictor.name.clone()),
        );
        terms.extend(
            (self.predictors.len() > SHOWN)
                .then(|| format!("{} more", self.predictors.len() - SHOWN)),
        );
        terms.extend(
            self.exposure
                .iter()
                .map(|name| format!("offset(log({name}))")),
        );
        let weights = self
            .weights
            .as_ref()
            .map_or(String::new(), |name| format!(", weighted by {name}"));
        let roles = [("out of", &self.trials), ("seen where 1 in", &self.event)];
        let roles = roles.map(|(role, name)| {
            name.as_ref()
                .map_or(String::new(), |name| format!(", {role} {name}"))
        });
        if self.derived.is_empty() {
            return format!(
                "{} ~ {}{}{weights}",
                self.response,
                terms.join(" + "),
                roles.concat()
            );
        }
        let exposure = self
            .exposure
            .as_ref()
            .map_or(String::new(), |name| format!(" + offset(log({name}))"));
        format!(
            "{}{exposure}{}{weights}",
            self.derived.text.trim(),
            roles.concat()
        )
    }
}
