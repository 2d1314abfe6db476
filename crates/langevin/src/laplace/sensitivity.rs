//! How much each row's gradient changes across the posterior: its leverage, for a normal one.

use mc_core::Stream;
use mcmc::Metric;
use ndarray::{Array2, ArrayView2, aview1};
use rayon::prelude::*;

use crate::Potential;

/// The random directions that stand for all, where all would cost too much.
const SKETCH: usize = 8;
/// Rows × parameters² up to which every direction is used.
const EXACT_WORK: usize = 1 << 29;
/// Pairs of opposite points at which a model is probed for lack of anything better.
const PROBES: usize = 6;
const CHUNK: usize = 4096;

/// [`Potential::sensitivities`] of `rows` for the normal law about `centre` that `metric` describes, and
/// about how many row evaluations that is worth.
pub(super) fn measure<P: Potential + ?Sized>(
    potential: &P,
    centre: &[f64],
    metric: &Metric,
    rows: &[usize],
    rng: &mut Stream,
) -> (Vec<f64>, u64) {
    let dimension = centre.len();
    let directions =
        if dimension <= SKETCH || rows.len().saturating_mul(dimension * dimension) <= EXACT_WORK {
            metric
                .factor(dimension)
                .reversed_axes()
                .as_standard_layout()
                .into_owned()
        } else {
            // Random signs get each axis's share exactly right, which suits rare features.
            let mut values = vec![0.0; SKETCH * dimension];
            for direction in values.chunks_exact_mut(dimension) {
                let signs: Vec<f64> = (0..dimension)
                    .map(|_| rng.normal().signum() / (SKETCH as f64).sqrt())
                    .collect();
                metric.color(&signs, direction);
            }
            Array2::from_shape_vec((SKETCH, dimension), values)
                .expect("there is a value for each place")
        };
    let mut sizes = vec![0.0; rows.len()];
    let chunks = sizes.par_chunks_mut(CHUNK).zip(rows.par_chunks(CHUNK));
    let visited = chunks
        .map(|(out, rows)| potential.sensitivities(centre, directions.view(), rows, out))
        .sum();
    (sizes, visited)
}

/// The default of [`Potential::sensitivities`].
pub(crate) fn by_probing<P: Potential + ?Sized>(
    potential: &P,
    centre: &[f64],
    directions: ArrayView2<'_, f64>,
    rows: &[usize],
    out: &mut [f64],
) -> u64 {
    let (dimension, mut rng) = (centre.len(), Stream::new(0, 0));
    let mut moves =
        Array2::from_shape_simple_fn((PROBES, directions.nrows()), || rng.normal().signum())
            .dot(&directions);
    moves
        .append(ndarray::Axis(0), (-&moves).view())
        .expect("the widths agree");
    let points: Vec<Vec<f64>> = (moves + aview1(centre))
        .outer_iter()
        .map(|point| point.to_vec())
        .collect();
    let (mut changes, mut at_centre) = (vec![0.0; points.len() * dimension], vec![0.0; dimension]);
    for (size, &row) in out.iter_mut().zip(rows) {
        at_centre.fill(0.0);
        potential.add_row(centre, row, -1.0, &mut at_centre);
        for (change, point) in changes.chunks_exact_mut(dimension).zip(&points) {
            change.copy_from_slice(&at_centre);
            potential.add_row(point, row, 1.0, change);
        }
        let changes = ArrayView2::from_shape((points.len(), dimension), &changes)
            .expect("there is a change for each point");
        *size = (changes.dot(&directions.t()).pow2().sum() / points.len() as f64).sqrt();
    }
    (rows.len() * (points.len() + 1)) as u64
}
