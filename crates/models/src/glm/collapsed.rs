//! The linear model with its coefficients integrated out.
//!
//! Given σ the coefficients are normal. In a basis V that makes both the design's Gram matrix and the prior's
//! precision diagonal, with entries γⱼ and kⱼ, they are independent too, with precisions γⱼ / σ² + kⱼ. So the marginal
//! density of ln σ costs O(d), and is tabulated whole: every mode gets its mass, whatever the table's shape.

use mc_core::{Potential, Step, Stream};
use mcmc::Metric;
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, ArrayView2, Axis, ShapeBuilder, s};
use rayon::prelude::*;

use super::tabulated::Tabulated;
use super::{At, Glm};
use crate::Error;

/// Where the data give less than this share of a direction's precision, what they seem to give is rounding.
const NO_DATA: f64 = 1e-13;
/// A share of a direction's precision that changes no sd by more than half a percent.
const NEGLIGIBLE: f64 = 0.01;
/// Where the prior gives more than this share of a direction's precision, the direction is found by the data's share.
const PRIOR_SHARE: f64 = 1e-3;
/// The basis is made at a guess of ln σ, and made again if the mode is further from that than this.
const FAR_GUESS: f64 = 3.0;
const MOST_GUESSES: usize = 6;
/// Steps to the least-squares point. The later ones remove the rounding of the first.
const REFINEMENTS: usize = 2;
/// The rows are summed in this many parts, whatever the number of threads.
const PARTS: usize = 16;

/// One direction of the basis, along which the least-squares point is at 0.
#[derive(Clone, Copy, Debug)]
struct Direction {
    /// γ.
    data: f64,
    /// k.
    prior: f64,
    /// The slope of minus the log prior at 0.
    pull: f64,
}

impl Direction {
    /// Its term in minus the log marginal density, at 1 / σ² = `sharpness`.
    fn potential(self, sharpness: f64) -> f64 {
        let precision = self.data * sharpness + self.prior;
        let gain = self.pull * self.pull / precision;
        // The two forms differ by a constant, which would swamp the first where the prior is the stronger.
        let misfit = if self.prior < 0.5 {
            -gain
        } else {
            gain * self.data * sharpness / self.prior
        };
        0.5 * (precision.ln() + misfit)
    }
}

/// An exact sampler for a [`Glm`] with the [`Linear`](crate::Linear) likelihood, whose draws are all but independent.
///
/// ```
/// use models::{Collapsed, Design, GaussianPrior, Glm, Linear, LogNormal, Scaling};
///
/// let design = Design::from_rows(50, 1, |row, x| x[0] = row as f64)?;
/// let responses: Vec<f64> = (0..50).map(|row| f64::from(2 * row + row % 2)).collect();
/// let likelihood = Linear { sigma: LogNormal::new(1.0, 2.5)? };
/// let model = Glm::new(likelihood, design, responses, Scaling::none(1, true), GaussianPrior::Raw(10.0))?;
/// let sampler = Collapsed::new(&model, likelihood)?;
/// let mut theta = sampler.centre();
/// sampler.step(&mut theta, &mut mc_core::Stream::new(1, 0));
/// assert!((theta[1] - 2.0).abs() < 0.03);
/// # Ok::<(), models::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Collapsed {
    marginal: Marginal,
    table: Tabulated,
}

#[derive(Clone, Debug)]
struct Marginal {
    likelihood: crate::Linear,
    /// The least-squares point. Where the data say nothing, it is the prior's mean.
    point: Array1<f64>,
    /// V, a column for each direction.
    basis: Metric,
    /// The directions that the data seem not to touch, but whose rounding could hide that they do.
    doubtful: Array2<f64>,
    directions: Vec<Direction>,
    /// The weighted sum of squared residuals at the point, and the sum of the weights.
    squares: f64,
    count: f64,
}

impl Marginal {
    fn potential(&self, log_sigma: f64) -> f64 {
        let sharpness = (-2.0 * log_sigma).exp();
        let directions: f64 = self
            .directions
            .iter()
            .map(|each| each.potential(sharpness))
            .sum();
        0.5 * self.squares * sharpness
            + self.count * log_sigma
            + directions
            + self.likelihood.sigma.add(log_sigma, &mut 0.0)
    }

