//! The one linear problem behind stationary laws, absorption and hitting times.
//!
//! Take a set of states that the chain is sure to leave, let Q be P within the set, and M = I - Q. Then
//! M x = b gives what is collected before leaving, and x M = b the visits to each state. GTH elimination
//! solves both with sums, products and quotients of positive numbers alone, so every entry is accurate
//! relative to its own size. It never reads the diagonal of P.

pub(crate) mod dense;
mod elimination;
mod krylov;
pub(crate) mod wide;

use std::cell::OnceCell;

use crate::{Error, TransitionMatrix};
use dense::Dense;
use elimination::{Budget, Factors};
use krylov::Iterative;
use wide::Wide;

/// The largest error that an iterative answer may have, relative to its size.
const ITERATIVE_TOLERANCE: f64 = 1e-7;
/// About a minute, and 3 GB.
const FULL_BUDGET: Budget = Budget {
    work: 10_000_000_000,
    fill: 60_000_000,
};
/// Up to this many states, even a full elimination takes under a second.
const SURELY_AFFORDABLE: usize = 3000;
const OUTSIDE: u32 = u32::MAX;

/// A set of states that the chain is sure to leave, numbered from 0 in the order given.
pub(crate) struct System<'a> {
    chain: &'a TransitionMatrix,
    states: &'a [usize],
    places: &'a Places,
}

/// Each state's number in the present system. It is kept between systems, of which there may be millions.
pub(crate) struct Places(Vec<u32>);

impl Places {
    pub(crate) fn new(chain: &TransitionMatrix) -> Self {
        Self(vec![OUTSIDE; chain.states()])
    }

    /// Calls `work` with a solver for `states`.
    pub(crate) fn with_solver<R>(
        &mut self,
        chain: &TransitionMatrix,
        states: &[usize],
        work: impl FnOnce(&Solver<'_>) -> R,
    ) -> R {
        states
            .iter()
            .zip(0..)
            .for_each(|(&state, place)| self.0[state] = place);
        let result = work(&Solver::new(System {
            chain,
            states,
            places: self,
        }));
        states.iter().for_each(|&state| self.0[state] = OUTSIDE);
        result
    }
}

impl System<'_> {
    fn len(&self) -> usize {
        self.states.len()
    }

    /// The moves to other states of the set.
    #[inline]
    fn moves(&self, from: usize) -> impl Iterator<Item = (usize, f64)> {
        let numbered = self
            .chain
            .row(self.states[from])
            .map(|(to, value)| (self.places.0[to], value));
        numbered
            .filter(move |&(to, _)| to != OUTSIDE && to as usize != from)
            .map(|(to, value)| (to as usize, value))
    }

    /// The probability of leaving the set.
    fn exit(&self, from: usize) -> f64 {
        self.chain
            .row(self.states[from])
            .filter(|&(to, _)| self.places.0[to] == OUTSIDE)
            .map(|(_, value)| value)
            .sum()
    }

    fn dense(&self) -> Option<Factors> {
        let size = self.len();
        let mut values = vec![0.0; size * (size + 1)];
        for (row, &from) in values.chunks_exact_mut(size + 1).zip(self.states) {
            self.chain
                .row(from)
                .for_each(|(to, value)| row[size.min(self.places.0[to] as usize)] += value);
        }
        let dense = Dense::eliminate(values, size + 1, size);
        (!dense.lost_range()).then(|| Factors::dense(dense))
    }
}

/// Solves a [`System`] by elimination where that is cheap, else by iteration where its accuracy can be
/// proved, else by elimination at any affordable cost.
pub(crate) struct Solver<'a> {
    system: System<'a>,
    cheap: Option<Factors>,
    iterative: Option<Iterative>,
    dear: OnceCell<Option<Factors>>,
}

/// An answer, and for an iterative one a bound on its error relative to its size: in the largest entry for
/// M x = b, and in the sum of entries for x M = b.
pub(crate) type Solution = (Vec<Wide>, Option<f64>);

impl<'a> Solver<'a> {
    fn new(system: System<'a>) -> Self {
        let size = system.len();
        let sample = system.states.iter().step_by(size / 64 + 1);
        let entries = sample
            .clone()
            .map(|&state| system.chain.row(state).count())
            .sum::<usize>()
            * size
            / sample.len().max(1);
        let cheap = match size {
            _ if entries * 20 >= size * size && size <= TransitionMatrix::MAX_DENSE_STATES => {
                system.dense()
            }
            ..=SURELY_AFFORDABLE => None,
            _ => Factors::sparse(
                &system,
                Budget {
                    work: 10 * entries + 300_000_000.min(2000 * size),
                    fill: entries / 2 + 5_000_000.min(40 * size),
                },
            ),
        };
        let iterations = (2_000_000_000 / entries.max(1)).clamp(50, 1000);
        let iterative = (cheap.is_none() && size > SURELY_AFFORDABLE)
            .then(|| Iterative::new(&system, iterations))
            .flatten();
        Self {
            system,
            cheap,
            iterative,
            dear: OnceCell::new(),
        }
    }

    /// The x of M x = b, or if `left` of x M = b, for b ≥ 0.
    pub(crate) fn solve(&self, b: &[f64], left: bool) -> Result<Solution, Error> {
        if let (Some(iterative), None) = (&self.iterative, self.dear.get()) {
            let (x, error) = iterative.solve(&ndarray::aview1(b).to_owned(), left);
            let size = if left {
                x.sum()
            } else {
                x.fold(0.0, |most: f64, &x| most.max(x))
            };
            if error <= ITERATIVE_TOLERANCE * size {
                return Ok((
                    x.into_iter().map(Wide::new).collect(),
                    Some(if error > 0.0 { error / size } else { 0.0 }),
                ));
            }
        }
        let factors = self.cheap.as_ref().or_else(|| {
            self.dear
                .get_or_init(|| Factors::sparse(&self.system, FULL_BUDGET))
                .as_ref()
        });
        let mut x: Vec<Wide> = b.iter().map(|&b| Wide::new(b)).collect();
        factors
            .ok_or(Error::Unsolved {
                states: self.system.len(),
            })?
            .solve(&mut x, left);
        Ok((x, None))
    }
}
