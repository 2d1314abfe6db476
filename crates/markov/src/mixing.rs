//! How fast a chain forgets its start.
//!
//! The distance at time t is the total variation from the worst start, d(t) = max_i ½ Σ_j |Pᵗ(i, j) - π(j)|.
//! It never rises.

use ndarray::{Array1, Array2};

use crate::evolution::stochastic_product;
use crate::{Error, TransitionMatrix};

/// Either method takes up to about a hundred matrix products.
const MAX_STATES: usize = 1000;
const PLOT_INTERVALS: u64 = 50;
/// Smaller distances are lost in round-off.
const LEAST_DISTANCE: f64 = 1e-12;

fn worst_distance(power: &Array2<f64>, law: &Array1<f64>) -> f64 {
    let sums = power
        .outer_iter()
        .map(|row| row.iter().zip(law).map(|(a, b)| (a - b).abs()).sum::<f64>());
    (0.5 * sums.fold(0.0, f64::max)).min(1.0)
}

/// Drops what cannot matter in 2^64 steps, since arithmetic near underflow is many times as slow.
fn product(first: &Array2<f64>, second: &Array2<f64>) -> Array2<f64> {
    stochastic_product(first, second).mapv_into(|value| if value < 1e-100 { 0.0 } else { value })
}

impl TransitionMatrix {
    /// The law that the chain tends to from every start, if there is one.
    fn limit(&self) -> Result<Option<Array1<f64>>, Error> {
        let classes = self.classes();
        let periods = classes
            .iter()
            .filter(|class| class.recurrent)
            .map(|class| class.period);
        if !periods.eq([Some(1)]) {
            return Ok(None);
        }
        Error::check_size(
            "a chain whose mixing is measured",
            self.states(),
            MAX_STATES,
        )?;
        Ok(self
            .stationary()?
            .first()
            .map(|law| law.to_vector(self.states())))
    }

    /// The first time at which the total variation distance to the stationary law is at most `distance` from
    /// every start; 0.25 is customary. Absent for a periodic chain or one with several recurrent classes.
    ///
    /// ```
    /// let weather = markov::TransitionMatrix::new(ndarray::array![[0.9, 0.1], [0.5, 0.5]])?;
    /// assert_eq!(weather.mixing_time(0.25)?, Some(2));
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless 1e-12 ≤ `distance` < 1; beyond 1000 states; and if the time is beyond 2^63 steps.
    pub fn mixing_time(&self, distance: f64) -> Result<Option<u64>, Error> {
        if !(LEAST_DISTANCE..1.0).contains(&distance) {
            return Err(Error::Invalid(format!(
                "the distance must be at least {LEAST_DISTANCE:e} and under 1, not {distance}"
            )));
        }
        let Some(law) = self.limit()? else {
            return Ok(None);
        };
        let mixed = |power: &Array2<f64>| worst_distance(power, &law) <= distance;
        let (mut unmixed, mut time) = (Array2::eye(self.states()), 0);
        if mixed(&unmixed) {
            return Ok(Some(0));
        }
        let (mut square, mut squares) = (self.to_dense()?.into_owned(), Vec::new());
        while !mixed(&square) {
            if squares.len() == 63 {
                return Err(Error::Invalid(
                    "the chain takes more than 2^63 steps to mix".into(),
                ));
            }
            let next = product(&square, &square);
            squares.push(std::mem::replace(&mut square, next));
        }
        for (bit, square) in squares.iter().enumerate().rev() {
            let later = product(&unmixed, square);
            if !mixed(&later) {
                (unmixed, time) = (later, time + (1 << bit));
            }
        }
        Ok(Some(time + 1))
    }

    /// Pairs of a time and the total variation distance to the stationary law from the worst start, at up to
    /// 51 evenly spaced times from 0 to at most `until`. Distances are right to about 1e-14.
    ///
    /// # Errors
    /// [`Error::NoLimit`] for a periodic chain or one with several recurrent classes, and
    /// [`Error::TooLarge`] beyond 1000 states.
    pub fn distance_to_limit(&self, until: u64) -> Result<Vec<(u64, f64)>, Error> {
        let law = self.limit()?.ok_or(Error::NoLimit)?;
        let stride = until.div_ceil(PLOT_INTERVALS).max(1);
        let leap = self.power(stride)?;
        let (leap, start) = (leap.to_dense()?.into_owned(), Array2::eye(self.states()));
        let powers = std::iter::successors(Some(start), |power| Some(product(power, &leap)));
        Ok((0..=until / stride)
            .zip(powers)
            .map(|(k, power)| (k * stride, worst_distance(&power, &law)))
            .collect())
    }
}
