//! What a fit asks of a model.

use langevin::Laplace;
use mc_core::{LogDensity, Posterior, Potential, Step, Stream};
use mcmc::{Metric, Model};

use crate::compare::scoring::Plain;
use crate::{Fit, Scoring, Sweeper, Unrecorded};

/// How far a model's gradients can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gradients {
    /// They are compared with the values before sampling.
    Unchecked,
    /// They have tests of their own.
    Trusted,
    /// There are none.
    Absent,
}

/// An exact sampler that a model brings with it, because it knows its own structure. It has no tuning.
pub trait OwnSampler: Sync {
    /// A state in the bulk of the posterior.
    fn centre(&self) -> Vec<f64>;

    /// Moves `theta` to an all but independent draw.
    fn step(&self, theta: &mut [f64], rng: &mut Stream) -> Step;
}

/// What can be fitted. Every [`Potential`] can, and so every [`Model`] with a gradient. Implement this only to tell
/// a fit more than a potential does.
#[diagnostic::on_unimplemented(
    note = "a model needs a gradient and must be `Sync`; wrap one that has no gradient in `inference::WithoutGradient::new(&model)`"
)]
pub trait Subject: Sync {
    /// The posterior, with the names and values that its draws record.
    fn potential(&self) -> &dyn Potential;

    /// What its gradients are worth.
    fn gradients(&self) -> Gradients {
        Gradients::Unchecked
    }

    /// The mode, if the model knows that it has just one. It then serves every sampler.
    fn mode(&self) -> Option<&Laplace> {
        None
    }

    /// Bounds on the rows, with which they can be subsampled exactly.
    fn bounds(&self) -> Option<&dyn langevin::Bounds> {
        None
    }

    /// The same posterior from far fewer rows, if the model has many that are alike. Exact samplers read that instead.
    fn merged(&self) -> Option<Box<dyn Subject + '_>> {
        None
    }

    /// The model's own sampler, which is chosen before any other.
    fn own_sampler(&self) -> Option<&dyn OwnSampler> {
        None
    }

    /// The model's Gibbs sampler, which is chosen before any that needs a gradient.
    fn sweeper(&self) -> Option<&dyn Sweeper> {
        None
    }

    /// How many of the last quantities that a draw records are details, such as the effects of levels. The verdict
    /// covers them, but they need not reach the ESS that is asked for, and a fit's text leaves them out.
    fn details(&self) -> usize {
        0
    }

    /// Further details, which are too many to keep at every draw.
    fn unrecorded(&self) -> Option<&dyn Unrecorded> {
        None
    }

    /// The metric under which a step is in the model's own units, if those are not its coordinates.
    fn units(&self) -> Metric {
        Metric::default()
    }

    /// A hash of the model and its data. Without one, a checkpoint is tied to the model by its values at fixed points.
    fn fingerprint(&self) -> Option<u64> {
        None
    }

    /// The same model as a prior that can be drawn from and a likelihood, if [`Sampler::Smc`](crate::Sampler::Smc) is to
    /// begin there.
    fn joint(&self) -> Option<&dyn mcmc::Joint> {
        None
    }

    /// The model as it is compared and checked.
    fn scoring(&self) -> Box<dyn Scoring + '_> {
        Box::new(Plain::of(self))
    }

    /// Adds what only the model can say of `fit`: notes, findings and problems.
    fn review(&self, fit: &mut Fit) {
        let _ = fit;
    }
}

impl<P: Potential> Subject for P {
    fn potential(&self) -> &dyn Potential {
        self
    }
}

/// A [`Model`] that gives only its log density, to be fitted by sequential Monte Carlo.
///
/// The particles begin at a wide law about 0, and no evidence comes of them. With proper priors,
/// [`BlackBox`](crate::BlackBox) does better.
///
/// ```
/// use inference::{Constraint, Model, Options, Parameters, WithoutGradient};
///
/// let mut parameters = Parameters::new();
/// let rate = parameters.scalar("rate", Constraint::Positive);
/// let model = Model::new(parameters, |x: &[f64]| 2.0 * x[rate].ln() - x[rate])?;
/// let fit = inference::fit(&WithoutGradient::new(&model), Options::new(1))?;
/// assert!((fit.summary.parameters[0].mean.unwrap() - 3.0).abs() < 0.3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WithoutGradient<'a, T>(Values<'a, T>);