    /// The coefficients at `normals` sds from their mean given σ, and then ln σ.
    fn theta(&self, log_sigma: f64, normals: &[f64]) -> Vec<f64> {
        let sharpness = (-2.0 * log_sigma).exp();
        let along = self
            .directions
            .iter()
            .zip(normals)
            .map(|(direction, normal)| {
                let precision = direction.data * sharpness + direction.prior;
                normal / precision.sqrt() - direction.pull / precision
            });
        let mut changes = vec![0.0; self.point.len()];
        self.basis.color(&along.collect::<Vec<f64>>(), &mut changes);
        (&self.point + Array1::from(changes))
            .into_iter()
            .chain([log_sigma])
            .collect()
    }
}

/// Turns `directions`, the columns, among themselves until the symmetric `form` is diagonal in them. Returns that
/// diagonal too, which rises.
fn turned(
    directions: ArrayView2<'_, f64>,
    form: &Array2<f64>,
) -> Option<(Array2<f64>, Array1<f64>)> {
    let matrix = directions.t().dot(form).dot(&directions);
    let size = matrix.nrows();
    let matrix = faer::MatRef::from_column_major_slice(matrix.as_slice_memory_order()?, size, size);
    let found = matrix.self_adjoint_eigen(faer::Side::Lower).ok()?;
    Some((
        directions.dot(&to_array(found.U())),
        Array1::from_shape_fn(size, |j| found.S()[j]),
    ))
}

fn to_array(matrix: faer::MatRef<'_, f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.shape().f(), |(i, j)| matrix[(i, j)])
}

/// The sums over a model's rows and its prior that the marginal is made of.
struct Sums<'a> {
    model: &'a Glm,
    parts: Vec<(Vec<usize>, Array1<f64>)>,
    gram: Array2<f64>,
    precision: Array2<f64>,
}

impl<'a> Sums<'a> {
    fn new(model: &'a Glm) -> Self {
        let (rows, size) = (model.rows(), model.coefficients());
        // Each part has a matrix of its own, so a wide model has few.
        let cost = model.bulk_cost().unwrap_or(size);
        let count = (rows * cost / (64 * size * size)).clamp(1, PARTS);
        let part = |index: usize| {
            let rows: Vec<_> = (index * rows / count..(index + 1) * rows / count).collect();
            let weights = rows
                .iter()
                .map(|&row| model.observations.weight(row))
                .collect();
            (rows, weights)
        };
        let parts: Vec<(_, Array1<f64>)> = (0..count).map(part).collect();
        let grams: Vec<_> = (parts.par_iter())
            .map(|(rows, weights)| model.scaled().gram(rows, weights.view()))
            .collect();
        Self {
            model,
            parts,
            gram: grams
                .iter()
                .fold(Array2::zeros((size, size)), |sum, gram| sum + gram),
            precision: model.prior_precision(),
        }
    }

    /// Σ w r² and Σ w r x for the residuals r at `point`. Centred rows keep the digits of a predictor far from 0.
    fn residuals(&self, point: &Array1<f64>) -> (f64, Array1<f64>) {
        let (model, observed) = (self.model, &self.model.observations);
        let along = model.scaled().along(point.view().insert_axis(Axis(0)));
        let of_part = |(rows, weights): &(Vec<usize>, Array1<f64>)| {
            let (mut squares, mut pulls) = (0.0, weights.clone());
            along.each(rows, |k, fitted| {
                let fixed = model.scaling.origin() + observed.offset(rows[k]);
                let residual = (observed.responses[rows[k]] - fixed) - fitted[0];
                pulls[k] *= residual;
                squares += pulls[k] * residual;
            });
            (squares, model.scaled().combination(rows, pulls.view()))
        };
        let parts: Vec<_> = self.parts.par_iter().map(of_part).collect();
        (parts.iter()).fold((0.0, Array1::zeros(point.len())), |sum, part| {
            (sum.0 + part.0, sum.1 + &part.1)
        })
    }

    /// The largest Σ w (x · v)² among the `directions` v, from the rows themselves.
    fn most_information(&self, directions: &Array2<f64>) -> f64 {
        let (along, mut sums) = (
            self.model.scaled().along(directions.view()),
            vec![0.0; directions.nrows()],
        );
        for (rows, weights) in self.parts.iter().filter(|_| !directions.is_empty()) {
            along.each(rows, |k, products| {
                sums.iter_mut()
                    .zip(products)
                    .for_each(|(sum, product)| *sum += weights[k] * product * product);
            });
        }
        sums.into_iter().fold(0.0, f64::max)
    }

