//! Particles on their way along a path: weighted, resampled and moved, with the same bits on any number of threads.

use mc_core::{Stream, Weights};
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::moves::{Acceptances, Mover, Tuning};
use super::path::{Path, Terms};
use crate::approximation::Mode;
use crate::evidence::log_mean_exp;
use crate::{Approximation, EvidenceError};

/// The particles that share a stream, and so a thread.
const BLOCK: usize = 32;
/// Each step in temperature keeps this share of the effective sample.
const KEPT_SHARE: f64 = 0.5;
/// Moves go on until the particles' correlation with where they began is below this.
const FORGOTTEN: f64 = 0.3;

/// One temperature and the moves that were chosen for it.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub(super) beta: f64,
    /// For the first half of the particles and for the second.
    guides: [Approximation; 2],
    tuning: Tuning,
    sweeps: usize,
}

impl Stage {
    pub(super) fn guide(&self) -> &Approximation {
        &self.guides[0]
    }
}

pub(super) struct Population<'a> {
    path: Path<'a>,
    dimension: usize,
    points: Vec<f64>,
    terms: Vec<Terms>,
    pub(super) beta: f64,
    /// The logarithm of π_β's normalising constant.
    pub(super) log_z: f64,
    tuning: Tuning,
    rng: Stream,
    streams: Vec<Stream>,
}

/// A stream whose seed is drawn from `rng`.
pub(super) fn offspring(rng: &mut Stream) -> Stream {
    Stream::new(rng.below(usize::MAX) as u64, 0)
}

impl<'a> Population<'a> {
    /// About `count` draws of the path's first law.
    pub(super) fn draw(path: Path<'a>, count: usize, rng: Stream) -> Self {
        let count = count.next_multiple_of(2 * BLOCK);
        let size = path.model.dimension();
        let mut all = Self::of(
            path,
            vec![0.0; count * size],
            vec![[0.0; 2]; count],
            0.0,
            rng,
        );
        all.each_block(|_, points, terms, rng| {
            for (x, terms) in points.chunks_exact_mut(size).zip(terms) {
                path.draw(rng, x);
                *terms = path.terms(x);
            }
        });
        all
    }

    fn of(path: Path<'a>, points: Vec<f64>, terms: Vec<Terms>, beta: f64, mut rng: Stream) -> Self {
        let dimension = path.model.dimension();
        Self {
            streams: (0..terms.len().div_ceil(BLOCK))
                .map(|_| offspring(&mut rng))
                .collect(),
            tuning: Tuning::new(dimension),
            log_z: 0.0,
            path,
            dimension,
            points,
            terms,
            beta,
            rng,
        }
    }

