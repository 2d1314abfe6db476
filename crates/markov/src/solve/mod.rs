//! The one linear problem behind stationary laws, absorption and hitting times.
//!
//! Take a set of states that the chain is sure to leave, let Q be P within the set, and M = I - Q. Then
//! M x = b gives what is collected before leaving, and x M = b the visits to each state. GTH elimination
//! solves both with sums, products and quotients of positive numbers alone, so every entry is accurate
//! relative to its own size. It never reads the diagonal of P.

pub(crate) mod dense;
mod fronts;
mod krylov;
mod moves;
mod multilevel;
mod plan;
pub(crate) mod resolvent;
mod singly;
pub(crate) mod wide;

use std::cell::OnceCell;

use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};
use dense::Dense;
use fronts::Fronts;
use krylov::Iterative;
use moves::Moves;
use plan::{Ordering, Plan};
use singly::Budget;
use wide::Wide;

/// The largest error that an iterative answer may have, relative to its size.
const ITERATIVE_TOLERANCE: f64 = 1e-7;
/// Multiplications that an elimination may take before iteration is tried: about a second, and for each state a few
/// times what iteration costs, since elimination also keeps the digits of small entries.
const CHEAP_WORK: f64 = 4e10;
const CHEAP_WORK_A_STATE: f64 = 1e5;
/// The most multiplications and numbers of any elimination: about a minute, and 4 GB.
const MAX_WORK: f64 = 2e12;
const MAX_NUMBERS: f64 = 5e8;
/// Multiplications of a matrix product in a nanosecond.
const PRODUCT_SPEED: f64 = 20.0;
/// What a multiplication of wide numbers costs, in those of a matrix product.
const WIDE_COST: f64 = 50.0;
/// What nested dissection costs for each state, in multiplications, and the most by which it divides the work.
const DISSECTION_WORK_A_STATE: f64 = 5e5;
const DISSECTION_GAIN: f64 = 10.0;
/// Up to this many states, a plan costs more than it saves.
const TOO_SMALL_TO_PLAN: usize = 60;
/// Up to this many, a plan is quick to make however the states are joined.
const QUICK_TO_PLAN: usize = 20_000;
/// A chain that is this many times as large as it is broad is too long for sweeps alone.
const FAST_MIXING_LEVELS: usize = 30;
const OUTSIDE: u32 = u32::MAX;

/// A set of states that the chain is sure to leave, numbered from 0 in the order given.
pub(crate) struct System<'a> {
    chain: &'a TransitionMatrix,
    states: &'a [usize],
    places: &'a Places,
}

/// Each state's number in the present system. It is kept between systems, of which there may be millions.
pub(crate) struct Places {
    numbers: Vec<u32>,
    may_iterate: bool,
}

impl Places {
    pub(crate) fn new(chain: &TransitionMatrix) -> Self {
        Self {
            numbers: vec![OUTSIDE; chain.states()],
            may_iterate: true,
        }
    }

    /// Its solvers eliminate, or fail.
    pub(crate) fn without_iteration(self) -> Self {
        Self {
            may_iterate: false,
            ..self
        }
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
            .for_each(|(&state, place)| self.numbers[state] = place);
        let result = work(&Solver::new(System {
            chain,
            states,
            places: self,
        }));
        states
            .iter()
            .for_each(|&state| self.numbers[state] = OUTSIDE);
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
            .map(|(to, value)| (self.places.numbers[to], value));
        numbered
            .filter(move |&(to, _)| to != OUTSIDE && to as usize != from)
            .map(|(to, value)| (to as usize, value))
    }

    /// The probability of leaving the set.
    fn exit(&self, from: usize) -> f64 {
        self.chain
            .row(self.states[from])
            .filter(|&(to, _)| self.places.numbers[to] == OUTSIDE)
            .map(|(_, value)| value)
            .sum()
    }

    /// About how many moves there are, from a sample of the states.
    fn entries(&self) -> usize {
        let sample = self.states.iter().step_by(self.len() / 64 + 1);
        let seen: usize = sample
            .clone()
            .map(|&state| self.chain.row(state).count())
            .sum();
        seen * self.len() / sample.len().max(1)
    }

    fn written_out(&self) -> Moves {
        let states = 0..self.len();
        Moves::new(
            Sparse::from_rows(states.clone().map(|from| self.moves(from))),
            states.map(|from| self.exit(from)).collect(),
        )
    }

    fn dense(&self) -> Option<Factors> {
        let size = self.len();
        let mut values = vec![0.0; size * (size + 1)];
        for (row, &from) in values.chunks_exact_mut(size + 1).zip(self.states) {
            self.chain
                .row(from)
                .for_each(|(to, value)| row[size.min(self.places.numbers[to] as usize)] += value);
        }
        let dense = Dense::eliminate(values, size + 1, size);
        (!dense.lost_range()).then(|| Factors::Plain(Fronts::whole(dense)))
    }

    /// Absent unless it takes time and memory in proportion to the moves.
    fn singly(&self, entries: usize) -> Option<Factors> {
        let small = TOO_SMALL_TO_PLAN.pow(2);
        let budget = Budget {
            work: 20 * entries + TOO_SMALL_TO_PLAN * small,
            fill: entries + small,
        };
        singly::Factors::sparse(self, budget).map(Factors::Singly)
    }
}

enum Factors {
    Singly(singly::Factors),
    Plain(Fronts<f64>),
    Wide(Fronts<Wide>),
}