    fn prior_slope(&self, point: &Array1<f64>) -> Array1<f64> {
        let mut slope = vec![0.0; point.len()];
        self.model
            .prior
            .add(&self.model.scaling, At::Point(&point.to_vec()), &mut slope);
        slope.into()
    }

    /// The prior's precision along `direction`. An eigenvalue far below the largest is only rounding, and a pull with
    /// no precision to match it would gain without end as σ grows.
    fn prior_along(&self, direction: &[f64]) -> f64 {
        let (model, mut unused) = (self.model, vec![0.0; direction.len()]);
        2.0 * model
            .prior
            .add(&model.scaling, At::Change(direction), &mut unused)
    }

    /// Turns `directions` that whiten the posterior until the prior's precision and the Gram matrix are both diagonal.
    fn diagonalise(&self, directions: ArrayView2<'_, f64>) -> Option<Array2<f64>> {
        let (mut basis, shares) = turned(directions, &self.precision)?;
        // Shares near 1 differ only by rounding, and so cannot tell their directions apart. Those of the data can.
        let first = shares
            .iter()
            .take_while(|&&share| share < PRIOR_SHARE)
            .count();
        if first < shares.len() {
            let mut weak = basis.slice_mut(s![.., first..]);
            weak /= &shares.slice(s![first..]).sqrt();
            let (by_data, _) = turned(weak.view(), &self.gram)?;
            weak.assign(&by_data);
        }
        Some(basis)
    }

    /// The basis and each direction's γ, for fewer rows than coefficients. The rows span only as many directions, and
    /// in all others the prior is the whole posterior, and so is white already. It is absent if rounding has spoilt that.
    fn diagonalise_wide(&self, whiten: &Array2<f64>) -> Option<(Array2<f64>, Array1<f64>)> {
        let (count, size) = (self.model.rows(), whiten.nrows());
        let rows = self.model.scaled().rows(&Vec::from_iter(0..count));
        let white = whiten.dot(&rows.t());
        let turn = faer::Mat::from_fn(size, count, |i, j| white[[i, j]])
            .qr()
            .compute_Q();
        let mut basis = whiten.t().dot(&to_array(turn.as_ref()));
        let is_white = |j| (self.prior_along(&basis.column(j).to_vec()) - 1.0).abs() < 1e-4;
        if !(count..size).all(is_white) {
            return None;
        }
        let spanned = self.diagonalise(basis.slice(s![.., ..count]))?;
        basis.slice_mut(s![.., ..count]).assign(&spanned);
        let weights = Array1::from_shape_fn(count, |row| self.model.observations.weight(row));
        let data = weights.dot(&rows.dot(&basis).pow2());
        Some((basis, data))
    }

    /// The marginal in the basis that whitens the posterior at `log_sigma`.
    fn marginal(&self, likelihood: crate::Linear, log_sigma: f64) -> Option<Marginal> {
        let variance = (2.0 * log_sigma).exp();
        let whiten =
            Cholesky::new((&self.gram / variance + &self.precision).view())?.inverse_lower();
        let is_wide = 2 * self.model.rows() < whiten.nrows();
        let (basis, data) = if is_wide && let Some(found) = self.diagonalise_wide(&whiten) {
            found
        } else {
            let basis = self.diagonalise(whiten.t())?;
            let data = (self.gram.dot(&basis) * &basis).sum_axis(Axis(0));
            (basis, data)
        };
        // Rounding in either matrix is in proportion to its diagonal, whatever cancels along a direction.
        let squared = basis.pow2();
        if (self.precision.diag().dot(&squared).iter()).any(|size| size * f64::EPSILON > NEGLIGIBLE)
        {
            return None;
        }
        let rounding = self.gram.diag().dot(&squared) * NO_DATA;
        drop(squared);
        let data = ndarray::Zip::from(&data)
            .and(&rounding)
            .map_collect(|&data, &floor| if data > floor { data } else { 0.0 });
        let mut point = Array1::zeros(data.len());
        let (mut squares, mut slope) = self.residuals(&point);
        for _ in 0..REFINEMENTS {
            let (by_data, by_prior) = (slope.dot(&basis), self.prior_slope(&point).dot(&basis));
            let step = |j: usize| {
                if data[j] > 0.0 {
                    by_data[j] / data[j]
                } else {
                    -by_prior[j]
                }
            };
            point += &basis.dot(&Array1::from_shape_fn(point.len(), step));
            (squares, slope) = self.residuals(&point);
        }
        let pulls = self.prior_slope(&point).dot(&basis);
        let direction = |j: usize| Direction {
            data: data[j],
            prior: if data[j] > 0.0 {
                self.prior_along(&basis.column(j).to_vec())
            } else {
                1.0
            },
            pull: pulls[j],
        };
        let doubtful = Vec::from_iter(
            (0..data.len()).filter(|&j| data[j] == 0.0 && rounding[j] > NEGLIGIBLE * variance),
        );
        Some(Marginal {
            likelihood,
            directions: (0..point.len()).map(direction).collect(),
            point,
            doubtful: basis.select(Axis(1), &doubtful).reversed_axes(),
            basis: Metric::from_factor(basis).ok()?,
            squares,
            count: self.parts.iter().map(|part| part.1.sum()).sum(),
        })
    }
}

