//! A declared model as one that can be checked against its data and compared.

use std::ops::Range;

use autodiff::laws::{Law, Support};
use autodiff::{Selection, Value, evaluate, settle};
use mc_core::{Generative, Outcomes, Stream};

use super::survey::invalid;
use super::{Declared, ModelError};

/// Draws by which a prior is seen to be proper. An improper one fails at the first.
const TRIAL_DRAWS: usize = 4;

/// What is done with a block's law and data, given its places among the rows asked for and the numbers in a row.
type Work<'w> = dyn FnMut(&dyn Law, Value, Range<usize>, usize) + 'w;

impl Declared<'_> {
    /// Lends `work` the law and the data of each block of `rows`.
    fn each_block(&self, draw: &[f64], rows: &[usize], work: &mut Work<'_>) {
        evaluate(&draw[..self.parameters.value_count()], |x| {
            self.extend(x);
            for observation in &self.observations {
                let [mut first, end] = [observation.rows.start, observation.rows.end]
                    .map(|bound| rows.partition_point(|&row| row < bound));
                for block in rows[first..end].chunks(observation.block) {
                    let own = block.iter().map(|row| row - observation.rows.start);
                    let own: Vec<usize> = own.collect();
                    let selection = if own.windows(2).all(|pair| pair[1] == pair[0] + 1) {
                        Selection::Range(own[0]..own[0] + own.len())
                    } else {
                        Selection::Listed(&own)
                    };
                    settle(|| {
                        observation.with_rows(x, selection, false, |law, data| {
                            work(law, data, first..first + own.len(), observation.width);
                        });
                        0.0.into()
                    });
                    first += block.len();
                }
            }
        });
    }

    /// Checks that every prior can be drawn from, and has its constant.
    pub(crate) fn check_proper(&self) -> Result<(), ModelError> {
        let (mut rng, mut values) = (Stream::new(0, 0), Vec::new());
        (0..TRIAL_DRAWS).try_for_each(|_| self.draw_priors(&mut rng, &mut values))?;
        let lacking = evaluate(&values, |x| {
            self.blocks
                .iter()
                .find(|block| !block.with_prior(x, |law| law.has_constant()))
        });
        lacking.map_or(Ok(()), |block| {
            Err(invalid(block.place(None), "`ordered` has no constant for elements whose laws differ; declare the gaps instead"))
        })
    }

    /// The log prior, without any added term.
    pub(crate) fn prior_and_gradient(&self, values: &[f64], slopes: &mut [f64]) -> f64 {
        autodiff::differentiate(values, slopes, |x| self.log_prior(x, 1.0).into())
    }

    /// The log likelihood of all rows, and every added term.
    pub(crate) fn rest_and_gradient(&self, values: &[f64], slopes: &mut [f64]) -> f64 {
        autodiff::differentiate(values, slopes, |x| self.beyond_priors(x, 1.0).into())
    }
}

impl Generative for Declared<'_> {
    fn outcomes(&self, draw: &[f64]) -> Vec<Outcomes<'_>> {
        let observed = self.observations.iter().filter(|own| !own.rows.is_empty());
        let outcomes = observed.map(|own| {
            let mut is_discrete = false;
            self.each_block(draw, &[own.rows.start], &mut |law, _, _, _| {
                is_discrete = law.support() == Support::Discrete;
            });
            Outcomes {
                name: &own.name,
                rows: own.rows.clone(),
                values: &own.data,
                is_discrete,
            }
        });
        outcomes.collect()
    }

    fn log_likelihoods_of(&self, draw: &[f64], rows: &[usize], out: &mut [f64]) {
        self.each_block(draw, rows, &mut |law, data, places, _| {
            law.terms(data).spread(places.len()).write(&mut out[places]);
        });
    }

    fn replicate(&self, draw: &[f64], rows: &[usize], rng: &mut Stream, out: &mut Vec<f64>) {
        self.each_block(draw, rows, &mut |law, _, places, width| {
            let first = out.len();
            out.resize(first + places.len() * width, 0.0);
            law.draw(rng, &mut out[first..]);
        });
    }

    fn draw_prior(&self, rng: &mut Stream) -> Option<Vec<f64>> {
        let mut values = Vec::new();
        self.draw_priors(rng, &mut values).ok().map(|()| values)
    }

    fn check_whole(&self) -> Result<(), String> {
        self.check_proper().map_err(|error| error.to_string())?;
        self.other_term().map_or(Ok(()), |name| {
            Err(format!(
                "the added term {name:?} is no law, so it may lack its constants"
            ))
        })
    }

    fn other_term(&self) -> Option<&str> {
        self.terms.first().map(|term| term.0.as_str())
    }
}
