//! The one kernel of every regression: a fused pass over some rows.

use mc_core::simd::{self, Lanes, Simd, WithSimd};
use mc_core::with_scratch;

use super::Glm;
use crate::Terms;
use crate::design::{BLOCK, Block, LINE, Layout, Rows, Storage};

/// What a pass is asked for.
pub(super) struct Request<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) with_value: bool,
    pub(super) theta: &'a [f64],
    /// A point whose gradient is subtracted.
    pub(super) centre: Option<&'a [f64]>,
    /// Where the gradient is added, if it is wanted.
    pub(super) gradient: Option<&'a mut [f64]>,
}

impl Glm {
    /// Returns the rows' potential, if that is asked for.
    pub(super) fn pass(&self, request: Request<'_>) -> f64 {
        match (&request.rows, &self.panels, &self.design.storage) {
            (Rows::Range(rows), Some(panels), _) if rows.start.is_multiple_of(BLOCK) => {
                self.pass_over(panels, request)
            }
            (_, _, Storage::Dense(dense)) => self.pass_over(dense, request),
            (_, _, Storage::Shared(shared)) => self.pass_over(shared, request),
            (_, _, Storage::Sparse(sparse)) => self.pass_over(sparse, request),
        }
    }

    fn pass_over<D: Layout>(&self, layout: &D, request: Request<'_>) -> f64 {
        let (count, width, each) = (
            self.likelihood.predictors(),
            self.design.padded_width(),
            self.scaling.dimension(),
        );
        // For each linear predictor: its slopes and then a line for the intercept, at θ and at the
        // centre; the same for their gradient; and a block of values at θ and at the centre.
        let (raw_length, sum_length) = (width + LINE, width * D::PARTS + LINE);
        with_scratch(
            count * (2 * raw_length + sum_length + 2 * BLOCK) + self.likelihood.extras() + LINE,
            |scratch| {
                // Registers that straddle two cache lines load and store at half the speed.
                let aligned = scratch
                    .as_ptr()
                    .align_offset(LINE * size_of::<f64>())
                    .min(LINE);
                let (raw, rest) = scratch[aligned..].split_at_mut(2 * count * raw_length);
                let (sums, rest) = rest.split_at_mut(count * sum_length);
                let (etas, by_extras) = rest.split_at_mut(2 * count * BLOCK);
                let points = [Some(request.theta), request.centre].into_iter().flatten();
                for (raw, theta) in raw
                    .chunks_exact_mut(raw_length)
                    .zip(points.flat_map(|point| point.chunks_exact(each).take(count)))
                {
                    raw[width] = self.scaling.write_by_column(theta, raw);
                }
                let value = simd::dispatch(Pass {
                    model: self,
                    layout,
                    rows: request.rows,
                    with_value: request.with_value,
                    raw,
                    extras: &request.theta[count * each..],
                    centre_extras: request.centre.map(|centre| &centre[count * each..]),
                    etas: etas.as_chunks_mut().0,
                    sums: request.gradient.is_some().then_some(&mut *sums),
                    by_extras: &mut by_extras[..self.likelihood.extras()],
                });
                if let Some(gradient) = request.gradient {
                    let (coefficients, extras) = gradient.split_at_mut(count * each);
                    for (sums, gradient) in sums
                        .chunks_exact(sum_length)
                        .zip(coefficients.chunks_exact_mut(each))
                    {
                        let by_intercept = sums[sum_length - LINE..].iter().sum();
                        self.scaling
                            .add_from_columns(by_intercept, sums, D::PARTS, gradient);
                    }
                    extras
                        .iter_mut()
                        .zip(by_extras)
                        .for_each(|(sum, part)| *sum += *part);
                }
                value
            },
        )
    }
}

struct Pass<'a, D> {
    model: &'a Glm,
    layout: &'a D,
    rows: Rows<'a>,
    with_value: bool,
    raw: &'a [f64],
    extras: &'a [f64],
    centre_extras: Option<&'a [f64]>,
    etas: &'a mut [[f64; BLOCK]],
    sums: Option<&'a mut [f64]>,
    by_extras: &'a mut [f64],
}

impl<D: Layout> WithSimd for Pass<'_, D> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> f64 {
        let (model, layout, observed) = (self.model, self.layout, &self.model.observations);
        let (count, width) = (model.likelihood.predictors(), model.design.padded_width());
        let (points, sum_length) = (
            1 + usize::from(self.centre_extras.is_some()),
            width * D::PARTS + LINE,
        );
        let (mut value, [mut responses, mut offsets, mut row_weights]) = (0.0, [[0.0; BLOCK]; 3]);
        let plain = matches!(self.rows, Rows::Range(_)) && observed.weights.is_none();
        for first in (0..self.rows.len()).step_by(BLOCK) {
            let mut block = Block::new(&self.rows, first);
            layout.prefetch(block.upcoming, &observed.responses);
            if let Some(all) = &observed.offsets {
                block.gather(all, &mut offsets);
            }
            if let Some(all) = &observed.weights {
                block.gather(all, &mut row_weights);
                block
                    .weights
                    .iter_mut()
                    .zip(&row_weights)
                    .for_each(|(weight, own)| *weight *= own);
            }
            for k in 0..points * count {
                let (raw, etas) = (&self.raw[k * (width + LINE)..][..=width], &mut self.etas[k]);
                layout.times(simd, &block, raw, etas);
                let intercept = raw[width];
                etas.iter_mut()
                    .zip(&offsets)
                    .for_each(|(eta, offset)| *eta += intercept + offset);
            }
            layout.responses(&block, &observed.responses, &mut responses);

            let (etas, centre_etas) = self.etas.split_at_mut(count);
            let (used, responses, by_extras) = (block.used, &responses, &mut *self.by_extras);
            let terms = Terms {
                used,
                responses,
                weights: &block.weights,
                plain,
                etas,
                extras: self.extras,
                by_extras,
            };
            value += model.likelihood.block(terms, self.with_value);
            if let Some(extras) = self.centre_extras {
                block
                    .weights
                    .iter_mut()
                    .for_each(|weight| *weight = -*weight);
                let terms = Terms {
                    used,
                    responses,
                    weights: &block.weights,
                    plain,
                    etas: centre_etas,
                    extras,
                    by_extras,
                };
                model.likelihood.block(terms, false);
                let pairs = etas
                    .as_flattened_mut()
                    .iter_mut()
                    .zip(centre_etas.as_flattened());
                pairs.for_each(|(slope, less)| *slope += less);
            }

            let Some(sums) = &mut self.sums else { continue };
            for (k, slopes) in etas.iter().enumerate() {
                let (by_slopes, by_intercept) =
                    sums[k * sum_length..][..sum_length].split_at_mut(sum_length - LINE);
                layout.add_combination(simd, &block, slopes, by_slopes);
                let mut total = Lanes::load(simd, by_intercept);
                for slopes in slopes[..used].chunks_exact(Lanes::<S>::WIDTH) {
                    total = total + Lanes::load(simd, slopes);
                }
                total.store(by_intercept);
            }
        }
        value
    }
}
