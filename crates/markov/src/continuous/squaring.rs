//! Scaling and squaring: exp(tQ) is the matrix of a very short time, squared again and again (Moler and Van Loan, 2003).
//!
//! Each squaring may double the error, so with stiff rates plain numbers would prove nothing. These have about 30 digits.

use mc_core::simd::{Simd, WithSimd, dispatch};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::Distribution;
use crate::TransitionMatrix;
use crate::progress::Progress;
use crate::sum::Sum;

/// The short time has at most 1/256 of a step on average. Then a series of this degree leaves out under 1e-40.
const SHORT: f64 = 1.0 / 256.0;
const DEGREE: u32 = 12;
/// Up to this many steps, the error stays small with no help from the limit.
pub(super) const SAFE_STEPS: f64 = 1e12;
/// In about nanoseconds: one multiplication and addition.
const TERM_WORK: f64 = 0.4;
/// Rows of a product that are summed together, so that each row of the other factor is read once for them all.
const PANEL: usize = 8;

/// A square matrix of [`Sum`]s, whose two parts are kept apart so that its loops run in vector lanes.
struct Matrix {
    size: usize,
    rounded: Vec<f64>,
    lost: Vec<f64>,
}

fn squarings(mean: f64) -> u32 {
    (mean.log2() - SHORT.log2()).ceil().max(0.0) as u32
}

/// About the nanoseconds that [`after`] takes.
pub(super) fn work(chain: &TransitionMatrix, mean: f64) -> f64 {
    let states = chain.states() as f64;
    let series = f64::from(DEGREE) * chain.work_of(1)[0];
    TERM_WORK * (states + 20.0) * (series + f64::from(squarings(mean)) * states * states)
}

/// The distribution after a Poisson number of steps with this `mean`.
pub(super) fn after(
    chain: &TransitionMatrix,
    start: &[f64],
    mean: f64,
    limit: Option<&Distribution>,
) -> Distribution {
    let mut power = Power::new(chain, mean);
    // What the plain numbers at the end add.
    let last_rounding = (chain.states() + 4) as f64 * f64::EPSILON;
    loop {
        let error_bound = power.error + last_rounding;
        let now = power.matrix.applied_to(start);
        if let Some(limit) = limit
            && power.error < 1.0
            && power.squarings_left > 0
            && let Some(error_bound) = limit.reached_by(&now, error_bound)
        {
            return Distribution {
                error_bound,
                ..limit.clone()
            };
        }
        if !power.square() {
            return Distribution {
                probabilities: Array1::from(now),
                error_bound,
            };
        }
    }
}

/// The matrix for a Poisson number of steps with this `mean`, and a bound on the summed errors of a row before it is rounded.
pub(super) fn matrix(chain: &TransitionMatrix, mean: f64) -> (Array2<f64>, f64) {
    let states = chain.states();
    let mut power = Power::new(chain, mean);
    while power.square() {}
    let values = Array2::from_shape_vec((states, states), power.matrix.rounded);
    (values.expect("the matrix is square"), power.error)
}

/// The matrix of a time that doubles until it is the one asked for.
struct Power {
    matrix: Matrix,
    /// A bound on the summed errors of a row.
    error: f64,
    squarings_left: u32,
    progress: Progress,
}

impl Power {
    fn new(chain: &TransitionMatrix, mean: f64) -> Self {
        let squarings = squarings(mean);
        let matrix = Matrix::of_short_time(chain, mean * (-f64::from(squarings)).exp2());
        Self {
            error: f64::from(DEGREE) * matrix.rounding(),
            matrix,
            squarings_left: squarings,
            progress: Progress::new(),
        }
    }

    /// Doubles the time, if any is left.
    fn square(&mut self) -> bool {
        if self.squarings_left == 0 {
            return false;
        }
        self.progress.report(format_args!(
            "Moving {} states forward: {} squarings are left",
            self.matrix.size, self.squarings_left
        ));
        self.matrix = self.matrix.times(&self.matrix);
        self.error = self.error * (2.0 + self.error) + self.matrix.rounding();
        self.squarings_left -= 1;
        true
    }
}

impl Matrix {
    /// What one product can add to the summed errors of a row.
    fn rounding(&self) -> f64 {
        ((self.size + 4) as f64 * f64::EPSILON).powi(2)
    }

