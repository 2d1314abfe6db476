//! The rows in the layout that sweeps read, and the one pass over them.
//!
//! No linear predictor is stored. Each pass makes them afresh, a block at a time, so a chain's memory grows with the
//! levels alone, and its state is all that a checkpoint needs.

use std::ops::Range;

use mc_core::Potential;
use mc_core::memory::prefetch_run;
use mc_core::simd::{self, Simd, WithSimd, inner_product, total};

use super::Factor;
use super::spread::Shape;
use crate::design::LINE;
use crate::{AnyLikelihood, EachRow, Glm};

/// Rows at a time: few enough that a block's columns stay in the fastest cache.
pub(super) const BLOCK: usize = 256;
/// A column is stored sparse if fewer than one entry in this many is not zero.
const SPARSE_RATIO: usize = 12;
/// Neighbouring rows come from this many places in sorted order, so that they seldom add to the same level's sum and
/// need not wait for each other.
const STREAMS: usize = 8;

/// Fewer rows than this stay in the cache from one pass to the next.
const CACHED_ROWS: usize = 100_000;

/// y += `scale` x.
pub(super) fn add_scaled(y: &mut [f64], scale: f64, x: &[f64]) {
    struct Add<'a>(&'a mut [f64], f64, &'a [f64]);
    impl WithSimd for Add<'_> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            simd::add_scaled(simd, self.0, self.1, self.2);
        }
    }
    simd::dispatch(Add(y, scale, x));
}

/// Is handed a block of rows, with their values and their slopes.
type Collect<'a> = &'a mut dyn FnMut(Range<usize>, &[f64], &[f64]);

/// One factor's part of the rows.
pub(super) struct Members {
    pub(super) levels: Vec<u32>,
    /// Each term's values, centred and scaled. An intercept has none.
    pub(super) terms: Vec<Option<Vec<f64>>>,
}

impl Members {
    /// The value of a `term` in a `row`.
    pub(super) fn value(&self, term: usize, row: usize) -> f64 {
        self.terms[term].as_ref().map_or(1.0, |values| values[row])
    }

    fn add_effects(&self, rows: Range<usize>, effects: &[f64], etas: &mut [f64]) {
        let (levels, stride) = (&self.levels[rows.clone()], self.terms.len());
        for (term, values) in self.terms.iter().enumerate() {
            let pairs = etas.iter_mut().zip(levels);
            match values {
                None if stride == 1 => {
                    pairs.for_each(|(eta, &level)| *eta += effects[level as usize])
                }
                None => {
                    pairs.for_each(|(eta, &level)| *eta += effects[level as usize * stride + term])
                }
                Some(values) => {
                    let triples = pairs.zip(&values[rows.clone()]);
                    triples.for_each(|((eta, &level), x)| {
                        *eta += x * effects[level as usize * stride + term]
                    });
                }
            }
        }
    }

    /// Adds `slopes` times each term to its level's sums, which lie `stride` apart.
    pub(super) fn add_slopes(
        &self,
        rows: Range<usize>,
        slopes: &[f64],
        sums: &mut [f64],
        stride: usize,
    ) {
        for (term, values) in self.terms.iter().enumerate() {
            let pairs = slopes.iter().zip(&self.levels[rows.clone()]);
            match values {
                None => {
                    pairs.for_each(|(slope, &level)| sums[level as usize * stride + term] += slope)
                }
                Some(values) => {
                    let triples = pairs.zip(&values[rows.clone()]);
                    triples.for_each(|((slope, &level), x)| {
                        sums[level as usize * stride + term] += slope * x
                    });
                }
            }
        }
    }

    /// Adds to each level's value, and to the slopes that follow it.
    pub(super) fn add_sums(
        &self,
        rows: Range<usize>,
        values: &[f64],
        slopes: &[f64],
        sums: &mut [f64],
    ) {
        let (levels, stride) = (&self.levels[rows.clone()], self.terms.len() + 1);
        if let [None] = self.terms[..] {
            let sums = sums.as_chunks_mut::<2>().0;
            for ((&level, value), slope) in levels.iter().zip(values).zip(slopes) {
                let sum = &mut sums[level as usize];
                *sum = [sum[0] + value, sum[1] + slope];
            }
            return;
        }
        levels
            .iter()
            .zip(values)
            .for_each(|(&level, value)| sums[level as usize * stride] += value);
        self.add_slopes(rows, slopes, &mut sums[1..], stride);
    }
}

