//! Means and covariances of independent vectors.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Estimate, EstimateError, few_draws_matter, require_draws, sample_covariance};

/// Sums over draws of products of x and y, each about its mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Pair {
    xx: f64,
    yy: f64,
    xy: f64,
    xxy: f64,
    xyy: f64,
    xxyy: f64,
}

impl Pair {
    /// Adds the sums of `n` other draws, whose x and y are first shifted by `a` and `b`.
    #[inline]
    fn add_shifted(&mut self, p: &Self, n: f64, a: f64, b: f64) {
        let nab = n * a * b;
        self.xx += p.xx + n * a * a;
        self.yy += p.yy + n * b * b;
        self.xy += p.xy + nab;
        self.xxy += p.xxy + b * p.xx + a * (2.0 * p.xy + nab);
        self.xyy += p.xyy + a * p.yy + b * (2.0 * p.xy + nab);
        self.xxyy += p.xxyy + b * (2.0 * p.xxy + b * p.xx) + a * (2.0 * p.xyy + a * p.yy);
        self.xxyy += a * b * (4.0 * p.xy + nab);
    }
}

/// The running means and covariances of independent vectors, in O(d²) time a draw.
///
/// ```
/// use mc_core::{Covariance, Stream};
///
/// let (mut rng, mut estimator) = (Stream::new(1, 0), Covariance::new(2));
/// for _ in 0..10_000 {
///     let z = rng.normal();
///     estimator.push(&[z, 0.5 * z + rng.normal()])?;
/// }
/// let covariance = estimator.covariance(0, 1)?;
/// assert!((covariance.value - 0.5).abs() < 4.0 * covariance.standard_error);
/// # Ok::<(), mc_core::EstimateError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Covariance {
    count: u64,
    means: Vec<f64>,
    /// The lower triangle, row by row.
    pairs: Vec<Pair>,
}

impl Covariance {
    /// No draws yet, of vectors with `dimension` coordinates.
    pub fn new(dimension: usize) -> Self {
        let pairs = vec![Pair::default(); dimension * (dimension + 1) / 2];
        Self {
            count: 0,
            means: vec![0.0; dimension],
            pairs,
        }
    }

    /// Adds a draw.
    ///
    /// # Errors
    /// If it has another length.
    pub fn push(&mut self, draw: &[f64]) -> Result<(), EstimateError> {
        self.absorb(1, draw, |_| Pair::default())
    }

    /// Adds all draws of `other`.
    ///
    /// # Errors
    /// If it has another dimension.
    pub fn merge(&mut self, other: &Self) -> Result<(), EstimateError> {
        self.absorb(other.count, &other.means, |index| other.pairs[index])
    }

    fn absorb(
        &mut self,
        count: u64,
        means: &[f64],
        pair: impl Fn(usize) -> Pair,
    ) -> Result<(), EstimateError> {
        if means.len() != self.means.len() {
            return Err(EstimateError::Dimension {
                expected: self.means.len(),
                found: means.len(),
            });
        }
        let (ours, theirs) = (self.count as f64, count as f64);
        let share = theirs / (ours + theirs).max(1.0);
        let mut index = 0;
        for i in 0..means.len() {
            for j in 0..=i {
                let (a, b) = (means[i] - self.means[i], means[j] - self.means[j]);
                let mut merged = Pair::default();
                merged.add_shifted(&self.pairs[index], ours, -share * a, -share * b);
                merged.add_shifted(&pair(index), theirs, (1.0 - share) * a, (1.0 - share) * b);
                self.pairs[index] = merged;
                index += 1;
            }
        }
        for (mean, other) in self.means.iter_mut().zip(means) {
            *mean += share * (other - *mean);
        }
        self.count += count;
        Ok(())
    }

    fn pair(&self, i: usize, j: usize) -> Result<&Pair, EstimateError> {
        let (row, column, expected) = (i.max(j), i.min(j), self.means.len());
        if row >= expected {
            return Err(EstimateError::Dimension {
                expected,
                found: row.saturating_add(1),
            });
        }
        Ok(&self.pairs[row * (row + 1) / 2 + column])
    }

    /// The number of draws.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The mean of coordinate `i`, counted from 0, with a caution if its error rests on a handful of draws.
    ///
    /// # Errors
    /// With fewer than two draws, one that is not finite, or no such coordinate.
    pub fn mean(&self, i: usize) -> Result<Estimate, EstimateError> {
        require_draws(2, self.count)?;
        let pair = self.pair(i, i)?;
        Ok(Estimate {
            caution: few_draws_matter(pair.xx, pair.xxyy, self.count),
            ..Estimate::new(self.means[i], pair.xx / (self.count - 1) as f64, self.count)?
        })
    }

    /// The covariance of coordinates `i` and `j`, with divisor n - 1.
    ///
    /// # Errors
    /// With fewer than three draws, one that is not finite, or no such coordinate.
    pub fn covariance(&self, i: usize, j: usize) -> Result<Estimate, EstimateError> {
        let pair = self.pair(i, j)?;
        sample_covariance([pair.xy, pair.xx, pair.yy, pair.xxyy], self.count)
    }

    /// The values of all covariances.
    ///
    /// # Errors
    /// As [`covariance`](Self::covariance).
    pub fn matrix(&self) -> Result<Array2<f64>, EstimateError> {
        let mut matrix = Array2::zeros((self.means.len(), self.means.len()));
        for ((i, j), entry) in matrix.indexed_iter_mut() {
            *entry = self.covariance(i, j)?.value;
        }
        Ok(matrix)
    }
}
