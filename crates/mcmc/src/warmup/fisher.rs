//! Metrics from draws and gradients together.
//!
//! The linear map under which the target is closest to N(0, I) in Fisher divergence minimises
//! tr(Σ C_g) + tr(Σ⁻¹ C_x), for the covariances C_x of draws and C_g of gradients. So Σ C_g Σ = C_x,
//! and the best diagonal has Σⱼⱼ = √(C_x,ⱼⱼ / C_g,ⱼⱼ). On a normal target this is exact from any
//! d + 1 points, where the covariance of draws alone would need hundreds.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

use super::MetricKind;
use crate::linalg::{Cholesky, orthonormal_basis, symmetric_eigen};
use crate::{Metric, MetricError};

/// Added to both scaled covariances, so that unseen directions keep the diagonal's scale.
const RIDGE: f64 = 1e-7;
/// With fewer draws than coordinates, a small ridge would pair each true direction with a false one.
const SCARCE_RIDGE: f64 = 1e-2;
/// A low-rank metric corrects the directions whose variance is off by more than this factor.
const LOW_RANK_CUTOFF: f64 = 2.0;
/// The share of the held-out divergence by which a richer metric must win.
const MARGIN: f64 = 0.005;
/// Up to this many coordinates, a full metric costs little to estimate and to apply.
const FEW_COORDINATES: usize = 128;
/// The further share for each direction beyond so many. A hundred directions double the cost of a cheap model's step.
const MARGIN_PER_DIRECTION: f64 = 5e-4;
/// So many directions are fitted however little the steps have cost.
const FEWEST_DIRECTIONS: usize = 96;

/// Draws and the gradients there, a row each.
#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub(super) draws: ArrayView2<'a, f64>,
    pub(super) gradients: ArrayView2<'a, f64>,
    /// The gradients that were evaluated since the last metric.
    pub(super) evaluations: u64,
}

/// Σ = S (I + U (Λ - I) Uᵀ) S.
#[derive(Clone)]
pub(super) struct Shape {
    scales: Array1<f64>,
    directions: Array2<f64>,
    variances: Array1<f64>,
}

fn centred(rows: ArrayView2<'_, f64>) -> Array2<f64> {
    let mean = rows.sum_axis(Axis(0)) / rows.nrows() as f64;
    (&rows - &mean) / (rows.nrows() as f64).sqrt()
}

fn column_squares(matrix: &Array2<f64>) -> Array1<f64> {
    (matrix * matrix).sum_axis(Axis(0))
}

/// Orthonormal columns for about the `count` directions in which `rows` vary most, by a step of subspace iteration.
fn leading_directions(rows: &Array2<f64>, count: usize) -> Option<Array2<f64>> {
    let count = count.min(rows.nrows());
    let some = Vec::from_iter((0..count).map(|k| k * rows.nrows() / count));
    let first = orthonormal_basis(&rows.select(Axis(0), &some))?;
    orthonormal_basis(&rows.dot(&first).t().dot(rows))
}

