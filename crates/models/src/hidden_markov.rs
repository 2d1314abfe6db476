//! A hidden Markov model, whose observations are not independent rows.
//!
//! By Fisher's identity the gradient is still a sum over times, of terms averaged over the hidden states given all the
//! data. A window of times needs only its surroundings for that: the chain forgets, so with a buffer on each side the
//! error falls geometrically with the buffer's length (Ma, Foti and Fox 2017). Each buffer grows until that error is too
//! small to matter.

use std::ops::Range;

use langevin::Potential;
use mc_core::{Moments, StepError, with_scratch};
use mcmc::{Constraint, Model, Parameters, Rows};

use crate::Error;

const MAX_STATES: usize = 1000;
/// About how far the buffers' error may move the posterior, in sds. An error of ε at each of n times moves it by ε √n.
const BUFFER_SHIFT: f64 = 0.01;
/// Its multiples, modulo 1, spread evenly and follow no pattern that states could share.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// yₜ ~ N(`mean[zₜ]`, `sd[zₜ]`²), where the hidden z is a Markov chain that starts uniformly.
///
/// A row is the window that starts at one time. Each time's term is divided by the number of windows that hold it, so
/// rows drawn uniformly weight every time by its inclusion probability. Passes over all rows use the exact
/// forward-backward recursions instead.
///
/// The priors are normal on the means with ten times the data's sd, log-normal with sd 2 about the data's sd on the sds,
/// and uniform on each row of transitions.
#[derive(Clone, Debug)]
pub struct HiddenMarkov {
    observations: Vec<f64>,
    states: usize,
    window: usize,
    buffer: usize,
    centre: f64,
    spread: f64,
}

