//! A fit's draws, laid out to give any row's linear predictors and likelihood.

use std::collections::HashMap;

use formats::Table;
use mc_core::{Draws, Stream};
use models::{LogNormal, Observations};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use rayon::prelude::*;

use crate::encoding::Encoded;
use crate::model::SPARSE_RATIO;
use crate::predictive::Noise;
use crate::{Encoding, Error, Grouping};

/// About how many linear predictors a thread holds at once.
const BLOCK_CELLS: usize = 1 << 17;

/// Draws laid out for matrix products.
pub(crate) struct Posterior {
    intercept: bool,
    /// The linear predictors of a row, and the draws of each.
    shape: (usize, usize),
    /// A row for each term, holding all draws for each linear predictor in turn.
    coefficients: Array2<f64>,
    /// For each grouping, by level, term and draw. The last level is one that the fit never saw.
    effects: Vec<Array3<f64>>,
    pub(crate) noise: Noise,
}

fn refuse(cause: impl std::fmt::Display) -> Error {
    Error::Options(format!("cannot predict: {cause}"))
}

/// Draws by name. There may be too many names to search one by one.
struct Named<'a>(&'a Draws, HashMap<&'a str, usize>);

impl Named<'_> {
    fn pooled(&self, name: &str) -> Result<Vec<f64>, Error> {
        let column = |&place: &usize| {
            self.0
                .chains()
                .iter()
                .flat_map(|chain| chain.column(place))
                .copied()
                .collect()
        };
        let values: Option<Vec<f64>> = self.1.get(name).map(column);
        let values = values
            .filter(|values| !values.is_empty() && values.iter().all(|value| value.is_finite()));
        values.ok_or_else(|| refuse(format!("the draws of {name:?} are absent or not finite")))
    }
}

impl Posterior {
    pub(crate) fn new(encoding: &Encoding, draws: &Draws) -> Result<Self, Error> {
        if !encoding.is_coherent() {
            return Err(refuse("the model's description is damaged; fit it again"));
        }
        let named = Named(
            draws,
            draws.names().iter().map(String::as_str).zip(0..).collect(),
        );
        // The prior plays no part in a row's likelihood.
        let likelihood = encoding
            .family
            .rules()
            .likelihood(encoding.classes.len(), LogNormal::new(1.0, 1.0)?);
        let names = encoding.common_parameters();
        let count = named.pooled(&names[0])?.len();
        let mut raw = Array2::zeros((count, names.len()));
        for (name, mut column) in names.iter().zip(raw.columns_mut()) {
            column.assign(&ndarray::aview1(&named.pooled(name)?));
        }
        let cells = raw.as_slice_mut().expect("a new array is row-major");
        cells
            .chunks_exact_mut(names.len())
            .for_each(|draw| likelihood.unreport_all(draw));
        if !raw.iter().all(|value| value.is_finite()) {
            return Err(refuse("a draw of sigma or the dispersion is not positive"));
        }
        let (terms, predictors) = (encoding.terms(), encoding.linear_predictors());
        let coefficient =
            |(term, place): (usize, usize)| raw[[place % count, place / count * terms + term]];
        let effects = encoding
            .groups
            .iter()
            .zip(1..)
            .map(|(group, stream)| effects(group, &named, count, stream));
        Ok(Self {
            intercept: encoding.intercept,
            shape: (predictors, count),
            coefficients: Array2::from_shape_fn((terms, predictors * count), coefficient),
            effects: effects.collect::<Result<_, _>>()?,
            noise: Noise::new(
                likelihood,
                raw.slice(s![.., predictors * terms..]).t().to_owned(),
            ),
        })
    }

    /// The whole log likelihood of one observation of `row`, at each draw of its linear predictors `eta`.
    pub(crate) fn log_likelihoods(
        &self,
        eta: ArrayView2<'_, f64>,
        observed: &Observations,
        row: usize,
    ) -> Vec<f64> {
        let likelihood = &self.noise.likelihood;
        let (mut at, mut unused) = (Vec::new(), vec![0.0; eta.nrows() + likelihood.extras()]);
        let constant = observed.log_likelihood(likelihood, row, 0.0);
        let at_draw = |draw: usize| {
            self.noise.arguments(eta, draw, &mut at);
            constant
                - observed.trials(row) * likelihood.row(observed.responses[row], &at, &mut unused)
        };
        (0..eta.ncols()).map(at_draw).collect()
    }