impl Factors {
    /// Absent, before any memory is spent, if the plan is past the limits.
    fn planned(moves: &Moves, plan: &Plan) -> Option<Self> {
        let affords = |time: f64, space: f64| {
            time * plan.work <= MAX_WORK && space * plan.numbers() <= MAX_NUMBERS
        };
        let plain = affords(1.0, 1.0).then(|| Fronts::<f64>::new(moves, plan))?;
        if !plain.lost_range() {
            return Some(Self::Plain(plain));
        }
        drop(plain);
        tracing::debug!("plain numbers lack the range");
        affords(WIDE_COST, 2.0).then(|| Self::Wide(Fronts::new(moves, plan)))
    }
}

/// Solves a [`System`] by elimination where that is cheap, else by iteration where its accuracy can be
/// proved, else by elimination at any affordable cost.
pub(crate) struct Solver<'a> {
    system: System<'a>,
    moves: OnceCell<Moves>,
    breadth: OnceCell<usize>,
    /// By minimum degree.
    plan: OnceCell<Option<Plan>>,
    iterative: Option<Iterative>,
    factors: OnceCell<Option<Factors>>,
}

/// An answer, and for an iterative one a bound on its error relative to its size: in the largest entry for
/// M x = b, and in the sum of entries for x M = b.
pub(crate) type Solution = (Vec<Wide>, Option<f64>);

impl<'a> Solver<'a> {
    fn new(system: System<'a>) -> Self {
        let entries = system.entries();
        let mut solver = Self {
            system,
            moves: OnceCell::new(),
            breadth: OnceCell::new(),
            plan: OnceCell::new(),
            iterative: None,
            factors: OnceCell::new(),
        };
        if let Some(factors) = solver.cheap_factors(entries) {
            solver.factors = Some(factors).into();
        } else if solver.system.places.may_iterate {
            // About a minute's worth, but enough for any chain that the method suits.
            let iterations = (4_000_000_000 / entries.max(1)).clamp(200, 1000);
            let may_mix_fast = solver.system.len() <= FAST_MIXING_LEVELS * solver.breadth();
            solver.iterative = Iterative::new(solver.moves(), iterations, may_mix_fast);
        }
        solver
    }

    fn moves(&self) -> &Moves {
        self.moves.get_or_init(|| self.system.written_out())
    }

    fn breadth(&self) -> usize {
        *self.breadth.get_or_init(|| self.moves().breadth())
    }

    fn plan(&self) -> Option<&Plan> {
        let make = || Plan::new(self.moves(), Ordering::MinimumDegree);
        self.plan.get_or_init(make).as_ref()
    }

    fn cheap_factors(&self, entries: usize) -> Option<Factors> {
        let system = &self.system;
        let size = system.len();
        if entries * 20 >= size * size
            && size <= TransitionMatrix::MAX_DENSE_STATES
            && let Some(factors) = system.dense()
        {
            return Some(factors);
        }
        // A path or a tree has two moves a state, and perhaps a third to stay.
        let is_thin = entries <= 3 * size && {
            let sample = (0..size).step_by(size / 64 + 1);
            sample.clone().flat_map(|from| system.moves(from)).count() <= 5 * sample.len() / 2
        };
        if (size <= TOO_SMALL_TO_PLAN || is_thin)
            && let Some(factors) = system.singly(entries)
        {
            return Some(factors);
        }
        let cheap = CHEAP_WORK + CHEAP_WORK_A_STATE * size as f64;
        if (size <= QUICK_TO_PLAN || (self.breadth() as f64).powi(3) <= cheap)
            && let Some(plan) = self.plan().filter(|plan| plan.work <= cheap)
        {
            return Factors::planned(self.moves(), plan);
        }
        // A plan takes every move to run both ways, so it sees fill in a chain without cycles, where there is none.
        (!is_thin && self.moves().is_one_way()).then(|| system.singly(entries))?
    }

    fn dear_factors(&self) -> Option<Factors> {
        let plan = self.plan()?;
        let size = self.system.len();
        let worth = DISSECTION_WORK_A_STATE * size as f64..DISSECTION_GAIN * MAX_WORK;
        let other = worth
            .contains(&plan.work)
            .then(|| Plan::new(self.moves(), Ordering::Dissection));
        let other = other.flatten().filter(|other| other.work < plan.work);
        Factors::planned(self.moves(), other.as_ref().unwrap_or(plan))
    }

    /// The x of M x = b, or if `left` of x M = b, for b ≥ 0.
    pub(crate) fn solve(&self, b: &[f64], left: bool) -> Result<Solution, Error> {
        if let (Some(iterative), None) = (&self.iterative, self.factors.get()) {
            let (x, error) = iterative.solve(self.moves(), b, left);
            if error <= ITERATIVE_TOLERANCE {
                return Ok((x.into_iter().map(Wide::new).collect(), Some(error)));
            }
        }
        let states = self.system.len();
        let mut x: Vec<Wide> = b.iter().map(|&b| Wide::new(b)).collect();
        match self.factors.get_or_init(|| self.dear_factors()) {
            Some(Factors::Singly(factors)) => factors.solve(&mut x, left),
            Some(Factors::Plain(fronts)) => fronts.solve_wide(&mut x, left),
            Some(Factors::Wide(fronts)) => fronts.solve(&mut x, left),
            None if self.system.places.may_iterate => return Err(Error::Unsolved { states }),
            None => return Err(Error::TooFull { states }),
        }
        Ok((x, None))
    }
}
