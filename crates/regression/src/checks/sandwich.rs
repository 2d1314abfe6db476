//! Each coefficient's variance as the residuals give it, beside what the model claims.
//!
//! A row moves a coefficient by a times its score, where a is the covariance times the row. The model says that the
//! score's variance is the row's information. The sandwich estimate puts the squared score in its place.

use langevin::Potential;
use models::Glm;
use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;

use crate::error::list;

/// Rows × terms × coefficients that are measured in full: a few tenths of a second. Beyond it only the worst are,
const MOST_WORK: usize = 1 << 30;
/// but this many at least.
const LEAST_CHECKED: usize = 8;
/// The most that a right model may be blamed by chance.
const FALSE_ALARMS: f64 = 1e-3;
/// The rows are summed in this many parts, whatever the number of threads.
const PARTS: usize = 16;

/// What a family says of one row.
pub(crate) struct Residual {
    /// The variance of its score under the model.
    pub(crate) information: f64,
    /// Its squared score, less something whose mean is the information.
    pub(crate) excess: f64,
    /// The size of the steps by which the excess can be large: the information, or more for a small count.
    pub(crate) step: f64,
}

/// The sums for one coefficient, as shares of its variance under the model.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sandwich {
    place: usize,
    information: f64,
    excess: f64,
    /// Σ a⁴ information², which is half the variance of the excess.
    squares: f64,
    /// The largest a² step.
    step: f64,
    /// Σ a² information²: what a variance of μ + μ² in place of μ would add.
    pub(crate) quadratic: f64,
    /// The excess that chance does not reach.
    by_chance: f64,
}

impl Sandwich {
    /// Measures the coefficients with a ratio above `least`, of a model with one linear predictor, whose posterior about `mode` has the covariance
    /// `root` `root`ᵀ. `residual` takes a row and its linear predictor.
    pub(crate) fn measure(
        model: &Glm,
        mode: &[f64],
        root: &Array2<f64>,
        least: f64,
        residual: impl Fn(usize, f64) -> Residual + Sync,
    ) -> Vec<Self> {
        let (rows, size) = (model.rows(), model.coefficients());
        let root = root.slice(s![..size, ..]);
        // For each coefficient, the whitened direction in which it changes.
        let mut white = Array2::zeros((root.ncols(), size));
        for (column, mut out) in root
            .t()
            .as_standard_layout()
            .rows()
            .into_iter()
            .zip(white.rows_mut())
        {
            out.assign(&Array1::from(model.raw_change(&column.to_vec())));
        }
        white /= &white.pow2().sum_axis(Axis(0)).sqrt();
        let directions = root.dot(&white);
        let cost = model.bulk_cost().unwrap_or(size);
        let count = (rows * cost / (64 * size * size)).clamp(1, PARTS);
        let part = |index: usize| Vec::from_iter(index * rows / count..(index + 1) * rows / count);
        let residuals = |rows: &[usize]| {
            let mut all = Vec::with_capacity(rows.len());
            model.each_arguments(mode, rows, |k, at| {
                all.push((
                    model.observations().repeats(rows[k]),
                    residual(rows[k], at[0]),
                ))
            });
            all
        };

        // One matrix gives every coefficient's excess, and few have one that is worth a closer look.
        let of_part = |index: usize| {
            let rows = part(index);
            let weights = Array1::from_iter(
                residuals(&rows)
                    .iter()
                    .map(|(weight, own)| weight * own.excess),
            );
            model.scaled().gram(&rows, weights.view())
        };
        let grams: Vec<_> = (0..count).into_par_iter().map(of_part).collect();
        let gram = grams
            .into_iter()
            .reduce(|sum, gram| sum + gram)
            .unwrap_or_default();
        let excesses = (gram.dot(&directions) * &directions).sum_axis(Axis(0));
        let mut places = Vec::from_iter((0..size).filter(|&place| 1.0 + excesses[place] > least));
        // Many rare levels are high by chance, and must not crowd out a coefficient that rests on many rows.
        let most = (MOST_WORK / (rows * cost)).max(LEAST_CHECKED);
        if places.is_empty() {
            return Vec::new();
        } else if model.design().sparse_width().is_none() {
            places.sort_by(|&a, &b| excesses[b].total_cmp(&excesses[a]));
            places.truncate(most);
        }
        let along = model
            .scaled()
            .along(directions.select(Axis(1), &places).t());
        let of_part = |index: usize| {
            let (rows, mut sums) = (part(index), vec![Self::default(); places.len()]);
            let residuals = residuals(&rows);
            along.each(&rows, |k, reaches| {
                let (weight, own) = &residuals[k];
                sums.iter_mut()
                    .zip(reaches)
                    .for_each(|(sum, reach)| sum.add(*weight, *reach, own));
            });
            sums
        };
        let parts: Vec<_> = (0..count).into_par_iter().map(of_part).collect();
        let total = |(k, &place)| Self::total(place, size, parts.iter().map(move |part| &part[k]));
        places.iter().enumerate().map(total).collect()
    }

