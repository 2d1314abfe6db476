//! The step on one factor for a normal response, whose effects are integrated out exactly.

use mc_core::{Potential, with_scratch};

use super::Grouped;
use super::chain::{Chain, Manner, Tuning};
use super::coefficients::turn;
use super::level::{dot, observe, solve_lower, solve_upper};
use super::rows::add_scaled;
use super::spread::Spread;
use crate::ExtraPrior;

/// With fewer rows than this for each level, the data tell the sum of σ² and the intercept's variance far better than
/// either.
const FEW_ROWS: f64 = 4.0;

impl Grouped {
    fn noise_potential(&self, log_sigma: f64) -> f64 {
        match self.glm.prior().stated.extras.first() {
            Some(ExtraPrior::Positive(law)) => law.potential_of_log(log_sigma).0,
            _ => self
                .glm
                .likelihood()
                .add_extras_prior(&[log_sigma], &mut [0.0]),
        }
    }
}

impl Chain {
    /// Draws Σ, σ, the coefficients and last the effects. The rows have just been [measured](Self::measure), and
    /// `value` is half their sum of squares.
    pub(super) fn draw_collapsed(
        &mut self,
        model: &Grouped,
        factor: usize,
        value: f64,
        tuning: &mut Tuning<'_>,
        manner: &mut Manner<'_>,
    ) {
        let (shape, size) = (&model.shapes[factor], model.sites.size);
        let between = self.observe_rows(model, factor);
        self.draw_scales(
            model,
            factor,
            (2.0 * value - between).max(0.0),
            tuning,
            manner,
        );

        with_scratch(size * (size + 4) + 2, |scratch| {
            let (lower, rest) = scratch.split_at_mut(size * size);
            let (change, rest) = rest.split_at_mut(size);
            let (gradient, rest) = rest.split_at_mut(size);
            let (theta, by_prior) = rest.split_at_mut(size + 1);
            self.weigh_coefficients(model, factor, lower);
            theta.copy_from_slice(&self.point.theta);
            // The rows' potential is exactly quadratic, with the metric less the prior's stand-in as its curvature.
            let mut target = |change: &[f64], gradient: &mut [f64]| {
                (0..size).for_each(|place| theta[place] = self.point.theta[place] + change[place]);
                by_prior.fill(0.0);
                let prior = model.glm.add_prior(theta, by_prior);
                gradient.fill(0.0);
                for (row, change) in lower.chunks_exact(size).zip(change) {
                    gradient
                        .iter_mut()
                        .zip(row)
                        .for_each(|(sum, entry)| *sum += entry * change);
                }
                for place in (0..size).rev() {
                    let whole = dot(&lower[place * size..][..=place], &gradient[..=place]);
                    gradient[place] =
                        whole - dot(&model.sites.prior[place * size..][..size], change);
                }
                let value =
                    prior + dot(change, &self.gradient[..size]) + 0.5 * dot(change, gradient);
                (0..size)
                    .for_each(|place| gradient[place] += self.gradient[place] + by_prior[place]);
                value
            };
            let value = target(change, gradient);
            let (rate, accepted) = turn(
                (value, gradient),
                lower,
                tuning.angle,
                manner,
                change,
                &mut target,
            );
            self.note_acceptance(rate);
            if accepted {
                self.shift_coefficients(model, factor, change);
            }
        });
        self.draw_normals(shape.effects(), manner.dice.rng);
        self.place_effects(model, factor);
    }

    /// Turns the sums into pseudo-observations, and the gradient into that of the part within levels. Returns the sum
    /// of squares that the levels could explain.
    fn observe_rows(&mut self, model: &Grouped, factor: usize) -> f64 {
        let (shape, sites) = (&model.shapes[factor], &model.sites.factors[factor]);
        let between = observe(
            &sites.roots,
            shape.terms,
            &self.point.effects[factor],
            &mut self.sums,
            &mut self.targets,
        );
        self.normals.clear();
        self.normals.extend(
            self.sums
                .chunks_exact(shape.terms + 1)
                .flat_map(|sums| &sums[1..]),
        );
        for (slope, column) in self
            .gradient
            .iter_mut()
            .zip(sites.cross.chunks_exact(shape.effects()))
        {
            *slope -= dot(column, &self.normals);
        }
        between
    }

    fn sharpness(&self, model: &Grouped) -> f64 {
        (-self.point.theta[model.sites.size]).exp()
    }

