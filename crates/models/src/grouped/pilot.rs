//! A short chain from a fixed seed, which finds the bulk and fits the stand-in there. All chains share what it learns.

use mc_core::{Potential, StepError, Stream};
use ndarray::{Array1, Array2, Axis, aview1};

use super::Grouped;
use super::chain::{Chain, Manner, Point};
use super::rows::add_scaled;
use super::sites::Curvature;
use super::slice::Dice;
use super::spread::Spread;
use crate::Error;

/// The climb ends when the potential over this many sweeps is no lower than over as many before.
const WINDOW: usize = 4;
const MOST_CLIMBING: usize = 200;
/// The sweeps over which the curvature is then averaged.
const AVERAGED: usize = 24;
/// The effects say less than half of what there is to say of an sd if the mean square of the levels' reliabilities is
/// below this. It must then move with them,
const WEAK: f64 = 0.5;
/// as it must if their sum is below this, since the posterior may then reach down to 0.
const FEW_RELIABLE: f64 = 12.0;
/// A level is centred if its reliability is above this throughout.
const RELIABLE: f64 = 0.6;
/// A level is bounded on one side only if, with its intercept this many of η's units to the other, its rows are
/// certain to within this potential.
const FAR: f64 = 60.0;
const OPEN: f64 = 1e-6;
/// Starts differ from the pilot's last state by a factor of about exp of this in each sd.
const START_SPREAD: f64 = 0.5;
/// Each effect differs by about this many of its sds given all else.
const START_NOISE: f64 = 1.5;
/// Sweeps towards a conditional mean. Each takes most of the distance that is left.
const SETTLING: usize = 8;
/// A profile of the likelihood takes this many steps to each side, each of this length in ln sd.
const PROFILE_STEPS: i32 = 60;
const PROFILE_STEP: f64 = 0.2;

#[derive(Default)]
pub(super) struct Pilot {
    last: Point,
    tuning: Vec<f64>,
    /// Its last draws of θ.
    thetas: Array2<f64>,
    /// For each factor, the mean of its effects.
    pub(super) references: Vec<Vec<f64>>,
    pub(super) is_weak: Vec<bool>,
    /// For each level, whether its rows bound it on one side only. A normal response has no such list.
    pub(super) open: Vec<Vec<bool>>,
    /// For each effect, whether the state holds it as it is.
    pub(super) centred: Vec<Vec<bool>>,
    passes: u64,
}

impl Grouped {
    pub(super) fn run_pilot(&mut self) -> Result<(), Error> {
        let (mut chain, mut rng, mut tuning) =
            (Chain::new(self), Stream::new(0, 0), self.first_tuning());
        self.glm.enter_support(&mut chain.point.theta);
        self.pilot = Pilot {
            is_weak: vec![false; self.shapes.len()],
            open: (0..self.shapes.len())
                .map(|factor| self.open_of(&mut chain, factor))
                .collect(),
            ..Pilot::default()
        };
        let mut manner = Manner {
            dice: Dice {
                rng: &mut rng,
                is_tuning: true,
            },
            is_climbing: true,
        };
        let mut values = Vec::new();
        while values.len() < MOST_CLIMBING && !has_levelled(&values) {
            if values.is_empty() || !self.rows.is_normal {
                let mut curvature = Curvature::new(self);
                curvature.add(self, &chain.point.theta, &chain.point.effects);
                self.sites = curvature.sites(self, &chain.point.theta);
            }
            self.sites.prior = self
                .glm
                .prior_stiffness(&chain.point.theta, self.sites.size);
            self.pilot.references.clone_from(&chain.point.effects);
            // An sd that moved with effects of 0 could fall to 0 before the rows had been heard.
            self.pilot.is_weak = self
                .reliabilities(&chain.point)
                .map(|shares| !values.is_empty() && is_weak(&shares))
                .collect();
            values.push(chain.sweep(self, &mut tuning, &mut manner));
        }

        let mut curvature = Curvature::new(self);
        let mut sums = Vec::from_iter(self.shapes.iter().map(|shape| vec![0.0; shape.effects()]));
        let mut least = Vec::from_iter(self.shapes.iter().map(|shape| vec![1.0; shape.levels]));
        let mut thetas = Array2::zeros((AVERAGED, self.glm.dimension()));
        let mut is_ever_weak = vec![false; self.shapes.len()];
        for sweep in 0..AVERAGED {
            chain.sweep(self, &mut tuning, &mut manner);
            thetas.row_mut(sweep).assign(&aview1(&chain.point.theta));
            for (factor, shares) in self.reliabilities(&chain.point).enumerate() {
                add_scaled(
                    &mut sums[factor],
                    1.0 / AVERAGED as f64,
                    &chain.point.effects[factor],
                );
                least[factor]
                    .iter_mut()
                    .zip(&shares)
                    .for_each(|(least, share)| *least = share.min(*least));
                is_ever_weak[factor] |= is_weak(&shares);
            }
            if !self.rows.is_normal {
                curvature.add(self, &chain.point.theta, &chain.point.effects);
                if (sweep + 1).is_multiple_of(WINDOW) {
                    self.sites = curvature.sites(self, &chain.point.theta);
                }
            }
        }
        StepError::check_start("state", &chain.point.theta)?;
        StepError::check_start("log density", &[chain.measure(self, 0, false)])?;
        let of_effects = |(shares, shape): (&Vec<f64>, &super::Shape)| {
            // With one row a level, a family's own noise could take the effects' place, and their sd reach down to 0.
            let has_rival =
                self.glm.likelihood().extras() > 0 && self.glm.rows() < 2 * shape.levels;
            shares
                .iter()
                .flat_map(|&share| std::iter::repeat_n(share > RELIABLE && !has_rival, shape.terms))
                .collect()
        };
        self.pilot = Pilot {
            centred: least.iter().zip(&self.shapes).map(of_effects).collect(),
            is_weak: is_ever_weak,
            open: std::mem::take(&mut self.pilot.open),
            references: sums,
            passes: chain.passes,
            last: chain.point,
            tuning,
            thetas,
        };
        Ok(())
    }

