//! BiCGSTAB (van der Vorst, 1992) for systems that elimination would fill, with a proof of each answer's accuracy.
//!
//! A small residual proves nothing where the chain mixes slowly. But M⁻¹ has no negative entry, so the error
//! is at most the residual times the mean times to exit, m = M⁻¹ 1. Those are bounded first: any vector t
//! with M t ≥ c 1 has m ≤ t / c.
//!
//! Across a weak link those times pass 1e12, and the residual must then fall far below the rounding of an `f64`. So the
//! answer and its residual are held to about 30 digits, and only the corrections are found in plain numbers. Where
//! rounding times those times nears 1, the cycle that finds them needs 30 digits too.

use ndarray::{Array1, Zip};

use super::moves::Moves;
use super::multilevel::Correction;
use crate::progress::Progress;
use crate::sum::{Sum, rounded, widened};

/// The most iterations of one correction, and the share of its residual that it may leave.
const RESTART: usize = 100;
const REDUCTION: f64 = 1e-7;
/// A chain that mixes fast needs no lumping, and then takes fewer iterations than this.
const UNLUMPED_ITERATIONS: usize = 20;
/// Once the error is this small, only so many corrections may fail to halve it.
const GOOD_ENOUGH: f64 = 1e-9;
const PATIENCE: usize = 3;
/// The error at which to stop, relative to the answer.
const AIM: f64 = 1e-13;
/// The residual at which to stop finding exit times, and the most that is of any use.
const TIMES_AIM: f64 = 0.05;
const TIMES_LIMIT: f64 = 0.5;
/// Jumps before exit, beyond which a plain cycle has under four right digits, and beyond which 30 digits prove nothing.
const PLAIN_JUMPS: f64 = 1e12;
const HOPELESS_JUMPS: f64 = 1e28;
/// What a precise cycle costs, in plain ones.
const PRECISE_COST: usize = 3;

/// A system whose exit times have been bounded.
#[derive(Debug)]
pub(super) struct Iterative {
    correction: Correction,
    is_precise: bool,
    exit_times: Array1<f64>,
    iterations: usize,
}

/// M x = b, or if `left` x M = b.
struct Equations<'a> {
    moves: &'a Moves,
    correction: &'a Correction,
    is_precise: bool,
    left: bool,
}

impl Iterative {
    /// Absent if the exit times cannot be bounded within `iterations`. Sweeps alone are tried first if the chain
    /// `may_mix_fast`.
    pub(super) fn new(moves: &Moves, iterations: usize, may_mix_fast: bool) -> Option<Self> {
        let ones = vec![1.0; moves.len()];
        let bounded = |correction: Correction, is_precise: bool, allowed: usize| {
            let equations = Equations {
                moves,
                correction: &correction,
                is_precise,
                left: false,
            };
            let cost = if is_precise { PRECISE_COST } else { 1 };
            let (times, shortfall) =
                equations.solve(&ones, allowed / cost, TIMES_AIM, |_, slack| largest(slack));
            (shortfall < TIMES_LIMIT).then(|| Self {
                correction,
                is_precise,
                exit_times: times / (1.0 - shortfall),
                iterations: iterations / cost,
            })
        };
        if may_mix_fast && let Some(found) = bounded(Correction::None, false, UNLUMPED_ITERATIONS) {
            return Some(found);
        }
        let correction = Correction::new(moves);
        let jumps = largest(
            &correction
                .cycle(moves, &rounded(&moves.pivots), false)
                .into(),
        );
        tracing::debug!(jumps, "estimated the longest way out");
        (jumps < HOPELESS_JUMPS).then(|| bounded(correction, jumps > PLAIN_JUMPS, iterations))?
    }