    /// Writes the Cholesky factor of the coefficients' precision, and makes the gradient that of the rows with the
    /// effects integrated out.
    fn weigh_coefficients(&mut self, model: &Grouped, factor: usize, lower: &mut [f64]) {
        let sharpness = self.sharpness(model);
        let levels = model.levels(factor, &self.point.spreads[factor], sharpness);
        levels.weigh(&model.sites.factors[factor].cross, &mut self.columns);
        model.factor_precision(factor, &self.columns, sharpness, lower);
        for (slope, column) in self
            .gradient
            .iter_mut()
            .zip(self.columns.chunks_exact(self.targets.len()))
        {
            *slope = (*slope - dot(column, &self.targets)) * sharpness * sharpness;
        }
    }

    fn shift_coefficients(&mut self, model: &Grouped, factor: usize, change: &[f64]) {
        let columns = model.sites.factors[factor]
            .cross
            .chunks_exact(self.targets.len());
        for ((theta, column), change) in self.point.theta.iter_mut().zip(columns).zip(change) {
            *theta += change;
            add_scaled(&mut self.targets, -change, column);
        }
    }

    fn place_effects(&mut self, model: &Grouped, factor: usize) {
        let levels = model.levels(factor, &self.point.spreads[factor], self.sharpness(model));
        levels.place(
            &self.targets,
            &self.normals,
            &mut self.point.standard[factor],
        );
        self.point.update_effects(model, factor);
    }

    /// Draws Σ and σ, given the sum of `squares` within levels.
    fn draw_scales(
        &mut self,
        model: &Grouped,
        factor: usize,
        squares: f64,
        tuning: &mut Tuning<'_>,
        manner: &mut Manner<'_>,
    ) {
        let (shape, dice) = (&model.shapes[factor], &mut manner.dice);
        let (spread, log_sigma) = (
            &mut self.point.spreads[factor],
            &mut self.point.theta[model.sites.size],
        );
        let likelihood = |spread: &Spread, log_sigma: f64| {
            let sharpness = (-log_sigma).exp();
            let [between, log_determinant] = model
                .levels(factor, spread, sharpness)
                .marginal(&self.targets);
            0.5 * (between + log_determinant + squares * sharpness * sharpness)
                + model.rows.total_weight * log_sigma
        };
        let value = likelihood(spread, *log_sigma);
        let mut value = dice.slice_spread(shape, (spread, value), tuning.free, &mut |spread| {
            likelihood(spread, *log_sigma)
        });
        value += model.noise_potential(*log_sigma);
        // The factor of most levels is the one whose effects would hold σ back.
        if model
            .shapes
            .iter()
            .all(|other| other.effects() <= shape.effects())
        {
            let mut potential = |x: f64| likelihood(spread, x) + model.noise_potential(x);
            (*log_sigma, value) =
                dice.slice((*log_sigma, value), &mut tuning.noise[0], &mut potential);
        }
        let Some(term) = shape
            .intercept
            .filter(|_| model.rows.total_weight < FEW_ROWS * shape.levels as f64)
        else {
            return;
        };
        // The map from the two logarithms to their difference and that of their root sum of squares has Jacobian 1.
        let log_total = spread.coordinates[term].exp().hypot(log_sigma.exp()).ln();
        let from = (
            spread.coordinates[term] - *log_sigma,
            value + shape.potential(&spread.coordinates),
        );
        dice.slice(from, &mut tuning.noise[1], &mut |difference| {
            *log_sigma =
                log_total - difference.max(0.0) - 0.5 * (-2.0 * difference.abs()).exp().ln_1p();
            spread.coordinates[term] = *log_sigma + difference;
            shape.update(spread);
            likelihood(spread, *log_sigma)
                + model.noise_potential(*log_sigma)
                + shape.potential(&spread.coordinates)
        });
    }

    /// Moves the coefficients and effects towards their mean given Σ and σ, under the prior's stand-in about 0 and
    /// with the potential tilted by -`tilt` θ.
    pub(super) fn settle(&mut self, model: &Grouped, tilt: &[f64]) {
        let size = model.sites.size;
        let mut lower = vec![0.0; size * size];
        for factor in 0..model.shapes.len() {
            self.measure(model, factor, true);
            self.observe_rows(model, factor);
            self.weigh_coefficients(model, factor, &mut lower);
            let pull = |place: usize| {
                dot(
                    &model.sites.prior[place * size..][..size],
                    &self.point.theta[..size],
                )
            };
            let mut change = Vec::from_iter(
                (0..size).map(|place| tilt[place] - self.gradient[place] - pull(place)),
            );
            solve_lower(&lower, &mut change);
            solve_upper(&lower, &mut change);
            self.shift_coefficients(model, factor, &change);
            self.normals.fill(0.0);
            self.place_effects(model, factor);
        }
    }
}
