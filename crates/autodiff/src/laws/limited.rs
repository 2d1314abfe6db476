//! Truncation and censoring.

use mc_core::Stream;

use super::Masses;
use crate::kernel::{apply, kernel};

use super::univariate::{Family, Univariate, outside};
use super::{Fault, Law, Ordered, Support, visit_value};
use crate::{Array, Dual, Value, kernel};

/// Plain draws that are tried before the distribution function is inverted.
const TRIES: usize = 16;

/// What [`Univariate::truncated`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Truncated<F, const N: usize>(Limits<F, N>);

/// What [`Univariate::censored`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Censored<F, const N: usize>(Limits<F, N>);

#[derive(Clone, Copy, Debug)]
struct Limits<F, const N: usize> {
    law: Univariate<F, N>,
    bounds: [Value; 2],
}

impl<F: Family<N>, const N: usize> Univariate<F, N> {
    /// The law given that the value is from `low` to `high`, both included. Either may be infinite.
    pub fn truncated(self, low: impl Into<Value>, high: impl Into<Value>) -> Truncated<F, N> {
        Truncated(Limits {
            law: self,
            bounds: [low.into(), high.into()],
        })
    }

    /// The law of a value that is recorded as `low` if it is that or less, and as `high` if it is that or more.
    ///
    /// For survival times, `high` is a column: the time itself where follow-up ended first, and elsewhere the time at
    /// which it would have ended, or ∞.
    pub fn censored(self, low: impl Into<Value>, high: impl Into<Value>) -> Censored<F, N> {
        Censored(Limits {
            law: self,
            bounds: [low.into(), high.into()],
        })
    }
}

impl<F: Family<N>, const N: usize> Truncated<F, N> {
    /// The law of a vector of such numbers, given that they increase.
    pub fn ordered(self) -> Ordered<Self> {
        let is_fixed = self.0.law.is_fixed() && self.0.bounds.iter().all(Value::is_constant);
        Ordered::new(self, !self.0.varies(), is_fixed)
    }
}

impl<F: Family<N>, const N: usize> Limits<F, N> {
    /// Whether the law differs from one element to the next.
    fn varies(&self) -> bool {
        self.law
            .length()
            .or(self.bounds[0].length())
            .or(self.bounds[1].length())
            .is_some()
    }

    /// ln P(X < x) and ln P(X ≥ x).
    fn strict_tails(&self, index: usize, x: Dual) -> [Dual; 2] {
        self.law.log_tails(
            index,
            if self.law.is_discrete() {
                (x.value().ceil() - 1.0).into()
            } else {
                x
            },
        )
    }

    /// ln P(low ≤ X ≤ high), from whichever tail keeps the digits.
    fn log_mass(&self, index: usize) -> Dual {
        let [below, from] = self.strict_tails(index, self.bounds[0].at(index));
        let [up_to, above] = self.law.log_tails(index, self.bounds[1].at(index));
        let (whole, part) = if up_to < from {
            (up_to, below)
        } else {
            (from, above)
        };
        if part == f64::NEG_INFINITY {
            whole
        } else {
            whole + (part - whole).ln_1m_exp()
        }
    }

    /// `term` of each observation: its index, its value, its bounds and its plain log density.
    fn each(&self, at: Value, term: impl Fn(usize, f64, [Dual; 2], Dual) -> Dual) -> Value {
        let plain = self.law.terms(at);
        let one = |index| {
            term(
                index,
                at.at(index).value(),
                self.bounds.map(|bound| bound.at(index)),
                plain.at(index),
            )
        };
        let mut lengths = [plain, self.bounds[0], self.bounds[1]]
            .into_iter()
            .filter_map(Value::length);
        let Some(len) = lengths.next() else {
            return one(0).into();
        };
        match lengths.find(|&other| other != len) {
            Some(other) => kernel::mismatch(len, other),
            None => Array::from_fn(len, one),
        }
        .into()
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.law.arrays(visit);
        self.bounds
            .iter_mut()
            .for_each(|bound| visit_value(bound, visit));
    }