    /// The x of M x = b with a bound on its largest error, or if `left` that of x M = b with a bound on the sum
    /// of its errors. The bound is relative to the same measure of x.
    pub(super) fn solve(&self, moves: &Moves, b: &[f64], left: bool) -> (Array1<f64>, f64) {
        let equations = Equations {
            moves,
            correction: &self.correction,
            is_precise: self.is_precise,
            left,
        };
        let (x, error) = equations.solve(b, self.iterations, AIM, |x, slack| {
            let (error, size) = if left {
                (slack.dot(&self.exit_times), x.sum())
            } else {
                (largest(slack) * largest(&self.exit_times), largest(x))
            };
            if error == 0.0 { 0.0 } else { error / size }
        });
        // The moves were rounded when the chain was made. Each entry of x is a ratio of positive polynomials in them,
        // of a degree that is the number of states.
        (x, error + 2.0 * moves.len() as f64 * f64::EPSILON)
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

impl Equations<'_> {
    /// Corrects x until its `error`, given x and a bound on its residual, is at most `aim`, or the iterations run out.
    /// Gives the best x, which has no negative entry, and its error.
    fn solve(
        &self,
        b: &[f64],
        mut iterations: usize,
        aim: f64,
        error: impl Fn(&Array1<f64>, &Array1<f64>) -> f64,
    ) -> (Array1<f64>, f64) {
        let size = b.len();
        let b = widened(b);
        let mut x = vec![Sum::default(); size];
        let mut best = (Array1::zeros(size), f64::INFINITY);
        let mut progress = Progress::new();
        let mut done = 0;
        let mut idle = 0;
        let mut missed = b.clone();
        loop {
            let fresh = self.moves.residual(&b, &x, self.left);
            let residual = Array1::from(rounded(&fresh));
            let hidden = self.moves.hidden(&b, &x, self.left);
            let plain = x.iter().map(|x| x.rounded.max(0.0)).collect();
            let found = error(&plain, &(residual.abs() + &hidden));
            tracing::debug!(self.left, done, error = found, "corrected");
            idle += usize::from(best.1 < GOOD_ENOUGH && found > 0.5 * best.1);
            if found < best.1 {
                best = (plain, found);
            }
            // Scaling by a power of two rounds nothing.
            let scale = largest(&residual).log2().round().exp2();
            let at_rounding = Zip::from(&residual)
                .and(&hidden)
                .all(|r, &hidden| r.abs() <= hidden);
            if found <= aim
                || iterations == 0
                || idle == PATIENCE
                || at_rounding
                || !scale.is_normal()
            {
                return best;
            }
            // A fresh residual has fresh rounding, which long exit times would turn into a new error at each correction.
            // So the one that is carried along serves for as long as it is as good.
            let drifts =
                |state: usize| (missed[state].value() - residual[state]).abs() > hidden[state];
            if (0..size).any(drifts) {
                missed = fresh;
            }
            let reduction = (0.1 * aim / found).max(REDUCTION);
            let scaled = missed.iter().map(|it| it.times(scale.recip()));
            let mut change = self.correction(scaled.collect(), reduction, &mut || {
                progress.report(format_args!("Iterating on {size} states: step {done}"));
                done += 1;
                iterations = iterations.saturating_sub(1);
                iterations > 0
            });
            for (x, change) in x.iter_mut().zip(&mut change) {
                *change = change.times(scale);
                *x = x.plus(*change);
            }
            missed = self.moves.residual(&missed, &change, self.left);
        }
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let Moves {
            outward,
            inward,
            exits,
            pivots,
        } = self.moves;
        let term = |state: usize| {
            if self.left {
                return pivots[state].rounded * x[state] - inward.row_times(state, x);
            }
            // Where exit takes long, neighbours' entries are huge and close, and their differences are exact.
            let differences = outward
                .row(state)
                .map(|(to, value)| value * (x[state] - x[to]));
            exits[state] * x[state] + differences.sum::<f64>()
        };
        (0..x.len()).map(term).collect()
    }

    /// Roughly the answer for `b`. At each iteration it asks whether it `may_go_on` to another.
    ///
    /// A lump's correction is constant on the right, as the slow errors are, but on the left it follows weights that are
    /// only estimates. So only M times the cycle is well scaled on the right, and only its transpose on the left.
    fn correction(
        &self,
        b: Vec<Sum>,
        reduction: f64,
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Vec<Sum> {
        let Self {
            moves,
            correction,
            is_precise,
            left,
        } = *self;
        let cycle = |b: &[f64]| correction.cycle(moves, b, left);
        let precise_cycle = |b: &[Sum]| correction.precise_cycle(moves, b, left);
        let precise_times = |x: &[Sum]| {
            let negated = moves.residual(&vec![Sum::default(); x.len()], x, left);
            Vec::from_iter(negated.into_iter().map(|it| it.times(-1.0)))
        };
        let operator = |x: &[f64]| match (is_precise, left) {
            (false, true) => cycle(&self.times(x)),
            (false, false) => self.times(&cycle(x)),
            (true, true) => rounded(&precise_cycle(&precise_times(&widened(x)))),
            (true, false) => rounded(&precise_times(&precise_cycle(&widened(x)))),
        };
        let inverse = |b: &[Sum]| {
            if is_precise {
                precise_cycle(b)
            } else {
                widened(&cycle(&rounded(b)))
            }
        };
        if left {
            widened(&bicgstab(
                &operator,
                rounded(&inverse(&b)),
                reduction,
                may_go_on,
            ))
        } else {
            inverse(&widened(&bicgstab(
                &operator,
                rounded(&b),
                reduction,
                may_go_on,
            )))
        }
    }
}

/// The x at which the linear `operator` gives b, but for the share `reduction` of b's largest entry.
fn bicgstab(
    operator: &dyn Fn(&[f64]) -> Vec<f64>,
    b: Vec<f64>,
    reduction: f64,
    may_go_on: &mut dyn FnMut() -> bool,
) -> Vec<f64> {
    let apply =
        |x: &Array1<f64>| Array1::from(operator(x.as_slice().expect("the layout is standard")));
    let mut r = Array1::from(b);
    let enough = reduction * largest(&r);
    // The shadow residual must not be sparse, as b often is, or the method breaks down at once.
    let mut rng = mc_core::Stream::new(0, 0);
    let shadow = Array1::from_shape_simple_fn(r.len(), || rng.normal());
    let mut x = Array1::zeros(r.len());
    let mut p = r.clone();
    let mut rho = shadow.dot(&r);
    for _ in 0..RESTART {
        let is_last = !may_go_on();
        let v = apply(&p);
        let alpha = rho / shadow.dot(&v);
        if !alpha.is_finite() {
            break;
        }
        x.scaled_add(alpha, &p);
        r.scaled_add(-alpha, &v);
        let t = apply(&r);
        let omega = t.dot(&r) / t.dot(&t);
        if !omega.is_normal() {
            break;
        }
        x.scaled_add(omega, &r);
        r.scaled_add(-omega, &t);
        if is_last || largest(&r) <= enough {
            break;
        }
        let before = std::mem::replace(&mut rho, shadow.dot(&r));
        let beta = rho / before * alpha / omega;
        Zip::from(&mut p)
            .and(&r)
            .and(&v)
            .for_each(|p, r, v| *p = r + beta * (*p - omega * v));
    }
    x.to_vec()
}
