//! A fit without gradients: particles find the posterior from the prior, and chains go on from them.

use diagnostics::{Problem, ProblemKind};
use mc_core::rand_distr::{Distribution, StudentT};
use mc_core::{LogDensity, Posterior, Potential, Start, Stream};
use mcmc::{Approximation, Declared, Evidence, EvidenceError, Guided, Joint, Model, Smc};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::course::Fitting;
use crate::{Error, Finding, Fit, Gradients, Phase, Sampler, Subject};

/// Beyond this dimension, particles without gradients cost far more than a walk, and no mode is searched for.
pub(crate) const MOST_EXPLORED: usize = 64;
/// The chains begin in the posterior, and have one step size to tune.
const WARMUP: u64 = 300;
/// The scale of the law that stands in for a prior: that of the dispersed starts, with tails that reach far beyond.
const STAND_IN_SCALE: f64 = 2.5;

/// A model of declared priors and a log likelihood that is any function of plain numbers, such as a call of a
/// simulator. It needs no gradient and no start, and its fit comes with its evidence.
///
/// ```
/// use inference::laws::lognormal;
/// use inference::{BlackBox, Model, Options};
///
/// // The frequency of a wave. Its likelihood has many peaks, and a chain would stay on the first that it met.
/// let y: Vec<f64> = (0..60).map(|t| (2.2 * f64::from(t) / 4.0).sin()).collect();
/// let mut prior = Model::builder();
/// let frequency = prior.scalar("frequency", lognormal(0.0, 0.7));
/// let prior = prior.build()?;
/// let model = BlackBox::new(&prior, |x| {
///     let misfit = |(t, y): (usize, &f64)| (y - (x[frequency] * t as f64 / 4.0).sin()) / 0.5;
///     y.iter().enumerate().map(|row| -0.5 * misfit(row).powi(2) - 0.2258).sum()
/// });
/// let fit = inference::fit(&model, Options::new(1))?;
/// assert!(fit.summary.verdict.ok && (fit.summary.parameters[0].mean.unwrap() - 2.2).abs() < 0.01);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct BlackBox<'m, 'a>(Values<'m, 'a>);

struct Values<'m, 'a>(mcmc::BlackBox<'m, 'a>);

impl<'m, 'a> BlackBox<'m, 'a> {
    /// Adds `log_likelihood`, a function of the constrained values, to `prior`. It must give the same value for the same
    /// numbers, and -∞ where they are impossible. Any constant that it drops is missing from the evidence.
    pub fn new(
        prior: &'m Model<'a, Declared<'a>>,
        log_likelihood: impl Fn(&[f64]) -> f64 + Sync + 'm,
    ) -> Self {
        Self(Values(mcmc::BlackBox::new(prior, log_likelihood)))
    }
}

impl Potential for Values<'_, '_> {
    fn dimension(&self) -> usize {
        Joint::dimension(&self.0)
    }

    fn rows(&self) -> usize {
        0
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(f64::NAN);
        -self.0.log_density(theta)
    }

    fn add_row(&self, _: &[f64], _: usize, _: f64, _: &mut [f64]) -> f64 {
        unreachable!("there are no rows")
    }

    fn names(&self) -> Vec<String> {
        self.0.prior().names().to_vec()
    }

    fn record(&self, theta: &[f64], out: &mut [f64]) {
        self.0.prior().record(theta, out);
    }

    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        self.0.prior().coordinates_of(draw)
    }
}

impl Subject for BlackBox<'_, '_> {
    fn potential(&self) -> &dyn Potential {
        &self.0
    }

    fn gradients(&self) -> Gradients {
        Gradients::Absent
    }

    fn joint(&self) -> Option<&dyn Joint> {
        Some(&self.0.0)
    }
}

/// A density with no prior to draw from, as a wide law times the rest.
struct StandIn<'a>(&'a dyn Potential);

