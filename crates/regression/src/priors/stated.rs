//! The priors that a [`Spec`] states by name, matched to the parameters.

use std::collections::HashMap;

use models::{ExtraPrior, LogNormal, PriorLaw, Stated};

use crate::error::nearest;
use crate::{Encoding, Error, Response, Spec};

/// Names match whatever their spaces and backticks.
fn plain(name: &str) -> String {
    name.replace(|c: char| c.is_whitespace() || c == '`', "")
}

/// A term's name without its levels: `x:sex` for `x:sex[Male]`.
fn without_levels(name: &str) -> String {
    let parts = name
        .split("]:")
        .map(|part| part.split('[').next().unwrap_or(part));
    Vec::from_iter(parts).join(":")
}

/// For each parameter that has a stated prior, the law.
#[derive(Debug)]
pub(crate) struct Laws(HashMap<String, PriorLaw>);

impl Laws {
    /// Matches the priors of `spec`. One that names a parameter wins over one that names several.
    pub(crate) fn of(spec: &Spec, encoding: &Encoding) -> Result<Self, Error> {
        let (mut laws, mut used) = (HashMap::new(), vec![false; spec.priors.len()]);
        let given = Vec::from_iter(spec.priors.iter().map(|prior| plain(&prior.0)));
        let aliases = if given.is_empty() {
            Vec::new()
        } else {
            aliases(encoding)
        };
        for (parameter, names) in encoding.parameters.iter().zip(&aliases) {
            for found in names
                .iter()
                .filter_map(|name| given.iter().position(|given| *given == plain(name)))
            {
                used[found] = true;
                laws.entry(parameter.clone())
                    .or_insert(spec.priors[found].1);
            }
        }
        if let Some(unused) = used.iter().position(|used| !used) {
            let name = &spec.priors[unused].0;
            return Err(Error::Options(
                if given[..unused].contains(&given[unused]) {
                    format!("{name:?} is given two priors")
                } else {
                    let nearest = nearest(name, aliases.iter().flatten().map(String::as_str))
                        .unwrap_or_default();
                    format!(
                        "a prior is given to {name:?}, but the model has no such parameter; the nearest is {nearest:?}"
                    )
                },
            ));
        }
        let laws = Self(laws);
        laws.check(encoding).map(|()| laws)
    }

    fn check(&self, encoding: &Encoding) -> Result<(), Error> {
        let correlations = encoding
            .groups
            .iter()
            .flat_map(|group| group.pairs().map(|pair| group.correlation(pair)));
        let correlations = Vec::from_iter(correlations);
        for name in &encoding.parameters {
            let fault = match (self.get(name), correlations.contains(name)) {
                (Some(PriorLaw::Lkj(_)), false) => "lkj is a law of correlations only",
                (Some(PriorLaw::Lkj(_)) | None, _) => continue,
                (Some(_), true) => "the prior of a correlation is lkj(eta)",
                (Some(law), _) if law.is_positive() && encoding.cuts().any(|cut| cut == *name) => {
                    "a cut needs a law of all numbers"
                }
                (Some(_), _) => continue,
            };
            return Err(Error::Options(format!(
                "{name:?} cannot have the prior {}: {fault}",
                self.0[name]
            )));
        }
        Ok(())
    }

    pub(crate) fn get(&self, parameter: &str) -> Option<PriorLaw> {
        self.0.get(parameter).copied()
    }

    /// Those of the coefficients and the extras. `extra` is the first extra's default, and `anchor` is an ordinal
    /// model's.
    pub(crate) fn stated(
        &self,
        spec: &Spec,
        encoding: &Encoding,
        extra: LogNormal,
        anchor: usize,
    ) -> Stated {
        let (names, cuts) = (
            encoding.coefficient_names(),
            Vec::from_iter(encoding.cuts()),
        );
        let law = |(place, name): (usize, &String)| {
            let law = match (place, cuts.get(anchor)) {
                (0, Some(cut)) => self.get(cut).map(PriorLaw::mirrored),
                // The intercept stands for a cut, which is no coefficient, so one sd cannot cover the whole.
                (_, Some(_)) => self
                    .get(name)
                    .or(spec.prior_sd.map(|sd| PriorLaw::Normal(0.0, sd))),
                (_, None) => self.get(name),
            };
            Some((place, law?))
        };
        let rules = encoding.family.rules();
        let positive = encoding
            .family
            .extras()
            .iter()
            .enumerate()
            .map(|(place, name)| {
                (
                    self.get(name).map(ExtraPrior::Positive),
                    rules.extra_prior(place, extra),
                )
            });
        let gaps = (0..cuts.len().saturating_sub(1)).map(|gap| {
            let (cut, sign, gaps) = if gap < anchor {
                (gap, -1.0, gap..anchor)
            } else {
                (gap + 1, 1.0, anchor..gap + 1)
            };
            (
                self.get(&cuts[cut])
                    .map(|law| ExtraPrior::Cut { law, sign, gaps }),
                extra,
            )
        });
        let mut extras = Vec::from_iter(positive.chain(gaps));
        if extras.iter().all(|each| each.0.is_none()) {
            extras.clear();
        }
        Stated {
            coefficients: names.iter().enumerate().filter_map(law).collect(),
            extras: extras
                .into_iter()
                .map(|(own, default)| own.unwrap_or(ExtraPrior::Positive(default.law())))
                .collect(),
            rounded: false,
        }
    }
}

/// For each parameter, the names that mean it, the most particular first.
fn aliases(encoding: &Encoding) -> Vec<Vec<String>> {
    let mut all = Vec::from_iter(encoding.parameters.iter().map(|name| vec![name.clone()]));
    let hidden = usize::from(encoding.family.response() == Response::Rank);
    let terms = Vec::from_iter(encoding.term_names().skip(hidden));
    let owners = encoding.predictors.iter().flat_map(|predictor| {
        let column = encoding.derived.column_of(predictor).cloned();
        let names = [
            predictor.name.clone(),
            column.unwrap_or_else(|| without_levels(&predictor.name)),
        ];
        std::iter::repeat_n(names.to_vec(), predictor.width())
    });
    let owners = Vec::from_iter(
        std::iter::repeat_n(Vec::new(), usize::from(encoding.intercept) - hidden).chain(owners),
    );
    let (coefficients, others) = all.split_at_mut(terms.len() * encoding.linear_predictors());
    for (names, (term, owners)) in coefficients
        .iter_mut()
        .zip(terms.iter().zip(&owners).cycle())
    {
        names.extend([term].into_iter().chain(owners).cloned());
    }
    for names in others {
        names.extend(
            names[0]
                .split_once(['(', '['])
                .map(|(kind, _)| kind.to_owned()),
        );
    }
    all
}