    /// At most `most` of the particles of several `parts` that have reached the posterior, shuffled.
    pub(super) fn pool(parts: &[&Self], most: usize, mut rng: Stream) -> Self {
        let mut all: Vec<_> = parts.iter().flat_map(|part| part.particles()).collect();
        (1..all.len())
            .rev()
            .for_each(|last| all.swap(last, rng.below(last + 1)));
        all.truncate(most.next_multiple_of(2 * BLOCK));
        let points = all.iter().flat_map(|own| own.0).copied().collect();
        let terms = all.iter().map(|own| own.1).collect();
        Self::of(parts[0].path, points, terms, 1.0, rng)
    }

    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    pub(super) fn points(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.len(), self.dimension), &self.points)
            .expect("every particle has every coordinate")
    }

    pub(super) fn particles(&self) -> impl Iterator<Item = (&[f64], Terms)> {
        self.points
            .chunks_exact(self.dimension)
            .zip(self.terms.iter().copied())
    }

    /// The particles whose likelihood is positive.
    pub(super) fn living(&self) -> usize {
        self.terms
            .iter()
            .filter(|terms| terms[1].is_finite())
            .count()
    }

    /// What `work` returns for each block, given whether it lies in the second half.
    fn each_block<R: Send>(
        &mut self,
        work: impl Fn(bool, &mut [f64], &mut [Terms], &mut Stream) -> R + Sync,
    ) -> Vec<R> {
        let half = self.streams.len() / 2;
        let points = self.points.par_chunks_mut(BLOCK * self.dimension);
        let blocks = points
            .zip(self.terms.par_chunks_mut(BLOCK))
            .zip(&mut self.streams);
        (blocks.enumerate())
            .map(|(index, ((points, terms), rng))| work(index >= half, points, terms, rng))
            .collect()
    }

    /// The next inverse temperature, by bisection on the effective sample size.
    pub(super) fn next_beta(&self) -> f64 {
        let rests = self
            .terms
            .iter()
            .map(|terms| terms[1])
            .filter(|rest| rest.is_finite());
        let most = rests.clone().fold(f64::NEG_INFINITY, f64::max);
        let wanted = KEPT_SHARE * self.living() as f64;
        let is_enough = |rise: f64| {
            let weights = rests.clone().map(|rest| (rise * (rest - most)).exp());
            let (sum, squares) = weights.fold((0.0, 0.0), |(a, b), own| (a + own, b + own * own));
            sum * sum >= wanted * squares
        };
        if is_enough(1.0 - self.beta) {
            return 1.0;
        }
        let (mut low, mut high) = (f64::MIN_POSITIVE.ln(), (1.0 - self.beta).ln());
        for _ in 0..18 {
            let middle = 0.5 * (low + high);
            *(if is_enough(middle.exp()) {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        self.beta + low.exp()
    }

    /// Weights the particles up to `beta`, and resamples them in their order. Returns whether any was left.
    pub(super) fn cool(&mut self, beta: f64) -> bool {
        let rise = beta - std::mem::replace(&mut self.beta, beta);
        let log_weights: Vec<f64> = self.terms.iter().map(|terms| rise * terms[1]).collect();
        self.log_z += log_mean_exp(log_weights.iter().copied());
        let Ok(weights) = Weights::new(&log_weights) else {
            return false;
        };
        let places = weights.resample(self.len(), &mut self.rng);
        let point = |&place: &usize| &self.points[place * self.dimension..][..self.dimension];
        self.points = places.iter().flat_map(point).copied().collect();
        self.terms = places.iter().map(|&place| self.terms[place]).collect();
        true
    }

    fn sweep(&mut self, guides: &[Approximation; 2], tuning: Tuning) -> Acceptances {
        let (path, beta, size) = (self.path, self.beta, self.dimension);
        let blocks = self.each_block(|is_second, points, terms, rng| {
            let mover = Mover {
                path,
                beta,
                guide: &guides[usize::from(is_second)],
                tuning,
            };
            let mut seen = Acceptances::default();
            for (x, terms) in points.chunks_exact_mut(size).zip(terms) {
                mover.step(x, terms, rng, &mut seen);
            }
            seen
        });
        [0, 1].map(|kind| [0, 1].map(|k| blocks.iter().map(|own| own[kind][k]).sum()))
    }

    /// Moves the particles as an earlier run did at this temperature.
    pub(super) fn repeat(&mut self, stage: &Stage) {
        for _ in 0..stage.sweeps {
            self.sweep(&stage.guides, stage.tuning);
        }
    }

    /// Moves the particles until they have forgotten where they were, and returns how.
    ///
    /// Each half follows a mixture fitted to the other, with any of `modes` that it lacks. One fitted to the
    /// particles that it moves would favour them, and bias the estimate.
    pub(super) fn rejuvenate(&mut self, modes: &[Mode]) -> Result<Stage, EvidenceError> {
        let (first, second) = self.points().split_at(ndarray::Axis(0), self.len() / 2);
        let fit = |half| {
            let own = Approximation::fit(half).or_else(|| Approximation::fit(self.points()));
            own.map(|own| own.with_modes(modes, self.beta))
        };
        let (of_second, of_first) = rayon::join(|| fit(second), || fit(first));
        let guides = <[_; 2]>::from(of_second.zip(of_first).ok_or(EvidenceError::Stalled)?);
        let (points, terms) = (self.points.clone(), self.terms.clone());
        let has_gradient = self.path.has_gradient();
        let most = if has_gradient {
            16
        } else {
            (12 + 3 * self.dimension).min(200)
        };
        let mut sweeps = 0;
        while sweeps < most {
            let seen = self.sweep(&guides, self.tuning);
            self.tuning.learn(seen, has_gradient);
            sweeps += 1;
            let of_rest = correlation(terms.iter().zip(&self.terms).map(|(a, b)| [a[1], b[1]]));
            let of_coordinates = (0..self.dimension).map(|j| {
                let pairs = points
                    .iter()
                    .zip(&self.points)
                    .skip(j)
                    .step_by(self.dimension);
                correlation(pairs.map(|(a, b)| [*a, *b]))
            });
            if of_rest < FORGOTTEN
                && of_coordinates.sum::<f64>() < FORGOTTEN * self.dimension as f64
            {
                break;
            }
        }
        Ok(Stage {
            beta: self.beta,
            guides,
            tuning: self.tuning,
            sweeps,
        })
    }
}

/// Pearson's correlation, or 0 where it is not defined.
fn correlation(pairs: impl Iterator<Item = [f64; 2]> + Clone) -> f64 {
    let count = pairs.clone().count() as f64;
    let means = (pairs.clone()).fold([0.0; 2], |sum, [a, b]| {
        [sum[0] + a / count, sum[1] + b / count]
    });
    let [first, both, second] = pairs.fold([0.0; 3], |sum, [a, b]| {
        let (a, b) = (a - means[0], b - means[1]);
        [sum[0] + a * a, sum[1] + a * b, sum[2] + b * b]
    });
    let found = both / (first.sqrt() * second.sqrt());
    // Values that are all equal still differ from their rounded mean.
    let varies = first.sqrt() > 1e-12 * count.sqrt() * means[0].abs();
    if found.is_finite() && varies {
        found
    } else {
        0.0
    }
}