impl Collapsed {
    /// Reads the rows of `model` four times. `likelihood` must be the model's own.
    ///
    /// # Errors
    /// If the model has other parameters than a linear one, or the prior is too weak to be told from rounding
    /// where the data say nothing; and [`Error::NearlyCollinear`].
    pub fn new(model: &Glm, likelihood: crate::Linear) -> Result<Self, Error> {
        Error::check_size(
            "parameters",
            model.scaling.dimension() + 1,
            model.dimension(),
        )?;
        let sums = Sums::new(model);
        let mut guess = model.origin()[model.coefficients()];
        let mut found = None;
        for _ in 0..MOST_GUESSES {
            let Some(marginal) = sums.marginal(likelihood, guess) else {
                if found.is_some() {
                    break;
                }
                // At a larger σ the prior counts for more, and is no longer lost in the data's rounding.
                guess += 2.0 * FAR_GUESS;
                continue;
            };
            let Some(table) = Tabulated::new(guess, |log_sigma| marginal.potential(log_sigma))
            else {
                break;
            };
            let last = std::mem::replace(&mut guess, table.mode());
            found = Some(Self { marginal, table });
            if (guess - last).abs() < FAR_GUESS {
                break;
            }
        }
        let found = found.ok_or(Error::Improper)?;
        let most = sums.most_information(&found.marginal.doubtful);
        if most > NEGLIGIBLE * (2.0 * found.table.mode()).exp() {
            return Err(Error::NearlyCollinear);
        }
        Ok(found)
    }

    /// The mode of ln σ that holds the most mass, after the coefficients' mean given it.
    pub fn centre(&self) -> Vec<f64> {
        self.marginal.theta(
            self.table.mode(),
            &vec![0.0; self.marginal.directions.len()],
        )
    }

    /// A matrix A for which A Aᵀ is the coefficients' covariance given the σ of the [`centre`](Self::centre).
    pub fn spread(&self) -> Array2<f64> {
        let sharpness = (-2.0 * self.table.mode()).exp();
        let sds = (self.marginal.directions.iter())
            .map(|each| (each.data * sharpness + each.prior).sqrt().recip());
        self.marginal.basis.factor(self.marginal.point.len()) * &sds.collect::<Array1<f64>>()
    }

    /// Proposes ln σ from its table, corrects for the table's coarseness by Metropolis-Hastings, and draws the
    /// coefficients afresh. The log density recorded is that of ln σ.
    ///
    /// # Panics
    /// If `theta` is not as long as the model's.
    pub fn step(&self, theta: &mut [f64], rng: &mut Stream) -> Step {
        let size = self.marginal.directions.len();
        let (old, new) = (theta[size], self.table.draw(rng));
        let excess =
            |log_sigma| self.marginal.potential(log_sigma) - self.table.potential(log_sigma);
        let log_ratio = excess(old) - excess(new);
        let accepted = log_ratio > -rng.exponential();
        let log_sigma = if accepted { new } else { old };
        rng.fill_normal(&mut theta[..size]);
        let drawn = self.marginal.theta(log_sigma, &theta[..size]);
        theta.copy_from_slice(&drawn);
        Step {
            log_density: -self.marginal.potential(log_sigma),
            acceptance: log_ratio.min(0.0).exp(),
            accepted,
            ..Step::default()
        }
    }
}
