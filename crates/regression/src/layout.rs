//! Where each term's coefficient lies among a regression's parameters.
//!
//! Each linear predictor in turn has the intercept and then the predictors' terms. Any extra parameter comes last.

use std::ops::Range;

use crate::{Encoding, Predictor};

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
        format!("{} ~ {}{weights}", self.response, terms.join(" + "))
    }
}
