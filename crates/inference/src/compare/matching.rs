//! Moment matching (Paananen, Piironen, Bürkner and Vehtari, 2021): the draws are moved to where the posterior without
//! one row lies.
//!
//! For an affine map T, the weights p₋ᵢ(T θ) |det T| / p(θ) have the mean Z₋ᵢ / Z = 1 / p(yᵢ | y₋ᵢ). T is learned on one
//! half of the draws and judged on the other, so that it cannot flatter itself.

use diagnostics::loo::smooth;
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

use super::scoring::Scoring;

const MOST_ROUNDS: usize = 60;
/// The share of the draws that tempered weights keep, and the share at which the map is good enough.
const STEP_SHARE: f64 = 0.3;
const GOOD_SHARE: f64 = 0.6;
/// A repair is a second chance at the test of k, so it must also leave this many effective draws.
const FEWEST_DRAWS: f64 = 100.0;
/// Beyond this dimension the draws cannot tell a change in the correlations.
pub(super) const MOST_CORRELATED: usize = 40;

/// Points with their log posterior.
pub(super) struct Sample {
    pub(super) points: Array2<f64>,
    pub(super) log_densities: Array1<f64>,
}

impl Sample {
    pub(super) fn new(model: &dyn Scoring, points: Array2<f64>) -> Self {
        let log_densities = points.map_axis(Axis(1), |theta| match theta.as_slice() {
            Some(theta) => model.log_density(theta),
            None => model.log_density(&theta.to_vec()),
        });
        Self {
            points,
            log_densities,
        }
    }

    /// The log likelihood of one copy of `row` at each point.
    pub(super) fn of_row(&self, model: &dyn Scoring, row: usize) -> Array1<f64> {
        let mut values = vec![0.0; self.points.nrows()];
        model.at(self.points.view())(&[row], &mut values);
        values.into()
    }

    /// The log posterior without `row` at each point.
    pub(super) fn without(&self, model: &dyn Scoring, row: usize) -> Array1<f64> {
        &self.log_densities - self.of_row(model, row) * model.weight(row).min(1.0)
    }
}

/// θ ↦ to + M (θ - from).
#[derive(Clone)]
pub(super) struct Map {
    from: Array1<f64>,
    to: Array1<f64>,
    stretch: Stretch,
    pub(super) log_volume: f64,
}

#[derive(Clone)]
enum Stretch {
    Each(Array1<f64>),
    Whole(Array2<f64>),
}

/// The mean of weighted points, and the gaps from it scaled so that their Gram matrix is the covariance.
pub(super) struct Moments(Array1<f64>, Array2<f64>);

impl Moments {
    pub(super) fn new(points: ArrayView2<'_, f64>, weights: Option<&Array1<f64>>) -> Self {
        let weights = weights
            .cloned()
            .unwrap_or_else(|| Array1::ones(points.nrows()));
        let shares = &weights / weights.sum();
        let mean = points.t().dot(&shares);
        let gaps = (&points - &mean) * shares.mapv(f64::sqrt).insert_axis(Axis(1));
        Self(mean, gaps)
    }

    fn sds(&self) -> Array1<f64> {
        self.1
            .mapv(|gap| gap * gap)
            .sum_axis(Axis(0))
            .mapv(f64::sqrt)
    }

    /// The map to the means of `other` and, if `stretches`, to its sds. Changes under `noise` sds are left out.
    pub(super) fn each_to(&self, other: &Self, stretches: bool, noise: f64) -> Map {
        let sds = self.sds();
        let moves =
            ((&other.0 - &self.0) / &sds).mapv(|own| if own.abs() > noise { own } else { 0.0 });
        let is_clear = |ratio: f64| stretches && ratio.ln().abs() > noise;
        let ratios = (other.sds() / &sds).mapv(|ratio| if is_clear(ratio) { ratio } else { 1.0 });
        Map {
            from: self.0.clone(),
            to: &self.0 + moves * sds,
            log_volume: ratios.mapv(f64::ln).sum(),
            stretch: Stretch::Each(ratios),
        }
    }

    /// The map to the mean and the covariance of `other`.
    pub(super) fn whole_to(&self, other: &Self) -> Option<Map> {
        let factor = |own: &Self| {
            (own.0.len() <= MOST_CORRELATED).then(|| Cholesky::new(own.1.t().dot(&own.1).view()))?
        };
        let matrix = factor(other)?.lower().dot(&factor(self)?.inverse_lower());
        Some(Map {
            from: self.0.clone(),
            to: other.0.clone(),
            log_volume: matrix.diag().mapv(f64::ln).sum(),
            stretch: Stretch::Whole(matrix),
        })
    }
}