impl Joint for StandIn<'_> {
    fn dimension(&self) -> usize {
        self.0.dimension()
    }

    fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]) {
        let law = StudentT::new(2.0).expect("the degrees of freedom are positive");
        theta.fill_with(|| STAND_IN_SCALE * law.sample(rng));
    }

    fn log_prior(&self, theta: &[f64], _: &mut [f64]) -> f64 {
        let each = |x: &f64| -1.5 * (2.0 + (x / STAND_IN_SCALE).powi(2)).ln() - STAND_IN_SCALE.ln();
        theta.iter().map(each).sum()
    }

    fn log_likelihood(&self, theta: &[f64], _: &mut [f64]) -> f64 {
        Posterior(self.0).log_density(theta) - self.log_prior(theta, &mut [])
    }

    fn check(&self) -> Result<(), EvidenceError> {
        Ok(())
    }
}

/// What the particles found. A checkpoint keeps it, so that they run once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Survey {
    guide: Approximation,
    starts: Vec<Vec<f64>>,
    evidence: Evidence,
    /// Whether they began at the model's own prior, so that the evidence means something.
    from_prior: bool,
}

impl Survey {
    pub(crate) fn start<'a>(&self) -> Start<'a> {
        Start::each(self.starts.clone())
    }

    /// Adds the evidence to `fit`, and any doubt that concerns its draws.
    pub(crate) fn review(&self, fit: &mut Fit) {
        let doubts = self
            .evidence
            .doubts
            .iter()
            .filter(|doubt| doubt.concerns_posterior());
        fit.summary.verdict.extend(doubts.map(|doubt| Problem {
            kind: ProblemKind::Evidence,
            message: format!("The chains may not have the whole posterior: {doubt}."),
            parameters: Vec::new(),
        }));
        if self.from_prior {
            fit.findings.push(Finding {
                key: "evidence".into(),
                value: serde_json::to_value(&self.evidence).unwrap_or_default(),
                text: Some(format!(
                    "Log evidence, if the likelihood has all its constants: {}.",
                    self.evidence
                )),
            });
        }
    }
}

impl Fitting<'_, '_> {
    /// Runs the particles unless they have run, and then the chains.
    pub(crate) fn explore(&mut self) -> Result<Attempt, Error> {
        let guide = match &self.course.survey {
            Some(survey) => survey.guide.clone(),
            None => match self.survey() {
                Ok(survey) => self.course.survey.insert(survey).guide.clone(),
                // A bare density has no prior to blame, and a walk may still find its way from nearer the origin.
                Err(cause)
                    if self.options.sampler == Sampler::Auto && self.model.joint().is_none() =>
                {
                    let cause = cause.to_string();
                    self.turn_to(Sampler::Rwm, cause.split(';').next());
                    return self.attempt();
                }
                Err(cause) => return Err(cause.into()),
            },
        };
        let thin = 1 + guide.dimension() as u64 / 3;
        let settings = self.exact_settings(thin, WARMUP);
        self.run(self.posterior, Guided::new(guide), settings)
    }

    fn survey(&mut self) -> Result<Survey, EvidenceError> {
        self.enter(Phase::Exploring);
        let (stand_in, mut notes) = (StandIn(self.model.potential()), Vec::new());
        let own = self.model.joint().filter(|joint| {
            let refusal = joint.check().err();
            notes.extend(
                refusal
                    .iter()
                    .map(|cause| format!("The particles began at a wide law, since {cause}.")),
            );
            refusal.is_none()
        });
        let found = Smc::new(self.options.seed)
            .error(0.1)
            .run(own.unwrap_or(&stand_in))?;
        notes.push(format!(
            "Particles reached the posterior in {} temperatures and {} evaluations, and the chains went on from them.",
            found.temperatures, found.evidence.evaluations
        ));
        if found.invalid_evaluations > 0 {
            notes.push(format!(
                "The likelihood was NaN or +∞ at {} of their points, which were taken as impossible.",
                found.invalid_evaluations
            ));
        }
        self.course.notes.extend(notes);
        let particles = found.particles.rows().into_iter().map(|own| own.to_vec());
        Ok(Survey {
            starts: particles
                .collect::<Vec<_>>()
                .into_iter()
                .cycle()
                .take(self.options.chains)
                .collect(),
            guide: found.approximation,
            evidence: found.evidence,
            from_prior: own.is_some(),
        })
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/evidence.md")]
struct Guide;
