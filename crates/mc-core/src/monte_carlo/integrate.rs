//! Integrals over a box.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::jumps::Search;
use super::map::Map;
use super::{CHUNK, LANES, MonteCarlo, Sobol, advance, in_chunks, pooled, require_finite};
use crate::simd::{self, Simd, WithSimd};
use crate::{Estimate, EstimateError, Moments, Stream};

/// How the points of an integral are placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Points {
    /// Independently. The error falls as n^-½ in any dimension.
    #[default]
    Random,
    /// In pairs that mirror each other through the centre, which cancels the integrand's odd part.
    Antithetic,
    /// One in each cell of the finest grid that the draws allow. On a smooth integrand the error falls as
    /// n^(-½ - 1/d). The error comes from 32 independent repeats, and from a search for jumps that all of
    /// them could miss.
    Stratified,
    /// Sobol's sequence under 32 independent nested scramblings, in up to 1000 dimensions. On a smooth
    /// integrand the error falls almost as n^-3/2. The draws are rounded down to a power of two. The error is
    /// found as for stratified points.
    Sobol,
}

/// The box, as a corner and a width for each coordinate, repeated for a whole chunk of points.
pub(crate) struct Domain {
    pub(crate) dimension: usize,
    pub(crate) volume: f64,
    corners: Vec<f64>,
    widths: Vec<f64>,
}

impl Domain {
    pub(crate) fn new(ranges: &[Range<f64>]) -> Result<Self, EstimateError> {
        let widths = ranges.iter().map(|range| range.end - range.start);
        let volume: f64 = widths.clone().product();
        if ranges.is_empty() || !volume.is_normal() || widths.clone().any(|width| width < 0.0) {
            return Err(EstimateError::Invalid("the domain needs a finite, ascending range for each coordinate, and a volume that a number can hold".into()));
        }
        let (dimension, corners) = (ranges.len(), ranges.iter().map(|range| range.start));
        Ok(Self {
            dimension,
            volume,
            corners: corners.cycle().take(CHUNK * dimension).collect(),
            widths: widths.cycle().take(CHUNK * dimension).collect(),
        })
    }

    /// Moves up to a chunk of points from the unit cube into the box.
    #[inline]
    pub(crate) fn place(&self, points: &mut [f64]) {
        for ((x, corner), width) in points.iter_mut().zip(&self.corners).zip(&self.widths) {
            *x = corner + width * *x;
        }
    }
}

/// An integrand on its domain.
pub(super) struct Integrand<F> {
    pub(super) domain: Domain,
    pub(super) outputs: usize,
    /// A change of variables in the unit cube, for a single output.
    pub(super) map: Option<Map>,
    pub(super) f: F,
}

impl<F: Fn(&[f64], &mut [f64]) + Sync> Integrand<F> {
    /// Writes the outputs at `points` of the unit cube, which it moves into the box.
    #[inline(always)]
    pub(super) fn evaluate(
        &self,
        points: &mut [f64],
        values: &mut [f64],
    ) -> Result<(), EstimateError> {
        let Some(map) = &self.map else {
            return self.evaluate_unmapped(points, values);
        };
        let mut jacobians = [0.0; CHUNK];
        for (point, jacobian) in points
            .chunks_exact_mut(self.domain.dimension)
            .zip(&mut jacobians)
        {
            *jacobian = map.apply(point);
        }
        self.evaluate_unmapped(points, values)?;
        values
            .iter_mut()
            .zip(&jacobians)
            .for_each(|(value, jacobian)| *value *= jacobian);
        Ok(())
    }

    fn evaluate_unmapped(
        &self,
        points: &mut [f64],
        values: &mut [f64],
    ) -> Result<(), EstimateError> {
        simd::dispatch(Evaluation {
            integrand: self,
            points,
            values,
        })
    }

    #[inline(always)]
    fn evaluate_inline(&self, points: &mut [f64], values: &mut [f64]) -> Result<(), EstimateError> {
        self.domain.place(points);
        let (dimension, outputs) = (self.domain.dimension, self.outputs);
        // With the sizes known, a simple integrand compiles to vector code.
        match (dimension, outputs) {
            (1, 1) => self.apply(points, values, 1, 1),
            (2, 1) => self.apply(points, values, 2, 1),
            (3, 1) => self.apply(points, values, 3, 1),
            _ => self.apply(points, values, dimension, outputs),
        }
        if ndarray::aview1(values).sum().is_finite() {
            return Ok(());
        }
        points
            .chunks_exact(dimension)
            .zip(values.chunks_exact(outputs))
            .try_for_each(|(x, out)| require_finite(out, x))
    }

