//! What a model must know for exact subsampling: how far each row can depart from its expansion.

use ndarray::ArrayView2;

use crate::Potential;

/// The points θ = `centre` + Dᵀ z with |z| ≤ `radius`, for D = `directions`. Under the posterior, z is about standard
/// normal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ball<'a> {
    /// About the mode.
    pub centre: &'a [f64],
    /// A square matrix, with a row for each coordinate of z. It is lower triangular.
    pub directions: ArrayView2<'a, f64>,
    /// A few more than √d.
    pub radius: f64,
}

impl<'a> Ball<'a> {
    /// The ball about `centre`. The `directions` must be square and lower triangular.
    pub fn new(centre: &'a [f64], directions: ArrayView2<'a, f64>, radius: f64) -> Self {
        Self {
            centre,
            directions,
            radius,
        }
    }

    /// |D x|: the most by which xᵀθ changes as z moves by 1.
    ///
    /// # Panics
    /// Unless `x` has a number for each coordinate.
    pub fn spread(&self, x: &[f64]) -> f64 {
        let changes = self.directions.dot(&ndarray::aview1(x));
        changes.dot(&changes).sqrt()
    }
}

/// What is known of one row within a [`Ball`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RowBound {
    /// At least |d³Uᵢ / dt³| along any line z + t u with |u| = 1, anywhere in the ball. It may be infinite.
    pub third: f64,
    /// The sd of the row's linear predictor, in units over which its curvature changes, or 0 if that is not known. A
    /// row with a large one is read at every step.
    pub spread: f64,
}

/// Bounds on the third derivatives of a potential's rows. A closure from a [`Ball`] and a row to its
/// [`third`](RowBound::third) is one; [`Subsampled`](super::Subsampled) has an example.
pub trait Bounds: Sync {
    /// Writes the bound of every row.
    fn bound(&self, ball: &Ball<'_>, out: &mut [RowBound]);

    /// Writes Rᵢ(`to`) - Rᵢ(`from`) for each of `rows` of `potential`, where Rᵢ is Uᵢ less its second-order expansion at
    /// `centre`. By default it takes each row's curvature from differences of its gradient.
    fn changes(
        &self,
        potential: &dyn Potential,
        centre: &[f64],
        [from, to]: [&[f64]; 2],
        rows: &[usize],
        out: &mut [f64],
    ) {
        /// The share of the way to a point over which a curvature is taken.
        const REACH: f64 = 1e-3;
        let (mut moved, mut gradient) = (centre.to_vec(), centre.to_vec());
        let mut remainder = |row: usize, theta: &[f64]| {
            let mut slope_at = |share: f64| {
                for ((moved, centre), theta) in moved.iter_mut().zip(centre).zip(theta) {
                    *moved = centre + share * (theta - centre);
                }
                gradient.fill(0.0);
                let value = potential.add_row(&moved, row, 1.0, &mut gradient);
                let offsets = theta
                    .iter()
                    .zip(centre)
                    .map(|(theta, centre)| theta - centre);
                (
                    value,
                    offsets
                        .zip(&gradient)
                        .map(|(offset, slope)| offset * slope)
                        .sum::<f64>(),
                )
            };
            let curvature = (slope_at(REACH).1 - slope_at(-REACH).1) / (2.0 * REACH);
            slope_at(1.0).0 - slope_at(0.0).1 - 0.5 * curvature
        };
        for (out, &row) in out.iter_mut().zip(rows) {
            *out = remainder(row, to) - remainder(row, from);
        }
    }
}

impl<F: Fn(&Ball<'_>, usize) -> f64 + Sync> Bounds for F {
    fn bound(&self, ball: &Ball<'_>, out: &mut [RowBound]) {
        for (row, out) in out.iter_mut().enumerate() {
            *out = RowBound {
                third: self(ball, row),
                spread: 0.0,
            };
        }
    }
}