/// A regression's rows, nearly sorted by the factor of most levels, and padded to whole registers with rows of no
/// weight.
pub(super) struct Rows {
    /// Where each of the regression's own rows is.
    pub(super) positions: Vec<u32>,
    pub(super) responses: Vec<f64>,
    /// Whether those have been made normal. A pass then takes σ for 1.
    pub(super) is_normal: bool,
    /// If every row counts once, only a block of ones and then the last block's.
    weights: Vec<f64>,
    is_weighted: bool,
    pub(super) total_weight: f64,
    offsets: Option<Vec<f64>>,
    origin: f64,
    /// For each coefficient, the part of its column that is the same in every row.
    constants: Vec<f64>,
    dense: Vec<(usize, Vec<f64>)>,
    /// For each block, the rest of the sparse columns: a row in the block, a coefficient and a value.
    sparse: Vec<Vec<(u8, u32, f64)>>,
    pub(super) factors: Vec<Members>,
}

/// The rows in the order of `factor`'s levels, dealt into streams.
fn order(factor: &Factor) -> Vec<u32> {
    let count = factor.members.len();
    let mut next = vec![0; factor.levels + 1];
    factor
        .members
        .iter()
        .for_each(|&level| next[level as usize + 1] += 1);
    (1..next.len()).for_each(|level| next[level] += next[level - 1]);
    let mut sorted = vec![0; count];
    for (&level, row) in factor.members.iter().zip(0..) {
        sorted[next[level as usize]] = row;
        next[level as usize] += 1;
    }
    let length = count.div_ceil(STREAMS);
    (0..length)
        .flat_map(|first| sorted[first..].iter().step_by(length).copied())
        .collect()
}

impl Rows {
    pub(super) fn new(glm: &Glm, factors: Vec<Factor>, shapes: &[Shape]) -> Self {
        let (observed, count) = (glm.observations(), glm.rows());
        let mut order = factors
            .iter()
            .max_by_key(|factor| factor.levels)
            .map_or(Vec::new(), order);
        let mut positions = vec![0; count];
        order
            .iter()
            .zip(0..)
            .for_each(|(&row, position)| positions[row as usize] = position);
        order.resize(count.next_multiple_of(LINE), order[0]);
        let gather = |value: &dyn Fn(usize) -> f64| {
            Vec::from_iter(order.iter().map(|&row| value(row as usize)))
        };

        let as_normal = |response: f64| glm.likelihood().as_normal(response);
        let is_normal = observed
            .responses
            .iter()
            .all(|&response| as_normal(response).is_some());
        let response = |row: usize| {
            as_normal(observed.responses[row])
                .filter(|_| is_normal)
                .unwrap_or(observed.responses[row])
        };
        let last_block = (order.len() - 1) % BLOCK + 1;
        let mut weights = observed.weights.as_ref().map_or_else(
            || vec![1.0; BLOCK + last_block],
            |own| gather(&|row| own[row]),
        );
        weights
            .iter_mut()
            .rev()
            .take(order.len() - count)
            .for_each(|weight| *weight = 0.0);
        let members = |(factor, shape): (Factor, &Shape)| {
            let scaled = |term: usize, values: &Vec<f64>| {
                gather(&|row| (values[row] - shape.centres[term]) / shape.scales[term])
            };
            Members {
                levels: order
                    .iter()
                    .map(|&row| factor.members[row as usize])
                    .collect(),
                terms: (0..shape.terms)
                    .map(|term| {
                        factor.terms[term]
                            .values
                            .as_ref()
                            .map(|values| scaled(term, values))
                    })
                    .collect(),
            }
        };
        let mut rows = Self {
            positions,
            responses: gather(&response),
            is_normal,
            weights,
            is_weighted: observed.weights.is_some(),
            total_weight: (0..count).map(|row| observed.weight(row)).sum(),
            offsets: observed
                .offsets
                .as_ref()
                .map(|offsets| gather(&|row| offsets[row])),
            origin: glm.scaling().origin(),
            constants: vec![0.0; glm.coefficients()],
            dense: Vec::new(),
            sparse: Vec::new(),
            factors: factors.into_iter().zip(shapes).map(members).collect(),
        };
        rows.store_design(glm, &order);
        rows
    }

