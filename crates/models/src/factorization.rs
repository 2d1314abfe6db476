//! Bayesian probabilistic matrix factorisation.

use langevin::Potential;
use mc_core::{Moments, StepError, Stream, with_scratch};
use mcmc::Metric;
use ndarray::{aview_mut1, aview1};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The shape and rate of the gamma prior on each factor's precision.
const PRECISION_PRIOR: (f64, f64) = (1.0, 1.0);
/// The most numbers in θ.
pub(crate) const MAX_PARAMETERS: usize = 1 << 30;

/// What a user thought of an item. Both are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rating {
    /// The user.
    pub user: usize,
    /// The item.
    pub item: usize,
    /// The rating.
    pub value: f64,
}

/// Standardised ratings are N(uᵢ · vⱼ, σ²), for a vector of `rank` factors for each user and each item.
///
/// Factor k of the users is N(0, 1 / λₖ) with λₖ ~ Gamma(1, 1), and likewise for the items. The λ are integrated out.
/// Factors that the data do not need shrink together, so too large a rank does little harm. ln σ is N(0, 1).
///
/// θ holds the users' vectors, the items', and ln σ. Factors are not identified, so judge a run by its predictions.
/// [`Averaged::with_bias_from`](crate::Averaged::with_bias_from) measures their bias.
#[derive(Clone, Debug)]
pub struct Factorization {
    ratings: Vec<Rating>,
    users: usize,
    items: usize,
    rank: usize,
    mean: f64,
    sd: f64,
}

impl Factorization {
    /// The model for (users, items) = `shape`.
    ///
    /// # Errors
    /// If a rating is out of range or not finite, all are the same, or the rank is 0 or far too large.
    pub fn new(
        mut ratings: Vec<Rating>,
        shape: (usize, usize),
        rank: usize,
    ) -> Result<Self, Error> {
        let (users, items) = shape;
        StepError::check_positive("rank", rank as f64)?;
        if users.saturating_add(items).saturating_mul(rank) > MAX_PARAMETERS {
            return Err(Error::Memory {
                rows: users.saturating_add(items),
                columns: rank,
            });
        }
        if let Some(row) = ratings.iter().position(|rating| {
            rating.user >= users || rating.item >= items || !rating.value.is_finite()
        }) {
            let wanted = "finite, and for a user and an item that exist";
            return Err(Error::Observation {
                what: "ratings",
                row: row + 1,
                value: ratings[row].value,
                wanted,
            });
        }
        let moments: Moments = ratings.iter().map(|rating| rating.value).collect();
        let variance = moments
            .variance()
            .ok()
            .filter(|variance| variance.value > 0.0);
        let (Ok(mean), Some(variance)) = (moments.mean(), variance) else {
            return Err(StepError::Invalid(
                "there must be three ratings or more, and not all the same".into(),
            )
            .into());
        };
        let (mean, sd) = (mean.value, variance.value.sqrt());
        ratings
            .iter_mut()
            .for_each(|rating| rating.value = (rating.value - mean) / sd);
        Ok(Self {
            ratings,
            users,
            items,
            rank,
            mean,
            sd,
        })
    }

    fn places(&self, user: usize, item: usize) -> [std::ops::Range<usize>; 2] {
        [user, self.users + item].map(|owner| owner * self.rank..(owner + 1) * self.rank)
    }

    /// The mean rating that θ predicts, in the ratings' own units. For an unknown user or item it is the overall mean.
    ///
    /// # Panics
    /// If θ is shorter than the dimension.
    pub fn predict(&self, theta: &[f64], user: usize, item: usize) -> f64 {
        if user >= self.users || item >= self.items {
            return self.mean;
        }
        let [user, item] = self.places(user, item);
        self.mean + self.sd * aview1(&theta[user]).dot(&aview1(&theta[item]))
    }

    /// The sd of the noise under θ, in the ratings' own units.
    pub fn noise(&self, theta: &[f64]) -> f64 {
        self.sd * theta.last().map_or(1.0, |log_sigma| log_sigma.exp())
    }