    /// A draw between the bounds, by halving the run of floating-point numbers there.
    fn invert(&self, index: usize, [low, high]: [f64; 2], rng: &mut Stream) -> f64 {
        let ([below, from], [up_to, above]) = (
            self.strict_tails(index, low.into()),
            self.law.log_tails(index, high),
        );
        let share = self.log_mass(index) + rng.uniform().ln();
        let is_past = |x: f64| {
            let tails = self.law.log_tails(index, x);
            // A tail is NaN only where its formula overflows, far out.
            let is_short = if up_to < from {
                tails[0] < below.ln_add_exp(share)
            } else {
                tails[1] > above.ln_add_exp(share)
            };
            !is_short && (x > 0.0 || !tails[0].value().is_nan())
        };
        // This map between numbers and integers keeps their order, and is its own inverse.
        let flip = |bits: i64| if bits < 0 { bits ^ i64::MAX } else { bits };
        let number = |rank: i64| f64::from_bits(flip(rank) as u64);
        let [mut first, mut last] = [low, high].map(|bound| flip(bound.to_bits() as i64));
        while first < last {
            let middle = (first >> 1) + (last >> 1) + (first & last & 1);
            if is_past(number(middle)) {
                last = middle
            } else {
                first = middle + 1
            }
        }
        if share.value().is_finite() {
            number(first)
        } else {
            f64::NAN
        }
    }
}

impl<F: Family<N>, const N: usize> Law for Truncated<F, N> {
    fn terms(&self, at: Value) -> Value {
        let limits = &self.0;
        let shared = (!limits.varies()).then(|| limits.log_mass(0));
        limits.each(at, |index, x, [low, high], plain| {
            match low > x || high < x {
                true => f64::NEG_INFINITY.into(),
                false => plain - shared.unwrap_or_else(|| limits.log_mass(index)),
            }
        })
    }

    fn support(&self) -> Support {
        self.0
            .law
            .support()
            .within(self.0.bounds[0], self.0.bounds[1])
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for (index, out) in out.iter_mut().enumerate() {
            let [low, high] = self.0.bounds.map(|bound| bound.at(index).value());
            let plain = (0..TRIES)
                .map(|_| self.0.law.draw_one(index, rng))
                .find(|x| (low..=high).contains(x) || x.is_nan());
            *out = plain.unwrap_or_else(|| self.0.invert(index, [low, high], rng));
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.0.arrays(visit);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        self.0.law.fault(at).or_else(|| outside(at, self.0.bounds))
    }
}

kernel!(
    /// A term where its observation lies on a bound, and -∞ elsewhere.
    AtBounds[4],
    |[term, x, low, high]| {
        let (zero, nothing) = (x.constant(0.0), x.constant(f64::NEG_INFINITY));
        let on = |bound: mc_core::simd::Lanes<_>, otherwise| (x - bound).abs().if_below(f64::MIN_POSITIVE, x.constant(1.0), otherwise);
        let is_on = on(low, on(high, zero));
        (is_on.if_below(0.5, nothing, term), [is_on, zero, zero, zero])
    }
);

impl<F: Family<N>, const N: usize> Law for Censored<F, N> {
    fn terms(&self, at: Value) -> Value {
        self.0.each(at, |index, x, [low, high], plain| match x {
            _ if low > x || high < x => f64::NEG_INFINITY.into(),
            _ if high == x => self.0.strict_tails(index, high)[1],
            _ if low == x => self.0.law.log_tails(index, low)[0],
            _ => plain,
        })
    }

    fn support(&self) -> Support {
        Support::Discrete
    }

    fn masses(&self, at: Value) -> Masses {
        if self.0.law.is_discrete() {
            return Masses::All;
        }
        let [low, high] = self.0.bounds;
        Masses::Some(apply(AtBounds, [self.terms(at), at, low, high]))
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for (index, out) in out.iter_mut().enumerate() {
            let ([low, high], x) = (
                self.0.bounds.map(|bound| bound.at(index).value()),
                self.0.law.draw_one(index, rng),
            );
            *out = if x.is_nan() { x } else { x.max(low).min(high) };
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.0.arrays(visit);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        self.0.law.fault(at).or_else(|| outside(at, self.0.bounds))
    }
}
