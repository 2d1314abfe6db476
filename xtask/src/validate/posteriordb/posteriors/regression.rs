//! The linear regressions.

use std::path::Path;

use anyhow::Result;
use mcmc::laws::{Law, normal};
use mcmc::{Matrix, Model};
use ndarray::{Array2, Axis, concatenate};

use super::Posterior;

pub(super) trait Prior: Law + Copy + Send + Sync + 'static {}

impl<L: Law + Copy + Send + Sync + 'static> Prior for L {}

/// The response, and the predictors.
pub(super) struct Design(Vec<f64>, Array2<f64>);

impl Design {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let table = formats::read_table(&folder.join("design.csv"), &Default::default())?;
        Ok(Self(
            table.values().column(0).to_vec(),
            table.values().split_at(Axis(1), 1).1.to_owned(),
        ))
    }

    pub(super) fn with_ones(self) -> Self {
        let predictors = concatenate![Axis(1), Array2::ones((self.0.len(), 1)), self.1];
        Self(self.0, predictors)
    }

    /// With no intercept apart from the vector `beta`.
    pub(super) fn plain<P: Prior>(self, beta: P, sigma: impl Prior) -> Result<Box<Posterior>> {
        self.model(None::<(_, P)>, ("beta", beta), sigma)
    }

    pub(super) fn model(
        self,
        intercept: Option<(&str, impl Prior)>,
        (name, prior): (&str, impl Prior),
        sigma: impl Prior,
    ) -> Result<Box<Posterior>> {
        let (mut model, design) = (Model::builder(), Matrix::dense(self.1.view()));
        let intercept = intercept.map(|(name, prior)| model.scalar(name, prior));
        let slopes = model.vector(name, design.columns(), prior);
        let sigma = model.scalar("sigma", sigma);
        model.observe("y", self.0, move |x, rows| {
            normal(
                rows.of(&design).dot(&x[slopes]) + intercept.map_or(0.0.into(), |at| x[at]),
                x[sigma],
            )
        });
        let model = model.build()?;
        // The references call a single slope by its bare name.
        Ok(Box::new(if self.1.ncols() == 1 {
            model.derive(name, move |x| x[slopes][0])?
        } else {
            model
        }))
    }
}
