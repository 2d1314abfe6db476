//! The same posterior as a density with a gradient, and what its draws record.

use std::ops::Range;

use mc_core::{Potential, with_scratch};

use super::chain::{Chain, Point};
use super::level::dot;
use super::rows::BLOCK;
use super::{Effect, Factor, Grouped};

impl Grouped {
    /// Each row's linear predictor at `state`.
    ///
    /// # Panics
    /// If `state` is too short.
    pub fn linear_predictors(&self, state: &[f64]) -> Vec<f64> {
        self.with_chain(|chain| {
            chain.point.load(self, state);
            self.rows.all_etas(&chain.point.theta, &chain.point.effects)
        })
    }

    /// Writes the [other effects](Self::other_effects) at `state`.
    ///
    /// # Panics
    /// If `state` is too short.
    pub fn record_others(&self, state: &[f64], out: &mut [f64]) {
        self.with_chain(|chain| {
            chain.point.load(self, state);
            self.write_effects(&mut chain.point, &self.effects[1], out);
        });
    }

    /// Writes the terms' own `effects`, which leaves `point` with those in place of the ones that passes use.
    fn write_effects(&self, point: &mut Point, effects: &[Effect], out: &mut [f64]) {
        for (factor, shape) in self.shapes.iter().enumerate() {
            shape.with_reported_root(&point.spreads[factor], |root| {
                super::level::multiply(
                    root,
                    shape.terms,
                    &point.standard[factor],
                    &mut point.effects[factor],
                );
            });
        }
        for (
            out,
            &Effect {
                factor,
                term,
                level,
            },
        ) in out.iter_mut().zip(effects)
        {
            *out = point.effects[factor][level * self.shapes[factor].terms + term];
        }
    }

    /// The potential of the rows in `range` and perhaps of the priors. Its gradient is added, times `weight`.
    fn add_part(
        &self,
        state: &[f64],
        range: Range<usize>,
        with_prior: bool,
        weight: f64,
        gradient: &mut [f64],
    ) -> f64 {
        let lengths = Vec::from_iter(self.shapes.iter().map(super::Shape::effects));
        self.with_chain(|chain| {
            chain.point.load(self, state);
            with_scratch(state.len(), |own| {
                let (by_theta, rest) = own.split_at_mut(chain.point.theta.len());
                let (mut by_spreads, by_effects) = rest.split_at_mut(self.spread_parameters());
                let mut value = self.add_rows(chain, range, by_theta, (by_effects, &lengths));
                if with_prior {
                    value += self.glm.add_prior(&chain.point.theta, by_theta);
                }
                let mut by_effects = by_effects;
                for (factor, shape) in self.shapes.iter().enumerate() {
                    let by_spread = by_spreads
                        .split_off_mut(..shape.coordinates())
                        .expect("it was counted");
                    let by_effects = by_effects
                        .split_off_mut(..shape.effects())
                        .expect("it was counted");
                    value +=
                        self.pull_back(&chain.point, factor, with_prior, by_spread, by_effects);
                }
                super::rows::add_scaled(gradient, weight, own);
                value
            })
        })
    }

