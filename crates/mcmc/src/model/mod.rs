//! A log density over named, constrained parameters.

mod rows;

use std::collections::HashSet;

use mc_core::{
    Draws, Gradient, Hierarchy, Kernel, LogDensity, Recorder, Run, RunError, Settings, Start,
    Stream, WithGradient, with_scratch,
};

use crate::parameters::column_names;
use crate::{GradientError, ParameterError, Parameters, Tuner, check_gradient};
pub use rows::{Observed, Rows};

/// Random points at which a model's gradient is checked, and the most that are drawn to find them.
const CHECKED_POINTS: usize = 5;
const CHECK_ATTEMPTS: usize = 100;

type Derive<'a> = Box<dyn Fn(&[f64], &mut [f64]) + Send + Sync + 'a>;

/// [`Parameters`] joined to a log density over their constrained values.
///
/// The model is itself a target over the free coordinates, with the Jacobian added, so every
/// sampler runs on it. Its draws come back named and constrained.
///
/// ```
/// use mcmc::{Constraint, Model, Parameters};
///
/// // 7 heads and 3 tails under a flat prior: Beta(8, 4).
/// let mut parameters = Parameters::new();
/// let p = parameters.scalar("p", Constraint::Interval(0.0, 1.0));
/// let model = Model::with_gradient(parameters, |x, gradient| {
///     gradient[p] = 7.0 / x[p] - 3.0 / (1.0 - x[p]);
///     7.0 * x[p].ln() + 3.0 * (1.0 - x[p]).ln()
/// })?;
/// model.check_gradient(1)?;
/// let draws = model.sample(mc_core::Settings::new(1))?;
/// assert!((draws.pooled("p").unwrap().mean().unwrap() - 8.0 / 12.0).abs() < 0.02);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Model<'a, T: ?Sized> {
    parameters: Parameters,
    names: Vec<String>,
    /// The length of each derived quantity, and what computes it.
    derived: Vec<(usize, Derive<'a>)>,
    /// Whether the target knows these parameters, so that its hierarchy is over their free coordinates.
    pub(crate) is_declared: bool,
    // Last, so that a boxed model coerces to `Box<Model<dyn Gradient>>`.
    target: T,
}

impl<F: Fn(&[f64], &mut [f64]) -> f64> Model<'_, WithGradient<F>> {
    /// A model from a closure that returns the log density of the constrained values, and adds its
    /// gradient by those values to a buffer of zeros.
    ///
    /// # Errors
    /// As [`Model::new`].
    pub fn with_gradient(parameters: Parameters, log_density: F) -> Result<Self, ParameterError> {
        Self::new(parameters, mc_core::with_gradient(log_density))
    }
}

impl<'a, T: LogDensity> Model<'a, T> {
    /// A model from any target over the constrained values. Without a gradient, run it by
    /// [`sample_with`](Self::sample_with).
    ///
    /// # Errors
    /// As [`Parameters::check`], and if the target states another dimension.
    pub fn new(parameters: Parameters, target: T) -> Result<Self, ParameterError> {
        parameters.check()?;
        let expected = parameters.value_count();
        if let Some(found) = target.dimension().filter(|&found| found != expected) {
            return Err(ParameterError::Length { expected, found });
        }
        let names = parameters.names();
        Self {
            parameters,
            names,
            derived: Vec::new(),
            is_declared: false,
            target,
        }
        .with_distinct_names()
    }

    /// Records a function of the constrained values with each draw.
    ///
    /// # Errors
    /// If the name is taken.
    pub fn derive(
        self,
        name: &str,
        quantity: impl Fn(&[f64]) -> f64 + Send + Sync + 'a,
    ) -> Result<Self, ParameterError> {
        self.add(
            column_names(name, None),
            Box::new(move |x, out| out[0] = quantity(x)),
        )
    }

    /// Records the `length` numbers that `fill` writes, given the constrained values, as `name[1]`,
    /// `name[2]`, ... Any that it leaves are NaN.
    ///
    /// # Errors
    /// If the name is taken, or the length is above [`Parameters::MAX_VALUES`].
    pub fn derive_vector(
        self,
        name: &str,
        length: usize,
        fill: impl Fn(&[f64], &mut [f64]) + Send + Sync + 'a,
    ) -> Result<Self, ParameterError> {
        if length > Parameters::MAX_VALUES {
            let reason = format!("its length may be at most {}", Parameters::MAX_VALUES);
            return Err(ParameterError::invalid(name, reason));
        }
        self.add(column_names(name, Some(length)), Box::new(fill))
    }

    fn add(mut self, names: Vec<String>, fill: Derive<'a>) -> Result<Self, ParameterError> {
        self.derived.push((names.len(), fill));
        self.names.extend(names);
        self.with_distinct_names()
    }

    fn with_distinct_names(self) -> Result<Self, ParameterError> {
        let mut seen = HashSet::new();
        match self.names.iter().find(|name| !seen.insert(*name)) {
            Some(name) => Err(ParameterError::invalid(name, "the name is used twice")),
            None => Ok(self),
        }
    }
}

