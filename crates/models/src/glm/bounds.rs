//! A regression's rows for exact subsampling. A row sees θ only through its few arguments, so their sds bound it.

use langevin::{Ball, Bounds, Potential, RowBound};
use ndarray::s;
use rayon::prelude::*;

use super::Glm;
use crate::Reach;

/// Rows that are bounded at a time.
const CHUNK: usize = 2048;
/// The rounding of a row's term, as a share of its size.
const ROUNDING: f64 = 32.0 * f64::EPSILON;

impl Glm {
    /// The model as its own [`Bounds`], if its likelihood knows its
    /// [third derivative](crate::Likelihood::third_derivative).
    pub fn bounds(&self) -> Option<&dyn Bounds> {
        let zeros = vec![0.0; self.likelihood.predictors() + self.likelihood.extras()];
        let reach = Reach {
            at: &zeros,
            sds: &zeros,
            radius: 0.0,
        };
        let response = *self.observations.responses.first()?;
        self.likelihood
            .third_derivative(response, reach)
            .map(|_| self as &dyn Bounds)
    }
}

impl Bounds for Glm {
    fn bound(&self, ball: &Ball<'_>, out: &mut [RowBound]) {
        let (count, each) = (self.likelihood.predictors(), self.scaling.dimension());
        // The directions before a linear predictor's own do not move it.
        let own_directions = |a: usize| {
            ball.directions
                .slice(s![a * each.., a * each..(a + 1) * each])
        };
        let alongs = Vec::from_iter((0..count).map(|a| self.scaled().along(own_directions(a))));
        let lengths = Vec::from_iter(alongs.iter().map(|along| along.lengths()));
        let extras = ball.directions.slice(s![.., count * each..]);
        let sds = [
            vec![0.0; count],
            extras
                .columns()
                .into_iter()
                .map(|column| column.dot(&column).sqrt())
                .collect(),
        ]
        .concat();
        out.par_chunks_mut(CHUNK)
            .enumerate()
            .for_each(|(index, out)| {
                let rows = Vec::from_iter((index * CHUNK..).take(out.len()));
                let (mut sds, mut spreads) = (sds.clone(), vec![0.0; count * rows.len()]);
                for (lengths, spreads) in lengths.iter().zip(spreads.chunks_exact_mut(rows.len())) {
                    lengths(&rows, spreads);
                }
                self.each_arguments(ball.centre, &rows, |k, at| {
                    (0..count).for_each(|a| sds[a] = spreads[a * rows.len() + k]);
                    let (response, weight) = (
                        self.observations.responses[rows[k]],
                        self.observations.weight(rows[k]),
                    );
                    let reach = Reach {
                        at,
                        sds: &sds,
                        radius: ball.radius,
                    };
                    out[k] = if weight == 0.0 {
                        RowBound::default()
                    } else {
                        let of_predictors = sds[..count].iter().map(|sd| sd / self.scaling.unit());
                        RowBound {
                            third: weight
                                * self
                                    .likelihood
                                    .third_derivative(response, reach)
                                    .unwrap_or(f64::INFINITY),
                            spread: of_predictors
                                .chain(sds[count..].iter().copied())
                                .fold(0.0, f64::max),
                        }
                    };
                });
            });
    }

    fn changes(
        &self,
        _: &dyn Potential,
        centre: &[f64],
        [from, to]: [&[f64]; 2],
        rows: &[usize],
        out: &mut [f64],
    ) {
        let size = self.likelihood.predictors() + self.likelihood.extras();
        mc_core::with_scratch(size * (2 * rows.len() + 2 + size), |scratch| {
            let (ends, rest) = scratch.split_at_mut(2 * size * rows.len());
            for (theta, side) in [(from, 0), (to, 1)] {
                self.each_arguments(theta, rows, |k, at| {
                    ends[(2 * k + side) * size..][..size].copy_from_slice(at)
                });
            }
            let (slopes, rest) = rest.split_at_mut(size);
            let (unused, curvature) = rest.split_at_mut(size);
            self.each_arguments(centre, rows, |k, at| {
                let (response, weight) = (
                    self.observations.responses[rows[k]],
                    self.observations.weight(rows[k]),
                );
                let value = self.likelihood.row(response, at, slopes);
                self.curvature(response, at, unused, curvature);
                // Huge counts or weights make a term so large that its rounding exceeds its remainder.
                let sizes = (0..size)
                    .map(|a| (slopes[a].abs() + curvature[a * size + a].abs()) * at[a].abs());
                let noise = ROUNDING * (value.abs() + sizes.sum::<f64>());
                let mut remainder = |end: &[f64]| {
                    let bend = |a: usize| {
                        (0..size)
                            .map(|b| curvature[a * size + b] * (end[b] - at[b]))
                            .sum::<f64>()
                    };
                    let expansion: f64 = (0..size)
                        .map(|a| (end[a] - at[a]) * (slopes[a] + 0.5 * bend(a)))
                        .sum();
                    self.likelihood.row(response, end, unused) - expansion
                };
                let (from, to) = ends[2 * k * size..][..2 * size].split_at(size);
                out[k] = if weight == 0.0 {
                    0.0
                } else {
                    let change = remainder(to) - remainder(from);
                    weight * (change - change.clamp(-noise, noise))
                };
            });
        });
    }
}
