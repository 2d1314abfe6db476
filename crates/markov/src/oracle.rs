//! Exact answers against which samplers and estimates of their error can be checked.

use ndarray::ArrayView1;

use crate::solve::Places;
use crate::{Error, TransitionMatrix};

/// The largest relative error in the root of an asymptotic variance.
const ROOT_TOLERANCE: f64 = 1e-4;

impl TransitionMatrix {
    /// The Metropolis-Hastings chain that has this one, Q, as its proposal: P(i, j) = Q(i, j) min(1, r), with
    /// r = π(j) Q(j, i) / (π(i) Q(i, j)). `log_target` is log π up to a constant. A move to -∞ is rejected.
    ///
    /// ```
    /// use ndarray::array;
    /// let swap = markov::TransitionMatrix::new(array![[0.0, 1.0], [1.0, 0.0]])?;
    /// let chain = swap.metropolis_hastings(array![8.0, 2.0].mapv(f64::ln).view())?;
    /// assert!((chain.probability(0, 1) - 0.25).abs() < 1e-15);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is one value for each state, none is NaN or +∞, and some is finite.
    pub fn metropolis_hastings(&self, log_target: ArrayView1<'_, f64>) -> Result<Self, Error> {
        self.check_values("log target", log_target, |value| value < f64::INFINITY)?;
        if !log_target.iter().any(|value| value.is_finite()) {
            return Err(Error::Invalid("the target has no mass".into()));
        }
        let entries = (0..self.states()).flat_map(|from| {
            self.row(from).flat_map(move |(to, forth)| {
                let (back, rise) = (
                    self.probability(to, from),
                    log_target[to] - log_target[from],
                );
                let accepted = if back == 0.0 || rise.is_nan() {
                    0.0
                } else {
                    forth.min(back * rise.exp())
                };
                [(from, to, accepted), (from, from, forth - accepted)]
            })
        });
        self.with_entries(entries)
    }

    /// The limit of n times the variance of the average of `values` over n steps: Var f + 2 Σ Cov(f₀, fₜ). A
    /// run's effective sample size is n Var f divided by this.
    ///
    /// With g a solution of g - Pg = f - πf, it is the mean square of g(next) - Pg(now) under the stationary
    /// chain.
    ///
    /// # Errors
    /// Unless there is one finite value for each state and one recurrent class; if round-off would spoil the
    /// answer; or as [`stationary`](Self::stationary).
    pub fn asymptotic_variance(&self, values: ArrayView1<'_, f64>) -> Result<f64, Error> {
        self.check_values("function", values, f64::is_finite)?;
        let [law] = &self.stationary()?[..] else {
            return Err(Error::Invalid(
                "the chain has several recurrent classes, so an average depends on the start"
                    .into(),
            ));
        };
        let (mut others, pi) = (law.states.clone(), law.to_vector(self.states()));
        // The two parts of g cancel least if they are collected on the way to a likely state.
        let likeliest = (0..others.len())
            .max_by(|&a, &b| law.probabilities[a].total_cmp(&law.probabilities[b]));
        let shifted = &values - values[others.remove(likeliest.unwrap_or(0))];
        let centred = &shifted - pi.dot(&shifted);
        let (mut g, mut doubt) = (vec![0.0; self.states()], vec![0.0; self.states()]);
        Places::new(self).with_solver(self, &others, |solver| {
            for sign in [1.0, -1.0] {
                let part: Vec<f64> = others
                    .iter()
                    .map(|&state| (sign * centred[state]).max(0.0))
                    .collect();
                let (sums, error) = solver.solve(&part, false)?;
                let error = error.map_or(0.0, |error| {
                    error * sums.iter().map(|sum| sum.value()).fold(0.0, f64::max)
                });
                for (&state, sum) in others.iter().zip(sums) {
                    g[state] += sign * sum.value();
                    doubt[state] += error + 8.0 * f64::EPSILON * sum.value();
                }
            }
            Ok::<_, Error>(())
        })?;
        let (mut variance, mut plain, mut noise) = (0.0, 0.0, 0.0);
        for (from, &mass) in pi.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
            plain += mass * centred[from].powi(2);
            for (to, value) in self.row(from) {
                variance += mass * value * (g[to] - g[from] + centred[from]).powi(2);
                noise += mass * value * f64::from(to != from) * (doubt[to] + doubt[from]).powi(2);
            }
        }
        let sound = variance.is_finite() && noise <= ROOT_TOLERANCE.powi(2) * variance.max(plain);
        sound
            .then_some(variance)
            .ok_or(Error::IllConditioned("the asymptotic variance"))
    }

    fn check_values(
        &self,
        what: &str,
        values: ArrayView1<'_, f64>,
        allowed: fn(f64) -> bool,
    ) -> Result<(), Error> {
        let (length, states) = (values.len(), self.states());
        let fault = match values.iter().position(|&value| !allowed(value)) {
            _ if length != states => {
                format!("has {length} entries, but the chain has {states} states")
            }
            Some(state) => format!("is {} at state {}", values[state], self.label(state)),
            None => return Ok(()),
        };
        Err(Error::Invalid(format!("the {what} {fault}")))
    }
}
