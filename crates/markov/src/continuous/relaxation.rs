//! How fast a chain in continuous time nears its limit.

use serde::{Deserialize, Serialize};

use super::{Generator, squaring};
use crate::eigen::Complex;
use crate::spectrum::{GAP_TOLERANCE, gap_of};
use crate::{Error, TransitionMatrix};

/// The relative error beyond which the gap is sought again over a longer time.
const AIM: f64 = 1e-7;
/// In about nanoseconds: the most that one such attempt may take, as nobody may have asked for the figure.
const MAX_WORK: f64 = 3e9;
/// Each attempt reaches about 13 digits further, and squaring holds 30.
const ATTEMPTS: usize = 2;

/// The slowest decay in exp(tQ).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relaxation {
    /// The spectral gap: the least of -Re λ over the eigenvalues λ of Q other than 0.
    pub gap: f64,
    /// 1 / `gap`: late on, the time in which the distance to the limit shrinks by a factor of e.
    pub time: f64,
    /// An estimate of the error of either, as a share of it. It is under 1e-3.
    pub relative_error: f64,
}

/// A rate of decay, and how far round-off may have moved it.
#[derive(Clone, Copy)]
struct Decay {
    rate: f64,
    doubt: f64,
}

impl Decay {
    fn is_within(self, share: f64) -> bool {
        self.doubt < share * self.rate
    }
}

impl Generator {
    /// The spectral gap and the relaxation time. With several recurrent classes, they tell how fast each start nears its own
    /// limit. Absent if no state is ever left.
    ///
    /// Round-off moves an eigenvalue by about 1e-15 of the fastest rate. Where that hides the gap, it is taken from the
    /// eigenvalues of exp(tQ), for a time t in which the fast modes have died away.
    ///
    /// ```
    /// let machine = markov::Generator::from_rates(2, [(0, 1, 0.01), (1, 0, 0.24)])?;
    /// assert!((machine.relaxation()?.unwrap().time - 4.0).abs() < 1e-13);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`TransitionMatrix::spectrum`].
    pub fn relaxation(&self) -> Result<Option<Relaxation>, Error> {
        let Some(mut found) = slowest(&self.chain, |shift| -shift.re)? else {
            return Ok(None);
        };
        for _ in 0..ATTEMPTS {
            let steps = (found.rate.max(0.0) + found.doubt).recip();
            if found.is_within(AIM) || squaring::work(&self.chain, steps) > MAX_WORK {
                break;
            }
            match self.slowest_over(steps) {
                Some(again) if again.doubt < found.doubt => found = again,
                _ => break,
            }
        }
        if !found.is_within(GAP_TOLERANCE) {
            return Err(Error::IllConditioned("the spectrum"));
        }
        let gap = found.rate * self.clock;
        Ok(Some(Relaxation {
            gap,
            time: gap.recip(),
            relative_error: found.doubt / found.rate + f64::EPSILON,
        }))
    }

    /// The slowest decay in a step, from the matrix of so many `steps` on average.
    fn slowest_over(&self, steps: f64) -> Option<Decay> {
        let (matrix, error) = squaring::matrix(&self.chain, steps);
        let Decay { rate, doubt } =
            slowest(&TransitionMatrix::new(matrix).ok()?, gap_of).ok()??;
        Some(Decay {
            rate: -(-rate).ln_1p() / steps,
            doubt: (doubt + error) / (1.0 - rate).max(0.0) / steps,
        })
    }
}

/// The least that `rate_of` gives for an eigenvalue of P - I, but for the 0 of each recurrent class.
fn slowest(chain: &TransitionMatrix, rate_of: fn(Complex) -> f64) -> Result<Option<Decay>, Error> {
    let mut decays = Vec::new();
    for class in chain.small_classes()? {
        if class.recurrent && class.states.len() == 1 {
            continue;
        }
        let roots = Vec::from_iter(class.recurrent.then_some(Complex::from(1.0)));
        let (shifts, doubt) = chain
            .shifts(&class, &roots, rate_of)
            .ok_or(Error::IllConditioned("the spectrum"))?;
        let rate = shifts.into_iter().map(rate_of).reduce(f64::min);
        decays.extend(rate.map(|rate| Decay { rate, doubt }));
    }
    let least = decays.iter().map(|decay| decay.rate).reduce(f64::min);
    Ok(least.map(|rate| {
        // A faster class matters as far as its doubt reaches below this rate.
        let reaches = decays.iter().map(|it| it.doubt - (it.rate - rate));
        Decay {
            rate,
            doubt: reaches.fold(0.0, f64::max),
        }
    }))
}
