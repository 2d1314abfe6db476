//! Numbers that other columns nearly give, told from those that they give exactly by the rows' own residuals.
//!
//! A number is compared with the intercept, the levels, the flags and the earlier numbers. The default prior is on what
//! just those leave of it, so it is the same for the difference. Any combination that nearly cancels will do, so a
//! sample of the rows finds it.

use mcmc::linalg::Cholesky;
use models::{Design, Difference, Observations, Scaling};
use ndarray::{Array1, Array2, ArrayView1, Axis, aview1, s};

use super::{Columns, Survey};
use crate::model::SPARSE_RATIO;

/// A number is replaced if others leave less than this share of its sum of squares. Two such near misses in a row
/// still leave a Gram matrix four digits.
const WEAK: f64 = 1e-6;
/// A residual below this share of the values that cancelled is rounding: spreadsheets write fifteen digits.
const ROUNDING: f64 = 1e-14;
/// Columns are collinear beyond doubt only if their rounding is below this share of their spread.
const SHARP: f64 = 1e-9;
/// A column takes part in a dependence if it gives this many times the residual.
const MATERIAL: f64 = 100.0;
/// Steps of least squares. The later ones remove the rounding of the first.
const REFINEMENTS: usize = 3;

/// `start` less the sum of products, as if in twice the precision (Ogita, Rump and Oishi's Dot2).
fn less(start: f64, pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut sum, mut lost) = (start, 0.0);
    for (share, value) in pairs.filter(|pair| pair.0 != 0.0 && pair.1 != 0.0) {
        let product = -share * value;
        let next = sum + product;
        let added = next - sum;
        lost += (-share).mul_add(value, -product) + ((sum - (next - added)) + (product - added));
        sum = next;
    }
    sum + lost
}

fn norm(values: &Array1<f64>) -> f64 {
    values.dot(values).sqrt()
}

impl Columns {
    /// The predictors of a row by place, after `first` ones for the intercept.
    fn by_place<'a>(&'a self, values: &'a [f64], first: usize) -> impl Iterator<Item = f64> {
        std::iter::repeat_n(1.0, first).chain(self.used.iter().map(|&column| values[column]))
    }

    /// What `difference` leaves in a row.
    fn left(&self, difference: &Difference, values: &[f64], first: usize) -> f64 {
        let pairs = (difference.shares.iter().copied()).zip(self.by_place(values, first));
        less(values[self.used[difference.place - first]], pairs)
    }
}

/// The differences to take, in order. The error has the places of columns that rounding leaves in doubt.
pub(super) fn find(
    columns: &Columns,
    survey: &Survey,
    intercept: bool,
    observations: &Observations,
    mut rows: Vec<usize>,
) -> Result<Vec<Difference>, Vec<usize>> {
    let first = usize::from(intercept);
    rows.sort_unstable();
    rows.dedup();
    // With so few rows, columns depend on each other whatever they are.
    if rows.len() <= first + columns.used.len()
        || !may_depend(columns, survey, intercept, observations, &rows)
    {
        return Ok(Vec::new());
    }
    let sweep = |rows: &[usize]| Sweep::new(columns, survey, first, observations, rows).run();
    let found = sweep(&rows)?;
    if found.exact.is_empty() || rows.len() == columns.design.rows() {
        return Ok(found.near);
    }
    // What is exact in the sample may fail in a few other rows.
    let (mut worst, mut buffer) = (vec![(0.0, 0); found.exact.len()], Vec::new());
    let mut placed = Array1::zeros(first + columns.used.len());
    for row in 0..columns.design.rows() {
        let values = columns.by_place(columns.design.row(row, &mut buffer), first);
        placed
            .iter_mut()
            .zip(values)
            .for_each(|(out, value)| *out = value);
        for (worst, exact) in worst.iter_mut().zip(&found.exact) {
            let miss = (placed[exact.place] - placed.dot(&aview1(&exact.shares))).abs();
            if miss > worst.0 {
                *worst = (miss, row);
            }
        }
    }
    rows.extend(worst.into_iter().map(|worst| worst.1));
    Ok(sweep(&rows)?.near)
}

/// Whether the others nearly give any number in `rows`. This costs no more than the design's entries do.
fn may_depend(
    columns: &Columns,
    survey: &Survey,
    intercept: bool,
    observations: &Observations,
    rows: &[usize],
) -> bool {
    let terms = columns
        .used
        .iter()
        .copied()
        .zip(columns.summaries.iter().copied());
    let (scaling, first) = (
        Scaling::standardizing(terms, intercept),
        usize::from(intercept),
    );
    let weights = Array1::from_iter(rows.iter().map(|&row| observations.weight(row)));
    let gram = columns.design.scaled(&scaling).gram(rows, weights.view());
    let order = survey.numbers_last(first, columns.used.len());
    let factor = Cholesky::semidefinite(
        gram.select(Axis(0), &order).select(Axis(1), &order).view(),
        2.0 * WEAK,
    );
    factor
        .dependent()
        .any(|j| j + survey.numbers.len() >= order.len())
}