impl HiddenMarkov {
    /// The model over the ascending `mean`, the positive `sd`, and the simplexes `from1`, `from2`, ... of transitions.
    ///
    /// `buffer` is the least length of a buffer, and may be 0. Each goes on until the hidden state at its far end has no
    /// say in the window, at the values and the observations at hand.
    ///
    /// # Errors
    /// If there are fewer than 2 or more than 1000 states, the window does not fit, or the observations are not finite or
    /// all the same.
    pub fn new(
        observations: Vec<f64>,
        states: usize,
        window: usize,
        buffer: usize,
    ) -> Result<Model<'static, Rows<Self>>, Error> {
        let refuse = |cause: &str| Err(StepError::Invalid(cause.into()).into());
        if !(2..=MAX_STATES).contains(&states) || !(1..=observations.len()).contains(&window) {
            return refuse(
                "there must be 2 to 1000 states, and a window of 1 to as many times as there are observations",
            );
        }
        let moments: Moments = observations.iter().copied().collect();
        let varied = moments
            .variance()
            .ok()
            .filter(|variance| variance.value > 0.0);
        let (Ok(mean), Some(variance)) = (moments.mean(), varied) else {
            return refuse("there must be three observations or more, finite and not all the same");
        };
        let mut parameters = Parameters::new();
        parameters.vector("mean", states, Constraint::Ordered);
        parameters.vector("sd", states, Constraint::Positive);
        (1..=states).for_each(|from| {
            _ = parameters.vector(format!("from{from}"), states, Constraint::Simplex)
        });
        Ok(Model::from_potential(
            parameters,
            Self {
                observations,
                states,
                window,
                buffer,
                centre: mean.value,
                spread: variance.value.sqrt(),
            },
        )?)
    }

    /// Rough constrained values, in the data's units, from which to search for the mode.
    pub fn guess(&self) -> Vec<f64> {
        let k = self.states as f64;
        let mean = |j: usize| self.centre + self.spread * (3.0 * (j as f64 + 0.5) / k - 1.5);
        let mut values: Vec<f64> = (0..self.states).map(mean).collect();
        values.resize(2 * self.states, self.spread / k.sqrt());
        for from in 0..self.states {
            values.extend((0..self.states).map(|to| 0.5 / k + 0.5 * f64::from(to == from)));
        }
        values
    }

    /// As [`Potential::add_row`], but with buffers of exactly `buffer` times, however wrong that leaves the gradient.
    /// It serves to study that error.
    ///
    /// # Panics
    /// If there is no such row, or a slice is not as long as the constrained values.
    pub fn add_window(
        &self,
        values: &[f64],
        row: usize,
        buffer: usize,
        weight: f64,
        gradient: &mut [f64],
    ) {
        self.add_buffered(values, row, [buffer; 2], weight, gradient);
    }

    fn add_buffered(
        &self,
        values: &[f64],
        row: usize,
        [before, after]: [usize; 2],
        weight: f64,
        gradient: &mut [f64],
    ) {
        let end = row + self.window;
        // The move into the window's first time needs the time before it, even without a buffer.
        let seen = row.saturating_sub(before.max(1))
            ..self.observations.len().min(end.saturating_add(after));
        let windows_holding =
            |time: usize| time.min(self.rows() - 1) + 1 - (time + 1).saturating_sub(self.window);
        self.smooth(
            values,
            seen,
            row..end,
            |time| weight / windows_holding(time) as f64,
            gradient,
        );
    }

    /// How many of `times` it takes to forget the hidden state. Two different messages are passed along them, by the
    /// transitions at `place(from, to)`, until they are in proportion: Hilbert's projective distance has then vanished.
    fn memory(
        &self,
        values: &[f64],
        times: impl Iterator<Item = usize>,
        place: impl Fn(usize, usize) -> usize,
    ) -> usize {
        let k = self.states;
        let (means, sds, moves) = (&values[..k], &values[k..2 * k], &values[2 * k..]);
        let tolerance = BUFFER_SHIFT / (self.observations.len() as f64).sqrt();
        with_scratch(4 * k, |scratch| {
            let (first, rest) = scratch.split_at_mut(k);
            let (second, rest) = rest.split_at_mut(k);
            let (densities, weighted) = rest.split_at_mut(k);
            for j in 0..k {
                first[j] = ((j + 1) as f64 * GOLDEN_RATIO).fract();
                second[j] = 1.0 - first[j];
            }
            let remembers = |&time: &usize| {
                self.relative_densities(time, means, sds, densities);
                for message in [&mut *first, &mut *second] {
                    let total: f64 = (0..k).map(|j| message[j] * densities[j]).sum();
                    (0..k).for_each(|j| weighted[j] = message[j] * densities[j] / total);
                    (0..k).for_each(|to| {
                        message[to] = (0..k)
                            .map(|from| weighted[from] * moves[place(from, to)])
                            .sum()
                    });
                }
                let ratios = || (0..k).map(|j| first[j] / second[j]);
                ratios().fold(0.0, f64::max)
                    > (1.0 + tolerance) * ratios().fold(f64::INFINITY, f64::min)
            };
            times.take_while(remembers).count() + 1
        })
    }

    /// Writes each state's density of the observation at `time`, over a common factor whose logarithm it returns.
    #[inline]
    fn relative_densities(&self, time: usize, means: &[f64], sds: &[f64], out: &mut [f64]) -> f64 {
        for (j, out) in out.iter_mut().enumerate() {
            *out = -0.5 * ((self.observations[time] - means[j]) / sds[j]).powi(2);
        }
        let top = out.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for (out, sd) in out.iter_mut().zip(sds) {
            *out = (*out - top).exp() / sd;
        }
        top
    }

    /// Runs forward and backward over `seen`. For each of `times`, adds `weight(t)` times its gradient. Returns minus the log
    /// probability of those observations given the earlier ones seen.
    fn smooth(
        &self,
        values: &[f64],
        seen: Range<usize>,
        times: Range<usize>,
        weight: impl Fn(usize) -> f64,
        gradient: &mut [f64],
    ) -> f64 {
        let k = self.states;
        let (means, sds, moves) = (&values[..k], &values[k..2 * k], &values[2 * k..]);
        with_scratch((2 * seen.len() + 2) * k, |scratch| {
            // At each time: the filtered law, and each state's density over that of the observation given the past.
            let (filtered, rest) = scratch.split_at_mut(seen.len() * k);
            let (ratios, rest) = rest.split_at_mut(seen.len() * k);
            let (mut future, mut earlier) = rest.split_at_mut(k);
            let mut value = 0.0;
            for (index, time) in seen.clone().enumerate() {
                let (past, now) = filtered.split_at_mut(index * k);
                let (now, ratios) = (&mut now[..k], &mut ratios[index * k..][..k]);
                let top = self.relative_densities(time, means, sds, ratios);
                for j in 0..k {
                    let ahead = if index == 0 {
                        1.0 / k as f64
                    } else {
                        (0..k)
                            .map(|i| past[(index - 1) * k + i] * moves[i * k + j])
                            .sum()
                    };
                    now[j] = ahead * ratios[j];
                }
                let total: f64 = now.iter().sum();
                now.iter_mut()
                    .chain(ratios)
                    .for_each(|share| *share /= total);
                value -= if times.contains(&time) {
                    top + total.ln()
                } else {
                    0.0
                };
            }
            future.fill(1.0);
            for time in (times.start..seen.end).rev() {
                let (index, weight) = (
                    time - seen.start,
                    if time < times.end { weight(time) } else { 0.0 },
                );
                earlier.fill(0.0);
                for j in 0..k {
                    let (z, share) = (
                        (self.observations[time] - means[j]) / sds[j],
                        weight * filtered[index * k + j] * future[j],
                    );
                    gradient[j] -= share * z / sds[j];
                    gradient[k + j] -= share * (z * z - 1.0) / sds[j];
                    let onward = ratios[index * k + j] * future[j];
                    for i in (0..k).filter(|_| index > 0) {
                        gradient[(2 + i) * k + j] -=
                            weight * filtered[(index - 1) * k + i] * onward;
                        earlier[i] += moves[i * k + j] * onward;
                    }
                }
                std::mem::swap(&mut future, &mut earlier);
            }
            value
        })
    }
}

impl Potential for HiddenMarkov {
    fn dimension(&self) -> usize {
        self.states * (self.states + 2)
    }

    fn rows(&self) -> usize {
        self.observations.len() - self.window + 1
    }

    fn add_prior(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        let term = |j: usize| {
            let (sd, wide) = (values[self.states + j], 10.0 * self.spread);
            let (z, log_ratio) = ((values[j] - self.centre) / wide, (sd / self.spread).ln());
            gradient[j] += z / wide;
            gradient[self.states + j] += (1.0 + log_ratio / 4.0) / sd;
            0.5 * z * z + log_ratio + log_ratio * log_ratio / 8.0
        };
        (0..self.states).map(term).sum()
    }

    fn add_row(&self, values: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        let k = self.states;
        let later = row + self.window - 1..self.observations.len();
        let before = 1 + self.memory(values, (0..row).rev(), |to, from| from * k + to);
        let after = self.memory(values, later, |from, to| from * k + to);
        let buffers = [before, after].map(|needed| needed.max(self.buffer));
        self.add_buffered(values, row, buffers, weight, gradient);
        f64::NAN
    }

    fn ranges_are_separate(&self) -> bool {
        false
    }

    /// The exact terms of the times at which these windows start; the last window stands for all that remain.
    fn add_range(&self, values: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        let all = self.observations.len();
        let time = |row: usize| if row == self.rows() { all } else { row };
        self.smooth(
            values,
            0..all,
            time(rows.start)..time(rows.end),
            |_| 1.0,
            gradient,
        )
    }
}
