//! A mixture of Student laws that resembles a target, and the moves that it guides.

mod clusters;
mod component;
mod descent;
mod guided;
mod search;

use mc_core::rand_distr::{Distribution, Gamma};
use mc_core::simd::{Lanes, Scalar};
use mc_core::{Stream, with_scratch};
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

pub(crate) use component::{Component, dot};
pub use guided::Guided;
pub(crate) use search::{Mode, Search};

/// The degrees of freedom exceed the dimension by this. Tails are then polynomial, and the radius still close to a
/// normal's in any dimension.
const SPARE_DEGREES: f64 = 5.0;
/// The share that modes get where a fitted mixture lacks them.
const SHARE_OF_MODES: f64 = 0.25;

/// A mixture q of Student laws, with its whole density and exact draws.
///
/// ```
/// use ndarray::Array2;
///
/// let mut rng = mc_core::Stream::new(1, 0);
/// let points = Array2::from_shape_fn((400, 1), |(i, _)| rng.normal() + if i % 2 == 0 { 20.0 } else { 0.0 });
/// let mixture = mcmc::Approximation::fit(points.view()).unwrap();
/// assert!(mixture.log_density(&[20.0]) > mixture.log_density(&[10.0]) + 5.0);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approximation {
    components: Vec<Component>,
    /// They sum to 1.
    shares: Vec<f64>,
    /// Each component's log density at its centre, times its share.
    heights: Vec<f64>,
}

fn ln_gamma(x: f64) -> f64 {
    autodiff::special::ln_gamma(Lanes::splat(Scalar, x)).0.sum()
}

/// A χ² draw.
fn chi_squared(degrees: f64, rng: &mut Stream) -> f64 {
    Gamma::new(0.5 * degrees, 2.0).map_or(degrees, |law| law.sample(rng))
}

/// An index, in proportion to `weights`.
fn choose(weights: &[f64], rng: &mut Stream) -> usize {
    let mut rest = rng.uniform() * weights.iter().sum::<f64>();
    let passed = weights.iter().position(|weight| {
        rest -= weight;
        rest < 0.0
    });
    passed.unwrap_or(0)
}

impl Approximation {
    /// Fits as many components to `points`, one in each row, as they call for. Absent if a coordinate does not vary,
    /// or a point is not finite.
    pub fn fit(points: ArrayView2<'_, f64>) -> Option<Self> {
        let is_usable = points.nrows() >= 4 && points.ncols() > 0;
        (is_usable && points.iter().all(|x| x.is_finite()))
            .then(|| clusters::fit(points).map(Self::of))?
    }

    fn of(parts: Vec<(f64, Component)>) -> Self {
        let (mut shares, components): (Vec<f64>, Vec<Component>) = parts.into_iter().unzip();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let dimension = components[0].mean.len() as f64;
        let degrees = dimension + SPARE_DEGREES;
        let constant = ln_gamma(0.5 * (degrees + dimension))
            - ln_gamma(0.5 * degrees)
            - 0.5 * dimension * (degrees * std::f64::consts::PI).ln();
        let heights = shares.iter().zip(&components);
        Self {
            heights: (heights.map(|(share, own)| constant + share.ln() - own.log_volume)).collect(),
            components,
            shares,
        }
    }

    /// The mixture of `modes` at the inverse temperature `beta`. Shares are the square roots of the masses, so that a
    /// light mode is visited too.
    pub(crate) fn of_modes(modes: &[Mode], beta: f64) -> Option<Self> {
        let log_mass = |mode: &Mode| beta * mode.height + mode.shape.log_volume;
        let most = modes.iter().map(log_mass).reduce(f64::max)?;
        let part = |mode: &Mode| {
            let share = (0.5 * (log_mass(mode) - most)).exp().max(0.02);
            (share, mode.shape.widened(beta.sqrt().recip()))
        };
        Some(Self::of(modes.iter().map(part).collect()))
    }

    /// Whether it would seldom propose `mode`, as that is at the inverse temperature `beta`.
    fn lacks(&self, mode: &Mode, beta: f64) -> bool {
        let alone = Self::of(vec![(1.0, mode.shape.widened(beta.sqrt().recip()))]);
        self.log_density(&mode.shape.mean) < alone.heights[0] - 4.0 - 0.1 * self.degrees()
    }