fn record(
    parameters: &Parameters,
    derived: &[(usize, Derive<'_>)],
    is_declared: bool,
    free: &[f64],
    out: &mut [f64],
) {
    let mut done = parameters.value_count();
    parameters.constrain(free, &mut out[..done]);
    for (length, fill) in derived {
        // The handle of a transformed quantity points past the parameters.
        let seen = if is_declared {
            done
        } else {
            parameters.value_count()
        };
        let (earlier, own) = out.split_at_mut(done);
        fill(&earlier[..seen], &mut own[..*length]);
        done += length;
    }
}

impl<T: ?Sized> Model<'_, T> {
    /// The parameters, whose [`start`](Parameters::start) takes constrained starting values.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    pub(crate) fn target(&self) -> &T {
        &self.target
    }

    /// The columns of the draws: the parameters, then the derived quantities.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The observer that names and constrains draws, for a [`Run`] that stops early or checkpoints.
    pub fn recorder(&self) -> Recorder<'_> {
        let (parameters, derived, is_declared) =
            (&self.parameters, &self.derived, self.is_declared);
        Recorder::derived(&self.names, move |free: &[f64], row| {
            record(parameters, derived, is_declared, free, row)
        })
    }

    /// Writes the quantity under each of the [`names`](Self::names), for the free coordinates `free`.
    ///
    /// # Panics
    /// If a slice is too short.
    pub fn record(&self, free: &[f64], out: &mut [f64]) {
        record(&self.parameters, &self.derived, self.is_declared, free, out);
    }

    /// Runs any `kernel` from `start`, which is in free coordinates.
    ///
    /// # Errors
    /// If the settings make no sense, or a chain cannot start or go on.
    pub fn sample_with<K>(
        &self,
        kernel: K,
        start: Start<'_>,
        settings: Settings,
    ) -> Result<Draws, RunError>
    where
        T: Sync,
        K: Kernel<Self, State = [f64]> + Clone + Send,
    {
        let mut run = Run::new(self, kernel, start, self.recorder(), settings)?;
        run.finish()?;
        run.into_draws()
    }
}

impl<T: Gradient + ?Sized> Model<'_, T> {
    /// Runs [`nuts`](crate::nuts) from dispersed starts, drawn again where the density is not finite.
    /// If a trajectory diverges, it runs again with shorter steps: see [`Tuner::RETRIES`].
    ///
    /// # Errors
    /// As [`sample_with`](Self::sample_with).
    pub fn sample(&self, settings: Settings) -> Result<Draws, RunError>
    where
        T: Sync,
    {
        let start = crate::dispersed_or_prior(self, self.parameters.dimension(), |rng| {
            let values = self.target.potential()?.generative()?.draw_prior(rng)?;
            self.parameters
                .unconstrain(values.get(..self.parameters.value_count())?)
                .ok()
        });
        let mut kernel = crate::nuts();
        let mut retries = Tuner::RETRIES.into_iter();
        loop {
            let mut run = Run::new(
                self,
                crate::Recentred::new(kernel.clone()),
                start.clone(),
                self.recorder(),
                settings,
            )?;
            let retry =
                |run: &Run<'_, _, _, _>| retries.len() > 0 && run.facts().sampling.divergences > 0;
            run.until(retry)?;
            if !retry(&run) {
                let mut draws = run.into_draws()?;
                draws.facts.diverged_runs = Tuner::RETRIES.len() - retries.len();
                return Ok(draws);
            }
            kernel.adaptation.acceptance = retries.next().unwrap_or(kernel.adaptation.acceptance);
            tracing::info!("a trajectory diverged; running again with shorter steps");
        }
    }

    /// Applies [`check_gradient`] at five dispersed points where the density is finite.
    ///
    /// # Errors
    /// If the gradient is wrong, naming the parameter, or if no point could be checked.
    pub fn check_gradient(&self, seed: u64) -> Result<(), GradientError> {
        let (mut rng, mut checked) = (Stream::new(seed, 0), 0);
        let mut free = vec![0.0; self.parameters.dimension()];
        for _ in 0..CHECK_ATTEMPTS {
            free.fill_with(|| rng.near_zero());
            match check_gradient(self, &free) {
                Ok(()) => checked += 1,
                Err(GradientError::NotFinite) => {}
                Err(error) => return Err(self.blame(error, &free)),
            }
            if checked == CHECKED_POINTS {
                break;
            }
        }
        match checked {
            0 => Err(GradientError::NotFinite),
            _ => Ok(()),
        }
    }

    /// A free coordinate may move several values, so the fault is sought again among the values.
    fn blame(&self, error: GradientError, free: &[f64]) -> GradientError {
        match self
            .parameters
            .with_values(free, |x| check_gradient(&self.target, x))
        {
            Err(direct @ GradientError::Wrong(_)) => direct.named(&self.names),
            _ => error.named(&self.parameters.free_names()),
        }
    }
}

impl<T: LogDensity + ?Sized> LogDensity for Model<'_, T> {
    fn log_density(&self, free: &[f64]) -> f64 {
        let parameters = &self.parameters;
        if free.len() != parameters.dimension() {
            return f64::NAN;
        }
        parameters.with_values(free, |x| self.target.log_density(x)) + parameters.log_jacobian(free)
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.parameters.dimension())
    }
}

impl<T: Gradient + ?Sized> Gradient for Model<'_, T> {
    fn log_density_and_gradient(&self, free: &[f64], gradient: &mut [f64]) -> f64 {
        let parameters = &self.parameters;
        if free.len() != parameters.dimension() || gradient.len() != free.len() {
            return f64::NAN;
        }
        let count = parameters.value_count();
        with_scratch(2 * count, |scratch| {
            let (values, slopes) = scratch.split_at_mut(count);
            parameters.constrain(free, values);
            let log_density = self.target.log_density_and_gradient(values, slopes);
            log_density + parameters.write_pulled_back(free, values, slopes, 1.0, gradient)
        })
    }

    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        self.target.hierarchy().filter(|_| self.is_declared)
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/models.md")]
struct Guide;
