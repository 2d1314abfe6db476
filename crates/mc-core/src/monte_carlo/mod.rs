//! Expectations and integrals from independent draws, in parallel and reproducibly.

mod controls;
mod integrate;
mod jumps;
mod map;
mod sobol;
mod vegas;

use std::fmt::Debug;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Caution, Estimate, EstimateError, Moments, Stream};
pub use integrate::Points;
pub use sobol::Sobol;
pub use vegas::Vegas;

/// The work is cut into this many parts, each with its own stream, whatever the number of threads.
pub(crate) const LANES: usize = 32;
/// Draws that a lane makes at a time.
const CHUNK: usize = 256;
/// The draws from which a run for a given error first judges its variance.
const FIRST_LOOK: u64 = 4096;

/// How much to draw, and from which seed. Its methods are the estimators.
///
/// ```
/// use mc_core::MonteCarlo;
///
/// let run = MonteCarlo::new(1).until_relative(1e-3);
/// let estimate = run.expectation(|rng| rng.normal(), |z| z.cos())?;
/// println!("{estimate}");
/// assert!((estimate.value - (-0.5_f64).exp()).abs() < 4.0 * estimate.standard_error);
/// # Ok::<(), mc_core::EstimateError>(())
/// ```
///
/// The result has the same bits on any number of threads, of which up to 32 are used. Every estimator fails
/// with [`EstimateError::NotFiniteAt`], which shows the point, if a value is NaN or infinite; and with
/// [`EstimateError::NoVariation`] if all values are the same, as for an event that was never seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MonteCarlo {
    pub(crate) seed: u64,
    draws: Option<u64>,
    absolute: Option<f64>,
    relative: Option<f64>,
    points: Points,
}

impl MonteCarlo {
    /// 100,000 draws from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            draws: None,
            absolute: None,
            relative: None,
            points: Points::default(),
        }
    }

    /// Makes this many draws; or, when an error is asked for, at most this many instead of 100 million.
    /// Stratified and Sobol points start anew at each doubling, so on the way they evaluate up to thrice as many.
    /// Their search for jumps takes about √n more for each coordinate.
    pub fn draws(self, draws: u64) -> Self {
        Self {
            draws: Some(draws),
            ..self
        }
    }

    /// Draws until the standard error is at most `error`.
    pub fn until_absolute(self, error: f64) -> Self {
        Self {
            absolute: Some(error),
            ..self
        }
    }

    /// Draws until the standard error is at most `share` of the value. Given both kinds, either will do.
    pub fn until_relative(self, share: f64) -> Self {
        Self {
            relative: Some(share),
            ..self
        }
    }

    /// Sets how the points of an integral are placed.
    pub fn points(self, points: Points) -> Self {
        Self { points, ..self }
    }

    /// E f(X), for the X that `draw` makes.
    ///
    /// # Errors
    /// See [`MonteCarlo`].
    pub fn expectation<X: Debug>(
        &self,
        draw: impl Fn(&mut Stream) -> X + Sync,
        f: impl Fn(&X) -> f64 + Sync,
    ) -> Result<Estimate, EstimateError> {
        Ok(self.expectations(1, draw, |x, out| out[0] = f(x))?[0])
    }

    /// The same for a function that writes `outputs` numbers, which start at 0. An error asked for must be
    /// met by each.
    ///
    /// # Errors
    /// See [`MonteCarlo`].
    pub fn expectations<X: Debug>(
        &self,
        outputs: usize,
        draw: impl Fn(&mut Stream) -> X + Sync,
        f: impl Fn(&X, &mut [f64]) + Sync,
    ) -> Result<Vec<Estimate>, EstimateError> {
        self.require_random_points()?;
        let mut lanes = self.lanes(|| vec![Moments::new(); outputs]);
        self.grow(1.2, |more, _| {
            advance(&mut lanes, more, |rng, moments, count| {
                in_chunks(count, moments, |values| {
                    values.chunks_exact_mut(outputs).try_for_each(|out| {
                        let x = draw(rng);
                        f(&x, out);
                        require_finite(out, &x)
                    })
                })
            })?;
            (0..outputs)
                .map(|k| pooled(lanes.iter().map(|lane| &lane.1[k])).mean())
                .collect()
        })
    }

    pub(crate) fn require_random_points(&self) -> Result<(), EstimateError> {
        if self.points == Points::Random {
            return Ok(());
        }
        Err(EstimateError::Invalid("only `integrate` can place its points; write the expectation as an integral over the unit cube".into()))
    }

    /// The same run, with `most` as the default limit on the draws for a given error.
    pub(crate) fn limited_to(self, most: u64) -> Self {
        match (self.draws, self.absolute.or(self.relative)) {
            (None, Some(_)) => self.draws(most),
            _ => self,
        }
    }

    fn most_draws(&self) -> u64 {
        let for_an_error = self.absolute.or(self.relative).is_some();
        self.draws
            .unwrap_or(if for_an_error { 100_000_000 } else { 100_000 })
    }

    /// A stream and a state for each part of the work.
    pub(crate) fn lanes<A>(&self, fresh: impl Fn() -> A) -> Vec<(Stream, A)> {
        Stream::all(self.seed)
            .take(LANES)
            .map(|rng| (rng, fresh()))
            .collect()
    }

    /// Calls `estimate(more, total)` with ever more draws, growing at least by `least_growth`, until its
    /// estimates are as precise as asked or the draws run out.
    pub(crate) fn grow(
        &self,
        least_growth: f64,
        mut estimate: impl FnMut(u64, u64) -> Result<Vec<Estimate>, EstimateError>,
    ) -> Result<Vec<Estimate>, EstimateError> {
        let errors = [self.absolute, self.relative];
        if errors
            .iter()
            .flatten()
            .any(|error| !(*error > 0.0 && error.is_finite()))
        {
            return Err(EstimateError::Invalid(
                "the error wanted must be positive and finite".into(),
            ));
        }
        let most = self.most_draws();
        if errors == [None, None] {
            return estimate(most, most);
        }
        let shortfall = |found: &Estimate| {
            let wanted = self
                .absolute
                .unwrap_or(0.0)
                .max(self.relative.unwrap_or(0.0) * found.value.abs());
            if found.standard_error <= wanted {
                0.0
            } else {
                (found.standard_error / wanted).powi(2)
            }
        };
        let (mut done, mut total) = (0, FIRST_LOOK.min(most));
        loop {
            let mut outcome = estimate(total - done, total);
            let growth = match &outcome {
                // A small error that rests on a few draws is no reason to stop.
                Ok(found) => found
                    .iter()
                    .map(|found| {
                        shortfall(found).max(if found.caution.is_some() { 4.0 } else { 0.0 })
                    })
                    .fold(0.0, f64::max),
                Err(EstimateError::NoVariation { .. }) => f64::INFINITY,
                Err(_) => return outcome,
            };
            if growth == 0.0 || total == most {
                for found in outcome
                    .iter_mut()
                    .flatten()
                    .filter(|found| shortfall(found) > 0.0)
                {
                    found.caution.get_or_insert(Caution::NotReached);
                }
                return outcome;
            }
            // Placed points gain faster than the rule for random ones foresees.
            let growth = if least_growth >= 2.0 {
                least_growth
            } else {
                (1.05 * growth).clamp(least_growth, 16.0)
            };
            (done, total) = (total, ((total as f64 * growth) as u64).min(most));
        }
    }
}