    /// For each level of `factor`, whether its rows lose nothing as its intercept goes far up, or far down.
    fn open_of(&self, chain: &mut Chain, factor: usize) -> Vec<bool> {
        let shape = &self.shapes[factor];
        let Some(term) = shape.intercept.filter(|_| !self.rows.is_normal) else {
            return Vec::new();
        };
        let [down, up, here] = [-FAR, FAR, 0.0].map(|side| {
            let intercepts = chain.point.effects[factor][term..]
                .iter_mut()
                .step_by(shape.terms);
            intercepts.for_each(|effect| *effect = side * self.glm.scaling().unit());
            chain.measure(self, factor, false);
            Vec::from_iter(chain.sums.iter().copied().step_by(shape.terms + 1))
        });
        (0..shape.levels)
            .map(|level| down[level].min(up[level]) <= here[level].min(OPEN))
            .collect()
    }

    fn sharpness(&self, point: &Point) -> f64 {
        if self.rows.is_normal {
            (-point.theta[self.sites.size]).exp()
        } else {
            1.0
        }
    }

    fn reliabilities(&self, point: &Point) -> impl Iterator<Item = Vec<f64>> {
        let sharpness = self.sharpness(point);
        point
            .spreads
            .iter()
            .enumerate()
            .map(move |(factor, spread)| {
                self.open_levels(factor, spread, sharpness).reliabilities()
            })
    }

    /// Whether the rows bound every level of `factor` on one side only, as when each has successes alone or none. They
    /// then set no upper bound on its sd.
    ///
    /// # Panics
    /// If there is no such factor.
    pub fn is_separated(&self, factor: usize) -> bool {
        let open = &self.pilot.open[factor];
        !open.is_empty() && !open.contains(&false)
    }

    /// The tuning that a chain begins with.
    pub fn tuning(&self) -> Vec<f64> {
        self.pilot.tuning.clone()
    }

    /// A state near the bulk, but further from another such than two draws would be.
    pub fn start(&self, rng: &mut Stream) -> Vec<f64> {
        let (mut point, sharpness) = (self.pilot.last.clone(), self.sharpness(&self.pilot.last));
        for (factor, shape) in self.shapes.iter().enumerate() {
            let spread = &mut point.spreads[factor];
            let shift = START_SPREAD * rng.normal();
            spread.coordinates[..shape.terms]
                .iter_mut()
                .for_each(|log| *log += shift);
            shape.update(spread);
            point.update_standard(self, factor);
            let [mut normals, mut noise, zeros] = [(); 3].map(|()| vec![0.0; shape.effects()]);
            rng.fill_normal(&mut normals);
            self.open_levels(factor, &point.spreads[factor], sharpness)
                .place(&zeros, &normals, &mut noise);
            add_scaled(&mut point.standard[factor], START_NOISE, &noise);
            point.update_effects(self, factor);
        }
        let mut state = vec![0.0; self.dimension()];
        point.store(self, &mut state);
        state
    }

    /// The row terms that were evaluated in making the model.
    pub fn rows_visited(&self) -> u64 {
        self.pilot.passes * self.glm.rows() as u64
    }