    fn zeros(size: usize) -> Self {
        Self {
            size,
            rounded: vec![0.0; size * size],
            lost: vec![0.0; size * size],
        }
    }

    #[inline(always)]
    fn get(&self, place: usize) -> Sum {
        Sum {
            rounded: self.rounded[place],
            lost: self.lost[place],
        }
    }

    fn set(&mut self, place: usize, value: Sum) {
        let Sum { rounded, lost } = value.settled();
        self.rounded[place] = rounded;
        self.lost[place] = lost;
    }

    /// Σ (mean P)ᵏ / k!, rescaled to be stochastic. Horner's rule on `DEGREE`! times the series has whole coefficients.
    fn of_short_time(chain: &TransitionMatrix, mean: f64) -> Self {
        let size = chain.states();
        let mut step = Self::zeros(size);
        let mut series = Self::zeros(size);
        for from in 0..size {
            let moves = chain.row(from).filter(|&(to, _)| to != from);
            let stay = Sum::total(moves.clone().map(|(_, value)| -value).chain([1.0]));
            for (to, value) in moves
                .map(|(to, value)| (to, value.into()))
                .chain([(from, stay)])
            {
                step.set(from * size + to, product(value, mean.into()));
            }
            series.set(from * size + from, 1.0.into());
        }
        let mut coefficient = 1.0;
        let mut row_sum = Sum::from(1.0);
        for degree in (1..=DEGREE).rev() {
            coefficient *= f64::from(degree);
            series = step.times(&series);
            for place in (0..size * size).step_by(size + 1) {
                let mut diagonal = series.get(place);
                diagonal.add(coefficient);
                series.set(place, diagonal);
            }
            row_sum = product(row_sum, mean.into());
            row_sum.add(coefficient);
            row_sum = row_sum.settled();
        }
        // One step of Newton's method doubles the digits of the reciprocal.
        let rounded = row_sum.rounded.recip();
        let mut shortfall = Sum::from(1.0);
        shortfall.add_product(row_sum, (-rounded).into());
        let scale = Sum {
            rounded,
            lost: rounded * shortfall.value(),
        };
        for place in 0..size * size {
            series.set(place, product(series.get(place), scale));
        }
        series
    }

    fn times(&self, other: &Self) -> Self {
        let mut result = Self::zeros(self.size);
        let panels = result
            .rounded
            .par_chunks_mut(PANEL * self.size)
            .zip(result.lost.par_chunks_mut(PANEL * self.size));
        panels.enumerate().for_each(|(index, (rounded, lost))| {
            dispatch(Panel {
                first: self,
                second: other,
                first_row: index * PANEL,
                rounded,
                lost,
            });
        });
        (0..self.size * self.size).for_each(|place| result.set(place, result.get(place)));
        result
    }

    fn applied_to(&self, start: &[f64]) -> Vec<f64> {
        let mut after = vec![0.0; self.size];
        for (mass, row) in start.iter().zip(self.rounded.chunks_exact(self.size)) {
            after
                .iter_mut()
                .zip(row)
                .for_each(|(after, value)| *after += mass * value);
        }
        after
    }
}

fn product(a: Sum, b: Sum) -> Sum {
    let mut product = Sum::default();
    product.add_product(a, b);
    product
}

/// Some rows of a product.
struct Panel<'a> {
    first: &'a Matrix,
    second: &'a Matrix,
    first_row: usize,
    rounded: &'a mut [f64],
    lost: &'a mut [f64],
}

impl WithSimd for Panel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let size = self.first.size;
        for middle in 0..size {
            let their_rounded = &self.second.rounded[middle * size..][..size];
            let their_lost = &self.second.lost[middle * size..][..size];
            for row in 0..self.rounded.len() / size {
                let factor = self.first.get((self.first_row + row) * size + middle);
                if factor.rounded == 0.0 {
                    continue;
                }
                let rounded = &mut self.rounded[row * size..][..size];
                let lost = &mut self.lost[row * size..][..size];
                for column in 0..size {
                    let mut sum = Sum {
                        rounded: rounded[column],
                        lost: lost[column],
                    };
                    sum.add_product(
                        factor,
                        Sum {
                            rounded: their_rounded[column],
                            lost: their_lost[column],
                        },
                    );
                    rounded[column] = sum.rounded;
                    lost[column] = sum.lost;
                }
            }
        }
    }
}
