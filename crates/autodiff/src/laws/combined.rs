//! Laws made of other laws: mixtures, and order.

use std::marker::PhantomData;

use mc_core::simd::{Lanes, Simd};
use mc_core::{Stream, with_scratch};

use super::{Fault, Law, Masses, Support, draw_index, is_simplex, visit_value};
use crate::kernel::{Kernel, Terms, apply, contribute, kernel};
use crate::{Array, Dual, Value, special};

/// The draws that are tried for one that is in order.
const ORDER_TRIES: usize = 100_000;

/// A finite mixture: each observation comes from component k with the probability `weights[k]`. The `components` are
/// an array or a `Vec` of laws of one kind; [`Law::or`] mixes two kinds.
#[inline]
pub fn mixture<L: Law, C: AsRef<[L]> + AsMut<[L]>>(
    weights: impl Into<Array>,
    components: C,
) -> Mixture<L, C> {
    Mixture {
        weights: weights.into(),
        components,
        kind: PhantomData,
    }
}

/// What [`mixture`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Mixture<L, C> {
    weights: Array,
    components: C,
    kind: PhantomData<L>,
}

fn union(one: Support, other: Support) -> Support {
    match (one, other) {
        (Support::Interval(a, b), Support::Interval(c, d)) => Support::Interval(a.min(c), b.max(d)),
        _ if one == other => one,
        (Support::Moving, _) | (_, Support::Moving) => Support::Moving,
        _ => Support::Discrete,
    }
}

/// The first observation without a density under the whole `law`, with what one of its `parts` says of it.
fn mixed_fault(
    law: &dyn Law,
    parts: &mut dyn Iterator<Item = &dyn Law>,
    at: Value,
) -> Option<Fault> {
    let terms = law.terms(at);
    let index =
        (0..terms.length().unwrap_or(1)).find(|&index| !terms.at(index).value().is_finite())?;
    parts
        .filter_map(|part| part.fault(at))
        .find(|fault| fault.0 == index)
}

/// Replaces each observation of `out` for which `takes` says so by a draw from `law`.
fn draw_some(law: &dyn Law, rng: &mut Stream, out: &mut [f64], takes: impl Fn(usize) -> bool) {
    with_scratch(out.len(), |draws| {
        law.draw(rng, draws);
        for (place, (out, draw)) in out.iter_mut().zip(draws).enumerate() {
            if takes(place / law.width()) {
                *out = *draw;
            }
        }
    });
}

impl<L: Law, C: AsRef<[L]> + AsMut<[L]>> Law for Mixture<L, C> {
    fn terms(&self, at: Value) -> Value {
        let (components, total) = (self.components.as_ref(), self.weights.sum());
        // Dividing by the total keeps the law proper at any point that a gradient check tries.
        let parts = components
            .iter()
            .zip(self.weights.iter())
            .map(|(law, weight)| law.terms(at) + (weight / total).ln());
        let sum = parts.reduce(Value::ln_add_exp).unwrap_or(f64::NAN.into());
        if self.weights.len() == components.len() {
            sum
        } else {
            sum + f64::NAN
        }
    }

    fn support(&self) -> Support {
        self.components
            .as_ref()
            .iter()
            .map(Law::support)
            .reduce(union)
            .unwrap_or(Support::REAL)
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        let weights = self.weights.iter().map(Dual::value);
        let chosen: Vec<f64> = (0..out.len() / self.width())
            .map(|_| draw_index(weights.clone(), rng))
            .collect();
        out.fill(f64::NAN);
        for (k, law) in self.components.as_ref().iter().enumerate() {
            draw_some(law, rng, out, |index| chosen[index] == k as f64);
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        visit(&mut self.weights);
        self.components
            .as_mut()
            .iter_mut()
            .for_each(|law| law.arrays(visit));
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        let parts = self.components.as_ref();
        if self.weights.len() != parts.len() || !is_simplex(self.weights) {
            return Some((
                0,
                format!(
                    "a mixture of {} laws needs as many weights, which sum to 1",
                    parts.len()
                ),
            ));
        }
        mixed_fault(self, &mut parts.iter().map(|part| part as &dyn Law), at)
    }

    fn width(&self) -> usize {
        self.components.as_ref().first().map_or(1, Law::width)
    }
}

/// What [`Law::or`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Pair<A, B> {
    usual: A,
    chance: Value,
    other: B,
}

impl<A, B> Pair<A, B> {
    pub(super) fn new(usual: A, chance: Value, other: B) -> Self {
        Self {
            usual,
            chance,
            other,
        }
    }
}

impl<A: Law, B: Law> Pair<A, B> {
    /// Each law's log chances of single points, unless both are discrete or both continuous.
    fn unlike_masses(&self, at: Value) -> Option<[Value; 2]> {
        let logs = |law: &dyn Law, masses| match masses {
            Masses::None => f64::NEG_INFINITY.into(),
            Masses::All => law.terms(at),
            Masses::Some(logs) => logs,
        };
        match (self.usual.masses(at), self.other.masses(at)) {
            (Masses::None, Masses::None) | (Masses::All, Masses::All) => None,
            (usual, other) => Some([logs(&self.usual, usual), logs(&self.other, other)]),
        }
    }