    fn store_design(&mut self, glm: &Glm, order: &[u32]) {
        let (size, mut buffer) = (self.constants.len(), Vec::new());
        glm.scaling()
            .scaled_row(&vec![0.0; glm.design().columns()], &mut self.constants);
        let mut scaled_row = |row: u32, out: &mut [f64]| {
            glm.scaling()
                .scaled_row(glm.design().row(row as usize, &mut buffer), out)
        };
        let sample = order.iter().step_by(order.len().div_ceil(2000) | 1);
        let (mut row, mut entries) = (vec![0.0; size], vec![0; size]);
        for &index in sample.clone() {
            scaled_row(index, &mut row);
            (0..size).for_each(|place| {
                entries[place] += usize::from(row[place] != self.constants[place])
            });
        }
        let (dense, sparse): (Vec<_>, Vec<_>) =
            (0..size).partition(|&place| entries[place] * SPARSE_RATIO >= sample.len());
        for place in dense {
            self.constants[place] = 0.0;
            self.dense.push((place, Vec::with_capacity(order.len())));
        }
        for block in order.chunks(BLOCK) {
            let mut entries = Vec::new();
            for (k, &index) in block.iter().enumerate() {
                scaled_row(index, &mut row);
                self.dense
                    .iter_mut()
                    .for_each(|(place, column)| column.push(row[*place]));
                let rests = sparse
                    .iter()
                    .map(|&place| (k as u8, place as u32, row[place] - self.constants[place]));
                entries.extend(rests.filter(|entry| entry.2 != 0.0));
            }
            self.sparse.push(entries);
        }
    }

    /// About how many operations a pass takes for the coefficients.
    pub(super) fn design_cost(&self) -> usize {
        self.responses.len() * self.dense.len() + self.sparse.iter().map(Vec::len).sum::<usize>()
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.responses.len();
        (0..count)
            .step_by(BLOCK)
            .map(move |first| first..count.min(first + BLOCK))
    }

    pub(super) fn weights(&self, rows: Range<usize>) -> &[f64] {
        match () {
            () if self.is_weighted => &self.weights[rows],
            () if rows.end == self.responses.len() => &self.weights[BLOCK..],
            () => &self.weights[..BLOCK],
        }
    }

    /// Writes `origin` plus the design times `theta` for a block of `rows`.
    pub(super) fn times(&self, rows: Range<usize>, origin: f64, theta: &[f64], out: &mut [f64]) {
        out.fill(origin + super::level::dot(&self.constants, &theta[..self.constants.len()]));
        for (place, column) in self.dense.iter().filter(|column| theta[column.0] != 0.0) {
            add_scaled(out, theta[*place], &column[rows.clone()]);
        }
        for &(row, place, value) in &self.sparse[rows.start / BLOCK] {
            out[usize::from(row)] += value * theta[place as usize];
        }
    }

    /// Adds the design's transpose times the `slopes` of a block of `rows` to `gradient`.
    pub(super) fn add_transposed(&self, rows: Range<usize>, slopes: &[f64], gradient: &mut [f64]) {
        let sum = total(slopes);
        gradient
            .iter_mut()
            .zip(&self.constants)
            .for_each(|(slope, constant)| *slope += sum * constant);
        for (place, column) in &self.dense {
            gradient[*place] += inner_product(&column[rows.clone()], slopes);
        }
        for &(row, place, value) in &self.sparse[rows.start / BLOCK] {
            gradient[place as usize] += value * slopes[usize::from(row)];
        }
    }

