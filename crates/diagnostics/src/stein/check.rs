//! The Stein test as part of a verdict: which discrepancy to use, and what its result means.

use mc_core::{Draws, Gradient};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::{Error, Polynomial, Sample, Scale, Test, points::check_shapes};
use crate::{Problem, ProblemKind, printable};

/// The p-value at or below which the test fails a run.
const LEVEL: f64 = 0.01;
/// Beyond this many draws, the polynomial discrepancy spares the kernel's quadratic time.
const KERNEL_DRAWS: usize = 100_000;

/// How a [`Check`] is made.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Seeds the test's bootstrap.
    pub seed: u64,
    /// The kernel's scale, with a length for each parameter that moves if it is fixed.
    pub scale: Scale,
    /// The number of representative draws to pick by Stein thinning, if any.
    pub thin_to: Option<usize>,
}

impl Options {
    /// The standardised scale, and no thinning.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            scale: Scale::default(),
            thin_to: None,
        }
    }
}

/// Whether draws follow the target of their scores. Where a figure is absent, a note says why.
///
/// It leaves out constant parameters, allows for hard edges, and turns from the kernel discrepancy to
/// the polynomial one above 100,000 draws. A p-value of 0.01 or less is a [`problem`](Self::problem).
/// The [module's docs](super) have an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The kernel Stein discrepancy.
    pub ksd: Option<f64>,
    /// The p-value of its test.
    pub ksd_p_value: Option<f64>,
    /// What stands in for the kernel's discrepancy in a long run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polynomial_discrepancy: Option<f64>,
    /// The p-value of its test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub polynomial_p_value: Option<f64>,
    /// The draws that thinning picked, counted from 0 over the chains end to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thinned_rows: Option<Vec<usize>>,
    /// What was left out or changed, or why there is no test.
    #[serde(rename = "stein_notes")]
    pub notes: Vec<String>,
    /// The kernel discrepancy of the first 1, 2, ... draws.
    #[serde(skip)]
    pub trace: Vec<f64>,
}

impl Check {
    /// Checks `draws` against `target`, whose coordinates their columns must be.
    ///
    /// # Errors
    /// If the target has another dimension, or its log density or gradient is not finite at a draw.
    pub fn against(
        draws: &Draws,
        target: &(impl Gradient + Sync),
        seed: u64,
    ) -> Result<Self, Error> {
        let chains = draws.chains().iter();
        let scores = chains.map(|chain| super::scores(target, chain.view()));
        Self::new(draws, &named(draws.names(), scores), &Options::new(seed))
    }

    /// Checks `draws` against `scores`, which hold ∇ log π at each of them.
    ///
    /// # Errors
    /// If the scores are not finite or not shaped like the draws, or an option is out of range. What is
    /// wrong with the draws is for the verdict to say, and here gives only a note.
    pub fn new(draws: &Draws, scores: &Draws, options: &Options) -> Result<Self, Error> {
        check_shapes(draws, scores)?;
        let mut check = Self::default();
        if !draws.chains().iter().flatten().all(|x| x.is_finite()) {
            return Ok(check.without("a draw is not finite"));
        }
        // The other scores are those of the target given the constants.
        let (moving, constant): (Vec<_>, Vec<_>) = (0..draws.names().len()).partition(|&column| {
            let mut values = draws.chains().iter().flat_map(|chain| chain.column(column));
            let first = values.next();
            values.any(|value| Some(value) != first)
        });
        if moving.is_empty() {
            return Ok(check.without("no parameter moves"));
        }
        check.note_on(draws, &constant, "Constant parameters are left out");
        let draws = select(draws, &moving);
        let scores = select(scores, &moving);
        if draws.chains().iter().map(Array2::nrows).sum::<usize>() <= KERNEL_DRAWS {
            check.by_kernel(&draws, &scores, options)
        } else {
            check.by_polynomial(&draws, &scores, options)
        }
    }

