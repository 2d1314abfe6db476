//! The polynomial Stein discrepancy of order two.

use std::ops::Range;

use mc_core::Draws;
use ndarray::{Array1, Array2, ArrayView2, AsArray, Axis, aview1};
use rayon::prelude::*;

use super::bootstrap::Blocks;
use super::points::Points;
use super::{Error, Scale, Test};

/// The sum over draws is cut into at most this many parts, whatever the number of threads.
const PARTS: usize = 32;

/// Draws with their scores, for a discrepancy whose time is linear in the draws.
///
/// It applies the Stein operator Δg + ∇g·s to each monomial g of degree 1 or 2 in the scaled,
/// centred draws, which gives sᵢ, 2 + 2xᵢsᵢ and xᵢsⱼ + xⱼsᵢ. For a normal target these all have
/// mean zero exactly when the draws' mean and covariance are right; errors of shape go unseen.
///
/// ```
/// use diagnostics::stein::{Polynomial, Scale};
///
/// let mut rng = mc_core::Stream::new(1, 0);
/// let draws = ndarray::Array2::from_shape_fn((100_000, 2), |_| 1.03 * rng.normal());
/// let sample = Polynomial::new(draws.view(), (-&draws).view(), Scale::default())?;
/// assert!(sample.test(1)?.p_value < 0.01);
/// # Ok::<(), diagnostics::stein::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Polynomial {
    points: Points,
}

impl Polynomial {
    /// The most parameters that it takes: the monomials grow as their square.
    pub const MAX_PARAMETERS: usize = 500;

    /// One chain as draws by parameters, and ∇ log π at each draw.
    ///
    /// # Errors
    /// As [`Sample::new`](super::Sample::new), with a limit on parameters instead of draws.
    pub fn new(
        draws: ArrayView2<'_, f64>,
        scores: ArrayView2<'_, f64>,
        scale: Scale,
    ) -> Result<Self, Error> {
        check_width(draws.ncols())?;
        Points::from_chain(draws, scores, scale).map(Self::centred)
    }

    /// Independent chains, end to end.
    ///
    /// # Errors
    /// As [`Sample::from_draws`](super::Sample::from_draws), with a limit on parameters instead.
    pub fn from_draws(draws: &Draws, scores: &Draws, scale: Scale) -> Result<Self, Error> {
        check_width(draws.names().len())?;
        Points::from_draws(draws, scores, scale).map(Self::centred)
    }

    /// Gives each draw a weight.
    ///
    /// # Errors
    /// As [`Sample::with_weights`](super::Sample::with_weights).
    pub fn with_weights<'a>(mut self, weights: impl AsArray<'a, f64>) -> Result<Self, Error> {
        self.points.set_weights(weights.into())?;
        Ok(Self::centred(self.points))
    }

    /// Moves hard edges to infinity, as [`Sample::without_edges`](super::Sample::without_edges) does.
    pub fn without_edges(self) -> Self {
        Self::centred(self.points.without_edges())
    }

    /// The Euclidean norm of the terms' weighted means.
    pub fn discrepancy(&self) -> f64 {
        let draws = self.points.len();
        let size = draws.div_ceil(PARTS);
        let parts: Vec<_> = (0..draws)
            .step_by(size)
            .map(|start| start..draws.min(start + size))
            .collect();
        let means = self.sums(&parts).sum_axis(Axis(0)) / self.points.weights.iter().sum::<f64>();
        means.dot(&means).sqrt()
    }

    /// Tests whether the draws come from the target. [`Test`] gives the method.
    ///
    /// # Errors
    /// If the run is too short for its autocorrelation.
    pub fn test(&self, seed: u64) -> Result<Test, Error> {
        if self.points.edges.is_none() {
            return self.clone().without_edges().test(seed);
        }
        let blocks = Blocks::choose(&self.points)?;
        let sums = self.sums(&blocks.ranges);
        Ok(blocks.test(sums.dot(&sums.t()), seed))
    }

    fn centred(mut points: Points) -> Self {
        let weights = aview1(&points.weights);
        let mean: Array1<f64> = weights.dot(&points.x) / weights.sum();
        points.x -= &mean;
        for ((centre, length), mean) in points.centre.iter_mut().zip(&points.scale).zip(mean) {
            *centre += length * mean;
        }
        Self { points }
    }

    /// For each part of the draws, the weighted sum of every term.
    fn sums(&self, parts: &[Range<usize>]) -> Array2<f64> {
        let Points {
            x, scores, weights, ..
        } = &self.points;
        let terms = x.ncols() * (x.ncols() + 3) / 2;
        let mut sums = vec![0.0; parts.len() * terms];
        sums.par_chunks_mut(terms)
            .zip(parts)
            .for_each(|(sums, part)| {
                let weights = aview1(&weights[part.clone()]);
                let [x, scores] =
                    [x, scores].map(|all| all.slice_axis(Axis(0), part.clone().into()));
                let weighted = &scores * &weights.insert_axis(Axis(1));
                let (xs, mass) = (x.t().dot(&weighted), weights.sum());
                let pairs = (0..x.ncols()).flat_map(|i| (0..=i).map(move |j| (i, j)));
                let second = pairs
                    .map(|(i, j)| xs[[i, j]] + xs[[j, i]] + if i == j { 2.0 * mass } else { 0.0 });
                for (sum, term) in sums
                    .iter_mut()
                    .zip(weighted.sum_axis(Axis(0)).into_iter().chain(second))
                {
                    *sum = term;
                }
            });
        Array2::from_shape_vec((parts.len(), terms), sums).expect("each part has every term")
    }
}

fn check_width(parameters: usize) -> Result<(), Error> {
    let limit = Polynomial::MAX_PARAMETERS;
    if parameters > limit {
        return Err(Error::TooManyParameters { parameters, limit });
    }
    Ok(())
}