    #[inline(always)]
    fn apply(&self, points: &[f64], values: &mut [f64], dimension: usize, outputs: usize) {
        for (x, out) in points
            .chunks_exact(dimension)
            .zip(values.chunks_exact_mut(outputs))
        {
            (self.f)(x, out);
        }
    }

    /// Writes the outputs at one point of the unit cube, and returns the map's Jacobian there.
    fn probe(&self, point: &[f64], values: &mut [f64]) -> f64 {
        let mut point = point.to_vec();
        let jacobian = self.map.as_ref().map_or(1.0, |map| map.apply(&mut point));
        self.domain.place(&mut point);
        (self.f)(&point, values);
        jacobian
    }

    /// Adds to `moments` the outputs at `count` points that `place` writes in the unit cube.
    fn add(
        &self,
        count: u64,
        moments: &mut [Moments],
        mut place: impl FnMut(&mut [f64]),
    ) -> Result<(), EstimateError> {
        let mut points = vec![0.0; CHUNK.min(count as usize) * self.domain.dimension];
        in_chunks(count, moments, |values| {
            let points = &mut points[..values.len() / self.outputs * self.domain.dimension];
            place(points);
            self.evaluate(points, values)
        })
    }

    /// Adds the means of `count` mirrored pairs to `pairs`, and their first halves to `single`.
    fn add_pairs(
        &self,
        count: u64,
        pairs: &mut [Moments],
        single: &mut [Moments],
        rng: &mut Stream,
    ) -> Result<(), EstimateError> {
        let (mut points, mut mirrored, mut others) = (Vec::new(), Vec::new(), Vec::new());
        in_chunks(count, pairs, |values| {
            points.resize(values.len() / self.outputs * self.domain.dimension, 0.0);
            rng.fill_uniform(&mut points);
            mirrored.clear();
            mirrored.extend(points.iter().map(|u| 1.0 - u));
            others.clear();
            others.resize(values.len(), 0.0);
            self.evaluate(&mut points, values)?;
            self.evaluate(&mut mirrored, &mut others)?;
            for (index, (value, other)) in values.iter_mut().zip(&others).enumerate() {
                single[index % self.outputs].push(*value);
                *value = 0.5 * (*value + other);
            }
            Ok(())
        })
    }
}

/// Compiles the integrand for the widest instructions.
struct Evaluation<'a, F> {
    integrand: &'a Integrand<F>,
    points: &'a mut [f64],
    values: &'a mut [f64],
}

impl<F: Fn(&[f64], &mut [f64]) + Sync> WithSimd for Evaluation<'_, F> {
    type Output = Result<(), EstimateError>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> Self::Output {
        self.integrand.evaluate_inline(self.points, self.values)
    }
}

impl MonteCarlo {
    /// ∫ f over the box `domain`, which has a range for each coordinate. No point lies on the boundary of the
    /// unit cube.
    ///
    /// ```
    /// use mc_core::{MonteCarlo, Points};
    ///
    /// let run = MonteCarlo::new(1).points(Points::Stratified);
    /// let area = run.integrate(&[-1.0..1.0, -1.0..1.0], |x| f64::from(x[0].hypot(x[1]) < 1.0))?;
    /// assert!((area.value - std::f64::consts::PI).abs() < 4.0 * area.standard_error);
    /// # Ok::<(), mc_core::EstimateError>(())
    /// ```
    ///
    /// # Errors
    /// If the domain is empty or unbounded, or see [`MonteCarlo`].
    pub fn integrate(
        &self,
        domain: &[Range<f64>],
        f: impl Fn(&[f64]) -> f64 + Sync,
    ) -> Result<Estimate, EstimateError> {
        Ok(self.integrals(
            1,
            domain,
            #[inline(always)]
            |x, out| out[0] = f(x),
        )?[0])
    }