    /// The potential of the rows in `range`, and its gradients by θ and by the effects that passes use.
    fn add_rows(
        &self,
        chain: &Chain,
        range: Range<usize>,
        by_theta: &mut [f64],
        (by_effects, lengths): (&mut [f64], &[usize]),
    ) -> f64 {
        let (rows, point, size) = (&self.rows, &chain.point, self.glm.coefficients());
        // The likelihood as a pass has it takes σ for 1.
        let precision = if rows.is_normal {
            (-2.0 * point.theta[size]).exp()
        } else {
            1.0
        };
        let mut collect = |block: Range<usize>, slopes: &[f64]| {
            let mut rest = &mut *by_effects;
            for (members, &length) in rows.factors.iter().zip(lengths) {
                let sums = rest.split_off_mut(..length).expect("it was counted");
                members.add_slopes(block.clone(), slopes, sums, members.terms.len());
            }
        };
        let (mut value, mut count) = (0.0, 0.0);
        if range.len() == self.glm.rows() {
            let at = (&point.theta[..], &point.effects[..]);
            value = rows.pass(
                self.glm.likelihood(),
                at,
                Some(by_theta),
                &mut |block, _, slopes| collect(block, slopes),
            );
            count = rows.total_weight;
        } else {
            for row in range {
                let (position, weight) = (
                    rows.positions[row] as usize,
                    self.glm.observations().weight(row),
                );
                let block = rows
                    .blocks()
                    .nth(position / BLOCK)
                    .expect("every row is in a block");
                let [mut etas, mut slopes] = [[0.0; BLOCK]; 2];
                rows.etas(
                    block.clone(),
                    &point.theta,
                    &point.effects,
                    &mut etas[..block.len()],
                );
                let (eta, response) = (etas[position % BLOCK], rows.responses[position]);
                let mut own = vec![eta - response; 1];
                if rows.is_normal {
                    value += 0.5 * weight * own[0] * own[0];
                } else {
                    let at = [&[eta], &point.theta[size..]].concat();
                    own.resize(at.len(), 0.0);
                    value += weight * self.glm.likelihood().row(response, &at, &mut own);
                    by_theta[size..]
                        .iter_mut()
                        .zip(&own[1..])
                        .for_each(|(sum, slope)| *sum += weight * slope);
                }
                slopes[position % BLOCK] = weight * own[0];
                rows.add_transposed(block.clone(), &slopes[..block.len()], by_theta);
                collect(block.clone(), &slopes[..block.len()]);
                count += weight;
            }
        }
        if !rows.is_normal {
            return value;
        }
        by_theta
            .iter_mut()
            .chain(by_effects)
            .for_each(|slope| *slope *= precision);
        by_theta[size] = count - 2.0 * value * precision;
        value * precision + count * point.theta[size]
    }

    /// Turns the gradient by a `factor`'s effects into those by the state. Returns its priors' potential, if they are
    /// wanted.
    fn pull_back(
        &self,
        point: &Point,
        factor: usize,
        with_prior: bool,
        by_spread: &mut [f64],
        by_effects: &mut [f64],
    ) -> f64 {
        let (shape, spread) = (&self.shapes[factor], &point.spreads[factor]);
        let (terms, prior) = (shape.terms, f64::from(with_prior));
        let (mut value, mut centred) = (0.0, 0.0);
        with_scratch(3 * terms * terms, |scratch| {
            let (inverse, rest) = scratch.split_at_mut(terms * terms);
            let (by_root, by_lower) = rest.split_at_mut(terms * terms);
            shape.inverse_root(spread, inverse);
            let levels = by_effects
                .chunks_exact_mut(terms)
                .zip(point.standard[factor].chunks_exact(terms));
            for ((slopes, v), is_centred) in
                levels.zip(self.pilot.centred[factor].iter().step_by(terms))
            {
                value += 0.5 * dot(v, v);
                let mut through = [0.0; Factor::MOST_TERMS];
                if *is_centred {
                    // v = (T L)⁻¹ u, so its prior pulls on u, and the opposite way on T L.
                    for (i, slope) in slopes.iter_mut().enumerate() {
                        through[i] = -prior
                            * (0..terms)
                                .map(|k| inverse[k * terms + i] * v[k])
                                .sum::<f64>();
                        *slope -= through[i];
                    }
                    centred += prior;
                } else {
                    through[..terms].copy_from_slice(slopes);
                    for (j, slope) in slopes.iter_mut().enumerate() {
                        *slope = prior * v[j]
                            + (0..terms)
                                .map(|i| spread.root[i * terms + j] * through[i])
                                .sum::<f64>();
                    }
                }
                for (row, through) in by_root.chunks_exact_mut(terms).zip(through) {
                    row.iter_mut()
                        .zip(v)
                        .for_each(|(sum, v)| *sum += through * v);
                }
            }
            for (k, entry) in by_lower.iter_mut().enumerate() {
                let (term, column) = (k / terms, k % terms);
                let by_intercept = shape
                    .intercept
                    .map_or(0.0, |intercept| by_root[intercept * terms + column]);
                *entry = shape.scales[term] * by_root[k] + shape.centres[term] * by_intercept;
                if term == column {
                    *entry += centred / spread.lower[k];
                    value += centred * spread.lower[k].ln();
                }
            }
            shape.add_pulled_back(spread, by_lower, by_spread);
        });
        if !with_prior {
            return 0.0;
        }
        shape.add_prior_gradient(&spread.coordinates, by_spread);
        value + shape.potential(&spread.coordinates)
    }
}

