//! The groups' part in each row at many draws at once, and the constant that their prior leaves out.

use std::f64::consts::{PI, TAU};

use ndarray::{Array2, ArrayView2, aview1};

use super::Grouped;

/// The effects of a [`Grouped`] at fixed states.
#[derive(Debug)]
pub struct EffectsAt<'a> {
    model: &'a Grouped,
    /// For each factor, the effects that passes use, by states.
    effects: Vec<Array2<f64>>,
}

impl Grouped {
    /// The effects at `states`, one in each row. Each begins with a θ for [`Glm::at_points`](crate::Glm::at_points).
    ///
    /// # Panics
    /// If they are too short.
    pub fn effects_at(&self, states: ArrayView2<'_, f64>) -> EffectsAt<'_> {
        let blank = |shape: &super::Shape| Array2::zeros((shape.effects(), states.nrows()));
        let mut effects: Vec<_> = self.shapes.iter().map(blank).collect();
        self.with_chain(|chain| {
            for (place, state) in states.rows().into_iter().enumerate() {
                chain.point.load(self, &state.to_vec());
                for (all, own) in effects.iter_mut().zip(&chain.point.effects) {
                    all.column_mut(place).assign(&aview1(own));
                }
            }
        });
        EffectsAt {
            model: self,
            effects,
        }
    }

    /// What the sds, the correlations and the effects add to [`Glm::log_prior_mass`](crate::Glm::log_prior_mass).
    pub fn log_mass_of_groups(&self) -> f64 {
        let of_factor = |(shape, centred): (&super::Shape, &Vec<bool>)| {
            let of_sds: f64 = shape.priors.iter().map(|law| law.constant(true)).sum();
            // ∫ cosh(y)^(-a) dy = B(½, a / 2).
            let of_pair = |(.., left, eta): (usize, usize, f64, f64)| {
                let half = eta - 1.0 + 0.5 * left;
                0.5 * PI.ln() + libm::lgamma(half) - libm::lgamma(half + 0.5)
            };
            // A centred level's coordinates are its effects on the scaled terms.
            let scaled = centred
                .iter()
                .step_by(shape.terms)
                .filter(|own| **own)
                .count() as f64;
            of_sds
                + shape.pairs().map(of_pair).sum::<f64>()
                + 0.5 * shape.effects() as f64 * TAU.ln()
                + scaled * shape.scales.iter().map(|scale| scale.ln()).sum::<f64>()
        };
        self.shapes
            .iter()
            .zip(&self.pilot.centred)
            .map(of_factor)
            .sum()
    }
}

impl EffectsAt<'_> {
    /// Adds the effects in `rows` to `etas`, which is rows by states.
    ///
    /// # Panics
    /// If it has another shape, or there is no such row.
    pub fn add(&self, rows: &[usize], etas: &mut Array2<f64>) {
        for (mut eta, &row) in etas.rows_mut().into_iter().zip(rows) {
            let position = self.model.rows.positions[row] as usize;
            for (members, effects) in self.model.rows.factors.iter().zip(&self.effects) {
                let first = members.levels[position] as usize * members.terms.len();
                for term in 0..members.terms.len() {
                    eta.scaled_add(members.value(term, position), &effects.row(first + term));
                }
            }
        }
    }
}
