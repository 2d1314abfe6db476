//! A regression as `inference` fits it, and what it has to say of the result.

use diagnostics::{Problem, ProblemKind};
use inference::{
    Finding, Fit, Gradients, Options, OwnSampler, Ranks, Status, Subject, Supervisor, Sweeper,
    Unrecorded,
};
use langevin::{Bounds, Laplace, Potential};
use mc_core::{Step, Stream};
use mcmc::Metric;
use models::{Collapsed, Glm};

use crate::checks::{Influence, check_grouped, check_stated};
use crate::{Error, Regression};

/// The linear family's own sampler.
#[derive(Debug)]
pub(crate) struct Exact(pub(crate) Collapsed);

impl OwnSampler for Exact {
    fn centre(&self) -> Vec<f64> {
        self.0.centre()
    }

    fn step(&self, theta: &mut [f64], rng: &mut Stream) -> Step {
        self.0.step(theta, rng)
    }
}

/// A regression whose like rows are merged.
struct Merged<'a> {
    whole: &'a Regression,
    glm: Glm,
}

impl Subject for Merged<'_> {
    fn potential(&self) -> &dyn Potential {
        &self.glm
    }

    fn gradients(&self) -> Gradients {
        Gradients::Trusted
    }

    fn mode(&self) -> Option<&Laplace> {
        self.whole.mode()
    }

    fn bounds(&self) -> Option<&dyn Bounds> {
        self.glm.bounds()
    }

    fn units(&self) -> Metric {
        self.whole.units()
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.whole.fingerprint())
    }
}

impl Subject for Regression {
    fn potential(&self) -> &dyn Potential {
        match (&self.grouped, &self.bounded) {
            (Some(grouped), _) => grouped,
            (None, Some(bounded)) => bounded,
            (None, None) => &*self.glm,
        }
    }

    fn sweeper(&self) -> Option<&dyn Sweeper> {
        self.grouped.as_ref().map(|_| self as _)
    }

    fn details(&self) -> usize {
        self.grouped
            .as_ref()
            .map_or(0, |grouped| grouped.recorded_effects().len())
    }

    fn unrecorded(&self) -> Option<&dyn Unrecorded> {
        self.grouped
            .as_ref()
            .filter(|grouped| !grouped.other_effects().is_empty())
            .map(|_| self as _)
    }

    fn gradients(&self) -> Gradients {
        Gradients::Trusted
    }

    fn mode(&self) -> Option<&Laplace> {
        self.mode.as_ref().filter(|_| self.bounded.is_none())
    }

    fn bounds(&self) -> Option<&dyn Bounds> {
        let is_plain = self.grouped.is_none() && self.bounded.is_none();
        is_plain.then(|| self.glm.bounds()).flatten()
    }