    /// Measures the coefficient at `place`, one of `count`, from each row's weight, reach in sds, and residual.
    pub(crate) fn of_rows(
        place: usize,
        count: usize,
        rows: impl Iterator<Item = (f64, f64, Residual)>,
    ) -> Self {
        let mut sum = Self::default();
        rows.for_each(|(weight, reach, own)| sum.add(weight, reach, &own));
        Self::total(place, count, [&sum].into_iter())
    }

    #[inline]
    fn add(&mut self, weight: f64, reach: f64, own: &Residual) {
        let (square, share) = (reach * reach, reach * reach * own.information);
        self.information += weight * share;
        self.excess += weight * square * own.excess;
        self.squares += weight * share * share;
        self.quadratic += weight * share * own.information;
        self.step = self.step.max(square * own.step);
    }

    fn total<'a>(
        place: usize,
        count: usize,
        parts: impl Iterator<Item = &'a Self> + Clone,
    ) -> Self {
        let sum = |of: fn(&Self) -> f64| parts.clone().map(of).sum::<f64>();
        // The prior supplies the rest of the variance. A rough covariance may leave the rows more than all of it.
        let whole = sum(|part| part.information).max(1.0);
        let step = parts.clone().fold(0.0, |most, part| part.step.max(most));
        let surprise = (count as f64 / FALSE_ALARMS).ln();
        Self {
            place,
            excess: sum(|part| part.excess) / whole,
            quadratic: sum(|part| part.quadratic) / whole,
            // Laurent and Massart's bound on a weighted sum of χ², which holds however few rows decide.
            by_chance: 2.0 * ((surprise * sum(|part| part.squares)).sqrt() + surprise * step)
                / whole,
            ..Self::default()
        }
    }

    /// The sandwich variance over the model's.
    pub(crate) fn ratio(&self) -> f64 {
        1.0 + self.excess
    }

    /// Whether chance cannot explain the ratio, had the truth been `allowed` times the model's variance.
    pub(crate) fn is_surely_above(&self, allowed: f64) -> bool {
        self.ratio() > allowed * (1.0 + self.by_chance)
    }
}

/// The `names` of the `failed` coefficients, the worst first, and a clause on their intervals.
pub(crate) fn too_narrow(
    mut failed: Vec<Sandwich>,
    names: &[String],
) -> Option<(Vec<String>, String)> {
    failed.sort_by(|a, b| b.excess.total_cmp(&a.excess));
    let worst = failed.first()?.ratio().sqrt();
    let names = Vec::from_iter(failed.iter().map(|each| names[each.place].clone()));
    let clause = format!(
        "the intervals of {} are up to {worst:.1} times too narrow (by sandwich standard errors)",
        list(&names)
    );
    Some((names, clause))
}
