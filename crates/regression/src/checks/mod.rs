//! What the data cannot tell, and where they contradict the model.

mod design;
mod factor;
mod overdispersion;
mod separation;

use langevin::Batch;
use ndarray::Array2;

use crate::Regression;

impl Regression {
    /// The coefficients of one linear predictor.
    fn terms(&self) -> usize {
        self.columns.len() + usize::from(self.encoding().intercept)
    }

    /// The Hessian of minus the log likelihood of every `stride`th row.
    fn curvature(&self, theta: &[f64], stride: usize) -> Array2<f64> {
        let rows: Vec<_> = (0..self.rows()).step_by(stride).collect();
        let batch = Batch {
            rows: &rows,
            weights: &vec![1.0; rows.len()],
        };
        self.potential
            .batch_hessian(theta, batch)
            .expect("a regression knows its Hessian")
    }

    /// Its gradient.
    fn slope(&self, theta: &[f64], stride: usize) -> Vec<f64> {
        let rows: Vec<_> = (0..self.rows()).step_by(stride).collect();
        let (batch, mut slope) = (
            Batch {
                rows: &rows,
                weights: &vec![1.0; rows.len()],
            },
            vec![0.0; theta.len()],
        );
        self.potential.add_batch(theta, batch, &mut slope);
        slope
    }
}
