//! Jumps between modes for the coldest chain.
//!
//! Heating a mode of sd σ in d dimensions leaves it a share in proportion to σ^d, whatever its weight. So the hot
//! chains all but never visit a narrow mode, and swaps alone cannot weigh it (Woodard, Schmidler and Huber, 2009).

use std::cell::Cell;

use mc_core::{Step, Stream, Warmup};
use serde::{Deserialize, Serialize};

use crate::Approximation;
use crate::approximation::{Leap, Search};

/// The states that are noted for each rung, and the bands of rungs that are searched apart.
const NOTED: u64 = 200;
const BANDS: usize = 4;
/// The climbs that may begin in each band, at mirror images, and on the shells.
const CLIMBS: usize = 8;
/// Unless told, the search may probe this many times for each step that the rungs take in warm-up, and no more than
/// `MOST_PROBES` times.
const PROBES_PER_STEP: u64 = 20;
const MOST_PROBES: u64 = 400_000;

/// The states that warm-up has noted, and then the modes that were found from them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Jumps {
    /// Each with its rung and its log density.
    noted: Vec<(usize, Vec<f64>, f64)>,
    has_searched: bool,
    found: usize,
    guide: Option<Approximation>,
}

/// What bounds a search.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) rungs: usize,
    pub(super) hottest: f64,
    pub(super) probes: Option<u64>,
}

impl Jumps {
    pub(super) fn modes(&self) -> usize {
        self.found
    }

    /// Whether the states are to be noted at this step: evenly through the first half of warm-up.
    pub(super) fn notes(&self, at: Warmup) -> bool {
        !self.has_searched && at.step.is_multiple_of((at.total / 2 / NOTED).max(1))
    }

    pub(super) fn note(&mut self, rung: usize, state: &[f64], log_density: f64) {
        if state.len() <= Search::MOST_COORDINATES {
            self.noted.push((rung, state.to_vec(), log_density));
        }
    }

    /// Searches once half of warm-up is over, and returns the evaluations that it took.
    pub(super) fn search(
        &mut self,
        target: &dyn Fn(&[f64]) -> f64,
        at: Warmup,
        bounds: Bounds,
        rng: &mut Stream,
    ) -> u64 {
        if self.has_searched || at.step < at.total / 2 {
            return 0;
        }
        let (noted, evaluations) = (std::mem::take(&mut self.noted), Cell::new(0));
        let counted = |x: &[f64]| {
            evaluations.set(evaluations.get() + 1);
            target(x)
        };
        let mut search = Search::new(&counted);
        // The coldest band comes last, so that its spread sets the scale of the later climbs.
        for band in (0..BANDS).rev() {
            let own = noted
                .iter()
                .filter(|own| own.0 * BANDS / bounds.rungs == band);
            search.among(own.map(|own| (&own.1[..], own.2)).collect(), CLIMBS);
        }
        search.mirrors(CLIMBS);
        let steps = at.total.saturating_mul(bounds.rungs as u64);
        let probes =
            (bounds.probes).unwrap_or(steps.saturating_mul(PROBES_PER_STEP).min(MOST_PROBES));
        // At so many sds, a normal has fallen by as much as the hottest rung flattens.
        let reach = (2.0 * bounds.hottest).sqrt();
        search.around(probes as usize, reach, CLIMBS, rng);
        let modes = search.modes();
        self.guide = Approximation::of_modes(&modes, 1.0).filter(|_| modes.len() > 1);
        (self.has_searched, self.found) = (true, modes.len());
        evaluations.get()
    }

    /// Proposes a jump from `x`, whose log density is `current`, if there is more than one mode.
    pub(super) fn attempt(
        &self,
        target: &dyn Fn(&[f64]) -> f64,
        x: &mut [f64],
        current: f64,
        rng: &mut Stream,
    ) -> Option<Step> {
        let guide = self.guide.as_ref()?;
        let kind = [Leap::Fresh, Leap::Across][rng.below(2)];
        Some(guide.attempt(kind, target, x, current, rng))
    }
}