impl Survey {
    /// The places of so many `terms` after `first` ones for the intercept, with the numbers last.
    fn numbers_last(&self, first: usize, terms: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..first + terms);
        order.sort_by_key(|&place| {
            place >= first && self.numbers.binary_search(&(place - first)).is_ok()
        });
        order
    }
}

#[derive(Default)]
struct Found {
    near: Vec<Difference>,
    exact: Vec<Difference>,
}

/// A Cholesky factorisation of a sample's Gram matrix that turns to the rows where a pivot is small.
struct Sweep<'a> {
    columns: &'a Columns,
    survey: &'a Survey,
    first: usize,
    rows: &'a [usize],
    /// The roots of the rows' weights, of length 1.
    roots: Array1<f64>,
    /// The places, with the numbers last. The arrays below are in this order.
    order: Vec<usize>,
    /// A row for each predictor or its difference: centred, weighted and of length 1.
    units: Array2<f64>,
    /// Each of those as a combination of the predictors, by place.
    recipes: Array2<f64>,
    /// The root mean square of each predictor, by place, to which its rounding is in proportion.
    sizes: Array1<f64>,
}

impl<'a> Sweep<'a> {
    fn new(
        columns: &'a Columns,
        survey: &'a Survey,
        first: usize,
        observations: &Observations,
        rows: &'a [usize],
    ) -> Self {
        let size = first + columns.used.len();
        let order = survey.numbers_last(first, columns.used.len());
        let mut roots = Array1::from_iter(rows.iter().map(|&row| observations.weight(row).sqrt()));
        roots /= norm(&roots);
        let mut values = vec![vec![1.0; rows.len()]; first];
        values.extend(columns.gather(&Vec::from_iter(0..size - first), rows));
        let (mut units, mut recipes) = (
            Array2::zeros((size, rows.len())),
            Array2::zeros((size, size)),
        );
        let mut sizes = Array1::zeros(size);
        for (j, &place) in order.iter().enumerate() {
            let values = Array1::from(std::mem::take(&mut values[place]));
            let weighted = &values * &roots;
            sizes[place] = norm(&weighted);
            let centre = if first == 1 && place > 0 {
                weighted.dot(&roots)
            } else {
                0.0
            };
            let centred = (values - centre) * &roots;
            let length = norm(&centred);
            if length > 0.0 {
                units.row_mut(j).assign(&(centred / length));
                recipes[[j, 0]] = -centre / length;
                recipes[[j, place]] = length.recip();
            }
        }
        Self {
            columns,
            survey,
            first,
            rows,
            roots,
            order,
            units,
            recipes,
            sizes,
        }
    }

