//! The way from a point to the top of its hill, and the hill's shape there, from values alone.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::{Component, Mode};
use crate::linalg::{Cholesky, inverse};

/// The climb ends once a Newton step would gain less log density than this, twice in a row.
const FLAT: f64 = 1e-3;
/// The fall in log density at which curvature is measured: that at half an sd, so that noise matters little.
const FALL: f64 = 0.125;

type Target<'a> = &'a dyn Fn(&[f64]) -> f64;

fn at(target: Target<'_>, x: &Array1<f64>) -> f64 {
    x.as_slice().map_or(f64::NAN, target)
}

/// Central differences, at a small part of each coordinate's sd under `covariance`.
fn gradient(target: Target<'_>, x: &Array1<f64>, covariance: &Array2<f64>) -> Option<Array1<f64>> {
    let mut moved = x.clone();
    let slopes = Array1::from_shape_fn(x.len(), |j| {
        let step = 1e-5 * covariance[[j, j]].sqrt() + 1e-11 * x[j].abs();
        let [above, below] = [step, -step].map(|step| {
            moved[j] = x[j] + step;
            at(target, &moved)
        });
        moved[j] = x[j];
        (above - below) / (2.0 * step)
    });
    slopes
        .iter()
        .all(|slope| slope.is_finite())
        .then_some(slopes)
}

/// Climbs from `start` by the method of Broyden, Fletcher, Goldfarb and Shanno. `scales` are the lengths of the first
/// step. It gives up at an edge of the support, on a hill without a top, or where `is_known` says so.
pub(super) fn climb(
    target: Target<'_>,
    start: &[f64],
    scales: &[f64],
    is_known: &dyn Fn(&[f64], f64) -> bool,
) -> Option<Mode> {
    let mut x = Array1::from(start.to_vec());
    let mut covariance = Array2::from_diag(&ArrayView1::from(scales).mapv(|scale| scale * scale));
    let (mut height, mut slopes) = (at(target, &x), gradient(target, &x, &covariance)?);
    let mut was_flat = false;
    for round in 0..80 + 6 * x.len() {
        let direction = covariance.dot(&slopes);
        let promise = direction.dot(&slopes);
        let is_flat = promise < 2.0 * FLAT;
        if is_flat && was_flat {
            return shape(target, x, height, &covariance);
        }
        was_flat = is_flat;
        // A long step could land on another hill, and leave this one unfound.
        let reach = (&direction / &ArrayView1::from(scales))
            .fold(0.0, |most: f64, own| own.abs().max(most));
        let longest = (0.25 * (1.0 + round as f64 / 4.0) / reach).min(1.0);
        let step = (0..30).find_map(|halvings| {
            let length = longest * 0.4_f64.powi(halvings);
            let value = at(target, &(&x + &direction * length));
            (value.is_finite() && value >= height + 1e-4 * length * promise)
                .then_some((length, value))
        });
        let Some((length, value)) = step else {
            return shape(target, x, height, &covariance);
        };
        let change = direction * length;
        x += &change;
        height = value;
        if is_known(x.as_slice()?, height) {
            return None;
        }
        let next = gradient(target, &x, &covariance)?;
        let fall = std::mem::replace(&mut slopes, next) - &slopes;
        let curvature = change.dot(&fall);
        if curvature > 0.0 {
            if round == 0 {
                covariance *= curvature / fall.dot(&covariance.dot(&fall));
            }
            let bent = covariance.dot(&fall);
            let stretch = 1.0 + fall.dot(&bent) / curvature;
            for ((i, j), entry) in covariance.indexed_iter_mut() {
                let cross = bent[i] * change[j] + change[i] * bent[j];
                *entry += (stretch * change[i] * change[j] - cross) / curvature;
            }
        } else {
            covariance *= 2.0;
        }
    }
    None
}

/// The normal law at the top `x`, from second differences along the axes of a `rough` covariance.
fn shape(target: Target<'_>, x: Array1<f64>, height: f64, rough: &Array2<f64>) -> Option<Mode> {
    let mut axes = Cholesky::new(rough.view())?.lower() * 0.5;
    let fall =
        |step: &Array1<f64>| height - 0.5 * (at(target, &(&x + step)) + at(target, &(&x - step)));
    let mut precision = Array2::zeros(rough.raw_dim());
    for (j, mut axis) in axes.axis_iter_mut(Axis(1)).enumerate() {
        precision[[j, j]] = (0..12).find_map(|_| {
            let own = fall(&axis.to_owned());
            if (0.4 * FALL..2.5 * FALL).contains(&own) {
                return Some(2.0 * own);
            }
            let factor = (FALL / own.max(0.0)).sqrt().clamp(0.1, 10.0);
            axis *= if own.is_nan() { 0.1 } else { factor };
            None
        })?;
    }
    for i in 0..x.len() {
        for j in 0..i {
            let both = fall(&(&axes.column(i) + &axes.column(j)));
            let entry = both - 0.5 * (precision[[i, i]] + precision[[j, j]]);
            (precision[[i, j]], precision[[j, i]]) = (entry, entry);
        }
    }
    if Cholesky::new(precision.view()).is_none() {
        precision = Array2::from_diag(&precision.diag());
    }
    let covariance = axes.dot(&inverse(precision.view())?).dot(&axes.t());
    Some(Mode {
        shape: Component::new(x.to_vec(), covariance.view())?,
        height,
    })
}
