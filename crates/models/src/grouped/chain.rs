//! A chain's state in the forms that a sweep needs, and the sweep itself.
//!
//! As a vector, the state is the `Glm`'s θ, each factor's coordinates of Σ, and each factor's effects. A level whose
//! rows say more than the prior has its effects there, and any other their standard form v. So the same vector suits
//! a sampler that follows gradients.

use mc_core::{Potential, Step, Stream, Warmup};

use super::Grouped;
use super::level::{Levels, multiply};
use super::slice::Dice;
use super::spread::Spread;

/// The first part of warm-up in which a chain may climb towards the bulk by moves that are not reversible.
const CLIMBING_SHARE: u64 = 2;
/// Where the effects seem to decide an sd alone, it still moves with them in one sweep of this many.
const RARELY: usize = 16;
/// But so many levels that each say much leave no doubt of it.
const MANY_LEVELS: usize = 200;

/// A state.
#[derive(Clone, Default)]
pub(super) struct Point {
    /// The coefficients and the extras.
    pub(super) theta: Vec<f64>,
    pub(super) spreads: Vec<Spread>,
    /// For each factor, each level's v, and T L v.
    pub(super) standard: Vec<Vec<f64>>,
    pub(super) effects: Vec<Vec<f64>>,
}

impl Point {
    /// Makes a `factor`'s effects agree with their standard form.
    pub(super) fn update_effects(&mut self, model: &Grouped, factor: usize) {
        multiply(
            &self.spreads[factor].root,
            model.shapes[factor].terms,
            &self.standard[factor],
            &mut self.effects[factor],
        );
    }

    /// The reverse.
    pub(super) fn update_standard(&mut self, model: &Grouped, factor: usize) {
        let shape = &model.shapes[factor];
        mc_core::with_scratch(shape.terms * shape.terms, |inverse| {
            shape.inverse_root(&self.spreads[factor], inverse);
            multiply(
                inverse,
                shape.terms,
                &self.effects[factor],
                &mut self.standard[factor],
            );
        });
    }

    pub(super) fn load(&mut self, model: &Grouped, mut state: &[f64]) {
        let mut take = |length: usize| {
            state
                .split_off(..length)
                .expect("the state has the model's dimension")
        };
        self.theta.copy_from_slice(take(model.glm.dimension()));
        for (shape, spread) in model.shapes.iter().zip(&mut self.spreads) {
            spread
                .coordinates
                .copy_from_slice(take(shape.coordinates()));
            shape.update(spread);
        }
        for (factor, shape) in model.shapes.iter().enumerate() {
            let (given, is_centred) = (take(shape.effects()), &model.pilot.centred[factor]);
            self.effects[factor].copy_from_slice(given);
            self.update_standard(model, factor);
            for ((v, given), is_centred) in
                self.standard[factor].iter_mut().zip(given).zip(is_centred)
            {
                *v = if *is_centred { *v } else { *given };
            }
            self.update_effects(model, factor);
        }
    }

    pub(super) fn store(&self, model: &Grouped, mut state: &mut [f64]) {
        let mut take = |length: usize| {
            state
                .split_off_mut(..length)
                .expect("the state has the model's dimension")
        };
        take(self.theta.len()).copy_from_slice(&self.theta);
        for spread in &self.spreads {
            take(spread.coordinates.len()).copy_from_slice(&spread.coordinates);
        }
        for ((standard, effects), is_centred) in self
            .standard
            .iter()
            .zip(&self.effects)
            .zip(&model.pilot.centred)
        {
            for ((out, is_centred), (v, effect)) in take(standard.len())
                .iter_mut()
                .zip(is_centred)
                .zip(standard.iter().zip(effects))
            {
                *out = if *is_centred { *effect } else { *v };
            }
        }
    }
}