    fn run(mut self) -> Result<Found, Vec<usize>> {
        let (size, mut found) = (self.order.len(), Found::default());
        let split = size - self.survey.numbers.len();
        let mut gram = self.units.dot(&self.units.t());
        let factor = Cholesky::semidefinite(gram.view(), WEAK);
        let Some(start) = factor.dependent().find(|&j| j >= split) else {
            return Ok(found);
        };
        // L⁻¹, whose rows from `start` on are made again. That of a dependent column is 0.
        let mut inverse = factor.inverse_lower();
        inverse.slice_mut(s![start.., ..]).fill(0.0);
        for j in start..size {
            let earlier = inverse.slice(s![..j, ..j]);
            let solve = |products: ArrayView1<'_, f64>| {
                let (white, mut shares) = (earlier.dot(&products), Array1::zeros(j));
                for (row, &white) in earlier.outer_iter().zip(&white) {
                    shares.scaled_add(white, &row);
                }
                (shares, white.dot(&white))
            };
            let (mut shares, mut explained) = solve(gram.slice(s![j, ..j]));
            if gram[[j, j]] == 0.0 {
                continue;
            }
            if 1.0 - explained <= WEAK {
                let (difference, left, parts, residual) =
                    self.refine(j, shares, |products| solve(products).0);
                let cancelled = norm(&(&self.sizes * &aview1(&difference.shares)))
                    .hypot(self.sizes[difference.place]);
                if residual <= ROUNDING * cancelled {
                    self.check_sharp(j, &parts, residual, &found.near)?;
                    found.exact.push(difference);
                    continue;
                }
                let length = norm(&left);
                self.units.row_mut(j).assign(&(left / length));
                self.recipes
                    .row_mut(j)
                    .assign(&(&aview1(&difference.shares) / -length));
                self.recipes[[j, difference.place]] = length.recip();
                let products = self.units.dot(&self.units.row(j));
                gram.row_mut(j).assign(&products);
                gram.column_mut(j).assign(&products);
                (shares, explained) = solve(products.slice(s![..j]));
                found.near.push(difference);
            }
            let pivot = (1.0 - explained).max(WEAK).sqrt();
            inverse.slice_mut(s![j, ..j]).assign(&(shares / -pivot));
            inverse[[j, j]] = pivot.recip();
        }
        Ok(found)
    }

    /// Least squares for column `j`, from rough `shares` of the earlier units. Returns the difference, its weighted
    /// values, what each unit gives, and the length of what none gives.
    fn refine(
        &self,
        j: usize,
        shares: Array1<f64>,
        solve: impl Fn(ArrayView1<'_, f64>) -> Array1<f64>,
    ) -> (Difference, Array1<f64>, Array1<f64>, f64) {
        let (place, units) = (self.order[j], self.units.slice(s![..j, ..]));
        let length = self.recipes[[j, place]].recip();
        // The centre is taken away too.
        let mut taken = &self.recipes.row(j) * -length;
        taken[place] = 0.0;
        let (mut step, mut parts) = (shares * length, Array1::zeros(j));
        let (mut difference, mut left) = (
            Difference {
                place,
                shares: Vec::new(),
            },
            Array1::zeros(0),
        );
        let mut buffer = Vec::new();
        for _ in 0..REFINEMENTS {
            parts += &step;
            for (recipe, &step) in self.recipes.outer_iter().zip(&step) {
                taken.scaled_add(step, &recipe);
            }
            difference.shares = taken.to_vec();
            let of_row = |&row: &usize| {
                (self.columns).left(
                    &difference,
                    self.columns.design.row(row, &mut buffer),
                    self.first,
                )
            };
            left = Array1::from_iter(self.rows.iter().map(of_row)) * &self.roots;
            step = solve(units.dot(&left).view());
        }
        // The shares are rounded too, which leaves a trace of the other columns.
        let mut rest = left.clone();
        for (unit, &step) in units.axis_iter(Axis(0)).zip(&step) {
            rest.scaled_add(-step, &unit);
        }
        (difference, left, parts, norm(&rest))
    }

    /// Refuses a dependence of column `j` if its `residual` could hide a real effect: if it is not slight beside the
    /// column's own spread, and beside what any of the `near` differences gives of it.
    fn check_sharp(
        &self,
        j: usize,
        parts: &Array1<f64>,
        residual: f64,
        near: &[Difference],
    ) -> Result<(), Vec<usize>> {
        let spread = self.survey.bulks[j + self.survey.numbers.len() - self.order.len()].spread;
        let partners = || (self.first..j).filter(|&i| parts[i].abs() > MATERIAL * residual);
        let least = partners()
            .filter(|&i| near.iter().any(|each| each.place == self.order[i]))
            .fold(spread, |least, i| parts[i].abs().min(least));
        // A constant column has no partners, and a note of its own.
        if residual <= SHARP * least || partners().next().is_none() {
            return Ok(());
        }
        Err(partners().chain([j]).map(|i| self.order[i]).collect())
    }
}

/// Puts `differences` in place of their predictors, in a copy of the design.
pub(super) fn take(
    columns: &mut Columns,
    differences: &[Difference],
    first: usize,
    observations: &Observations,
) -> Result<(), models::Error> {
    if differences.is_empty() {
        return Ok(());
    }
    let (rows, width, mut buffer) = (columns.design.rows(), columns.used.len(), Vec::new());
    let mut fill = |row: usize, out: &mut [f64]| {
        let values = columns.design.row(row, &mut buffer);
        out.iter_mut()
            .zip(columns.by_place(values, 0))
            .for_each(|(out, value)| *out = value);
        for difference in differences {
            out[difference.place - first] = columns.left(difference, values, first);
        }
    };
    let mut dense = vec![0.0; width];
    let mut entries = |row: usize, out: &mut Vec<(usize, f64)>| {
        fill(row, &mut dense);
        out.extend(
            dense
                .iter()
                .copied()
                .enumerate()
                .filter(|entry| entry.1 != 0.0),
        );
    };
    let (sample, mut seen) = ((0..rows).step_by(rows.div_ceil(1000)), Vec::new());
    sample.clone().for_each(|row| entries(row, &mut seen));
    columns.design = if seen.len() * SPARSE_RATIO < sample.len() * width {
        Design::from_sparse_rows(rows, width, entries)?
    } else {
        Design::from_rows(rows, width, fill)?
    };
    columns.used = (0..width).collect();
    let summaries = columns.design.summarize(observations.weights.as_deref());
    for term in differences.iter().map(|each| each.place - first) {
        columns.summaries[term] = summaries[term];
        // It stays a number to the prior, whatever values are left.
        columns.summaries[term].two_valued = false;
    }
    Ok(())
}
