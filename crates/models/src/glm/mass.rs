//! The constant that a regression's prior leaves out, which an evidence needs.

use std::f64::consts::TAU;

use mcmc::linalg::Cholesky;
use ndarray::{Array2, Axis};

use super::{At, Basis, ExtraPrior, Glm, Prior};

impl Glm {
    /// ln ∫ exp(-U₀(θ)) dθ, for the U₀ of [`add_prior`](langevin::Potential::add_prior). Absent if the extras' prior is
    /// flat or not normal, or if a cut has a law of its own, which their order then truncates.
    pub fn log_prior_mass(&self) -> Option<f64> {
        Some(self.log_mass_of_coefficients()? + self.log_mass_of_extras()?)
    }

    /// The blocks are normal in z, and the stated laws are of raw coefficients. Together those are a linear map of θ.
    fn log_mass_of_coefficients(&self) -> Option<f64> {
        let (size, stated) = (self.coefficients(), &self.prior.stated.coefficients);
        let in_z = Prior {
            basis: Basis::Scaled,
            ..self.prior.clone()
        };
        let (mut precision, mut map) = (Array2::zeros((size, size)), Array2::zeros((size, size)));
        let mut unit = vec![0.0; size];
        for j in 0..size {
            unit[j] = 1.0;
            in_z.add_blocks(
                &self.scaling,
                At::Change(&unit),
                precision.row_mut(j).into_slice()?,
            );
            let image = map.row_mut(j).into_slice()?;
            self.prior
                .departures(&self.scaling, At::Change(&unit), image);
            let raw = self.raw_change(&unit);
            stated
                .iter()
                .for_each(|&(place, _)| image[place] = raw[place]);
            unit[j] = 0.0;
        }
        let normal: Vec<usize> = (0..size)
            .filter(|&j| stated.iter().all(|own| own.0 != j))
            .collect();
        let precision = precision.select(Axis(0), &normal).select(Axis(1), &normal);
        let log_root = Cholesky::new(precision.view())?
            .lower()
            .diag()
            .mapv(f64::ln)
            .sum();
        let of_laws: f64 = stated.iter().map(|own| own.1.constant(false)).sum();
        Some(0.5 * normal.len() as f64 * TAU.ln() - log_root + of_laws - log_determinant(map))
    }

    fn log_mass_of_extras(&self) -> Option<f64> {
        let of_stated = |prior: &ExtraPrior| match prior {
            ExtraPrior::Positive(law) => Some(law.constant(true)),
            ExtraPrior::Cut { .. } => None,
        };
        if !self.prior.stated.extras.is_empty() {
            return self.prior.stated.extras.iter().map(of_stated).sum();
        }
        // The likelihood's own are independent normals, so two slopes give each one's precision and a third checks it.
        let count = self.likelihood.extras();
        let [(value, here), (_, above), (_, below)] = [0.0, 1.0, -1.0].map(|at| {
            let mut slopes = vec![0.0; count];
            (
                self.likelihood
                    .add_extras_prior(&vec![at; count], &mut slopes),
                slopes,
            )
        });
        let of_normal = |k: usize| {
            let precision = above[k] - here[k];
            let is_normal =
                precision > 0.0 && (here[k] - below[k] - precision).abs() < 1e-9 * precision;
            is_normal.then(|| 0.5 * ((TAU / precision).ln() + here[k] * here[k] / precision))
        };
        Some((0..count).map(of_normal).sum::<Option<f64>>()? - value)
    }
}

/// ln |det| by elimination with partial pivoting, which passes over the zeros that fill most of `matrix`.
fn log_determinant(mut matrix: Array2<f64>) -> f64 {
    let size = matrix.nrows();
    let step = |k: usize| {
        let largest =
            (k..size).max_by(|&a, &b| matrix[[a, k]].abs().total_cmp(&matrix[[b, k]].abs()));
        (0..size).for_each(|j| matrix.swap([k, j], [largest.unwrap_or(k), j]));
        let pivot = matrix.row(k).to_owned();
        for mut row in matrix
            .rows_mut()
            .into_iter()
            .skip(k + 1)
            .filter(|row| row[k] != 0.0)
        {
            let share = row[k] / pivot[k];
            row.scaled_add(-share, &pivot);
        }
        pivot[k].abs().ln()
    };
    (0..size).map(step).sum()
}