/// A state, and room for the moves on one factor at a time.
#[derive(Default)]
pub(super) struct Chain {
    pub(super) point: Point,
    /// Each level's value and slopes at the point, and at a proposal.
    pub(super) sums: Vec<f64>,
    pub(super) trial_sums: Vec<f64>,
    /// The effects in both forms before a proposal.
    pub(super) old_standard: Vec<f64>,
    pub(super) old_effects: Vec<f64>,
    /// Each level's pseudo-observation y.
    pub(super) targets: Vec<f64>,
    pub(super) normals: Vec<f64>,
    pub(super) uniforms: Vec<f64>,
    /// A column for each common parameter, as long as the effects.
    pub(super) columns: Vec<f64>,
    /// The gradient of the rows' potential by θ.
    pub(super) gradient: Vec<f64>,
    /// The passes taken, and the sum of the rates at which proposals were accepted with their count.
    pub(super) passes: u64,
    pub(super) acceptance: (f64, f64),
}

/// How a sweep is to be taken.
pub(super) struct Manner<'a> {
    pub(super) dice: Dice<'a>,
    pub(super) is_climbing: bool,
}

/// The numbers that warm-up tunes for one factor.
pub(super) struct Tuning<'a> {
    /// The angle of a step of the common parameters.
    pub(super) angle: &'a mut f64,
    /// The widths of slices of Σ: with the effects integrated out or carried along, and with them held.
    pub(super) free: &'a mut [f64],
    pub(super) held: &'a mut [f64],
    /// Those of σ, and of its trade with the intercept's sd.
    pub(super) noise: &'a mut [f64],
}

impl Chain {
    pub(super) fn new(model: &Grouped) -> Self {
        let zeros = Vec::from_iter(model.shapes.iter().map(|shape| vec![0.0; shape.effects()]));
        let point = Point {
            theta: model.glm.origin(),
            spreads: model
                .shapes
                .iter()
                .map(|shape| shape.start(0.5 * model.glm.scaling().unit()))
                .collect(),
            standard: zeros.clone(),
            effects: zeros,
        };
        Self {
            gradient: point.theta.clone(),
            point,
            ..Self::default()
        }
    }

    /// Passes over the rows at the point, for the sums of `factor`'s levels and perhaps the gradient.
    pub(super) fn measure(&mut self, model: &Grouped, factor: usize, with_gradient: bool) -> f64 {
        let (shape, members) = (&model.shapes[factor], &model.rows.factors[factor]);
        self.sums.clear();
        self.sums.resize(shape.levels * (shape.terms + 1), 0.0);
        self.passes += 1;
        model.rows.pass(
            model.glm.likelihood(),
            (&self.point.theta, &self.point.effects),
            with_gradient.then_some(&mut self.gradient),
            &mut |rows, values, slopes| members.add_sums(rows, values, slopes, &mut self.sums),
        )
    }

    pub(super) fn draw_normals(&mut self, count: usize, rng: &mut Stream) {
        self.normals.resize(count, 0.0);
        rng.fill_normal(&mut self.normals);
    }

    pub(super) fn note_acceptance(&mut self, rate: f64) {
        self.acceptance = (self.acceptance.0 + rate, self.acceptance.1 + 1.0);
    }

    /// One sweep. Returns the potential of the rows when it began.
    pub(super) fn sweep(
        &mut self,
        model: &Grouped,
        mut tuning: &mut [f64],
        manner: &mut Manner<'_>,
    ) -> f64 {
        let mut take = |length: usize| {
            tuning
                .split_off_mut(..length)
                .expect("the tuning is the model's own")
        };
        let mut first = None;
        for (factor, shape) in model.shapes.iter().enumerate() {
            let widths = 2 * shape.coordinates();
            let mut own = Tuning {
                angle: &mut take(1)[0],
                free: take(widths),
                held: take(widths),
                noise: take(2),
            };
            let value = self.measure(model, factor, true);
            first.get_or_insert(value);
            if model.rows.is_normal {
                self.draw_collapsed(model, factor, value, &mut own, manner);
                continue;
            }
            self.move_coefficients(model, factor, value, own.angle, manner);
            let value = self.move_levels(model, factor, manner);
            self.move_spread_alone(model, factor, own.held, &mut manner.dice);
            let is_due = shape.levels < MANY_LEVELS && manner.dice.rng.below(RARELY) == 0;
            if model.pilot.is_weak[factor] || is_due {
                self.move_spread_with_effects(model, factor, value, own.free, &mut manner.dice);
            }
        }
        for nest in &model.nests {
            nest.draw(
                model,
                self,
                take(2 * model.shapes[nest.outer].coordinates()),
                &mut manner.dice,
            );
        }
        first.unwrap_or_default()
    }
}

