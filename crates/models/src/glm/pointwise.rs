//! A regression's rows one by one, at many draws at once: what leave-one-out and replicated data need.

use mc_core::Stream;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::Glm;
use crate::EachRow;
use crate::design::LINE;

/// A block of rows is multiplied as a whole unless fewer than one entry in this many is not zero.
const SPARSE_RATIO: usize = 4;

/// A [`Glm`] at fixed points θ.
#[derive(Debug)]
pub struct AtPoints<'a> {
    model: &'a Glm,
    /// For each of the design's columns and then the intercept, its slope: at all points for each linear predictor in turn.
    slopes: Array2<f64>,
    /// Points by extra parameters.
    extras: Array2<f64>,
}

impl Glm {
    /// The model at `points`, each of which begins with a θ.
    ///
    /// # Panics
    /// If they are shorter than that.
    pub fn at_points(&self, points: ArrayView2<'_, f64>) -> AtPoints<'_> {
        let (count, columns) = (points.nrows(), self.design.columns());
        let mut slopes = Array2::zeros((columns + 1, self.likelihood.predictors() * count));
        for (place, point) in points.rows().into_iter().enumerate() {
            let theta = point.slice(s![..self.coefficients()]).to_vec();
            for (class, theta) in theta.chunks_exact(self.scaling.dimension()).enumerate() {
                let mut own = slopes.column_mut(class * count + place);
                own[columns] = self
                    .scaling
                    .each_slope(theta, |column, slope| own[column] = slope);
            }
        }
        let extras = self.coefficients()..self.coefficients() + self.likelihood.extras();
        AtPoints {
            model: self,
            slopes,
            extras: points.slice(s![.., extras]).to_owned(),
        }
    }
}

impl AtPoints<'_> {
    /// The linear predictors of `rows`: for each row, all points for each predictor in turn.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn predictors(&self, rows: &[usize]) -> Array2<f64> {
        let (columns, mut buffer) = (self.model.design.columns(), Vec::new());
        let mut design = Array2::ones((rows.len(), columns + 1));
        for (mut out, &row) in design.rows_mut().into_iter().zip(rows) {
            let values = &self.model.design.row(row, &mut buffer)[..columns];
            out.slice_mut(s![..columns])
                .assign(&ndarray::aview1(values));
        }
        let mut etas = Array2::zeros((rows.len(), self.slopes.ncols()));
        // A mapped table may have anything in a column that is not in use.
        let mut is_used = vec![false; columns];
        self.model
            .scaling
            .columns()
            .for_each(|column| is_used[column] = true);
        for column in (0..columns).filter(|&column| !is_used[column]) {
            design.column_mut(column).fill(0.0);
        }
        if design.iter().filter(|x| **x != 0.0).count() * SPARSE_RATIO > design.len() {
            general_mat_mul(1.0, &design, &self.slopes, 0.0, &mut etas);
        } else {
            for ((row, column), &x) in design.indexed_iter().filter(|entry| *entry.1 != 0.0) {
                etas.row_mut(row).scaled_add(x, &self.slopes.row(column));
            }
        }
        if let Some(offsets) = &self.model.observations.offsets {
            (etas.rows_mut().into_iter().zip(rows)).for_each(|(mut eta, &row)| eta += offsets[row]);
        }
        etas
    }

    /// Writes the whole log likelihood of one observation of each of `rows` at every point, given their
    /// [`predictors`](Self::predictors), with anything that has been added to those.
    ///
    /// # Panics
    /// If a shape is not that of the rows and the points.
    pub fn log_likelihoods(
        &self,
        rows: &[usize],
        etas: ArrayView2<'_, f64>,
        mut out: ArrayViewMut2<'_, f64>,
    ) {
        let (likelihood, observed) = (&self.model.likelihood, &self.model.observations);
        if likelihood.predictors() > 1 {
            let mut unused = vec![0.0; likelihood.predictors() + likelihood.extras()];
            self.each_cell(etas, out.view_mut(), |place, at| {
                likelihood.row(observed.responses[rows[place]], at, &mut unused)
            });
        } else if likelihood.extras() == 0 {
            let mut lanes = Run::new(self.model, etas.ncols());
            for ((eta, mut out), &row) in etas.rows().into_iter().zip(out.rows_mut()).zip(rows) {
                lanes.responses.fill(observed.responses[row]);
                out.assign(&lanes.potentials(eta, &[]));
            }
        } else {
            // The extras differ between points, so the lanes run along the rows.
            let mut lanes = Run::new(self.model, rows.len());
            for (response, &row) in lanes.responses.iter_mut().zip(rows.iter().cycle()) {
                *response = observed.responses[row];
            }
            let points = etas.columns().into_iter().zip(out.columns_mut());
            for ((eta, mut out), extras) in points.zip(self.extras.rows()) {
                out.assign(&lanes.potentials(eta, &extras.to_vec()));
            }
        }
        for (mut out, &row) in out.rows_mut().into_iter().zip(rows) {
            let (constant, trials) = (
                observed.log_likelihood(likelihood, row, 0.0),
                observed.trials(row),
            );
            out.mapv_inplace(|potential| constant - trials * potential);
        }
    }

    /// A new observation of each of `rows` at every point, given their [`predictors`](Self::predictors).
    ///
    /// # Panics
    /// As [`log_likelihoods`](Self::log_likelihoods).
    pub fn replicate(
        &self,
        rows: &[usize],
        etas: ArrayView2<'_, f64>,
        rng: &mut Stream,
    ) -> Array2<f64> {
        let mut out = Array2::zeros((rows.len(), self.extras.nrows()));
        self.each_cell(etas, out.view_mut(), |place, at| {
            let trials = self.model.observations.trials(rows[place]);
            let drawn = self.model.likelihood.draw(at, trials, rng);
            // The likelihood has successes as a share of their trials.
            if trials == 1.0 {
                drawn
            } else {
                (drawn * trials).round()
            }
        });
        out
    }

    /// Writes what `work` makes of each row's place and of the likelihood's arguments at each point.
    fn each_cell(
        &self,
        etas: ArrayView2<'_, f64>,
        mut out: ArrayViewMut2<'_, f64>,
        mut work: impl FnMut(usize, &[f64]) -> f64,
    ) {
        let mut at = Vec::new();
        for ((place, point), out) in out.indexed_iter_mut() {
            at.clear();
            at.extend(
                (point..etas.ncols())
                    .step_by(self.extras.nrows())
                    .map(|k| etas[[place, k]]),
            );
            at.extend(self.extras.index_axis(Axis(0), point));
            *out = work(place, &at);
        }
    }
}

