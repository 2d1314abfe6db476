//! How much each row's gradient changes across the posterior.
//!
//! A row sees θ only through its few arguments. If argument a has sd sₐ, and moving it changes the slope
//! by argument b by Δ, the whitened gradient changes by about Δ s_b. Three-point Gauss-Hermite quadrature
//! averages the square of that, so a row in a flat tail still counts if the posterior reaches its bend.

use langevin::Batch;
use mc_core::simd::{self, Simd, WithSimd};
use ndarray::ArrayView2;

use super::Glm;
use crate::Terms;
use crate::design::{BLOCK, Block, Layout, Rows, Storage};

impl Glm {
    pub(super) fn row_sensitivities(
        &self,
        centre: &[f64],
        directions: ArrayView2<'_, f64>,
        rows: &[usize],
        out: &mut [f64],
    ) {
        let (count, each, width) = (
            self.likelihood.predictors(),
            self.scaling.dimension(),
            self.design.padded_width(),
        );
        // For each linear predictor, the padded raw slopes and then the intercept.
        let raw = |theta: &[f64], less: f64| -> Vec<Vec<f64>> {
            let of_predictor = |theta: &[f64]| {
                let mut raw = vec![0.0; width + 1];
                raw[width] = self.scaling.write_by_column(theta, &mut raw) - less;
                raw
            };
            theta
                .chunks_exact(each)
                .take(count)
                .map(of_predictor)
                .collect()
        };
        let origin = self.scaling.origin();
        let moves: Vec<_> = directions
            .outer_iter()
            .map(|direction| raw(&direction.to_vec(), origin))
            .collect();
        let spread = |j| directions.column(j).dot(&directions.column(j)).sqrt();
        let extra_sds: Vec<f64> = (count * each..centre.len()).map(spread).collect();
        let (at, extras) = (&raw(centre, 0.0), &centre[count * each..]);
        let (model, moves, extra_sds) = (self, &moves[..], &extra_sds[..]);
        match &self.design.storage {
            Storage::Dense(layout) => simd::dispatch(Survey {
                model,
                layout,
                at,
                moves,
                extras,
                extra_sds,
                rows,
                out,
            }),
            Storage::Shared(layout) => simd::dispatch(Survey {
                model,
                layout,
                at,
                moves,
                extras,
                extra_sds,
                rows,
                out,
            }),
            Storage::Sparse(layout) => simd::dispatch(Survey {
                model,
                layout,
                at,
                moves,
                extras,
                extra_sds,
                rows,
                out,
            }),
        }
    }
}

struct Survey<'a, D> {
    model: &'a Glm,
    layout: &'a D,
    at: &'a [Vec<f64>],
    moves: &'a [Vec<Vec<f64>>],
    extras: &'a [f64],
    extra_sds: &'a [f64],
    rows: &'a [usize],
    out: &'a mut [f64],
}

impl<D: Layout> Survey<'_, D> {
    #[inline(always)]
    fn predict<S: Simd>(&self, simd: S, block: &Block<'_>, raw: &[f64]) -> [f64; BLOCK] {
        let mut values = [0.0; BLOCK];
        self.layout.times(simd, block, raw, &mut values);
        values
            .iter_mut()
            .for_each(|value| *value += raw[raw.len() - 1]);
        values
    }

    /// Overwrites the `arguments` of each row with the likelihood's slopes by them.
    fn slopes(&self, responses: &[f64; BLOCK], arguments: &mut [[f64; BLOCK]]) {
        let likelihood = &self.model.likelihood;
        if self.extras.is_empty() {
            let terms = Terms {
                used: BLOCK,
                responses,
                weights: &[1.0; BLOCK],
                plain: true,
                etas: arguments,
                extras: &[],
                by_extras: &mut [],
            };
            likelihood.block(terms, false);
            return;
        }
        // A block gives only the sum of the slopes by the extras.
        let (mut at, mut slopes) = (vec![0.0; arguments.len()], vec![0.0; arguments.len()]);
        for (k, &response) in responses.iter().enumerate() {
            at.iter_mut()
                .zip(&*arguments)
                .for_each(|(at, values)| *at = values[k]);
            likelihood.row(response, &at, &mut slopes);
            arguments
                .iter_mut()
                .zip(&slopes)
                .for_each(|(values, slope)| values[k] = *slope);
        }
    }
}

impl<D: Layout> WithSimd for Survey<'_, D> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (observed, count, ones) = (
            &self.model.observations,
            self.at.len(),
            vec![1.0; self.rows.len()],
        );
        let pass = Rows::Batch(Batch {
            rows: self.rows,
            weights: &ones,
        });
        let constants = |values: &[f64]| -> Vec<[f64; BLOCK]> {
            vec![0.0; count]
                .iter()
                .chain(values)
                .map(|&value| [value; BLOCK])
                .collect()
        };
        let (mut arguments, mut sds) = (constants(self.extras), constants(self.extra_sds));
        let (mut middle, mut moved, [mut responses, mut offsets]) =
            (sds.clone(), sds.clone(), [[0.0; BLOCK]; 2]);
        for first in (0..self.rows.len()).step_by(BLOCK) {
            let block = Block::new(&pass, first);
            // Asked for all at once, the next block's rows would stall the processor until they came.
            let mut upcoming = block.upcoming.chunks(BLOCK / 4);
            let mut hint = || {
                self.layout
                    .prefetch(upcoming.next().unwrap_or_default(), &observed.responses)
            };
            hint();
            self.layout
                .responses(&block, &observed.responses, &mut responses);
            observed
                .offsets
                .iter()
                .for_each(|all| block.gather(all, &mut offsets));
            for a in 0..count {
                let (etas, mut variances) = (self.predict(simd, &block, &self.at[a]), [0.0; BLOCK]);
                for direction in self.moves {
                    hint();
                    let changes = self.predict(simd, &block, &direction[a]);
                    (0..BLOCK).for_each(|k| variances[k] += changes[k] * changes[k]);
                }
                (0..BLOCK).for_each(|k| {
                    (arguments[a][k], sds[a][k]) = (etas[k] + offsets[k], variances[k].sqrt())
                });
            }
            hint();
            middle.copy_from_slice(&arguments);
            self.slopes(&responses, &mut middle);
            let mut squares = [0.0; BLOCK];
            for (a, side) in (0..2 * sds.len()).map(|index| (index / 2, [1.0, -1.0][index % 2])) {
                hint();
                moved.copy_from_slice(&arguments);
                (0..BLOCK).for_each(|k| moved[a][k] += side * 3.0_f64.sqrt() * sds[a][k]);
                self.slopes(&responses, &mut moved);
                for ((moved, middle), sds) in moved.iter().zip(&middle).zip(&sds) {
                    (0..BLOCK).for_each(|k| {
                        squares[k] += ((moved[k] - middle[k]) * sds[k]).powi(2) / 6.0
                    });
                }
            }
            squares
                .iter_mut()
                .for_each(|square| *square = square.sqrt());
            for ((out, &row), size) in self.out[first..].iter_mut().zip(&block.rows).zip(squares) {
                *out = if observed.weight(row) > 0.0 {
                    observed.weight(row) * size
                } else {
                    0.0
                };
            }
        }
    }
}
