//! Nesterov's dual averaging, which steers a step size toward an acceptance rate (Hoffman and Gelman 2014,
//! section 3.2).

use serde::{Deserialize, Serialize};

/// The paper's γ, where it is 0.05. Smaller values answer a shortfall more sharply; the averaging restarts with
/// every new metric here, from a step that is nearly right, so it can afford to swing half as far.
const SHRINKAGE: f64 = 0.1;
/// The paper's t₀, which damps the first few updates.
const DELAY: f64 = 10.0;
/// The paper's κ: the weight of step t in the average is t^-FORGETTING.
const FORGETTING: f64 = 0.75;

/// ln ε = centre - √t / γ × the mean shortfall in acceptance. The result is a running mean of ln ε.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct DualAveraging {
    centre: f64,
    shortfall: f64,
    average: f64,
    steps: f64,
}

impl DualAveraging {
    pub(super) fn around(step_size: f64) -> Self {
        Self {
            centre: step_size.ln(),
            shortfall: 0.0,
            average: step_size.ln(),
            steps: 0.0,
        }
    }

    /// The next step size, after one whose acceptance fell short by `shortfall`.
    pub(super) fn update(&mut self, shortfall: f64) -> f64 {
        self.steps += 1.0;
        self.shortfall += (shortfall - self.shortfall) / (self.steps + DELAY);
        let log_size =
            (self.centre - self.steps.sqrt() / SHRINKAGE * self.shortfall).clamp(-200.0, 200.0);
        self.average += (log_size - self.average) * self.steps.powf(-FORGETTING);
        log_size.exp()
    }

    pub(super) fn settled(&self) -> f64 {
        self.average.exp()
    }
}