    /// Adds those of `modes` that it lacks.
    pub(crate) fn with_modes(self, modes: &[Mode], beta: f64) -> Self {
        let lacking = modes.iter().filter(|mode| self.lacks(mode, beta));
        let lacking: Vec<Mode> = lacking.cloned().collect();
        let Some(added) = Self::of_modes(&lacking, beta) else {
            return self;
        };
        let parts = |own: Self, factor: f64| {
            let shares = own.shares.into_iter().map(move |share| share * factor);
            shares.zip(own.components)
        };
        let all = parts(self, 1.0 - SHARE_OF_MODES).chain(parts(added, SHARE_OF_MODES));
        Self::of(all.collect())
    }

    /// The length of a point.
    pub fn dimension(&self) -> usize {
        self.components[0].mean.len()
    }

    fn degrees(&self) -> f64 {
        self.dimension() as f64 + SPARE_DEGREES
    }

    /// Lends `work` ln q(`x`) and each component's part of q(`x`), which sum to 1.
    fn with_parts<R>(&self, x: &[f64], work: impl FnOnce(f64, &[f64]) -> R) -> R {
        with_scratch(x.len() + self.shares.len(), |scratch| {
            let (z, parts) = scratch.split_at_mut(x.len());
            let (degrees, mut most) = (self.degrees(), f64::NEG_INFINITY);
            for ((part, own), height) in parts.iter_mut().zip(&self.components).zip(&self.heights) {
                let fall = (1.0 + own.whiten(x, z) / degrees).ln();
                *part = height - 0.5 * (degrees + x.len() as f64) * fall;
                most = most.max(*part);
            }
            parts
                .iter_mut()
                .for_each(|part| *part = (*part - most).exp());
            let total: f64 = parts.iter().sum();
            parts.iter_mut().for_each(|part| *part /= total);
            work(most + total.ln(), parts)
        })
    }

    /// ln q(`x`), with its constant.
    ///
    /// # Panics
    /// It may, if `x` has another length than the [dimension](Self::dimension).
    pub fn log_density(&self, x: &[f64]) -> f64 {
        self.with_parts(x, |log_density, _| log_density)
    }

    /// Overwrites `x` with a draw.
    ///
    /// # Panics
    /// As [`log_density`](Self::log_density).
    pub fn draw(&self, rng: &mut Stream, x: &mut [f64]) {
        let scale = (self.degrees() / chi_squared(self.degrees(), rng)).sqrt();
        rng.fill_normal(x);
        x.iter_mut().for_each(|z| *z *= scale);
        self.components[choose(&self.shares, rng)].color(x);
    }

    /// A component in proportion to its part of q(`x`), with its index and ln q(`x`).
    pub(crate) fn owner(&self, x: &[f64], rng: &mut Stream) -> (usize, &Component, f64) {
        self.with_parts(x, |log_density, parts| {
            let index = choose(parts, rng);
            (index, &self.components[index], log_density)
        })
    }

    /// The logarithm of the part of q(`x`) that component `index` has.
    pub(crate) fn log_part(&self, index: usize, x: &[f64]) -> f64 {
        self.with_parts(x, |_, parts| parts[index].ln())
    }

    /// Writes a proposal `y` from `x`, and returns the Hastings correction. Every kind of move is reversible under q,
    /// so that is ln q(x) - ln q(y).
    pub(crate) fn propose(&self, kind: Leap, x: &[f64], y: &mut [f64], rng: &mut Stream) -> f64 {
        let (_, own, before) = self.owner(x, rng);
        match kind {
            Leap::Fresh => self.draw(rng, y),
            Leap::Across => {
                own.whiten(x, y);
                self.components[choose(&self.shares, rng)].color(y);
            }
            Leap::Near(step) => {
                // Student's law is a normal of random scale, which is drawn given x.
                let spread = self.degrees() + own.whiten(x, y);
                let scale = (spread / chi_squared(self.degrees() + x.len() as f64, rng)).sqrt();
                let kept = (1.0 - step * step).sqrt();
                y.iter_mut()
                    .for_each(|z| *z = kept * *z + step * scale * rng.normal());
                own.color(y);
            }
        }
        before - self.log_density(y)
    }
}

/// A move that leaves an [`Approximation`] invariant.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Leap {
    /// To an independent draw.
    Fresh,
    /// To the same whitened place in any component, which suits modes of one shape that is not normal.
    Across,
    /// A Crank-Nicolson step of this size, at most 1, within a component (Cotter, Roberts, Stuart and White, 2013).
    Near(f64),
}

impl Leap {
    /// A near move of about `step`. Some are far shorter, for the places where the target is narrower than q.
    pub(crate) fn near(step: f64, rng: &mut Stream) -> Self {
        Self::Near((1.5 * step * (-0.6 * rng.exponential()).exp()).min(1.0))
    }
}
