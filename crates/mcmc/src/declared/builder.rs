//! Declaring a model by its priors and observations.

use autodiff::laws::{Law, Support};
use autodiff::{Array, Dual, Value};

use super::{Block, Datum, Declared, Observation, Prior, Subset, Transformed, survey};
use crate::{Constraint, Model, ParameterError, Parameters, Scalar, Vector};

pub(super) const MOVING_BOUNDS: &str = "the bounds of its prior are not the same two numbers throughout; declare a share from 0 to 1, and stretch that";

/// Why a model cannot be built or simulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A name or a length makes no sense.
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    /// A prior, an observation or another term is at fault.
    #[error("{place}: {reason}")]
    Invalid {
        /// The parameter, or the data and their row, counted from 1.
        place: String,
        /// What is wrong there.
        reason: String,
    },
}

/// Collects priors and observations, in the order in which the data could be simulated. See [`Model::builder`].
///
/// Each closure is given the values so far as `x`, and `x[handle]` picks a parameter from them. Nothing is checked
/// until [`build`](Self::build).
#[derive(Default)]
pub struct Builder<'a> {
    /// Names and lengths. The constraints are known only once the priors have been evaluated.
    places: Parameters,
    declared: Declared<'a>,
    late: Option<String>,
}

impl<'a> Model<'a, Declared<'a>> {
    /// Begins a model that is declared by its priors and observations. The library then chooses the constraints,
    /// takes the derivatives, works in blocks of rows, chooses how far to centre, and can simulate.
    ///
    /// ```
    /// use mcmc::laws::{half_cauchy, normal};
    /// use mcmc::{Model, Settings};
    ///
    /// // Eight schools, written as it is thought of.
    /// let effects = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    /// let errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    /// let mut model = Model::builder();
    /// let mu = model.scalar("mu", normal(0.0, 5.0));
    /// let tau = model.scalar("tau", half_cauchy(5.0));
    /// let theta = model.vector_given("theta", 8, move |x| normal(x[mu], x[tau]));
    /// model.observe("effect", &effects, move |x, rows| normal(rows.of(&x[theta]), rows.of(&errors)));
    /// let draws = model.build()?.sample(Settings::new(1))?;
    /// assert!((draws.pooled("tau").unwrap().mean().unwrap() - 3.6).abs() < 0.3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder() -> Builder<'a> {
        Builder::default()
    }
}

/// The prior that lends `law` in any computation, with its arrays made anew there.
fn fixed<'a>(mut law: impl Law + Clone + Send + Sync + 'a) -> Prior<'a> {
    let mut saved = Vec::new();
    law.arrays(&mut |array| saved.push(array.iter().map(Dual::value).collect::<Vec<_>>()));
    if saved.is_empty() {
        return Box::new(move |_, visit| visit(&law));
    }
    Box::new(move |_, visit| {
        let (mut law, mut saved) = (law.clone(), saved.iter());
        law.arrays(&mut |array| *array = saved.next().map_or(*array, Array::from));
        visit(&law);
    })
}

impl<'a> Builder<'a> {
    /// Declares one number with this prior.
    pub fn scalar(&mut self, name: &str, prior: impl Law + Clone + Send + Sync + 'a) -> Scalar {
        self.push(name, None, fixed(prior));
        self.places.scalar(name, Constraint::Real)
    }

    /// Declares `length` numbers with this prior, named `name[1]`, `name[2]`, ...
    pub fn vector(
        &mut self,
        name: &str,
        length: usize,
        prior: impl Law + Clone + Send + Sync + 'a,
    ) -> Vector {
        self.push(name, Some(length), fixed(prior));
        self.places.vector(name, length, Constraint::Real)
    }

    /// Declares one number whose prior depends on earlier parameters.
    pub fn scalar_given<L: Law>(
        &mut self,
        name: &str,
        prior: impl Fn(&[Dual]) -> L + Send + Sync + 'a,
    ) -> Scalar {
        self.push(name, None, Box::new(move |x, visit| visit(&prior(x))));
        self.places.scalar(name, Constraint::Real)
    }

    /// Declares `length` numbers whose prior depends on earlier parameters.
    pub fn vector_given<L: Law>(
        &mut self,
        name: &str,
        length: usize,
        prior: impl Fn(&[Dual]) -> L + Send + Sync + 'a,
    ) -> Vector {
        self.push(
            name,
            Some(length),
            Box::new(move |x, visit| visit(&prior(x))),
        );
        self.places.vector(name, length, Constraint::Real)
    }

    fn push(&mut self, name: &str, length: Option<usize>, prior: Prior<'a>) {
        if !self.declared.transformed.is_empty() {
            self.late.get_or_insert(name.into());
        }
        let first = self.places.value_count();
        let values = first..first.saturating_add(length.unwrap_or(1));
        self.declared.blocks.push(Block {
            name: name.into(),
            is_vector: length.is_some(),
            values,
            prior,
            pooled: false,
        });
    }

