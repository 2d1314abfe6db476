//! The search for a target's modes, among scattered points and on shells about the best mode so far.
//!
//! A narrow mode holds almost none of a heated target's mass, so no tempered chain or particle stays near it. But a
//! point in its basin gives itself away: it is far from any better point (Preuss, 2010), or higher than the known modes
//! explain. Climbs are costly, so they begin only at such points, and only if a valley parts them from those modes.

use mc_core::Stream;
use serde::{Deserialize, Serialize};

use super::descent::climb;
use super::{Component, dot};

/// Points that are compared with each other. The work grows as their square.
const MOST_POINTS: usize = 1000;
/// The most isolated points of a set, and the most surprising, that are looked into.
const CANDIDATES: usize = 6;
/// Where the line from a point to a mode is sampled.
const WAYPOINTS: [f64; 5] = [0.02, 0.1, 0.25, 0.5, 0.75];
/// A mode with less than e to minus this of the heaviest's mass is left out.
const NEGLIGIBLE: f64 = 15.0;
const MOST_MODES: usize = 48;
/// The ratio of neighbouring shells' radii. A basin is deeper than that unless it is too small to hit anyway.
const SHELL_RATIO: f64 = 1.25;

/// A local maximum with the normal law that fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub(crate) shape: Component,
    /// The log density there.
    pub(crate) height: f64,
}

impl Mode {
    /// The logarithm of its mass, by Laplace's method.
    pub(crate) fn log_mass(&self) -> f64 {
        let constant = 0.5 * self.shape.mean.len() as f64 * std::f64::consts::TAU.ln();
        self.height + self.shape.log_volume + constant
    }

    /// Whether `x`, of log density `value`, is close below this top.
    fn holds(&self, x: &[f64], value: f64) -> bool {
        value <= self.height + 0.1 && self.shape.distance(x) < 2.0
    }

    /// Those of `modes` that matter, each once, heaviest first.
    pub(crate) fn sift(mut modes: Vec<Self>) -> Vec<Self> {
        modes.sort_by(|a, b| b.log_mass().total_cmp(&a.log_mass()));
        let floor = modes
            .first()
            .map_or(0.0, |best| best.log_mass() - NEGLIGIBLE);
        let mut kept = Vec::<Self>::new();
        for mode in modes.into_iter().filter(|mode| mode.log_mass() >= floor) {
            if !kept
                .iter()
                .any(|own| own.holds(&mode.shape.mean, mode.height))
            {
                kept.push(mode);
            }
        }
        kept.truncate(MOST_MODES);
        kept
    }
}

/// A search under way.
pub(crate) struct Search<'a> {
    target: &'a dyn Fn(&[f64]) -> f64,
    modes: Vec<Mode>,
    /// The spread of the latest points in each coordinate.
    scales: Vec<f64>,
}

impl<'a> Search<'a> {
    /// The most coordinates of a target that is searched. A climb takes about the square of that in evaluations.
    pub(crate) const MOST_COORDINATES: usize = 64;

    pub(crate) fn new(target: &'a dyn Fn(&[f64]) -> f64) -> Self {
        Self::knowing(target, Vec::new())
    }

    pub(crate) fn knowing(target: &'a dyn Fn(&[f64]) -> f64, modes: Vec<Mode>) -> Self {
        Self {
            target,
            modes,
            scales: Vec::new(),
        }
    }

    /// The modes that matter, heaviest first.
    pub(crate) fn modes(&self) -> Vec<Mode> {
        Mode::sift(self.modes.clone())
    }

    /// Climbs from up to `climbs` of `points`, each given with its log density.
    pub(crate) fn among(&mut self, mut points: Vec<(&[f64], f64)>, mut climbs: usize) {
        points.retain(|point| point.1.is_finite());
        points.sort_by(|a, b| b.1.total_cmp(&a.1));
        points.dedup();
        let dimension = points.first().map_or(0, |point| point.0.len());
        if points.len() < 8 || dimension > Self::MOST_COORDINATES {
            return;
        }
        let compared = &points[..points.len().min(MOST_POINTS)];
        self.scales = (0..dimension).map(|j| spread(compared, j)).collect();
        let scaled: Vec<f64> = (compared.iter())
            .flat_map(|point| point.0.iter().zip(&self.scales).map(|(x, scale)| x / scale))
            .collect();
        // The worst points lie alone in the tails, with nothing to find.
        let isolation = (0..compared.len() * 3 / 4).map(|i| {
            let (better, own) = scaled.split_at(i * dimension);
            let gaps = better.chunks_exact(dimension).map(|other| {
                other
                    .iter()
                    .zip(own)
                    .map(|(a, b)| (a - b) * (a - b))
                    .sum::<f64>()
            });
            gaps.fold(f64::INFINITY, f64::min)
        });
        let isolated = foremost(isolation);
        self.offer(points[0], &mut climbs);
        let surprising = foremost(points.iter().map(|&point| self.surprise(point)));
        for (first, second) in surprising.into_iter().zip(isolated) {
            self.offer(points[first], &mut climbs);
            self.offer(points[second], &mut climbs);
        }
    }