    /// Calls `each` with every row's number and its linear predictors by draws. `None` is overflow.
    pub(crate) fn map_rows<T: Send>(
        &self,
        table: &Table,
        encoded: &Encoded<'_>,
        each: impl Fn(usize, ArrayView2<'_, f64>) -> Option<T> + Sync,
    ) -> Result<Vec<T>, Error> {
        let (terms, cells) = self.coefficients.dim();
        let block = (BLOCK_CELLS / cells).clamp(8, 64);
        let mut results: Vec<Option<T>> = (0..encoded.rows()).map(|_| None).collect();
        let blocks = results.par_chunks_mut(block).enumerate();
        blocks.for_each(|(index, results)| {
            let (first, rows) = (
                usize::from(self.intercept),
                (index * block..).take(results.len()),
            );
            let mut etas = Array2::zeros((results.len(), cells));
            if encoded.entries(index * block).count() * SPARSE_RATIO < terms {
                for (row, mut eta) in rows.zip(etas.rows_mut()) {
                    let constant = self.intercept.then_some((0, 1.0));
                    for (term, value) in encoded
                        .entries(row)
                        .map(|(place, value)| (first + place, value))
                        .chain(constant)
                    {
                        eta.scaled_add(value, &self.coefficients.row(term));
                    }
                }
            } else {
                let mut design = Array2::zeros((results.len(), terms));
                for (row, mut out) in rows.zip(design.rows_mut()) {
                    let out = out.as_slice_mut().expect("a new array is row-major");
                    out[..first].fill(1.0);
                    encoded.fill(row, &mut out[first..]);
                }
                general_mat_mul(1.0, &design, &self.coefficients, 0.0, &mut etas);
            }
            let rows = (index * block..).zip(etas.axis_iter_mut(Axis(0)));
            for ((row, mut eta), result) in rows.zip(results) {
                if let Some(offsets) = &encoded.observations.offsets {
                    eta += offsets[row];
                }
                for (effects, members) in self.effects.iter().zip(&encoded.groups) {
                    let own = effects.index_axis(Axis(0), members.levels[row] as usize);
                    for (draws, term) in own.outer_iter().zip(&members.terms) {
                        eta.scaled_add(term.as_ref().map_or(1.0, |values| values[row]), &draws);
                    }
                }
                if eta.fold(true, |finite, value| finite & value.is_finite()) {
                    let eta = eta.to_shape(self.shape).expect("the sizes agree");
                    *result = each(row, eta.view());
                }
            }
        });
        let problem = "the prediction overflows; check the row's values and their units";
        (results.into_iter().zip(encoded.kept.iter()))
            .map(|(result, row)| result.ok_or_else(|| Error::at(table, row, problem.into())))
            .collect()
    }
}

/// The `count` draws of the effects of `group`, and those of a fresh level from the fixed `stream`.
fn effects(
    group: &Grouping,
    named: &Named<'_>,
    count: usize,
    stream: u64,
) -> Result<Array3<f64>, Error> {
    let (levels, terms) = (group.levels.len(), group.terms.len());
    let mut effects = Array3::zeros((levels + 1, terms, count));
    for (level, term) in (0..levels).flat_map(|level| (0..terms).map(move |term| (level, term))) {
        let draws = named.pooled(&group.effect(term, level))?;
        effects
            .slice_mut(s![level, term, ..])
            .assign(&ndarray::aview1(&draws));
    }
    let sds = (0..terms)
        .map(|term| named.pooled(&group.sd(term)))
        .collect::<Result<Vec<_>, _>>()?;
    let correlations = group
        .pairs()
        .map(|pair| named.pooled(&group.correlation(pair)))
        .collect::<Result<Vec<_>, _>>()?;
    let (mut rng, mut matrix) = (Stream::new(0, stream), Array2::eye(terms));
    for draw in 0..count {
        for ((earlier, later), values) in group.pairs().zip(&correlations) {
            (matrix[[earlier, later]], matrix[[later, earlier]]) = (values[draw], values[draw]);
        }
        let normals = ndarray::Array1::from_shape_simple_fn(terms, || rng.normal());
        let fresh = mcmc::linalg::Cholesky::semidefinite(matrix.view(), 0.0)
            .lower()
            .dot(&normals);
        (0..terms).for_each(|term| effects[[levels, term, draw]] = sds[term][draw] * fresh[term]);
    }
    Ok(effects)
}
