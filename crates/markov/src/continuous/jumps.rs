//! Paths in continuous time, jump by jump (Gillespie, 1977).

use mc_core::{AliasTable, Stream};

use super::Generator;
use crate::Error;

/// A generator that is ready to make each jump in constant time, however stiff its rates.
#[derive(Clone, Debug)]
pub struct Simulator {
    /// Absent for an absorbing state.
    exits: Vec<Option<Exit>>,
}

#[derive(Clone, Debug)]
struct Exit {
    rate: f64,
    targets: Vec<usize>,
    table: AliasTable,
}

impl Generator {
    /// Prepares for simulation, in time linear in the rates.
    ///
    /// ```
    /// let decay = markov::Generator::from_rates(3, [(0, 1, 5.0), (1, 2, 0.1)])?;
    /// let mut rng = mc_core::Stream::new(1, 0);
    /// let path: Vec<_> = decay.simulator().jumps(0, &mut rng)?.take_while(|&(time, _)| time < 1e3).collect();
    /// assert!(matches!(path[..], [(first, 1), (second, 2)] if first < second));
    /// # Ok::<(), markov::Error>(())
    /// ```
    pub fn simulator(&self) -> Simulator {
        let exit = |from: usize| {
            let (targets, rates): (Vec<_>, Vec<_>) = self.rates(from).unzip();
            let table = AliasTable::new(&rates).ok()?;
            Some(Exit {
                rate: rates.iter().sum(),
                targets,
                table,
            })
        };
        Simulator {
            exits: (0..self.states()).map(exit).collect(),
        }
    }
}

impl Simulator {
    /// The time of each jump from `start`, and the state that it leads to. They end only at an absorbing state.
    ///
    /// # Errors
    /// If `start` does not exist.
    pub fn jumps(
        &self,
        start: usize,
        rng: &mut Stream,
    ) -> Result<impl Iterator<Item = (f64, usize)>, Error> {
        let states = self.exits.len();
        if start >= states {
            return Err(Error::NoState {
                state: start,
                states,
            });
        }
        let mut state = start;
        let mut time = 0.0;
        Ok(std::iter::from_fn(move || {
            let exit = self.exits[state].as_ref()?;
            time += rng.exponential() / exit.rate;
            state = exit.targets[exit.table.draw(rng)];
            Some((time, state))
        }))
    }
}