    /// Small random factors, with all variation put down to noise.
    pub fn start(&self, rng: &mut Stream) -> Vec<f64> {
        let size = (self.rank as f64).powf(-0.25) / 2.0;
        (1..self.dimension())
            .map(|_| size * rng.normal())
            .chain([0.0])
            .collect()
    }

    /// A preconditioner from the counts of ratings: who has more is known better, and takes smaller steps.
    pub fn metric(&self) -> Metric {
        let mut counts = vec![self.rank as f64; self.users + self.items];
        for rating in &self.ratings {
            counts[rating.user] += 1.0;
            counts[self.users + rating.item] += 1.0;
        }
        let curvatures = counts
            .into_iter()
            .flat_map(|count| std::iter::repeat_n(count, self.rank))
            .chain([2.0 * self.ratings.len() as f64]);
        Metric::diagonal(
            curvatures
                .map(|curvature| curvature.sqrt().recip())
                .collect::<Vec<_>>(),
        )
        .unwrap_or_default()
    }

    /// A row's terms, given 1 / σ², which a batch works out once.
    #[inline]
    fn add_rating(
        &self,
        theta: &[f64],
        precision: f64,
        row: usize,
        weight: f64,
        gradient: &mut [f64],
    ) -> f64 {
        let Rating { user, item, value } = self.ratings[row];
        let [user, item] = self.places(user, item);
        let (of_user, of_item, last) = (
            aview1(&theta[user.clone()]),
            aview1(&theta[item.clone()]),
            theta.len() - 1,
        );
        let error = of_user.dot(&of_item) - value;
        aview_mut1(&mut gradient[user]).scaled_add(weight * precision * error, &of_item);
        aview_mut1(&mut gradient[item]).scaled_add(weight * precision * error, &of_user);
        gradient[last] += weight * (1.0 - precision * error * error);
        0.5 * precision * error * error + theta[last]
    }
}

impl Potential for Factorization {
    fn dimension(&self) -> usize {
        (self.users + self.items) * self.rank + 1
    }

    fn rows(&self) -> usize {
        self.ratings.len()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let (middle, last) = (self.users * self.rank, theta.len() - 1);
        gradient[last] += theta[last];
        let side = |places: std::ops::Range<usize>| {
            let (vectors, shape) = (
                theta[places.clone()].chunks_exact(self.rank),
                PRECISION_PRIOR.0 + 0.5 * (places.len() / self.rank) as f64,
            );
            with_scratch(self.rank, |rates| {
                rates.fill(PRECISION_PRIOR.1);
                vectors.clone().for_each(|vector| {
                    rates
                        .iter_mut()
                        .zip(vector)
                        .for_each(|(rate, x)| *rate += 0.5 * x * x)
                });
                let value: f64 = rates.iter().map(|rate| shape * rate.ln()).sum();
                rates.iter_mut().for_each(|rate| *rate = shape / *rate);
                for (sums, vector) in gradient[places].chunks_exact_mut(self.rank).zip(vectors) {
                    sums.iter_mut()
                        .zip(vector)
                        .zip(&*rates)
                        .for_each(|((sum, x), precision)| *sum += precision * x);
                }
                value
            })
        };
        [0..middle, middle..last].map(side).iter().sum::<f64>() + 0.5 * theta[last] * theta[last]
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.add_rating(
            theta,
            (-2.0 * theta[theta.len() - 1]).exp(),
            row,
            weight,
            gradient,
        )
    }

    fn add_batch(&self, theta: &[f64], batch: langevin::Batch<'_>, gradient: &mut [f64]) {
        let precision = (-2.0 * theta[theta.len() - 1]).exp();
        batch
            .rows
            .iter()
            .zip(batch.weights)
            .for_each(|(&row, &weight)| {
                _ = self.add_rating(theta, precision, row, weight, gradient)
            });
    }
}
