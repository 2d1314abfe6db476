//! A model that is declared by its priors and observations.

mod builder;
mod generative;
mod pooling;
mod simulate;
mod subset;
mod survey;

use std::ops::Range;
use std::sync::Arc;

use autodiff::laws::Law;
use autodiff::{Array, Dual, Inputs, Selection, Value, contribute, differentiate, settle};
use mc_core::memory::Pages;
use mc_core::{Batch, Gradient, Hierarchy, LogDensity, Potential, with_scratch};

use crate::Parameters;
pub use builder::{Builder, ModelError};
pub use subset::{Column, Datum, Subset};

/// Laws are lent to a visitor, so that closures of all kinds share one type and nothing is allocated.
type Visit<'v> = &'v mut dyn FnMut(&dyn Law);
type Prior<'a> = Box<dyn Fn(&[Dual], Visit<'_>) + Send + Sync + 'a>;
type Likelihood<'a> = Box<dyn Fn(&[Dual], &Subset<'_>, Visit<'_>) + Send + Sync + 'a>;
type Term<'a> = Box<dyn Fn(&[Dual]) -> Dual + Send + Sync + 'a>;

/// What `work` returns for the law that `lend` lends.
#[inline(always)]
fn with_law<R>(lend: impl FnOnce(Visit<'_>), mut work: impl FnMut(&dyn Law) -> R) -> R {
    let mut result = None;
    lend(&mut |law| result = Some(work(law)));
    result.expect("every declaration lends one law")
}

/// One declared parameter.
struct Block<'a> {
    name: String,
    is_vector: bool,
    values: Range<usize>,
    prior: Prior<'a>,
    /// Whether its prior has a location and a scale, and the scale depends on other parameters.
    pooled: bool,
}

impl Block<'_> {
    /// Lends `work` its prior, given the earlier of the values `x`.
    #[inline]
    fn with_prior<R>(&self, x: &[Dual], work: impl FnMut(&dyn Law) -> R) -> R {
        with_law(|visit| (self.prior)(&x[..self.values.start], visit), work)
    }
}

type Compute<'a> = Arc<dyn Fn(&[Dual]) -> Array + Send + Sync + 'a>;

#[derive(Clone)]
struct Transformed<'a> {
    name: String,
    length: usize,
    compute: Compute<'a>,
}

struct Observation<'a> {
    name: String,
    data: Pages,
    width: usize,
    /// Its place among the rows of all observations.
    rows: Range<usize>,
    law: Likelihood<'a>,
    /// The rows that are taken at once.
    block: usize,
}

impl Observation<'_> {
    /// Lends `work` the law and the data of some of its own `rows`.
    #[inline(always)]
    fn with_rows<R>(
        &self,
        x: &[Dual],
        rows: Selection<'_>,
        checks: bool,
        mut work: impl FnMut(&dyn Law, Value) -> R,
    ) -> R {
        let width = self.width;
        let data = match &rows {
            Selection::Range(range) => self.data[range.start * width..range.end * width].into(),
            _ if width == 1 => rows.of_data(&self.data),
            _ => Array::from_fn(rows.len() * width, |k| {
                self.data[rows.row(k / width) * width + k % width].into()
            }),
        };
        let subset = Subset {
            rows,
            all: self.rows.len(),
            checks,
        };
        with_law(
            |visit| (self.law)(x, &subset, visit),
            |law| work(law, data.into()),
        )
    }

    /// Its own numbers of those of `rows` that it has, block by block.
    fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let [first, end] = [rows.start, rows.end]
            .map(|row| row.clamp(self.rows.start, self.rows.end) - self.rows.start);
        let from = move |start: usize| {
            (start < end).then(|| start..end.min(start.saturating_add(self.block)))
        };
        std::iter::successors(from(first), move |block| from(block.end))
    }
}

/// The target of a model from [`Model::builder`](crate::Model::builder), over the constrained values. Its rows are
/// those of each observation in turn.
#[derive(Default)]
pub struct Declared<'a> {
    parameters: Parameters,
    blocks: Vec<Block<'a>>,
    transformed: Vec<Transformed<'a>>,
    observations: Vec<Observation<'a>>,
    terms: Vec<(String, Term<'a>)>,
    /// The work for one row, and that which any set of rows takes besides, in numbers on the tape.
    row_work: usize,
    fixed_work: usize,
}

