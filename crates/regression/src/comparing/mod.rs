//! A regression as it is compared and checked, whatever its family.

mod origin;

use diagnostics::loo::{Pointwise, Terms};
use inference::{Data, Form, Scoring};
use langevin::Potential;
use mc_core::{LogDensity, Posterior, Settings, Start, Stream};
use models::{AtPoints, EffectsAt, Grouped};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use crate::{Level, Regression, Response};
pub(crate) use origin::Origin;

/// Enough rows to share the work that each draw of an extra parameter takes, and few enough to stay in the cache.
const BLOCK: usize = 32;

pub(crate) struct Scored<'a>(pub(crate) &'a Regression);

/// A regression with any groups, at fixed points.
struct At<'a> {
    fixed: AtPoints<'a>,
    effects: Option<EffectsAt<'a>>,
}

impl At<'_> {
    fn predictors(&self, rows: &[usize]) -> Array2<f64> {
        let mut etas = self.fixed.predictors(rows);
        if let Some(effects) = &self.effects {
            effects.add(rows, &mut etas);
        }
        etas
    }
}

impl Scored<'_> {
    fn at_points(&self, points: ArrayView2<'_, f64>) -> At<'_> {
        At {
            fixed: self.0.glm.at_points(points),
            effects: self
                .0
                .grouped
                .as_ref()
                .map(|grouped| grouped.effects_at(points)),
        }
    }

    /// The response of `row` as the user knows it: a count of successes, or a time that is negative if censored.
    fn response(&self, row: usize) -> f64 {
        let observed = self.0.glm.observations();
        match &observed.trials {
            Some(trials) => (observed.responses[row] * trials[row]).round(),
            None => observed.responses[row] + self.0.shift,
        }
    }

    fn is_censored(&self, row: usize) -> bool {
        self.0.encoding().event.is_some() && self.response(row) < 0.0
    }

    /// What turns the density of a transformed response into that of its column. A probability needs nothing.
    fn log_jacobian(&self, row: usize) -> f64 {
        let all = self
            .0
            .log_jacobians()
            .filter(|_| self.0.origin.untransformed.is_some());
        all.filter(|_| !self.is_censored(row))
            .map_or(0.0, |all| all[row])
    }

    /// The logarithm of the integral of the prior of all but the groups, and its error.
    fn log_prior_mass(&self, theta: &[f64]) -> Result<[f64; 2], String> {
        let glm = &self.0.glm;
        if let Some(exact) = glm.log_prior_mass() {
            return Ok([exact, 0.0]);
        }
        let prior = mc_core::with_gradient(|theta, gradient| {
            let potential = glm.add_prior(theta, gradient);
            gradient.iter_mut().for_each(|slope| *slope = -*slope);
            -potential
        });
        let draws = mcmc::sample(
            &prior,
            mcmc::nuts(),
            Start::at(&theta[..glm.dimension()]),
            Settings::new(0).draws(4000),
        );
        let density = |theta: &[f64]| prior.log_density(theta);
        let found = draws
            .ok()
            .and_then(|draws| mcmc::Bridge::new(0).estimate(&density, draws.chains()).ok());
        let sure = found.filter(|found| found.doubts.is_empty());
        let cause = "the share of the cuts' prior in which they are in order cannot be measured; give them lighter tails";
        sure.map(|found| [found.log_evidence, found.error])
            .ok_or(cause.into())
    }
}

impl Pointwise for Scored<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn at<'a>(&'a self, points: ArrayView2<'a, f64>) -> Terms<'a> {
        let at = self.at_points(points);
        Box::new(move |rows, out| {
            let shape = (rows.len(), points.nrows());
            let mut out = ArrayViewMut2::from_shape(shape, out)
                .expect("there is a place for each row and point");
            at.fixed
                .log_likelihoods(rows, at.predictors(rows).view(), out.view_mut());
            if self.0.origin.untransformed.is_some() {
                (out.rows_mut().into_iter().zip(rows))
                    .for_each(|(mut out, &row)| out += self.log_jacobian(row));
            }
        })
    }

    fn weight(&self, row: usize) -> f64 {
        self.0.glm.observations().repeats(row)
    }

    fn row_name(&self, row: usize) -> String {
        self.0.origin.place(row)
    }

    fn block(&self) -> usize {
        BLOCK.div_ceil(self.0.glm.likelihood().predictors())
    }
}

