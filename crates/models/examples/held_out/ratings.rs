//! Factorisation at rank 20, sampled on four fifths of some ratings and scored on the rest.

use anyhow::Result;
use langevin::Potential;
use mc_core::{Estimate, Run, Settings, Start, Stream};
use models::{Average, Factorization, Rating};
use ndarray::Array2;

use super::score::{Score, is_held_out, mean};

/// The sd of the noise in simulated ratings.
pub(crate) const NOISE: f64 = 0.5;
const RANK: usize = 20;
const BATCHES: usize = 10;
const STEP: f64 = 0.1;
const WARMUP: u64 = 800;
const DRAWS: u64 = 80;
const THIN: u64 = 10;

/// 100,000 different cells of a 943 x 1682 matrix of rank 5, whose entries have mean 3 and sd 0.8, plus noise.
pub(crate) fn simulate() -> Vec<Rating> {
    let (users, items, rank, mut rng) = (943, 1682, 5, Stream::new(2021, 0));
    let [of_users, of_items] =
        [users, items].map(|count| Array2::from_shape_simple_fn((count, rank), || rng.normal()));
    let cells = mc_core::rand::seq::index::sample(&mut rng, users * items, 100_000);
    let rate = |cell: usize| {
        let (user, item) = (cell / items, cell % items);
        let signal = of_users.row(user).dot(&of_items.row(item)) / (rank as f64).sqrt();
        Rating {
            user,
            item,
            value: 3.0 + 0.8 * signal + NOISE * rng.normal(),
        }
    };
    cells.into_iter().map(rate).collect()
}

pub(crate) struct Study {
    model: Factorization,
    held_out: Vec<Rating>,
    training_mean: f64,
}

impl Study {
    pub(crate) fn new(ratings: &[Rating]) -> Result<Self> {
        let shape = ratings.iter().fold((0, 0), |(users, items), rating| {
            (users.max(rating.user + 1), items.max(rating.item + 1))
        });
        let part = |held| -> Vec<_> {
            (0..ratings.len())
                .filter(|&row| is_held_out(row) == held)
                .map(|row| ratings[row])
                .collect()
        };
        let training = part(false);
        Ok(Self {
            training_mean: training.iter().map(|rating| rating.value).sum::<f64>()
                / training.len() as f64,
            model: Factorization::new(training, shape, RANK)?,
            held_out: part(true),
        })
    }

    fn rmse(&self, predictions: &[f64]) -> Result<Estimate> {
        let mut error = mean(
            self.held_out
                .iter()
                .zip(predictions)
                .map(|(rating, guess)| (rating.value - guess).powi(2)),
        )?;
        error.value = error.value.sqrt();
        error.standard_error /= 2.0 * error.value;
        Ok(error)
    }

    /// The RMSE of predicting the mean.
    pub(crate) fn baseline(&self) -> Result<Estimate> {
        self.rmse(&vec![self.training_mean; self.held_out.len()])
    }

    /// The RMSE of four chains of preconditioned SGLD, each step cut into `parts`.
    pub(crate) fn sample(&self, parts: u64) -> Result<Score> {
        let model = &self.model;
        let kernel = langevin::sgld(STEP / parts as f64, model.rows().div_ceil(BATCHES))
            .with_metric(model.metric())
            // The factors' bias would say nothing of the predictions'.
            .without_bias_estimate();
        let average = Average::of(self.held_out.len(), |theta, out| {
            for (out, rating) in out.iter_mut().zip(&self.held_out) {
                *out = model.predict(theta, rating.user, rating.item);
            }
        });
        let settings = Settings::new(parts)
            .warmup(WARMUP * parts)
            .draws(DRAWS)
            .thin(THIN * parts);
        let mut run = Run::new(
            model,
            kernel,
            Start::random(|rng| model.start(rng)),
            average,
            settings,
        )?;
        run.finish()?;
        let chains: Vec<_> = run.observers().map(|chain| chain.value.clone()).collect();
        Score::of(&chains, |predictions| self.rmse(predictions))
    }
}
