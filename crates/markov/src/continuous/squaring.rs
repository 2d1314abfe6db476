//! Scaling and squaring: exp(tQ) is the matrix of a very short time, squared again and again (Moler and Van Loan, 2003).
//!
//! Each squaring may double the error, so with stiff rates plain numbers would prove nothing. These have about 30 digits.

use mc_core::simd::{Simd, WithSimd, dispatch};
use ndarray::Array1;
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
    let states = chain.states();
    let squarings = squarings(mean);
    let mut power = Matrix::of_short_time(chain, mean * (-f64::from(squarings)).exp2());
    // What one product can add to the summed errors of a row, and what the plain numbers at the end add.
    let rounding = ((states + 4) as f64 * f64::EPSILON).powi(2);
    let last_rounding = (states + 4) as f64 * f64::EPSILON;
    let mut error = f64::from(DEGREE) * rounding;
    let mut progress = Progress::new();
    for done in 0..squarings {
        progress.report(format_args!(
            "Moving {states} states forward: squaring {done} of {squarings}"
        ));
        if let Some(limit) = limit
            && error < 1.0
            && let Some(error_bound) =
                limit.reached_by(&power.applied_to(start), error + last_rounding)
        {
            return Distribution {
                error_bound,
                ..limit.clone()
            };
        }
        power = power.times(&power);
        error = error * (2.0 + error) + rounding;
    }
    Distribution {
        probabilities: Array1::from(power.applied_to(start)),
        error_bound: error + last_rounding,
    }
}

impl Matrix {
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