impl Declared<'_> {
    fn row_count(&self) -> usize {
        self.observations.last().map_or(0, |last| last.rows.end)
    }

    /// Appends the transformed quantities to the parameters `x`.
    #[inline]
    fn extend(&self, x: &mut Inputs) {
        for transformed in &self.transformed {
            let computed = (transformed.compute)(x);
            x.replace(x.len(), computed.slice(0..transformed.length));
        }
    }

    // The next four contribute `sign` times their terms to the function under way, which must return their values.

    fn log_prior(&self, x: &[Dual], sign: f64) -> f64 {
        let term = |block: &Block<'_>| block.with_prior(x, |law| law.contribute(block.of(x), sign));
        self.blocks.iter().map(term).sum()
    }

    fn added(&self, x: &[Dual], sign: f64) -> f64 {
        self.terms
            .iter()
            .map(|(_, term)| contribute(term(x), sign))
            .sum()
    }

    fn log_likelihood(&self, x: &[Dual], rows: Range<usize>, sign: f64) -> f64 {
        let mut sum = 0.0;
        for observation in &self.observations {
            let term = |block| {
                observation.with_rows(x, Selection::Range(block), false, |law, data| {
                    law.contribute(data, sign)
                })
            };
            let own = &observation.rows;
            if (1..=observation.block).contains(&own.len())
                && rows.start <= own.start
                && own.end <= rows.end
            {
                sum += term(0..own.len());
                continue;
            }
            for block in observation.blocks(rows.clone()) {
                sum += settle(|| term(block).into());
            }
        }
        sum
    }

    /// It first appends the transformed quantities to `x`.
    #[inline(always)]
    fn beyond_priors(&self, x: &mut Inputs, sign: f64) -> f64 {
        self.extend(x);
        self.added(x, sign) + self.log_likelihood(x, 0..self.row_count(), sign)
    }

    /// Adds `sign` times the log density's gradient to `slopes`, and returns that times its value.
    fn add_signed(&self, values: &[f64], slopes: &mut [f64], sign: f64) -> f64 {
        differentiate(values, slopes, |x| {
            (self.log_prior(x, sign) + self.beyond_priors(x, sign)).into()
        })
    }
}

impl LogDensity for Declared<'_> {
    fn log_density(&self, values: &[f64]) -> f64 {
        self.add_signed(values, &mut [], 1.0)
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.parameters.value_count())
    }
}

impl Gradient for Declared<'_> {
    fn log_density_and_gradient(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        self.add_signed(values, gradient, 1.0)
    }

    fn potential(&self) -> Option<&dyn Potential> {
        Some(self)
    }

    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        self.blocks.iter().any(|block| block.pooled).then_some(self)
    }
}

thread_local! {
    static OWN_ROWS: std::cell::Cell<Vec<usize>> = const { std::cell::Cell::new(Vec::new()) };
}

impl Potential for Declared<'_> {
    fn dimension(&self) -> usize {
        self.parameters.value_count()
    }

    fn rows(&self) -> usize {
        self.row_count()
    }

    fn add_prior(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        differentiate(values, gradient, |x| {
            if !self.terms.is_empty() {
                self.extend(x);
            }
            (self.log_prior(x, -1.0) + self.added(x, -1.0)).into()
        })
    }

    fn add_whole(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_signed(values, gradient, -1.0)
    }

    fn add_row(&self, values: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        let mut value = f64::NAN;
        differentiate(values, gradient, |x| {
            self.extend(x);
            let Some(own) = self
                .observations
                .iter()
                .find(|observation| observation.rows.contains(&row))
            else {
                return value.into();
            };
            let row = row - own.rows.start;
            let term = -own.with_rows(x, Selection::Range(row..row + 1), false, |law, data| {
                law.total(data)
            });
            value = term.value();
            weight * term
        });
        value
    }

    fn add_batch(&self, values: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        self.add_batch_and_values(values, batch, gradient);
    }

    fn add_batch_and_values(&self, values: &[f64], batch: Batch<'_>, gradient: &mut [f64]) -> f64 {
        let mut rows = OWN_ROWS.take();
        let value = differentiate(values, gradient, |x| {
            self.extend(x);
            let mut sum = 0.0;
            for observation in &self.observations {
                with_scratch(batch.rows.len(), |weights| {
                    rows.clear();
                    for (row, weight) in batch
                        .rows
                        .iter()
                        .zip(batch.weights)
                        .filter(|(row, _)| observation.rows.contains(row))
                    {
                        weights[rows.len()] = -weight;
                        rows.push(row - observation.rows.start);
                    }
                    for (rows, weights) in rows
                        .chunks(observation.block)
                        .zip(weights.chunks(observation.block))
                    {
                        let weighted = |law: &dyn Law, data| {
                            law.terms(data)
                                .spread(rows.len())
                                .dot(&weights[..rows.len()])
                        };
                        sum += settle(|| {
                            observation.with_rows(x, Selection::Listed(rows), false, weighted)
                        });
                    }
                });
            }
            sum.into()
        });
        OWN_ROWS.set(rows);
        value
    }

    fn add_range(&self, values: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        differentiate(values, gradient, |x| {
            self.extend(x);
            self.log_likelihood(x, rows, -1.0).into()
        })
    }

    fn range_value(&self, values: &[f64], rows: Range<usize>) -> f64 {
        self.add_range(values, rows, &mut [])
    }

    fn log_likelihoods(&self, values: &[f64], first: usize, out: &mut [f64]) {
        autodiff::evaluate(values, |x| {
            self.extend(x);
            for observation in &self.observations {
                for block in observation.blocks(first..first + out.len()) {
                    let out =
                        &mut out[observation.rows.start + block.start - first..][..block.len()];
                    settle(|| {
                        observation.with_rows(x, Selection::Range(block), false, |law, data| {
                            law.terms(data).spread(out.len()).write(out)
                        });
                        0.0.into()
                    });
                }
            }
        });
    }

    fn generative(&self) -> Option<&dyn mc_core::Generative> {
        Some(self)
    }

    fn bulk_cost(&self) -> Option<usize> {
        Some(self.row_work)
    }

    fn ranges_are_separate(&self) -> bool {
        self.fixed_work < survey::MOST_FIXED_WORK
    }
}