impl Scoring for Scored<'_> {
    /// In the regression's own coordinates, even where a sampler has others that keep a coefficient positive.
    fn potential(&self) -> &dyn Potential {
        match &self.0.grouped {
            Some(grouped) => grouped,
            None => &*self.0.glm,
        }
    }

    fn log_density(&self, theta: &[f64]) -> f64 {
        match &self.0.grouped {
            // It has no pass without the gradient, and the prior alone would cost it another.
            Some(grouped) => {
                mc_core::with_scratch(theta.len(), |unused| -grouped.add_whole(theta, unused))
            }
            None => Posterior(self.potential()).log_density(theta),
        }
    }

    fn log_constant(&self, chains: &[Array2<f64>]) -> Result<[f64; 2], String> {
        let first = chains.iter().flat_map(|chain| chain.rows()).next();
        let theta = first.ok_or("there are no draws")?;
        let (point, theta) = (theta.insert_axis(ndarray::Axis(0)), theta.to_vec());
        let [mass, error] = self.log_prior_mass(&theta)?;
        let of_groups = self
            .0
            .grouped
            .as_ref()
            .map_or(0.0, Grouped::log_mass_of_groups);
        // What the passes leave out of the likelihood is the same at every point.
        let (terms, rows) = (self.at(point), Vec::from_iter(0..self.rows()));
        let mut lacking = self.potential().range_value(&theta, 0..self.rows());
        for rows in rows.chunks(BLOCK) {
            let values = &mut [0.0; BLOCK][..rows.len()];
            terms(rows, values);
            lacking += rows
                .iter()
                .zip(values)
                .map(|(&row, value)| self.weight(row) * *value)
                .sum::<f64>();
        }
        Ok([lacking - mass - of_groups, error])
    }

    fn data(&self, _: &[f64]) -> Data {
        let (encoding, origin) = (self.0.encoding(), &self.0.origin);
        // A class is known by its label, since its index depends on the family and on any order that was given.
        let label = |level: &Level| {
            let text = level.to_string();
            text.parse()
                .unwrap_or_else(|_| (xxhash_rust::xxh3::xxh3_64(text.as_bytes()) >> 11) as f64)
        };
        let labels: Vec<f64> = encoding.classes.iter().map(label).collect();
        let value = |row| match (&origin.untransformed, &labels[..]) {
            (Some(column), _) => column[row],
            (None, []) => self.response(row),
            (None, labels) => labels[self.response(row) as usize],
        };
        let name = origin
            .untransformed
            .as_ref()
            .map_or(encoding.response_name(), |_| &encoding.response);
        Data {
            name: format!("{name:?}"),
            fingerprint: Some(Data::hash((0..self.rows()).map(value))),
            places: Some(origin.selection()),
            is_discrete: Some(!matches!(
                encoding.family.response(),
                Response::Number | Response::Positive
            )),
        }
    }

    fn responses(&self, _: &[f64]) -> Vec<inference::Response> {
        let (encoding, rows) = (self.0.encoding(), 0..self.rows());
        let censored: Vec<bool> = rows.clone().map(|row| self.is_censored(row)).collect();
        let value = |row| {
            if censored[row] {
                -self.response(row)
            } else {
                self.response(row)
            }
        };
        let values = rows.clone().map(value).collect();
        let form = match encoding.family.response() {
            Response::Event | Response::Class | Response::Rank => {
                Form::Classes(encoding.classes.iter().map(Level::to_string).collect())
            }
            Response::Count | Response::Successes => Form::Counts,
            Response::Positive if censored.contains(&true) => Form::Censored(censored),
            Response::Number | Response::Positive => Form::Numbers,
        };
        vec![inference::Response {
            name: match encoding.whole_share {
                Some(_) => format!("successes in {}", encoding.response_name()),
                None => encoding.response_name().into(),
            },
            rows,
            values,
            form,
        }]
    }

    fn replicate(
        &self,
        points: ArrayView2<'_, f64>,
        rows: &[usize],
        rng: &mut Stream,
    ) -> Array2<f64> {
        let at = self.at_points(points);
        at.fixed.replicate(rows, at.predictors(rows).view(), rng) + self.0.shift
    }

    fn notes_on_rows(&self) -> Vec<String> {
        let encoding = self.0.encoding();
        let (column, response) = (&encoding.response, encoding.response_name());
        let transformed = self.0.log_jacobians().map(|_| match self.0.origin.untransformed {
            Some(_) => format!("The figures are for {column:?} itself: they include the Jacobian of {response}."),
            None => format!(
                "The figures are for {response}, which does not lead back to {column:?} with a finite slope in every row."
            ),
        });
        let weighted = encoding.weights.as_ref().map(|name| {
            format!("A row stands for as many observations as {name:?} says, and one of them is left out at a time.")
        });
        let grouped = (!encoding.groups.is_empty()).then(|| {
            "One row is left out at a time, so the elpd is for new rows of known groups, not for new groups.".into()
        });
        transformed
            .into_iter()
            .chain(weighted)
            .chain(grouped)
            .collect()
    }

    fn notes_on_evidence(&self) -> Vec<String> {
        let note = "The evidence depends on default priors, which are wide and scaled to these data: each parameter whose prior is twice as wide lowers it by about 0.7. State the priors that you hold before you read it as odds.";
        Vec::from_iter(self.0.has_default_priors().then(|| note.into()))
    }
}

impl Regression {
    /// Whether any parameter's prior was chosen for the user.
    fn has_default_priors(&self) -> bool {
        let (encoding, covers) = (self.encoding(), self.spec.prior_sd.is_some());
        let coefficients = encoding.coefficient_names();
        let is_stated = |name: &String| {
            self.laws.get(name).is_some() || (covers && coefficients.contains(name))
        };
        !encoding.parameters.iter().all(is_stated)
    }
}