    /// A rough mean of the `Glm`'s θ, and a matrix A for which A Aᵀ is about its covariance, or up to twice that.
    ///
    /// A few draws may miss a long tail, and the curvature sees only one factor at a time, so it is the sum of both.
    pub fn rough_posterior(&self) -> (Vec<f64>, Array2<f64>) {
        let (point, size) = (&self.pilot.last, self.sites.size);
        let mean: Array1<f64> = self.pilot.thetas.sum_axis(Axis(0)) / AVERAGED as f64;
        let mut root = Array2::zeros((mean.len(), size + AVERAGED));
        let of_draws =
            (&self.pilot.thetas - &mean).reversed_axes() / (AVERAGED as f64 - 1.0).sqrt();
        root.slice_mut(ndarray::s![.., size..]).assign(&of_draws);
        let (sharpness, mut weighed, mut lower) =
            (self.sharpness(point), Vec::new(), vec![0.0; size * size]);
        self.levels(0, &point.spreads[0], sharpness)
            .weigh(&self.sites.factors[0].cross, &mut weighed);
        self.factor_precision(0, &weighed, sharpness, &mut lower);
        for place in 0..size {
            let mut column = Vec::from_iter((0..size).map(|other| f64::from(other == place)));
            super::level::solve_upper(&lower, &mut column);
            root.slice_mut(ndarray::s![..size, place])
                .assign(&aview1(&column));
        }
        (mean.to_vec(), root)
    }

    /// How many sds the data lie from the prior of the sd of a `factor`'s `term`, all else being as in `state`, and
    /// the sd that they would choose alone.
    ///
    /// A prior that is far too narrow may not show in the draws at all, as the noise takes up what it denies the
    /// groups. The distance is the least root of the deviance plus the squared distance under the prior.
    pub fn conflict(&self, state: &[f64], factor: usize, term: usize) -> (f64, f64) {
        let shape = &self.shapes[factor];
        self.with_chain(|chain| {
            chain.point.load(self, state);
            let (value, between) = chain.observe_at_reference(self, factor);
            let (sharpness, count) = (self.sharpness(&chain.point), self.rows.total_weight);
            let at_step = |step: i32| {
                let mut spread: Spread = chain.point.spreads[factor].clone();
                spread.coordinates[term] += PROFILE_STEP * f64::from(step);
                shape.update(&mut spread);
                let [squares, log_determinant] = self
                    .levels(factor, &spread, sharpness)
                    .marginal(&chain.targets);
                let sd = spread.coordinates[term].exp();
                if !self.rows.is_normal {
                    return (squares + log_determinant, sd);
                }
                // σ takes its best value, and the sds keep their ratios to it.
                let variance =
                    (squares + (2.0 * value - between).max(0.0) * sharpness * sharpness) / count;
                (
                    count * variance.ln() + log_determinant,
                    sd * variance.sqrt(),
                )
            };
            let profile = Vec::from_iter((-PROFILE_STEPS..=PROFILE_STEPS).map(at_step));
            let (least, best) = profile
                .iter()
                .copied()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap_or_default();
            let square = |&(deviance, sd): &(f64, f64)| {
                deviance - least + shape.priors[term].sds_out(sd, true).powi(2)
            };
            (
                profile
                    .iter()
                    .map(square)
                    .fold(f64::INFINITY, f64::min)
                    .sqrt(),
                best,
            )
        })
    }

    /// For a normal response, and for each of `tilts`: the covariance of `tilt` θ with each row's linear predictor,
    /// over its own sd, given Σ and σ as in `state`. That is how far the row's score moves it, in sds.
    pub fn reaches<'a>(
        &'a self,
        state: &'a [f64],
        tilts: &'a [Vec<f64>],
    ) -> Option<impl Iterator<Item = Vec<f64>>> {
        let settled = move |tilt: &[f64]| {
            self.with_chain(|chain| {
                chain.point.load(self, state);
                (0..SETTLING).for_each(|_| chain.settle(self, tilt));
                (
                    chain.point.theta.clone(),
                    self.rows.all_etas(&chain.point.theta, &chain.point.effects),
                )
            })
        };
        let (theta, etas) = self
            .rows
            .is_normal
            .then(|| settled(&vec![0.0; self.sites.size]))?;
        Some(tilts.iter().map(move |tilt| {
            let (moved, mut reaches) = settled(tilt);
            let variance: f64 = tilt
                .iter()
                .zip(moved.iter().zip(&theta))
                .map(|(tilt, (new, old))| tilt * (new - old))
                .sum();
            reaches
                .iter_mut()
                .zip(&etas)
                .for_each(|(new, old)| *new = (*new - old) / variance.sqrt());
            reaches
        }))
    }
}

fn has_levelled(values: &[f64]) -> bool {
    let mut windows = values.rchunks_exact(WINDOW);
    let (Some(last), Some(before)) = (windows.next(), windows.next()) else {
        return false;
    };
    last.iter().sum::<f64>() >= before.iter().sum::<f64>()
}

fn is_weak(reliabilities: &[f64]) -> bool {
    let squares: f64 = reliabilities.iter().map(|share| share * share).sum();
    squares < FEW_RELIABLE.max(WEAK * reliabilities.len() as f64)
}
