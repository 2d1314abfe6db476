//! How much each row's gradient changes across a normal law, from a few points.

use ndarray::{Array2, ArrayView2, Axis, aview1, concatenate};

use super::Potential;
use crate::Stream;

/// Pairs of opposite points. Six find a row's leverage within about a third.
const PAIRS: usize = 6;
/// Rows that share a matrix product, unless their changes would outgrow the cache.
const BLOCK_CELLS: usize = 1 << 13;

/// The default of [`Potential::sensitivities`].
pub(super) fn sensitivities(
    potential: &dyn Potential,
    centre: &[f64],
    directions: ArrayView2<'_, f64>,
    rows: &[usize],
    out: &mut [f64],
) -> u64 {
    let dimension = centre.len();
    let mut rng = Stream::new(0, 0);
    let count = directions.nrows();
    // A few directions have fewer pairs of corners than that, and each is taken once.
    let signs = if (1..=PAIRS.ilog2() as usize + 1).contains(&count) {
        Array2::from_shape_fn((1 << (count - 1), count), |(pair, k)| {
            if pair >> k & 1 == 0 { 1.0 } else { -1.0 }
        })
    } else {
        Array2::from_shape_simple_fn((PAIRS, count), || rng.normal().signum())
    };
    let signs = concatenate(Axis(0), &[signs.view(), (-&signs).view()]).expect("the widths agree");
    let points = signs.dot(&directions) + aview1(centre);
    let points: Vec<Vec<f64>> = points.outer_iter().map(|point| point.to_vec()).collect();
    if potential.bulk_cost().is_some() {
        from_values(potential, centre, &points, rows, out);
        return (rows.len() * (points.len() + 1)) as u64;
    }
    let each = points.len() * dimension;
    let block = (BLOCK_CELLS / each).max(1);
    let mut at_centre = vec![0.0; dimension];
    let mut changes = vec![0.0; block * each];
    for (out, rows) in out.chunks_mut(block).zip(rows.chunks(block)) {
        for (changes, &row) in changes.chunks_exact_mut(each).zip(rows) {
            at_centre.fill(0.0);
            potential.add_row(centre, row, -1.0, &mut at_centre);
            for (change, point) in changes.chunks_exact_mut(dimension).zip(&points) {
                change.copy_from_slice(&at_centre);
                potential.add_row(point, row, 1.0, change);
            }
        }
        let changes = ArrayView2::from_shape((block * points.len(), dimension), &changes);
        let white = changes
            .expect("the buffer has this size")
            .dot(&directions.t());
        for (size, white) in out
            .iter_mut()
            .zip(white.axis_chunks_iter(Axis(0), points.len()))
        {
            *size = (white.fold(0.0, |sum, x| sum + x * x) / points.len() as f64).sqrt();
        }
    }
    (rows.len() * (points.len() + 1)) as u64
}

/// The mean size of each row's second difference over pairs of opposite `points`. For a row whose Hessian has rank
/// one, that estimates the same figure.
fn from_values(
    potential: &dyn Potential,
    centre: &[f64],
    points: &[Vec<f64>],
    rows: &[usize],
    mut out: &mut [f64],
) {
    let pairs = points.len() / 2;
    for run in rows.chunk_by(|row, next| row + 1 == *next) {
        let (sizes, later) = out.split_at_mut(run.len());
        sizes.fill(0.0);
        crate::with_scratch(3 * run.len(), |values| {
            let (middle, sides) = values.split_at_mut(run.len());
            let (ahead, behind) = sides.split_at_mut(run.len());
            potential.log_likelihoods(centre, run[0], middle);
            for (point, opposite) in points.iter().zip(&points[pairs..]) {
                potential.log_likelihoods(point, run[0], ahead);
                potential.log_likelihoods(opposite, run[0], behind);
                for (((size, middle), ahead), behind) in
                    sizes.iter_mut().zip(&*middle).zip(&*ahead).zip(&*behind)
                {
                    *size += (ahead + behind - 2.0 * middle).abs() / pairs as f64;
                }
            }
        });
        out = later;
    }
}