impl Grouped {
    /// The levels of `factor` at the covariance whose T L is `spread`.
    pub(super) fn levels<'a>(
        &'a self,
        factor: usize,
        spread: &'a Spread,
        sharpness: f64,
    ) -> Levels<'a> {
        Levels {
            terms: self.shapes[factor].terms,
            roots: &self.sites.factors[factor].roots,
            spread: &spread.root,
            sharpness,
            open: &[],
        }
    }

    /// The same, with the levels that are bounded on one side only held no tighter than such a bound can hold them.
    pub(super) fn open_levels<'a>(
        &'a self,
        factor: usize,
        spread: &'a Spread,
        sharpness: f64,
    ) -> Levels<'a> {
        Levels {
            open: &self.pilot.open[factor],
            ..self.levels(factor, spread, sharpness)
        }
    }

    /// The tuning before any sweep: quarter turns, and brackets of width 1.
    pub(super) fn first_tuning(&self) -> Vec<f64> {
        let ones = std::iter::repeat_n;
        let of_factors = self.shapes.iter().flat_map(|shape| {
            [super::coefficients::QUARTER_TURN]
                .into_iter()
                .chain(ones(1.0, 4 * shape.coordinates() + 2))
        });
        of_factors
            .chain(
                self.nests
                    .iter()
                    .flat_map(|nest| ones(1.0, 2 * self.shapes[nest.outer].coordinates())),
            )
            .collect()
    }

    /// Moves `state` by one sweep, which leaves the posterior exactly invariant. Within `warmup` it also changes the
    /// chain's `tuning`, which begins as [`tuning`](Self::tuning).
    ///
    /// # Panics
    /// If either slice is too short.
    pub fn sweep(
        &self,
        state: &mut [f64],
        tuning: &mut [f64],
        warmup: Option<Warmup>,
        rng: &mut Stream,
    ) -> Step {
        let mut manner = Manner {
            dice: Dice {
                rng,
                is_tuning: warmup.is_some(),
            },
            is_climbing: warmup.is_some_and(|at| at.step < at.total / CLIMBING_SHARE),
        };
        self.with_chain(|chain| {
            (chain.passes, chain.acceptance) = (0, (0.0, 0.0));
            chain.point.load(self, state);
            chain.sweep(self, tuning, &mut manner);
            chain.point.store(self, state);
            Step {
                acceptance: chain.acceptance.0 / chain.acceptance.1,
                accepted: true,
                evaluations: chain.passes,
                rows: chain.passes * self.glm.rows() as u64,
                ..Step::default()
            }
        })
    }

    /// Whether sweeps are the quicker way to a fit. Each factors a matrix of the coefficients, which with thousands of
    /// those costs more than the hundreds of passes in a draw of NUTS.
    pub fn suits_sweeps(&self) -> bool {
        /// The operations in a draw of NUTS, for each one in a pass; and those of a row's likelihood.
        const PASSES: usize = 2000;
        const PER_ROW: usize = 20;
        let size = self.sites.size;
        let algebra: usize = self
            .shapes
            .iter()
            .map(|shape| size * size * (size / 3 + shape.effects()) / 2)
            .sum();
        algebra <= PASSES * (self.rows.design_cost() + PER_ROW * self.glm.rows())
    }
}
