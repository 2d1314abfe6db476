//! BiCGSTAB for systems that elimination would fill, with a proof of each answer's accuracy.
//!
//! A small residual proves nothing where the chain mixes slowly. But M⁻¹ has no negative entry, so the error
//! is at most the residual times the mean times to exit, m = M⁻¹ 1. Those are bounded first: any vector t
//! with M t ≥ c 1 has m ≤ t / c.

use ndarray::{Array1, Zip};

use super::System;
use crate::sparse::Sparse;

/// Iterations after which the residual is computed afresh.
const RESTART: usize = 100;

/// M = diag(pivots) - moves, or its transpose.
#[derive(Debug)]
struct Operator {
    moves: Sparse,
    pivots: Array1<f64>,
}

/// A system whose exit times have been bounded.
#[derive(Debug)]
pub(super) struct Iterative {
    right: Operator,
    exit_times: Array1<f64>,
    iterations: usize,
}

impl Iterative {
    /// Absent if the exit times cannot be bounded within `iterations`.
    pub(super) fn new(system: &System<'_>, iterations: usize) -> Option<Self> {
        let moves = Sparse::from_rows((0..system.len()).map(|from| system.moves(from)));
        let pivots = (0..system.len())
            .map(|from| system.exit(from) + moves.parts(from).1.iter().sum::<f64>())
            .collect();
        let (right, ones) = (Operator { moves, pivots }, Array1::ones(system.len()));
        let times = right.solve(&ones, iterations, 0.01);
        let shortfall = largest(&right.residual_bound(&ones, &times));
        (shortfall < 0.5).then(|| Self {
            right,
            exit_times: times / (1.0 - shortfall),
            iterations,
        })
    }

    /// The x of M x = b with a bound on its largest error, or if `left` that of x M = b with a bound on the sum
    /// of its errors.
    pub(super) fn solve(&self, b: &Array1<f64>, left: bool) -> (Array1<f64>, f64) {
        let transposed = left.then(|| Operator {
            moves: self.right.moves.transposed(),
            pivots: self.right.pivots.clone(),
        });
        let operator = transposed.as_ref().unwrap_or(&self.right);
        let x = operator.solve(b, self.iterations, 0.0);
        let residual = operator.residual_bound(b, &x);
        (
            x,
            if left {
                residual.dot(&self.exit_times)
            } else {
                largest(&residual) * largest(&self.exit_times)
            },
        )
    }
}

/// The largest size, which is infinite if any is NaN.
fn largest(values: &Array1<f64>) -> f64 {
    values.fold(0.0, |most: f64, value| {
        if value.is_nan() {
            f64::INFINITY
        } else {
            most.max(value.abs())
        }
    })
}

impl Operator {
    fn inflow(&self, state: usize, x: &Array1<f64>) -> f64 {
        self.moves
            .row(state)
            .map(|(other, value)| value * x[other])
            .sum()
    }

    fn times(&self, x: &Array1<f64>) -> Array1<f64> {
        Array1::from_shape_fn(x.len(), |state| {
            self.pivots[state] * x[state] - self.inflow(state, x)
        })
    }

    /// |b - M x| and what rounding may hide in it, for x ≥ 0.
    fn residual_bound(&self, b: &Array1<f64>, x: &Array1<f64>) -> Array1<f64> {
        Array1::from_shape_fn(x.len(), |state| {
            let (inflow, outflow) = (
                b[state] + self.inflow(state, x),
                self.pivots[state] * x[state],
            );
            (inflow - outflow).abs()
                + (self.moves.parts(state).0.len() + 4) as f64 * f64::EPSILON * inflow.max(outflow)
        })
    }

    /// A sweep of Gauss-Seidel down the states and one back up, from zero.
    fn precondition(&self, b: &Array1<f64>) -> Array1<f64> {
        let mut x = Array1::zeros(b.len());
        for state in (0..b.len()).chain((0..b.len()).rev()) {
            x[state] = (b[state] + self.inflow(state, &x)) / self.pivots[state];
        }
        x
    }

    /// Iterates until no residual is above `enough`, or they stop falling. No entry is negative.
    fn solve(&self, b: &Array1<f64>, iterations: usize, enough: f64) -> Array1<f64> {
        let (mut x, mut residual, mut left) = (Array1::zeros(b.len()), b.clone(), iterations);
        while left > 0 && largest(&residual) > enough {
            let better =
                &x + self.correction(&residual, enough.max(1e-8 * largest(&residual)), &mut left);
            let new = b - self.times(&better);
            let at_rounding = largest(&new) < 8.0 * f64::EPSILON * largest(&better);
            if !largest(&new).is_finite() {
                break;
            }
            (x, residual) = (better, new);
            if at_rounding {
                break;
            }
        }
        x.mapv(|x: f64| x.max(0.0))
    }

    fn correction(&self, b: &Array1<f64>, enough: f64, left: &mut usize) -> Array1<f64> {
        // The shadow residual must not be sparse, as b often is, or the method breaks down at once.
        let mut rng = mc_core::Stream::new(0, 0);
        let shadow = Array1::from_shape_simple_fn(b.len(), || rng.normal());
        let (mut x, mut r, mut p, mut rho) =
            (Array1::zeros(b.len()), b.clone(), b.clone(), shadow.dot(b));
        for _ in 0..RESTART.min(*left) {
            *left -= 1;
            let y = self.precondition(&p);
            let v = self.times(&y);
            let alpha = rho / shadow.dot(&v);
            if !alpha.is_finite() {
                break;
            }
            x.scaled_add(alpha, &y);
            r.scaled_add(-alpha, &v);
            let z = self.precondition(&r);
            let t = self.times(&z);
            let omega = t.dot(&r) / t.dot(&t);
            if !omega.is_normal() {
                break;
            }
            x.scaled_add(omega, &z);
            r.scaled_add(-omega, &t);
            if largest(&r) <= enough {
                break;
            }
            let before = std::mem::replace(&mut rho, shadow.dot(&r));
            let beta = rho / before * alpha / omega;
            Zip::from(&mut p)
                .and(&r)
                .and(&v)
                .for_each(|p, r, v| *p = r + beta * (*p - omega * v));
        }
        x
    }
}
