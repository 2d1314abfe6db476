//! The Ising model on a square lattice.

use mc_core::{LogDensity, StepError, Stream};
use mcmc::{Move, Proposal, Tempered};
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_SIDE: usize = 1 << 14;

/// Spins of ±1 on a square whose edges wrap round. It keeps its energy and magnetisation up to date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lattice {
    side: usize,
    spins: Vec<i8>,
    energy: i64,
    magnetisation: i64,
}

impl Lattice {
    /// `side` × `side` spins, all up.
    ///
    /// # Errors
    /// Unless `side` is from 2 to 16,384.
    pub fn aligned(side: usize) -> Result<Self, Error> {
        if !(2..=MAX_SIDE).contains(&side) {
            let message = format!("the side of a lattice must be from 2 to {MAX_SIDE}, not {side}");
            return Err(StepError::Invalid(message).into());
        }
        let sites = side * side;
        Ok(Self {
            side,
            spins: vec![1; sites],
            energy: -2 * sites as i64,
            magnetisation: sites as i64,
        })
    }

    /// The spins, row by row.
    pub fn spins(&self) -> &[i8] {
        &self.spins
    }

    /// E = -Σ sᵢ sⱼ over pairs of neighbours, in O(1).
    pub fn energy(&self) -> f64 {
        self.energy as f64
    }

    /// Σ sᵢ, in O(1).
    pub fn magnetisation(&self) -> f64 {
        self.magnetisation as f64
    }

    /// Turns over the spin at `row` and `column`, which wrap round, in O(1).
    pub fn flip(&mut self, row: usize, column: usize) {
        self.apply(self.plan(row % self.side, column % self.side));
    }

    #[inline]
    fn plan(&self, row: usize, column: usize) -> Flip {
        let side = self.side;
        let before = |i| if i == 0 { side - 1 } else { i - 1 };
        let after = |i| if i + 1 == side { 0 } else { i + 1 };
        let spin = |row: usize, column: usize| i64::from(self.spins[row * side + column]);
        let around = spin(before(row), column)
            + spin(after(row), column)
            + spin(row, before(column))
            + spin(row, after(column));
        Flip {
            site: row * side + column,
            cost: 2 * spin(row, column) * around,
        }
    }

    #[inline]
    fn apply(&mut self, Flip { site, cost }: Flip) {
        self.spins[site] *= -1;
        self.energy += cost;
        self.magnetisation += 2 * i64::from(self.spins[site]);
    }
}

/// The law π(s) ∝ exp(-β E(s)) of a [`Lattice`]. A large one orders above β = ln(1 + √2) / 2 ≈ 0.4407.
///
/// ```
/// use mc_core::{Recorder, Run, Settings, Start};
/// use models::{Flip, Ising, Lattice};
///
/// let (cold, start) = (Ising { beta: 1.0 }, Start::at(Lattice::aligned(8)?));
/// let recorder = Recorder::derived(["energy"], |s: &Lattice, row| row[0] = s.energy() / 64.0);
/// let kernel = mcmc::Metropolis::new(Flip::default());
/// let mut run = Run::new(&cold, kernel, start, recorder, Settings::new(1).thin(64))?;
/// run.finish()?;
/// assert!(run.into_draws()?.pooled("energy").unwrap().mean().unwrap() < -1.99);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ising {
    /// The coupling over the temperature. A chain refuses to start unless it is finite.
    pub beta: f64,
}

impl LogDensity<Lattice> for Ising {
    #[inline]
    fn log_density(&self, lattice: &Lattice) -> f64 {
        -self.beta * lattice.energy()
    }
}

/// Proposes to turn over one random spin, in O(1), on an [`Ising`] model or a tempered one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Flip {
    site: usize,
    /// The rise in energy.
    cost: i64,
}

impl Proposal<Ising> for Flip {
    type State = Lattice;

    fn start(&mut self, target: &Ising, lattice: &Lattice) -> Result<f64, StepError> {
        Ok(target.log_density(lattice))
    }

    #[inline]
    fn propose(&mut self, target: &Ising, lattice: &Lattice, _: f64, rng: &mut Stream) -> Move {
        *self = lattice.plan(rng.below(lattice.side), rng.below(lattice.side));
        Move {
            log_density: -target.beta * (lattice.energy + self.cost) as f64,
            log_correction: 0.0,
        }
    }

    #[inline]
    fn commit(&mut self, lattice: &mut Lattice) {
        lattice.apply(*self);
    }
}

fn heated(tempered: &Tempered<'_, Ising>) -> Ising {
    Ising {
        beta: tempered.beta * tempered.target.beta,
    }
}

impl Proposal<Tempered<'_, Ising>> for Flip {
    type State = Lattice;

    fn start(&mut self, target: &Tempered<'_, Ising>, lattice: &Lattice) -> Result<f64, StepError> {
        self.start(&heated(target), lattice)
    }

    fn propose(
        &mut self,
        target: &Tempered<'_, Ising>,
        lattice: &Lattice,
        current: f64,
        rng: &mut Stream,
    ) -> Move {
        self.propose(&heated(target), lattice, current, rng)
    }

    fn commit(&mut self, lattice: &mut Lattice) {
        lattice.apply(*self);
    }
}