impl Evidence<'_> {
    /// The shape of the `kind` wanted. Absent if the evidence does not support any.
    pub(super) fn shape(self, kind: MetricKind) -> Option<Shape> {
        let cutoff = match kind {
            MetricKind::Fixed => return None,
            MetricKind::Diagonal => f64::INFINITY,
            MetricKind::LowRank => LOW_RANK_CUTOFF,
            MetricKind::Dense => 1.0,
            MetricKind::Automatic => self.best_cutoff().unwrap_or(f64::INFINITY),
        };
        let diagonal = self.diagonal()?;
        let most = if kind == MetricKind::Automatic {
            self.affordable_directions()
        } else {
            usize::MAX
        };
        let full = cutoff
            .is_finite()
            .then(|| self.refine(&diagonal, most))
            .flatten();
        Some(full.map_or(diagonal, |full| full.beyond(cutoff)))
    }

    /// The directions that cost no more to fit than the steps between two metrics. The work is the cube of their
    /// number, and a step's is at least a few times the dimension. So long trajectories, which a better metric would
    /// shorten, pay for one.
    fn affordable_directions(self) -> usize {
        let work = self.evaluations as f64 * self.draws.ncols() as f64;
        match self.draws.ncols() {
            ..=FEW_COORDINATES => usize::MAX,
            _ => (work.cbrt() as usize).max(FEWEST_DIRECTIONS),
        }
    }

    /// Fits each kind to three quarters of the evidence, and judges it on the rest.
    fn best_cutoff(self) -> Option<f64> {
        let split = self.draws.nrows() * 3 / 4;
        let (draws, gradients) = (
            self.draws.split_at(Axis(0), split),
            self.gradients.split_at(Axis(0), split),
        );
        let seen = Evidence {
            draws: draws.0,
            gradients: gradients.0,
            ..self
        };
        let full = seen.refine(&seen.diagonal()?, self.affordable_directions())?;
        let (draws, gradients) = (
            centred(draws.1) / &full.scales,
            centred(gradients.1) * &full.scales,
        );
        let diagonal_loss = column_squares(&draws).sum() + column_squares(&gradients).sum();
        let along = |rows: Array2<f64>| column_squares(&rows.dot(&full.directions));
        let changes = along(draws) * full.variances.mapv(|v| v.recip() - 1.0)
            + along(gradients) * (&full.variances - 1.0);
        let mut best = (diagonal_loss, f64::INFINITY);
        for cutoff in [8.0, LOW_RANK_CUTOFF, 1.0] {
            let kept = full.kept(cutoff);
            let dearness =
                1.0 + MARGIN_PER_DIRECTION * kept.len().saturating_sub(FEW_COORDINATES) as f64;
            let loss = dearness * (diagonal_loss + kept.iter().map(|&k| changes[k]).sum::<f64>());
            // One badly scaled direction lengthens every trajectory, however many others there are.
            let counted = (FEW_COORDINATES as f64 / full.scales.len() as f64).min(1.0);
            if loss < best.0 * (1.0 - MARGIN * counted) {
                best = (loss, cutoff);
            }
        }
        Some(best.1)
    }

    fn diagonal(self) -> Option<Shape> {
        let (draws, gradients) = (
            column_squares(&centred(self.draws)),
            column_squares(&centred(self.gradients)),
        );
        // Along a flat or linear stretch the gradient says nothing, and the draws' spread must do.
        let scale = |(&x, &g): (&f64, &f64)| {
            if g > 0.0 {
                (x.sqrt() / g.sqrt()).sqrt()
            } else {
                x.sqrt()
            }
        };
        let scales: Array1<f64> = draws.iter().zip(&gradients).map(scale).collect();
        let directions = Array2::zeros((scales.len(), 0));
        scales.iter().all(|scale| scale.is_normal()).then(|| Shape {
            scales,
            directions,
            variances: Array1::zeros(0),
        })
    }

    /// Solves Σ C_g Σ = C_x after scaling by `diagonal`, within the span of the evidence, or of its `most` leading directions.
    fn refine(self, diagonal: &Shape, most: usize) -> Option<Shape> {
        let (mut draws, mut gradients) = (
            centred(self.draws) / &diagonal.scales,
            centred(self.gradients) * &diagonal.scales,
        );
        let mut basis = None;
        let whole = draws.ncols().min(2 * draws.nrows());
        if whole.min(most) < draws.ncols() {
            let span = if most < whole {
                // Where the diagonal fits, a gradient is minus its draw. Their sum lies where it does not.
                leading_directions(&(&draws + &gradients), most)?
            } else {
                orthonormal_basis(&concatenate(Axis(0), &[draws.view(), gradients.view()]).ok()?)?
            };
            (draws, gradients) = (draws.dot(&span), gradients.dot(&span));
            basis = Some(span);
        }
        let ridge = Array2::<f64>::eye(draws.ncols())
            * if self.draws.nrows() > self.draws.ncols() {
                RIDGE
            } else {
                SCARCE_RIDGE
            };
        let (of_draws, of_gradients) = (
            draws.t().dot(&draws) + &ridge,
            gradients.t().dot(&gradients) + &ridge,
        );
        // With C_g = L Lᵀ, Σ = L⁻ᵀ (Lᵀ C_x L)^½ L⁻¹.
        let factor = Cholesky::new(of_gradients.view())?;
        let (lower, inverse) = (factor.lower(), factor.inverse_lower());
        let (values, vectors) = symmetric_eigen(lower.t().dot(&of_draws).dot(lower).view())?;
        let root =
            inverse.t().dot(&vectors) * values.mapv(|value| value.max(RIDGE * RIDGE).powf(0.25));
        let (variances, vectors) = symmetric_eigen(root.dot(&root.t()).view())?;
        let directions = basis.map_or(vectors.clone(), |basis| basis.dot(&vectors));
        variances
            .iter()
            .all(|&variance| variance > 0.0)
            .then(|| Shape {
                scales: diagonal.scales.clone(),
                directions,
                variances,
            })
    }
}

impl Shape {
    fn kept(&self, cutoff: f64) -> Vec<usize> {
        (0..self.variances.len())
            .filter(|&k| self.variances[k].ln().abs() >= cutoff.ln())
            .collect()
    }

    fn beyond(self, cutoff: f64) -> Self {
        let kept = self.kept(cutoff);
        Self {
            directions: self.directions.select(Axis(1), &kept),
            variances: self.variances.select(Axis(0), &kept),
            ..self
        }
    }

    /// The metric of this shape, in whichever form is cheapest to apply.
    pub(super) fn metric(self) -> Result<Metric, MetricError> {
        let (dimension, rank) = self.directions.dim();
        if rank == 0 {
            return Metric::diagonal(self.scales.to_vec());
        }
        let metric = Metric::low_rank(
            self.scales.to_vec(),
            self.directions,
            self.variances.to_vec(),
        )?;
        if 8 * rank < dimension {
            Ok(metric)
        } else {
            triangular(metric.factor(dimension))
        }
    }
}

/// The dense metric with the covariance of `factor`. A triangular factor costs half as much to apply.
pub(super) fn triangular(factor: Array2<f64>) -> Result<Metric, MetricError> {
    Metric::from_covariance(factor.dot(&factor.t()).view()).or_else(|_| Metric::from_factor(factor))
}