/// Buffers that fill whole registers, for a run of rows or of points.
struct Run<'a> {
    model: &'a Glm,
    responses: Vec<f64>,
    weights: Vec<f64>,
    etas: Vec<f64>,
    values: Vec<f64>,
    by_extras: Vec<f64>,
}

impl<'a> Run<'a> {
    fn new(model: &'a Glm, length: usize) -> Self {
        let padded = length.next_multiple_of(LINE);
        Self {
            model,
            responses: vec![0.0; padded],
            weights: (0..padded).map(|place| f64::from(place < length)).collect(),
            etas: vec![0.0; padded],
            values: vec![0.0; padded],
            by_extras: vec![0.0; model.likelihood.extras()],
        }
    }

    fn potentials(
        &mut self,
        etas: ndarray::ArrayView1<'_, f64>,
        extras: &[f64],
    ) -> ndarray::ArrayView1<'_, f64> {
        ndarray::aview_mut1(&mut self.etas[..etas.len()]).assign(&etas);
        self.model.likelihood.each(EachRow {
            responses: &self.responses,
            weights: &self.weights,
            etas: &mut self.etas,
            values: &mut self.values,
            extras,
            by_extras: &mut self.by_extras,
        });
        ndarray::aview1(&self.values[..etas.len()])
    }
}