impl Potential for Grouped {
    fn dimension(&self) -> usize {
        self.glm.dimension()
            + self.spread_parameters()
            + self.effects.iter().map(Vec::len).sum::<usize>()
    }

    fn rows(&self) -> usize {
        self.glm.rows()
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_part(theta, 0..0, true, 1.0, gradient)
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.add_part(theta, row..row + 1, false, weight, gradient)
    }

    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.add_part(theta, rows, false, 1.0, gradient)
    }

    fn add_whole(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_part(theta, 0..self.rows(), true, 1.0, gradient)
    }

    fn bulk_cost(&self) -> Option<usize> {
        Some(self.glm.dimension() + self.shapes.iter().map(|shape| shape.terms).sum::<usize>())
    }

    fn ranges_are_separate(&self) -> bool {
        false
    }

    fn log_likelihoods(&self, theta: &[f64], first: usize, out: &mut [f64]) {
        let (likelihood, observed) = (self.glm.likelihood(), self.glm.observations());
        let mut at = [
            &[0.0],
            &theta[self.glm.coefficients()..self.glm.dimension()],
        ]
        .concat();
        let mut unused = at.clone();
        for ((out, eta), row) in out
            .iter_mut()
            .zip(&self.linear_predictors(theta)[first..])
            .zip(first..)
        {
            at[0] = *eta;
            let potential = likelihood.row(observed.responses[row], &at, &mut unused);
            *out = observed.repeats(row) * observed.log_likelihood(likelihood, row, potential);
        }
    }

    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn record(&self, theta: &[f64], mut out: &mut [f64]) {
        self.with_chain(|chain| {
            chain.point.load(self, theta);
            let mut take = |length: usize| {
                out.split_off_mut(..length)
                    .expect("there is room for every name")
            };
            self.glm
                .record(&chain.point.theta, take(chain.point.theta.len()));
            for (shape, spread) in self.shapes.iter().zip(&chain.point.spreads) {
                shape.report(spread, take(shape.coordinates()));
            }
            self.write_effects(&mut chain.point, &self.effects[0], out);
        });
    }

    /// The `draw` must go on with the [other effects](Self::other_effects), if there are any.
    fn coordinates_of(&self, mut draw: &[f64]) -> Option<Vec<f64>> {
        let mut point = Chain::new(self).point;
        point.theta = self
            .glm
            .coordinates_of(draw.split_off(..self.glm.dimension())?)?;
        for (shape, spread) in self.shapes.iter().zip(&mut point.spreads) {
            shape.unreport(draw.split_off(..shape.coordinates())?, spread);
        }
        let values = draw.get(..self.effects.iter().map(Vec::len).sum())?;
        for (
            &Effect {
                factor,
                term,
                level,
            },
            value,
        ) in self.effects.iter().flatten().zip(values)
        {
            point.standard[factor][level * self.shapes[factor].terms + term] = *value;
        }
        for (factor, shape) in self.shapes.iter().enumerate() {
            let levels = point.standard[factor].chunks_exact_mut(shape.terms);
            for own in levels {
                shape.move_origin(own, 1, 1.0);
                super::level::solve_lower(&point.spreads[factor].lower, own);
            }
            point.update_effects(self, factor);
        }
        let mut state = vec![0.0; self.dimension()];
        point.store(self, &mut state);
        Some(state)
    }
}