    fn weighted(&self, [usual, other]: [Value; 2]) -> [Value; 4] {
        [usual, (self.chance * -1.0).ln_1p(), other, self.chance.ln()]
    }

    /// Each law's log densities, and the logarithm of its weight.
    fn parts(&self, at: Value) -> [Value; 4] {
        let terms = [self.usual.terms(at), self.other.terms(at)];
        self.weighted(match self.unlike_masses(at) {
            None => terms,
            Some(masses) => {
                [0, 1].map(|own| apply(BesideMass, [terms[own], masses[own], masses[1 - own]]))
            }
        })
    }
}

kernel!(
    /// A law's term, or only its own mass where the other law has some.
    BesideMass[3],
    |[term, own, other]| {
        let (zero, one) = (term.constant(0.0), term.constant(1.0));
        let slopes = [other.if_below(f64::MIN, one, zero), other.if_below(f64::MIN, zero, one), zero];
        (other.if_below(f64::MIN, term, own), slopes)
    }
);

/// ln(exp(a + b) + exp(c + d)).
#[derive(Clone, Copy)]
struct Blend;

impl Kernel<4> for Blend {
    const IS_SUMMED: bool = true;

    #[inline(always)]
    fn each<S: Simd>(self, [a, b, c, d]: [Lanes<S>; 4]) -> Terms<S, 4> {
        let (value, [first, second]) = special::ln_add_exp(a + b, c + d);
        (value, [first, first, second, second])
    }

    #[inline(always)]
    fn per_log(self, _: [&Value; 4]) -> Option<(f64, [f64; 4])> {
        Some((1.0, [0.0; 4]))
    }

    #[inline(always)]
    fn less_log<S: Simd>(self, [a, b, c, d]: [Lanes<S>; 4]) -> (Terms<S, 4>, Lanes<S>) {
        let gap = special::gap(a + b, c + d);
        let (sum, [first, second]) = special::chances(gap);
        (
            (
                gap.if_below(0.0, c + d, a + b),
                [first, first, second, second],
            ),
            sum,
        )
    }
}

impl<A: Law, B: Law> Law for Pair<A, B> {
    fn terms(&self, at: Value) -> Value {
        apply(Blend, self.parts(at))
    }

    fn contribute(&self, at: Value, weight: f64) -> f64 {
        contribute(Blend, self.parts(at).each_ref(), weight)
    }

    fn masses(&self, at: Value) -> Masses {
        match self.unlike_masses(at) {
            Some(masses) => Masses::Some(apply(Blend, self.weighted(masses))),
            None => self.usual.masses(at),
        }
    }

    fn support(&self) -> Support {
        union(self.usual.support(), self.other.support())
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        let chosen: Vec<bool> = (0..out.len() / self.width())
            .map(|index| self.chance.at(index) > rng.uniform())
            .collect();
        self.usual.draw(rng, out);
        draw_some(&self.other, rng, out, |index| chosen[index]);
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.usual.arrays(visit);
        visit_value(&mut self.chance, visit);
        self.other.arrays(visit);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        mixed_fault(
            self,
            &mut [&self.usual as &dyn Law, &self.other].into_iter(),
            at,
        )
    }

    fn width(&self) -> usize {
        self.usual.width()
    }
}

/// What [`Univariate::ordered`](super::Univariate::ordered) makes. Its constant is right if all elements have the same
/// arguments. Otherwise it is left out, so they may not depend on parameters, and the model has no evidence.
#[derive(Clone, Copy, Debug)]
pub struct Ordered<L> {
    law: L,
    alike: bool,
}

impl<L> Ordered<L> {
    pub(super) fn new(law: L, alike: bool, is_fixed: bool) -> Self {
        if !(alike || is_fixed) {
            crate::note_mistake("`ordered` has no constant for elements whose laws differ and depend on parameters; declare the gaps instead".to_owned());
        }
        Self { law, alike }
    }
}

fn first_fall(at: Value) -> Option<usize> {
    (1..at.length().unwrap_or(1)).find(|&index| at.at(index) < at.at(index - 1))
}

impl<L: Law> Law for Ordered<L> {
    fn terms(&self, at: Value) -> Value {
        let count = at.length().unwrap_or(1) as f64;
        let orders = if self.alike {
            libm::lgamma(count + 1.0) / count
        } else {
            0.0
        };
        self.law.terms(at)
            + if first_fall(at).is_some() {
                f64::NEG_INFINITY
            } else {
                orders
            }
    }

    fn has_constant(&self) -> bool {
        self.alike
    }

    fn support(&self) -> Support {
        match self.law.support() {
            Support::Interval(low, f64::INFINITY) => Support::Ordered(low),
            Support::Interval(..) => Support::Moving,
            other => other,
        }
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for _ in 0..ORDER_TRIES {
            self.law.draw(rng, out);
            if self.alike {
                out.sort_by(f64::total_cmp);
            }
            if out.is_sorted() || out.iter().any(|x| x.is_nan()) {
                return;
            }
        }
        out.fill(f64::NAN);
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.law.arrays(visit);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        self.law
            .fault(at)
            .or_else(|| Some((first_fall(at)?, "the values must increase".into())))
    }
}