/// Shares `draws` among the lanes and calls `work(rng, state, count)` on each. Of several errors, the first
/// lane's is returned.
pub(crate) fn advance<A: Send>(
    lanes: &mut [(Stream, A)],
    draws: u64,
    work: impl Fn(&mut Stream, &mut A, u64) -> Result<(), EstimateError> + Sync,
) -> Result<(), EstimateError> {
    let parts = lanes.len() as u64;
    let run = |(index, (rng, state)): (usize, &mut (Stream, A))| {
        work(
            rng,
            state,
            draws / parts + u64::from((index as u64) < draws % parts),
        )
        .err()
    };
    lanes
        .par_iter_mut()
        .enumerate()
        .find_map_first(run)
        .map_or(Ok(()), Err)
}

/// Adds `count` draws to `moments`, one for each output. `fill` writes some draws' outputs, draw by draw.
fn in_chunks(
    count: u64,
    moments: &mut [Moments],
    mut fill: impl FnMut(&mut [f64]) -> Result<(), EstimateError>,
) -> Result<(), EstimateError> {
    let outputs = moments.len();
    let (mut values, mut column) = (vec![0.0; CHUNK.min(count as usize) * outputs], Vec::new());
    for first in (0..count).step_by(CHUNK).filter(|_| outputs > 0) {
        let values = &mut values[..CHUNK.min((count - first) as usize) * outputs];
        values.fill(0.0);
        fill(values)?;
        if let [only] = moments {
            only.merge(&Moments::of(values));
            continue;
        }
        for (k, moments) in moments.iter_mut().enumerate() {
            column.clear();
            column.extend(values[k..].iter().step_by(outputs));
            moments.merge(&Moments::of(&column));
        }
    }
    Ok(())
}

pub(crate) fn pooled<'a>(parts: impl Iterator<Item = &'a Moments>) -> Moments {
    parts.fold(Moments::new(), |mut all, part| {
        all.merge(part);
        all
    })
}

#[inline]
pub(crate) fn require_finite(
    values: &[f64],
    point: &(impl Debug + ?Sized),
) -> Result<(), EstimateError> {
    match values.iter().find(|value| !value.is_finite()) {
        Some(&value) => Err(EstimateError::NotFiniteAt {
            value,
            point: format!("{point:?}"),
        }),
        None => Ok(()),
    }
}
