//! A Bayesian neural network that classifies.

use std::ops::Range;

use faer::{Accum, MatMut, MatRef, Par};
use langevin::{Batch, Potential};
use mc_core::simd::{self, Lanes, Simd, WithSimd};
use mc_core::{StepError, Stream, with_scratch};
use ndarray::ArrayView2;

use crate::factorization::MAX_PARAMETERS;
use crate::{Design, Error};

/// Rows in each matrix product: enough to repay packing the weights, and few enough for the cache.
const CHUNK: usize = 320;

/// P(class | x) = softmax(tanh(x W + b) V + c), with N(0, `prior_sd`²) on every weight and bias.
///
/// θ holds W (inputs by hidden units, row by row), b, V and c. Inputs should have a size of about 1. Weights are not
/// identified, so judge a run by its predictions: R-hat and the bias of the weights mean nothing.
/// [`Averaged::with_bias_from`](crate::Averaged::with_bias_from) measures that of the predictions.
///
/// ```
/// use mc_core::{Run, Settings, Start};
/// use models::{Average, Design, Network};
///
/// // Exclusive or, which no linear model can learn.
/// let corners = ndarray::array![[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
/// let design = Design::from_rows(200, 2, |row, x| x.copy_from_slice(&corners.row(row % 4).to_vec()))?;
/// let network = Network::new(design, (0..200).map(|row| [0, 1, 1, 0][row % 4]).collect(), 8, 1.0)?;
/// let average = Average::of(4 * 2, |theta, out| network.predict(theta, corners.view(), out));
/// let start = Start::random(|rng| network.start(rng));
/// let mut run = Run::new(&network, langevin::sgld(0.003, 50), start, average, Settings::new(1))?;
/// run.finish()?;
/// let chances = Average::pool(run.observers().map(|chain| &chain.value)).unwrap().mean;
/// assert!(chances[0] > 0.9 && chances[3] > 0.9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Network {
    design: Design,
    labels: Vec<usize>,
    hidden: usize,
    classes: usize,
    precision: f64,
}

/// `out` (+)= `left` `right`. Transposed, as faer is quickest with the result in columns.
fn multiply(out: &mut [f64], accumulate: Accum, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    let out = MatMut::from_column_major_slice_mut(out, right.ncols(), left.nrows());
    faer::linalg::matmul::matmul(
        out,
        accumulate,
        right.transpose(),
        left.transpose(),
        1.0,
        Par::Seq,
    );
}

fn matrix(values: &[f64], columns: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(values, values.len() / columns, columns)
}

/// One layer's outputs, from `layer`: its weights, and then its biases.
fn affine(inputs: MatRef<'_, f64>, layer: &[f64], out: &mut [f64]) {
    let width = layer.len() / (inputs.ncols() + 1);
    let (weights, biases) = layer.split_at(layer.len() - width);
    out.chunks_exact_mut(width)
        .for_each(|row| row.copy_from_slice(biases));
    multiply(out, Accum::Add, inputs, matrix(weights, width));
}

/// Adds to a layer's gradient, given the `slopes` by its outputs.
fn add_affine_gradient(inputs: MatRef<'_, f64>, slopes: &[f64], layer: &mut [f64]) {
    let width = layer.len() / (inputs.ncols() + 1);
    let (weights, biases) = layer.split_at_mut(layer.len() - width);
    multiply(
        weights,
        Accum::Add,
        inputs.transpose(),
        matrix(slopes, width),
    );
    slopes.chunks_exact(width).for_each(|row| {
        biases
            .iter_mut()
            .zip(row)
            .for_each(|(sum, slope)| *sum += slope)
    });
}

/// Turns scores into probabilities, and returns the logarithm of their normaliser.
fn softmax(scores: &mut [f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores
        .iter_mut()
        .for_each(|score| *score = (*score - top).exp());
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|odds| *odds /= total);
    top + total.ln()
}

struct Tanh<'a>(&'a mut [f64]);

impl WithSimd for Tanh<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (one, (body, tail)) = (Lanes::splat(simd, 1.0), S::as_mut_simd_f64s(self.0));
        for values in body {
            *values = (one - one * 2.0 / ((one.with(*values) * 2.0).exp() + 1.0)).raw();
        }
        tail.iter_mut().for_each(|value| *value = value.tanh());
    }
}

impl Network {
    /// The most classes.
    pub const MAX_CLASSES: usize = 100_000;

