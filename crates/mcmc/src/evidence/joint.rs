//! A model as a prior that can be drawn from, and a likelihood apart from it.

use mc_core::{Generative, LogDensity, Stream, with_scratch};
use ndarray::Array2;

use super::{Bridge, EvidenceError};
use crate::{Declared, Model};

/// The draws by which a prior's constant is checked.
const CHECKED_DRAWS: usize = 4000;

/// A prior and a likelihood over free coordinates θ, each with all its constants. A declared [`Model`] is one, and so
/// is a [`BlackBox`].
///
/// A `gradient` is empty unless [`has_gradient`](Self::has_gradient) says otherwise and one is wanted. The slopes are
/// added to it.
#[diagnostic::on_unimplemented(
    note = "an evidence needs a proper prior and every constant, which a bare log density may lack; declare the priors with `Model::builder`, and give any likelihood to `BlackBox::new`"
)]
pub trait Joint: Sync {
    /// The length of θ.
    fn dimension(&self) -> usize;

    /// Overwrites `theta` with a draw from the prior.
    fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]);

    /// ln p(θ), with any Jacobian.
    fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64;

    /// ln p(y | θ). NaN counts as -∞.
    fn log_likelihood(&self, theta: &[f64], gradient: &mut [f64]) -> f64;

    /// Whether both can give their gradients.
    fn has_gradient(&self) -> bool {
        false
    }

    /// Checks what can be checked of the constants. By default, that the prior's density integrates to 1 and is that
    /// of its draws.
    ///
    /// # Errors
    /// [`EvidenceError::Undefined`], with the cause.
    fn check(&self) -> Result<(), EvidenceError> {
        let (mut rng, size) = (Stream::new(0, 0), self.dimension());
        let mut draws = vec![0.0; CHECKED_DRAWS * size];
        (draws.chunks_exact_mut(size.max(1))).for_each(|theta| self.draw_prior(&mut rng, theta));
        let draws = Array2::from_shape_fn((CHECKED_DRAWS, size), |(i, j)| draws[i * size + j]);
        let found = Bridge::new(0).estimate(&|theta| self.log_prior(theta, &mut []), &[draws]);
        let cause = match found {
            Err(_) => "the prior's draws are not finite, do not vary, or have no density".into(),
            Ok(mass) if mass.doubts.iter().any(|doubt| doubt.concerns_posterior()) => {
                "the prior's draws do not follow its density".into()
            }
            Ok(mass) if mass.doubts.is_empty() && mass.log_evidence.abs() > 6.0 * mass.error => {
                format!(
                    "the prior's density lacks a constant: the logarithm of its integral is {mass}"
                )
            }
            Ok(_) => return Ok(()),
        };
        Err(EvidenceError::Undefined(cause))
    }
}

impl<'a> Model<'a, Declared<'a>> {
    /// What `part` returns at the values of `free`. Its slopes, and `jacobian` times the Jacobian's, go to `gradient`.
    fn part(
        &self,
        free: &[f64],
        jacobian: f64,
        gradient: &mut [f64],
        part: impl FnOnce(&[f64], &mut [f64]) -> f64,
    ) -> f64 {
        let parameters = self.parameters();
        parameters.with_values(free, |values| {
            if gradient.is_empty() {
                return part(values, &mut []);
            }
            with_scratch(values.len(), |slopes| {
                let value = part(values, slopes);
                parameters.add_pulled_back(free, values, slopes, jacobian, gradient);
                value
            })
        })
    }
}

impl<'a> Joint for Model<'a, Declared<'a>> {
    fn dimension(&self) -> usize {
        self.parameters().dimension()
    }

    fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]) {
        let (parameters, mut values) = (self.parameters(), Vec::new());
        let drawn = self.target().draw_priors(rng, &mut values).ok();
        values.truncate(parameters.value_count());
        // A draw that rounds to the edge of its support has no coordinates, and gets no weight.
        match drawn.and_then(|()| parameters.unconstrain(&values).ok()) {
            Some(free) => theta.copy_from_slice(&free),
            None => theta.fill(f64::NAN),
        }
    }

    fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let prior =
            |values: &[f64], slopes: &mut [f64]| self.target().prior_and_gradient(values, slopes);
        self.part(theta, 1.0, gradient, prior) + self.parameters().log_jacobian(theta)
    }

    fn log_likelihood(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.part(theta, 0.0, gradient, |values, slopes| {
            self.target().rest_and_gradient(values, slopes)
        })
    }

    fn has_gradient(&self) -> bool {
        true
    }

    fn check(&self) -> Result<(), EvidenceError> {
        self.target()
            .check_whole()
            .map_err(EvidenceError::Undefined)
    }
}

