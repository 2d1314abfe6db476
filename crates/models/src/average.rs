//! Predictions averaged over a run, so that its draws need not be stored.

use std::fmt;

use mc_core::{Fold, with_scratch};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

/// One chain's running sums of some predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Average {
    sums: Vec<f64>,
    draws: u64,
}

/// The posterior means of some predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Averaged {
    /// The mean over all chains.
    pub mean: Array1<f64>,
    /// Its Monte Carlo standard error, from the spread between chains. Absent for a single chain.
    pub standard_error: Option<Array1<f64>>,
    /// How far the step size of an unadjusted sampler moves each mean. It is absent, as not measured, until
    /// [`with_bias_from`](Self::with_bias_from) is called. A run's own [`Bias`](mc_core::Bias) is that of the
    /// parameters, and says nothing of this.
    #[serde(default)]
    pub bias: Option<Array1<f64>>,
    /// The standard error of the bias.
    #[serde(default)]
    pub bias_error: Option<Array1<f64>>,
}

impl Averaged {
    /// Measures the bias from an independent run of the same predictions at half the step size. To first order a bias
    /// is in proportion to the step, so it is twice the difference. Absent if the two differ in length.
    pub fn with_bias_from(self, half_step: &Self) -> Option<Self> {
        let errors = self
            .standard_error
            .as_ref()
            .zip(half_step.standard_error.as_ref());
        (self.mean.len() == half_step.mean.len()).then(|| Self {
            bias: Some(2.0 * (&self.mean - &half_step.mean)),
            bias_error: errors.map(|(ours, theirs)| 2.0 * (ours.pow2() + theirs.pow2()).sqrt()),
            ..self.clone()
        })
    }
}

/// A line for each prediction, with its Monte Carlo error and its bias, or the words that they were not measured.
impl fmt::Display for Averaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, mean) in self.mean.iter().enumerate() {
            let shown = |figures: &Option<Array1<f64>>| {
                let figure = figures.as_ref().and_then(|figures| figures.get(index));
                figure.map_or("not measured".into(), |figure| format!("{figure:.1e}"))
            };
            write!(
                f,
                "{mean:.4e} (Monte Carlo error {}, bias {}",
                shown(&self.standard_error),
                shown(&self.bias)
            )?;
            if self.bias_error.is_some() {
                write!(f, " ± {}", shown(&self.bias_error))?;
            }
            writeln!(f, ")")?;
        }
        Ok(())
    }
}

impl Average {
    /// The observer that averages the `length` numbers that `predict(θ, out)` writes. [`Network`](crate::Network)
    /// has an example.
    pub fn of(
        length: usize,
        predict: impl Fn(&[f64], &mut [f64]) + Clone,
    ) -> Fold<Self, impl Fn(&mut Self, &[f64]) + Clone> {
        Fold::new(
            Self {
                sums: vec![0.0; length],
                draws: 0,
            },
            move |average: &mut Self, theta: &[f64]| {
                with_scratch(length, |out| {
                    predict(theta, out);
                    average
                        .sums
                        .iter_mut()
                        .zip(out)
                        .for_each(|(sum, value)| *sum += *value);
                });
                average.draws += 1;
            },
        )
    }

    /// Pools the chains of one run. Absent if there is no chain, one has no draws, or their lengths differ.
    pub fn pool<'a>(chains: impl IntoIterator<Item = &'a Self>) -> Option<Averaged> {
        let means = chains.into_iter().map(|chain| {
            (chain.draws > 0).then(|| &ndarray::aview1(&chain.sums) / chain.draws as f64)
        });
        let means: Vec<Array1<f64>> = means.collect::<Option<_>>()?;
        let stacked = ndarray::stack(
            ndarray::Axis(0),
            &means.iter().map(|mean| mean.view()).collect::<Vec<_>>(),
        )
        .ok()?;
        let standard_error = (means.len() > 1)
            .then(|| stacked.std_axis(ndarray::Axis(0), 1.0) / (means.len() as f64).sqrt());
        Some(Averaged {
            mean: stacked.mean_axis(ndarray::Axis(0))?,
            standard_error,
            bias: None,
            bias_error: None,
        })
    }
}
