//! How much each row's gradient changes across the posterior: its leverage, for a normal one.

use mc_core::Stream;
use mcmc::Metric;
use ndarray::Array2;
use rayon::prelude::*;

use crate::Potential;

/// The random directions that stand for all, where all would cost too much.
const SKETCH: usize = 8;
/// Rows × parameters² up to which every direction is used.
const EXACT_WORK: usize = 1 << 29;
/// How much wider than the posterior the far law is. With it, a wall two sds from the mode is missed less than once
/// in a hundred looks.
pub(crate) const FAR: f64 = 3.5;
const CHUNK: usize = 4096;

/// [`Potential::sensitivities`] of `rows` for the normal law about `centre` that `metric` describes, and
/// about how many row evaluations that is worth.
pub(super) fn measure(
    potential: &dyn Potential,
    centre: &[f64],
    metric: &Metric,
    rows: &[usize],
    rng: &mut Stream,
) -> (Vec<f64>, u64) {
    along(
        potential,
        centre,
        &directions(metric, centre.len(), rows.len(), rng),
        rows,
    )
}

/// The same for the law of `directions`, from a law `width` times as wide. A row whose potential is quadratic gets
/// the same size, and one that is flat near `centre` but steep in a tail gets far more.
pub(crate) fn widened(
    potential: &dyn Potential,
    centre: &[f64],
    directions: &Array2<f64>,
    width: f64,
    rows: &[usize],
) -> (Vec<f64>, u64) {
    let (mut sizes, visited) = along(potential, centre, &(directions * width), rows);
    for size in &mut sizes {
        // A row that overflows out there is as steep as can be.
        *size = if size.is_nan() {
            f64::INFINITY
        } else {
            *size / (width * width)
        };
    }
    (sizes, visited)
}

/// A matrix D with Dᵀ D about the covariance of `metric`, small enough to be applied to so many `rows`.
pub(crate) fn directions(
    metric: &Metric,
    dimension: usize,
    rows: usize,
    rng: &mut Stream,
) -> Array2<f64> {
    if dimension <= SKETCH || rows.saturating_mul(dimension * dimension) <= EXACT_WORK {
        return metric
            .factor(dimension)
            .t()
            .as_standard_layout()
            .into_owned();
    }
    sketch(metric, dimension, SKETCH, rng)
}

/// So many random directions whose Dᵀ D is the covariance of `metric` on average.
pub(super) fn sketch(
    metric: &Metric,
    dimension: usize,
    count: usize,
    rng: &mut Stream,
) -> Array2<f64> {
    // Random signs get each axis's share exactly right, which suits rare features.
    let mut values = vec![0.0; count * dimension];
    for direction in values.chunks_exact_mut(dimension) {
        let signs: Vec<f64> = (0..dimension)
            .map(|_| rng.normal().signum() / (count as f64).sqrt())
            .collect();
        metric.color(&signs, direction);
    }
    Array2::from_shape_vec((count, dimension), values).expect("there is a value for each place")
}

/// [`Potential::sensitivities`] of `rows` along `directions`, on all threads.
pub(super) fn along(
    potential: &dyn Potential,
    centre: &[f64],
    directions: &Array2<f64>,
    rows: &[usize],
) -> (Vec<f64>, u64) {
    let mut sizes = vec![0.0; rows.len()];
    let chunks = sizes.par_chunks_mut(CHUNK).zip(rows.par_chunks(CHUNK));
    let visited = chunks
        .map(|(out, rows)| potential.sensitivities(centre, directions.view(), rows, out))
        .sum();
    (sizes, visited)
}
