//! The wild bootstrap over blocks of draws, which both discrepancies' tests share.

use std::ops::Range;

use mc_core::Stream;
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use super::points::Points;
use crate::autocovariance::autocovariance;

const REPLICATES: usize = 1999;
/// Fewer blocks give too few patterns of signs.
const FEWEST_BLOCKS: usize = 16;
/// More blocks than this add little power, and longer ones are nearer to independent.
const ENOUGH_BLOCKS: usize = 128;
/// Lengths of a block in autocorrelation times. The first that leaves enough blocks is used.
const BLOCK_TIMES: [f64; 3] = [10.0, 7.0, 4.0];

/// A test of the hypothesis that the draws' stationary law is the target.
///
/// Chains are cut into blocks several autocorrelation times long. The statistic leaves out pairs
/// within a block and between neighbouring blocks of a chain, whose dependence would pass for bias.
/// The wild bootstrap finds its null law by giving each block a random sign. Hard edges are first moved
/// to infinity, as by [`Sample::without_edges`](super::Sample::without_edges).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// An estimate of the squared discrepancy of the stationary law. It can be negative.
    pub statistic: f64,
    /// The share of replicates at least as large, the statistic included. At least 1/2000.
    pub p_value: f64,
    /// The longest autocorrelation time of any coordinate, its score or their product.
    pub autocorrelation_time: f64,
    /// The number of blocks.
    pub blocks: usize,
    /// The columns that end at a hard edge.
    #[serde(default)]
    pub edges: Vec<usize>,
}

/// Runs of consecutive draws that are nearly independent of each other.
pub(super) struct Blocks {
    pub(super) ranges: Vec<Range<usize>>,
    /// Whether each block continues the chain of the one before.
    continues: Vec<bool>,
    masses: Vec<f64>,
    time: f64,
    edges: Vec<usize>,
}

impl Blocks {
    pub(super) fn choose(points: &Points) -> Result<Self, Error> {
        let (draws, time) = (points.len(), longest_time(points));
        let cuts = BLOCK_TIMES
            .iter()
            .map(|times| Self::cut(points, time, (times * time).ceil() as usize));
        cuts.into_iter()
            .find(|blocks| blocks.effective_count() >= FEWEST_BLOCKS as f64 - 0.5)
            .ok_or(Error::TooShort { draws, time })
    }

    fn cut(points: &Points, time: f64, length: usize) -> Self {
        let least = points.len().div_ceil(ENOUGH_BLOCKS);
        let (mut ranges, mut continues) = (Vec::<Range<usize>>::new(), Vec::new());
        let mut start = 0;
        for &chain in points.chain_lengths.iter().filter(|chain| **chain > 0) {
            let parts = (chain / length.max(least)).max(1);
            match ranges.last_mut() {
                // Very many short chains share blocks.
                Some(last) if parts == 1 && last.len() < least => last.end += chain,
                _ => {
                    let edge = |part: usize| start + part * chain / parts;
                    ranges.extend((0..parts).map(|part| edge(part)..edge(part + 1)));
                    continues.extend((0..parts).map(|part| part > 0));
                }
            }
            start += chain;
        }
        let masses = ranges
            .iter()
            .map(|block| points.weights[block.clone()].iter().sum())
            .collect();
        Self {
            ranges,
            continues,
            masses,
            time,
            edges: points.edges.clone().unwrap_or_default(),
        }
    }

    /// Blocks of little weight hardly count.
    fn effective_count(&self) -> f64 {
        let squares: f64 = self.masses.iter().map(|mass| mass * mass).sum();
        self.masses.iter().sum::<f64>().powi(2) / squares
    }

    /// `sums[[a, b]]`, for a > b, is the weighted sum of the kernel between blocks a and b.
    pub(super) fn test(&self, mut sums: Array2<f64>, seed: u64) -> Test {
        let mut mass = 0.0;
        for ((a, b), sum) in sums.indexed_iter_mut() {
            if b + usize::from(self.continues[a]) < a {
                mass += self.masses[a] * self.masses[b];
            } else {
                *sum = 0.0;
            }
        }
        let mut rng = Stream::new(seed, 0);
        // The first row keeps every sign, so it is the statistic itself.
        let signs = Array2::from_shape_fn((REPLICATES + 1, self.ranges.len()), |(row, _)| {
            if row == 0 || rng.below(2) == 0 {
                1.0
            } else {
                -1.0
            }
        });
        let totals = (signs.dot(&sums) * signs).sum_axis(ndarray::Axis(1));
        // Independent signs lose the covariance across each cut: (τ² - 1)/2 of nτ for an AR(1) chain.
        let cuts = self.continues.iter().filter(|cut| **cut).count() as f64;
        let draws = self.ranges[self.ranges.len() - 1].end as f64;
        let kept = 1.0 - cuts * (self.time - self.time.recip()) / (2.0 * draws);
        let as_large = 1 + totals
            .iter()
            .skip(1)
            .filter(|total| **total >= kept * totals[0])
            .count();
        Test {
            statistic: totals[0] / mass,
            p_value: as_large as f64 / totals.len() as f64,
            autocorrelation_time: self.time,
            blocks: self.ranges.len(),
            edges: self.edges.clone(),
        }
    }
}

/// The product of a coordinate and its score stays correlated where an antithetic chain's draws do
/// not. Chains are taken end to end, so those that disagree count as slow.
fn longest_time(points: &Points) -> f64 {
    let columns = (0..points.x.ncols()).into_par_iter();
    let times = columns.map(|column| {
        let (x, score) = (points.x.column(column), points.scores.column(column));
        let series = [x.to_owned(), score.to_owned(), &x * &score];
        series
            .map(autocorrelation_time)
            .into_iter()
            .fold(1.0, f64::max)
    });
    times.reduce(|| 1.0, f64::max)
}

/// Geyer's initial monotone sequence, without the ESS's split or cap. A constant series has time 1.
fn autocorrelation_time(mut series: Array1<f64>) -> f64 {
    let length = series.len();
    series -= series[0];
    series -= series.sum() / length as f64;
    let series = series.to_vec();
    let lengths = [length];
    let mut at = autocovariance(&series, &lengths);
    let variance = at(0);
    let (mut sum, mut pair) = (0.0, f64::INFINITY);
    for lag in (1..length).step_by(2) {
        pair = pair.min(at(lag - 1) + at(lag));
        if pair <= 0.0 {
            break;
        }
        sum += pair;
    }
    if variance > 0.0 {
        2.0 * sum / variance - 1.0
    } else {
        1.0
    }
}
