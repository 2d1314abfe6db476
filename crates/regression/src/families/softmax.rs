//! A response with several classes.

use models::{AnyLikelihood, LogNormal, Observations};
use ndarray::{Array2, ArrayView2, Axis};

use super::{Location, Rules};
use crate::predictive::{Noise, Prediction};

pub(super) struct Softmax;

impl Rules for Softmax {
    fn likelihood(&self, classes: usize, _: LogNormal) -> AnyLikelihood {
        models::Softmax { classes }.into()
    }

    fn locate(&self, _: &Observations, _: bool) -> Result<Location, String> {
        Ok(Location::LOGARITHMIC)
    }

    fn predict(&self, eta: ArrayView2<'_, f64>, _: &Noise, _: f64) -> Option<Prediction> {
        // The first class has η = 0.
        let top = eta.fold_axis(Axis(0), 0.0, |top: &f64, &eta| top.max(eta));
        let mut odds = Array2::from_shape_fn((eta.nrows() + 1, eta.ncols()), |(class, draw)| {
            (class.checked_sub(1).map_or(0.0, |row| eta[[row, draw]]) - top[draw]).exp()
        });
        odds /= &odds.sum_axis(Axis(0));
        Prediction::of_classes(&odds)
    }

    fn ratio(&self) -> Option<&'static str> {
        Some("odds ratio")
    }

    fn mean(&self, _: f64, _: f64) -> Option<f64> {
        None
    }
}
