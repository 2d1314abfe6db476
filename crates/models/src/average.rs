//! Predictions averaged over a run, so that its draws need not be stored.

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
    /// Its Monte Carlo standard error, from the spread between chains. Absent for a single chain. It misses what
    /// the chains share: the bias of the step size, and too short a warm-up.
    pub standard_error: Option<Array1<f64>>,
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
        })
    }
}