    fn merged(&self) -> Option<Box<dyn Subject + '_>> {
        let reads_rows = self.exact.is_none() && self.grouped.is_none() && self.bounded.is_none();
        let glm = reads_rows.then(|| self.glm.merged()).flatten()?;
        Some(Box::new(Merged { whole: self, glm }))
    }

    fn own_sampler(&self) -> Option<&dyn OwnSampler> {
        self.exact.as_ref().map(|exact| exact as &dyn OwnSampler)
    }

    fn units(&self) -> Metric {
        Metric::from_factor(self.glm.jacobian_from_raw()).unwrap_or_default()
    }

    fn fingerprint(&self) -> Option<u64> {
        Some(self.fingerprint())
    }

    fn scoring(&self) -> Box<dyn inference::Scoring + '_> {
        Box::new(crate::comparing::Scored(self))
    }

    fn review(&self, fit: &mut Fit) {
        let (encoding, rules) = (self.encoding(), self.encoding().family.rules());
        fit.model_notes = self.notes().to_vec();
        fit.facts = vec![
            ("Family".into(), encoding.family.name().into()),
            ("Model".into(), encoding.formula()),
        ];
        fit.rows_visited += self.rows_visited;
        let centre = match (&self.exact, &self.mode) {
            (Some(Exact(exact)), _) => Some((exact.centre(), exact.spread())),
            (None, Some(laplace)) => Some((
                laplace.mode.clone(),
                laplace.metric.factor(laplace.mode.len()),
            )),
            (None, None) => None,
        };
        let names = encoding.coefficient_names();
        let mut influence = Influence::default();
        let stated = check_stated(encoding, &self.laws, fit);
        if let Some(grouped) = &self.grouped {
            let mut problems;
            (influence, problems) = check_grouped(grouped, encoding, &self.laws, fit);
            problems.retain(|problem| {
                stated
                    .iter()
                    .all(|other| other.parameters != problem.parameters)
            });
            fit.summary
                .verdict
                .extend(influence.problem.into_iter().chain(problems));
            influence.notes.extend(fit.thinned.as_ref().map(|thinned| format!(
                "{} effects are too many to keep at every draw. Their means and sds come from all draws, but their quantiles and any predictions from {}.",
                grouped.other_effects().len(),
                thinned.draws_per_chain() * thinned.chains().len()
            )));
        } else if let Some((mode, root)) = &centre {
            influence = Influence::measure(&self.glm, encoding, mode, root, &mut fit.rows_visited);
            for problem in influence
                .problem
                .into_iter()
                .chain(rules.check(&self.glm, &names, mode, root))
            {
                fit.summary.verdict.push(problem);
            }
        } else {
            fit.summary.verdict.push(Problem {
                kind: ProblemKind::Prior,
                message: "No mode was found, so the prior could not be compared with the data, and may hold an estimate back. Look for stray values and nearly collinear columns.".into(),
                parameters: Vec::new(),
            });
        }
        fit.summary.verdict.extend(stated);
        fit.summary.verdict.extend(
            self.bounded
                .iter()
                .flat_map(|bounded| bounded.problems(&names)),
        );
        // By default an extra parameter is log-normal, so however long its tail looks, it is no heavier than that.
        // A correlation is bounded.
        let extras = encoding.family.extras();
        let is_lognormal =
            |name: &String| extras.contains(&&**name) && self.laws.get(name).is_none();
        let of_groups = &self.names()[encoding.common_parameters().len()..];
        let is_correlation = |name: &String| name.starts_with("cor(") && of_groups.contains(name);
        fit.summary.verdict.retain(|problem| {
            problem.kind != ProblemKind::HeavyTails
                || !problem
                    .parameters
                    .iter()
                    .all(|name| is_lognormal(name) || is_correlation(name))
        });
        let remark = |name: &&str| rules.remark(name, &fit.draws.pooled(name)?.to_vec());
        influence.notes.extend(extras.iter().filter_map(remark));
        fit.notes.splice(..0, influence.notes);
        let shifts = names
            .iter()
            .zip(influence.shifts)
            .map(|(name, shift)| (name.clone(), shift.into()));
        for (key, value) in [
            ("test", serde_json::Value::Null),
            ("prior_shift", serde_json::Value::Object(shifts.collect())),
        ] {
            fit.findings.push(Finding {
                key: key.into(),
                value,
                text: None,
            });
        }
        self.set_level(fit, diagnostics::Summary::USUAL_LEVEL);
    }
}

impl Regression {
    /// Samples the posterior and summarises it, as [`inference::fit`] does with no folder and no progress bar. Read
    /// `summary.verdict` before trusting the numbers.
    ///
    /// # Errors
    /// If the options make no sense, or a step size given is unstable.
    pub fn fit(&self, options: &Options) -> Result<Fit, Error> {
        self.fit_supervised(options, &mut |_: Status| (), None)
    }

    /// As [`inference::fit_supervised`].
    ///
    /// ```
    /// use regression::{Family, FitOptions, Journal, Regression, Spec};
    ///
    /// # let place = tempfile::tempdir()?;
    /// let (table, _) = regression::simulate_table(200, 2, 1)?;
    /// let model = Regression::new(table, &Spec::new(Family::Logistic, "y"))?;
    /// // After an interruption, `RunFolder::open` takes the place of `create`.
    /// let folder = formats::RunFolder::create(place.path(), false)?;
    /// let mut journal = Journal::new(&folder, std::time::Duration::from_secs(5))?;
    /// assert!(model.fit_supervised(&FitOptions::new(1), &mut journal, None)?.summary.verdict.ok);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`fit`](Self::fit); and if the supervisor stops the fit, fails to save, or has another fit's checkpoint.
    pub fn fit_supervised(
        &self,
        options: &Options,
        supervisor: &mut dyn Supervisor,
        ranks: Ranks<'_>,
    ) -> Result<Fit, Error> {
        Ok(inference::fit_supervised(self, options, supervisor, ranks)?)
    }
}
