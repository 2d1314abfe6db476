//! Where each column of a design lies.

use mc_core::simd::{self, Simd, WithSimd};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Design, Storage};

/// The rows are cut into this many parts, whatever the number of threads.
const PARTS: usize = 16;

/// A column's location and spread, over the rows of positive weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSummary {
    /// The weighted mean.
    pub mean: f64,
    /// The weighted mean square about it.
    pub variance: f64,
    /// The smallest value.
    pub least: f64,
    /// The largest value.
    pub most: f64,
    /// Whether it has no value between those two.
    pub two_valued: bool,
}

impl Design {
    /// Summarises every column in one pass. `weights`, if given, has an entry for each row.
    pub fn summarize(&self, weights: Option<&[f64]>) -> Vec<ColumnSummary> {
        let weight =
            |row: usize| weights.map_or(1.0, |weights| weights.get(row).copied().unwrap_or(0.0));
        // Sums about a value of the column lose nothing to a far origin.
        let first = (0..self.rows).find(|&row| weight(row) > 0.0);
        let origin = first.map_or(vec![0.0; self.columns], |row| {
            self.row(row, &mut Vec::new()).to_vec()
        });
        let parts: Vec<_> = (0..PARTS)
            .into_par_iter()
            .map(|part| {
                let rows = (part * self.rows / PARTS..(part + 1) * self.rows / PARTS)
                    .map(|row| (row, weight(row)));
                simd::dispatch(Sums {
                    design: self,
                    origin: &origin,
                    rows,
                })
            })
            .collect();
        let total = parts
            .iter()
            .map(|part| part.0)
            .sum::<f64>()
            .max(f64::MIN_POSITIVE);
        let summary = |(j, &origin): (usize, &f64)| {
            let of = |k: usize| parts.iter().map(move |part| part.1[k][j]);
            let shift = of(0).sum::<f64>() / total;
            let variance = (of(1).sum::<f64>() / total - shift * shift).max(0.0);
            let (least, most) = (of(2).fold(origin, f64::min), of(3).fold(origin, f64::max));
            // Only a column that is always at its extremes has this much variance.
            let two_valued =
                variance >= (shift - (least - origin)) * ((most - origin) - shift) * (1.0 - 1e-7);
            ColumnSummary {
                mean: origin + shift,
                variance,
                least,
                most,
                two_valued,
            }
        };
        origin.iter().enumerate().map(summary).collect()
    }
}

struct Sums<'a, R> {
    design: &'a Design,
    origin: &'a [f64],
    rows: R,
}

impl<R: Iterator<Item = (usize, f64)>> WithSimd for Sums<'_, R> {
    /// The total weight; then each column's sum, sum of squares, least and most.
    type Output = (f64, [Vec<f64>; 4]);

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        let (origin, n) = (self.origin, self.origin.len());
        let (mut total, mut buffer) = (0.0, Vec::new());
        let mut columns = [vec![0.0; n], vec![0.0; n], origin.to_vec(), origin.to_vec()];
        let [sums, squares, least, most] = columns.each_mut().map(|column| &mut column[..n]);
        let rows = self.rows.filter(|(_, weight)| *weight > 0.0);
        if let Storage::Sparse(sparse) = &self.design.storage {
            // The rows, and their weight, in which each column is not 0.
            let (mut count, mut present) = (0, vec![(0, 0.0); n]);
            let mut add = |j: usize, x: f64, weight: f64| {
                sums[j] += weight * (x - origin[j]);
                squares[j] += weight * (x - origin[j]).powi(2);
                (least[j], most[j]) = (least[j].min(x), most[j].max(x));
            };
            for (row, weight) in rows {
                (count, total) = (count + 1, total + weight);
                for (j, x) in sparse.row(row) {
                    add(j, x, weight);
                    present[j] = (present[j].0 + 1, present[j].1 + weight);
                }
            }
            for (j, present) in present
                .into_iter()
                .enumerate()
                .filter(|(_, present)| present.0 < count)
            {
                add(j, 0.0, total - present.1);
            }
            return (total, columns);
        }
        for (row, weight) in rows {
            let values = &self.design.row(row, &mut buffer)[..n];
            total += weight;
            for j in 0..n {
                let (x, offset) = (values[j], values[j] - origin[j]);
                sums[j] += weight * offset;
                squares[j] += weight * offset * offset;
                least[j] = if x < least[j] { x } else { least[j] };
                most[j] = if x > most[j] { x } else { most[j] };
            }
        }
        (total, columns)
    }
}
