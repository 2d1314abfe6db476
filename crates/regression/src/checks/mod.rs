//! What the data cannot tell, and where they contradict the model or its prior.

mod climb;
mod design;
mod grouped;
mod influence;
mod sandwich;
mod separation;
mod stated;

use langevin::{Batch, Potential};
use mcmc::linalg::Cholesky;
use models::Glm;
use ndarray::{Array1, Array2, s};

pub(crate) use design::check_design;
pub(crate) use grouped::check_grouped;
pub(crate) use influence::Influence;
pub(crate) use sandwich::{Residual, Sandwich, too_narrow};
pub(crate) use stated::check_stated;

/// A column is dependent if earlier ones leave less than this share of its sum of squares.
/// Numbers that only come near to that have been [replaced](crate::conditioning) by then.
pub(crate) const DEPENDENT: f64 = 1e-13;

fn every(model: &Glm, stride: usize) -> (Vec<usize>, Vec<f64>) {
    let rows: Vec<_> = (0..model.rows()).step_by(stride).collect();
    let weights = vec![1.0; rows.len()];
    (rows, weights)
}

/// The Hessian of minus the log likelihood of every `stride`th row.
fn curvature(model: &Glm, theta: &[f64], stride: usize) -> Array2<f64> {
    let (rows, weights) = every(model, stride);
    model
        .batch_hessian(
            theta,
            Batch {
                rows: &rows,
                weights: &weights,
            },
        )
        .expect("a regression knows its Hessian")
}

/// Its gradient.
fn slope(model: &Glm, theta: &[f64], stride: usize) -> Array1<f64> {
    let (rows, weights) = every(model, stride);
    let mut slope = vec![0.0; theta.len()];
    model.add_batch(
        theta,
        Batch {
            rows: &rows,
            weights: &weights,
        },
        &mut slope,
    );
    slope.into()
}

/// Factors the leading `size` rows and columns of `matrix`, passing over dependent ones.
fn factor(matrix: &Array2<f64>, size: usize) -> Cholesky {
    Cholesky::semidefinite(matrix.slice(s![..size, ..size]), DEPENDENT)
}