    /// Writes the linear predictors of a block of `rows`.
    pub(super) fn etas(
        &self,
        rows: Range<usize>,
        theta: &[f64],
        effects: &[Vec<f64>],
        out: &mut [f64],
    ) {
        self.times(rows.clone(), self.origin, theta, out);
        if let Some(offsets) = &self.offsets {
            add_scaled(out, 1.0, &offsets[rows.clone()]);
        }
        for (members, effects) in self.factors.iter().zip(effects) {
            members.add_effects(rows.clone(), effects, out);
        }
    }

    /// Asks for the block after `rows`, which then arrives while their likelihood is worked out.
    fn prefetch_after(&self, rows: Range<usize>) {
        if self.responses.len() < CACHED_ROWS {
            return;
        }
        let slopes = self
            .factors
            .iter()
            .flat_map(|members| members.terms.iter().flatten());
        let columns = self
            .dense
            .iter()
            .map(|column| &column.1)
            .chain(slopes)
            .chain(&self.offsets);
        let weights = Some(&self.weights).filter(|_| self.is_weighted);
        columns
            .chain(weights)
            .chain([&self.responses])
            .for_each(|column| prefetch_run(column, rows.end, BLOCK));
        self.factors
            .iter()
            .for_each(|members| prefetch_run(&members.levels, rows.end, BLOCK));
    }

    /// Every linear predictor, in the order of the regression's own rows.
    pub(super) fn all_etas(&self, theta: &[f64], effects: &[Vec<f64>]) -> Vec<f64> {
        let mut etas = vec![0.0; self.responses.len()];
        self.blocks()
            .for_each(|rows| self.etas(rows.clone(), theta, effects, &mut etas[rows]));
        self.positions
            .iter()
            .map(|&position| etas[position as usize])
            .collect()
    }

    /// Overwrites the `etas` of a block of `rows` with the slopes by them, and writes the rows' `values`.
    pub(super) fn evaluate(
        &self,
        likelihood: &AnyLikelihood,
        rows: Range<usize>,
        (extras, by_extras): (&[f64], &mut [f64]),
        etas: &mut [f64],
        values: &mut [f64],
    ) {
        let (responses, weights) = (&self.responses[rows.clone()], self.weights(rows));
        if !self.is_normal {
            return likelihood.each(EachRow {
                responses,
                weights,
                etas,
                values,
                extras,
                by_extras,
            });
        }
        for ((eta, value), (response, weight)) in etas
            .iter_mut()
            .zip(values)
            .zip(responses.iter().zip(weights))
        {
            let error = *eta - response;
            (*eta, *value) = (weight * error, 0.5 * weight * error * error);
        }
    }

    /// Minus the log likelihood at the coefficients and extras `theta`. It overwrites any `gradient` by those, and
    /// hands each block's values and slopes to `collect`.
    pub(super) fn pass(
        &self,
        likelihood: &AnyLikelihood,
        (theta, effects): (&[f64], &[Vec<f64>]),
        mut gradient: Option<&mut [f64]>,
        collect: Collect<'_>,
    ) -> f64 {
        let (size, mut sum) = (self.constants.len(), 0.0);
        let [mut etas, mut values] = [[0.0; BLOCK]; 2];
        mc_core::with_scratch(theta.len(), |slopes| {
            for rows in self.blocks() {
                let (etas, values) = (&mut etas[..rows.len()], &mut values[..rows.len()]);
                self.etas(rows.clone(), theta, effects, etas);
                self.prefetch_after(rows.clone());
                self.evaluate(
                    likelihood,
                    rows.clone(),
                    (&theta[size..], &mut slopes[size..]),
                    etas,
                    values,
                );
                if gradient.is_some() {
                    self.add_transposed(rows.clone(), etas, slopes);
                }
                sum += total(values);
                collect(rows, values, etas);
            }
            if let Some(gradient) = &mut gradient {
                gradient.copy_from_slice(slopes);
            }
        });
        sum
    }
}