    /// As [`among`](Self::among), for independent points, which are too many to compare with each other.
    pub(crate) fn among_probes(&mut self, mut points: Vec<(&[f64], f64)>, mut climbs: usize) {
        points.retain(|point| point.1.is_finite());
        if points.len() < 8 || self.modes.is_empty() {
            return;
        }
        self.scales = (0..points[0].0.len()).map(|j| spread(&points, j)).collect();
        for place in foremost(points.iter().map(|&point| self.surprise(point))) {
            self.offer(points[place], &mut climbs);
        }
    }

    /// Tries the mirror images of the known modes, since a sign is often not identified.
    pub(crate) fn mirrors(&mut self, mut climbs: usize) {
        for mode in self.modes() {
            let image: Vec<f64> = mode.shape.mean.iter().map(|x| -x).collect();
            self.offer((&image, (self.target)(&image)), &mut climbs);
        }
    }

    /// Spreads `probes` over shells about the heaviest mode, from its typical radius out to `reach` sds, and climbs from
    /// up to `climbs` of the most surprising.
    pub(crate) fn around(
        &mut self,
        probes: usize,
        reach: f64,
        mut climbs: usize,
        rng: &mut Stream,
    ) {
        let Some(centre) = self.modes().into_iter().next().map(|mode| mode.shape) else {
            return;
        };
        let typical = (centre.mean.len() as f64).sqrt();
        let shells = ((reach / typical).ln() / SHELL_RATIO.ln()).ceil().max(1.0) as usize;
        let mut x = centre.mean.clone();
        let mut found = Vec::new();
        for shell in 1..=shells {
            let mut best = (f64::NEG_INFINITY, x.clone(), f64::NAN);
            for _ in 0..probes / shells {
                rng.fill_normal(&mut x);
                let radius = SHELL_RATIO.powf(shell as f64 + rng.uniform());
                let factor = radius * (x.len() as f64 / dot(&x, &x)).sqrt();
                x.iter_mut().for_each(|z| *z *= factor);
                centre.color(&mut x);
                let value = (self.target)(&x);
                let surprise = self.surprise((&x, value));
                if surprise > best.0 {
                    best = (surprise, x.clone(), value);
                }
            }
            found.push(best);
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, x, value) in &found {
            self.offer((x, *value), &mut climbs);
        }
    }

    /// How much of its fall from the mode that explains it best a point lacks, as a share of what a normal would have.
    fn surprise(&self, (x, value): (&[f64], f64)) -> f64 {
        let lack = |mode: &Mode| {
            let fall = 0.5 * mode.shape.distance(x);
            (value - mode.height + fall) / (fall + x.len() as f64)
        };
        let least = self.modes.iter().map(lack).fold(f64::INFINITY, f64::min);
        if value.is_finite() {
            least
        } else {
            f64::NEG_INFINITY
        }
    }

    /// Climbs from a point unless the way from it to one of the two nearest modes only rises.
    fn offer(&mut self, (x, value): (&[f64], f64), climbs: &mut usize) {
        if *climbs == 0 || !value.is_finite() {
            return;
        }
        let mut nearest: Vec<&Mode> = self
            .modes
            .iter()
            .filter(|own| own.height >= value)
            .collect();
        nearest.sort_by(|a, b| a.shape.distance(x).total_cmp(&b.shape.distance(x)));
        let rises_to = |mode: &&Mode| {
            let mut last = value;
            WAYPOINTS.iter().all(|share| {
                let pairs = x.iter().zip(&mode.shape.mean);
                let between: Vec<f64> =
                    pairs.map(|(from, to)| from + share * (to - from)).collect();
                let before = std::mem::replace(&mut last, (self.target)(&between));
                last >= before && last <= mode.height + 0.1
            })
        };
        if nearest.iter().take(2).any(rises_to) {
            return;
        }
        *climbs -= 1;
        let is_known = |x: &[f64], value| self.modes.iter().any(|mode| mode.holds(x, value));
        let found = climb(self.target, x, &self.scales, &is_known);
        self.modes.extend(found);
    }
}

/// The interquartile range of coordinate `j`, or 1 if there is none.
fn spread(points: &[(&[f64], f64)], j: usize) -> f64 {
    let mut values: Vec<f64> = points.iter().map(|point| point.0[j]).collect();
    let mut quartile = |k: usize| {
        *values
            .select_nth_unstable_by(points.len() * k / 4, f64::total_cmp)
            .1
    };
    let range = quartile(3) - quartile(1);
    if range.is_normal() { range } else { 1.0 }
}

/// The places of the highest `scores`, highest first.
fn foremost(scores: impl Iterator<Item = f64>) -> Vec<usize> {
    let mut places: Vec<(usize, f64)> = scores.enumerate().collect();
    places.sort_by(|a, b| b.1.total_cmp(&a.1));
    places.iter().take(CANDIDATES).map(|own| own.0).collect()
}
