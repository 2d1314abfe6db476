//! Numeric predictors, orthogonalised and scaled so that neither their skew nor their overlap narrows the prior.
//!
//! Each number is replaced by what the intercept, the categories and the earlier numbers leave of it. So adding an
//! earlier column to it, as centring a power or an interaction does, changes nothing. Outlying rows count for less,
//! so the spread of that remainder is the spread of the bulk.

use mcmc::linalg::Cholesky;
use models::{Basis, Glm};
use ndarray::{Array1, Array2, Axis, s};

use super::sample::Sample;
use crate::checks::DEPENDENT;

/// A value counts as if it lay no more than this many robust sds from the median.
const CLIP: f64 = 3.0;
/// The sd of a normal law over its median absolute deviation.
const SD_OVER_MAD: f64 = 1.4826;
/// With more numbers than this, mixing them would cost as much as a pass over the rows.
const MOST_MIXED: usize = 1000;

/// The median of values that each have a weight.
fn median(mut pairs: Vec<(f64, f64)>) -> Option<f64> {
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = 0.5 * pairs.iter().map(|pair| pair.1).sum::<f64>();
    let middle = pairs.into_iter().find(|pair| {
        left -= pair.1;
        left <= 0.0
    });
    middle.map(|pair| pair.0)
}

/// Where the bulk of a column lies.
pub(crate) struct Bulk {
    pub(crate) centre: f64,
    /// The robust sd of the values that are not the centre.
    pub(crate) spread: f64,
    /// What a root mean square over all rows must be multiplied by to tell the size of those values.
    sparsity: f64,
}

impl Bulk {
    pub(crate) fn of(values: &[f64], weights: &[f64], centred: bool) -> Self {
        let pairs = || values.iter().copied().zip(weights.iter().copied());
        let centre = median(pairs().collect()).filter(|_| centred).unwrap_or(0.0);
        let others: Vec<_> = pairs()
            .filter(|pair| pair.0 != centre)
            .map(|(value, weight)| ((value - centre).abs(), weight))
            .collect();
        let share = others.iter().map(|pair| pair.1).sum::<f64>() / weights.iter().sum::<f64>();
        Self {
            centre,
            spread: median(others).map_or(1.0, |deviation| SD_OVER_MAD * deviation),
            sparsity: if share > 0.0 {
                (2.0 * share).min(1.0).sqrt().recip()
            } else {
                1.0
            },
        }
    }
}

/// The basis of the prior, and the spread by which to divide the prior sd at each of the places `numbers`.
pub(super) fn orthogonalise(
    model: &Glm,
    sample: &Sample,
    numbers: &[usize],
    intercept: bool,
) -> (Basis, Vec<f64>) {
    let (rows, terms) = (&sample.rows, model.scaling().dimension());
    let own_weights: Vec<f64> = rows
        .iter()
        .map(|&row| model.observations().weight(row))
        .collect();
    // Scaled rows are in the response's unit, and the prior's sd is in that unit already.
    let unit = model.scaling().unit();
    let column = |&place: &usize| {
        Vec::from_iter(
            model
                .scaled()
                .column(place, rows)
                .into_iter()
                .map(|value| value / unit),
        )
    };
    let columns = Vec::from_iter(numbers.iter().map(column));
    let bulks: Vec<Bulk> = columns
        .iter()
        .map(|values| Bulk::of(values, &own_weights, intercept))
        .collect();
    if numbers.len() > MOST_MIXED || own_weights.iter().sum::<f64>() <= terms as f64 {
        return (
            Basis::Scaled,
            bulks.iter().map(|bulk| bulk.spread).collect(),
        );
    }
    let weight = |index: usize| {
        let distances = columns
            .iter()
            .zip(&bulks)
            .map(|(values, bulk)| (values[index] - bulk.centre).abs() / bulk.spread);
        own_weights[index] * (CLIP / distances.fold(CLIP, f64::max)).powi(2)
    };
    let mut weights = Array1::from_shape_fn(rows.len(), weight);
    weights /= weights.sum();

    let others: Vec<usize> = (0..terms)
        .filter(|place| numbers.binary_search(place).is_err())
        .collect();
    let (order, split) = ([&others, numbers].concat(), others.len());
    let centred = model.scaling().recentred(
        numbers
            .iter()
            .copied()
            .zip(bulks.iter().map(|bulk| bulk.centre)),
    );
    let gram = model.design().scaled(&centred).gram(rows, weights.view()) / (unit * unit);
    let gram = gram.select(Axis(0), &order).select(Axis(1), &order);
    let whole = Cholesky::semidefinite(gram.view(), DEPENDENT);
    let of_others = Cholesky::semidefinite(gram.slice(s![..split, ..split]), DEPENDENT);
    let lower = whole.lower().slice(s![split.., split..]);

    let mut mixing = Array2::zeros((numbers.len(), terms));
    for (k, mut row) in mixing.rows_mut().into_iter().enumerate() {
        let shares = of_others.solve(gram.slice(s![split + k, ..split]));
        others
            .iter()
            .zip(shares)
            .for_each(|(&place, share)| row[place] = share);
        row[0] += bulks[k].centre;
        for j in (0..k).filter(|&j| lower[[j, j]] > 0.0) {
            row[numbers[j]] = lower[[k, j]] / lower[[j, j]];
        }
        row[numbers[k]] = 1.0;
    }
    // A column of which the others leave nothing keeps its own spread.
    let spread = |(k, bulk): (usize, &Bulk)| {
        if lower[[k, k]] > 0.0 {
            lower[[k, k]] * bulk.sparsity
        } else {
            bulk.spread
        }
    };
    let spreads = bulks.iter().enumerate().map(spread).collect();
    (
        Basis::Mixed {
            places: numbers.to_vec(),
            rows: mixing,
        },
        spreads,
    )
}
