//! The temperatures of parallel tempering, and their tuning.

use mc_core::Warmup;
use serde::{Deserialize, Serialize};

/// Steps before the ladder first moves, and the fewest between two moves.
const SHORTEST_WINDOW: u64 = 30;

/// Inverse temperatures from 1 down, and how well neighbours swap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ladder {
    pub(super) betas: Vec<f64>,
    /// For each pair of neighbours, the sum over `steps` of the probability of a swap.
    pub(super) swaps: Vec<f64>,
    pub(super) steps: u64,
    /// Whether the next swaps are those of the odd pairs.
    pub(super) odd: bool,
    spare: Vec<f64>,
}

impl Ladder {
    pub(super) fn geometric(rungs: usize, hottest: f64) -> Self {
        let betas: Vec<_> = (0..rungs)
            .map(|k| hottest.powf(-(k as f64) / (rungs - 1) as f64))
            .collect();
        Self {
            spare: betas.clone(),
            betas,
            swaps: vec![0.0; rungs - 1],
            steps: 0,
            odd: false,
        }
    }

    /// Each rung's temperature, from 1 to the hottest.
    pub fn temperatures(&self) -> impl Iterator<Item = f64> {
        self.betas.iter().map(|beta| beta.recip())
    }

    /// The mean probability of a swap for each pair of neighbours, since the ladder last moved or
    /// warm-up ended. It is empty until a step has been taken. Rates under 0.2 call for more rungs.
    pub fn swap_rates(&self) -> impl Iterator<Item = f64> {
        self.swaps
            .iter()
            .filter(|_| self.steps > 0)
            .map(|sum| sum / self.steps as f64)
    }

    pub(super) fn forget(&mut self) {
        self.swaps.fill(0.0);
        self.steps = 0;
    }

    /// At the end of a window, moves the inner rungs so that every pair would reject equally often, and
    /// returns true. The last 30% of warm-up is left to the kernels.
    pub(super) fn tune(&mut self, at: Warmup) -> bool {
        if self.steps < SHORTEST_WINDOW.max(at.step / 4) || at.step > at.total / 10 * 7 {
            return false;
        }
        // The floor keeps rungs apart where nothing was rejected.
        let rejection = |pair: usize| (1.0 - self.swaps[pair] / self.steps as f64).max(0.01);
        let pairs = self.swaps.len();
        let each = (0..pairs).map(rejection).sum::<f64>() / pairs as f64;
        let (mut pair, mut below) = (0, 0.0);
        for rung in 1..pairs {
            let wanted = rung as f64 * each;
            while pair + 1 < pairs && below + rejection(pair) < wanted {
                below += rejection(pair);
                pair += 1;
            }
            let (colder, hotter) = (self.betas[pair], self.betas[pair + 1]);
            self.spare[rung] = colder * (hotter / colder).powf((wanted - below) / rejection(pair));
        }
        std::mem::swap(&mut self.betas, &mut self.spare);
        self.forget();
        true
    }
}