    fn by_kernel(
        mut self,
        draws: &Draws,
        scores: &Draws,
        options: &Options,
    ) -> Result<Self, Error> {
        let sample = sample(draws, scores, options)?;
        self.thinned_rows = options
            .thin_to
            .map(|count| sample.thin(count))
            .transpose()?;
        let test;
        (self.trace, test) = sample.trace_and_test(options.seed);
        self.ksd = self.trace.last().copied();
        self.ksd_p_value = self.read(draws, test);
        Ok(self)
    }

    fn by_polynomial(
        mut self,
        draws: &Draws,
        scores: &Draws,
        options: &Options,
    ) -> Result<Self, Error> {
        if let Some(count) = options.thin_to {
            match sample(draws, scores, options) {
                Err(Error::TooManyDraws { limit, .. }) => {
                    self.notes
                        .push(format!("No thinning: it takes at most {limit} draws."));
                }
                sample => self.thinned_rows = Some(sample?.thin(count)?),
            }
        }
        let polynomial = match Polynomial::from_draws(draws, scores, options.scale.clone()) {
            Err(reason @ Error::TooManyParameters { .. }) => {
                return Ok(self.without(&format!(
                    "the kernel takes at most {KERNEL_DRAWS} draws, and {reason}"
                )));
            }
            polynomial if options.scale == Scale::Raw => polynomial?,
            polynomial => polynomial?.without_edges(),
        };
        self.notes.push(format!(
            "With over {KERNEL_DRAWS} draws the polynomial discrepancy replaces the kernel's. \
             It sees errors in means and covariances, and can miss errors of shape."
        ));
        self.polynomial_discrepancy = Some(polynomial.discrepancy());
        self.polynomial_p_value = self.read(draws, polynomial.test(options.seed));
        Ok(self)
    }

    /// The p-value, and notes on the rest.
    fn read(&mut self, draws: &Draws, test: Result<Test, Error>) -> Option<f64> {
        match &test {
            Ok(test) => self.note_on(
                draws,
                &test.edges,
                "Parameters that end at a hard edge are tested within it, so whether the edge belongs there is not checked",
            ),
            Err(reason) => *self = std::mem::take(self).without(&reason.to_string()),
        }
        test.ok().map(|test| test.p_value)
    }

    fn note_on(&mut self, draws: &Draws, columns: &[usize], note: &str) {
        if let Some(&first) = columns.first() {
            let name = printable(&draws.names()[first]);
            self.notes
                .push(format!("{note} ({}, starting with {name}).", columns.len()));
        }
    }

    fn without(mut self, reason: &str) -> Self {
        self.notes.push(format!("No Stein test: {reason}."));
        self
    }

    /// The p-value of whichever test was made.
    pub fn p_value(&self) -> Option<f64> {
        self.ksd_p_value.or(self.polynomial_p_value)
    }

    /// A `bias`, if the test rejects the draws.
    pub fn problem(&self) -> Option<Problem> {
        let p_value = self.p_value().filter(|&p_value| p_value <= LEVEL)?;
        Some(Problem {
            kind: ProblemKind::Bias,
            message: format!(
                "The Stein test finds that the draws do not follow the target of these scores \
                 (p = {p_value:.4}). Drop any burn-in, check that the scores are gradients of the \
                 log density on the draws' scale, and take smaller steps or use an exact sampler. \
                 If a bound ties parameters together, as on a simplex, give both unconstrained."
            ),
            parameters: Vec::new(),
        })
    }
}

/// The raw scale is for comparing with other software, so it keeps the draws as they are.
fn sample(draws: &Draws, scores: &Draws, options: &Options) -> Result<Sample, Error> {
    let sample = Sample::from_draws(draws, scores, options.scale.clone())?;
    Ok(match options.scale {
        Scale::Raw => sample,
        _ => sample.without_edges(),
    })
}

fn select(draws: &Draws, columns: &[usize]) -> Draws {
    let names: Vec<_> = columns
        .iter()
        .map(|&column| draws.names()[column].clone())
        .collect();
    let chains = draws.chains().iter();
    named(&names, chains.map(|chain| chain.select(Axis(1), columns)))
}

fn named(names: &[String], chains: impl Iterator<Item = Array2<f64>>) -> Draws {
    Draws::new(names, chains.collect()).expect("the names and the shapes are those of other draws")
}
