//! Leave-one-out on tall data: every row roughly, and a sample of rows exactly, to correct the rest.
//!
//! This is the difference estimator of Magnusson, Andersen, Jonasson and Vehtari (2020). A sample could miss the
//! few rows that matter most, so those whose likelihood varies most are all taken.

use mc_core::Stream;
use ndarray::{Axis, Slice, aview1};

use super::row::Row;
use super::sweep::{Pooled, Sweep};
use super::{Error, Pointwise, Subsample};

/// The mirrored pairs of draws at which every row is evaluated.
const PAIRS: usize = 16;
/// The sample doubles until its error is below this, which no choice between models turns on.
const WANTED_ERROR: f64 = 0.25;
/// The rows that are taken for certain, and the first sample, are each one in this many of the most allowed.
const FIRST_SHARE: usize = 16;

/// Every row's figures, of which those that were not smoothed are corrected in the mean.
pub(super) struct Estimated {
    pub(super) elpd: Vec<f64>,
    pub(super) fitted: Vec<f64>,
    pub(super) smoothed: Vec<(usize, Row)>,
    pub(super) subsample: Subsample,
}

/// The mean and the variance of a row's log likelihood, from its `values` at the mirrored points. In a pair, the
/// linear term cancels. A mirror image may lie outside the support, and then the draws serve alone.
fn moments(values: &[f64]) -> [f64; 2] {
    let all = aview1(&values[1..]);
    let draws = all.slice_axis(Axis(0), Slice::new(0, None, 2));
    let found = [all, draws].map(|values| [values.sum() / values.len() as f64, values.var(0.0)]);
    let usable = found
        .into_iter()
        .find(|pair| (pair[0] + pair[1]).is_finite());
    usable.unwrap_or([0.0, f64::INFINITY])
}

/// Smooths at most `most` rows, which are fewer than the model's.
pub(super) fn estimate(
    model: &dyn Pointwise,
    pooled: &Pooled,
    most: usize,
    influence: &mut [f64],
) -> Result<Estimated, Error> {
    let mut order: Vec<usize> = (0..model.rows()).collect();
    let points = pooled.mirrored(PAIRS);
    let rough = Sweep::new(model, points.view())
        .fold(&order, Vec::new, |found, _, values| {
            found.push(moments(values))
        })
        .concat();
    if let Some(row) = rough.iter().position(|pair| pair[1].is_infinite()) {
        return Err(Error::NotFinite(model.row_name(row)));
    }
    // For a normal log likelihood, these are exact.
    let guess = |row: usize, share: f64| rough[row][0] + (0.5 - share) * rough[row][1];
    let rows = 0..model.rows();
    let share = |row| model.weight(row).min(1.0);
    let mut elpd: Vec<f64> = rows.clone().map(|row| guess(row, share(row))).collect();
    let mut fitted: Vec<f64> = rows.map(|row| guess(row, 0.0)).collect();

    let certain = most / FIRST_SHARE;
    let size = |row: usize| rough[row][1] * model.weight(row).max(1.0);
    order.select_nth_unstable_by(certain, |&a, &b| {
        size(b).total_cmp(&size(a)).then(a.cmp(&b))
    });
    let sweep = Sweep::new(model, pooled.points.view());
    let mut smooth = |rows: &mut [usize]| {
        rows.sort_unstable();
        sweep.smooth(rows, pooled.efficiency, influence)
    };
    let mut smoothed = smooth(&mut order[..certain])?;
    let rest = &mut order[certain..];
    rest.sort_unstable();
    let (mut rng, mut taken) = (Stream::new(0, 0), 0);
    let (corrections, error) = loop {
        let wanted = (2 * taken).clamp(certain, most - certain);
        for place in taken..wanted {
            rest.swap(place, place + rng.below(rest.len() - place));
        }
        smoothed.extend(smooth(&mut rest[taken..wanted])?);
        taken = wanted;
        let gaps = |gap: &dyn Fn(usize, &Row) -> f64| -> ndarray::Array1<f64> {
            let sample = smoothed[certain..].iter();
            (sample.map(|(row, own)| model.weight(*row) * gap(*row, own))).collect()
        };
        let of_elpd = gaps(&|row, own| own.elpd - elpd[row]);
        let of_fitted = gaps(&|row, own| own.fitted - fitted[row]);
        let [all, sampled] = [rest.len() as f64, taken as f64];
        let error = (all * (all - sampled) * of_elpd.var(1.0) / sampled).sqrt();
        if error <= WANTED_ERROR || certain + taken == most {
            let unseen: f64 = rest[taken..].iter().map(|&row| model.weight(row)).sum();
            let scale = (all - sampled) / sampled / unseen.max(f64::MIN_POSITIVE);
            break ([of_elpd.sum() * scale, of_fitted.sum() * scale], error);
        }
    };
    for &row in &rest[taken..] {
        elpd[row] += corrections[0];
        fitted[row] += corrections[1];
    }
    for (row, own) in &smoothed {
        (elpd[*row], fitted[*row]) = (own.elpd, own.fitted);
    }
    let failed = smoothed[certain..].iter().filter(|own| !own.1.is_reliable);
    let subsample = Subsample {
        rows: smoothed.len(),
        error,
        unseen_influential: (failed.count() * (rest.len() - taken)).div_ceil(taken),
    };
    smoothed.sort_unstable_by_key(|own| own.0);
    Ok(Estimated {
        elpd,
        fitted,
        smoothed,
        subsample,
    })
}