/// A declared model whose author vouches that its [added](crate::Builder::add) terms are log likelihoods with all
/// their constants, as a hidden Markov model's is. Without that, such a model's evidence is refused.
#[derive(Clone, Copy)]
pub struct Vouched<'m, 'a>(pub &'m Model<'a, Declared<'a>>);

impl Joint for Vouched<'_, '_> {
    fn dimension(&self) -> usize {
        Joint::dimension(self.0)
    }

    fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]) {
        self.0.draw_prior(rng, theta);
    }

    fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.0.log_prior(theta, gradient)
    }

    fn log_likelihood(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        Joint::log_likelihood(self.0, theta, gradient)
    }

    fn has_gradient(&self) -> bool {
        true
    }

    fn check(&self) -> Result<(), EvidenceError> {
        let proper = self.0.target().check_proper();
        proper.map_err(|cause| EvidenceError::Undefined(cause.to_string()))
    }
}

type Likelihood<'m> = Box<dyn Fn(&[f64]) -> f64 + Sync + 'm>;

/// Declared priors, and a log likelihood that is any function of plain numbers, such as a call of a simulator.
/// [`Smc`](crate::Smc) has an example, and `inference::fit` takes it too.
///
/// The function must give the same value for the same numbers. Any constant that it drops is missing from the evidence.
pub struct BlackBox<'m, 'a> {
    prior: &'m Model<'a, Declared<'a>>,
    log_likelihood: Likelihood<'m>,
}

impl<'m, 'a> BlackBox<'m, 'a> {
    /// Adds `log_likelihood`, a function of the constrained values, to the priors and any observations of `prior`.
    pub fn new(
        prior: &'m Model<'a, Declared<'a>>,
        log_likelihood: impl Fn(&[f64]) -> f64 + Sync + 'm,
    ) -> Self {
        Self {
            prior,
            log_likelihood: Box::new(log_likelihood),
        }
    }

    /// The model that names and constrains the parameters.
    pub fn prior(&self) -> &'m Model<'a, Declared<'a>> {
        self.prior
    }
}

impl Joint for BlackBox<'_, '_> {
    fn dimension(&self) -> usize {
        Joint::dimension(self.prior)
    }

    fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]) {
        self.prior.draw_prior(rng, theta);
    }

    fn log_prior(&self, theta: &[f64], _: &mut [f64]) -> f64 {
        self.prior.log_prior(theta, &mut [])
    }

    fn log_likelihood(&self, theta: &[f64], _: &mut [f64]) -> f64 {
        let (parameters, declared) = (self.prior.parameters(), self.prior.target());
        let width = self.prior.names().len();
        // The handle of a transformed quantity points past the parameters.
        with_scratch(width, |values| {
            self.prior.record(theta, values);
            let rows = declared.rest_and_gradient(&values[..parameters.value_count()], &mut []);
            rows + (self.log_likelihood)(values)
        })
    }

    fn check(&self) -> Result<(), EvidenceError> {
        self.prior.check()
    }
}

/// The posterior over the free coordinates. A likelihood of NaN, as from a simulator that failed, rejects.
impl LogDensity for BlackBox<'_, '_> {
    fn log_density(&self, theta: &[f64]) -> f64 {
        let prior = Joint::log_prior(self, theta, &mut []);
        if prior == f64::NEG_INFINITY {
            return prior;
        }
        prior + Joint::log_likelihood(self, theta, &mut [])
    }

    fn dimension(&self) -> Option<usize> {
        Some(Joint::dimension(self))
    }
}