    /// Names `length` numbers that are computed from the parameters once for all rows, such as the states of a
    /// recursion. They are recorded with the draws. Declare every parameter first.
    pub fn transformed<A: Into<Array>>(
        &mut self,
        name: &str,
        length: usize,
        compute: impl Fn(&[Dual]) -> A + Send + Sync + 'a,
    ) -> Vector {
        let compute = std::sync::Arc::new(move |x: &[Dual]| compute(x).into());
        self.declared.transformed.push(Transformed {
            name: name.into(),
            length,
            compute,
        });
        self.places.vector(name, length, Constraint::Real)
    }

    /// Declares `data` with a number in each row. `law(x, rows)` is the law of some of those rows, and
    /// [`rows.of`](Subset::of) cuts any column down to them.
    pub fn observe<L: Law>(
        &mut self,
        name: &str,
        data: impl IntoIterator<Item: Datum>,
        law: impl Fn(&[Dual], &Subset<'_>) -> L + Send + Sync + 'a,
    ) {
        self.observe_vectors(name, data, 1, law);
    }

    /// As [`observe`](Self::observe), for `data` with `width` numbers in each row, end to end, and a law of such
    /// vectors. A whole series under one multivariate law is a single row.
    pub fn observe_vectors<L: Law>(
        &mut self,
        name: &str,
        data: impl IntoIterator<Item: Datum>,
        width: usize,
        law: impl Fn(&[Dual], &Subset<'_>) -> L + Send + Sync + 'a,
    ) {
        let data = data.into_iter().map(Datum::number).collect();
        self.observe_boxed(
            name,
            data,
            width,
            Box::new(move |x, rows, visit| visit(&law(x, rows))),
        );
    }

    fn observe_boxed(
        &mut self,
        name: &str,
        numbers: Vec<f64>,
        width: usize,
        law: super::Likelihood<'a>,
    ) {
        let mut data =
            mc_core::memory::Pages::zeros(numbers.len()).expect("the data must fit in memory");
        data.copy_from_slice(&numbers);
        let first = self.declared.row_count();
        let rows = first..first + data.len().checked_div(width).unwrap_or(0);
        self.declared.observations.push(Observation {
            name: name.into(),
            data,
            width,
            rows,
            law,
            block: usize::MAX,
        });
    }

    /// Adds any `term` to the log density, such as the likelihood of a hidden Markov model. It has no rows, and a
    /// model with one cannot be simulated from its prior.
    pub fn add(&mut self, name: &str, term: impl Fn(&[Dual]) -> Dual + Send + Sync + 'a) {
        self.declared.terms.push((name.into(), Box::new(term)));
    }

    /// Evaluates everything at a few points, and makes the model.
    ///
    /// # Errors
    /// With the parameter, or the data and the row: if a name is repeated, data are not finite or lie outside their
    /// law's support, lengths differ, an index is out of range, or a prior is discrete or has bounds that move.
    ///
    /// # Panics
    /// If a closure does, as when a prior uses a parameter that is declared after it.
    pub fn build(self) -> Result<Model<'a, Declared<'a>>, ModelError> {
        let Self {
            places,
            mut declared,
            late,
        } = self;
        places.check()?;
        if let Some(name) = late {
            return Err(ParameterError::invalid(
                &name,
                "declare it before any transformed quantity",
            )
            .into());
        }
        let parameters = survey::settle(&mut declared)?;
        declared.parameters = parameters.clone();
        let transformed = declared.transformed.clone();
        let mut model = Model::new(parameters, declared)?;
        model.is_declared = true;
        for Transformed {
            name,
            length,
            compute,
        } in transformed
        {
            let fill =
                move |x: &[f64], out: &mut [f64]| autodiff::evaluate(x, |x| compute(x).write(out));
            model = model.derive_vector(&name, length, fill)?;
        }
        Ok(model)
    }
}

/// The constraint of `length` numbers under `law`, or why there is none.
pub(super) fn constraint_of(law: &dyn Law, length: usize) -> Result<Constraint, String> {
    let (support, width) = (law.support(), law.width());
    let is_single = matches!(support, Support::Simplex | Support::CorrelationFactor);
    if (is_single && length != width) || !length.is_multiple_of(width) {
        return Err(format!(
            "it has {length} numbers, but its prior is a law of {width}"
        ));
    }
    match support {
        Support::Interval(f64::NEG_INFINITY, f64::INFINITY) => Ok(Constraint::Real),
        Support::Interval(0.0, f64::INFINITY) => Ok(Constraint::Positive),
        Support::Interval(low, high) => Ok(Constraint::Interval(low, high)),
        Support::Ordered(f64::NEG_INFINITY) => Ok(Constraint::Ordered),
        Support::Ordered(0.0) => Ok(Constraint::PositiveOrdered),
        Support::Simplex => Ok(Constraint::Simplex),
        Support::CorrelationFactor => Ok(Constraint::CorrelationFactor),
        Support::Discrete => Err("its prior is discrete, and gradients need a continuous one; sum it out, as `mixture` does".into()),
        Support::Moving | Support::Ordered(_) => Err(MOVING_BOUNDS.into()),
    }
}

impl Block<'_> {
    /// Its part of `x`.
    #[inline(always)]
    pub(super) fn of(&self, x: &[Dual]) -> Value {
        if self.is_vector {
            x[self.values.clone()].into()
        } else {
            x[self.values.start].into()
        }
    }
}