    /// The same for a function that writes `outputs` numbers, which start at 0. An error asked for must be
    /// met by each.
    ///
    /// # Errors
    /// As [`integrate`](Self::integrate).
    pub fn integrals(
        &self,
        outputs: usize,
        domain: &[Range<f64>],
        f: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<Vec<Estimate>, EstimateError> {
        self.estimates(&Integrand {
            domain: Domain::new(domain)?,
            outputs,
            map: None,
            f,
        })
    }

    pub(super) fn estimates(
        &self,
        integrand: &Integrand<impl Fn(&[f64], &mut [f64]) + Sync>,
    ) -> Result<Vec<Estimate>, EstimateError> {
        let (dimension, outputs) = (integrand.domain.dimension, integrand.outputs);
        // Each lane holds the moments of single values, and then those of pairs.
        let mut lanes = self.lanes(|| vec![Moments::new(); 2 * outputs]);
        let repeats = !matches!(self.points, Points::Random | Points::Antithetic);
        self.grow(if repeats { 2.0 } else { 1.2 }, |more, total| {
            if repeats && total < 2 * LANES as u64 {
                return Err(EstimateError::TooFewDraws {
                    needed: 2 * LANES as u64,
                    found: total,
                });
            }
            advance(
                &mut lanes,
                if self.points == Points::Antithetic {
                    more / 2
                } else {
                    more
                },
                |rng, moments, count| {
                    let (single, pairs) = moments.split_at_mut(outputs);
                    if repeats {
                        single.fill(Moments::new());
                    }
                    match self.points {
                        Points::Random => {
                            integrand.add(count, single, |points| rng.fill_uniform(points))
                        }
                        Points::Antithetic => integrand.add_pairs(count, pairs, single, rng),
                        Points::Sobol => {
                            let count = Sobol::LENGTH.min(1 << (total / LANES as u64).ilog2());
                            integrand.add(count, single, Sobol::new(dimension)?.scrambled(rng))
                        }
                        Points::Stratified => {
                            let mut grid = Grid::new(dimension, total / LANES as u64);
                            integrand.add(grid.cells(), single, |points| grid.fill(points, rng))
                        }
                    }
                },
            )?;
            let single = |k: usize| pooled(lanes.iter().map(|lane| &lane.1[k]));
            let estimate = |k: usize| {
                let single = single(k);
                Ok(match self.points {
                    Points::Random => single.mean()?,
                    Points::Antithetic => Estimate {
                        draws: 2 * single.count(),
                        ..pooled(lanes.iter().map(|lane| &lane.1[outputs + k]))
                            .reduced_mean(&single)?
                    },
                    _ => Estimate {
                        draws: single.count(),
                        ..lanes
                            .iter()
                            .map(|lane| lane.1[k].centre())
                            .collect::<Moments>()
                            .reduced_mean(&single)?
                    },
                })
            };
            let mut found: Vec<Estimate> = (0..outputs)
                .map(estimate)
                .collect::<Result<_, EstimateError>>()?;
            if repeats && outputs > 0 {
                let search = Search {
                    probe: &|point, values| integrand.probe(point, values),
                    dimension,
                    draws: found[0].draws as f64,
                    errors: &found.iter().map(|it| it.standard_error).collect::<Vec<_>>(),
                };
                for (k, allowance) in search.allowances(self.seed).into_iter().enumerate() {
                    // The few repeats that met the jump no longer decide the error.
                    if allowance >= found[k].standard_error {
                        found[k].caution = single(k).mean()?.caution;
                    }
                    found[k].standard_error = found[k].standard_error.hypot(allowance);
                }
            }
            Ok(found
                .iter()
                .map(|found| found.scaled(integrand.domain.volume))
                .collect())
        })
    }
}

/// A walk through the cells of a grid.
struct Grid {
    /// For each coordinate, the present cell and the number of cells.
    axes: Vec<(f64, f64)>,
}

impl Grid {
    /// The finest grid of at most `most` cells whose axes differ by at most one.
    fn new(dimension: usize, most: u64) -> Self {
        let side = ((most as f64).powf((dimension as f64).recip()) * (1.0 - 1e-12)).max(1.0) as u64;
        let (mut axes, mut cells) = (
            vec![(0.0, side as f64); dimension],
            side.pow(dimension as u32),
        );
        for axis in &mut axes {
            if cells / side * (side + 1) <= most {
                (axis.1, cells) = ((side + 1) as f64, cells / side * (side + 1));
            }
        }
        Self { axes }
    }

    fn cells(&self) -> u64 {
        self.axes.iter().map(|axis| axis.1 as u64).product()
    }

    fn fill(&mut self, points: &mut [f64], rng: &mut Stream) {
        rng.fill_uniform(points);
        for point in points.chunks_exact_mut(self.axes.len()) {
            for (u, (cell, cells)) in point.iter_mut().zip(&self.axes) {
                *u = ((cell + *u) / cells).min(1.0 - f64::EPSILON / 2.0);
            }
            for (cell, cells) in &mut self.axes {
                *cell += 1.0;
                if cell < cells {
                    break;
                }
                *cell = 0.0;
            }
        }
    }
}