impl Map {
    pub(super) fn apply(&self, points: &Array2<f64>) -> Array2<f64> {
        let gaps = points - &self.from;
        let stretched = match &self.stretch {
            Stretch::Each(ratios) => gaps * ratios,
            Stretch::Whole(matrix) => gaps.dot(&matrix.t()),
        };
        stretched + &self.to
    }
}

/// exp(`power` × each of `log_weights`), with the largest 1.
fn weights(log_weights: &Array1<f64>, power: f64) -> Array1<f64> {
    let most = log_weights.fold(f64::NEG_INFINITY, |most, own| own.max(most));
    log_weights.mapv(|own| (power * (own - most)).exp())
}

/// The share of the draws that `weights` are worth.
fn share(weights: &Array1<f64>) -> f64 {
    weights.sum().powi(2) / weights.dot(weights) / weights.len() as f64
}

/// The weights at the highest power, up to 1, that leaves enough draws to take moments from.
fn tempered(log_weights: &Array1<f64>) -> Array1<f64> {
    let powers = (0..200).map(|step| weights(log_weights, 0.85_f64.powi(step)));
    let mut usable = powers.filter(|own| share(own) >= STEP_SHARE);
    usable
        .next()
        .unwrap_or_else(|| Array1::ones(log_weights.len()))
}

/// ln(Z₋ᵢ / Z) for `row` and its standard error, unless the weights still fail.
pub(super) fn log_ratio(
    model: &dyn Scoring,
    [learning, judging]: &[Sample; 2],
    row: usize,
    efficiency: f64,
) -> Option<[f64; 2]> {
    let (mut points, mut maps) = (learning.points.clone(), Vec::<Map>::new());
    let mut log_weights = learning.without(model, row) - &learning.log_densities;
    // Far from the goal only the variance shows progress, and near it only the effective sample size.
    let loss = |log_weights: &Array1<f64>| {
        log_weights.var(0.0).ln_1p() - share(&weights(log_weights, 1.0)).ln()
    };
    for _ in 0..MOST_ROUNDS {
        if share(&weights(&log_weights, 1.0)) > GOOD_SHARE {
            break;
        }
        let own = tempered(&log_weights);
        let (now, wanted) = (
            Moments::new(points.view(), None),
            Moments::new(points.view(), Some(&own)),
        );
        // Among many parameters most changes are noise, and would add up to spoil the weights.
        let noise =
            3.0 * ((share(&own).recip() - 1.0) / (efficiency.min(1.0) * own.len() as f64)).sqrt();
        let candidates: [&dyn Fn() -> Option<Map>; 4] = [
            &|| Some(now.each_to(&wanted, false, 0.0)),
            &|| Some(now.each_to(&wanted, true, noise)),
            &|| now.whole_to(&wanted),
            &|| Some(now.each_to(&wanted, true, 0.0)),
        ];
        let [before, spread] = [loss(&log_weights), log_weights.var(0.0)];
        let order = if points.ncols() > MOST_CORRELATED {
            [1, 0, 3, 2]
        } else {
            [0, 2, 1, 3]
        };
        let better = order
            .into_iter()
            .filter_map(|kind| candidates[kind]())
            .find_map(|map| {
                let moved = Sample::new(model, map.apply(&points));
                let next = moved.without(model, row) - &learning.log_densities;
                let nears = spread > 10.0 && next.var(0.0) < 0.97 * spread;
                (nears || loss(&next) < before - 0.03).then_some((map, moved.points, next))
            });
        let Some((map, moved, next)) = better else {
            break;
        };
        (points, log_weights) = (moved, next);
        maps.push(map);
    }
    if maps.is_empty() {
        return None;
    }
    let moved = maps
        .iter()
        .fold(judging.points.clone(), |points, map| map.apply(&points));
    let log_volume: f64 = maps.iter().map(|map| map.log_volume).sum();
    let log_weights =
        Sample::new(model, moved).without(model, row) - &judging.log_densities + log_volume;
    let most = log_weights.fold(f64::NEG_INFINITY, |most, own| own.max(most));
    let mut own = weights(&log_weights, 1.0).to_vec();
    let found = smooth(&mut own, efficiency);
    let error = ((share(&aview1(&own).to_owned()).recip() - 1.0)
        / (efficiency.min(1.0) * own.len() as f64))
        .sqrt();
    (found.is_reliable && found.ess >= FEWEST_DRAWS)
        .then(|| [most + (found.total / own.len() as f64).ln(), error])
}
