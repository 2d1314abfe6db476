//! Matrices as they are published: rounded to a few digits, and often in percent.

use crate::{Error, ProbabilityError};

/// How far rounding may take a row's sum, as a share of 1 or of 100.
const ROUNDING: f64 = 0.002;
pub(crate) const ROUND_OFF: f64 = 1e-9;

/// How the rows of a written matrix miss a sum of 1. Once they pass,
/// [`from_weights`](crate::TransitionMatrix::from_weights) rescales them.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Rounding {
    /// Whether the rows sum to 100.
    pub percent: bool,
    /// The row that misses most, counted from 0, and its sum, if that is more than round-off.
    pub worst: Option<(usize, f64)>,
}

impl Rounding {
    /// Accepts row `sums` that are all within 0.2% of 1, or all within 0.2% of 100.
    ///
    /// ```
    /// assert!(markov::Rounding::of(&[100.0, 99.8])?.percent);
    /// assert!(markov::Rounding::of(&[1.0, 0.997]).is_err());
    /// assert!(markov::Rounding::of(&[1.0, 100.0]).is_err());
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Row`] for the first row that misses the total to which most rows are nearer.
    pub fn of(sums: &[f64]) -> Result<Self, Error> {
        let percent = 2 * sums.iter().filter(|&&sum| sum > 10.0).count() > sums.len();
        let miss = |row: usize| (sums[row] / if percent { 100.0 } else { 1.0 } - 1.0).abs();
        let rows = 0..sums.len();
        if let Some(row) = rows
            .clone()
            .find(|&row| miss(row).is_nan() || miss(row) > ROUNDING + ROUND_OFF)
        {
            let fault = ProbabilityError::Sum(sums[row]);
            return Err(Error::Row {
                row: row + 1,
                fault,
            });
        }
        let worst = rows.max_by(|&a, &b| miss(a).total_cmp(&miss(b)));
        let worst = worst
            .filter(|&row| miss(row) > ROUND_OFF)
            .map(|row| (row, sums[row]));
        Ok(Self { percent, worst })
    }

    /// Accepts the rows of a generator, given as (from, to, rate), if each diagonal entry is within 0.2% of minus the sum
    /// of the rest. [`Generator::from_rates`](crate::Generator::from_rates) then mends the diagonal.
    ///
    /// # Errors
    /// [`Error::Unbalanced`] for the first row that is further off, or [`Error::NoState`].
    pub fn of_generator(
        states: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        let worst = worst_balance(states, entries, ROUNDING + ROUND_OFF)?;
        Ok(Self {
            percent: false,
            worst,
        })
    }

    /// Whether `sums` miss 1 or 100 by under 5%, and by no more than `others` do, so that a coarsely
    /// rounded matrix may be written the other way round.
    pub fn is_as_near(sums: &[f64], others: &[f64]) -> bool {
        let miss = |sum: &f64| (sum - 1.0).abs().min((sum / 100.0 - 1.0).abs());
        let worst = |sums: &[f64]| sums.iter().map(miss).fold(0.0, f64::max);
        worst(sums) < (worst(others) + ROUND_OFF).min(0.05)
    }
}

/// The row of a generator that misses a sum of 0 by most, and its sum, if that is more than round-off. A row may miss by
/// `tolerance` times its rate of leaving.
pub(crate) fn worst_balance(
    states: usize,
    entries: impl IntoIterator<Item = (usize, usize, f64)>,
    tolerance: f64,
) -> Result<Option<(usize, f64)>, Error> {
    let mut rows = vec![[0.0; 2]; states];
    for (from, to, rate) in entries {
        let row = rows.get_mut(from).ok_or(Error::NoState {
            state: from,
            states,
        })?;
        row[usize::from(from == to)] += rate;
    }
    let mut worst = None;
    let mut worst_miss = ROUND_OFF;
    for (row, [leaving, diagonal]) in rows.into_iter().enumerate() {
        let sum = leaving + diagonal;
        let miss = if sum == 0.0 {
            0.0
        } else {
            (sum / leaving).abs()
        };
        if miss.is_nan() || miss > tolerance {
            return Err(Error::Unbalanced { row: row + 1, sum });
        }
        if miss > worst_miss {
            worst = Some((row, sum));
            worst_miss = miss;
        }
    }
    Ok(worst)
}
