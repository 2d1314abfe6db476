//! The mean of correlated draws.

use serde::{Deserialize, Serialize};

use super::{Estimate, EstimateError, Moments, require_draws};

/// Between this many batches and twice as many are kept, so the error is known to about 8%.
const BATCHES: usize = 64;
/// Neighbouring batch means that correlate beyond this (four standard errors) are too short.
const MAX_CORRELATION: f64 = 0.5;

/// The running mean of a Markov chain's draws, in constant memory.
///
/// Means of batches of b draws are nearly independent once b outlasts the chain's memory, so the
/// standard error is √(b Var(batch mean) / n). Batches double in length as draws come. What
/// correlation ρ > 0 remains between neighbours widens the variance by (1 + ρ) / (1 - ρ).
/// [`Run`](crate::Run) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchMeans {
    /// The first draw. Sums are taken about it, so a large offset costs no accuracy.
    origin: f64,
    batch_length: u64,
    /// The mean of each full batch, less the origin.
    batches: Vec<f64>,
    /// The batch being filled.
    open: Sum,
    /// Draws that a merge left outside any batch. They count toward the mean only.
    loose: Sum,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sum {
    count: u64,
    total: f64,
}

impl Sum {
    fn add(&mut self, count: u64, total: f64) {
        self.count += count;
        self.total += total;
    }
}

impl Default for BatchMeans {
    fn default() -> Self {
        Self::new()
    }
}

impl BatchMeans {
    /// No draws yet.
    pub fn new() -> Self {
        let (open, loose) = Default::default();
        Self {
            origin: 0.0,
            batch_length: 1,
            batches: Vec::new(),
            open,
            loose,
        }
    }

    /// Adds the chain's next draw.
    #[inline]
    pub fn push(&mut self, value: f64) {
        if self.batches.is_empty() && self.count() == 0 {
            self.origin = value;
        }
        self.open.add(1, value - self.origin);
        if self.open.count == self.batch_length {
            self.batches
                .push(std::mem::take(&mut self.open).total / self.batch_length as f64);
            if self.batches.len() == 2 * BATCHES {
                self.double();
            }
        }
    }

    fn double(&mut self) {
        let pairs = self.batches.len() / 2;
        if let Some(odd) = self.batches.get(2 * pairs) {
            self.loose
                .add(self.batch_length, odd * self.batch_length as f64);
        }
        for k in 0..pairs {
            self.batches[k] = 0.5 * (self.batches[2 * k] + self.batches[2 * k + 1]);
        }
        self.batches.truncate(pairs);
        self.batch_length *= 2;
    }

    /// Adds the draws of an independent chain on the same target. Chains that disagree widen the
    /// error, or give [`EstimateError::TooCorrelated`].
    pub fn merge(&mut self, other: &Self) {
        let mut other = other.clone();
        if self.count() == 0 {
            *self = other;
            return;
        }
        while self.batch_length != other.batch_length {
            if self.batch_length < other.batch_length {
                self.double()
            } else {
                other.double()
            }
        }
        let shift = other.origin - self.origin;
        self.batches
            .extend(other.batches.iter().map(|mean| mean + shift));
        for Sum { count, total } in [other.open, other.loose] {
            self.loose.add(count, total + shift * count as f64);
        }
        if self.batches.len() >= 2 * BATCHES {
            self.double();
        }
    }

    /// The number of draws.
    pub fn count(&self) -> u64 {
        self.batches.len() as u64 * self.batch_length + self.open.count + self.loose.count
    }

    /// The mean and its standard error, with a caution if that rests on a handful of batches.
    ///
    /// # Errors
    /// With fewer than 64 draws, one that is not finite, all the same, or a run too short for its correlation.
    pub fn mean(&self) -> Result<Estimate, EstimateError> {
        let draws = self.count();
        require_draws(BATCHES as u64, draws)?;
        let (length, batches) = (self.batch_length as f64, self.batches.len() as f64);
        let centre = self.batches.iter().sum::<f64>() / batches;
        let lagged = |lag: usize| -> f64 {
            let pairs = self.batches.iter().zip(&self.batches[lag..]);
            pairs.map(|(a, b)| (a - centre) * (b - centre)).sum()
        };
        // `max` also turns the 0 / 0 of a constant chain into 0.
        let correlation = (lagged(1) / lagged(0)).max(0.0);
        if correlation > MAX_CORRELATION {
            return Err(EstimateError::TooCorrelated);
        }
        let variance = lagged(0) / (batches - 1.0) * (1.0 + correlation) / (1.0 - correlation);
        let total = centre * batches * length + self.open.total + self.loose.total;
        if variance == 0.0 && total == 0.0 {
            return Err(EstimateError::NoVariation {
                value: self.origin,
                draws,
            });
        }
        let estimate = Estimate::new(self.origin + total / draws as f64, length * variance, draws)?;
        Ok(Estimate {
            degrees_of_freedom: batches - 1.0,
            caution: Moments::of(&self.batches).few_draws_matter(),
            ..estimate
        })
    }
}