    /// The network with `hidden` units for `labels`, which count the classes from 0.
    ///
    /// # Errors
    /// If there is not one label for each row, a size is zero or far too large, or the prior's sd is not positive.
    pub fn new(
        design: Design,
        labels: Vec<usize>,
        hidden: usize,
        prior_sd: f64,
    ) -> Result<Self, Error> {
        Error::check_size("labels", design.rows(), labels.len())?;
        for (name, value) in [
            ("prior sd", prior_sd),
            ("number of hidden units", hidden as f64),
            ("number of inputs", design.columns() as f64),
        ] {
            StepError::check_positive(name, value)?;
        }
        if let Some(row) = labels.iter().position(|&label| label >= Self::MAX_CLASSES) {
            return Err(Error::Observation {
                what: "labels",
                row: row + 1,
                value: labels[row] as f64,
                wanted: "below 100,000",
            });
        }
        let classes = labels.iter().max().map_or(2, |last| (last + 1).max(2));
        let rows = design.columns() + 1 + classes;
        if rows.saturating_mul(hidden) > MAX_PARAMETERS {
            return Err(Error::Memory {
                rows,
                columns: hidden,
            });
        }
        Ok(Self {
            design,
            labels,
            hidden,
            classes,
            precision: prior_sd.powi(-2),
        })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    fn first_layer(&self) -> usize {
        (self.design.columns() + 1) * self.hidden
    }

    /// Random weights that keep every unit in its responsive range.
    pub fn start(&self, rng: &mut Stream) -> Vec<f64> {
        let fan_in = |index| {
            if index < self.first_layer() {
                self.design.columns()
            } else {
                self.hidden
            }
        };
        (0..self.dimension())
            .map(|index| rng.normal() / (fan_in(index) as f64).sqrt())
            .collect()
    }

    /// Writes the class probabilities of each row of `inputs`, row by row.
    ///
    /// # Panics
    /// If a size does not fit the network.
    pub fn predict(&self, theta: &[f64], inputs: ArrayView2<'_, f64>, out: &mut [f64]) {
        assert_eq!(
            (theta.len(), inputs.ncols(), out.len()),
            (
                self.dimension(),
                self.design.columns(),
                inputs.nrows() * self.classes
            )
        );
        let inputs = inputs.as_standard_layout();
        let chunks = inputs
            .as_slice()
            .unwrap_or_default()
            .chunks(CHUNK * self.design.columns());
        for (inputs, out) in chunks.zip(out.chunks_mut(CHUNK * self.classes)) {
            with_scratch(out.len() / self.classes * self.hidden, |units| {
                self.forward(theta, inputs, units, out)
            });
            out.chunks_exact_mut(self.classes)
                .for_each(|scores| _ = softmax(scores));
        }
    }

    fn forward(&self, theta: &[f64], inputs: &[f64], units: &mut [f64], scores: &mut [f64]) {
        let (first, second) = theta.split_at(self.first_layer());
        affine(matrix(inputs, self.design.columns()), first, units);
        simd::dispatch(Tanh(units));
        affine(matrix(units, self.hidden), second, scores);
    }

    /// Adds the gradient of `count` rows, of which `pick` gives each with its weight, and returns their value.
    fn add(
        &self,
        theta: &[f64],
        count: usize,
        pick: impl Fn(usize) -> (usize, f64),
        gradient: &mut [f64],
    ) -> f64 {
        let (width, hidden, classes) = (self.design.columns(), self.hidden, self.classes);
        let (by_first, by_second) = gradient.split_at_mut(self.first_layer());
        let second = matrix(&theta[self.first_layer()..][..hidden * classes], classes);
        let (length, mut value, mut buffer) = (
            count.div_ceil(count.div_ceil(CHUNK).max(1)).max(1),
            0.0,
            Vec::new(),
        );
        with_scratch(length * (width + 2 * hidden + classes), |scratch| {
            for first in (0..count).step_by(length) {
                let rows = length.min(count - first);
                let (inputs, rest) = scratch.split_at_mut(rows * width);
                let (units, rest) = rest.split_at_mut(rows * hidden);
                let (by_units, rest) = rest.split_at_mut(rows * hidden);
                let scores = &mut rest[..rows * classes];
                for (out, index) in inputs.chunks_exact_mut(width).zip(first..) {
                    out.copy_from_slice(self.design.row(pick(index).0, &mut buffer));
                }
                self.forward(theta, inputs, units, scores);
                for (scores, (row, weight)) in
                    scores.chunks_exact_mut(classes).zip((first..).map(&pick))
                {
                    value -= scores[self.labels[row]];
                    value += softmax(scores);
                    scores[self.labels[row]] -= 1.0;
                    scores.iter_mut().for_each(|slope| *slope *= weight);
                }
                add_affine_gradient(matrix(units, hidden), scores, by_second);
                multiply(
                    by_units,
                    Accum::Replace,
                    matrix(scores, classes),
                    second.transpose(),
                );
                by_units
                    .iter_mut()
                    .zip(&*units)
                    .for_each(|(slope, unit)| *slope *= 1.0 - unit * unit);
                add_affine_gradient(matrix(inputs, width), by_units, by_first);
            }
        });
        value
    }
}

impl Potential for Network {
    fn dimension(&self) -> usize {
        self.first_layer() + (self.hidden + 1) * self.classes
    }

    fn rows(&self) -> usize {
        self.labels.len()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let theta = ndarray::aview1(theta);
        ndarray::aview_mut1(gradient).scaled_add(self.precision, &theta);
        0.5 * self.precision * theta.dot(&theta)
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.add(theta, 1, |_| (row, weight), gradient)
    }

    fn add_batch(&self, theta: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        self.add(
            theta,
            batch.rows.len(),
            |index| (batch.rows[index], batch.weights[index]),
            gradient,
        );
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.add(
            theta,
            rows.len(),
            |index| (rows.start + index, 1.0),
            gradient,
        )
    }
}