struct Values<'a, T>(&'a Model<'a, T>);

impl<'a, T> WithoutGradient<'a, T> {
    /// Wraps `model`.
    pub fn new(model: &'a Model<'a, T>) -> Self {
        Self(Values(model))
    }
}

impl<T: LogDensity + Sync> Potential for Values<'_, T> {
    fn dimension(&self) -> usize {
        self.0.parameters().dimension()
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
        self.0.names().to_vec()
    }

    fn record(&self, theta: &[f64], out: &mut [f64]) {
        self.0.record(theta, out);
    }

    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        let parameters = self.0.parameters();
        parameters
            .unconstrain(draw.get(..parameters.value_count())?)
            .ok()
    }
}

impl<T: LogDensity + Sync> Subject for WithoutGradient<'_, T> {
    fn potential(&self) -> &dyn Potential {
        &self.0
    }

    fn gradients(&self) -> Gradients {
        Gradients::Absent
    }
}

/// What ties a run to its model.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub(crate) enum Identity {
    /// The model's own hash, in hexadecimal, as many readers of JSON round large numbers.
    Fingerprint(String),
    /// What it is called, and its log density, prior and recorded quantities at fixed points.
    Probed {
        names: Vec<String>,
        rows: usize,
        values: Vec<f64>,
    },
}

/// Points at which a model is probed. Several, since some may lie outside its support.
const PROBES: usize = 4;
/// Another kind of processor rounds a long sum differently, by less than this share.
const ROUNDING: f64 = 1e-12;

impl Identity {
    pub(crate) fn hashed(fingerprint: u64) -> Self {
        Self::Fingerprint(format!("{fingerprint:016x}"))
    }

    pub(crate) fn of(model: &dyn Subject) -> Self {
        if let Some(fingerprint) = model.fingerprint() {
            return Self::hashed(fingerprint);
        }
        let (potential, mut rng) = (model.potential(), Stream::new(0, 0));
        let names = potential.names();
        let probe = |_| {
            let theta: Vec<f64> = (0..potential.dimension())
                .map(|_| rng.uniform() - 0.5)
                .collect();
            let (mut whole, mut of_prior) = (theta.clone(), vec![0.0; theta.len()]);
            let mut recorded = vec![0.0; names.len()];
            potential.record(&theta, &mut recorded);
            // A model may give only gradients, or only values.
            let finite = |number: f64| if number.is_finite() { number } else { 0.0 };
            // In a sum of logarithms, a huge term hides no change in a small one.
            let digest = |numbers: &[f64]| {
                numbers
                    .iter()
                    .map(|number| finite(number.abs().ln()))
                    .sum::<f64>()
            };
            [
                finite(Posterior(potential).evaluate(&theta, &mut whole)),
                finite(potential.add_prior(&theta, &mut of_prior)),
                digest(&whole),
                digest(&of_prior),
                digest(&recorded),
                recorded.iter().map(|number| finite(number.tanh())).sum(),
            ]
        };
        Self::Probed {
            values: (0..PROBES).flat_map(probe).collect(),
            names,
            rows: potential.rows(),
        }
    }

    pub(crate) fn matches(&self, other: &Self) -> bool {
        let (
            Self::Probed {
                names,
                rows,
                values,
            },
            Self::Probed {
                names: their_names,
                rows: their_rows,
                values: theirs,
            },
        ) = (self, other)
        else {
            return self == other;
        };
        let close = |(a, b): (&f64, &f64)| (a - b).abs() <= ROUNDING * (a.abs() + *rows as f64);
        (names, rows) == (their_names, their_rows) && values.iter().zip(theirs).all(close)
    }
}
